#include "comm/settings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/system.h"
#include "base/table.h"

#define DEFAULT_TIMEOUT (600 * KILN_SECOND)

const char *kiln_comm_interface_pattern(void) {
  const char *pattern = kiln_system_variable("KILN_COMM_INTERFACE");
  return pattern ? pattern : kiln_system_variable("NCCL_SOCKET_IFNAME");
}

kiln_status_t kiln_comm_random(void *out_bytes, size_t size_bytes) {
  if (getentropy(out_bytes, size_bytes) == 0) return KILN_OK;
  return kiln_errorf(KILN_UNKNOWN, "the system gives no random bytes: %s", strerror(errno));
}

void kiln_comm_warn(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "kiln: warning: %s\n", text);
}

static uint64_t hash_text(uint64_t seed, const char *text) {
  return kiln_hash_bytes(seed, text, strlen(text) + 1);
}

// Ranks can reach each other's local sockets if they share a running kernel and a network
// namespace.
static uint64_t find_host(const char *host_name) {
  char boot[64] = "";
  FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (!file || !fgets(boot, sizeof boot, file)) boot[0] = 0;
  if (file) fclose(file);
  struct stat space;
  if (stat("/proc/thread-self/ns/net", &space)) space.st_ino = 0;
  return kiln_hash_bytes(hash_text(hash_text(0, boot), host_name), &space.st_ino,
                         sizeof space.st_ino);
}

// Process ids repeat between containers, and one process may hold two copies of this library.
static uint64_t library_nonce;
static void draw_nonce(void) {
  library_nonce = kiln_now_ns();
  kiln_status_free(kiln_comm_random(&library_nonce, sizeof library_nonce));
}

static kiln_status_t choose_timeout(int64_t milliseconds, int64_t *out_timeout) {
  const char *text = kiln_system_variable("KILN_COMM_TIMEOUT");
  double wanted = milliseconds ? (double)milliseconds * KILN_MILLISECOND : DEFAULT_TIMEOUT;
  if (!milliseconds && text) {
    char *rest;
    wanted = strtod(text, &rest) * KILN_SECOND;
    if (*rest || !(wanted >= 0)) {
      return kiln_errorf(KILN_INVALID_ARGUMENT,
                         "KILN_COMM_TIMEOUT is '%s'; expected seconds, or 0 for no limit", text);
    }
  }
  *out_timeout = wanted > 0 && wanted < (double)KILN_FOR_EVER ? (int64_t)wanted : KILN_FOR_EVER;
  return KILN_OK;
}

static kiln_status_t choose_network(kiln_network_t *out_network) {
  const char *text = kiln_system_variable("KILN_COMM_NETWORK");
  if (!text) {
    *out_network = KILN_NETWORK_ANY;
  } else if (strcmp(text, "libfabric") == 0) {
    *out_network = KILN_NETWORK_FABRIC;
  } else if (strcmp(text, "sockets") == 0) {
    *out_network = KILN_NETWORK_SOCKETS;
  } else {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "KILN_COMM_NETWORK is '%s'; expected libfabric or sockets", text);
  }
  return KILN_OK;
}

// A caller that was built against a later header may have more fields, which must be zero.
static kiln_status_t check_config(const kiln_comm_config_t *config) {
  enum { MOST_BYTES = 4096 };
  if (config->size_bytes < sizeof *config || config->size_bytes > MOST_BYTES) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "the config's size_bytes is %zu; expected sizeof(kiln_comm_config_t)",
                       config->size_bytes);
  }
  for (size_t i = sizeof *config; i < config->size_bytes; i++) {
    if (!((const char *)config)[i]) continue;
    return kiln_errorf(KILN_UNIMPLEMENTED, "the config sets a field that this Kiln lacks");
  }
  return KILN_OK;
}

static void write_label(const char *name, int rank, const char *host_name,
                        kiln_comm_settings_t *settings) {
  char place[52] = "";
  if (host_name) snprintf(place, sizeof place, "pid %d on %.32s", (int)getpid(), host_name);
  if (name) {
    snprintf(settings->label, sizeof settings->label, "%.36s (rank %d%s%s)", name, rank,
             host_name ? ", " : "", place);
  } else {
    snprintf(settings->label, sizeof settings->label, host_name ? "rank %d (%s)" : "rank %d%s",
             rank, place);
  }
}

kiln_status_t kiln_comm_settings_read(const kiln_comm_config_t *config, int rank, bool is_alone,
                                      kiln_comm_settings_t *out_settings) {
  static const kiln_comm_config_t defaults = {.size_bytes = sizeof defaults};
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!config) config = &defaults;
  KILN_TRY(check_config(config));
  memset(out_settings, 0, sizeof *out_settings);
  KILN_TRY(choose_timeout(config->timeout_ms, &out_settings->timeout));
  KILN_TRY(choose_network(&out_settings->network));
  const char *host = config->host ? config->host : kiln_system_variable("KILN_COMM_HOST");
  struct utsname system;
  if (uname(&system)) system.nodename[0] = 0;
  write_label(config->name, rank, is_alone ? NULL : host ? host : system.nodename, out_settings);
  if (is_alone) return KILN_OK;
  pthread_once(&once, draw_nonce);
  out_settings->host = hash_text(find_host(system.nodename), host ? host : "");
  out_settings->process = library_nonce + getpid();
  return KILN_OK;
}

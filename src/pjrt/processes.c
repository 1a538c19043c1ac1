#include "pjrt/processes.h"

#include <stdio.h>
#include <string.h>

#include "pjrt/values.h"

typedef kiln_status_t (*make_error_t)(int code, const char *message, size_t size);

struct kiln_pjrt_get_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_string_t key;
  int timeout_ms;
  const make_error_t *make_error;
  void *argument;
  char *out_value;
  size_t out_size;
  void (*out_free_value)(char *value);
};

struct kiln_pjrt_put_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_string_t key, value;
  const make_error_t *make_error;
  void *argument;
};

static kiln_status_t store_error(int code, const char *message, size_t size) {
  (void)code;
  return kiln_errorf(KILN_UNAVAILABLE, "Kiln cannot meet the job's other processes: %.*s",
                     (int)size, message);
}

static const make_error_t make_error = store_error;

static kiln_status_t fetch_id(const kiln_pjrt_store_t *store, const char *key, int timeout_ms,
                              kiln_comm_id_t *out_id) {
  kiln_pjrt_get_t get = {sizeof get, .key = kiln_pjrt_string(key), timeout_ms, &make_error,
                         store->get_argument};
  KILN_TRY(store->get(&get));
  if (get.out_size == sizeof *out_id) memcpy(out_id, get.out_value, sizeof *out_id);
  get.out_free_value(get.out_value);
  if (get.out_size == sizeof *out_id) return KILN_OK;
  return kiln_errorf(KILN_FAILED_PRECONDITION,
                     "the key %s holds %zu bytes; expected %zu from the same version of Kiln", key,
                     get.out_size, sizeof *out_id);
}

kiln_status_t kiln_pjrt_share_id(const kiln_pjrt_store_t *store, int timeout_ms,
                                 kiln_cluster_options_t *options) {
  // A key can be set only once, and JAX may clear its backends and make new ones.
  static atomic_int client_count;
  char key[32];
  snprintf(key, sizeof key, "kiln/client/%d", client_count++);
  if (options->process_index > 0) return fetch_id(store, key, timeout_ms, &options->id);
  KILN_TRY(kiln_comm_id_create(options->reach, &options->id));
  kiln_pjrt_put_t put = {sizeof put,
                         .key = kiln_pjrt_string(key),
                         {(const char *)&options->id, sizeof options->id},
                         &make_error,
                         store->put_argument};
  return store->put(&put);
}

#include "base/system.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { LINE_BYTES = 512 };

// The rest of the file's first line that starts with `prefix`. It is empty if there is none.
static char *read_line(const char *path, const char *prefix, char out_line[LINE_BYTES]) {
  size_t length = strlen(prefix);
  bool is_found = false;
  FILE *file = fopen(path, "re");
  while (file && !is_found && fgets(out_line, LINE_BYTES, file)) {
    is_found = strncmp(out_line, prefix, length) == 0;
  }
  if (file) fclose(file);
  if (!is_found) out_line[length] = 0;
  return out_line + length;
}

// A number that is missing reads as 0.
static int64_t read_number(const char *path, const char *prefix) {
  char line[LINE_BYTES];
  return strtoll(read_line(path, prefix, line), NULL, 10);
}

// In cgroup files, a quota that is not positive, or not a number, means that there is none.
static int64_t apply_quota(int64_t amount, int64_t quota, int64_t period) {
  return quota > 0 ? kiln_min(amount, (quota - 1) / kiln_max(period, 1) + 1) : amount;
}

// Applies the quota in `file` of this process's cgroup (version 2), and of those above it.
static int64_t apply_group_quotas(int64_t amount, const char *file) {
  char line[LINE_BYTES];
  char *group = read_line("/proc/self/cgroup", "0::", line);
  for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
    *end = 0;
    char path[2 * LINE_BYTES], limit[LINE_BYTES], *period;
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, file);
    int64_t quota = strtoll(read_line(path, "", limit), &period, 10);
    amount = apply_quota(amount, quota, strtoll(period, NULL, 10));
  }
  return amount;
}

const char *kiln_system_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

int64_t kiln_system_cores(void) {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  cores = apply_quota(cores, read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", ""),
                      read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us", ""));
  return kiln_max(1, apply_group_quotas(cores, "cpu.max"));
}

int64_t kiln_system_memory_bytes(void) {
  struct sysinfo info;
  if (sysinfo(&info) != 0) return INT64_MAX;
  int64_t bytes = (int64_t)info.totalram * info.mem_unit;
  bytes = apply_quota(bytes, read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""), 1);
  return apply_group_quotas(bytes, "memory.max") + (int64_t)info.totalswap * info.mem_unit;
}

int64_t kiln_system_available_bytes(void) {
  int64_t memory_kib = read_number("/proc/meminfo", "MemAvailable:");
  if (memory_kib == 0) return INT64_MAX;
  return (memory_kib + read_number("/proc/meminfo", "SwapFree:")) * 1024;
}

// Virtual machines give many models one name, and Arm's have none, so the numbers count too.
kiln_cpu_name_t kiln_system_cpu_name(void) {
  static const struct {
    const char *prefix, *label;
  } fields[] = {{"model name", ""},
                {"cpu family", "family "},
                {"model\t", "model "},
                {"CPU implementer", "implementer "},
                {"CPU part", "part "}};
  kiln_cpu_name_t name = {"unknown"};
  for (size_t i = 0, used = 0; i < KILN_COUNTOF(fields) && used < sizeof name.text; i++) {
    char line[LINE_BYTES];
    char *value = read_line("/proc/cpuinfo", fields[i].prefix, line);
    value += strspn(value, "\t :");
    if (!*value) continue;
    used += (size_t)snprintf(name.text + used, sizeof name.text - used, "%s%s%.*s",
                             used ? ", " : "", fields[i].label, (int)strcspn(value, "\n"), value);
  }
  return name;
}

bool kiln_system_cache_path(const char *name, char out_path[PATH_MAX]) {
  const char *folder = getenv("XDG_CACHE_HOME"), *below = "";
  if (!folder || folder[0] != '/') folder = getenv("HOME"), below = "/.cache";
  return folder && folder[0] == '/' &&
         snprintf(out_path, PATH_MAX, "%s%s/kiln/%s", folder, below, name) < PATH_MAX;
}

void kiln_system_make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    (void)mkdir(path, 0777);
    *slash = '/';
  }
}

static const char *read_cache_fact(int index, const char *fact, char out_line[LINE_BYTES]) {
  // The first core stands for all, so that plans do not depend on where a thread happens to run.
  char path[LINE_BYTES];
  snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", index, fact);
  return read_line(path, "", out_line);
}

int64_t kiln_system_cache_bytes(int level) {
  char line[LINE_BYTES];
  for (int index = 0; *read_cache_fact(index, "level", line); index++) {
    if (strtol(line, NULL, 10) != level || *read_cache_fact(index, "type", line) == 'I') continue;
    return strtoll(read_cache_fact(index, "size", line), NULL, 10) * 1024;
  }
  return 0;
}

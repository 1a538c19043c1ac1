// What Linux says of the machine, and lets this process use. Each call reads it afresh.
#ifndef KILN_BASE_SYSTEM_H
#define KILN_BASE_SYSTEM_H

#include <limits.h>

#include "base/portability.h"

// Of the environment; null if it is unset or empty.
const char *kiln_system_variable(const char *name);

// The cores that affinity and cgroup quotas allow; at least 1.
int64_t kiln_system_cores(void);
// Memory and swap, within the limits of the process's cgroups.
int64_t kiln_system_memory_bytes(void);
// What the machine can still give without killing a process, or INT64_MAX if that is unknown.
int64_t kiln_system_available_bytes(void);

// The processor's model, as text that tells it from others.
typedef struct kiln_cpu_name_t {
  char text[160];
} kiln_cpu_name_t;
kiln_cpu_name_t kiln_system_cpu_name(void);

// The path of `name` in Kiln's part of the user's cache folder. False if there is no such folder.
bool kiln_system_cache_path(const char *name, char out_path[PATH_MAX]);
// Makes the folders above a file. Whatever fails here shows when the file is written.
void kiln_system_make_folders(char *path);
// The data cache at `level` that the first core uses, or 0 if that is unknown.
int64_t kiln_system_cache_bytes(int level);

#endif

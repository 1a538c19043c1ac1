#include "cli/device/mirror.h"

#include <stdlib.h>

#include "gpu/device.h"

struct kiln_mirror_t {
  kiln_gpu_t *gpu;
  size_t parameter_count, count;
  void **table;  // of a run, in which a parameter may stand at its result's memory
  struct {
    void *memory;
    int64_t size_bytes;
  } arrays[];
};

kiln_status_t kiln_mirror_create(kiln_gpu_t *gpu, const kiln_executable_info_t *info,
                                 kiln_mirror_t **out_mirror) {
  size_t first_result = info->parameter_count, count = first_result + info->result_count;
  kiln_mirror_t *m = *out_mirror = calloc(1, sizeof *m + count * sizeof *m->arrays);
  if (!m) return kiln_out_of_memory();
  *m = (kiln_mirror_t){gpu, first_result, count, calloc(count + 1, sizeof(void *))};
  if (!m->table) return kiln_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    m->arrays[i].size_bytes =
        (i < first_result ? &info->parameters[i] : &info->results[i - first_result])->size_bytes;
    KILN_TRY(kiln_gpu_allocate(gpu, m->arrays[i].size_bytes, &m->arrays[i].memory));
  }
  return KILN_OK;
}

void kiln_mirror_destroy(kiln_mirror_t *m) {
  if (!m) return;
  for (size_t i = 0; i < m->count; i++) {
    kiln_gpu_free(m->gpu, m->arrays[i].memory, m->arrays[i].size_bytes);
  }
  free(m->table);
  free(m);
}

static void set_table(kiln_mirror_t *m, const kiln_executable_t *executable) {
  for (size_t i = 0; i < m->count; i++) m->table[i] = m->arrays[i].memory;
  for (size_t i = m->parameter_count; i < m->count; i++) {
    int64_t shared = kiln_executable_result_parameter(executable, i - m->parameter_count);
    if (shared >= 0) m->table[shared] = m->table[i];
  }
}

kiln_status_t kiln_mirror_rerun(kiln_mirror_t *m, const kiln_executable_t *executable) {
  set_table(m, executable);
  return kiln_executable_run(executable, m->table, NULL);
}

kiln_status_t kiln_mirror_run(kiln_mirror_t *m, const kiln_executable_t *executable,
                              void *const *buffers) {
  set_table(m, executable);
  for (size_t i = m->count; i-- > 0;) {
    KILN_TRY(kiln_gpu_write(m->gpu, buffers[i], m->arrays[i].size_bytes, m->table[i], 0));
  }
  KILN_TRY(kiln_executable_run(executable, m->table, NULL));
  for (size_t i = m->parameter_count; i < m->count; i++) {
    KILN_TRY(kiln_gpu_read(m->gpu, m->table[i], 0, m->arrays[i].size_bytes, buffers[i]));
  }
  return KILN_OK;
}

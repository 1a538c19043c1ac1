// A GPU's copies of a program's parameters and results. The host's lie as kiln_executable_run has
// them.
#ifndef KILN_CLI_DEVICE_MIRROR_H
#define KILN_CLI_DEVICE_MIRROR_H

#include "compiler/executable.h"

typedef struct kiln_mirror_t kiln_mirror_t;

// It serves any executable with these parameters and results. Destroy it after a failure too.
KILN_MUST_USE kiln_status_t kiln_mirror_create(struct kiln_gpu_t *gpu,
                                               const kiln_executable_info_t *info,
                                               kiln_mirror_t **out_mirror);
// Accepts null.
void kiln_mirror_destroy(kiln_mirror_t *mirror);

// Copies all buffers there, so that a result which the run leaves unwritten shows; runs; and copies
// the results back.
KILN_MUST_USE kiln_status_t kiln_mirror_run(kiln_mirror_t *mirror,
                                            const kiln_executable_t *executable,
                                            void *const *buffers);
// Only runs, on what is there.
KILN_MUST_USE kiln_status_t kiln_mirror_rerun(kiln_mirror_t *mirror,
                                              const kiln_executable_t *executable);

#endif

// A program, and its kernels on each GPU that has run it. Thread-safe.
#ifndef KILN_GPU_MODULE_H
#define KILN_GPU_MODULE_H

#include <pthread.h>

#include "base/options.h"
#include "gpu/device.h"
#include "gpu/program.h"
#include "runtime/context.h"

typedef struct kiln_gpu_instance_t {
  struct kiln_gpu_instance_t *next;
  kiln_gpu_t *gpu;
  void *handle, *constants;
  struct kiln_gpu_plan_t **plans;  // by command, for those that call a library; null if none does
  void *kernels[];
} kiln_gpu_instance_t;

typedef struct kiln_gpu_module_t {
  kiln_gpu_program_t program;
  const void *constants;
  bool keep_subnormals, uses_libraries;
  pthread_mutex_t lock;  // guards the list
  kiln_gpu_instance_t *instances;
} kiln_gpu_module_t;

// Copies the program, and borrows its constants.
KILN_MUST_USE kiln_status_t kiln_gpu_module_create(const kiln_gpu_program_t *program,
                                                   const void *constants,
                                                   const kiln_options_t *options,
                                                   kiln_gpu_module_t **out_module);
// Accepts null.
void kiln_gpu_module_destroy(kiln_gpu_module_t *module);
// Compiles for a GPU, unless that is done. The instance lives as long as the module.
KILN_MUST_USE kiln_status_t kiln_gpu_module_load(kiln_gpu_module_t *module, kiln_gpu_t *gpu,
                                                 const kiln_gpu_instance_t **out_instance);

// Returns when the device is done. `memories` are the parameters and then the results. The context
// serves calls of the host, and has the flag that cancels.
KILN_MUST_USE kiln_status_t kiln_gpu_run(kiln_gpu_module_t *module, kiln_gpu_t *gpu,
                                         kiln_context_t *context, void *const *memories);

#endif

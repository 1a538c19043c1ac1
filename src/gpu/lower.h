// From a program that kiln_gpu_schedule made to kernel text and commands.
#ifndef KILN_GPU_LOWER_H
#define KILN_GPU_LOWER_H

#include "base/options.h"
#include "gpu/program.h"
#include "kernel/program.h"

typedef struct kiln_gpu_lowered_t {
  kiln_gpu_program_t program;
  KILN_LIST(const kiln_node_t *) call_sites;  // custom calls, by number
} kiln_gpu_lowered_t;

// The result lives in the program's arena, where failures go.
kiln_gpu_lowered_t kiln_gpu_lower(const kiln_program_t *program, const kiln_options_t *options);

#endif

// Runs graphs on the GPU that KILN_TEST_GPU names: opencl, which is the default, or cuda.
#ifndef KILN_TESTS_GPU_H
#define KILN_TESTS_GPU_H

#include "base/options.h"
#include "gpu/device.h"
#include "gpu/program.h"

// Null if KILN_TEST_GPU is unset and there is no OpenCL device.
kiln_gpu_t *kiln_test_gpu(void);
// Whether there is one. It asks in another process, so that this one can still fork.
bool kiln_test_has_gpu(void);

// Compiles and runs. Fails on the arena, also if the run wrote to a parameter that it should not,
// or past the end of any memory. Returns the results.
void *const *kiln_test_run_on_gpu(kiln_arena_t *arena, const kiln_graph_t *graph,
                                  kiln_options_t options, const void *const *parameters);
// The same on small whole numbers, against the reference evaluator. The tolerance is absolute.
void kiln_test_compare_on_gpu(kiln_arena_t *arena, const kiln_graph_t *graph,
                              kiln_options_t options, double tolerance);

// It needs no device.
kiln_gpu_program_t kiln_test_gpu_program(const kiln_graph_t *graph, kiln_options_t options);
size_t kiln_test_count_commands(const kiln_gpu_program_t *program, kiln_gpu_command_kind_t kind);

#endif

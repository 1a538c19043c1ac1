// A stand-in for CUDA's driver, NVRTC, cuBLASLt, cuDNN and NCCL, so that Kiln's calls of them and
// its CUDA text run without a card. It is built against NVIDIA's headers, does what their manuals
// say, and ends the process at what they forbid. All work is done before its call returns.
//
// SIMULATED_DEVICES is the number of devices, 1 by default. If SIMULATED_LOG names a file, the
// libraries append a line to it for each piece of work.
#ifndef KILN_TESTS_SIMULATOR_H
#define KILN_TESTS_SIMULATOR_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "intrinsics.h"

#define REQUIRE(condition)                                                                      \
  ((condition)                                                                                  \
       ? (void)0                                                                                \
       : (fprintf(stderr, "%s:%d: CUDA forbids this: !(%s)\n", __FILE__, __LINE__, #condition), \
          abort()))

// Zeroed.
void *sim_new(size_t size_bytes);
void sim_log(const char *work);

// That of the thread's current context, which it must have.
int sim_device(void);
// Both must belong to that device.
void sim_check_stream(CUstream stream);
void sim_check_memory(const void *data, size_t size_bytes, size_t alignment);

// Elements by their size in bytes; those of 2 are f16 unless `is_bf16`.
typedef struct sim_type_t {
  size_t bytes;
  bool is_bf16;
} sim_type_t;
double sim_load(sim_type_t type, const void *elements, int64_t index);
void sim_store(sim_type_t type, void *elements, int64_t index, double value);

// What the stand-in for NVRTC makes: this head, and then a shared library for the host.
typedef struct sim_cubin_t {
  uint64_t size_bytes;
  bool flushes_subnormals;
} sim_cubin_t;

// The library has one of these for each kernel, as simulated_NAME.
typedef struct sim_kernel_t {
  void (*run)(const uint64_t *arguments);
  unsigned argument_count, max_threads;
  bool has_barriers;
} sim_kernel_t;
void sim_run_kernel(const sim_kernel_t *kernel, unsigned groups, unsigned threads,
                    const uint64_t *arguments);

#endif

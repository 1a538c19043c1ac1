// The ways to run a stage on a GPU. Each writes into a kernel that has begun.
//
// The first two also work on one tile, and with any power of two as the number of threads. The
// others need a launch to themselves, of KILN_GPU_MAX_THREADS threads.
#ifndef KILN_GPU_FORMS_FORMS_H
#define KILN_GPU_FORMS_FORMS_H

#include "gpu/forms/axes.h"

// A thread for each point, or for four neighbours, goes through the other loops alone. Any stage.
void kiln_gpu_write_map(kiln_gpu_writer_t *w, const kiln_stage_t *stage);

// Several threads share the terms of each sum, and merge their parts in shared memory.
bool kiln_gpu_suits_reduction(const kiln_gpu_writer_t *w, const kiln_stage_t *stage);
void kiln_gpu_write_reduction(kiln_gpu_writer_t *w, const kiln_stage_t *stage);
// The most shared memory that a kernel's reductions take together.
enum { KILN_GPU_REDUCTION_BYTES = 12 * 1024 };

// Loads that run across the stores pass through square tiles in shared memory.
bool kiln_gpu_suits_transpose(const kiln_stage_t *stage);
void kiln_gpu_write_transpose(kiln_gpu_writer_t *w, const kiln_stage_t *stage);

// A sum of products of two expressions, each of which leaves out some loops: a matrix product, or a
// convolution. Tiles of both are computed into shared memory, and met in registers.
bool kiln_gpu_suits_product(const kiln_stage_t *stage);
void kiln_gpu_write_product(kiln_gpu_writer_t *w, const kiln_stage_t *stage);

// The same on tensor cores, for f16, bf16 and tf32. It writes nothing and returns false unless the
// tuner has picked it: that compares its results with those of the form above, on the device.
bool kiln_gpu_write_tensor_product(kiln_gpu_writer_t *w, const kiln_stage_t *stage);

// Picks among them.
void kiln_gpu_write_stage(kiln_gpu_writer_t *w, const kiln_stage_t *stage);

#endif

// Whether a product runs on tensor cores, and in what tiles.
#ifndef KILN_GPU_FORMS_TENSOR_PLAN_H
#define KILN_GPU_FORMS_TENSOR_PLAN_H

#include "gpu/forms/contraction.h"

enum {
  KILN_GPU_SLICE_BYTES = 64,  // of the depth, for each line
  KILN_GPU_CHUNK_BYTES = 16,  // what one asynchronous copy moves
};

typedef struct kiln_gpu_tensor_plan_t {
  kiln_gpu_contraction_t c;
  kiln_dtype_t dtype;           // that holds the operands exactly: f16 or bf16, or f32 for tf32
  int lines[2], warps[2];       // of a group, along each side
  int stages;                   // the slices that shared memory holds
  const kiln_expr_t *loads[2];  // of a side whose chunks can be copied as they are; or null
} kiln_gpu_tensor_plan_t;

bool kiln_gpu_plan_tensor_product(const kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                                  kiln_gpu_tensor_plan_t *out_plan);

#endif

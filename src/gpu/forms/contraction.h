// A reducing stage seen as a batch of matrix products, whose operands are any expressions.
#ifndef KILN_GPU_FORMS_CONTRACTION_H
#define KILN_GPU_FORMS_CONTRACTION_H

#include "gpu/forms/axes.h"

// An operand. Its lines are the result's rows, or its columns.
typedef struct kiln_gpu_side_t {
  const kiln_expr_t *element;
  kiln_gpu_axes_t lines;
  bool lies_along_depth;  // most of what it loads
} kiln_gpu_side_t;

// The result lies along the lines of the second side, if along any.
typedef struct kiln_gpu_contraction_t {
  kiln_gpu_axes_t batch, depth;
  kiln_gpu_side_t sides[2];
} kiln_gpu_contraction_t;

bool kiln_gpu_find_contraction(const kiln_stage_t *stage, kiln_gpu_contraction_t *out_contraction);
// Does the stage's stores for the sum at line0 and line1, if the result has such a place.
void kiln_gpu_store_sum(kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                        const kiln_gpu_contraction_t *c, const char *sum);

#endif

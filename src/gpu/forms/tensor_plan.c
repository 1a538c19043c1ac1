#include "gpu/forms/tensor_plan.h"

#include <inttypes.h>
#include <string.h>

#include "gpu/device.h"
#include "gpu/libraries/route.h"
#include "tune/choose.h"

enum { CUDA_SHARED_BYTES = 48 * 1024, MAX_SELECTS = 4 };

// Columns: lines, warps, stages. The tuning database holds these numbers.
static const int32_t tiles[][5] = {{128, 128, 2, 2, 3}, {128, 128, 2, 4, 3}, {128, 256, 2, 4, 2},
                                   {256, 128, 4, 2, 2}, {64, 128, 2, 2, 4},  {128, 64, 2, 2, 4},
                                   {64, 64, 2, 2, 4}};

static bool is_op(const kiln_expr_t *x, kiln_op_t op) {
  return x->kind == KILN_EXPR_POINTWISE && x->op == op;
}

static bool has_constant(const kiln_expr_t *x, kiln_op_t op, uint32_t bits) {
  return is_op(x, op) && x->operands[1]->kind == KILN_EXPR_CONSTANT &&
         (uint32_t)x->operands[1]->bits == bits;
}

// Whether an f32 is a narrow float that was widened, or zero, as padding is.
static bool holds(const kiln_expr_t *x, kiln_dtype_t dtype, int selects) {
  if (x->kind == KILN_EXPR_CONSTANT) return !x->bits;
  if (is_op(x, KILN_OP_SELECT) && selects) {
    return holds(x->operands[1], dtype, selects - 1) && holds(x->operands[2], dtype, selects - 1);
  }
  if (dtype == KILN_F16) return is_op(x, KILN_OP_FROM_HALF);
  return is_op(x, KILN_OP_BITCAST) && (has_constant(x->operands[0], KILN_OP_SHIFT_LEFT, 16) ||
                                       has_constant(x->operands[0], KILN_OP_AND, 0xffff0000));
}

static bool find_dtype(const kiln_stage_t *stage, kiln_gpu_tensor_plan_t *plan) {
  static const kiln_dtype_t narrow[] = {KILN_BF16, KILN_F16};
  if (stage->carried.items[0].total->dtype != KILN_F32) return false;
  for (size_t i = 0; i < KILN_COUNTOF(narrow); i++) {
    plan->dtype = narrow[i];
    if (holds(plan->c.sides[0].element, narrow[i], MAX_SELECTS) &&
        holds(plan->c.sides[1].element, narrow[i], MAX_SELECTS)) {
      return true;
    }
  }
  plan->dtype = KILN_F32;
  return kiln_gpu_allows_tf32(stage->origin);
}

// What is left of an element without its widening.
static const kiln_expr_t *code_of(const kiln_expr_t *x, kiln_dtype_t dtype) {
  if (dtype == KILN_F32) return x;
  if (dtype == KILN_F16) return is_op(x, KILN_OP_FROM_HALF) ? x->operands[0] : x;
  if (!is_op(x, KILN_OP_BITCAST) || !is_op(x->operands[0], KILN_OP_SHIFT_LEFT)) return x;
  x = x->operands[0]->operands[0];
  return is_op(x, KILN_OP_CONVERT) ? x->operands[0] : x;
}

static const kiln_expr_t *find_load(const kiln_gpu_tensor_plan_t *plan, int side) {
  const kiln_gpu_side_t *operand = &plan->c.sides[side];
  const kiln_gpu_axes_t *along = operand->lies_along_depth ? &plan->c.depth : &operand->lines;
  const kiln_expr_t *load = code_of(operand->element, plan->dtype);
  int64_t width = KILN_GPU_CHUNK_BYTES / kiln_dtype_bytes(plan->dtype);
  bool is_whole = load->kind == KILN_EXPR_LOAD && !kiln_load_may_stray(load) &&
                  kiln_dtype_bytes(load->dtype) == kiln_dtype_bytes(plan->dtype) &&
                  along->items[along->count - 1].extent % width == 0 &&
                  kiln_gpu_is_vector(load->index, kiln_gpu_fastest(along), width);
  return is_whole ? load : NULL;
}

static const char *name_problem(const kiln_gpu_writer_t *w, const kiln_gpu_tensor_plan_t *plan) {
  const kiln_gpu_contraction_t *c = &plan->c;
  return KILN_GPU_FORMAT(
      w, "%s: gemm %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64 " %c%c%s%s",
      w->options->gpu->facts.name, plan->dtype == KILN_F32 ? "tf32" : kiln_dtype_name(plan->dtype),
      c->sides[0].lines.points, c->sides[1].lines.points, c->depth.points, c->batch.points,
      "tn"[c->sides[0].lies_along_depth], "nt"[c->sides[1].lies_along_depth],
      plan -> loads[0] ? "" : " a computed", plan->loads[1] ? "" : " b computed");
}

bool kiln_gpu_plan_tensor_product(const kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                                  kiln_gpu_tensor_plan_t *out_plan) {
  kiln_gpu_tensor_plan_t *plan = out_plan;
  const kiln_gpu_t *gpu = w->options->gpu;
  if (!gpu || !kiln_gpu_find_contraction(stage, &plan->c) || !find_dtype(stage, plan)) return false;
  for (int side = 0; side < 2; side++) plan->loads[side] = find_load(plan, side);
  int room = gpu->facts.has_tensor_cores ? CUDA_SHARED_BYTES : KILN_GPU_SHARED_BYTES;
  // The first, all zeros, is the plain form.
  kiln_candidate_t candidates[1 + KILN_COUNTOF(tiles)] = {0};
  size_t count = 1;
  for (size_t i = 0; i < KILN_COUNTOF(tiles); i++) {
    if ((tiles[i][0] + tiles[i][1]) * tiles[i][4] * KILN_GPU_SLICE_BYTES > room) continue;
    candidates[count].cycles = (double)count;
    memcpy(candidates[count++].parameters, tiles[i], sizeof *tiles);
  }
  const int32_t *chosen =
      candidates[kiln_choose(w->options, name_problem(w, plan), candidates, count)].parameters;
  for (int side = 0; side < 2; side++) {
    plan->lines[side] = chosen[side];
    plan->warps[side] = chosen[2 + side];
  }
  plan->stages = chosen[4];
  return plan->stages != 0;
}

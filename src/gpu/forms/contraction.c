#include "gpu/forms/contraction.h"

#include <inttypes.h>

static bool is_op(const kiln_expr_t *expr, kiln_op_t op) {
  return expr->kind == KILN_EXPR_POINTWISE && expr->op == op;
}

// The expression whose first two operands are the factors of a term, or null.
static const kiln_expr_t *find_term(const kiln_carried_t *sum) {
  const kiln_expr_t *next = sum->next;
  if (!sum->merged || !is_op(sum->merged, KILN_OP_ADD)) return NULL;
  if (is_op(next, KILN_OP_FMA)) return next->operands[2] == sum->current ? next : NULL;
  if (!is_op(next, KILN_OP_ADD) || !kiln_is_integer(next->dtype)) return NULL;
  const kiln_expr_t *term = next->operands[next->operands[0] == sum->current];
  return is_op(term, KILN_OP_MULTIPLY) ? term : NULL;
}

// How many of the loads that may be the side's run along the variable.
static int count_along(const kiln_stage_t *stage, const kiln_gpu_contraction_t *c,
                       const kiln_gpu_side_t *side, int number) {
  int count = 0;
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *load = stage->exprs.items[i];
    count += load->kind == KILN_EXPR_LOAD && (load->variables & side->lines.variables) &&
             (load->variables & c->depth.variables) && kiln_gpu_runs_along(load->index, number);
  }
  return count;
}

bool kiln_gpu_find_contraction(const kiln_stage_t *stage, kiln_gpu_contraction_t *out_contraction) {
  const kiln_expr_t *term = stage->carried.count == 1 ? find_term(stage->carried.items) : NULL;
  if (!term || stage->carried.items[0].initial->kind != KILN_EXPR_CONSTANT) return false;
  kiln_gpu_contraction_t *c = out_contraction;
  kiln_variables_t parallel = kiln_gpu_parallel_loops(stage), in_lines = 0;
  c->depth = kiln_gpu_axes(stage, 0, ~parallel);
  kiln_gpu_order_axes(stage, &c->depth);
  for (size_t i = 0; i < 2; i++) {
    kiln_gpu_side_t *side = &c->sides[i];
    side->element = term->operands[i];
    side->lines = kiln_gpu_axes(
        stage, 0, parallel & side->element->variables & ~term->operands[1 - i]->variables);
    if (!side->lines.count) return false;
    kiln_gpu_order_axes(stage, &side->lines);
    side->lies_along_depth = count_along(stage, c, side, kiln_gpu_fastest(&c->depth)) >
                             count_along(stage, c, side, kiln_gpu_fastest(&side->lines));
    in_lines |= side->lines.variables;
  }
  c->batch = kiln_gpu_axes(stage, 0, parallel & ~in_lines);
  if (kiln_gpu_count_along(stage, kiln_gpu_fastest(&c->sides[0].lines), true)) {
    kiln_gpu_side_t first = c->sides[0];
    c->sides[0] = c->sides[1];
    c->sides[1] = first;
  }
  return true;
}

void kiln_gpu_store_sum(kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                        const kiln_gpu_contraction_t *c, const char *sum) {
  kiln_gpu_open(w, "if (line0 < %" PRId64 " && line1 < %" PRId64 ")", c->sides[0].lines.points,
                c->sides[1].lines.points);
  kiln_gpu_define_axes(w, &c->sides[0].lines, "line0");
  kiln_gpu_define_axes(w, &c->sides[1].lines, "line1");
  kiln_gpu_store_totals(w, stage, (const char *[]){sum});
}

#include "lower/gemm.h"

#include "lower/gemm/emit.h"

enum { MAX_STACK_BYTES = 40 * 1024 };

#define BLOCK_FIELD(b, field) \
  kiln_lower_buffer(b, offsetof(kiln_gemm_block_t, field) / sizeof(void *))

static kiln_gemm_extent_t extent(kiln_ssa_builder_t *b, kiln_ssa_t start, kiln_ssa_t size,
                                 int64_t total, bool is_cut) {
  return (kiln_gemm_extent_t){is_cut ? size : kiln_ssa_i64(b, total), total,
                              is_cut ? start : kiln_ssa_i64(b, 0)};
}

// By their places among the routine's buffers.
static const struct {
  const char *name;
  void (*emit)(const kiln_gemm_emitter_t *);
} roles[] = {
    [KILN_GEMM_MULTIPLY] = {"gemm", kiln_gemm_emit_multiply},
    [KILN_GEMM_PACK_A] = {"gemm_pack_a", kiln_gemm_emit_pack_a},
    [KILN_GEMM_PACK_B] = {"gemm_pack_b", kiln_gemm_emit_pack_b},
    [KILN_GEMM_FINISH] = {"gemm_finish", kiln_gemm_emit_finish},
};

static uint32_t generate(kiln_ssa_module_t *module, const kiln_gemm_plan_t *plan,
                         const kiln_fused_t *fused, int role) {
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(module, roles[role].name);
  const kiln_gemm_t *gemm = &plan->gemm;
  const kiln_product_t *p = &gemm->product;
  bool is_sum = role == KILN_GEMM_FINISH && gemm->slice_columns;
  kiln_gemm_emitter_t e = {.ssa = b, .plan = plan, .fused = fused};
  e.a = BLOCK_FIELD(b, a);
  e.b = BLOCK_FIELD(b, b);
  e.c = BLOCK_FIELD(b, c);
  e.table = BLOCK_FIELD(b, table);
  e.next_a = BLOCK_FIELD(b, next_a);
  e.next_b = BLOCK_FIELD(b, next_b);
  e.earlier_rows = BLOCK_FIELD(b, earlier_rows);
  e.batch = kiln_gemm_batch_size(p) > 1 ? BLOCK_FIELD(b, batch) : kiln_ssa_i64(b, 0);
  e.rows = extent(b, BLOCK_FIELD(b, first_row), BLOCK_FIELD(b, rows), p->m,
                  is_sum || gemm->block_rows < p->m);
  e.columns = extent(b, BLOCK_FIELD(b, first_column), BLOCK_FIELD(b, columns), p->n,
                     !is_sum && gemm->column_cut.parts > 1);
  e.depth =
      extent(b, BLOCK_FIELD(b, first_depth), BLOCK_FIELD(b, depth), p->k, gemm->block_depth < p->k);
  if (gemm->block_depth < kiln_min(gemm->slice_depth, p->k)) {
    e.adds = kiln_ssa_compare(b, KILN_SSA_NE, BLOCK_FIELD(b, adds), kiln_ssa_i64(b, 0));
  }
  roles[role].emit(&e);
  return kiln_ssa_end_function(b);
}

static int64_t own_bytes(const kiln_gemm_plan_t *plan) {
  return plan->gemm.own_rows * plan->gemm.own_columns * plan->element_bytes;
}

// Whether each matrix of the batch is one block.
static bool is_lone_block(const kiln_gemm_plan_t *plan) {
  const kiln_gemm_t *gemm = &plan->gemm;
  return kiln_gemm_task_count(gemm) == kiln_gemm_batch_size(&gemm->product) &&
         gemm->block_depth >= gemm->product.k && gemm->block_rows >= gemm->product.m &&
         !gemm->slice_columns && !gemm->shared_a_bytes &&
         gemm->packed_a_bytes + gemm->packed_b_bytes + own_bytes(plan) <= MAX_STACK_BYTES;
}

static kiln_ssa_t matrix_at(const kiln_gemm_emitter_t *e, kiln_ssa_t first, const kiln_matrix_t *x,
                            kiln_ssa_t batch) {
  const kiln_product_t *p = &e->plan->gemm.product;
  for (int d = p->batch_rank - 1; d >= 0; d--) {
    kiln_ssa_t above = d ? kiln_ssa_binary_int(e->ssa, KILN_SSA_UDIVIDE, batch, p->batch_dims[d])
                         : kiln_ssa_i64(e->ssa, 0);
    first = kiln_gemm_advance(e, first, batch, x->batch_strides[d]);
    first = kiln_gemm_advance(e, first, above, -p->batch_dims[d] * x->batch_strides[d]);
    batch = above;
  }
  return first;
}

// It needs no driver: its code is part of the caller, and its working memory is in the frame.
static void emit_lone_block(kiln_ssa_builder_t *b, const kiln_gemm_plan_t *plan,
                            const kiln_fused_t *fused, const kiln_ssa_t *buffers,
                            kiln_ssa_t batch) {
  const kiln_gemm_t *gemm = &plan->gemm;
  kiln_ssa_t none = kiln_ssa_i64(b, 0);
  kiln_gemm_emitter_t e = {.ssa = b,
                           .plan = plan,
                           .rows = extent(b, none, none, gemm->product.m, false),
                           .columns = extent(b, none, none, gemm->product.n, false),
                           .depth = extent(b, none, none, gemm->product.k, false),
                           .fused = fused,
                           .table = buffers[KILN_GEMM_TABLE],
                           .batch = batch,
                           .earlier_rows = none};
  const kiln_product_t *p = &gemm->product;
  kiln_ssa_t next = kiln_ssa_binary_int(b, KILN_SSA_ADD, batch, 1);
  e.a = matrix_at(&e, buffers[KILN_GEMM_A], &p->a, batch);
  e.b = matrix_at(&e, buffers[KILN_GEMM_B], &p->b, batch);
  e.next_a = matrix_at(&e, buffers[KILN_GEMM_A], &p->a, next);
  e.next_b = matrix_at(&e, buffers[KILN_GEMM_B], &p->b, next);
  if (gemm->packed_a_bytes) {
    e.c = kiln_ssa_stack(b, gemm->packed_a_bytes);
    kiln_gemm_emit_pack_a(&e);
    e.a = e.c;
  }
  if (gemm->packed_b_bytes) {
    e.c = kiln_ssa_stack(b, gemm->packed_b_bytes);
    kiln_gemm_emit_pack_b(&e);
    e.b = e.c;
  }
  e.c = gemm->own_rows ? kiln_ssa_stack(b, own_bytes(plan))
                       : matrix_at(&e, buffers[KILN_GEMM_C], &p->c, batch);
  kiln_gemm_emit_multiply(&e);
  e.a = e.c;
  if (gemm->product.has_epilogue) kiln_gemm_emit_finish(&e);
}

static void call_lone_blocks(kiln_caller_t *caller, const kiln_gemm_plan_t *plan,
                             const kiln_fused_t *fused, const kiln_ssa_t *buffers) {
  int64_t count = kiln_gemm_batch_size(&plan->gemm.product);
  if (count == 1) {
    emit_lone_block(caller->b, plan, fused, buffers, kiln_ssa_i64(caller->b, 0));
    return;
  }
  kiln_ssa_builder_t *b = kiln_begin_callee(caller, "gemm");
  kiln_ssa_t passed[KILN_GEMM_TABLE + 1];
  for (size_t i = 0; i < KILN_COUNTOF(passed); i++) passed[i] = kiln_lower_buffer(b, i);
  kiln_ssa_t batch = kiln_ssa_begin_for(b, kiln_ssa_parameter(b, KILN_SSA_BEGIN),
                                        kiln_ssa_parameter(b, KILN_SSA_END), 1, 0, NULL);
  emit_lone_block(b, plan, fused, passed, batch);
  kiln_ssa_end_for(b, NULL);
  kiln_call_function(caller, kiln_ssa_end_function(b), count, plan->gemm.grain,
                     KILN_COUNTOF(passed), buffers);
}

void kiln_lower_product(kiln_caller_t *caller, const kiln_product_t *product,
                        const kiln_fused_t *fused, const kiln_ssa_t *pointers) {
  kiln_ssa_module_t *module = kiln_ssa_module_of(caller->b);
  kiln_gemm_plan_t plan;
  kiln_gemm_plan(product, module->target, caller->options, &plan);
  const kiln_gemm_t *gemm = &plan.gemm;
  kiln_ssa_t none = kiln_ssa_i64(caller->b, 0);
  kiln_ssa_t buffers[KILN_GEMM_BUFFER_COUNT] = {pointers[plan.is_transposed],
                                                pointers[!plan.is_transposed], pointers[2],
                                                fused ? pointers[3] : none};
  if (is_lone_block(&plan)) {
    call_lone_blocks(caller, &plan, fused, buffers);
    return;
  }
  const bool needs[] = {[KILN_GEMM_MULTIPLY] = true,
                        [KILN_GEMM_PACK_A] = gemm->packed_a_bytes || gemm->shared_a_bytes,
                        [KILN_GEMM_PACK_B] = gemm->packed_b_bytes,
                        [KILN_GEMM_FINISH] = gemm->slice_columns || product->has_epilogue};
  for (int role = KILN_GEMM_MULTIPLY; role < KILN_GEMM_BUFFER_COUNT; role++) {
    buffers[role] =
        needs[role] ? kiln_ssa_function(caller->b, generate(module, &plan, fused, role)) : none;
  }
  kiln_call_routine(caller, KILN_ROUTINE_GEMM, (kiln_bytes_t){sizeof *gemm, gemm},
                    KILN_GEMM_BUFFER_COUNT, buffers);
}

#include "kernel/stage.h"

const kiln_index_t *kiln_stage_add_loop(kiln_arena_t *arena, kiln_stage_t *stage,
                                        kiln_loop_t loop) {
  if (loop.extent == 1) return kiln_index_constant(arena, 0);
  loop.number = stage->variable_count++;
  KILN_PUSH(arena, &stage->loops, loop);
  return kiln_index_variable(arena, loop.number, loop.extent);
}

int64_t kiln_stage_points(const kiln_stage_t *stage, bool reducing) {
  int64_t points = 1;
  for (size_t i = 0; i < stage->loops.count; i++) {
    if (stage->loops.items[i].is_reducing == reducing) points *= stage->loops.items[i].extent;
  }
  return points;
}

static bool is_regular(const kiln_index_t *index, int number, int64_t unit) {
  int64_t stride;
  return kiln_index_run_stride(index, number, unit, &stride) && stride >= -1 && stride <= 1;
}

bool kiln_stage_is_regular(const kiln_stage_t *stage, int number, int64_t unit) {
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *expr = stage->exprs.items[i];
    if (expr->buffer && !is_regular(expr->index, number, unit)) return false;
  }
  for (size_t i = 0; i < stage->stores.count; i++) {
    const kiln_store_t *store = &stage->stores.items[i];
    if (store->buffer && !is_regular(store->index, number, unit)) return false;
  }
  return true;
}

double kiln_access_bytes(const kiln_stage_t *stage, const kiln_index_t *index, kiln_dtype_t dtype) {
  double points = 1, range = (double)(index->facts.max - index->facts.min + 1);
  for (size_t i = 0; i < stage->loops.count; i++) {
    const kiln_loop_t *loop = &stage->loops.items[i];
    if (index->facts.variables & kiln_variable_bit(loop->number)) points *= (double)loop->extent;
  }
  return (points < range ? points : range) * kiln_dtype_bytes(dtype);
}

double kiln_stage_bytes(const kiln_stage_t *stage) {
  double bytes = 0;
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *expr = stage->exprs.items[i];
    if (expr->buffer) bytes += kiln_access_bytes(stage, expr->index, expr->dtype);
  }
  for (size_t i = 0; i < stage->stores.count; i++) {
    const kiln_store_t *store = &stage->stores.items[i];
    bytes += kiln_access_bytes(stage, store->index, store->value->dtype);
  }
  return bytes;
}

static void list_expr(kiln_expr_pool_t *pool, kiln_stage_t *stage, kiln_expr_t *expr);

static void list_index(kiln_expr_pool_t *pool, kiln_stage_t *stage, const kiln_index_t *index) {
  for (size_t i = 0; index && index->facts.is_dynamic && i < index->term_count; i++) {
    list_index(pool, stage, index->terms[i].atom->of);
    list_expr(pool, stage, index->terms[i].atom->value);
  }
}

// The depth of the recursion is bounded by the scheduler's limit on the size of a stage.
static void list_expr(kiln_expr_pool_t *pool, kiln_stage_t *stage, kiln_expr_t *expr) {
  if (!expr || expr->mark == pool->last_mark) return;
  expr->mark = pool->last_mark;
  // Computed operands go first, so that a load is next to its use and holds no register long.
  for (size_t i = 0; i < expr->operand_count; i++) {
    if (expr->operands[i]->operand_count) list_expr(pool, stage, expr->operands[i]);
  }
  for (size_t i = 0; i < expr->operand_count; i++) list_expr(pool, stage, expr->operands[i]);
  list_index(pool, stage, expr->index);
  KILN_PUSH(pool->arena, &stage->exprs, expr);
}

void kiln_stage_list_exprs(kiln_expr_pool_t *pool, kiln_stage_t *stage) {
  pool->last_mark++;
  stage->exprs.count = 0;
  for (size_t i = 0; i < stage->carried.count; i++) {
    const kiln_carried_t *c = &stage->carried.items[i];
    kiln_expr_t *roots[] = {c->initial, c->current, c->next, c->left,
                            c->right,   c->merged,  c->total};
    for (size_t j = 0; j < KILN_COUNTOF(roots); j++) list_expr(pool, stage, roots[j]);
  }
  for (size_t i = 0; i < stage->stores.count; i++) {
    const kiln_store_t *store = &stage->stores.items[i];
    list_index(pool, stage, store->index);
    list_expr(pool, stage, store->guard);
    list_expr(pool, stage, store->value);
    list_expr(pool, stage, store->previous);
  }
}

typedef struct substitution_t {
  kiln_expr_pool_t *pool;
  const kiln_loop_change_t *changes;
  kiln_variables_t changed;
} substitution_t;

static const kiln_index_t *substitute_index(const substitution_t *s, const kiln_index_t *index);

static const kiln_index_t *substitute_atom(const substitution_t *s, const kiln_atom_t *atom) {
  kiln_arena_t *arena = s->pool->arena;
  if (atom->kind == KILN_ATOM_DIGIT) {
    return kiln_index_digit(arena, substitute_index(s, atom->of), atom->divisor, atom->modulus);
  }
  if (atom->kind == KILN_ATOM_VALUE) {
    return kiln_expr_as_index(s->pool, atom->value->replacement, atom->facts.max);
  }
  const kiln_index_t *changed = s->changes[atom->number].index;
  return changed ? changed : kiln_index_variable(arena, atom->number, atom->facts.max + 1);
}

static const kiln_index_t *substitute_index(const substitution_t *s, const kiln_index_t *index) {
  if (!(index->facts.variables & s->changed)) return index;
  const kiln_index_t *sum = kiln_index_constant(s->pool->arena, index->offset);
  for (size_t i = 0; i < index->term_count; i++) {
    const kiln_term_t *term = &index->terms[i];
    sum = kiln_index_add(s->pool->arena, sum, substitute_atom(s, term->atom), term->coefficient);
  }
  return sum;
}

static kiln_expr_t *substitute_expr(const substitution_t *s, kiln_expr_t *expr) {
  if (!(expr->variables & s->changed)) return expr;
  if (expr->kind == KILN_EXPR_POINTWISE) {
    kiln_expr_t *operands[3] = {0};
    for (size_t i = 0; i < expr->operand_count; i++) operands[i] = expr->operands[i]->replacement;
    return kiln_expr_pointwise(s->pool, expr->op, expr->dtype, expr->direction, operands);
  }
  const kiln_index_t *index = substitute_index(s, expr->index);
  if (expr->kind == KILN_EXPR_INDEX) return kiln_expr_index(s->pool, expr->dtype, index);
  if (expr->kind == KILN_EXPR_WITHIN) return kiln_expr_within(s->pool, index, expr->limit);
  return (kiln_expr_is_reload(expr) ? kiln_expr_reload : kiln_expr_load)(s->pool, expr->dtype,
                                                                         expr->buffer, index);
}

static kiln_expr_t *replaced(const kiln_expr_t *expr) { return expr ? expr->replacement : NULL; }

kiln_stage_t *kiln_stage_substitute(kiln_expr_pool_t *pool, const kiln_stage_t *stage,
                                    const kiln_loop_change_t *changes) {
  kiln_arena_t *arena = pool->arena;
  kiln_stage_t *result = KILN_NEW(arena, kiln_stage_t, 1);
  result->origin = stage->origin;
  result->fused = stage->fused;
  result->stands_alone = stage->stands_alone;
  substitution_t s = {pool, changes, 0};
  for (size_t i = 0; i < stage->loops.count; i++) {
    const kiln_loop_t *loop = &stage->loops.items[i];
    kiln_loop_change_t change = changes[loop->number];
    if (change.index) s.changed |= kiln_variable_bit(loop->number);
    if (!change.index) change = (kiln_loop_change_t){NULL, 1, loop};
    for (size_t j = 0; j < change.loop_count; j++) {
      if (change.loops[j].extent > 1) KILN_PUSH(arena, &result->loops, change.loops[j]);
      result->variable_count = (int)kiln_max(result->variable_count, change.loops[j].number + 1);
    }
  }
  for (size_t i = 0; i < stage->exprs.count; i++) {
    stage->exprs.items[i]->replacement = substitute_expr(&s, stage->exprs.items[i]);
  }
  for (size_t i = 0; i < stage->carried.count; i++) {
    kiln_carried_t carried = stage->carried.items[i];
    carried.initial = replaced(carried.initial);
    carried.next = replaced(carried.next);
    KILN_PUSH(arena, &result->carried, carried);
  }
  for (size_t i = 0; i < stage->stores.count; i++) {
    const kiln_store_t *old = &stage->stores.items[i];
    kiln_store_t store = {old->buffer, substitute_index(&s, old->index), replaced(old->value),
                          replaced(old->guard), replaced(old->previous)};
    KILN_PUSH(arena, &result->stores, store);
  }
  kiln_stage_list_exprs(pool, result);
  return result;
}

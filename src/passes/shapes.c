#include "passes/shapes.h"

kiln_vector_t kiln_vector_empty(kiln_arena_t *arena, size_t capacity) {
  return (kiln_vector_t){0, KILN_NEW(arena, int64_t, capacity)};
}

kiln_vector_t kiln_vector_filled(kiln_arena_t *arena, size_t count, int64_t value) {
  kiln_vector_t vector = kiln_vector_empty(arena, count);
  while (vector.count < count) kiln_vector_push(&vector, value);
  return vector;
}

kiln_vector_t kiln_vector_copy(kiln_arena_t *arena, kiln_ints_t ints) {
  return (kiln_vector_t){ints.count, KILN_COPY(arena, int64_t, ints.items, ints.count)};
}

kiln_vector_t kiln_vector_range(kiln_arena_t *arena, int64_t first, size_t count) {
  kiln_vector_t vector = kiln_vector_empty(arena, count);
  while (vector.count < count) kiln_vector_push(&vector, first++);
  return vector;
}

kiln_vector_t kiln_vector_pick(kiln_arena_t *arena, kiln_ints_t ints, kiln_ints_t positions) {
  kiln_vector_t vector = kiln_vector_empty(arena, positions.count);
  for (size_t i = 0; i < positions.count; i++) {
    kiln_vector_push(&vector, ints.items[positions.items[i]]);
  }
  return vector;
}

kiln_vector_t kiln_vector_insert(kiln_arena_t *arena, kiln_ints_t ints, size_t position,
                                 int64_t value) {
  kiln_vector_t vector = kiln_vector_filled(arena, ints.count + 1, value);
  for (size_t i = 0; i < ints.count; i++) vector.items[i + (i >= position)] = ints.items[i];
  return vector;
}

bool kiln_ints_all_equal(kiln_ints_t ints, int64_t value) {
  for (size_t i = 0; i < ints.count; i++) {
    if (ints.items[i] != value) return false;
  }
  return true;
}

kiln_value_t *kiln_build_conjugate(kiln_builder_t *b, kiln_value_t *x) {
  if (!kiln_is_complex(x->type.dtype)) return x;
  kiln_value_t *real = kiln_build_unary(b, KILN_OP_REAL, x);
  kiln_value_t *imag = kiln_build_unary(b, KILN_OP_IMAG, x);
  return kiln_build_binary(b, KILN_OP_COMPLEX, real, kiln_build_unary(b, KILN_OP_NEGATE, imag));
}

kiln_value_t *kiln_build_fill(kiln_builder_t *b, kiln_value_t *element, kiln_ints_t dims) {
  kiln_value_t *scalar = kiln_build_reshape(b, element, KILN_NO_INTS);
  return dims.count ? kiln_build_broadcast(b, scalar, dims, KILN_NO_INTS) : scalar;
}

kiln_value_t *kiln_build_pad_in_dim(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *fill,
                                    int64_t dimension, int64_t low, int64_t high) {
  kiln_vector_t lows = kiln_vector_filled(b->graph->arena, kiln_value_rank(x), 0);
  kiln_vector_t highs = kiln_vector_filled(b->graph->arena, kiln_value_rank(x), 0);
  lows.items[dimension] = low;
  highs.items[dimension] = high;
  return kiln_build_pad(b, x, fill, kiln_as_ints(lows), kiln_as_ints(highs), KILN_NO_INTS);
}

static kiln_value_t *build_with_starts(kiln_builder_t *b, kiln_op_t op, kiln_type_t type,
                                       size_t count, kiln_value_t *const *tensors,
                                       kiln_value_t *const *starts) {
  size_t total = count + type.dims.count;
  kiln_value_t **operands = KILN_NEW(b->graph->arena, kiln_value_t *, total);
  for (size_t i = 0; i < total; i++) operands[i] = i < count ? tensors[i] : starts[i - count];
  return kiln_build_op(b, op, type, total, operands, 0, NULL);
}

kiln_value_t *kiln_build_dynamic_slice(kiln_builder_t *b, kiln_value_t *x,
                                       kiln_value_t *const *starts, kiln_ints_t sizes) {
  kiln_type_t type = {x->type.dtype, sizes};
  return build_with_starts(b, KILN_OP_DYNAMIC_SLICE, type, 1, &x, starts);
}

kiln_value_t *kiln_build_update(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *update,
                                kiln_value_t *const *starts) {
  kiln_value_t *tensors[] = {x, update};
  return build_with_starts(b, KILN_OP_DYNAMIC_UPDATE_SLICE, x->type, 2, tensors, starts);
}

kiln_value_t *kiln_build_windows(kiln_builder_t *b, kiln_value_t *x, kiln_ints_t window,
                                 kiln_ints_t strides, kiln_ints_t dilations) {
  size_t rank = kiln_value_rank(x);
  kiln_vector_t dims = kiln_vector_filled(b->graph->arena, 2 * rank, 0);
  for (size_t i = 0; i < rank; i++) {
    int64_t room = kiln_value_dim(x, i) - (window.items[i] - 1) * dilations.items[i];
    dims.items[i] = kiln_divide_up(kiln_max(room, 0), strides.items[i]);
    dims.items[rank + i] = window.items[i];
  }
  kiln_attr_t attrs[] = {kiln_attr_ints(KILN_ATTR_STRIDES, strides),
                         kiln_attr_ints(KILN_ATTR_WINDOW_DILATIONS, dilations)};
  kiln_type_t type = {x->type.dtype, kiln_as_ints(dims)};
  return kiln_build_op(b, KILN_OP_WINDOWS, type, 1, &x, KILN_COUNTOF(attrs), attrs);
}

kiln_value_t **kiln_build_reduction(kiln_builder_t *b, kiln_value_t *const *operands,
                                    kiln_region_t *body, kiln_ints_t dimensions, bool reorderable) {
  kiln_arena_t *arena = b->graph->arena;
  size_t count = body->results.count;
  kiln_vector_t dims = kiln_vector_empty(arena, kiln_value_rank(operands[0]));
  dims.count = kiln_dims_except(operands[0]->type.dims, dimensions, KILN_NO_INTS, dims.items);
  kiln_type_t *types = KILN_NEW(arena, kiln_type_t, count);
  for (size_t i = 0; i < count; i++) {
    types[i] = (kiln_type_t){operands[i]->type.dtype, kiln_as_ints(dims)};
  }
  kiln_attr_t attrs[] = {kiln_attr_ints(KILN_ATTR_DIMENSIONS, dimensions),
                         KILN_ATTR_INT(KILN_ATTR_REORDERABLE, 1)};
  kiln_node_spec_t spec = {.op = KILN_OP_REDUCE,
                           .operand_count = 2 * count,
                           .operands = operands,
                           .result_count = count,
                           .result_types = types,
                           .region_count = 1,
                           .regions = &body,
                           .attr_count = reorderable ? 2 : 1,
                           .attrs = attrs};
  kiln_value_t **results = KILN_NEW(arena, kiln_value_t *, count);
  kiln_build(b, &spec, results);
  return results;
}

kiln_value_t *kiln_build_cumulative(kiln_builder_t *b, kiln_value_t *x, kiln_region_t *body,
                                    int64_t dimension, bool reverse) {
  kiln_attr_t attrs[] = {KILN_ATTR_INT(KILN_ATTR_DIMENSION, dimension),
                         KILN_ATTR_INT(KILN_ATTR_REVERSE, reverse)};
  kiln_node_spec_t spec = {.op = KILN_OP_CUMULATIVE,
                           .operand_count = 1,
                           .operands = &x,
                           .result_count = 1,
                           .result_types = &x->type,
                           .region_count = 1,
                           .regions = &body,
                           .attr_count = KILN_COUNTOF(attrs),
                           .attrs = attrs};
  kiln_value_t *result = NULL;
  kiln_build(b, &spec, &result);
  return result;
}

static void begin_loop_region(kiln_builder_t *b, kiln_while_t *loop) {
  kiln_begin_region(b);
  for (size_t i = 0; i < loop->count; i++) {
    loop->carries[i] = kiln_add_parameter(b, loop->operands[i]->type);
  }
}

kiln_while_t kiln_begin_while(kiln_builder_t *b, size_t count, kiln_value_t *const *initial) {
  kiln_while_t loop = {.carries = KILN_NEW(b->graph->arena, kiln_value_t *, count),
                       .operands = KILN_COPY(b->graph->arena, kiln_value_t *, initial, count),
                       .count = count};
  begin_loop_region(b, &loop);
  return loop;
}

void kiln_begin_while_body(kiln_builder_t *b, kiln_while_t *loop, kiln_value_t *goes_on) {
  loop->condition = kiln_end_region(b, 1, &goes_on);
  begin_loop_region(b, loop);
}

void kiln_end_while(kiln_builder_t *b, kiln_while_t *loop, kiln_value_t *const *next) {
  kiln_region_t *regions[] = {loop->condition, kiln_end_region(b, loop->count, next)};
  kiln_type_t *types = KILN_NEW(b->graph->arena, kiln_type_t, loop->count);
  for (size_t i = 0; i < loop->count; i++) types[i] = loop->operands[i]->type;
  kiln_node_spec_t spec = {.op = KILN_OP_WHILE,
                           .operand_count = loop->count,
                           .operands = loop->operands,
                           .result_count = loop->count,
                           .result_types = types,
                           .region_count = KILN_COUNTOF(regions),
                           .regions = regions};
  kiln_build(b, &spec, loop->carries);
}

kiln_for_t kiln_begin_for(kiln_builder_t *b, int64_t limit, int64_t step, size_t carry_count,
                          kiln_value_t *const *initial) {
  kiln_type_t index_type = kiln_scalar_type(KILN_S64);
  kiln_value_t *first = kiln_build_int(b, index_type, 0);
  return kiln_begin_range(b, first, kiln_build_int(b, index_type, limit), step, carry_count,
                          initial);
}

kiln_for_t kiln_begin_range(kiln_builder_t *b, kiln_value_t *first, kiln_value_t *end, int64_t step,
                            size_t carry_count, kiln_value_t *const *initial) {
  kiln_value_t **operands = KILN_NEW(b->graph->arena, kiln_value_t *, carry_count + 1);
  for (size_t i = 0; i < carry_count; i++) operands[i] = initial[i];
  operands[carry_count] = first;
  kiln_while_t loop = kiln_begin_while(b, carry_count + 1, operands);
  kiln_begin_while_body(b, &loop, kiln_build_compare(b, KILN_LT, loop.carries[carry_count], end));
  return (kiln_for_t){loop.carries[carry_count], loop.carries, step, loop};
}

void kiln_end_for(kiln_builder_t *b, kiln_for_t *loop) {
  kiln_value_t *step = kiln_build_int(b, loop->index->type, loop->step);
  loop->carries[loop->loop.count - 1] = kiln_build_binary(b, KILN_OP_ADD, loop->index, step);
  kiln_end_while(b, &loop->loop, loop->carries);
}

void kiln_build_sort(kiln_builder_t *b, kiln_direction_t direction, size_t count,
                     kiln_value_t *const *operands, kiln_value_t **out_sorted) {
  kiln_type_t *types = KILN_NEW(b->graph->arena, kiln_type_t, count);
  const kiln_region_t *region = kiln_begin_region(b);
  for (size_t i = 0; i < 2 * count; i++) {
    types[i / 2] = operands[i / 2]->type;
    kiln_add_parameter(b, kiln_scalar_type(types[i / 2].dtype));
  }
  kiln_value_t *precedes =
      kiln_build_compare(b, direction, region->parameters.items[0], region->parameters.items[1]);
  kiln_region_t *comparator = kiln_end_region(b, 1, &precedes);
  kiln_attr_t last = KILN_ATTR_INT(KILN_ATTR_DIMENSION, (int64_t)kiln_value_rank(operands[0]) - 1);
  kiln_build(
      b, &(kiln_node_spec_t){KILN_OP_SORT, count, count, 1, 1, operands, types, &comparator, &last},
      out_sorted);
}

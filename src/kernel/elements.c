#include "kernel/elements.h"

typedef struct known_t {
  const kiln_value_t *value;
  const kiln_position_t *position;
  kiln_expr_t *expr;
} known_t;

kiln_stage_t *kiln_elements_begin_stage(kiln_elements_t *e, const kiln_node_t *origin) {
  kiln_arena_clear(e->scratch);
  e->known = (kiln_table_t){0};
  kiln_stage_t *stage = KILN_NEW(e->program->pool.arena, kiln_stage_t, 1);
  stage->origin = origin;
  if (e->lists_fused_ops) {
    e->fused = stage->fused = KILN_NEW(e->program->pool.arena, kiln_fused_ops_t, 1);
  }
  return stage;
}

// Outside the tensor, positions with one flat index may still differ in which points are valid.
static bool is_same_element(const void *item, const void *key) {
  const known_t *a = item, *b = key;
  return a->value == b->value &&
         (a->position == b->position || (a->position->is_inside && b->position->is_inside &&
                                         kiln_index_equal(a->position->flat, b->position->flat)));
}

static uint64_t hash_element(const known_t *key) {
  return kiln_hash_mix(key->position->flat->facts.hash, key->value->id);
}

static void remember(kiln_elements_t *e, known_t known) {
  kiln_table_insert(e->scratch, &e->known, hash_element(&known),
                    KILN_COPY(e->scratch, known_t, &known, 1));
}

void kiln_supply_element(kiln_elements_t *e, const kiln_value_t *value,
                         const kiln_position_t *position, kiln_expr_t *expr) {
  remember(e, (known_t){value, position, expr});
}

static kiln_expr_t *element_at(kiln_elements_t *e, const kiln_value_t *value,
                               const kiln_index_t **coordinates) {
  return kiln_element(e, value, kiln_position_at(e, value->type.dims, coordinates));
}

kiln_expr_t *kiln_scalar_element(kiln_elements_t *e, const kiln_value_t *value) {
  return element_at(e, value, NULL);
}

bool kiln_find_range(const kiln_elements_t *e, const kiln_value_t *value, int depth,
                     kiln_range_t *out_range) {
  const kiln_range_t *counter = kiln_table_find(&e->counters, value->id, NULL, NULL);
  const kiln_node_t *node = value->node;
  kiln_range_t x = {0}, y = {0};
  uint64_t bits;
  if (!kiln_is_integer(value->type.dtype) || kiln_dtype_bits(value->type.dtype) < 32) return false;
  if (counter) {
    x = *counter;
  } else if (kiln_value_splat(value, &bits)) {
    x.min = x.max = kiln_bits_to_int(value->type.dtype, bits);
  } else if (!node || !depth ||
             (node->op != KILN_OP_CONVERT && node->op != KILN_OP_ADD &&
              node->op != KILN_OP_SUBTRACT && node->op != KILN_OP_MULTIPLY)) {
    return false;
  } else {
    if (!kiln_find_range(e, node->operands[0], depth - 1, &x)) return false;
    if (node->operand_count > 1 && !kiln_find_range(e, node->operands[1], depth - 1, &y))
      return false;
    if (node->op == KILN_OP_ADD) x = (kiln_range_t){x.min + y.min, x.max + y.max};
    if (node->op == KILN_OP_SUBTRACT) x = (kiln_range_t){x.min - y.max, x.max - y.min};
    if (node->op == KILN_OP_MULTIPLY) x = (kiln_range_t){x.min * y.min, x.max * y.max};
  }
  *out_range = x;
  return x.min >= 0 && x.max <= INT32_MAX;
}

const kiln_index_t *kiln_window_start(kiln_elements_t *e, const kiln_value_t *start, int64_t max) {
  if (!max) return kiln_index_constant(e->program->pool.arena, 0);
  kiln_expr_t *scalar = kiln_scalar_element(e, start);
  kiln_range_t range;
  bool fits = scalar->kind != KILN_EXPR_CONSTANT &&
              kiln_find_range(e, start, KILN_RANGE_DEPTH, &range) && range.max <= max;
  return (fits ? kiln_expr_as_index : kiln_expr_clamped)(&e->program->pool, scalar, max);
}

kiln_buffer_t *kiln_constant_buffer(kiln_elements_t *e, const kiln_value_t *value) {
  kiln_bytes_t bytes = kiln_node_bytes(value->node, KILN_ATTR_VALUE);
  if ((int64_t)bytes.size != kiln_type_bytes(value->type)) return NULL;
  kiln_buffer_t *buffer = kiln_program_add_buffer(e->program, value->type);
  buffer->home = KILN_IN_CONSTANTS;
  buffer->contents = bytes.data;
  buffer->is_read_only = true;
  return e->buffers[value->id] = buffer;
}

static kiln_expr_t *constant_element(kiln_elements_t *e, const kiln_value_t *value,
                                     const kiln_position_t *position) {
  kiln_bytes_t bytes = kiln_node_bytes(value->node, KILN_ATTR_VALUE);
  kiln_dtype_t dtype = value->type.dtype;
  if (bytes.size == (size_t)kiln_dtype_bytes(dtype)) {
    return kiln_expr_constant(&e->program->pool, dtype, kiln_bits_load(dtype, bytes.data));
  }
  return kiln_expr_load(&e->program->pool, dtype, kiln_constant_buffer(e, value), position->flat);
}

static kiln_expr_t *iota_element(kiln_elements_t *e, const kiln_value_t *value,
                                 kiln_position_t *position) {
  size_t axis = (size_t)kiln_node_int(value->node, KILN_ATTR_DIMENSION);
  kiln_dtype_t dtype = value->type.dtype;
  bool is_wide = dtype == KILN_S64 || kiln_value_dim(value, axis) > INT32_MAX;
  kiln_expr_t *count = kiln_expr_index(&e->program->pool, is_wide ? KILN_S64 : KILN_S32,
                                       kiln_position_coordinates(e, position)[axis]);
  return kiln_expr_convert(&e->program->pool, count, dtype);
}

static kiln_expr_t *apply(kiln_elements_t *e, const kiln_node_t *node,
                          kiln_expr_t *const *operands) {
  kiln_direction_t direction = (kiln_direction_t)kiln_node_int(node, KILN_ATTR_DIRECTION);
  return kiln_expr_pointwise(&e->program->pool, node->op, node->results[0].type.dtype, direction,
                             operands);
}

// The operand's coordinate along `axis`, for the views that treat each axis by itself.
static const kiln_index_t *view_coordinate(kiln_elements_t *e, const kiln_node_t *node, size_t axis,
                                           const kiln_index_t **at) {
  kiln_arena_t *arena = e->program->pool.arena;
  const kiln_value_t *operand = node->operands[0];
  int64_t extent = kiln_value_dim(operand, axis);
  switch (node->op) {
    case KILN_OP_BROADCAST:
      return at[kiln_node_ints(node, KILN_ATTR_DIMENSIONS).items[axis]];
    case KILN_OP_TRANSPOSE:
      return at[kiln_ints_find(kiln_node_ints(node, KILN_ATTR_PERMUTATION), (int64_t)axis)];
    case KILN_OP_SLICE:
      return kiln_index_affine(arena, at[axis], kiln_node_ints(node, KILN_ATTR_STRIDES).items[axis],
                               kiln_node_ints(node, KILN_ATTR_STARTS).items[axis]);
    case KILN_OP_REVERSE:
      return kiln_ints_contain(kiln_node_ints(node, KILN_ATTR_DIMENSIONS), (int64_t)axis)
                 ? kiln_index_affine(arena, at[axis], -1, extent - 1)
                 : at[axis];
    case KILN_OP_WINDOWS: {
      int64_t stride = kiln_node_ints(node, KILN_ATTR_STRIDES).items[axis];
      return kiln_index_add(arena, kiln_index_affine(arena, at[axis], stride, 0),
                            at[kiln_value_rank(operand) + axis],
                            kiln_node_ints(node, KILN_ATTR_WINDOW_DILATIONS).items[axis]);
    }
    default: {
      int64_t max = extent - kiln_value_dim(node->results, axis);
      return kiln_index_add(arena, at[axis], kiln_window_start(e, node->operands[1 + axis], max),
                            1);
    }
  }
}

static kiln_expr_t *view_element(kiln_elements_t *e, const kiln_node_t *node,
                                 kiln_position_t *position) {
  const kiln_value_t *operand = node->operands[0];
  const kiln_index_t **coordinates = kiln_coordinates_create(e, kiln_value_rank(operand));
  for (size_t i = 0; i < kiln_value_rank(operand); i++) {
    if (kiln_value_dim(operand, i) == 1) continue;
    coordinates[i] = view_coordinate(e, node, i, kiln_position_coordinates(e, position));
  }
  return element_at(e, operand, coordinates);
}

static kiln_expr_t *pad_element(kiln_elements_t *e, const kiln_node_t *node,
                                kiln_position_t *position) {
  kiln_expr_pool_t *pool = &e->program->pool;
  const kiln_value_t *operand = node->operands[0];
  const kiln_index_t **at = kiln_position_coordinates(e, position);
  const kiln_index_t **coordinates = kiln_coordinates_create(e, kiln_value_rank(operand));
  kiln_expr_t *inside = kiln_expr_constant(pool, KILN_PRED, 1);
  for (size_t i = 0; i < kiln_value_rank(operand); i++) {
    int64_t extent = kiln_value_dim(operand, i);
    int64_t step = extent > 1 ? kiln_node_ints(node, KILN_ATTR_INTERIOR).items[i] + 1 : 1;
    const kiln_index_t *shifted =
        kiln_index_affine(pool->arena, at[i], 1, -kiln_node_ints(node, KILN_ATTR_LOW).items[i]);
    kiln_expr_t *tests[] = {
        kiln_expr_within(pool, shifted, (extent - 1) * step + 1),
        kiln_expr_within(pool, kiln_index_digit(pool->arena, shifted, 1, step), 1)};
    for (size_t j = 0; j < KILN_COUNTOF(tests); j++) {
      inside = kiln_expr_binary(pool, KILN_OP_AND, inside, tests[j]);
    }
    if (extent > 1) coordinates[i] = kiln_index_digit(pool->arena, shifted, step, 0);
  }
  kiln_expr_t *choices[] = {inside, element_at(e, operand, coordinates),
                            kiln_scalar_element(e, node->operands[1])};
  return kiln_expr_pointwise(pool, KILN_OP_SELECT, operand->type.dtype, KILN_EQ, choices);
}

// Selects among the pieces that the position's range reaches.
static kiln_expr_t *concatenated_element(kiln_elements_t *e, const kiln_node_t *node,
                                         kiln_position_t *position) {
  kiln_expr_pool_t *pool = &e->program->pool;
  size_t axis = (size_t)kiln_node_int(node, KILN_ATTR_DIMENSION);
  const kiln_index_t **at = kiln_position_coordinates(e, position);
  kiln_expr_t *result = NULL;
  int64_t start = 0;
  for (size_t i = 0; i < node->operand_count; i++) {
    const kiln_value_t *piece = node->operands[i];
    int64_t extent = kiln_value_dim(piece, axis);
    const kiln_index_t *shifted = kiln_index_affine(pool->arena, at[axis], 1, -start);
    kiln_expr_t *inside = kiln_expr_within(pool, shifted, extent);
    start += extent;
    if (inside->kind == KILN_EXPR_CONSTANT && !inside->bits) continue;
    const kiln_index_t **coordinates =
        KILN_COPY(e->scratch, const kiln_index_t *, at, position->dims.count);
    coordinates[axis] = extent > 1 ? shifted : kiln_index_constant(pool->arena, 0);
    kiln_expr_t *choices[] = {inside, element_at(e, piece, coordinates), result};
    result = result ? kiln_expr_pointwise(pool, KILN_OP_SELECT, piece->type.dtype, KILN_EQ, choices)
                    : choices[1];
  }
  return result ? result : kiln_expr_constant(pool, node->results->type.dtype, 0);
}

kiln_position_t *kiln_indexed_position(kiln_elements_t *e, const kiln_node_t *node,
                                       const kiln_value_t *indices, const int64_t *window_sizes,
                                       kiln_position_t *position, kiln_expr_t **out_in_range) {
  kiln_expr_pool_t *pool = &e->program->pool;
  kiln_ints_t dims = node->operands[0]->type.dims, map = kiln_node_ints(node, KILN_ATTR_INDEX_MAP);
  kiln_ints_t window_dims = kiln_node_ints(node, KILN_ATTR_WINDOW_DIMS);
  kiln_ints_t batching = kiln_node_ints(node, KILN_ATTR_OPERAND_BATCHING_DIMS);
  size_t vector_dim = (size_t)kiln_node_int(node, KILN_ATTR_INDEX_VECTOR_DIM);
  size_t indices_rank = kiln_value_rank(indices);
  const kiln_index_t **at = kiln_position_coordinates(e, position);

  kiln_ints_t outer = kiln_other_axes(e->scratch, position->dims.count, window_dims, KILN_NO_INTS);
  const kiln_index_t **in_indices = kiln_coordinates_create(e, indices_rank);
  for (size_t i = 0; i < outer.count; i++) in_indices[i + (i >= vector_dim)] = at[outer.items[i]];

  const kiln_index_t **coordinates = kiln_coordinates_create(e, dims.count);
  kiln_ints_t windowed = kiln_other_axes(e->scratch, dims.count, batching,
                                         kiln_node_ints(node, KILN_ATTR_COLLAPSED_DIMS));
  for (size_t i = 0; i < windowed.count; i++) {
    coordinates[windowed.items[i]] = at[window_dims.items[i]];
  }
  for (size_t i = 0; i < batching.count; i++) {
    coordinates[batching.items[i]] =
        in_indices[kiln_node_ints(node, KILN_ATTR_INDICES_BATCHING_DIMS).items[i]];
  }
  if (out_in_range) *out_in_range = kiln_expr_constant(pool, KILN_PRED, 1);
  for (size_t i = 0; i < map.count; i++) {
    const kiln_index_t **entry =
        KILN_COPY(e->scratch, const kiln_index_t *, in_indices, indices_rank);
    if (vector_dim < indices_rank) entry[vector_dim] = kiln_index_constant(pool->arena, (int64_t)i);
    kiln_expr_t *start = element_at(e, indices, entry);
    int64_t axis = map.items[i], max = dims.items[axis] - window_sizes[axis];
    coordinates[axis] =
        kiln_index_add(pool->arena, coordinates[axis], kiln_expr_clamped(pool, start, max), 1);
    if (!out_in_range) continue;
    *out_in_range =
        kiln_expr_binary(pool, KILN_OP_AND, *out_in_range, kiln_expr_in_range(pool, start, max));
  }
  return kiln_position_at(e, dims, coordinates);
}

static kiln_expr_t *region_value(kiln_elements_t *e, const kiln_region_t *region,
                                 const kiln_table_t *locals, const kiln_value_t *value) {
  return value->region == region ? kiln_table_find(locals, value->id, NULL, NULL)
                                 : kiln_scalar_element(e, value);
}

void kiln_combine_elements(kiln_elements_t *e, const kiln_region_t *region, size_t count,
                           kiln_expr_t *const *first, kiln_expr_t *const *second,
                           kiln_expr_t **out_results) {
  kiln_table_t locals = {0};
  for (size_t i = 0; i < count; i++) {
    kiln_table_insert(e->scratch, &locals, region->parameters.items[i]->id, first[i]);
    kiln_table_insert(e->scratch, &locals, region->parameters.items[count + i]->id, second[i]);
  }
  for (size_t i = 0; i < region->nodes.count; i++) {
    const kiln_node_t *node = region->nodes.items[i];
    kiln_expr_t *operands[3] = {0};
    for (size_t j = 0; j < node->operand_count; j++) {
      operands[j] = region_value(e, region, &locals, node->operands[j]);
    }
    kiln_expr_t *result =
        node->operand_count ? apply(e, node, operands) : kiln_scalar_element(e, node->results);
    kiln_table_insert(e->scratch, &locals, node->results->id, result);
  }
  for (size_t i = 0; i < count; i++) {
    out_results[i] = region_value(e, region, &locals, region->results.items[i]);
  }
}

int64_t kiln_term_count(const kiln_node_t *node) {
  kiln_key_t key = node->op == KILN_OP_DOT ? KILN_ATTR_LHS_CONTRACTING : KILN_ATTR_DIMENSIONS;
  return kiln_axes_extent(node->operands[0]->type.dims, kiln_node_ints(node, key));
}

// One side of a dot's term. Its free axes stand in the result from `*next_axis` on.
static kiln_expr_t *dot_factor(kiln_elements_t *e, const kiln_node_t *node, size_t side,
                               const kiln_index_t **at, const kiln_index_t *term,
                               size_t *next_axis) {
  const kiln_value_t *operand = node->operands[side];
  kiln_ints_t batch = kiln_node_ints(node, side ? KILN_ATTR_RHS_BATCH : KILN_ATTR_LHS_BATCH);
  kiln_ints_t summed =
      kiln_node_ints(node, side ? KILN_ATTR_RHS_CONTRACTING : KILN_ATTR_LHS_CONTRACTING);
  kiln_ints_t free_axes = kiln_other_axes(e->scratch, kiln_value_rank(operand), batch, summed);
  const kiln_index_t **coordinates = kiln_coordinates_create(e, kiln_value_rank(operand));
  for (size_t i = 0; i < batch.count; i++) coordinates[batch.items[i]] = at[i];
  for (size_t i = 0; i < free_axes.count; i++) coordinates[free_axes.items[i]] = at[(*next_axis)++];
  kiln_coordinates_spread(e, operand->type.dims, summed, term, coordinates);
  return element_at(e, operand, coordinates);
}

static kiln_expr_t *add_product(kiln_elements_t *e, const kiln_node_t *node,
                                kiln_position_t *position, const kiln_index_t *term,
                                kiln_expr_t *sum) {
  kiln_expr_pool_t *pool = &e->program->pool;
  const kiln_index_t **at = kiln_position_coordinates(e, position);
  size_t next_axis = kiln_node_ints(node, KILN_ATTR_LHS_BATCH).count;
  kiln_expr_t *x = dot_factor(e, node, 0, at, term, &next_axis);
  kiln_expr_t *y = dot_factor(e, node, 1, at, term, &next_axis);
  if (kiln_is_float(x->dtype)) {
    return kiln_expr_pointwise(pool, KILN_OP_FMA, x->dtype, KILN_EQ, (kiln_expr_t *[]){x, y, sum});
  }
  return kiln_expr_binary(pool, KILN_OP_ADD, sum, kiln_expr_binary(pool, KILN_OP_MULTIPLY, x, y));
}

void kiln_add_term(kiln_elements_t *e, const kiln_node_t *node, kiln_position_t *position,
                   const kiln_index_t *term, kiln_expr_t *const *current, kiln_expr_t **out_next) {
  if (node->op == KILN_OP_DOT) {
    out_next[0] = add_product(e, node, position, term, current[0]);
    return;
  }
  kiln_ints_t dims = node->operands[0]->type.dims,
              axes = kiln_node_ints(node, KILN_ATTR_DIMENSIONS);
  kiln_ints_t kept = kiln_other_axes(e->scratch, dims.count, axes, KILN_NO_INTS);
  const kiln_index_t **coordinates = kiln_coordinates_create(e, dims.count);
  for (size_t i = 0; i < kept.count; i++) {
    coordinates[kept.items[i]] = kiln_position_coordinates(e, position)[i];
  }
  kiln_ints_t reduced = kiln_other_axes(e->scratch, dims.count, kept, KILN_NO_INTS);
  kiln_coordinates_spread(e, dims, reduced, term, coordinates);
  kiln_position_t *input = kiln_position_at(e, dims, coordinates);
  kiln_expr_t **items = KILN_NEW(e->scratch, kiln_expr_t *, node->result_count);
  for (size_t i = 0; i < node->result_count; i++) {
    items[i] = kiln_element(e, node->operands[i], input);
  }
  kiln_combine_elements(e, node->regions[0], node->result_count, current, items, out_next);
}

static kiln_expr_t *unrolled_element(kiln_elements_t *e, const kiln_value_t *value,
                                     kiln_position_t *position) {
  const kiln_node_t *node = value->node;
  size_t count = node->result_count;
  kiln_expr_t **sums = KILN_NEW(e->scratch, kiln_expr_t *, count);
  for (size_t i = 0; i < count; i++) {
    sums[i] = node->op == KILN_OP_DOT ? kiln_expr_constant(&e->program->pool, value->type.dtype, 0)
                                      : kiln_scalar_element(e, node->operands[count + i]);
  }
  for (int64_t term = 0; term < kiln_term_count(node); term++) {
    kiln_add_term(e, node, position, kiln_index_constant(e->program->pool.arena, term), sums, sums);
  }
  for (size_t i = 0; i < count; i++) {
    if (i != value->index) remember(e, (known_t){&node->results[i], position, sums[i]});
  }
  return sums[value->index];
}

static kiln_expr_t *compute(kiln_elements_t *e, const kiln_value_t *value,
                            kiln_position_t *position) {
  const kiln_node_t *node = value->node;
  KILN_CHECK(e->scratch, node);
  if (kiln_op_is(node->op, KILN_POINTWISE)) {
    kiln_expr_t *operands[3] = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
      operands[i] = kiln_element(e, node->operands[i], position);
    }
    return apply(e, node, operands);
  }
  switch (node->op) {
    case KILN_OP_CONSTANT:
      return constant_element(e, value, position);
    case KILN_OP_UNSPECIFIED:
      return kiln_expr_constant(&e->program->pool, value->type.dtype, 0);
    case KILN_OP_IOTA:
      return iota_element(e, value, position);
    case KILN_OP_RESHAPE:
      return kiln_element(e, node->operands[0],
                          kiln_position_flat(e, node->operands[0]->type.dims, position->flat));
    case KILN_OP_GATHER: {
      const int64_t *sizes = kiln_node_ints(node, KILN_ATTR_SLICE_SIZES).items;
      return kiln_element(e, node->operands[0],
                          kiln_indexed_position(e, node, node->operands[1], sizes, position, NULL));
    }
    case KILN_OP_CONCATENATE:
      return concatenated_element(e, node, position);
    case KILN_OP_PAD:
      return pad_element(e, node, position);
    case KILN_OP_REDUCE:
    case KILN_OP_DOT:
      return unrolled_element(e, value, position);
    default:
      KILN_CHECK(e->scratch, kiln_op_is(node->op, KILN_VIEW));
      return view_element(e, node, position);
  }
}

kiln_expr_t *kiln_element(kiln_elements_t *e, const kiln_value_t *value,
                          kiln_position_t *position) {
  known_t key = {value, position, NULL};
  const known_t *known = kiln_table_find(&e->known, hash_element(&key), is_same_element, &key);
  if (known) return known->expr;
  kiln_buffer_t *buffer = e->buffers[value->id];
  key.expr = buffer ? kiln_expr_load(&e->program->pool, value->type.dtype, buffer, position->flat)
                    : compute(e, value, position);
  if (e->fused && !buffer) KILN_PUSH(e->program->pool.arena, e->fused, value->node);
  remember(e, key);
  return key.expr;
}

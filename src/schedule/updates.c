// Stages for the ops that change part of a tensor. Each first copies its operand to its result, and
// buffer planning removes the copy if the old value is dead by then.
#include "schedule/emitter.h"

static bool reads_old_value(kiln_emitter_t *m, const kiln_value_t *update,
                            const kiln_value_t *operand) {
  kiln_elements_t *e = &m->elements;
  const kiln_buffer_t *old = e->buffers[operand->id];
  if (!old || e->buffers[update->id] || update->region != operand->region) return false;
  kiln_stage_t *stage = kiln_elements_begin_stage(e, update->node);
  kiln_position_t *position = kiln_emit_loop(m, stage, update->type.dims);
  kiln_emit_store(m, stage, NULL, position->flat, kiln_element(e, update, position));
  kiln_stage_list_exprs(m->pool, stage);
  for (size_t i = 0; i < stage->exprs.count; i++) {
    if (stage->exprs.items[i]->buffer == old) return true;
  }
  return false;
}

// Result i starts as operand i. An update that reads the old value would keep that alive, and so
// force the copy; storing the update first is cheaper.
static void begin_update(kiln_emitter_t *m, const kiln_node_t *node) {
  for (size_t i = node->result_count; i < node->operand_count; i++) {
    const kiln_value_t *update = node->operands[i];
    if (reads_old_value(m, update, node->operands[0]))
      m->elements.buffers[update->id] = kiln_emit_dense(m, update);
  }
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_emit_assignment(m, node, kiln_emit_result(m, &node->results[i]), node->operands[i]);
  }
}

static const kiln_index_t **window_starts(kiln_emitter_t *m, const kiln_node_t *node) {
  size_t rank = kiln_value_rank(node->results);
  const kiln_index_t **starts = kiln_coordinates_create(&m->elements, rank);
  for (size_t i = 0; i < rank; i++) {
    int64_t max = kiln_value_dim(node->results, i) - kiln_value_dim(node->operands[1], i);
    starts[i] = kiln_window_start(&m->elements, node->operands[2 + i], max);
  }
  return starts;
}

// Moves a position in a box to where it is in the node's result. It takes over `starts`.
static kiln_position_t *shift(kiln_emitter_t *m, const kiln_node_t *node, kiln_position_t *position,
                              const kiln_index_t **starts) {
  for (size_t i = 0; i < position->dims.count; i++) {
    starts[i] = kiln_index_add(m->arena, starts[i],
                               kiln_position_coordinates(&m->elements, position)[i], 1);
  }
  return kiln_position_at(&m->elements, node->results->type.dims, starts);
}

// Copies the part of the operand that lies on one side of a fixed window along `axis`, and within
// it along earlier axes.
static void copy_border(kiln_emitter_t *m, const kiln_node_t *node, size_t axis, bool is_after) {
  kiln_elements_t *e = &m->elements;
  kiln_ints_t dims = node->results->type.dims, window = node->operands[1]->type.dims;
  kiln_stage_t *stage = kiln_elements_begin_stage(e, node);
  const kiln_index_t **starts = window_starts(m, node);
  int64_t *sizes = KILN_NEW(e->scratch, int64_t, dims.count);
  int64_t begin = is_after ? starts[axis]->offset + window.items[axis] : 0;
  int64_t end = is_after ? dims.items[axis] : starts[axis]->offset;
  if (begin == end) return;
  for (size_t i = 0; i < dims.count; i++) {
    sizes[i] = i < axis ? window.items[i] : i == axis ? end - begin : dims.items[i];
    if (i >= axis) starts[i] = kiln_index_constant(m->arena, i == axis ? begin : 0);
  }
  kiln_position_t *place =
      shift(m, node, kiln_emit_loop(m, stage, (kiln_ints_t){dims.count, sizes}), starts);
  kiln_emit_store(m, stage, e->buffers[node->results->id], place->flat,
                  kiln_element(e, node->operands[0], place));
  kiln_emit_stage(m, stage);
}

// Whether the update replaces most of its operand, at a fixed place, from the operand's own
// elements.
static bool is_stencil(kiln_emitter_t *m, const kiln_node_t *node) {
  for (size_t i = 2; i < node->operand_count; i++) {
    if (!kiln_value_is(node->operands[i], KILN_OP_CONSTANT)) return false;
  }
  return 2 * kiln_type_elements(node->operands[1]->type) >
             kiln_type_elements(node->results->type) &&
         reads_old_value(m, node->operands[1], node->operands[0]);
}

void kiln_emit_update_slice(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_elements_t *e = &m->elements;
  const kiln_value_t *update = node->operands[1];
  if (is_stencil(m, node)) {
    kiln_emit_result(m, node->results);
    for (size_t i = 0; i < 2 * kiln_value_rank(update); i++) copy_border(m, node, i / 2, i % 2);
  } else {
    begin_update(m, node);
  }
  kiln_stage_t *stage = kiln_elements_begin_stage(e, node);
  kiln_position_t *position = kiln_emit_loop(m, stage, update->type.dims);
  kiln_emit_store(m, stage, e->buffers[node->results->id],
                  shift(m, node, position, window_starts(m, node))->flat,
                  kiln_element(e, update, position));
  kiln_emit_stage(m, stage);
}

// Loops over the updates: batches, which are independent, then indices in order, then a window.
static kiln_position_t *add_scatter_loops(kiln_emitter_t *m, const kiln_node_t *node,
                                          kiln_stage_t *stage) {
  kiln_elements_t *e = &m->elements;
  kiln_ints_t dims = node->operands[node->result_count + 1]->type.dims;
  kiln_ints_t window = kiln_node_ints(node, KILN_ATTR_WINDOW_DIMS);
  kiln_ints_t batching = kiln_node_ints(node, KILN_ATTR_INDICES_BATCHING_DIMS);
  kiln_ints_t outer = kiln_other_axes(e->scratch, dims.count, window, KILN_NO_INTS);
  int64_t vector_dim = kiln_node_int(node, KILN_ATTR_INDEX_VECTOR_DIM);
  int64_t *batch_axes = KILN_NEW(e->scratch, int64_t, batching.count);
  for (size_t i = 0; i < batching.count; i++) {
    batch_axes[i] = outer.items[batching.items[i] - (batching.items[i] > vector_dim)];
  }
  kiln_ints_t batches = {batching.count, batch_axes};
  const kiln_ints_t spaces[] = {batches, kiln_other_axes(e->scratch, dims.count, window, batches),
                                window};
  const kiln_index_t **at = kiln_coordinates_create(e, dims.count);
  for (size_t i = 0; i < KILN_COUNTOF(spaces); i++) {
    kiln_loop_t loop = {.extent = kiln_axes_extent(dims, spaces[i]),
                        .is_ordered = i == 1 && !kiln_node_int(node, KILN_ATTR_UNIQUE_INDICES)};
    kiln_coordinates_spread(e, dims, spaces[i], kiln_stage_add_loop(m->arena, stage, loop), at);
  }
  return kiln_position_at(e, dims, at);
}

static const int64_t *scatter_window_sizes(kiln_arena_t *arena, const kiln_node_t *node) {
  size_t rank = kiln_value_rank(node->results);
  kiln_ints_t windowed =
      kiln_other_axes(arena, rank, kiln_node_ints(node, KILN_ATTR_COLLAPSED_DIMS),
                      kiln_node_ints(node, KILN_ATTR_OPERAND_BATCHING_DIMS));
  int64_t *sizes = KILN_NEW(arena, int64_t, rank);
  for (size_t i = 0; i < rank; i++) sizes[i] = 1;
  for (size_t i = 0; i < windowed.count; i++) {
    size_t axis = (size_t)kiln_node_ints(node, KILN_ATTR_WINDOW_DIMS).items[i];
    sizes[windowed.items[i]] = kiln_value_dim(node->operands[node->result_count + 1], axis);
  }
  return sizes;
}

// Whether threads can share a scatter: a large one whose windows are whole rows. Each then walks
// all the indices in order and applies those in its own part of the result, so any number of them
// gives the same bits.
static bool can_have_owners(const kiln_node_t *node, const int64_t *sizes) {
  enum { MIN_WINDOW = 16, MIN_UPDATES = 1 << 16 };
  kiln_ints_t map = kiln_node_ints(node, KILN_ATTR_INDEX_MAP);
  return map.count && sizes[map.items[0]] == 1 && !kiln_node_int(node, KILN_ATTR_UNIQUE_INDICES) &&
         !kiln_node_ints(node, KILN_ATTR_OPERAND_BATCHING_DIMS).count &&
         kiln_ints_product((kiln_ints_t){kiln_value_rank(node->results), sizes}) >= MIN_WINDOW &&
         kiln_type_elements(node->operands[node->result_count + 1]->type) >= MIN_UPDATES;
}

static int64_t count_owners(const kiln_emitter_t *m, const kiln_node_t *node) {
  enum { MAX_OWNERS = 8 };
  size_t axis = (size_t)kiln_node_ints(node, KILN_ATTR_INDEX_MAP).items[0];
  return kiln_min(kiln_min(m->options->thread_count, MAX_OWNERS),
                  kiln_value_dim(node->results, axis));
}

static kiln_expr_t *is_owned(kiln_emitter_t *m, const kiln_node_t *node,
                             const kiln_position_t *target, const kiln_index_t *owner) {
  int64_t axis = kiln_node_ints(node, KILN_ATTR_INDEX_MAP).items[0];
  int64_t share = kiln_divide_up(target->dims.items[axis], owner->facts.max + 1);
  return kiln_expr_within(
      m->pool, kiln_index_add(m->arena, target->coordinates[axis], owner, -share), share);
}

void kiln_emit_scatter(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_elements_t *e = &m->elements;
  size_t count = node->result_count;
  begin_update(m, node);
  kiln_stage_t *stage = kiln_elements_begin_stage(e, node);
  const int64_t *sizes = scatter_window_sizes(e->scratch, node);
  stage->stands_alone = can_have_owners(node, sizes);
  const kiln_index_t *owner = kiln_stage_add_loop(
      m->arena, stage, (kiln_loop_t){.extent = stage->stands_alone ? count_owners(m, node) : 1});
  kiln_position_t *position = add_scatter_loops(m, node, stage);
  kiln_expr_t *in_range;
  const kiln_position_t *place =
      kiln_indexed_position(e, node, node->operands[count], sizes, position, &in_range);
  const kiln_index_t *target = place->flat;
  if (owner->term_count) {
    in_range = kiln_expr_binary(m->pool, KILN_OP_AND, in_range, is_owned(m, node, place, owner));
  }
  bool is_known = in_range->kind == KILN_EXPR_CONSTANT;
  if (is_known && !in_range->bits) return;
  kiln_expr_t **old = KILN_NEW(e->scratch, kiln_expr_t *, count);
  kiln_expr_t **values = KILN_NEW(e->scratch, kiln_expr_t *, count);
  for (size_t i = 0; i < count; i++) {
    values[i] = kiln_element(e, node->operands[count + 1 + i], position);
    old[i] = kiln_expr_reload(m->pool, values[i]->dtype, e->buffers[node->results[i].id], target);
  }
  kiln_combine_elements(e, node->regions[0], count, old, values, values);
  for (size_t i = 0; i < count; i++) {
    kiln_emit_store(m, stage, e->buffers[node->results[i].id], target, values[i]);
    stage->stores.items[i].guard = is_known ? NULL : in_range;
  }
  kiln_emit_stage(m, stage);
}

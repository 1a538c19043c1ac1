#include "schedule/emitter.h"

#include "kernel/reshape_loops.h"
#include "tune/nest.h"

kiln_step_t *kiln_emit_step(kiln_emitter_t *m, kiln_step_kind_t kind, const kiln_node_t *node) {
  kiln_step_t *step = KILN_NEW(m->arena, kiln_step_t, 1);
  step->kind = kind;
  step->node = node;
  KILN_PUSH(m->arena, m->block, step);
  return step;
}

// The buffer of which `value` is element `index`, if the points of its stage read all of it.
static kiln_buffer_t *whole_source(const kiln_expr_t *value, const kiln_index_t *index,
                                   int64_t points) {
  bool is_whole = value->kind == KILN_EXPR_LOAD && kiln_index_equal(value->index, index) &&
                  kiln_buffer_elements(value->buffer, value->dtype) == points;
  return is_whole ? value->buffer : NULL;
}

static bool is_copy(const kiln_stage_t *stage) {
  const kiln_store_t *store = stage->stores.items;
  if (stage->stores.count != 1 || store->guard || store->index->facts.is_dynamic) return false;
  const kiln_buffer_t *source =
      whole_source(store->value, store->index, kiln_stage_points(stage, false));
  return source && source->size_bytes == store->buffer->size_bytes;
}

static bool is_scalar(const kiln_stage_t *stage) {
  int64_t points = kiln_stage_points(stage, false), terms = kiln_stage_points(stage, true);
  if (points > KILN_MAX_SCALAR_POINTS || terms > 1) return false;
  return points <= 2 || points * kiln_stage_work(stage) <= KILN_MAX_SCALAR_WORK;
}

void kiln_emit_stage(kiln_emitter_t *m, kiln_stage_t *stage) {
  kiln_stage_list_exprs(m->pool, stage);
  kiln_stage_list_t pieces = {0};
  stage = kiln_stage_split_loops(m->pool, stage);
  // On a GPU, a border test costs less than a launch.
  if (m->is_for_gpu) KILN_PUSH(m->arena, &pieces, stage);
  if (!m->is_for_gpu) kiln_stage_peel(m->pool, stage, &pieces);
  for (size_t i = 0; i < pieces.count; i++) {
    pieces.items[i]->is_scalar = is_scalar(pieces.items[i]);
    kiln_emit_step(m, KILN_STEP_KERNEL, NULL)->kernel = (kiln_kernel_t){
        .stages = {&pieces.items[i], 1, 1}, .tile_count = 1, .is_copy = is_copy(pieces.items[i])};
  }
}

kiln_position_t *kiln_emit_loop(kiln_emitter_t *m, kiln_stage_t *stage, kiln_ints_t dims) {
  kiln_loop_t loop = {.extent = kiln_ints_product(dims)};
  return kiln_position_flat(&m->elements, dims, kiln_stage_add_loop(m->arena, stage, loop));
}

void kiln_emit_store(kiln_emitter_t *m, kiln_stage_t *stage, kiln_buffer_t *buffer,
                     const kiln_index_t *index, kiln_expr_t *value) {
  KILN_PUSH(m->arena, &stage->stores,
            (kiln_store_t){.buffer = buffer, .index = index, .value = value});
}

kiln_buffer_t *kiln_emit_result(kiln_emitter_t *m, const kiln_value_t *value) {
  return m->elements.buffers[value->id] = kiln_program_add_buffer(m->elements.program, value->type);
}

void kiln_emit_copy(kiln_emitter_t *m, const kiln_node_t *user, kiln_buffer_t *buffer,
                    kiln_buffer_t *source) {
  if (!buffer->size_bytes || buffer == source) return;
  kiln_stage_t *stage = kiln_copy_stage(m->elements.program, buffer, source);
  stage->origin = user;
  kiln_emit_stage(m, stage);
}

void kiln_emit_assignment(kiln_emitter_t *m, const kiln_node_t *user, kiln_buffer_t *buffer,
                          const kiln_value_t *value) {
  if (!buffer->size_bytes) return;
  if (m->elements.buffers[value->id]) {
    kiln_emit_copy(m, user, buffer, m->elements.buffers[value->id]);
    return;
  }
  kiln_stage_t *stage = kiln_elements_begin_stage(&m->elements, value->node);
  kiln_position_t *position = kiln_emit_loop(m, stage, value->type.dims);
  kiln_emit_store(m, stage, buffer, position->flat, kiln_element(&m->elements, value, position));
  kiln_emit_stage(m, stage);
}

kiln_buffer_t *kiln_emit_dense(kiln_emitter_t *m, const kiln_value_t *value) {
  kiln_buffer_t *buffer = m->elements.buffers[value->id];
  if (buffer) return buffer;
  if (kiln_value_is(value, KILN_OP_CONSTANT)) buffer = kiln_constant_buffer(&m->elements, value);
  if (buffer) return buffer;
  buffer = kiln_program_add_buffer(m->elements.program, value->type);
  kiln_emit_assignment(m, NULL, buffer, value);
  return buffer;
}

kiln_buffer_t **kiln_emit_root_stores(kiln_emitter_t *m, const kiln_group_t *group,
                                      kiln_stage_t *stage, const kiln_index_t *flat) {
  const kiln_value_t *const *roots = group->roots.items;
  kiln_buffer_t **buffers = KILN_NEW(m->elements.scratch, kiln_buffer_t *, group->roots.count);
  for (size_t i = 0; i < group->roots.count; i++) {
    kiln_position_t *position = kiln_position_flat(&m->elements, roots[i]->type.dims, flat);
    kiln_expr_t *value = kiln_element(&m->elements, roots[i], position);
    // A reshape needs no memory of its own.
    buffers[i] = whole_source(value, flat, kiln_type_elements(roots[i]->type));
    for (size_t j = 0; !buffers[i] && j < stage->stores.count; j++) {
      if (stage->stores.items[j].value == value) buffers[i] = stage->stores.items[j].buffer;
    }
    if (buffers[i]) continue;
    buffers[i] = kiln_program_add_buffer(m->elements.program, roots[i]->type);
    kiln_emit_store(m, stage, buffers[i], flat, value);
  }
  return buffers;
}

void kiln_emit_values(kiln_emitter_t *m, const kiln_group_t *group) {
  const kiln_value_t *const *roots = group->roots.items;
  kiln_stage_t *stage = kiln_elements_begin_stage(&m->elements, roots[0]->node);
  const kiln_index_t *flat = kiln_emit_loop(m, stage, roots[0]->type.dims)->flat;
  kiln_buffer_t **buffers = kiln_emit_root_stores(m, group, stage, flat);
  for (size_t i = 0; i < group->roots.count; i++) m->elements.buffers[roots[i]->id] = buffers[i];
  if (stage->stores.count) kiln_emit_stage(m, stage);
}

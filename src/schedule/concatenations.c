// Stages for the concatenations that are stored: one for each piece, or one for all.
#include "schedule/emitter.h"

enum { MAX_INTERLEAVED_PIECES = 8 };

// Pieces that take turns element by element share a stage, which can then store whole vectors.
static bool are_interleaved(const kiln_node_t *node) {
  int64_t count = (int64_t)node->operand_count, run = 1;
  const kiln_value_t *result = node->results;
  for (size_t i = (size_t)kiln_node_int(node, KILN_ATTR_DIMENSION); i < kiln_value_rank(result);
       i++) {
    run *= kiln_value_dim(result, i);
  }
  return run == count && count <= MAX_INTERLEAVED_PIECES &&
         kiln_type_elements(result->type) > count * KILN_MAX_SCALAR_POINTS;
}

static void emit_interleaved(kiln_emitter_t *m, const kiln_node_t *node, kiln_buffer_t *buffer) {
  kiln_stage_t *stage = kiln_elements_begin_stage(&m->elements, node);
  kiln_position_t *position = kiln_emit_loop(m, stage, node->operands[0]->type.dims);
  for (size_t i = 0; i < node->operand_count; i++) {
    const kiln_index_t *index =
        kiln_index_affine(m->arena, position->flat, (int64_t)node->operand_count, (int64_t)i);
    kiln_emit_store(m, stage, buffer, index,
                    kiln_element(&m->elements, node->operands[i], position));
  }
  kiln_emit_stage(m, stage);
}

void kiln_emit_concatenate(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_elements_t *e = &m->elements;
  kiln_buffer_t *buffer = kiln_emit_result(m, node->results);
  if (are_interleaved(node)) {
    emit_interleaved(m, node, buffer);
    return;
  }
  size_t axis = (size_t)kiln_node_int(node, KILN_ATTR_DIMENSION);
  int64_t start = 0;
  for (size_t i = 0; i < node->operand_count; i++) {
    const kiln_value_t *piece = node->operands[i];
    kiln_stage_t *stage = kiln_elements_begin_stage(e, node);
    kiln_position_t *position = kiln_emit_loop(m, stage, piece->type.dims);
    const kiln_index_t **at =
        KILN_COPY(e->scratch, const kiln_index_t *, kiln_position_coordinates(e, position),
                  kiln_value_rank(piece));
    at[axis] = kiln_index_affine(m->arena, at[axis], 1, start);
    kiln_emit_store(m, stage, buffer, kiln_position_at(e, node->results->type.dims, at)->flat,
                    kiln_element(e, piece, position));
    kiln_emit_stage(m, stage);
    start += kiln_value_dim(piece, axis);
  }
}

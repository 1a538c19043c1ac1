// Turns regions into blocks of steps: control flow and routines here, and the rest by its rule.
#include "schedule/counted_loops.h"
#include "schedule/emitter.h"
#include "schedule/schedule.h"
#include "schedule/sections.h"

static void emit_groups(kiln_emitter_t *m, const kiln_group_list_t *groups);

static void emit_nodes(kiln_emitter_t *m, const kiln_region_t *region) {
  kiln_group_list_t groups = kiln_fuse(m->fusion, region);
  emit_groups(m, &groups);
}

static kiln_buffer_t *add_variable(kiln_emitter_t *m, const kiln_value_t *value) {
  kiln_buffer_t *buffer = kiln_emit_result(m, value);
  buffer->is_variable = true;
  return buffer;
}

// Assigns all of a region's results at once: one that is another's target is saved first.
static void assign_results(kiln_emitter_t *m, const kiln_node_t *owner, const kiln_region_t *region,
                           const kiln_buffer_list_t *targets) {
  kiln_table_t is_target = {0};
  for (size_t i = 0; i < targets->count; i++) {
    kiln_table_insert(m->arena, &is_target, targets->items[i]->id, targets->items[i]);
  }
  kiln_buffer_t **sources = KILN_NEW(m->arena, kiln_buffer_t *, targets->count);
  for (size_t i = 0; i < targets->count; i++) {
    const kiln_value_t *result = region->results.items[i];
    sources[i] = kiln_emit_dense(m, result);
    if (sources[i] != targets->items[i] &&
        kiln_table_find(&is_target, sources[i]->id, NULL, NULL)) {
      kiln_buffer_t *saved = kiln_program_add_buffer(m->elements.program, result->type);
      kiln_emit_copy(m, owner, saved, sources[i]);
      sources[i] = saved;
    }
  }
  for (size_t i = 0; i < targets->count; i++) {
    kiln_emit_copy(m, owner, targets->items[i], sources[i]);
  }
}

static kiln_stage_t *make_scalar(kiln_emitter_t *m, const kiln_value_t *value) {
  kiln_stage_t *stage = kiln_elements_begin_stage(&m->elements, value->node);
  kiln_emit_store(m, stage, NULL, NULL, kiln_scalar_element(&m->elements, value));
  kiln_stage_list_exprs(m->pool, stage);
  return stage;
}

static kiln_step_t *add_control(kiln_emitter_t *m, kiln_step_kind_t kind, const kiln_node_t *node,
                                kiln_buffer_list_t outputs) {
  kiln_step_t *step = kiln_emit_step(m, kind, node);
  step->outputs = outputs;
  step->block_count = node->region_count;
  step->blocks = KILN_NEW(m->arena, kiln_block_t, node->region_count);
  return step;
}

// Whether a large carry is still read once its next value is being written, as in a stencil, so
// that each trip would end by copying that value back.
static bool needs_two_buffers(kiln_emitter_t *m, const kiln_region_t *body) {
  enum { MAX_STEPS = 200, MAX_CARRIES = 32, MIN_BYTES = 16 * 1024 };
  if (m->block->count > MAX_STEPS || body->results.count > MAX_CARRIES) return false;
  kiln_buffer_t *const *buffers = m->elements.buffers;
  bool is_begun[MAX_CARRIES] = {0}, is_needed = false;
  kiln_access_list_t accesses = {0};
  for (size_t s = 0; s < m->block->count; s++) {
    const kiln_step_t *step = m->block->items[s];
    if (step->block_count) return false;
    kiln_step_accesses(m->arena, step, &accesses);
    for (size_t i = 0; i < body->results.count; i++) {
      const kiln_buffer_t *carry = buffers[body->parameters.items[i]->id];
      const kiln_buffer_t *next = buffers[body->results.items[i]->id];
      const kiln_access_t *write = NULL;
      for (size_t j = accesses.count; carry->size_bytes >= MIN_BYTES && j-- > 0;) {
        const kiln_access_t *access = &accesses.items[j];
        if (access->is_write && access->buffer == next) write = access;
        if (access->buffer != carry) continue;
        is_needed |= is_begun[i] || (write && !(write->index && access->index &&
                                                kiln_index_equal(write->index, access->index)));
      }
      is_begun[i] |= write != NULL;
    }
  }
  return is_needed;
}

// Makes the results of one trip the parameters of another, and forgets its other values.
static void begin_next_trip(kiln_emitter_t *m, const kiln_region_t *body) {
  kiln_buffer_t **buffers = m->elements.buffers;
  kiln_buffer_t **next = KILN_NEW(m->arena, kiln_buffer_t *, body->results.count);
  for (size_t i = 0; i < body->results.count; i++)
    next[i] = kiln_emit_dense(m, body->results.items[i]);
  for (size_t i = 0; i < body->nodes.count; i++) {
    const kiln_node_t *node = body->nodes.items[i];
    for (size_t j = 0; node->op != KILN_OP_CONSTANT && j < node->result_count; j++)
      buffers[node->results[j].id] = NULL;
  }
  for (size_t i = 0; i < body->results.count; i++) buffers[body->parameters.items[i]->id] = next[i];
}

static void emit_body(kiln_emitter_t *m, kiln_step_t *loop) {
  const kiln_region_t *body = loop->node->regions[1];
  kiln_group_list_t groups = kiln_fuse(m->fusion, body);
  emit_groups(m, &groups);
  // Two trips at a time go from the carry to a temporary and back, with no copy. The condition of a
  // counted loop holds between them.
  if (loop->trip_count % 2 == 0 && !loop->node->regions[0]->has_effects &&
      needs_two_buffers(m, body)) {
    begin_next_trip(m, body);
    emit_groups(m, &groups);
    loop->trip_count /= 2;
  }
  assign_results(m, loop->node, body, &loop->outputs);
}

static void emit_while(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_block_t *outer = m->block;
  kiln_buffer_list_t carries = {0};
  kiln_loop_facts_t facts = kiln_study_loop(&m->elements, node);
  kiln_loop_scope_t scope = {m->loop, outer, m->elements.program->buffers.count, facts.trip_count};
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_buffer_t *carry = add_variable(m, &node->results[i]);
    KILN_PUSH(m->arena, &carries, carry);
    if (!facts.is_filled[i]) kiln_emit_assignment(m, node, carry, node->operands[i]);
    for (size_t r = 0; r < 2; r++) {
      m->elements.buffers[node->regions[r]->parameters.items[i]->id] = carry;
    }
  }
  kiln_step_t *step = add_control(m, KILN_STEP_WHILE, node, carries);
  step->trip_count = facts.trip_count;
  m->loop = &scope;
  m->block = &step->blocks[0];
  emit_nodes(m, node->regions[0]);
  step->scalars = make_scalar(m, node->regions[0]->results.items[0]);
  m->block = &step->blocks[1];
  emit_body(m, step);
  m->loop = scope.outer;
  m->block = outer;
}

static void emit_case(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_block_t *outer = m->block;
  kiln_buffer_list_t results = {0};
  for (size_t i = 0; i < node->result_count; i++) {
    KILN_PUSH(m->arena, &results, add_variable(m, &node->results[i]));
  }
  kiln_step_t *step = add_control(m, KILN_STEP_CASE, node, results);
  step->scalars = make_scalar(m, node->operands[0]);
  const kiln_loop_scope_t *loop = m->loop;
  m->loop = NULL;
  for (size_t i = 0; i < node->region_count; i++) {
    m->block = &step->blocks[i];
    emit_nodes(m, node->regions[i]);
    assign_results(m, node, node->regions[i], &results);
  }
  m->loop = loop;
  m->block = outer;
}

static void emit_routine(kiln_emitter_t *m, const kiln_node_t *node) {
  kiln_buffer_list_t inputs = {0}, outputs = {0};
  for (size_t i = 0; i < node->operand_count; i++) {
    KILN_PUSH(m->arena, &inputs, kiln_emit_dense(m, node->operands[i]));
  }
  for (size_t i = 0; i < node->result_count; i++) {
    KILN_PUSH(m->arena, &outputs, kiln_emit_result(m, &node->results[i]));
  }
  kiln_ints_t aliases = kiln_node_ints(node, KILN_ATTR_ALIASES);
  for (size_t i = 0; i < aliases.count; i += 2) {
    KILN_CHECK(m->arena, inputs.count && outputs.count);
    kiln_buffer_t **input = &inputs.items[aliases.items[i + 1]];
    kiln_emit_copy(m, node, outputs.items[aliases.items[i]], *input);
    *input = outputs.items[aliases.items[i]];
  }
  kiln_step_t *step = kiln_emit_step(m, KILN_STEP_ROUTINE, node);
  step->inputs = inputs;
  step->outputs = outputs;
}

static void emit_aliases(kiln_emitter_t *m, const kiln_node_t *node) {
  for (size_t i = 0; i < node->result_count; i++) {
    m->elements.buffers[node->results[i].id] = kiln_emit_dense(m, node->operands[i]);
  }
  if (node->op == KILN_OP_BARRIER) kiln_emit_step(m, KILN_STEP_FENCE, node);
}

static void emit_node(kiln_emitter_t *m, const kiln_node_t *node) {
  static void (*const rules[KILN_OP_COUNT])(kiln_emitter_t *, const kiln_node_t *) = {
      [KILN_OP_BARRIER] = emit_aliases,
      [KILN_OP_CASE] = emit_case,
      [KILN_OP_CONCATENATE] = kiln_emit_concatenate,
      [KILN_OP_CUMULATIVE] = kiln_emit_cumulative,
      [KILN_OP_DOT] = kiln_emit_reduction,
      [KILN_OP_DYNAMIC_UPDATE_SLICE] = kiln_emit_update_slice,
      [KILN_OP_REDUCE] = kiln_emit_reduction,
      [KILN_OP_REINTERPRET] = emit_aliases,
      [KILN_OP_SCATTER] = kiln_emit_scatter,
      [KILN_OP_WHILE] = emit_while,
  };
  if (node->op == KILN_OP_AFTER_ALL) {
    kiln_emit_result(m, node->results);
  } else if (kiln_op_is(node->op, KILN_ROUTINE)) {
    emit_routine(m, node);
  } else if (rules[node->op]) {
    rules[node->op](m, node);
  } else {
    kiln_node_fail(m->arena, node, KILN_UNIMPLEMENTED, "Kiln has no kernel for this op");
  }
}

static void emit_groups(kiln_emitter_t *m, const kiln_group_list_t *groups) {
  for (size_t i = 0; i < groups->count; i++) {
    const kiln_group_t *group = &groups->items[i];
    if (!group->node) {
      kiln_emit_values(m, group);
    } else if (m->is_for_gpu) {
      emit_node(m, group->node);
      if (group->roots.count) kiln_emit_values(m, group);
    } else if (kiln_is_matrix_product(group->node)) {
      kiln_emit_product(m, group);
    } else if (group->node->op == KILN_OP_CONVOLUTION) {
      kiln_emit_convolution(m, group);
    } else {
      emit_node(m, group->node);
    }
  }
}

kiln_program_t *kiln_build_steps(const kiln_graph_t *graph, const kiln_options_t *options,
                                 kiln_arena_t *scratch) {
  kiln_program_t *program = KILN_NEW(graph->arena, kiln_program_t, 1);
  program->pool.arena = graph->arena;
  program->name = graph->name;
  kiln_emitter_t m = {
      .arena = graph->arena,
      .pool = &program->pool,
      .elements = {.program = program,
                   .buffers = KILN_NEW(scratch, kiln_buffer_t *, graph->value_count),
                   .scratch = kiln_arena_scratch(scratch),
                   .lists_fused_ops = kiln_is_profiled(options)},
      .fusion = kiln_fusion_create(scratch, graph),
      .block = &program->block,
      .options = options,
      .is_for_gpu = graph->is_for_gpu};
  kiln_emit_interface(&m, graph);
  emit_nodes(&m, kiln_graph_entry(graph));
  assign_results(&m, NULL, kiln_graph_entry(graph), &program->results);
  return program;
}

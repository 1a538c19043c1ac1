// The buffers of a program's parameters and results, and which of them donation joins.
#include "schedule/emitter.h"

static bool can_take(const kiln_region_t *entry, const int64_t *taken, size_t parameter,
                     size_t result) {
  int64_t size_bytes = kiln_type_bytes(entry->parameters.items[parameter]->type);
  return taken[result] < 0 && size_bytes &&
         size_bytes == kiln_type_bytes(entry->results.items[result]->type);
}

// Donated parameters go to the results that they name, and then to any of their size.
static int64_t *match_donations(const kiln_graph_t *graph) {
  const kiln_region_t *entry = kiln_graph_entry(graph);
  int64_t *taken = KILN_NEW(graph->arena, int64_t, entry->results.count);
  for (size_t i = 0; i < entry->results.count; i++) taken[i] = -1;
  const kiln_port_t *ports = graph->parameter_ports;
  for (size_t i = 0; ports && i < entry->parameters.count; i++) {
    int64_t result = ports[i].aliased_result;
    if (result >= 0 && can_take(entry, taken, i, (size_t)result)) taken[result] = (int64_t)i;
  }
  size_t first_free = 0;
  for (size_t i = 0; ports && i < entry->parameters.count; i++) {
    if (!ports[i].is_donated || ports[i].aliased_result >= 0) continue;
    while (first_free < entry->results.count && taken[first_free] >= 0) first_free++;
    size_t result = first_free;
    while (result < entry->results.count && !can_take(entry, taken, i, result)) result++;
    if (result < entry->results.count) taken[result] = (int64_t)i;
  }
  return taken;
}

void kiln_emit_interface(kiln_emitter_t *m, const kiln_graph_t *graph) {
  kiln_program_t *program = m->elements.program;
  const kiln_region_t *entry = kiln_graph_entry(graph);
  for (size_t i = 0; i < entry->parameters.count; i++) {
    kiln_buffer_t *buffer = kiln_emit_result(m, entry->parameters.items[i]);
    buffer->home = KILN_IN_TABLE;
    buffer->place = (int64_t)i;
    buffer->is_read_only = true;
  }
  program->result_parameters = match_donations(graph);
  for (size_t i = 0; i < entry->results.count; i++) {
    int64_t parameter = program->result_parameters[i];
    kiln_buffer_t *buffer = parameter >= 0
                                ? m->elements.buffers[entry->parameters.items[parameter]->id]
                                : kiln_program_add_buffer(program, entry->results.items[i]->type);
    buffer->home = KILN_IN_TABLE;
    buffer->place = (int64_t)(entry->parameters.count + i);
    buffer->is_read_only = false;
    buffer->is_variable = true;
    KILN_PUSH(m->arena, &program->results, buffer);
  }
}

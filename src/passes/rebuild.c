#include "passes/rebuild.h"

// Nodes with at most this many operands and results are copied without allocating.
enum { FEW = 8 };

kiln_rebuilder_t *kiln_rebuild_begin(const kiln_graph_t *graph, kiln_visit_t visit, void *state) {
  kiln_arena_t *scratch = kiln_arena_scratch(graph->arena);
  kiln_rebuilder_t *r = KILN_NEW(scratch, kiln_rebuilder_t, 1);
  *r = (kiln_rebuilder_t){
      .b = KILN_NEW(scratch, kiln_builder_t, 1),
      .scratch = scratch,
      .old = graph,
      .live = kiln_liveness_find(scratch, graph),
      .visit = visit,
      .state = state,
      .map = KILN_NEW(scratch, kiln_value_t *, (size_t)graph->value_count * KILN_MAX_PARTS)};
  r->b->graph = kiln_graph_create(kiln_arena_scratch(graph->arena), graph->name);
  r->b->graph->device_count = graph->device_count;
  r->b->graph->is_for_gpu = graph->is_for_gpu;
  r->b->graph->parameter_ports = graph->parameter_ports;
  r->b->graph->result_ports = graph->result_ports;
  kiln_begin_region(r->b);
  const kiln_value_list_t *parameters = &kiln_graph_entry(graph)->parameters;
  for (size_t i = 0; i < parameters->count; i++) {
    kiln_map(r, parameters->items[i], kiln_add_parameter(r->b, parameters->items[i]->type));
  }
  return r;
}

// Makes the new graph independent of the old one's arena.
static void carry_bytes(kiln_arena_t *arena, const kiln_region_t *region) {
  for (size_t n = 0; n < region->nodes.count; n++) {
    const kiln_node_t *node = region->nodes.items[n];
    for (size_t i = 0; i < node->attr_count; i++) {
      kiln_bytes_t *bytes = (kiln_bytes_t *)&node->attrs[i].bytes;
      if (bytes->size && bytes->size <= KILN_CARRIED_BYTES) {
        bytes->data = KILN_COPY(arena, char, bytes->data, bytes->size);
      }
    }
    for (size_t i = 0; i < node->region_count; i++) carry_bytes(arena, node->regions[i]);
  }
}

kiln_graph_t *kiln_rebuild_finish(kiln_rebuilder_t *r, kiln_value_t *const *results) {
  const kiln_value_list_t *old = &kiln_graph_entry(r->old)->results;
  kiln_graph_t *graph = r->b->graph;
  if (!results) results = kiln_mapped_all(r, old->count, old->items);
  carry_bytes(graph->arena, kiln_end_region(r->b, old->count, results));
  kiln_arena_clear(r->scratch);
  return graph;
}

kiln_graph_t *kiln_rebuild_graph(const kiln_graph_t *graph, kiln_visit_t visit, void *state) {
  kiln_rebuilder_t *r = kiln_rebuild_begin(graph, visit, state);
  kiln_rebuild_nodes(r, kiln_graph_entry(graph));
  return kiln_rebuild_finish(r, NULL);
}

bool kiln_region_has(const kiln_region_t *region, bool (*test)(const kiln_node_t *node)) {
  for (size_t n = 0; n < region->nodes.count; n++) {
    const kiln_node_t *node = region->nodes.items[n];
    if (test(node)) return true;
    for (size_t i = 0; i < node->region_count; i++) {
      if (kiln_region_has(node->regions[i], test)) return true;
    }
  }
  return false;
}

bool kiln_graph_has(const kiln_graph_t *graph, bool (*test)(const kiln_node_t *node)) {
  return kiln_region_has(kiln_graph_entry(graph), test);
}

kiln_value_t **kiln_mapped_all(kiln_rebuilder_t *r, size_t count, kiln_value_t *const *old) {
  kiln_value_t **values = KILN_NEW(r->scratch, kiln_value_t *, count);
  for (size_t i = 0; i < count; i++) values[i] = kiln_mapped(r, old[i]);
  return values;
}

void kiln_map_results(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_value_t *const *values) {
  for (size_t i = 0; i < node->result_count; i++) kiln_map(r, &node->results[i], values[i]);
}

// JAX names the ops of a function from that function on, and gives those of its own no line.
static const kiln_location_t *locate(const kiln_rebuilder_t *r, const kiln_location_t *own) {
  if (!r->call) return own;
  const kiln_location_t *source = own->file ? own : r->call;
  kiln_location_t location = {own->name, source->file, source->line, r->call};
  return KILN_COPY(r->scratch->root, kiln_location_t, &location, 1);
}

void kiln_rebuild_nodes(kiln_rebuilder_t *r, const kiln_region_t *region) {
  const kiln_location_t *outer = r->b->location;
  for (size_t i = 0; i < region->nodes.count; i++) {
    const kiln_node_t *node = region->nodes.items[i];
    if (!r->live.nodes[node->id]) continue;
    r->b->location = node->location ? locate(r, node->location) : outer;
    if (!r->visit || !r->visit(r, node)) kiln_rebuild_copy(r, node);
  }
  r->b->location = outer;
}

static size_t represent(kiln_rebuilder_t *r, kiln_type_t type, kiln_type_t *out_types) {
  if (r->represent) return r->represent(r, type, out_types);
  out_types[0] = type;
  return 1;
}

// `owner`, if not null, is a node whose dead results take the matching entries with them.
static bool keeps(const kiln_rebuilder_t *r, const kiln_node_t *owner, size_t i) {
  return !owner || kiln_is_live(r, &owner->results[i]);
}

static size_t list_parts(const kiln_rebuilder_t *r, size_t count, kiln_value_t *const *old,
                         const kiln_node_t *owner, kiln_value_t **out_values) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) {
    if (!keeps(r, owner, i)) continue;
    kiln_value_t **parts = kiln_parts(r, old[i]);
    for (size_t p = 0; p < KILN_MAX_PARTS && parts[p]; p++) out_values[total++] = parts[p];
  }
  return total;
}

static kiln_region_t *copy_region(kiln_rebuilder_t *r, const kiln_region_t *region,
                                  const kiln_node_t *parameters_owner,
                                  const kiln_node_t *results_owner) {
  kiln_begin_region(r->b);
  for (size_t i = 0; i < region->parameters.count; i++) {
    if (!keeps(r, parameters_owner, i)) continue;
    const kiln_value_t *old = region->parameters.items[i];
    kiln_type_t types[KILN_MAX_PARTS];
    size_t count = represent(r, old->type, types);
    for (size_t p = 0; p < KILN_MAX_PARTS; p++) {
      kiln_parts(r, old)[p] = p < count ? kiln_add_parameter(r->b, types[p]) : NULL;
    }
  }
  kiln_rebuild_nodes(r, region);
  const kiln_value_list_t *old = &region->results;
  kiln_value_t **results = KILN_NEW(r->scratch, kiln_value_t *, old->count * KILN_MAX_PARTS);
  size_t count = list_parts(r, old->count, old->items, results_owner, results);
  return kiln_end_region(r->b, count, results);
}

kiln_region_t *kiln_rebuild_region(kiln_rebuilder_t *r, const kiln_region_t *region) {
  return copy_region(r, region, NULL, NULL);
}

static kiln_region_t **copy_regions(kiln_rebuilder_t *r, const kiln_node_t *node,
                                    const kiln_node_t *owner) {
  if (!node->region_count) return NULL;
  kiln_region_t **regions = KILN_NEW(r->scratch, kiln_region_t *, node->region_count);
  for (size_t i = 0; i < node->region_count; i++) {
    bool is_condition = node->op == KILN_OP_WHILE && i == 0;
    regions[i] = copy_region(r, node->regions[i], owner, is_condition ? NULL : owner);
  }
  return regions;
}

static void map_parts(kiln_rebuilder_t *r, const kiln_node_t *node, const kiln_node_t *owner,
                      kiln_value_t *const *values) {
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_type_t types[KILN_MAX_PARTS];
    size_t count = keeps(r, owner, i) ? represent(r, node->results[i].type, types) : 0;
    for (size_t p = 0; p < KILN_MAX_PARTS; p++) {
      kiln_parts(r, &node->results[i])[p] = p < count ? *values++ : NULL;
    }
  }
}

static void inline_call(kiln_rebuilder_t *r, const kiln_node_t *node) {
  const kiln_region_t *callee = r->old->functions.items[kiln_node_int(node, KILN_ATTR_CALLEE)];
  kiln_value_t **arguments = kiln_mapped_all(r, node->operand_count, node->operands);
  const kiln_location_t *outer = r->call;
  r->call = r->b->location;
  kiln_map_results(r, node, kiln_rebuild_inline(r, callee, arguments));
  r->call = outer;
}

void kiln_rebuild_copy(kiln_rebuilder_t *r, const kiln_node_t *node) {
  if (node->op == KILN_OP_CALL) {
    inline_call(r, node);
    return;
  }
  kiln_value_t *few_operands[FEW * KILN_MAX_PARTS], **operands = few_operands;
  kiln_value_t *few_results[FEW * KILN_MAX_PARTS], **results = few_results;
  kiln_type_t few_types[FEW * KILN_MAX_PARTS], *types = few_types;
  if (node->operand_count > FEW || node->result_count > FEW) {
    operands = KILN_NEW(r->scratch, kiln_value_t *, node->operand_count * KILN_MAX_PARTS);
    results = KILN_NEW(r->scratch, kiln_value_t *, node->result_count * KILN_MAX_PARTS);
    types = KILN_NEW(r->scratch, kiln_type_t, node->result_count * KILN_MAX_PARTS);
  }
  const kiln_node_t *owner = kiln_op_has_separate_results(node->op) ? node : NULL;
  kiln_node_spec_t spec = {.op = node->op,
                           .operands = operands,
                           .result_types = types,
                           .region_count = node->region_count,
                           .regions = copy_regions(r, node, owner),
                           .attr_count = node->attr_count,
                           .attrs = node->attrs};
  spec.operand_count = list_parts(r, node->operand_count, node->operands,
                                  node->op == KILN_OP_CASE ? NULL : owner, operands);
  for (size_t i = 0; i < node->result_count; i++) {
    if (!keeps(r, owner, i)) continue;
    spec.result_count += represent(r, node->results[i].type, types + spec.result_count);
  }
  kiln_build(r->b, &spec, results);
  map_parts(r, node, owner, results);
}

kiln_value_t **kiln_build_like(kiln_rebuilder_t *r, const kiln_node_t *node,
                               kiln_value_t *const *operands, kiln_region_t *const *regions) {
  kiln_type_t *types = KILN_NEW(r->scratch, kiln_type_t, node->result_count);
  for (size_t i = 0; i < node->result_count; i++) types[i] = node->results[i].type;
  kiln_node_spec_t spec = {.op = node->op,
                           .operand_count = node->operand_count,
                           .operands = operands,
                           .result_count = node->result_count,
                           .result_types = types,
                           .region_count = node->region_count,
                           .regions = regions,
                           .attr_count = node->attr_count,
                           .attrs = node->attrs};
  kiln_value_t **results = KILN_NEW(r->scratch, kiln_value_t *, node->result_count);
  kiln_build(r->b, &spec, results);
  return results;
}

static void map_parameters(kiln_rebuilder_t *r, const kiln_region_t *region,
                           kiln_value_t *const *arguments) {
  for (size_t i = 0; i < region->parameters.count; i++) {
    kiln_map(r, region->parameters.items[i], arguments[i]);
  }
}

kiln_value_t **kiln_rebuild_inline(kiln_rebuilder_t *r, const kiln_region_t *region,
                                   kiln_value_t *const *arguments) {
  map_parameters(r, region, arguments);
  kiln_rebuild_nodes(r, region);
  return kiln_mapped_all(r, region->results.count, region->results.items);
}

bool kiln_region_is_scalar(const kiln_region_t *region) {
  for (size_t i = 0; i < region->nodes.count; i++) {
    const kiln_node_t *node = region->nodes.items[i];
    if (node->op != KILN_OP_CONSTANT && !kiln_op_is(node->op, KILN_POINTWISE)) return false;
    if (kiln_value_rank(node->results)) return false;
  }
  return true;
}

static bool are_defined_in(const kiln_region_t *region, size_t count, kiln_value_t *const *values) {
  for (size_t i = 0; i < count; i++) {
    if (values[i]->region != region) return false;
  }
  return true;
}

bool kiln_region_is_closed(const kiln_region_t *region) {
  for (size_t i = 0; i < region->nodes.count; i++) {
    const kiln_node_t *node = region->nodes.items[i];
    if (node->region_count || !are_defined_in(region, node->operand_count, node->operands)) {
      return false;
    }
  }
  return are_defined_in(region, region->results.count, region->results.items);
}

static kiln_value_t *lifted(kiln_rebuilder_t *r, const kiln_region_t *region,
                            const kiln_value_t *old, kiln_ints_t dims) {
  kiln_value_t *value = kiln_mapped(r, old);
  if (old->region == region || !dims.count) return value;
  return kiln_build_broadcast(r->b, value, dims, KILN_NO_INTS);
}

kiln_value_t **kiln_rebuild_lift(kiln_rebuilder_t *r, const kiln_region_t *region,
                                 kiln_value_t *const *arguments) {
  kiln_ints_t dims = arguments[0]->type.dims;
  map_parameters(r, region, arguments);
  for (size_t n = 0; n < region->nodes.count; n++) {
    const kiln_node_t *node = region->nodes.items[n];
    if (!r->live.nodes[node->id]) continue;
    KILN_CHECK(r->scratch, node->op == KILN_OP_CONSTANT || kiln_op_is(node->op, KILN_POINTWISE));
    kiln_value_t *operands[FEW];
    for (size_t i = 0; i < node->operand_count; i++) {
      operands[i] = lifted(r, region, node->operands[i], dims);
    }
    kiln_type_t type = {node->results->type.dtype, dims};
    kiln_map(r, node->results,
             kiln_build_op(r->b, node->op, type, node->operand_count, operands, node->attr_count,
                           node->attrs));
  }
  kiln_value_t **results = KILN_NEW(r->scratch, kiln_value_t *, region->results.count);
  for (size_t i = 0; i < region->results.count; i++) {
    results[i] = lifted(r, region, region->results.items[i], dims);
  }
  return results;
}

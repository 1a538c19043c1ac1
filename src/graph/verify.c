// The structure of a graph: values, regions, calls and limits. Each op's own rule is in check_*.c.
#include "graph/verify.h"

#include "graph/check.h"
#include "graph/text.h"

// Calls can double a program's size at each level, and inlining must not exhaust memory.
enum { MAX_INLINED_NODES = 5000000 };

static kiln_rule_check_t *const rules[KILN_OP_COUNT] = {
#define X(id, name, operand_count, traits, check) [KILN_OP_##id] = kiln_check_##check,
    KILN_OPS(X)
#undef X
};

// Of a region, with its calls inlined.
typedef struct extent_t {
  int64_t nesting, node_count;
} extent_t;

typedef struct function_t {
  bool is_started;
  extent_t extent;  // the nesting is 0 until the function is verified
} function_t;

typedef struct definition_t {
  const kiln_value_t *value;
  const function_t *visible_in;  // null once the value's region has ended
} definition_t;

typedef struct verifier_t {
  const kiln_graph_t *graph;
  function_t *functions;
  const function_t *current;
  definition_t *definitions;  // by value id
  bool *has_node;             // by node id
} verifier_t;

static void require(const verifier_t *v, bool condition, const char *problem) {
  if (!condition) kiln_arena_fail(v->graph->arena, KILN_INVALID_ARGUMENT, "%s", problem);
}

const char *kiln_type_problem(kiln_type_t type) {
  if ((unsigned)type.dtype >= KILN_DTYPE_COUNT) return "has no element type";
  if (type.dtype == KILN_TOKEN && type.dims.count) return "is a token with dimensions";
  if (type.dims.count > KILN_MAX_INTERNAL_RANK) return "has too many dimensions";
  // An empty dimension does not excuse the others, since strides are products of them.
  int64_t size_bytes = kiln_dtype_bytes(type.dtype);
  for (size_t i = 0; i < type.dims.count; i++) {
    if (type.dims.items[i] < 0) return "has a negative dimension";
    if (kiln_multiply_overflows(size_bytes, kiln_max(type.dims.items[i], 1), &size_bytes) ||
        size_bytes >= KILN_MAX_TENSOR_BYTES) {
      return "is too large: an array must be below 2^56 bytes";
    }
  }
  return NULL;
}

static void verify_type(const verifier_t *v, const kiln_value_t *value) {
  const char *problem = kiln_type_problem(value->type);
  if (!problem) return;
  require(v, (unsigned)value->type.dtype < KILN_DTYPE_COUNT, "a value has no element type");
  kiln_text_t text = {.arena = v->graph->arena};
  kiln_type_print(&text, value->type);
  kiln_text_printf(&text, " %s", problem);
  if (value->node) kiln_location_print(&text, value->node->location);
  require(v, false, kiln_text_string(&text));
}

static void define(verifier_t *v, const kiln_value_t *value, const kiln_region_t *region,
                   const kiln_node_t *node, size_t index) {
  require(v, value->id < v->graph->value_count && !v->definitions[value->id].value,
          "a value's id is out of range or taken");
  require(v, value->region == region && value->node == node && value->index == index,
          "a value is wrong about where it is defined");
  v->definitions[value->id] = (definition_t){value, v->current};
}

static bool is_visible(const verifier_t *v, const kiln_value_t *value) {
  return value->id < v->graph->value_count && v->definitions[value->id].value == value &&
         v->definitions[value->id].visible_in == v->current;
}

static void hide_values(verifier_t *v, const kiln_region_t *region) {
  for (size_t i = 0; i < region->parameters.count; i++) {
    v->definitions[region->parameters.items[i]->id].visible_in = NULL;
  }
  for (size_t i = 0; i < region->nodes.count; i++) {
    const kiln_node_t *node = region->nodes.items[i];
    for (size_t r = 0; r < node->result_count; r++) {
      v->definitions[node->results[r].id].visible_in = NULL;
    }
  }
}

static void verify_attrs(const kiln_check_t *c) {
  for (size_t i = 0; i < c->node->attr_count; i++) {
    const kiln_attr_t *attr = &c->node->attrs[i];
    KILN_REQUIRE(c, (unsigned)attr->key < KILN_ATTR_COUNT && (!i || attr[-1].key < attr->key),
                 "an attribute is unknown, repeated or out of order");
    KILN_REQUIRE(c, kiln_key_info[attr->key].holds_bytes ? !attr->ints.count : !attr->bytes.size,
                 "%s holds the wrong kind of value", kiln_key_info[attr->key].name);
  }
}

static void verify_operands(const verifier_t *v, const kiln_check_t *c) {
  const kiln_node_t *node = c->node;
  for (size_t i = 0; i < node->operand_count; i++) require(v, node->operands[i], "a null operand");
  for (size_t i = 0; i < node->operand_count; i++) {
    KILN_REQUIRE(c, is_visible(v, node->operands[i]), "operand %zu is not visible here", i);
  }
  int count = kiln_op_info[node->op].operand_count;
  KILN_REQUIRE(c, count == KILN_VARIADIC || (size_t)count == node->operand_count,
               "expected %d operands", count);
}

static void include(extent_t *whole, extent_t part) {
  whole->nesting = kiln_max(whole->nesting, part.nesting);
  whole->node_count += part.node_count;
}

static extent_t verify_region(verifier_t *v, const kiln_region_t *region, int depth);

static extent_t verify_function(verifier_t *v, size_t index, int depth) {
  function_t *function = &v->functions[index];
  if (!function->is_started) {
    const function_t *caller = v->current;
    const kiln_region_t *body = v->graph->functions.items[index];
    require(v, !body->parent, "a function has a parent");
    function->is_started = true;
    v->current = function;
    function->extent = verify_region(v, body, depth);
    v->current = caller;
  }
  require(v, function->extent.nesting, "a function calls itself, which is not supported");
  return function->extent;
}

static extent_t verify_node(verifier_t *v, const kiln_node_t *node, const kiln_region_t *region,
                            int depth) {
  require(v, (unsigned)node->op < KILN_OP_COUNT, "a node has no op");
  require(v, node->id < v->graph->node_count && !v->has_node[node->id],
          "a node's id is out of range or taken");
  v->has_node[node->id] = true;
  for (size_t i = 0; i < node->result_count; i++) verify_type(v, &node->results[i]);
  kiln_check_t c = {v->graph, node};
  verify_operands(v, &c);
  verify_attrs(&c);

  extent_t extent = {.node_count = 1};
  for (size_t i = 0; i < node->region_count; i++) {
    KILN_REQUIRE(&c, node->regions[i]->parent == region, "region %zu has the wrong parent", i);
    include(&extent, verify_region(v, node->regions[i], depth + 1));
  }
  size_t callee = (size_t)kiln_node_int(node, KILN_ATTR_CALLEE);
  if (node->op == KILN_OP_CALL && callee < v->graph->functions.count) {
    include(&extent, verify_function(v, callee, depth + 1));
  }
  rules[node->op](&c);
  KILN_REQUIRE(&c,
               node->has_effects == kiln_node_finds_effects(v->graph, node) &&
                   (region->has_effects || !node->has_effects),
               "the record of effects is wrong");
  for (size_t i = 0; i < node->result_count; i++) define(v, &node->results[i], region, node, i);
  return extent;
}

static void limit_nesting(const verifier_t *v, int64_t levels) {
  if (levels <= KILN_MAX_NESTING) return;
  kiln_arena_fail(v->graph->arena, KILN_INVALID_ARGUMENT, KILN_TOO_DEEP, KILN_MAX_NESTING);
}

static extent_t verify_region(verifier_t *v, const kiln_region_t *region, int depth) {
  limit_nesting(v, depth + 1);
  for (size_t i = 0; i < region->parameters.count; i++) {
    verify_type(v, region->parameters.items[i]);
    define(v, region->parameters.items[i], region, NULL, i);
  }
  extent_t extent = {0};
  for (size_t i = 0; i < region->nodes.count; i++) {
    include(&extent, verify_node(v, region->nodes.items[i], region, depth));
  }
  for (size_t i = 0; i < region->results.count; i++) {
    const kiln_value_t *result = region->results.items[i];
    require(v, result && is_visible(v, result), "a region returns a value that it cannot see");
  }
  hide_values(v, region);
  extent.nesting++;
  limit_nesting(v, depth + extent.nesting);
  if (extent.node_count > MAX_INLINED_NODES) {
    kiln_arena_fail(v->graph->arena, KILN_INVALID_ARGUMENT,
                    "the program is too large with calls inlined: the limit is %d ops",
                    MAX_INLINED_NODES);
  }
  return extent;
}

static void verify_ports(const verifier_t *v) {
  const kiln_region_t *entry = kiln_graph_entry(v->graph);
  for (size_t i = 0; v->graph->parameter_ports && i < entry->parameters.count; i++) {
    int64_t result = v->graph->parameter_ports[i].aliased_result;
    require(v, result >= -1 && result < (int64_t)entry->results.count,
            "a parameter is aliased to a result that does not exist");
  }
}

void kiln_node_settle(const kiln_graph_t *graph, kiln_node_t *node) {
  kiln_check_t c = {graph, node};
  int count = kiln_op_info[node->op].operand_count;
  KILN_REQUIRE(&c, count == KILN_VARIADIC || (size_t)count == node->operand_count,
               "expected %d operands", count);
  rules[node->op](&c);
  for (size_t i = 0; i < node->result_count; i++) {
    verify_type(&(verifier_t){.graph = graph}, &node->results[i]);
  }
}

void kiln_graph_verify(const kiln_graph_t *graph) {
  kiln_arena_t *scratch = kiln_arena_scratch(graph->arena);
  verifier_t v = {.graph = graph,
                  .functions = KILN_NEW(scratch, function_t, graph->functions.count),
                  .definitions = KILN_NEW(scratch, definition_t, graph->value_count),
                  .has_node = KILN_NEW(scratch, bool, graph->node_count)};
  require(&v, graph->functions.count, "the graph has no function");
  for (size_t i = 0; i < graph->functions.count; i++) verify_function(&v, i, 0);
  verify_ports(&v);
  kiln_arena_clear(scratch);
}

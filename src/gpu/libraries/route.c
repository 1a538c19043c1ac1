#include <stdatomic.h>
#include <string.h>

#include "gpu/libraries/router.h"
#include "passes/passes.h"
#include "passes/shapes.h"
#include "tune/choose.h"

enum { MAX_VIEWS = 8 };

static bool has_libraries(const kiln_options_t *options) {
  return options->gpu->driver == &kiln_cuda_driver && options->gpu_libraries != KILN_USE_OFF;
}

static bool is_accepted(const kiln_route_t *route, kiln_gpu_library_call_t call) {
  static atomic_bool has_warned[KILN_GPU_LIBRARY_COUNT];
  kiln_gpu_plan_t *plan;
  kiln_status_t status =
      kiln_gpu_plan_create(route->options->gpu, call.library, call.problem.data, &plan);
  kiln_gpu_plan_destroy(plan);
  if (kiln_status_code(status) != KILN_UNIMPLEMENTED) {
    return !kiln_warn_once(&has_warned[call.library], status);
  }
  kiln_status_free(status);
  return false;
}

bool kiln_route_is_taken(const kiln_route_t *route, kiln_gpu_library_call_t call, bool is_large,
                         const char *name) {
  const kiln_options_t *options = route->options;
  if (options->gpu_libraries == KILN_USE_ALL) return is_accepted(route, call);
  if (!is_large || !is_accepted(route, call)) return false;
  static const kiln_candidate_t library_or_own[] = {{1, {0}}, {2, {1}}};
  name = kiln_arena_format(route->r->scratch, "%s: %s for %s%s", options->gpu->facts.name,
                           kiln_gpu_libraries[call.library]->name, name,
                           route->allows_tf32 ? " tf32" : "");
  return kiln_choose(options, name, library_or_own, KILN_COUNTOF(library_or_own)) == 0;
}

static bool is_plain_view(const kiln_value_t *x) {
  return x->node && kiln_op_is(x->node->op, KILN_VIEW) && x->node->operand_count == 1;
}

// The type that the value's elements were widened from, or its own.
static kiln_dtype_t source_dtype(const kiln_value_t *x) {
  for (int i = 0; i < MAX_VIEWS && is_plain_view(x); i++) x = x->node->operands[0];
  if (x->type.dtype != KILN_F32 || !kiln_value_is(x, KILN_OP_CONVERT)) return x->type.dtype;
  kiln_dtype_t from = x->node->operands[0]->type.dtype;
  return from == KILN_F16 || from == KILN_BF16 ? from : KILN_F32;
}

static kiln_value_t *narrowed(kiln_rebuilder_t *r, const kiln_value_t *x, kiln_dtype_t dtype) {
  if (x->type.dtype == dtype) return kiln_mapped(r, x);
  const kiln_node_t *node = x->node;
  kiln_value_t *source = narrowed(r, node->operands[0], dtype);
  if (node->op == KILN_OP_CONVERT) return source;
  return kiln_build_op(r->b, node->op, (kiln_type_t){dtype, x->type.dims}, 1, &source,
                       node->attr_count, node->attrs);
}

kiln_value_t *kiln_route_operand(const kiln_route_t *route, size_t index) {
  const kiln_value_t *x = route->node->operands[index];
  if (source_dtype(x) == route->dtype) return narrowed(route->r, x, route->dtype);
  return kiln_build_convert(route->r->b, kiln_mapped(route->r, x), route->dtype);
}

kiln_value_t *kiln_route_call(const kiln_route_t *route, kiln_gpu_library_call_t call,
                              kiln_value_t *const operands[2], kiln_ints_t result_dims) {
  kiln_vector_t words =
      kiln_vector_filled(route->r->scratch, 1 + call.problem.size / sizeof(int64_t), call.library);
  memcpy(words.items + 1, call.problem.data, call.problem.size);
  const char *name = kiln_gpu_libraries[call.library]->name;
  kiln_attr_t attrs[] = {kiln_attr_bytes(KILN_ATTR_TARGET, (kiln_bytes_t){strlen(name), name}),
                         kiln_attr_ints(KILN_ATTR_ALGORITHM, kiln_as_ints(words))};
  return kiln_build_op(route->r->b, KILN_OP_CUSTOM_CALL,
                       (kiln_type_t){route->result_dtype, result_dims}, 2, operands,
                       KILN_COUNTOF(attrs), attrs);
}

bool kiln_gpu_as_library_call(const kiln_node_t *node, kiln_gpu_library_call_t *out_call) {
  kiln_ints_t words = kiln_node_ints(node, KILN_ATTR_ALGORITHM);
  if (node->op != KILN_OP_CUSTOM_CALL || !words.count) return false;
  *out_call = (kiln_gpu_library_call_t){(kiln_gpu_library_id_t)words.items[0],
                                        {(words.count - 1) * sizeof(int64_t), words.items + 1}};
  return true;
}

static bool contracts(const kiln_node_t *node) {
  return node->op == KILN_OP_DOT || node->op == KILN_OP_CONVOLUTION;
}

typedef struct router_t {
  const kiln_options_t *options;
  const kiln_node_t **roundings;  // by node id: the conversion that is all that uses its result
} router_t;

static void find_roundings(kiln_rebuilder_t *r, const kiln_region_t *region) {
  const router_t *router = r->state;
  for (size_t n = 0; n < region->nodes.count; n++) {
    const kiln_node_t *node = region->nodes.items[n];
    if (!r->live.nodes[node->id]) continue;
    for (size_t i = 0; i < node->region_count; i++) find_roundings(r, node->regions[i]);
    if (node->op != KILN_OP_CONVERT) continue;
    const kiln_value_t *x = node->operands[0];
    if (x->node && r->live.uses[x->id] == 1) router->roundings[x->node->id] = node;
  }
}

// Narrow operands stay narrow, and so does a result that would only be rounded to their type.
static bool choose_types(kiln_route_t *route, const kiln_node_t *rounding) {
  const kiln_node_t *node = route->node;
  kiln_dtype_t own = node->results->type.dtype, source = source_dtype(node->operands[0]);
  route->dtype = route->result_dtype = own;
  if (own == KILN_F32 && (source == KILN_F16 || source == KILN_BF16) &&
      source == source_dtype(node->operands[1])) {
    if (rounding && rounding->results->type.dtype == source) route->result_dtype = source;
    if (node->op == KILN_OP_DOT || route->result_dtype == source) route->dtype = source;
  }
  route->allows_tf32 = route->dtype == KILN_F32 && route->options->allows_tf32 &&
                       kiln_node_int(node, KILN_ATTR_PRECISION) != KILN_PRECISION_HIGHEST;
  for (size_t i = 0; i < 2; i++) {
    if (!kiln_value_elements(node->operands[i])) return false;
  }
  return kiln_value_elements(node->results) &&
         (own == KILN_F16 || own == KILN_BF16 || own == KILN_F32 || own == KILN_F64);
}

static kiln_value_t *mark_tf32(kiln_rebuilder_t *r, const kiln_node_t *dot) {
  kiln_attr_t *attrs = KILN_NEW(r->scratch, kiln_attr_t, dot->attr_count + 1);
  for (size_t i = 0; i < dot->attr_count; i++) attrs[i] = dot->attrs[i];
  attrs[dot->attr_count] = KILN_ATTR_INT(KILN_ATTR_ALGORITHM, 1);
  return kiln_build_op(r->b, KILN_OP_DOT, dot->results->type, 2,
                       kiln_mapped_all(r, 2, dot->operands), dot->attr_count + 1, attrs);
}

static bool visit(kiln_rebuilder_t *r, const kiln_node_t *node) {
  router_t *router = r->state;
  if (!router->roundings) {
    router->roundings = KILN_NEW(r->scratch, const kiln_node_t *, r->old->node_count);
    find_roundings(r, kiln_graph_entry(r->old));
  }
  if (node->op == KILN_OP_CONVERT) {
    kiln_map(r, node->results,
             kiln_build_convert(r->b, kiln_mapped_operand(r, node, 0), node->results->type.dtype));
    return true;
  }
  kiln_route_t route = {r, router->options, .node = node};
  if (!contracts(node) || !choose_types(&route, router->roundings[node->id])) return false;
  bool is_dot = node->op == KILN_OP_DOT;
  kiln_value_t *result = NULL;
  if (has_libraries(route.options)) {
    result = is_dot ? kiln_route_product(&route) : kiln_route_convolution(&route);
  }
  if (!result && is_dot && route.allows_tf32) result = mark_tf32(r, node);
  if (result) kiln_map(r, node->results, result);
  return result != NULL;
}

const kiln_graph_t *kiln_gpu_route(const kiln_graph_t *graph, const kiln_options_t *options) {
  if (!options->gpu || !(has_libraries(options) || options->allows_tf32)) return graph;
  graph = kiln_simplify(graph, &(bool){0});
  if (!kiln_graph_has(graph, contracts)) return graph;
  return kiln_rebuild_graph(graph, visit, &(router_t){.options = options});
}

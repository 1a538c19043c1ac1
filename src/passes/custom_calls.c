#include "passes/custom_calls.h"

#include <string.h>

#include "graph/call_config.h"
#include "passes/rebuild.h"

static void require(kiln_rebuilder_t *r, const kiln_node_t *node, bool holds, const char *what) {
  if (!holds) kiln_node_fail(r->scratch, node, KILN_INVALID_ARGUMENT, "expected %s", what);
}

// Says where or how a value is stored, which is the same everywhere on one CPU device.
static void pass_through(kiln_rebuilder_t *r, const kiln_node_t *node) {
  require(r, node,
          node->operand_count == 1 && node->result_count == 1 &&
              kiln_type_equal(node->operands[0]->type, node->results[0].type),
          "one operand, and a result of its type");
  kiln_map(r, &node->results[0], kiln_mapped_operand(r, node, 0));
}

static void drop(kiln_rebuilder_t *r, const kiln_node_t *node) {
  require(r, node, node->result_count == 0, "no result");
}

// Its contents are unspecified.
static void allocate(kiln_rebuilder_t *r, const kiln_node_t *node) {
  require(r, node, node->result_count == 1 && node->results[0].type.dtype != KILN_TOKEN,
          "an array");
  kiln_map(r, &node->results[0], kiln_build_int(r->b, node->results[0].type, 0));
}

static void inline_computation(kiln_rebuilder_t *r, const kiln_node_t *node) {
  const kiln_region_t *body = node->region_count == 1 ? node->regions[0] : NULL;
  bool fits = body && body->parameters.count == node->operand_count &&
              body->results.count == node->result_count;
  for (size_t i = 0; fits && i < node->operand_count; i++) {
    fits = kiln_type_equal(body->parameters.items[i]->type, node->operands[i]->type);
  }
  for (size_t i = 0; fits && i < node->result_count; i++) {
    fits = kiln_type_equal(body->results.items[i]->type, node->results[i].type);
  }
  require(r, node, fits, "one computation of the call's own type");
  kiln_value_t **arguments = kiln_mapped_all(r, node->operand_count, node->operands);
  kiln_map_results(r, node, kiln_rebuild_inline(r, body, arguments));
}

// Once shapes are static, so is the condition.
static void check_shapes(kiln_rebuilder_t *r, const kiln_node_t *node) {
  uint64_t holds = 0;
  require(r, node, node->operand_count && kiln_value_splat(kiln_mapped_operand(r, node, 0), &holds),
          "a constant condition");
  require(r, node, holds, "shapes that meet the constraints of the exported program");
  drop(r, node);
}

// Exchanges a dimension with the last.
static kiln_value_t *swap_with_last(kiln_builder_t *b, kiln_value_t *x, int64_t dimension) {
  size_t rank = kiln_value_rank(x);
  int64_t *order = kiln_build_filled(b, rank, 0);
  for (size_t d = 0; d < rank; d++) order[d] = (int64_t)d;
  order[dimension] = (int64_t)rank - 1;
  order[rank - 1] = dimension;
  return kiln_build_transpose(b, x, (kiln_ints_t){rank, order});
}

// The direction of a comparator that only compares its first two parameters.
static int64_t sole_direction(const kiln_region_t *comparator) {
  const kiln_value_t *result = comparator->results.count == 1 ? comparator->results.items[0] : NULL;
  if (!result || !kiln_value_is(result, KILN_OP_COMPARE)) return -1;
  for (size_t i = 0; i < 2; i++) {
    if (result->node->operands[i]->node || result->node->operands[i]->index != i) return -1;
  }
  return kiln_node_int(result->node, KILN_ATTR_DIRECTION);
}

// Takes (values, their positions, two fillers), and gives the exact answer. With symbolic shapes
// k follows, which the results' types repeat.
static void approximate_top_k(kiln_rebuilder_t *r, const kiln_node_t *node) {
  kiln_builder_t *b = r->b;
  require(r, node, node->operand_count >= 4 && node->result_count == 2 && node->region_count == 1,
          "four operands, two results and a comparator");
  kiln_value_t *x = kiln_mapped_operand(r, node, 0), *positions = kiln_mapped_operand(r, node, 1);
  size_t rank = kiln_value_rank(x);
  int64_t dimension, direction = sole_direction(node->regions[0]);
  require(
      r, node,
      kiln_config_find_int(kiln_node_bytes(node, KILN_ATTR_CONFIG), "reduction_dim", &dimension) &&
          dimension >= 0 && dimension < (int64_t)rank && kiln_value_rank(node->results) == rank,
      "a reduction_dim within the rank");
  require(r, node,
          kiln_is_float(x->type.dtype) && kiln_value_is(positions, KILN_OP_IOTA) &&
              kiln_node_int(positions->node, KILN_ATTR_DIMENSION) == dimension &&
              (direction == KILN_GT || direction == KILN_LT),
          "the largest or smallest floats, with their positions");
  x = swap_with_last(b, direction == KILN_GT ? x : kiln_build_unary(b, KILN_OP_NEGATE, x),
                     dimension);
  int64_t *dims = KILN_COPY(r->scratch, int64_t, x->type.dims.items, rank);
  dims[rank - 1] = kiln_value_dim(node->results, (size_t)dimension);
  require(r, node, dims[rank - 1] <= kiln_value_dim(x, rank - 1), "no more results than values");
  const kiln_type_t types[] = {{x->type.dtype, {rank, dims}}, {KILN_S32, {rank, dims}}};
  const kiln_node_spec_t spec = {.op = KILN_OP_TOP_K,
                                 .operand_count = 1,
                                 .operands = &x,
                                 .result_count = 2,
                                 .result_types = types};
  kiln_value_t *best[2];
  kiln_build(b, &spec, best);
  if (direction == KILN_LT) best[0] = kiln_build_unary(b, KILN_OP_NEGATE, best[0]);
  for (size_t i = 0; i < 2; i++) {
    best[i] = swap_with_last(b, best[i], dimension);
    require(r, node, kiln_type_equal(best[i]->type, node->results[i].type),
            "results like the operands");
  }
  kiln_map_results(r, node, best);
}

typedef void rewrite_t(kiln_rebuilder_t *r, const kiln_node_t *node);

static const struct {
  const char *target;
  rewrite_t *rewrite;
} built_ins[] = {
    {"AllocateBuffer", allocate},
    {"ApproxTopK", approximate_top_k},
    {"CreateBuffer", allocate},
    {"CustomSPMDPartitioning", inline_computation},
    {"LayoutConstraint", pass_through},
    {"Pin", pass_through},
    {"SPMDFullToShardShape", pass_through},
    {"SPMDShardToFullShape", pass_through},
    {"Sharding", pass_through},
    {"Unpin", pass_through},
    {"annotate_device_placement", pass_through},
    {"dce_sink", drop},
    {"shape_assertion", check_shapes},
    {"stablehlo.dynamic_approx_top_k", approximate_top_k},
    {"xla.sdy.FuncResultSharding", pass_through},
};

// Takes one value's minor-to-major layout off `*layouts`, and returns its dimensions from major to
// minor.
static kiln_ints_t take_order(kiln_builder_t *b, kiln_ints_t *layouts, size_t rank) {
  int64_t *order = kiln_build_filled(b, rank, 0);
  for (size_t d = 0; d < rank; d++)
    order[d] = layouts->count ? layouts->items[rank - 1 - d] : (int64_t)d;
  if (layouts->count) *layouts = (kiln_ints_t){layouts->count - rank, layouts->items + rank};
  return (kiln_ints_t){rank, order};
}

static kiln_attr_t *attributes_without_layouts(kiln_rebuilder_t *r, const kiln_node_t *node,
                                               size_t *out_count) {
  KILN_LIST(int64_t) dims = {0};
  for (size_t i = 0; i < node->operand_count + node->result_count; i++) {
    const kiln_value_t *value =
        i < node->operand_count ? node->operands[i] : &node->results[i - node->operand_count];
    for (size_t d = 0; d < kiln_value_rank(value); d++) {
      KILN_PUSH(r->scratch, &dims, kiln_value_dim(value, d));
    }
  }
  kiln_attr_t *attrs = KILN_NEW(r->scratch, kiln_attr_t, node->attr_count + 1);
  size_t count = 0;
  attrs[count++] = kiln_attr_ints(KILN_ATTR_HANDLER_DIMS, (kiln_ints_t){dims.count, dims.items});
  for (size_t i = 0; i < node->attr_count; i++) {
    kiln_attr_t attr = node->attrs[i];
    if (attr.key == KILN_ATTR_OPERAND_LAYOUTS || attr.key == KILN_ATTR_RESULT_LAYOUTS) continue;
    if (attr.key == KILN_ATTR_HANDLER_DIMS) {
      attrs[0] = attr;
      continue;
    }
    // The old graph's arena does not outlive the next pass.
    attr.bytes.data = KILN_COPY(r->scratch->root, char, attr.bytes.data, attr.bytes.size);
    attrs[count++] = attr;
  }
  *out_count = count;
  return attrs;
}

// A value in another layout is a transposed value in the row-major one. Handlers cannot run called
// computations, so those go.
static void make_row_major(kiln_rebuilder_t *r, const kiln_node_t *node) {
  kiln_builder_t *b = r->b;
  kiln_value_t **operands = kiln_mapped_all(r, node->operand_count, node->operands);
  kiln_ints_t layouts = kiln_node_ints(node, KILN_ATTR_OPERAND_LAYOUTS);
  for (size_t i = 0; i < node->operand_count; i++) {
    kiln_ints_t order = take_order(b, &layouts, kiln_value_rank(operands[i]));
    if (order.count > 1) operands[i] = kiln_build_transpose(b, operands[i], order);
  }
  kiln_type_t *types = KILN_NEW(r->scratch, kiln_type_t, node->result_count);
  kiln_ints_t *inverses = KILN_NEW(r->scratch, kiln_ints_t, node->result_count);
  layouts = kiln_node_ints(node, KILN_ATTR_RESULT_LAYOUTS);
  for (size_t i = 0; i < node->result_count; i++) {
    const kiln_value_t *result = &node->results[i];
    kiln_ints_t order = take_order(b, &layouts, kiln_value_rank(result));
    int64_t *dims = kiln_build_filled(b, order.count, 0),
            *inverse = kiln_build_filled(b, order.count, 0);
    for (size_t d = 0; d < order.count; d++) {
      dims[d] = kiln_value_dim(result, (size_t)order.items[d]);
      inverse[order.items[d]] = (int64_t)d;
    }
    types[i] = (kiln_type_t){result->type.dtype, {order.count, dims}};
    inverses[i] = (kiln_ints_t){order.count, inverse};
  }
  kiln_node_spec_t spec = {.op = KILN_OP_CUSTOM_CALL,
                           .operand_count = node->operand_count,
                           .operands = operands,
                           .result_count = node->result_count,
                           .result_types = types};
  spec.attrs = attributes_without_layouts(r, node, &spec.attr_count);
  kiln_node_t *call = kiln_build_raw(b, &spec);
  for (size_t i = 0; i < node->result_count; i++) {
    kiln_value_t *result = &call->results[i];
    if (inverses[i].count > 1) result = kiln_build_transpose(b, result, inverses[i]);
    kiln_map(r, &node->results[i], result);
  }
}

static rewrite_t *find_rewrite(const kiln_node_t *node) {
  kiln_bytes_t target = kiln_node_bytes(node, KILN_ATTR_TARGET);
  for (size_t i = 0; i < KILN_COUNTOF(built_ins); i++) {
    const char *name = built_ins[i].target;
    if (strlen(name) == target.size && memcmp(name, target.data, target.size) == 0) {
      return built_ins[i].rewrite;
    }
  }
  return make_row_major;
}

bool kiln_call_is_pointwise(const kiln_node_t *node) {
  rewrite_t *rewrite = find_rewrite(node);
  return rewrite == pass_through || rewrite == allocate || rewrite == drop;
}

static bool visit(kiln_rebuilder_t *r, const kiln_node_t *node) {
  if (node->op != KILN_OP_CUSTOM_CALL) return false;
  find_rewrite(node)(r, node);
  return true;
}

kiln_graph_t *kiln_rewrite_custom_calls(const kiln_graph_t *graph) {
  return kiln_rebuild_graph(graph, visit, NULL);
}

#include "graph/check.h"

#include <inttypes.h>

#include "graph/text.h"

void kiln_require_arrays(const kiln_check_t *c, size_t result_count, size_t region_count) {
  const kiln_node_t *node = c->node;
  KILN_REQUIRE(c, node->result_count == result_count, "expected %zu results", result_count);
  KILN_REQUIRE(c, node->region_count == region_count, "expected %zu regions", region_count);
  for (size_t i = 0; i < node->operand_count; i++) {
    KILN_REQUIRE(c, kiln_operand_type(c, i).dtype != KILN_TOKEN, "operand %zu is a token", i);
  }
  for (size_t i = 0; i < result_count; i++) {
    KILN_REQUIRE(c, kiln_result_type(c, i).dtype != KILN_TOKEN, "result %zu is a token", i);
  }
}

void kiln_require_type(const kiln_check_t *c, const char *role, size_t index, kiln_type_t actual,
                       kiln_type_t expected) {
  if (kiln_type_equal(actual, expected)) return;
  if (kiln_type_fits(expected, actual)) {  // only under kiln_node_settle, on the node's own sizes
    int64_t *sizes = (int64_t *)actual.dims.items;
    for (size_t d = 0; d < expected.dims.count; d++) sizes[d] = expected.dims.items[d];
    return;
  }
  kiln_text_t text = {.arena = c->graph->arena};
  kiln_type_print(&text, expected);
  kiln_node_fail(c->graph->arena, c->node, KILN_INVALID_ARGUMENT, "%s %zu should be %s", role,
                 index, kiln_text_string(&text));
}

void kiln_require_operand(const kiln_check_t *c, size_t i, kiln_dtype_t dtype, kiln_ints_t dims) {
  kiln_require_type(c, "operand", i, kiln_operand_type(c, i), (kiln_type_t){dtype, dims});
}

void kiln_require_result(const kiln_check_t *c, size_t i, kiln_dtype_t dtype, kiln_ints_t dims) {
  kiln_require_type(c, "result", i, kiln_result_type(c, i), (kiln_type_t){dtype, dims});
}

static void require_scalar(const kiln_check_t *c, const char *role, const kiln_value_list_t *values,
                           size_t i, kiln_dtype_t dtype) {
  kiln_require_type(c, role, i, values->items[i]->type, (kiln_type_t){.dtype = dtype});
}

static const kiln_region_t *require_arity(const kiln_check_t *c, size_t index,
                                          size_t parameter_count, size_t result_count) {
  const kiln_region_t *region = c->node->regions[index];
  KILN_REQUIRE(
      c, region->parameters.count == parameter_count && region->results.count == result_count,
      "region %zu should take %zu values and return %zu", index, parameter_count, result_count);
  return region;
}

void kiln_require_combiner(const kiln_check_t *c, size_t index, size_t count) {
  const kiln_region_t *region = require_arity(c, index, 2 * count, count);
  for (size_t i = 0; i < count; i++) {
    kiln_dtype_t dtype = kiln_operand_type(c, i).dtype;
    require_scalar(c, "region parameter", &region->parameters, i, dtype);
    require_scalar(c, "region parameter", &region->parameters, count + i, dtype);
    require_scalar(c, "region result", &region->results, i, dtype);
  }
}

void kiln_require_comparator(const kiln_check_t *c, size_t index, size_t count) {
  const kiln_region_t *region = require_arity(c, index, 2 * count, 1);
  for (size_t i = 0; i < 2 * count; i++) {
    require_scalar(c, "region parameter", &region->parameters, i,
                   kiln_operand_type(c, i / 2).dtype);
  }
  require_scalar(c, "region result", &region->results, 0, KILN_PRED);
}

static void require_range(const kiln_check_t *c, kiln_key_t key, int64_t value, int64_t low,
                          int64_t high) {
  KILN_REQUIRE(c, value >= low && value <= high,
               "%s has %" PRId64 ", outside the range from %" PRId64 " to %" PRId64,
               kiln_key_info[key].name, value, low, high);
}

int64_t kiln_require_int(const kiln_check_t *c, kiln_key_t key, int64_t low, int64_t high) {
  KILN_REQUIRE(c, kiln_node_ints(c->node, key).count <= 1, "%s should be one integer",
               kiln_key_info[key].name);
  int64_t value = kiln_node_int(c->node, key);
  require_range(c, key, value, low, high);
  return value;
}

size_t kiln_require_dimension(const kiln_check_t *c, kiln_key_t key, size_t rank) {
  return (size_t)kiln_require_int(c, key, 0, (int64_t)rank - 1);
}

const int64_t *kiln_require_ints(const kiln_check_t *c, kiln_key_t key, size_t count, int64_t low) {
  kiln_ints_t ints = kiln_node_ints(c->node, key);
  KILN_REQUIRE(c, ints.count == count, "%s should have %zu items", kiln_key_info[key].name, count);
  for (size_t i = 0; i < count; i++) {
    require_range(c, key, ints.items[i], low, KILN_MAX_TENSOR_BYTES);
  }
  return ints.items;
}

bool kiln_are_dimensions(kiln_ints_t dimensions, size_t rank) {
  bool seen[KILN_MAX_INTERNAL_RANK] = {0};
  for (size_t i = 0; i < dimensions.count; i++) {
    uint64_t dimension = (uint64_t)dimensions.items[i];
    if (dimension >= rank || seen[dimension]) return false;
    seen[dimension] = true;
  }
  return true;
}

kiln_ints_t kiln_require_dimensions(const kiln_check_t *c, kiln_key_t key, size_t rank) {
  kiln_ints_t dimensions = kiln_node_ints(c->node, key);
  KILN_REQUIRE(c, kiln_are_dimensions(dimensions, rank),
               "%s should be distinct dimensions below %zu", kiln_key_info[key].name, rank);
  return dimensions;
}

kiln_ints_t kiln_require_permutation(const kiln_check_t *c, kiln_key_t key, size_t rank) {
  kiln_require_ints(c, key, rank, 0);
  return kiln_require_dimensions(c, key, rank);
}

void kiln_require_disjoint(const kiln_check_t *c, kiln_key_t first, kiln_key_t second) {
  kiln_ints_t items = kiln_node_ints(c->node, first);
  for (size_t i = 0; i < items.count; i++) {
    KILN_REQUIRE(c, !kiln_ints_contain(kiln_node_ints(c->node, second), items.items[i]),
                 "%s and %s overlap", kiln_key_info[first].name, kiln_key_info[second].name);
  }
}

int64_t kiln_checked_span(const kiln_check_t *c, int64_t count, int64_t step) {
  if (!count) return 0;
  int64_t last;
  KILN_REQUIRE(c, !kiln_multiply_overflows(count - 1, step, &last) && last < KILN_MAX_TENSOR_BYTES,
               "a stride or dilation is too large");
  return last + 1;
}

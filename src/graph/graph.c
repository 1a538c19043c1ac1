#include "graph/graph.h"

#include <math.h>
#include <string.h>

kiln_graph_t *kiln_graph_create(kiln_arena_t *arena, const char *name) {
  kiln_graph_t *graph = KILN_NEW(arena, kiln_graph_t, 1);
  graph->arena = arena;
  graph->device_count = 1;
  graph->name = kiln_arena_format(arena, "%s", name ? name : "");
  return graph;
}

int64_t kiln_ints_product(kiln_ints_t ints) {
  uint64_t product = 1;
  for (size_t i = 0; i < ints.count; i++) product *= (uint64_t)ints.items[i];
  return (int64_t)product;
}

bool kiln_ints_equal(kiln_ints_t a, kiln_ints_t b) {
  if (a.count != b.count) return false;
  return !a.count || memcmp(a.items, b.items, a.count * sizeof *a.items) == 0;
}

int64_t kiln_ints_find(kiln_ints_t ints, int64_t value) {
  for (size_t i = 0; i < ints.count; i++) {
    if (ints.items[i] == value) return (int64_t)i;
  }
  return -1;
}

size_t kiln_dims_except(kiln_ints_t dims, kiln_ints_t first, kiln_ints_t second,
                        int64_t *out_dims) {
  size_t count = 0;
  for (int64_t i = 0; i < (int64_t)dims.count; i++) {
    if (!kiln_ints_contain(first, i) && !kiln_ints_contain(second, i)) {
      out_dims[count++] = dims.items[i];
    }
  }
  return count;
}

bool kiln_type_equal(kiln_type_t a, kiln_type_t b) {
  return a.dtype == b.dtype && kiln_ints_equal(a.dims, b.dims);
}

bool kiln_type_fits(kiln_type_t actual, kiln_type_t declared) {
  if (actual.dtype != declared.dtype || actual.dims.count != declared.dims.count) return false;
  for (size_t d = 0; d < actual.dims.count; d++) {
    int64_t size = declared.dims.items[d];
    if (size != KILN_OPEN_DIM && size != actual.dims.items[d]) return false;
  }
  return true;
}

static const kiln_attr_t *find_attr(const kiln_node_t *node, kiln_key_t key) {
  static const kiln_attr_t absent;
  for (size_t i = 0; i < node->attr_count; i++) {
    if (node->attrs[i].key == key) return &node->attrs[i];
  }
  return &absent;
}

kiln_ints_t kiln_node_ints(const kiln_node_t *node, kiln_key_t key) {
  return find_attr(node, key)->ints;
}

int64_t kiln_node_int(const kiln_node_t *node, kiln_key_t key) {
  kiln_ints_t ints = kiln_node_ints(node, key);
  return ints.count ? ints.items[0] : 0;
}

kiln_bytes_t kiln_node_bytes(const kiln_node_t *node, kiln_key_t key) {
  return find_attr(node, key)->bytes;
}

bool kiln_node_finds_effects(const kiln_graph_t *graph, const kiln_node_t *node) {
  if (node->op == KILN_OP_CALL) {
    uint64_t callee = (uint64_t)kiln_node_int(node, KILN_ATTR_CALLEE);
    return callee < graph->functions.count && graph->functions.items[callee]->has_effects;
  }
  for (size_t i = 0; i < node->region_count; i++) {
    if (node->regions[i]->has_effects) return true;
  }
  return kiln_op_is(node->op, KILN_COLLECTIVE) || kiln_node_int(node, KILN_ATTR_HAS_EFFECTS) != 0;
}

kiln_dtype_t kiln_pointwise_dtype(kiln_op_t op, kiln_dtype_t operand) {
  switch (op) {
    case KILN_OP_COMPARE:
    case KILN_OP_IS_FINITE:
      return KILN_PRED;
    case KILN_OP_ABS:
    case KILN_OP_REAL:
    case KILN_OP_IMAG:
      return kiln_dtype_part(operand);
    case KILN_OP_COMPLEX:
      return operand == KILN_F64 ? KILN_C128 : KILN_C64;
    case KILN_OP_FROM_HALF:
      return KILN_F32;
    case KILN_OP_TO_HALF:
      return KILN_U16;
    default:
      return operand;
  }
}

bool kiln_value_splat(const kiln_value_t *value, uint64_t *out_bits) {
  while (kiln_value_is(value, KILN_OP_BROADCAST)) value = value->node->operands[0];
  kiln_dtype_t dtype = value->type.dtype;
  if (!kiln_value_is(value, KILN_OP_CONSTANT) || kiln_is_complex(dtype)) return false;
  kiln_bytes_t bytes = kiln_node_bytes(value->node, KILN_ATTR_VALUE);
  if (!bytes.size || bytes.size != (size_t)kiln_dtype_bytes(dtype)) return false;
  *out_bits = kiln_bits_load(dtype, bytes.data);
  return true;
}

kiln_op_t kiln_region_sole_op(const kiln_region_t *region) {
  if (region->parameters.count != 2 || region->results.count != 1 || region->has_effects) {
    return KILN_OP_COUNT;
  }
  const kiln_node_t *node = region->results.items[0]->node;
  if (!node || node->operand_count != 2) return KILN_OP_COUNT;
  const kiln_value_t *x = region->parameters.items[0];
  const kiln_value_t *y = region->parameters.items[1];
  bool in_order = node->operands[0] == x && node->operands[1] == y;
  bool swapped = node->operands[0] == y && node->operands[1] == x;
  return in_order || (swapped && kiln_op_is(node->op, KILN_COMMUTES)) ? node->op : KILN_OP_COUNT;
}

static uint64_t extreme_bits(kiln_dtype_t dtype, bool largest) {
  if (kiln_is_float(dtype)) return kiln_bits_from_double(dtype, largest ? INFINITY : -INFINITY);
  uint64_t ones = UINT64_MAX >> (64 - kiln_dtype_bits(dtype));
  uint64_t sign = kiln_is_signed(dtype) ? ones ^ (ones >> 1) : 0;
  return largest ? ones ^ sign : sign;
}

bool kiln_op_identity(kiln_op_t op, kiln_dtype_t dtype, uint64_t *out_bits) {
  if (!kiln_is_native(dtype)) return false;
  bool is_float = kiln_is_float(dtype);
  switch (op) {
    case KILN_OP_ADD:  // -0 + x is x for either zero
      *out_bits = is_float ? kiln_bits_from_double(dtype, -0.0) : 0;
      return true;
    case KILN_OP_MULTIPLY:
      *out_bits = is_float ? kiln_bits_from_double(dtype, 1) : 1;
      return true;
    case KILN_OP_MAXIMUM:
    case KILN_OP_MINIMUM:
      *out_bits = extreme_bits(dtype, op == KILN_OP_MINIMUM);
      return true;
    case KILN_OP_AND:
      *out_bits = UINT64_MAX >> (64 - kiln_dtype_bits(dtype));
      return !is_float;
    case KILN_OP_OR:
    case KILN_OP_XOR:
      *out_bits = 0;
      return !is_float;
    default:
      return false;
  }
}

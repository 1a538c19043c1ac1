// The SSA builder's value numbering does the proving. The comparator is lowered for the elements
// (x, y) and again for (z, x). If one value of the first is the same instruction as another of the
// second, both are one function f, of their own element alone.
#include "lower/sort_keys.h"

#include "lower/pointwise.h"

typedef struct probe_t {
  kiln_ssa_builder_t *b;
  const kiln_region_t *comparator;
  kiln_ssa_t *x_first, *x_second;  // the parameters
} probe_t;

// f(x), if `first` is f of the first element and `second` is f of the second. Otherwise absent.
static kiln_ssa_t common_key(const probe_t *probe, kiln_value_t *first, kiln_value_t *second) {
  kiln_ssa_t keys[2];
  kiln_lower_region_values(probe->b, probe->comparator, probe->x_first, 1, &first, &keys[0]);
  kiln_lower_region_values(probe->b, probe->comparator, probe->x_second, 1, &second, &keys[1]);
  return keys[0] == keys[1] ? keys[0] : KILN_SSA_NONE;
}

static bool compares(const kiln_value_t *value, kiln_direction_t direction) {
  return kiln_value_is(value, KILN_OP_COMPARE) &&
         kiln_node_int(value->node, KILN_ATTR_DIRECTION) == direction;
}

// f(x), if the comparison is between f of each element, in either order.
static kiln_ssa_t compared_key(const probe_t *probe, const kiln_value_t *comparison,
                               bool *out_is_swapped) {
  kiln_value_t *const *sides = comparison->node->operands;
  kiln_ssa_t key = common_key(probe, sides[0], sides[1]);
  *out_is_swapped = !key;
  return key ? key : common_key(probe, sides[1], sides[0]);
}

// Adds the key that `less` orders strictly. If there is a `tie`, it must say that key is equal.
static bool add_key(const probe_t *probe, const kiln_value_t *less, const kiln_value_t *tie,
                    kiln_sort_keys_t *keys) {
  if (keys->count == KILN_MAX_SORT_KEYS) return false;
  if (!compares(less, KILN_LT) && !compares(less, KILN_GT)) return false;
  if (tie && !compares(tie, KILN_EQ)) return false;
  bool is_swapped, is_tie_swapped;
  kiln_ssa_t key = compared_key(probe, less, &is_swapped);
  if (!key || (tie && compared_key(probe, tie, &is_tie_swapped) != key)) return false;
  keys->values[keys->count] = less->node->operands[0];
  keys->is_descending[keys->count++] = compares(less, KILN_GT) != is_swapped;
  return true;
}

// Matches `less or (tie and rest)` or `tie ? rest : less`. Adds the key, and returns the rest.
static const kiln_value_t *add_leading_key(const probe_t *probe, const kiln_value_t *order,
                                           kiln_sort_keys_t *keys) {
  if (kiln_value_is(order, KILN_OP_SELECT)) {
    kiln_value_t *const *operands = order->node->operands;
    return add_key(probe, operands[2], operands[0], keys) ? operands[1] : NULL;
  }
  if (!kiln_value_is(order, KILN_OP_OR)) return NULL;
  for (int i = 0; i < 2; i++) {
    const kiln_value_t *less = order->node->operands[i], *tied = order->node->operands[1 - i];
    for (int j = 0; j < 2 && kiln_value_is(tied, KILN_OP_AND); j++) {
      if (add_key(probe, less, tied->node->operands[j], keys)) return tied->node->operands[1 - j];
    }
  }
  return NULL;
}

static probe_t begin_probe(kiln_ssa_module_t *module, const kiln_region_t *comparator) {
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(module, "probe");
  size_t count = comparator->parameters.count;
  probe_t probe = {b, comparator, KILN_NEW(module->arena, kiln_ssa_t, count),
                   KILN_NEW(module->arena, kiln_ssa_t, count)};
  kiln_ssa_address_t address = {.base = kiln_ssa_parameter(b, KILN_SSA_BUFFERS)};
  for (size_t i = 0; i < count; i += 2) {
    kiln_dtype_t dtype = comparator->parameters.items[i]->type.dtype;
    kiln_ssa_t unknown[3];
    for (size_t j = 0; j < KILN_COUNTOF(unknown); j++, address.offset += 8) {
      unknown[j] = kiln_lower_load(b, dtype, 1, address);
    }
    probe.x_first[i] = probe.x_second[i + 1] = unknown[0];
    probe.x_first[i + 1] = unknown[1];
    probe.x_second[i] = unknown[2];
  }
  return probe;
}

kiln_sort_keys_t kiln_find_sort_keys(const kiln_ssa_module_t *module,
                                     const kiln_region_t *comparator) {
  kiln_arena_t *scratch = kiln_arena_scratch(module->arena);
  probe_t probe = begin_probe(kiln_ssa_module_create(scratch, module->target), comparator);
  kiln_sort_keys_t keys = {0};
  const kiln_value_t *order = comparator->results.items[0];
  while (order && !add_key(&probe, order, NULL, &keys)) {
    order = add_leading_key(&probe, order, &keys);
  }
  if (!order) keys.count = 0;
  kiln_ssa_end_function(probe.b);
  kiln_arena_clear(scratch);
  return keys;
}

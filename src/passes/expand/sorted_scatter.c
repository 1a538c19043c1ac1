// A long scatter for GPUs, which could only apply its updates one after another. They are sorted by
// their place, and each run of equal places is combined into one update, in steps that double their
// reach. So the result is the same in every run, with no atomic operations.
#include "passes/expand/expand.h"
#include "passes/types/formulas.h"

// With fewer updates, or larger windows, a thread for each element of the window does as well.
enum { MIN_UPDATES = 1024, MAX_WINDOW = 1 << 16 };

static int64_t window_size(const kiln_node_t *scatter, int64_t dimension) {
  kiln_ints_t collapsed = kiln_node_ints(scatter, KILN_ATTR_COLLAPSED_DIMS);
  kiln_ints_t batching = kiln_node_ints(scatter, KILN_ATTR_OPERAND_BATCHING_DIMS);
  const int64_t *window = kiln_node_ints(scatter, KILN_ATTR_WINDOW_DIMS).items;
  if (kiln_ints_contain(collapsed, dimension) || kiln_ints_contain(batching, dimension)) return 1;
  for (int64_t d = 0; d < dimension; d++) {
    window += !kiln_ints_contain(collapsed, d) && !kiln_ints_contain(batching, d);
  }
  return kiln_value_dim(scatter->operands[scatter->result_count + 1], (size_t)*window);
}

// The number of places that entry i of an index can name.
static int64_t place_count(const kiln_node_t *scatter, size_t i) {
  int64_t d = kiln_node_ints(scatter, KILN_ATTR_INDEX_MAP).items[i];
  return kiln_value_dim(scatter->results, (size_t)d) - window_size(scatter, d) + 1;
}

bool kiln_has_aligned_windows(const kiln_node_t *scatter) {
  kiln_ints_t map = kiln_node_ints(scatter, KILN_ATTR_INDEX_MAP);
  for (size_t i = 0; i < map.count; i++) {
    if (window_size(scatter, map.items[i]) > 1 && place_count(scatter, i) > 1) return false;
  }
  return true;
}

static bool overwrites(const kiln_region_t *body) {
  return body->results.items[0] == body->parameters.items[1];
}

bool kiln_is_long_scatter(const kiln_node_t *node) {
  if (node->op != KILN_OP_SCATTER || node->result_count != 1) return false;
  const kiln_value_t *updates = node->operands[2];
  int64_t entries = (int64_t)kiln_node_ints(node, KILN_ATTR_INDEX_MAP).count;
  int64_t count = entries ? kiln_value_elements(node->operands[1]) / entries : 0;
  kiln_op_t op = kiln_region_sole_op(node->regions[0]);
  return count >= MIN_UPDATES && count <= INT32_MAX && kiln_value_elements(updates) &&
         kiln_value_elements(updates) / count < MAX_WINDOW && kiln_value_elements(node->results) &&
         updates->type.dtype == node->results->type.dtype &&
         !kiln_node_int(node, KILN_ATTR_UNIQUE_INDICES) &&
         !kiln_node_ints(node, KILN_ATTR_OPERAND_BATCHING_DIMS).count &&
         kiln_has_aligned_windows(node) &&
         (op == KILN_OP_COUNT ? overwrites(node->regions[0]) : kiln_op_is(op, KILN_COMMUTES));
}

// Makes one dimension, the first, of all but `kept`.
static kiln_value_t *flatten(kiln_rebuilder_t *r, kiln_value_t *x, kiln_ints_t kept,
                             int64_t count) {
  kiln_ints_t all = kiln_as_ints(kiln_vector_range(r->scratch, 0, kiln_value_rank(x)));
  kiln_vector_t order = kiln_vector_empty(r->scratch, all.count);
  order.count = kiln_dims_except(all, kept, KILN_NO_INTS, order.items);
  for (size_t i = 0; i < kept.count; i++) kiln_vector_push(&order, kept.items[i]);
  kiln_ints_t sizes = kiln_as_ints(kiln_vector_pick(r->scratch, x->type.dims, kept));
  return kiln_build_reshape(r->b, kiln_build_transpose(r->b, x, kiln_as_ints(order)),
                            kiln_as_ints(kiln_vector_insert(r->scratch, sizes, 0, count)));
}

static kiln_value_t *integer(kiln_builder_t *b, const kiln_value_t *like, int64_t value) {
  return kiln_build_int(b, like->type, value);
}

// Numbers the places in row-major order. An index out of bounds gets `nowhere`, their count.
static kiln_value_t *number_places(kiln_builder_t *b, const kiln_node_t *node,
                                   kiln_value_t *indices, int64_t nowhere) {
  kiln_type_t type = {KILN_S64, {1, indices->type.dims.items}};
  kiln_value_t *place = kiln_build_int(b, type, 0);
  kiln_value_t *is_inside = kiln_build_int(b, (kiln_type_t){KILN_PRED, type.dims}, 1);
  for (int64_t i = 0; i < kiln_value_dim(indices, 1); i++) {
    kiln_value_t *entry =
        kiln_build_reshape(b, kiln_build_slice_in_dim(b, indices, 1, i, 1), type.dims);
    entry = kiln_build_convert(b, entry, KILN_S64);
    kiln_value_t *count = integer(b, entry, place_count(node, (size_t)i));
    is_inside =
        both(b, is_inside,
             both(b, is(b, entry, KILN_GE, 0), kiln_build_compare(b, KILN_LT, entry, count)));
    place = plus(b, times(b, place, count), entry);
  }
  place = choose(b, is_inside, place, integer(b, place, nowhere));
  return kiln_build_convert(b, place, nowhere < INT32_MAX ? KILN_S32 : KILN_S64);
}

// The inverse, in which `nowhere` is out of bounds.
static kiln_value_t *find_indices(kiln_rebuilder_t *r, const kiln_node_t *node,
                                  kiln_value_t *place) {
  size_t count = kiln_node_ints(node, KILN_ATTR_INDEX_MAP).count;
  kiln_value_t **entries = KILN_NEW(r->scratch, kiln_value_t *, count);
  place = kiln_build_reshape(r->b, place, KILN_INTS(kiln_value_elements(place), 1));
  for (size_t i = count - 1; i > 0; i--) {
    kiln_value_t *size = integer(r->b, place, place_count(node, i));
    entries[i] = kiln_build_binary(r->b, KILN_OP_REMAINDER, place, size);
    place = over(r->b, place, size);
  }
  entries[0] = place;
  return kiln_build_concatenate(r->b, count, entries, 1);
}

static void sort_updates(kiln_rebuilder_t *r, kiln_value_t **places, kiln_value_t **updates) {
  kiln_builder_t *b = r->b;
  kiln_value_t *sorted[2];
  kiln_value_t *positions = kiln_build_iota(b, (kiln_type_t){KILN_S32, (*places)->type.dims}, 0);
  kiln_build_sort(b, KILN_LT, 2, (kiln_value_t *[]){*places, positions}, sorted);
  kiln_vector_t sizes = kiln_vector_copy(r->scratch, (*updates)->type.dims);
  sizes.items[0] = 1;
  const kiln_attr_t attrs[] = {
      kiln_attr_ints(KILN_ATTR_WINDOW_DIMS,
                     kiln_as_ints(kiln_vector_range(r->scratch, 1, sizes.count - 1))),
      KILN_ATTR_INT(KILN_ATTR_COLLAPSED_DIMS, 0), KILN_ATTR_INT(KILN_ATTR_INDEX_MAP, 0),
      KILN_ATTR_INT(KILN_ATTR_INDEX_VECTOR_DIM, 1),
      kiln_attr_ints(KILN_ATTR_SLICE_SIZES, kiln_as_ints(sizes))};
  *places = sorted[0];
  *updates = kiln_build_op(b, KILN_OP_GATHER, (*updates)->type, 2,
                           (kiln_value_t *[]){*updates, sorted[1]}, KILN_COUNTOF(attrs), attrs);
}

// Row i of the result is row i - distance, or `fill`.
static kiln_value_t *shifted(kiln_builder_t *b, kiln_value_t *x, int64_t distance, int64_t fill) {
  return kiln_build_pad_in_dim(b, x, kiln_build_int(b, kiln_scalar_type(x->type.dtype), fill), 0,
                               distance, -distance);
}

// The last update of each run becomes that of the whole run. The barrier stores each step.
static kiln_value_t *combine_runs(kiln_builder_t *b, kiln_op_t op, kiln_value_t *places,
                                  kiln_value_t *updates) {
  for (int64_t reach = 1; reach < kiln_value_elements(places); reach *= 2) {
    kiln_value_t *joins = kiln_build_compare(b, KILN_EQ, places, shifted(b, places, reach, -1));
    updates = choose(b, kiln_build_broadcast(b, joins, updates->type.dims, KILN_INTS(0)),
                     kiln_build_binary(b, op, shifted(b, updates, reach, 0), updates), updates);
    updates = kiln_build_op(b, KILN_OP_BARRIER, updates->type, 1, &updates, 0, NULL);
  }
  return updates;
}

void kiln_expand_long_scatter(kiln_rebuilder_t *r, const kiln_node_t *node) {
  kiln_builder_t *b = r->b;
  kiln_ints_t map = kiln_node_ints(node, KILN_ATTR_INDEX_MAP);
  kiln_ints_t window = kiln_node_ints(node, KILN_ATTR_WINDOW_DIMS);
  kiln_value_t *indices = kiln_mapped_operand(r, node, 1);
  int64_t count = kiln_value_elements(indices) / (int64_t)map.count, nowhere = 1;
  for (size_t i = 0; i < map.count; i++) nowhere *= place_count(node, i);
  if (map.count > 1)
    indices =
        flatten(r, indices, KILN_INTS(kiln_node_int(node, KILN_ATTR_INDEX_VECTOR_DIM)), count);
  indices = kiln_build_reshape(b, indices, KILN_INTS(count, (int64_t)map.count));
  kiln_value_t *places = number_places(b, node, indices, nowhere);
  kiln_value_t *updates = flatten(r, kiln_mapped_operand(r, node, 2), window, count);
  sort_updates(r, &places, &updates);
  kiln_op_t op = kiln_region_sole_op(node->regions[0]);
  if (op != KILN_OP_COUNT) updates = combine_runs(b, op, places, updates);
  kiln_value_t *is_last = kiln_build_compare(b, KILN_NE, places, shifted(b, places, -1, -1));
  indices = find_indices(r, node, choose(b, is_last, places, integer(b, places, nowhere)));
  const kiln_attr_t attrs[] = {
      kiln_attr_ints(KILN_ATTR_WINDOW_DIMS,
                     kiln_as_ints(kiln_vector_range(r->scratch, 1, window.count))),
      kiln_attr_ints(KILN_ATTR_COLLAPSED_DIMS, kiln_node_ints(node, KILN_ATTR_COLLAPSED_DIMS)),
      kiln_attr_ints(KILN_ATTR_INDEX_MAP, map), KILN_ATTR_INT(KILN_ATTR_INDEX_VECTOR_DIM, 1),
      KILN_ATTR_INT(KILN_ATTR_UNIQUE_INDICES, 1)};
  kiln_value_t *operands[] = {kiln_mapped_operand(r, node, 0), indices, updates}, *result;
  kiln_region_t *body = kiln_rebuild_region(r, node->regions[0]);
  kiln_build(b,
             &(kiln_node_spec_t){KILN_OP_SCATTER, 3, 1, 1, KILN_COUNTOF(attrs), operands,
                                 &node->results->type, &body, attrs},
             &result);
  kiln_map(r, node->results, result);
}

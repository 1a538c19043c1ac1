// Sort and top_k: generates the functions that the routines need, and the calls to them.
#include "routines/sort.h"

#include "lower/calls.h"
#include "lower/math/notation.h"
#include "lower/pointwise.h"
#include "lower/sort_keys.h"
#include "lower/sort_network.h"

static kiln_ssa_t load_element(kiln_ssa_builder_t *b, const kiln_node_t *node, size_t operand,
                               kiln_ssa_t position, int lanes) {
  kiln_dtype_t dtype = node->operands[operand]->type.dtype;
  kiln_ssa_address_t address = {
      .base = kiln_lower_buffer(b, operand), .index = position, .scale = kiln_dtype_bytes(dtype)};
  return kiln_lower_load(b, dtype, lanes, address);
}

static uint32_t generate_comparator(const kiln_caller_t *caller, const kiln_node_t *node) {
  kiln_ssa_builder_t *b = kiln_begin_callee(caller, "sort_comparator");
  kiln_ssa_t *parameters = KILN_NEW(kiln_ssa_scratch(b), kiln_ssa_t, 2 * node->operand_count);
  kiln_ssa_address_t field = {.base = kiln_lower_buffer(b, node->operand_count)};
  for (size_t side = 0; side < 2; side++) {
    field.offset = (int64_t)(offsetof(kiln_comparison_t, positions) + side * sizeof(int64_t));
    kiln_ssa_t position = kiln_lower_load(b, KILN_S64, 1, field);
    for (size_t i = 0; i < node->operand_count; i++) {
      parameters[2 * i + side] = load_element(b, node, i, position, 1);
    }
  }
  kiln_ssa_t is_before;
  kiln_lower_scalar_region(b, node->regions[0], parameters, &is_before);
  field.offset = offsetof(kiln_comparison_t, is_before);
  kiln_lower_store(b, KILN_PRED, field, is_before);
  return kiln_ssa_end_function(b);
}

// A signed integer in the total order of the float.
static kiln_ssa_t total_order(kiln_ssa_builder_t *b, kiln_ssa_t x) {
  kiln_ssa_t bits = as_bits(b, x);
  kiln_ssa_t reversed = kiln_ssa_binary_int(b, KILN_SSA_XOR, bits, ~sign_bit(b, bits));
  return kiln_ssa_select(b, is_less(b, bits, integer(b, bits, 0)), reversed, bits);
}

// A signed integer that orders as `<` does on the type.
static kiln_ssa_t signed_order(kiln_ssa_builder_t *b, kiln_dtype_t dtype, kiln_ssa_t x) {
  if (kiln_is_float(dtype)) {
    kiln_ssa_t zero = number(b, x, 0);
    return total_order(b, kiln_ssa_select(b, is_equal(b, x, zero), zero, x));
  }
  if (dtype == KILN_PRED) {
    return kiln_lower_pointwise(b, (kiln_pointwise_t){KILN_OP_CONVERT, KILN_S32, dtype, 0}, &x);
  }
  return kiln_is_signed(dtype) ? x : kiln_ssa_binary_int(b, KILN_SSA_XOR, x, sign_bit(b, x));
}

// Where the words of some neighbouring elements go.
typedef struct word_writer_t {
  kiln_ssa_builder_t *b;
  kiln_ssa_t position;
  int lanes;
  size_t next_buffer;
} word_writer_t;

static void write_word(word_writer_t *writer, kiln_ssa_t word) {
  kiln_ssa_address_t address = {.base = kiln_lower_buffer(writer->b, writer->next_buffer++),
                                .index = writer->position,
                                .scale = sizeof(int32_t)};
  word = kiln_ssa_cast(writer->b, KILN_SSA_CONVERT, KILN_SSA_I32, word);
  kiln_ssa_store(writer->b, address, kiln_ssa_splat(writer->b, word, writer->lanes));
}

static void write_key(word_writer_t *writer, kiln_ssa_t key, bool is_descending) {
  kiln_ssa_builder_t *b = writer->b;
  if (is_descending) key = kiln_ssa_not(b, key);
  if (is_wide(b, key)) {
    write_word(writer, shift_right(b, key, 32));
    key = kiln_ssa_binary_int(b, KILN_SSA_XOR, key, INT32_MIN);  // the low word is unsigned
  }
  write_word(writer, key);
}

// Without `keys`, the largest element comes first, as for top_k.
static void write_keys(word_writer_t *writer, const kiln_node_t *node,
                       const kiln_sort_keys_t *keys) {
  kiln_ssa_builder_t *b = writer->b;
  kiln_ssa_t *elements = KILN_NEW(kiln_ssa_scratch(b), kiln_ssa_t, 2 * node->operand_count);
  for (size_t i = 0; i < node->operand_count; i++) {
    elements[2 * i] = elements[2 * i + 1] =
        load_element(b, node, i, writer->position, writer->lanes);
  }
  if (!keys) {
    kiln_dtype_t dtype = node->operands[0]->type.dtype;
    kiln_ssa_t x = elements[0];
    write_key(writer, kiln_is_float(dtype) ? total_order(b, x) : signed_order(b, dtype, x), true);
    return;
  }
  kiln_ssa_t values[KILN_MAX_SORT_KEYS];
  kiln_lower_region_values(b, node->regions[0], elements, keys->count, keys->values, values);
  for (size_t i = 0; i < keys->count; i++) {
    write_key(writer, signed_order(b, keys->values[i]->type.dtype, values[i]),
              keys->is_descending[i]);
  }
}

static int widest_lane_bytes(const kiln_node_t *node) {
  int64_t bytes = 4;
  for (size_t i = 0; i < node->operand_count; i++) {
    bytes = kiln_max(bytes, kiln_dtype_bytes(node->operands[i]->type.dtype));
  }
  for (size_t i = 0; node->region_count && i < node->regions[0]->nodes.count; i++) {
    bytes =
        kiln_max(bytes, kiln_dtype_bytes(node->regions[0]->nodes.items[i]->results->type.dtype));
  }
  return (int)bytes;
}

// Whole vectors of elements, then single ones.
static uint32_t generate_keys(const kiln_caller_t *caller, const kiln_node_t *node,
                              const kiln_sort_keys_t *keys, int32_t *out_word_count) {
  kiln_ssa_builder_t *b = kiln_begin_callee(caller, "sort_keys");
  const int lanes[] = {kiln_ssa_module_of(b)->target->vector_bytes / widest_lane_bytes(node), 1};
  kiln_ssa_t position = kiln_ssa_parameter(b, KILN_SSA_BEGIN);
  kiln_ssa_t end = kiln_ssa_parameter(b, KILN_SSA_END);
  for (size_t i = 0; i < KILN_COUNTOF(lanes); i++) {
    kiln_ssa_begin_loop(b, 1, &position);
    kiln_ssa_exit_if(b, is_less(b, add_int(b, end, -lanes[i]), position));
    word_writer_t writer = {b, position, lanes[i], node->operand_count};
    write_keys(&writer, node, keys);
    *out_word_count = (int32_t)(writer.next_buffer - node->operand_count);
    kiln_ssa_end_loop(b, (kiln_ssa_t[]){add_int(b, position, lanes[i])});
  }
  return kiln_ssa_end_function(b);
}

static kiln_sort_t *describe(kiln_arena_t *arena, const kiln_node_t *node, size_t dimension) {
  kiln_ints_t dims = node->operands[0]->type.dims;
  kiln_sort_t *sort = kiln_arena_allocate(arena, 1, sizeof *sort + node->operand_count);
  sort->outer = kiln_ints_product((kiln_ints_t){dimension, dims.items});
  sort->length = dims.items[dimension];
  sort->inner = kiln_ints_product(dims) / (sort->outer * sort->length);
  sort->kept = kiln_value_dim(node->results, dimension);
  sort->operand_count = (int32_t)node->operand_count;
  for (size_t i = 0; i < node->operand_count; i++) {
    KILN_CHECK(arena, kiln_is_native(node->operands[i]->type.dtype));
    sort->element_bytes[i] = (uint8_t)kiln_dtype_bytes(node->operands[i]->type.dtype);
  }
  if (sort->length > UINT32_MAX) {
    kiln_node_fail(arena, node, KILN_UNIMPLEMENTED, "a row may have at most 2^32 - 1 elements");
  }
  return sort;
}

static void call(kiln_caller_t *caller, kiln_routine_id_t routine, const kiln_node_t *node,
                 kiln_sort_t *sort, uint32_t function, const kiln_ssa_t *pointers) {
  size_t count = 2 + node->operand_count + node->result_count;
  kiln_ssa_t *arguments = KILN_NEW(kiln_ssa_scratch(caller->b), kiln_ssa_t, count);
  arguments[0] = kiln_ssa_function(caller->b, function);
  arguments[1] = kiln_ssa_i64(caller->b, 0);
  if (sort->word_count > 0 && sort->length >= KILN_NETWORK_LEAST_ITEMS) {
    kiln_ssa_builder_t *b = kiln_begin_callee(caller, "sort_network");
    sort->network_columns = kiln_generate_sort_network(b);
    arguments[1] = kiln_ssa_function(caller->b, kiln_ssa_end_function(b));
  }
  for (size_t i = 2; i < count; i++) arguments[i] = pointers[i - 2];
  kiln_bytes_t descriptor = {sizeof *sort + node->operand_count, sort};
  kiln_call_routine(caller, routine, descriptor, count, arguments);
}

void kiln_lower_sort(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers) {
  if (kiln_type_elements(node->results->type) == 0) return;
  size_t dimension = (size_t)kiln_node_int(node, KILN_ATTR_DIMENSION);
  kiln_sort_t *sort = describe(kiln_ssa_scratch(caller->b), node, dimension);
  kiln_sort_keys_t keys = kiln_find_sort_keys(kiln_ssa_module_of(caller->b), node->regions[0]);
  uint32_t function = keys.count ? generate_keys(caller, node, &keys, &sort->word_count)
                                 : generate_comparator(caller, node);
  call(caller, KILN_ROUTINE_SORT, node, sort, function, pointers);
}

void kiln_lower_top_k(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers) {
  if (kiln_type_elements(node->results->type) == 0) return;
  size_t last = kiln_value_rank(node->results) - 1;
  kiln_sort_t *sort = describe(kiln_ssa_scratch(caller->b), node, last);
  uint32_t function = generate_keys(caller, node, NULL, &sort->word_count);
  call(caller, KILN_ROUTINE_TOP_K, node, sort, function, pointers);
}

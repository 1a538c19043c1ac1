// What programs with symbolic shapes need of calls, branches and custom calls.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "stablehlo/import.h"

// Calls can double a program's size at each level.
enum { MAX_INLINED_OPS = 1000000 };

static size_t count_ops(const kiln_mlir_region_t *region) {
  size_t count = region->op_count;
  for (size_t n = 0; n < region->op_count; n++) {
    const kiln_mlir_op_t *op = &region->ops[n];
    for (size_t i = 0; i < op->region_count; i++) count += count_ops(&op->regions[i]);
  }
  return count;
}

static const kiln_mlir_region_t *body_to_inline(const kiln_import_t *op, const char *name) {
  const kiln_mlir_region_t *body = kiln_function_source(op->importer, name)->regions;
  op->importer->inlined_ops += count_ops(body);
  if (op->importer->inlined_ops > MAX_INLINED_OPS) {
    kiln_bytecode_fail(op->code, KILN_INVALID_ARGUMENT,
                       "the program is too large with calls inlined: with symbolic shapes, the "
                       "limit is %d ops",
                       MAX_INLINED_OPS);
  }
  return body;
}

// Sizes reach a function as its arguments, so each call needs a copy of its own.
void kiln_import_inline_call(kiln_import_t *op, const char *name) {
  op->results = kiln_import_block(op->importer, body_to_inline(op, name), op->operands);
}

// The branches for other platforms may hold what only those can read.
void kiln_import_case(kiln_import_t *op) {
  kiln_ints_t index;
  size_t count = op->source->region_count;
  if (!op->importer->settles_shapes || op->operands.count != 1 || !count ||
      !kiln_try_known_ints(op->importer, op->operands.items[0], &index) || index.count != 1) {
    kiln_import_direct(op);
    return;
  }
  size_t branch = (size_t)index.items[0] < count ? (size_t)index.items[0] : count - 1;
  op->results =
      kiln_import_block(op->importer, &op->source->regions[branch], (kiln_value_list_t){0});
}

static kiln_mlir_entry_t *extra_attribute(const kiln_import_t *op, const char *name) {
  return kiln_dictionary_find(op->code, op->source->attributes, name);
}

size_t kiln_import_shape_operands(kiln_import_t *op) {
  kiln_mlir_entry_t *entry = extra_attribute(op, "indices_of_shape_operands");
  if (!entry) return 0;
  kiln_ints_t positions = kiln_decode_ints(op->code, entry);
  for (size_t i = positions.count; i-- > 0;) {
    kiln_import_require(op, (size_t)positions.items[i] + 1 == op->operands.count,
                        "the shapes of the results should be the last operands");
    kiln_settle_result(op, i, kiln_take_known_operand(op));
  }
  return positions.count;
}

// The message stands for the operands after the condition as {0}, {1} and so on.
static _Noreturn void fail_assertion(const kiln_import_t *op) {
  kiln_mlir_entry_t *entry = extra_attribute(op, "error_message");
  const char *at = entry ? kiln_decode_string(op->code, entry).data : "an assertion fails";
  kiln_text_t text = {.arena = op->code->scratch};
  while (*at) {
    char *end = NULL;
    size_t index = *at == '{' ? strtoul(at + 1, &end, 10) : 0;
    kiln_ints_t value;
    if (end && end > at + 1 && *end == '}' && index < op->operands.count - 1 &&
        kiln_try_known_ints(op->importer, op->operands.items[index + 1], &value) && value.count) {
      kiln_text_printf(&text, "%" PRId64, value.items[0]);
      at = end + 1;
    } else {
      kiln_text_append(&text, at++, 1);
    }
  }
  kiln_arena_fail(op->code->arena, KILN_INVALID_ARGUMENT,
                  "the shapes break a constraint of the exported program: %s",
                  kiln_text_string(&text));
}

static void import_assertion(kiln_import_t *op) {
  kiln_ints_t holds = kiln_known_operand(op, 0);
  if (holds.count != 1 || !holds.items[0]) fail_assertion(op);
}

static void import_top_k(kiln_import_t *op) {
  kiln_ints_t k = kiln_take_known_operand(op);
  kiln_import_require(op,
                      k.count == 1 && op->operands.count && kiln_value_rank(*op->operands.items),
                      "expected an array and a size");
  kiln_ints_t dims = op->operands.items[0]->type.dims;
  int64_t *sizes = KILN_COPY(op->code->scratch, int64_t, dims.items, dims.count);
  sizes[dims.count - 1] = k.items[0];
  for (size_t i = 0; i < 2; i++) kiln_settle_result(op, i, (kiln_ints_t){dims.count, sizes});
  op->op = KILN_OP_TOP_K;
  kiln_import_build(op);
}

static void import_random_bits(kiln_import_t *op) {
  kiln_settle_result(op, 1, kiln_take_known_operand(op));
  kiln_mlir_entry_t *algorithm = extra_attribute(op, "rng_algorithm");
  kiln_import_require(op, algorithm, "rng_algorithm is missing");
  kiln_import_set_int(op, KILN_ATTR_ALGORITHM, kiln_decode_int(op->code, algorithm));
  op->op = KILN_OP_RNG_BITS;
  kiln_import_build(op);
}

static void import_reduce_window(kiln_import_t *op) {
  static const kiln_key_t last_first[] = {KILN_ATTR_WINDOW_DILATIONS, KILN_ATTR_BASE_DILATIONS,
                                          KILN_ATTR_STRIDES, KILN_ATTR_WINDOW};
  kiln_import_set_padding(op, kiln_take_known_operand(op));
  for (size_t i = 0; i < KILN_COUNTOF(last_first); i++) {
    kiln_import_set_ints(op, last_first[i], kiln_take_known_operand(op));
  }
  const kiln_mlir_attr_t *called = kiln_decode_kind(
      op->code, kiln_import_property(op->code, op->source, "called_computations"), KILN_MLIR_ARRAY);
  kiln_import_require(op, called->child_count == 1, "expected one computation");
  const char *name = kiln_decode_string(op->code, called->children[0]).data;
  kiln_region_t *combiner = kiln_import_region(op->importer, body_to_inline(op, name));
  KILN_PUSH(op->code->scratch, &op->regions, combiner);
  op->op = KILN_OP_REDUCE_WINDOW;
  kiln_import_build(op);
}

bool kiln_import_symbolic_call(kiln_import_t *op, const char *target) {
  static const struct {
    const char *target;
    kiln_import_function_t *import;
  } rules[] = {{"shape_assertion", import_assertion},
               {"stablehlo.dynamic_reduce_window", import_reduce_window},
               {"stablehlo.dynamic_rng_bit_generator", import_random_bits},
               {"stablehlo.dynamic_top_k", import_top_k}};
  if (!op->importer->settles_shapes) return false;
  for (size_t i = 0; i < KILN_COUNTOF(rules); i++) {
    if (strcmp(rules[i].target, target) != 0) continue;
    op->attrs.count = 0;
    rules[i].import(op);
    return true;
  }
  return false;
}

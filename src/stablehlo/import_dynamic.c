// The rules of ops that take shapes as operands. Either the result's type says it all, or the
// operands have to be known while reading.
#include "stablehlo/import.h"

static bool is_open(const kiln_import_t *op) {
  return op->types.count == 1 && kiln_type_is_open(op->types.items[0]);
}

void kiln_import_shaped(kiln_import_t *op) {
  kiln_import_require(op, op->operands.count, "operands are missing");
  if (is_open(op)) kiln_settle_result(op, 0, kiln_known_operand(op, op->operands.count - 1));
  op->operands.count--;
  kiln_import_build(op);
}

void kiln_import_dynamic_pad(kiln_import_t *op) {
  kiln_import_set_ints(op, KILN_ATTR_INTERIOR, kiln_take_known_operand(op));
  kiln_import_set_ints(op, KILN_ATTR_HIGH, kiln_take_known_operand(op));
  kiln_import_set_ints(op, KILN_ATTR_LOW, kiln_take_known_operand(op));
  kiln_import_build(op);
}

void kiln_import_dynamic_gather(kiln_import_t *op) {
  kiln_import_set_ints(op, KILN_ATTR_SLICE_SIZES, kiln_take_known_operand(op));
  kiln_import_build(op);
}

void kiln_import_dynamic_convolution(kiln_import_t *op) {
  kiln_import_set_padding(op, kiln_take_known_operand(op));
  kiln_import_convolution_attrs(op);
  kiln_import_build(op);
}

enum { OPERAND, STARTS, LIMITS, STRIDES, SLICE_OPERANDS };

static void settle_slice(kiln_import_t *op, kiln_ints_t starts, kiln_ints_t strides) {
  kiln_ints_t limits = kiln_known_operand(op, LIMITS);
  kiln_import_require(op, limits.count == starts.count && strides.count == starts.count,
                      "starts, limits and strides differ in length");
  int64_t *sizes = KILN_NEW(op->code->scratch, int64_t, starts.count);
  for (size_t d = 0; d < starts.count; d++) {
    int64_t start = starts.items[d], limit = limits.items[d], stride = strides.items[d];
    kiln_import_require(op, start >= 0 && start <= limit && stride > 0, "the slice is not valid");
    sizes[d] = start == limit ? 0 : (limit - start - 1) / stride + 1;
  }
  kiln_settle_result(op, 0, (kiln_ints_t){starts.count, sizes});
}

// JAX writes a dynamic slice of symbolic size with limits of `starts + sizes`.
static void import_moving_slice(kiln_import_t *op, kiln_ints_t strides) {
  kiln_value_t *starts = op->operands.items[STARTS];
  const kiln_node_t *sum = op->operands.items[LIMITS]->node;
  kiln_ints_t sizes;
  bool is_window = sum && sum->op == KILN_OP_ADD && sum->operand_count == 2 &&
                   sum->operands[0] == starts &&
                   kiln_try_known_ints(op->importer, sum->operands[1], &sizes);
  for (size_t d = 0; d < strides.count; d++) is_window &= strides.items[d] == 1;
  if (!is_window) {
    kiln_bytecode_fail(op->code, KILN_UNIMPLEMENTED,
                       "the slice's size is not a constant, and dynamic shapes are not supported");
  }
  kiln_settle_result(op, 0, sizes);
  op->op = KILN_OP_DYNAMIC_SLICE;
  op->operands.count = 1;
  kiln_type_t item = {starts->type.dtype, KILN_INTS(1)};
  for (size_t d = 0; d < sizes.count; d++) {
    const kiln_attr_t attrs[] = {KILN_ATTR_INT(KILN_ATTR_STARTS, (int64_t)d),
                                 KILN_ATTR_INT(KILN_ATTR_STRIDES, 1)};
    kiln_value_t *start =
        kiln_build_op(op->b, KILN_OP_SLICE, item, 1, &starts, KILN_COUNTOF(attrs), attrs);
    KILN_PUSH(op->code->scratch, &op->operands, kiln_build_reshape(op->b, start, KILN_NO_INTS));
  }
  kiln_import_build(op);
}

void kiln_import_real_dynamic_slice(kiln_import_t *op) {
  kiln_import_require_operands(op, SLICE_OPERANDS);
  kiln_ints_t starts, strides = kiln_known_operand(op, STRIDES);
  if (!kiln_try_known_ints(op->importer, op->operands.items[STARTS], &starts)) {
    import_moving_slice(op, strides);
    return;
  }
  if (is_open(op)) settle_slice(op, starts, strides);
  kiln_import_set_ints(op, KILN_ATTR_STARTS, starts);
  kiln_import_set_ints(op, KILN_ATTR_STRIDES, strides);
  op->operands.count = 1;
  kiln_import_build(op);
}

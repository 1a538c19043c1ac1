// Closes the open sizes of an op's results. Its operands have none by then.
#include "graph/text.h"
#include "graph/verify.h"
#include "stablehlo/import.h"

static bool has_open_result(const kiln_import_t *op) {
  for (size_t i = 0; i < op->types.count; i++) {
    if (kiln_type_is_open(op->types.items[i])) return true;
  }
  return false;
}

void kiln_settle_result(kiln_import_t *op, size_t index, kiln_ints_t dims) {
  kiln_import_require(op, index < op->types.count, "results are missing");
  kiln_type_t *declared = &op->types.items[index], type = {declared->dtype, dims};
  const char *problem =
      kiln_type_fits(type, *declared) ? kiln_type_problem(type) : "is not of the declared shape";
  if (problem) {
    kiln_text_t text = {.arena = op->code->scratch};
    kiln_type_print(&text, type);
    kiln_bytecode_fail(op->code, KILN_INVALID_ARGUMENT, "the result %s %s", text.data, problem);
  }
  declared->dims.items = KILN_COPY(op->code->scratch, int64_t, dims.items, dims.count);
}

// Each open size is that of the same dimension of `model`.
static void settle_like(kiln_import_t *op, const kiln_value_t *model) {
  for (size_t i = 0; i < op->types.count; i++) {
    kiln_ints_t declared = op->types.items[i].dims;
    int64_t dims[KILN_MAX_RANK];
    for (size_t d = 0; d < declared.count; d++) {
      bool is_open = declared.items[d] == KILN_OPEN_DIM && d < kiln_value_rank(model);
      dims[d] = is_open ? kiln_value_dim(model, d) : declared.items[d];
    }
    kiln_settle_result(op, i, (kiln_ints_t){declared.count, dims});
  }
}

static const kiln_value_t *operand_of_highest_rank(const kiln_import_t *op) {
  const kiln_value_t *highest = op->operands.items[0];
  for (size_t i = 1; i < op->operands.count; i++) {
    const kiln_value_t *operand = op->operands.items[i];
    if (kiln_value_rank(operand) > kiln_value_rank(highest)) highest = operand;
  }
  return highest;
}

void kiln_settle_early(kiln_import_t *op) {
  kiln_import_function_t *rule = op->source->name->rule->import;
  bool keeps_sizes = rule == kiln_import_clamp || rule == kiln_import_map ||
                     (op->op != KILN_OP_COUNT && kiln_op_is(op->op, KILN_POINTWISE));
  if (keeps_sizes && op->operands.count && has_open_result(op)) {
    settle_like(op, operand_of_highest_rank(op));
  }
}

static kiln_ints_t attribute(const kiln_import_t *op, kiln_key_t key) {
  for (size_t i = 0; i < op->attrs.count; i++) {
    if (op->attrs.items[i].key == key) return op->attrs.items[i].ints;
  }
  return KILN_NO_INTS;
}

static size_t dimension_attribute(const kiln_import_t *op, kiln_key_t key) {
  kiln_ints_t ints = attribute(op, key);
  return ints.count == 1 ? (size_t)ints.items[0] : SIZE_MAX;
}

static void settle_concatenation(kiln_import_t *op) {
  size_t dimension = dimension_attribute(op, KILN_ATTR_DIMENSION);
  kiln_ints_t first = op->operands.items[0]->type.dims;
  int64_t total = 0;
  for (size_t i = 0; i < op->operands.count; i++) {
    const kiln_value_t *piece = op->operands.items[i];
    kiln_import_require(op, dimension < kiln_value_rank(piece), "the dimension is out of range");
    total = kiln_min(total + kiln_value_dim(piece, dimension), KILN_MAX_TENSOR_BYTES);
  }
  int64_t *dims = KILN_COPY(op->code->scratch, int64_t, first.items, first.count);
  dims[dimension] = total;
  kiln_settle_result(op, 0, (kiln_ints_t){first.count, dims});
}

// The sizes of a window and those of the indices, interleaved.
static void settle_gather(kiln_import_t *op) {
  size_t rank = kiln_import_require_operands(op, 2).dims.count;
  kiln_ints_t sizes = attribute(op, KILN_ATTR_SLICE_SIZES),
              indices = op->operands.items[1]->type.dims;
  int64_t *window = KILN_NEW(op->code->scratch, int64_t, sizes.count);
  int64_t *batch = KILN_NEW(op->code->scratch, int64_t, indices.count);
  size_t window_left = kiln_dims_except(sizes, attribute(op, KILN_ATTR_COLLAPSED_DIMS),
                                        attribute(op, KILN_ATTR_OPERAND_BATCHING_DIMS), window);
  size_t batch_left =
      kiln_dims_except(indices, attribute(op, KILN_ATTR_INDEX_VECTOR_DIM), KILN_NO_INTS, batch);
  int64_t dims[KILN_MAX_RANK];
  for (size_t d = rank; d-- > 0;) {
    bool is_window = kiln_ints_contain(attribute(op, KILN_ATTR_WINDOW_DIMS), (int64_t)d);
    kiln_import_require(op, is_window ? window_left : batch_left, "the result has the wrong rank");
    dims[d] = is_window ? window[--window_left] : batch[--batch_left];
  }
  kiln_settle_result(op, 0, (kiln_ints_t){rank, dims});
}

void kiln_settle_late(kiln_import_t *op) {
  if (!has_open_result(op)) return;
  kiln_import_require(op, op->operands.count, "the result's shape is not known");
  switch (op->op) {
    case KILN_OP_BARRIER:
    case KILN_OP_CASE:
    case KILN_OP_CHOLESKY:
    case KILN_OP_CONVOLUTION:
    case KILN_OP_DOT:
    case KILN_OP_DYNAMIC_UPDATE_SLICE:
    case KILN_OP_PAD:
    case KILN_OP_REDUCE:
    case KILN_OP_REDUCE_WINDOW:
    case KILN_OP_REVERSE:
    case KILN_OP_SCATTER:
    case KILN_OP_SELECT_AND_SCATTER:
    case KILN_OP_SORT:
    case KILN_OP_TRANSPOSE:
    case KILN_OP_TRIANGULAR_SOLVE:
    case KILN_OP_WHILE:
      return;  // for kiln_node_settle
    case KILN_OP_CONCATENATE:
      settle_concatenation(op);
      break;
    case KILN_OP_GATHER:
      settle_gather(op);
      break;
    case KILN_OP_CUSTOM_CALL:  // such as an annotation, which returns its operand
      if (op->operands.count == 1 && op->types.count == 1) settle_like(op, op->operands.items[0]);
      break;
    default:
      if (op->op == KILN_OP_FFT || op->op == KILN_OP_TOP_K || kiln_op_is(op->op, KILN_POINTWISE)) {
        settle_like(op, op->operands.items[0]);
      }
  }
  kiln_import_require(op, !has_open_result(op), "the result's shape is not known");
}

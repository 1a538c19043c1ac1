// The integers that shapes are computed from. They are worked out only when a rule asks, and the
// graph keeps their nodes: simplification folds those later.
#include "graph/verify.h"
#include "reference/evaluate.h"
#include "stablehlo/import.h"

enum { MAX_ELEMENTS = 2 * KILN_MAX_RANK, MAX_DEPTH = 256 };

typedef struct known_t {
  const void *elements;  // null if they cannot be known
} known_t;

static bool is_shape_arithmetic(const kiln_node_t *node) {
  if (!node || node->result_count != 1) return false;
  kiln_type_t type = node->results->type;
  if (!kiln_is_integer(type.dtype) && type.dtype != KILN_PRED) return false;
  if (kiln_type_problem(type) || kiln_type_elements(type) > MAX_ELEMENTS) return false;
  return kiln_op_is(node->op, KILN_POINTWISE) || node->op == KILN_OP_CONSTANT ||
         node->op == KILN_OP_RESHAPE || node->op == KILN_OP_BROADCAST ||
         node->op == KILN_OP_SLICE || node->op == KILN_OP_CONCATENATE;
}

static const void *find_elements(kiln_importer_t *importer, const kiln_value_t *value, int depth);

static const void *evaluate(kiln_importer_t *importer, kiln_node_t *node, int depth) {
  kiln_arena_t *scratch = importer->code->scratch;
  const void **operands = KILN_NEW(scratch, const void *, node->operand_count);
  for (size_t i = 0; i < node->operand_count; i++) {
    operands[i] = find_elements(importer, node->operands[i], depth + 1);
    if (!operands[i]) return NULL;
  }
  kiln_node_settle(importer->b.graph, node);
  void *elements = KILN_NEW(scratch, char, (size_t)kiln_type_bytes(node->results->type));
  kiln_evaluate_node(scratch, node, operands, &elements);
  return elements;
}

static const void *find_elements(kiln_importer_t *importer, const kiln_value_t *value, int depth) {
  if (depth > MAX_DEPTH || !is_shape_arithmetic(value->node)) return NULL;
  known_t *known = kiln_table_find(&importer->known, value->id, NULL, NULL);
  if (known) return known->elements;
  known = KILN_NEW(importer->code->scratch, known_t, 1);
  known->elements = evaluate(importer, value->node, depth);
  kiln_table_insert(importer->code->scratch, &importer->known, value->id, known);
  return known->elements;
}

bool kiln_try_known_ints(kiln_importer_t *importer, const kiln_value_t *value,
                         kiln_ints_t *out_ints) {
  const void *elements = find_elements(importer, value, 0);
  if (!elements) return false;
  kiln_bytes_t bytes = {(size_t)kiln_type_bytes(value->type), elements};
  *out_ints = kiln_elements_as_ints(importer->code, value->type, bytes);
  return true;
}

kiln_ints_t kiln_known_operand(const kiln_import_t *op, size_t index) {
  kiln_import_require(op, index < op->operands.count, "operands are missing");
  kiln_ints_t ints;
  if (!kiln_try_known_ints(op->importer, op->operands.items[index], &ints)) {
    kiln_bytecode_fail(op->code, KILN_UNIMPLEMENTED,
                       "operand %zu is not a constant, and dynamic shapes are not supported",
                       index);
  }
  return ints;
}

kiln_ints_t kiln_take_known_operand(kiln_import_t *op) {
  kiln_ints_t ints = kiln_known_operand(op, op->operands.count - 1);
  op->operands.count--;
  return ints;
}

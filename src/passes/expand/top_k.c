// top_k as the start of a stable sort, for GPUs.
#include "passes/expand/expand.h"

// Integers in the total order of the floats: a negative one has all but its sign inverted.
static kiln_value_t *build_keys(kiln_builder_t *b, kiln_value_t *x) {
  if (!kiln_is_float(x->type.dtype)) return x;
  if (x->type.dtype != KILN_F64) x = kiln_build_convert(b, x, KILN_F32);
  int bits = kiln_dtype_bits(x->type.dtype);
  x = kiln_build_bitcast(b, x, kiln_dtype_integer(true, bits));
  kiln_value_t *signs =
      kiln_build_binary(b, KILN_OP_SHIFT_RIGHT_ARITHMETIC, x, kiln_build_int(b, x->type, bits - 1));
  signs = kiln_build_binary(b, KILN_OP_SHIFT_RIGHT_LOGICAL, signs, kiln_build_int(b, x->type, 1));
  return kiln_build_binary(b, KILN_OP_XOR, x, signs);
}

void kiln_expand_top_k(kiln_rebuilder_t *r, const kiln_node_t *node) {
  enum { KEYS, VALUES, INDICES, COUNT };
  kiln_builder_t *b = r->b;
  kiln_value_t *x = kiln_mapped_operand(r, node, 0), *sorted[COUNT];
  int64_t last = (int64_t)kiln_value_rank(x) - 1;
  kiln_value_t *operands[COUNT] = {build_keys(b, x), x,
                                   kiln_build_iota(b, (kiln_type_t){KILN_S32, x->type.dims}, last)};
  kiln_build_sort(b, KILN_GT, COUNT, operands, sorted);
  int64_t k = kiln_value_dim(node->results, (size_t)last);
  for (size_t i = 0; i < 2; i++) {
    kiln_map(r, &node->results[i], kiln_build_slice_in_dim(b, sorted[VALUES + i], last, 0, k));
  }
}

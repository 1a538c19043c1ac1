// Cholesky factors and triangular solves, as loops over blocks. A trip takes off what the finished
// blocks contribute, in one matrix product, and then meets the same problem on its diagonal block.
// So the code is a loop over blocks around a loop over single rows, whatever the size.
//
// The loops work on the lower triangle. Real solves need none: they come down to `substitute` ops.
//
// Everything here works on a batch of matrices, [batch, rows, columns].
#include <math.h>

#include "graph/matrices.h"
#include "passes/expand/expand.h"

enum { BATCH, ROWS, COLUMNS, BLOCK_SIZE = 32 };
enum {
  MAX_SUBSTITUTED_SIZE = 512,  // so that a panel of the solution stays near the first-level cache
  MIN_TRANSPOSED_SIZE = 64,    // from which reading a matrix by rows repays a copy
};

static int64_t rows(const kiln_value_t *x) { return kiln_value_dim(x, ROWS); }
static int64_t columns(const kiln_value_t *x) { return kiln_value_dim(x, COLUMNS); }
static int64_t block_size(int64_t size) { return size > BLOCK_SIZE ? BLOCK_SIZE : 1; }

static kiln_value_t *transpose(kiln_builder_t *b, kiln_value_t *x) {
  return kiln_build_transpose(b, x, KILN_INTS(BATCH, COLUMNS, ROWS));
}

static kiln_value_t *reverse(kiln_builder_t *b, kiln_value_t *x, kiln_ints_t dimensions) {
  kiln_attr_t attr = kiln_attr_ints(KILN_ATTR_DIMENSIONS, dimensions);
  return kiln_build_op(b, KILN_OP_REVERSE, x->type, 1, &x, 1, &attr);
}

// x - left right
static kiln_value_t *subtract_product(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *left,
                                      kiln_value_t *right) {
  kiln_value_t *product = kiln_build_dot(b, left, right, KILN_INTS(BATCH), KILN_INTS(BATCH),
                                         KILN_INTS(COLUMNS), KILN_INTS(ROWS));
  return kiln_build_binary(b, KILN_OP_SUBTRACT, x, product);
}

static kiln_value_t *index_of(kiln_builder_t *b, int64_t value) {
  return kiln_build_int(b, kiln_scalar_type(KILN_S64), value);
}

// `size` rows or columns, from `start` on.
static kiln_value_t *take_band(kiln_builder_t *b, kiln_value_t *x, int dimension,
                               kiln_value_t *start, int64_t size) {
  kiln_value_t *zero = index_of(b, 0);
  kiln_value_t *starts[] = {zero, zero, zero};
  int64_t sizes[] = {kiln_value_dim(x, BATCH), rows(x), columns(x)};
  starts[dimension] = start;
  sizes[dimension] = size;
  return kiln_build_dynamic_slice(b, x, starts, (kiln_ints_t){KILN_COUNTOF(sizes), sizes});
}

static kiln_value_t *put_band(kiln_builder_t *b, kiln_value_t *x, int dimension,
                              kiln_value_t *start, kiln_value_t *band) {
  kiln_value_t *zero = index_of(b, 0);
  kiln_value_t *starts[] = {zero, zero, zero};
  starts[dimension] = start;
  return kiln_build_update(b, x, band, starts);
}

// Puts `value` wherever the row compares to `first_column` plus the column in this way.
static kiln_value_t *fill_where(kiln_builder_t *b, kiln_value_t *x, kiln_direction_t direction,
                                kiln_value_t *first_column, int64_t value) {
  kiln_type_t type = {KILN_S32, x->type.dims};
  kiln_value_t *first =
      kiln_build_fill(b, kiln_build_convert(b, first_column, KILN_S32), type.dims);
  kiln_value_t *column =
      kiln_build_binary(b, KILN_OP_ADD, kiln_build_iota(b, type, COLUMNS), first);
  kiln_value_t *mask = kiln_build_compare(b, direction, kiln_build_iota(b, type, ROWS), column);
  return kiln_build_select(b, mask, kiln_build_int(b, x->type, value), x);
}

// Adds or removes rows and columns at the end. Those come last in every loop, so nothing that is
// computed from the added zeros reaches the rest.
static kiln_value_t *resize(kiln_builder_t *b, kiln_value_t *x, int64_t row_count,
                            int64_t column_count) {
  if (row_count <= rows(x) && column_count <= columns(x)) {
    kiln_ints_t sizes = KILN_INTS(kiln_value_dim(x, BATCH), row_count, column_count);
    return kiln_build_slice(b, x, KILN_INTS(0, 0, 0), sizes, KILN_NO_INTS);
  }
  kiln_value_t *zero = kiln_build_int(b, kiln_scalar_type(x->type.dtype), 0);
  return kiln_build_pad(b, x, zero, KILN_INTS(0, 0, 0),
                        KILN_INTS(0, row_count - rows(x), column_count - columns(x)), KILN_NO_INTS);
}

// The x of a x = y, where a is zero above its diagonal.
static kiln_value_t *solve(kiln_builder_t *b, kiln_value_t *a, kiln_value_t *y) {
  int64_t size = rows(a);
  if (size == 1) {
    kiln_value_t *pivot = kiln_build_broadcast(b, a, y->type.dims, KILN_INTS(BATCH, ROWS, COLUMNS));
    return kiln_build_binary(b, KILN_OP_DIVIDE, y, pivot);
  }
  int64_t step = block_size(size);
  int64_t padded = kiln_round_up(size, step);
  a = resize(b, a, padded, padded);
  y = resize(b, y, padded, columns(y));
  kiln_value_t *x = kiln_build_int(b, y->type, 0);
  kiln_for_t loop = kiln_begin_for(b, padded, step, 1, &x);
  x = loop.carries[0];
  kiln_value_t *band = take_band(b, a, ROWS, loop.index, step);
  kiln_value_t *rest = subtract_product(b, take_band(b, y, ROWS, loop.index, step), band, x);
  kiln_value_t *solved = solve(b, take_band(b, band, COLUMNS, loop.index, step), rest);
  loop.carries[0] = put_band(b, x, ROWS, loop.index, solved);
  kiln_end_for(b, &loop);
  return resize(b, loop.carries[0], size, columns(y));
}

// The l of a = l adjoint(l). A pivot that is not positive makes the last one NaN, or is the last.
static kiln_value_t *factor(kiln_builder_t *b, kiln_value_t *a) {
  int64_t size = rows(a);
  if (size == 1) {
    kiln_value_t *pivot = kiln_build_convert(b, a, kiln_dtype_part(a->type.dtype));
    return kiln_build_convert(b, kiln_build_unary(b, KILN_OP_SQRT, pivot), a->type.dtype);
  }
  int64_t step = block_size(size);
  int64_t padded = kiln_round_up(size, step);
  a = resize(b, a, padded, padded);
  kiln_value_t *l = kiln_build_int(b, a->type, 0);
  kiln_for_t loop = kiln_begin_for(b, padded, step, 1, &l);
  l = loop.carries[0];
  kiln_value_t *done =
      transpose(b, kiln_build_conjugate(b, take_band(b, l, ROWS, loop.index, step)));
  kiln_value_t *panel = subtract_product(b, take_band(b, a, COLUMNS, loop.index, step), l, done);
  kiln_value_t *diagonal = factor(b, take_band(b, panel, ROWS, loop.index, step));
  panel = transpose(b, solve(b, kiln_build_conjugate(b, diagonal), transpose(b, panel)));
  panel = put_band(b, panel, ROWS, loop.index, diagonal);
  panel = fill_where(b, panel, KILN_LT, loop.index, 0);
  loop.carries[0] = put_band(b, l, COLUMNS, loop.index, panel);
  kiln_end_for(b, &loop);
  return resize(b, loop.carries[0], size, size);
}

// As in XLA, a matrix that is not positive definite gives nothing but NaN.
static kiln_value_t *spread_failure(kiln_builder_t *b, kiln_value_t *l) {
  kiln_value_t *last = kiln_build_slice(b, l, KILN_INTS(0, rows(l) - 1, rows(l) - 1),
                                        KILN_INTS(kiln_value_dim(l, BATCH), 1, 1), KILN_NO_INTS);
  kiln_value_t *failed = kiln_build_broadcast(b, kiln_build_compare(b, KILN_NE, last, last),
                                              l->type.dims, KILN_INTS(BATCH, ROWS, COLUMNS));
  return kiln_build_select(b, failed, kiln_build_float(b, l->type, NAN), l);
}

// Narrow floats compute in f32.
static kiln_value_t *load_operand(kiln_rebuilder_t *r, const kiln_node_t *node, size_t i,
                                  bool transposed) {
  kiln_value_t *x = kiln_mapped_operand(r, node, i);
  size_t batch_rank = kiln_value_rank(x) - 2;
  const int64_t *dims = x->type.dims.items;
  int64_t batch = kiln_ints_product((kiln_ints_t){batch_rank, dims});
  x = kiln_build_reshape(r->b, x, KILN_INTS(batch, dims[batch_rank], dims[batch_rank + 1]));
  if (kiln_dtype_bits(x->type.dtype) < 32) x = kiln_build_convert(r->b, x, KILN_F32);
  return transposed ? transpose(r->b, x) : x;
}

static void store_result(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_value_t *x,
                         bool transposed) {
  kiln_type_t type = node->results->type;
  x = kiln_build_convert(r->b, transposed ? transpose(r->b, x) : x, type.dtype);
  kiln_map(r, node->results, kiln_build_reshape(r->b, x, type.dims));
}

void kiln_expand_cholesky(kiln_rebuilder_t *r, const kiln_node_t *node) {
  bool is_upper = !kiln_node_int(node, KILN_ATTR_LOWER);
  kiln_value_t *l = factor(r->b, load_operand(r, node, 0, is_upper));
  store_result(r, node, spread_failure(r->b, l), is_upper);
}

static kiln_value_t *substitute(kiln_builder_t *b, kiln_solve_form_t form, kiln_value_t *a,
                                kiln_value_t *y) {
  if (form.transposes && rows(a) >= MIN_TRANSPOSED_SIZE &&
      (form.is_left ? columns(y) : rows(y)) >= MIN_TRANSPOSED_SIZE) {
    a = transpose(b, a);
    form.transposes = false;
  }
  kiln_value_t *operands[] = {a, y};
  const kiln_attr_t attrs[] = {
      KILN_ATTR_INT(KILN_ATTR_LEFT_SIDE, form.is_left),
      KILN_ATTR_INT(KILN_ATTR_LOWER, form.is_lower != form.transposes),
      KILN_ATTR_INT(KILN_ATTR_UNIT_DIAGONAL, form.has_unit_diagonal),
      KILN_ATTR_INT(KILN_ATTR_TRANSPOSE_A,
                    form.is_left == form.transposes ? KILN_TRANSPOSE : KILN_NO_TRANSPOSE)};
  return kiln_build_op(b, KILN_OP_SUBSTITUTE, y->type, 2, operands, KILN_COUNTOF(attrs), attrs);
}

// Half 0 or 1 of the rows or columns.
static kiln_value_t *half(kiln_builder_t *b, kiln_value_t *x, int dimension, int number) {
  int64_t size = kiln_value_dim(x, (size_t)dimension), middle = kiln_round_up(size / 2, BLOCK_SIZE);
  return kiln_build_slice_in_dim(b, x, dimension, number * middle, number ? size - middle : middle);
}

// Solves for the half that needs no other, and takes its share from the other in a matrix product.
static kiln_value_t *solve_by_halves(kiln_builder_t *b, kiln_solve_form_t form, kiln_value_t *a,
                                     kiln_value_t *y) {
  if (rows(a) <= MAX_SUBSTITUTED_SIZE) return substitute(b, form, a, y);
  int first = !form.is_lower, second = form.is_lower, unknowns = form.is_left ? ROWS : COLUMNS;
  int equations = form.transposes ? COLUMNS : ROWS, terms = form.transposes ? ROWS : COLUMNS;
  kiln_value_t *x[2], *early = half(b, a, equations, first), *late = half(b, a, equations, second);
  x[first] = solve_by_halves(b, form, half(b, early, terms, first), half(b, y, unknowns, first));
  kiln_value_t *corner = half(b, late, terms, first), *rest = half(b, y, unknowns, second);
  if (form.transposes == form.is_left) corner = transpose(b, corner);
  rest = form.is_left ? subtract_product(b, rest, corner, x[first])
                      : subtract_product(b, rest, x[first], corner);
  x[second] = solve_by_halves(b, form, half(b, late, terms, second), rest);
  return kiln_build_concatenate(b, 2, x, unknowns);
}

// Reversing an upper triangular matrix makes it lower triangular.
static void expand_solve_to_loops(kiln_rebuilder_t *r, const kiln_node_t *node,
                                  kiln_solve_form_t form) {
  kiln_builder_t *b = r->b;
  kiln_value_t *a = load_operand(r, node, 0, form.transposes);
  kiln_value_t *y = load_operand(r, node, 1, !form.is_left);
  if (kiln_node_int(node, KILN_ATTR_TRANSPOSE_A) == KILN_ADJOINT) a = kiln_build_conjugate(b, a);
  if (!form.is_lower) {
    a = reverse(b, a, KILN_INTS(ROWS, COLUMNS));
    y = reverse(b, y, KILN_INTS(ROWS));
  }
  a = fill_where(b, a, KILN_LT, index_of(b, 0), 0);
  if (form.has_unit_diagonal) a = fill_where(b, a, KILN_EQ, index_of(b, 0), 1);
  kiln_value_t *x = solve(b, a, y);
  store_result(r, node, form.is_lower ? x : reverse(b, x, KILN_INTS(ROWS)), !form.is_left);
}

void kiln_expand_triangular_solve(kiln_rebuilder_t *r, const kiln_node_t *node) {
  kiln_solve_form_t form = kiln_solve_form_of(node);
  if (kiln_is_complex(node->results->type.dtype) || r->old->is_for_gpu) {
    expand_solve_to_loops(r, node, form);
    return;
  }
  kiln_value_t *a = load_operand(r, node, 0, false), *y = load_operand(r, node, 1, false);
  store_result(r, node, solve_by_halves(r->b, form, a, y), false);
}

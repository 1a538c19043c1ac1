// Both halve the columns until they are a narrow panel, which a loop eliminates. Between the halves
// stand a triangular solve and a matrix product, which do most of the work.
//
// Everything here works on a batch of matrices, [batch, rows, columns].
#include "passes/factorizations.h"

#include "graph/matrices.h"
#include "passes/shapes.h"

enum { BATCH, ROWS, COLUMNS, RANK, PANEL_COLUMNS = 32, CHOLESKY_BLOCK = 128 };

// Rows count from 0. `pivots` and `order` are matrices of one row.
typedef struct lu_t {
  kiln_value_t *factors;
  kiln_value_t *pivots;  // the row that each step exchanged with its own
  kiln_value_t *order;   // where each row came from
} lu_t;

static int64_t rows(const kiln_value_t *x) { return kiln_value_dim(x, ROWS); }
static int64_t columns(const kiln_value_t *x) { return kiln_value_dim(x, COLUMNS); }

static kiln_value_t *as_batch(kiln_builder_t *b, kiln_value_t *x) {
  kiln_matrix_stack_t stack = kiln_matrix_stack_of(x);
  return kiln_build_reshape(b, x, KILN_INTS(stack.count, stack.rows, stack.columns));
}

static kiln_value_t *transpose(kiln_builder_t *b, kiln_value_t *x) {
  return kiln_build_transpose(b, x, KILN_INTS(BATCH, COLUMNS, ROWS));
}

static kiln_value_t *before(kiln_builder_t *b, kiln_value_t *x, int dimension, int64_t end) {
  return kiln_build_slice_in_dim(b, x, dimension, 0, end);
}

static kiln_value_t *from(kiln_builder_t *b, kiln_value_t *x, int dimension, int64_t start) {
  return kiln_build_slice_in_dim(b, x, dimension, start, kiln_value_dim(x, dimension) - start);
}

static kiln_value_t *join(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *y, int dimension) {
  return kiln_build_concatenate(b, 2, (kiln_value_t *[]){x, y}, dimension);
}

static kiln_value_t *constant_like(kiln_builder_t *b, const kiln_value_t *x, int64_t value) {
  return kiln_build_int(b, x->type, value);
}

static kiln_value_t *positions(kiln_builder_t *b, const kiln_value_t *x, int dimension) {
  return kiln_build_iota(b, (kiln_type_t){KILN_S32, x->type.dims}, dimension);
}

// Stretches a scalar, or matrices with sides of 1, to the shape of `x`.
static kiln_value_t *stretch(kiln_builder_t *b, kiln_value_t *small, const kiln_value_t *x) {
  return kiln_build_broadcast(
      b, small, x->type.dims,
      kiln_value_rank(small) ? KILN_INTS(BATCH, ROWS, COLUMNS) : KILN_NO_INTS);
}

// Where the position in `x` along a dimension compares so with `index`.
static kiln_value_t *where(kiln_builder_t *b, const kiln_value_t *x, int dimension,
                           kiln_direction_t direction, kiln_value_t *index) {
  return kiln_build_compare(b, direction, positions(b, x, dimension), stretch(b, index, x));
}

// Of each matrix, the rows or columns that its one row of `indices` lists.
static kiln_value_t *take(kiln_builder_t *b, kiln_value_t *x, int dimension,
                          kiln_value_t *indices) {
  int other = ROWS + COLUMNS - dimension;
  int64_t sizes[] = {1, 1, 1}, dims[] = {kiln_value_dim(x, BATCH), 0, 0};
  sizes[other] = dims[other] = kiln_value_dim(x, other);
  dims[dimension] = columns(indices);
  const kiln_attr_t attrs[] = {KILN_ATTR_INT(KILN_ATTR_WINDOW_DIMS, other),
                               KILN_ATTR_INT(KILN_ATTR_COLLAPSED_DIMS, dimension),
                               KILN_ATTR_INT(KILN_ATTR_OPERAND_BATCHING_DIMS, BATCH),
                               KILN_ATTR_INT(KILN_ATTR_INDICES_BATCHING_DIMS, BATCH),
                               KILN_ATTR_INT(KILN_ATTR_INDEX_MAP, dimension),
                               KILN_ATTR_INT(KILN_ATTR_INDEX_VECTOR_DIM, ROWS),
                               kiln_attr_ints(KILN_ATTR_SLICE_SIZES, (kiln_ints_t){RANK, sizes})};
  return kiln_build_op(b, KILN_OP_GATHER, (kiln_type_t){x->type.dtype, {RANK, dims}}, 2,
                       (kiln_value_t *[]){x, indices}, KILN_COUNTOF(attrs), attrs);
}

// The same row or column of every matrix.
static kiln_value_t *line(kiln_builder_t *b, kiln_value_t *x, int dimension, kiln_value_t *index) {
  kiln_value_t *zero = constant_like(b, index, 0), *starts[] = {zero, zero, zero};
  int64_t sizes[] = {kiln_value_dim(x, BATCH), rows(x), columns(x)};
  starts[dimension] = index;
  sizes[dimension] = 1;
  return kiln_build_dynamic_slice(b, x, starts, (kiln_ints_t){RANK, sizes});
}

// One element for each matrix.
static kiln_value_t *reduce(kiln_builder_t *b, kiln_op_t op, kiln_value_t *x, int64_t initial) {
  kiln_value_t *first = kiln_build_int(b, kiln_scalar_type(x->type.dtype), initial);
  kiln_value_t *total = kiln_build_reduce(b, op, x, first, KILN_INTS(ROWS, COLUMNS));
  return kiln_build_reshape(b, total, KILN_INTS(kiln_value_dim(x, BATCH), 1, 1));
}

// The first column in which `mask` holds, or `otherwise`.
static kiln_value_t *first_column(kiln_builder_t *b, kiln_value_t *mask, kiln_value_t *otherwise) {
  kiln_value_t *all = positions(b, mask, COLUMNS);
  kiln_value_t *marked = kiln_build_select(b, mask, all, constant_like(b, all, INT32_MAX));
  kiln_value_t *first = reduce(b, KILN_OP_MINIMUM, marked, INT32_MAX);
  kiln_value_t *is_absent =
      kiln_build_compare(b, KILN_EQ, first, constant_like(b, first, INT32_MAX));
  return kiln_build_select(b, is_absent, stretch(b, otherwise, first), first);
}

// As in LAPACK, a complex number counts as the sum of its parts' magnitudes.
static kiln_value_t *magnitude(kiln_builder_t *b, kiln_value_t *x) {
  if (!kiln_is_complex(x->type.dtype)) return kiln_build_unary(b, KILN_OP_ABS, x);
  kiln_value_t *real = magnitude(b, kiln_build_unary(b, KILN_OP_REAL, x));
  return kiln_build_binary(b, KILN_OP_ADD, real,
                           magnitude(b, kiln_build_unary(b, KILN_OP_IMAG, x)));
}

static kiln_value_t *find_pivot(kiln_builder_t *b, kiln_value_t *entries, kiln_value_t *step) {
  kiln_value_t *sizes = magnitude(b, entries);
  sizes = kiln_build_select(b, where(b, sizes, COLUMNS, KILN_GE, step), sizes,
                            constant_like(b, sizes, -1));
  kiln_value_t *largest = stretch(b, reduce(b, KILN_OP_MAXIMUM, sizes, -1), sizes);
  return first_column(b, kiln_build_compare(b, KILN_EQ, sizes, largest), step);
}

static kiln_value_t *exchange_columns(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *step,
                                      kiln_value_t *pivot) {
  kiln_value_t *own = stretch(b, line(b, x, COLUMNS, step), x);
  kiln_value_t *chosen = stretch(b, take(b, x, COLUMNS, pivot), x);
  return kiln_build_select(b, where(b, x, COLUMNS, KILN_EQ, step), chosen,
                           kiln_build_select(b, where(b, x, COLUMNS, KILN_EQ, pivot), own, x));
}

// One step on a transposed panel, whose pivot is in place. A zero pivot leaves its column zero.
static kiln_value_t *eliminate(kiln_builder_t *b, kiln_value_t *t, kiln_value_t *step) {
  kiln_value_t *entries = line(b, t, ROWS, step), *pivot = line(b, entries, COLUMNS, step);
  kiln_value_t *is_zero = kiln_build_compare(b, KILN_EQ, pivot, constant_like(b, pivot, 0));
  pivot = kiln_build_select(b, is_zero, constant_like(b, pivot, 1), pivot);
  kiln_value_t *multiples =
      stretch(b, kiln_build_binary(b, KILN_OP_DIVIDE, entries, stretch(b, pivot, entries)), t);
  kiln_value_t *share =
      kiln_build_binary(b, KILN_OP_MULTIPLY, multiples, stretch(b, line(b, t, COLUMNS, step), t));
  kiln_value_t *below = kiln_build_select(
      b, where(b, t, ROWS, KILN_GT, step), kiln_build_binary(b, KILN_OP_SUBTRACT, t, share),
      kiln_build_select(b, where(b, t, ROWS, KILN_EQ, step), multiples, t));
  return kiln_build_select(b, where(b, t, COLUMNS, KILN_GT, step), below, t);
}

// Works on the transpose, so that vectors run along the long side.
static lu_t factor_panel(kiln_builder_t *b, kiln_value_t *a) {
  enum { PANEL, PIVOTS, ORDER, CARRY_COUNT };
  int64_t batch = kiln_value_dim(a, BATCH);
  kiln_value_t *initial[] = {
      transpose(b, a),
      kiln_build_int(b, (kiln_type_t){KILN_S32, KILN_INTS(batch, 1, columns(a))}, 0),
      kiln_build_iota(b, (kiln_type_t){KILN_S32, KILN_INTS(batch, 1, rows(a))}, COLUMNS)};
  kiln_for_t loop = kiln_begin_for(b, columns(a), 1, CARRY_COUNT, initial);
  kiln_value_t **carries = loop.carries, *step = kiln_build_convert(b, loop.index, KILN_S32);
  kiln_value_t *pivot = find_pivot(b, line(b, carries[PANEL], ROWS, step), step);
  carries[PANEL] = eliminate(b, exchange_columns(b, carries[PANEL], step, pivot), step);
  carries[PIVOTS] = kiln_build_select(b, where(b, carries[PIVOTS], COLUMNS, KILN_EQ, step),
                                      stretch(b, pivot, carries[PIVOTS]), carries[PIVOTS]);
  carries[ORDER] = exchange_columns(b, carries[ORDER], step, pivot);
  kiln_end_for(b, &loop);
  return (lu_t){transpose(b, loop.carries[PANEL]), loop.carries[PIVOTS], loop.carries[ORDER]};
}

static kiln_value_t *solve_unit_lower(kiln_builder_t *b, kiln_value_t *l, kiln_value_t *y) {
  const kiln_attr_t attrs[] = {KILN_ATTR_INT(KILN_ATTR_LEFT_SIDE, true),
                               KILN_ATTR_INT(KILN_ATTR_LOWER, true),
                               KILN_ATTR_INT(KILN_ATTR_UNIT_DIAGONAL, true)};
  return kiln_build_op(b, KILN_OP_TRIANGULAR_SOLVE, y->type, 2, (kiln_value_t *[]){l, y},
                       KILN_COUNTOF(attrs), attrs);
}

static lu_t factor(kiln_builder_t *b, kiln_value_t *a) {
  int64_t steps = kiln_min(rows(a), columns(a));
  if (columns(a) == steps && steps <= PANEL_COLUMNS) return factor_panel(b, a);
  int64_t half = columns(a) > steps ? steps : kiln_round_up(steps / 2, PANEL_COLUMNS);
  lu_t left = factor(b, before(b, a, COLUMNS, half));
  kiln_value_t *right = take(b, from(b, a, COLUMNS, half), ROWS, left.order);
  kiln_value_t *corner = before(b, left.factors, ROWS, half);
  kiln_value_t *solved = solve_unit_lower(b, corner, before(b, right, ROWS, half));
  kiln_value_t *upper = join(b, corner, solved, COLUMNS);
  if (half == steps) return (lu_t){upper, left.pivots, left.order};

  kiln_value_t *multiples = from(b, left.factors, ROWS, half);
  kiln_value_t *share = kiln_build_dot(b, multiples, solved, KILN_INTS(BATCH), KILN_INTS(BATCH),
                                       KILN_INTS(COLUMNS), KILN_INTS(ROWS));
  lu_t rest = factor(b, kiln_build_binary(b, KILN_OP_SUBTRACT, from(b, right, ROWS, half), share));
  kiln_value_t *lower = join(b, take(b, multiples, ROWS, rest.order), rest.factors, COLUMNS);
  kiln_value_t *pivots =
      kiln_build_binary(b, KILN_OP_ADD, rest.pivots, constant_like(b, rest.pivots, half));
  kiln_value_t *order = take(b, from(b, left.order, COLUMNS, half), COLUMNS, rest.order);
  return (lu_t){join(b, upper, lower, ROWS), join(b, left.pivots, pivots, COLUMNS),
                join(b, before(b, left.order, COLUMNS, half), order, COLUMNS)};
}

static kiln_value_t *counted_from_one(kiln_builder_t *b, kiln_value_t *x, kiln_ints_t dims) {
  return kiln_build_reshape(b, kiln_build_binary(b, KILN_OP_ADD, x, constant_like(b, x, 1)), dims);
}

static kiln_value_t *in_triangle(kiln_builder_t *b, kiln_value_t *x, kiln_direction_t direction) {
  return kiln_build_compare(b, direction, positions(b, x, ROWS), positions(b, x, COLUMNS));
}

void kiln_build_lu(kiln_builder_t *b, kiln_value_t *a, kiln_value_t *out_results[3]) {
  lu_t lu = factor(b, as_batch(b, a));
  kiln_value_t *is_zero =
      kiln_build_compare(b, KILN_EQ, lu.factors, constant_like(b, lu.factors, 0));
  kiln_value_t *singular =
      first_column(b, kiln_build_binary(b, KILN_OP_AND, is_zero, in_triangle(b, is_zero, KILN_EQ)),
                   kiln_build_int(b, kiln_scalar_type(KILN_S32), -1));
  kiln_ints_t batch = {kiln_value_rank(a) - 2, a->type.dims.items};
  kiln_vector_t lists = kiln_vector_insert(b->graph->arena, batch, batch.count, columns(lu.pivots));
  out_results[0] = kiln_build_reshape(b, lu.factors, a->type.dims);
  out_results[1] = counted_from_one(b, lu.pivots, kiln_as_ints(lists));
  out_results[2] = counted_from_one(b, singular, batch);
}

// Reads and writes the lower triangle. A failure in any block reaches the last as NaN.
static kiln_value_t *cholesky(kiln_builder_t *b, kiln_value_t *a) {
  kiln_attr_t lower = KILN_ATTR_INT(KILN_ATTR_LOWER, true);
  if (rows(a) <= CHOLESKY_BLOCK)
    return kiln_build_op(b, KILN_OP_CHOLESKY, a->type, 1, &a, 1, &lower);
  int64_t half = kiln_round_up(rows(a) / 2, PANEL_COLUMNS);
  kiln_value_t *left = before(b, a, COLUMNS, half), *below = from(b, left, ROWS, half);
  kiln_value_t *corner = cholesky(b, before(b, left, ROWS, half));
  const kiln_attr_t attrs[] = {lower, KILN_ATTR_INT(KILN_ATTR_TRANSPOSE_A, KILN_ADJOINT)};
  below = kiln_build_op(b, KILN_OP_TRIANGULAR_SOLVE, below->type, 2,
                        (kiln_value_t *[]){corner, below}, KILN_COUNTOF(attrs), attrs);
  kiln_value_t *share = kiln_build_dot(b, below, kiln_build_conjugate(b, below), KILN_INTS(BATCH),
                                       KILN_INTS(BATCH), KILN_INTS(COLUMNS), KILN_INTS(COLUMNS));
  kiln_value_t *right = from(b, a, COLUMNS, half);
  kiln_value_t *rest = kiln_build_binary(b, KILN_OP_SUBTRACT, from(b, right, ROWS, half), share);
  return join(b, join(b, corner, before(b, right, ROWS, half), COLUMNS),
              join(b, below, cholesky(b, rest), COLUMNS), ROWS);
}

// A matrix that is not positive definite gives a last pivot of NaN or zero.
void kiln_build_potrf(kiln_builder_t *b, kiln_value_t *a, bool is_lower,
                      kiln_value_t *out_results[2]) {
  kiln_value_t *x = as_batch(b, a);
  kiln_value_t *l = is_lower ? cholesky(b, x) : transpose(b, cholesky(b, transpose(b, x)));
  kiln_value_t *last = magnitude(b, from(b, from(b, l, ROWS, rows(l) - 1), COLUMNS, rows(l) - 1));
  kiln_value_t *is_positive = kiln_build_compare(b, KILN_GT, last, constant_like(b, last, 0));
  kiln_value_t *info =
      kiln_build_convert(b, kiln_build_unary(b, KILN_OP_NOT, is_positive), KILN_S32);
  l = kiln_build_select(b, in_triangle(b, l, is_lower ? KILN_GE : KILN_LE), l, x);
  out_results[0] = kiln_build_reshape(b, l, a->type.dims);
  out_results[1] =
      kiln_build_reshape(b, info, (kiln_ints_t){kiln_value_rank(a) - 2, a->type.dims.items});
}

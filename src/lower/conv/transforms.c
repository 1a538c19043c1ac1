// Winograd's transforms, with channels across the lanes. They come from evaluating polynomials at
// 0, at pairs of opposite points, and at infinity, and each pair shares its even and its odd terms.
#include "lower/conv/emit.h"

enum { MAX_SIDE = 6, TAPS = 3 };

// A row for each point.
typedef struct matrix_t {
  int rows, columns;
  double at[MAX_SIDE][MAX_SIDE];
} matrix_t;

// The usual 1 and 2 would give twice the typical error of these, and five times the largest.
static const double points_of_4[] = {0, 0.75, -0.75, 1.5, -1.5}, points_of_2[] = {0, 1, -1};

// The coefficients of the product of x - point, over all points but `skipped`, into zeros.
static void expand_roots(const double *points, int count, int skipped, double *coefficients) {
  coefficients[0] = 1;
  for (int i = 0; i < count; i++) {
    for (int j = count; i != skipped && j >= 0; j--) {
      coefficients[j] = (j ? coefficients[j - 1] : 0) - points[i] * coefficients[j];
    }
  }
}

static matrix_t matrix_of(const kiln_conv_transform_t *t) {
  const double *points = t->side == 4 ? points_of_4 : points_of_2;
  int count = t->side == 4 ? KILN_COUNTOF(points_of_4) : KILN_COUNTOF(points_of_2);
  matrix_t m = {.rows = count + 1, .columns = count + 1};
  if (t->role == KILN_WINOGRAD_INPUT) {
    for (int i = 0; i <= count; i++) expand_roots(points, count, i, m.at[i]);
    return m;
  }
  m.columns = t->role == KILN_WINOGRAD_FILTER ? TAPS : (int)t->side;
  for (int i = 0; i < count; i++) {
    m.at[i][0] = 1;
    for (int j = 0; t->role == KILN_WINOGRAD_FILTER && j < count; j++) {
      if (j != i) m.at[i][0] /= points[i] - points[j];
    }
    for (int j = 1; j < m.columns; j++) m.at[i][j] = m.at[i][j - 1] * points[i];
  }
  m.at[count][m.columns - 1] = 1;
  return m;
}

// The sum may be absent.
static kiln_ssa_t add_term(kiln_ssa_builder_t *b, kiln_ssa_t sum, double factor, kiln_ssa_t x) {
  if (factor == 0) return sum;
  if (factor == 1) return sum ? kiln_ssa_binary(b, KILN_SSA_ADD, sum, x) : x;
  if (factor == -1 && sum) return kiln_ssa_binary(b, KILN_SSA_SUBTRACT, sum, x);
  kiln_ssa_t size =
      kiln_ssa_float(b, kiln_ssa_type_of(b, x).kind, sum && factor < 0 ? -factor : factor);
  if (!sum) return kiln_ssa_binary(b, KILN_SSA_MULTIPLY, x, size);
  return kiln_ssa_ternary(b, factor < 0 ? KILN_SSA_FNMA : KILN_SSA_FMA, x, size, sum);
}

// Of every `step`th term from `first` on. Those with a factor of 1 come first, to save a product.
static kiln_ssa_t combine(kiln_ssa_builder_t *b, const double *factors, const kiln_ssa_t *x,
                          int first, int step, int count, double divisor) {
  kiln_ssa_t sum = KILN_SSA_NONE;
  for (int pass = 0; pass < 2; pass++) {
    for (int j = first; j < count; j += step) {
      if ((factors[j] != divisor) == pass) sum = add_term(b, sum, factors[j] / divisor, x[j]);
    }
  }
  return sum;
}

static void multiply(kiln_ssa_builder_t *b, const matrix_t *m, const kiln_ssa_t *x, kiln_ssa_t *y) {
  y[0] = combine(b, m->at[0], x, 0, 1, m->columns, 1);
  for (int i = 1; i + 1 < m->rows; i += 2) {
    double odd_factor = m->at[i][m->columns > 3 && m->at[i][3] != 0 ? 3 : 1];
    kiln_ssa_t even = combine(b, m->at[i], x, 0, 2, m->columns, 1);
    kiln_ssa_t odd = combine(b, m->at[i], x, 1, 2, m->columns, odd_factor);
    y[i] = add_term(b, even, odd_factor, odd);
    y[i + 1] = add_term(b, even, -odd_factor, odd);
  }
  y[m->rows - 1] = combine(b, m->at[m->rows - 1], x, 0, 1, m->columns, 1);
}

static void multiply_transposed(kiln_ssa_builder_t *b, const matrix_t *m, const kiln_ssa_t *x,
                                kiln_ssa_t *y) {
  for (int j = 0; j < m->columns; j++) {
    double factors[MAX_SIDE] = {0};
    kiln_ssa_t terms[MAX_SIDE] = {0};
    for (int i = 0; i < m->rows; i++) {
      bool begins_pair = i % 2 == 1 && i + 1 < m->rows;
      factors[i] = m->at[i][j];
      terms[i] = begins_pair ? add_term(b, x[i], j % 2 ? -1 : 1, x[i + 1]) : x[i];
      i += begins_pair;
    }
    y[j] = combine(b, factors, terms, 0, 1, m->rows, 1);
  }
}

typedef struct square_t {
  const kiln_conv_emitter_t *e;
  const kiln_conv_transform_t *t;
  matrix_t matrix;
  kiln_ssa_t line, planes;  // the square's entries in the table, and its row in the first plane
  kiln_ssa_t column;
  int64_t columns;
} square_t;

static kiln_ssa_address_t address_of(const square_t *s, bool in_planes, int element) {
  const kiln_conv_emitter_t *e = s->e;
  if (in_planes) {
    return kiln_conv_address(e, s->planes, s->column, element * s->t->plane_stride,
                             s->t->is_result ? s->columns : e->vector.lanes);
  }
  kiln_ssa_t pointer =
      kiln_conv_entry(e, s->line, KILN_SSA_NONE, (int64_t)element * KILN_WINOGRAD_TABLE_TILES);
  kiln_ssa_t column = kiln_ssa_binary(e->ssa, KILN_SSA_ADD, s->column, KILN_CONV_FIELD(e, offset));
  return kiln_conv_address(e, pointer, column, 0, s->columns);
}

// Any term that is not finite makes x - x NaN.
static void check_finite(const kiln_conv_emitter_t *e, kiln_ssa_t total) {
  kiln_ssa_builder_t *b = e->ssa;
  kiln_ssa_t zero = kiln_ssa_binary(b, KILN_SSA_SUBTRACT, total, total);
  kiln_ssa_t is_nan = kiln_ssa_compare(b, KILN_SSA_NE, zero, zero);
  if (e->vector.lanes > 1) is_nan = kiln_ssa_unary(b, KILN_SSA_ANY, is_nan);
  kiln_ssa_begin_if(b, is_nan, true);
  kiln_ssa_address_t flag = {.base = kiln_ssa_parameter(b, KILN_SSA_BUFFERS),
                             .offset = offsetof(kiln_conv_block_t, is_not_finite)};
  kiln_ssa_store(b, flag, kiln_ssa_i64(b, 1));
  kiln_ssa_end_if(b, 0, NULL, NULL, NULL);
}

static void transform_square(const square_t *s) {
  const kiln_conv_emitter_t *e = s->e;
  bool is_result = s->t->is_result;
  int from = is_result ? s->matrix.rows : s->matrix.columns;
  int to = is_result ? s->matrix.columns : s->matrix.rows;
  kiln_ssa_t x[MAX_SIDE] = {0}, y[MAX_SIDE] = {0}, halfway[MAX_SIDE][MAX_SIDE] = {0};
  for (int j = 0; j < from; j++) {
    for (int i = 0; i < from; i++) {
      x[i] = kiln_ssa_load(e->ssa, e->vector, address_of(s, is_result, i * from + j));
    }
    (is_result ? multiply_transposed : multiply)(e->ssa, &s->matrix, x, y);
    for (int i = 0; i < to; i++) halfway[i][j] = y[i];
  }
  kiln_ssa_t total = KILN_SSA_NONE;
  for (int i = 0; i < to; i++) {
    (is_result ? multiply_transposed : multiply)(e->ssa, &s->matrix, halfway[i], y);
    kiln_ssa_address_t addresses[MAX_SIDE];
    kiln_ssa_t row_total = KILN_SSA_NONE;
    for (int j = 0; j < to; j++) {
      addresses[j] = address_of(s, !is_result, i * to + j);
      if (is_result) row_total = add_term(e->ssa, row_total, 1, y[j]);
    }
    if (is_result) total = add_term(e->ssa, total, 1, row_total);
    kiln_conv_store_all(e, s->t->may_add, to, addresses, y);
  }
  if (is_result) check_finite(e, total);
}

void kiln_conv_emit_transform(const kiln_conv_emitter_t *e, const kiln_conv_transform_t *t) {
  kiln_ssa_builder_t *b = e->ssa;
  square_t s = {.e = e, .t = t, .matrix = matrix_of(t)};
  kiln_ssa_t planes = t->is_result ? KILN_CONV_FIELD(e, source) : KILN_CONV_FIELD(e, target);
  kiln_ssa_t row = kiln_ssa_begin_for(b, kiln_ssa_i64(b, 0), KILN_CONV_FIELD(e, rows), 1, 0, NULL);
  s.line = kiln_ssa_binary(b, KILN_SSA_ADD, KILN_CONV_FIELD(e, table),
                           kiln_ssa_binary_int(b, KILN_SSA_MULTIPLY, row, sizeof(char *)));
  s.planes = kiln_conv_advance(e, planes, row, t->row_stride);
  kiln_gemm_walk_t w =
      kiln_conv_walk(e, KILN_CONV_FIELD(e, columns), t->total_columns, e->vector.lanes);
  while (kiln_gemm_step(&w)) {
    s.column = w.at;
    s.columns = w.size;
    transform_square(&s);
  }
  kiln_ssa_end_for(b, NULL);
}

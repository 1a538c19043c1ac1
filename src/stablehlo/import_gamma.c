// lgamma and digamma, for which JAX 0.12.2 and later call handlers in jaxlib. As pointwise ops they
// fuse, and run on GPUs and without Python. The work is in f64, which absorbs their cancellations.
#include <math.h>
#include <string.h>

#include "stablehlo/gamma_coefficients.h"
#include "stablehlo/import.h"

enum { FAR = 6 };  // where the asymptotic series start

typedef struct formula_t {
  kiln_builder_t *b;
  kiln_type_t type;
  bool is_wide;  // the result is f64, and needs the long polynomials
} formula_t;

// Shorthand for functions that have a formula `f`.
#define NUMBER(x) kiln_build_float(f->b, f->type, x)
#define APPLY(op, x) kiln_build_unary(f->b, KILN_OP_##op, x)
#define ADD(x, y) kiln_build_binary(f->b, KILN_OP_ADD, x, y)
#define SUB(x, y) kiln_build_binary(f->b, KILN_OP_SUBTRACT, x, y)
#define MUL(x, y) kiln_build_binary(f->b, KILN_OP_MULTIPLY, x, y)
#define DIV(x, y) kiln_build_binary(f->b, KILN_OP_DIVIDE, x, y)
#define IS(x, direction, bound) kiln_build_compare(f->b, KILN_##direction, x, NUMBER(bound))
#define SELECT(condition, x, y) kiln_build_select(f->b, condition, x, y)

static kiln_value_t *polynomial(const formula_t *f, const kiln_series_t *both, kiln_value_t *x) {
  const kiln_series_t *series = &both[f->is_wide];
  kiln_value_t *sum = NUMBER(series->terms[series->count - 1]);
  for (int i = series->count - 2; i >= 0; i--) sum = ADD(MUL(sum, x), NUMBER(series->terms[i]));
  return sum;
}

// Pi times the distance to the nearest integer, which is exact however large x is.
static kiln_value_t *reduced_angle(const formula_t *f, kiln_value_t *x) {
  return MUL(SUB(x, APPLY(ROUND_EVEN, x)), NUMBER(M_PI));
}

// For x = n + y >= -1/2, gamma(x) is gamma(2 + y) times or over the factors between the two.
static kiln_value_t *lgamma_unreflected(const formula_t *f, kiln_value_t *x) {
  kiln_value_t *n = APPLY(ROUND_EVEN, x), *y = SUB(x, n), *is_far = IS(x, GE, FAR);
  kiln_value_t *is_below = IS(n, LT, 2), *one = NUMBER(1);
  kiln_value_t *factors = SELECT(is_below, x, one);
  factors = SELECT(IS(n, LT, 1), MUL(APPLY(ABS, x), ADD(x, one)), factors);
  for (int k = 2; k < FAR; k++) {
    factors = SELECT(IS(n, GT, k), MUL(factors, ADD(y, NUMBER(k))), factors);
  }
  kiln_value_t *logarithm = APPLY(LOG, SELECT(is_far, x, factors));
  kiln_value_t *near = ADD(MUL(y, polynomial(f, kiln_lgamma_near_series, y)),
                           SELECT(is_below, APPLY(NEGATE, logarithm), logarithm));
  kiln_value_t *r = DIV(one, x);
  kiln_value_t *rest = ADD(MUL(r, polynomial(f, kiln_lgamma_far_series, MUL(r, r))),
                           NUMBER(0.4189385332046727418));  // (log(2 pi) - 1) / 2
  return SELECT(is_far, ADD(MUL(SUB(x, NUMBER(0.5)), SUB(logarithm, one)), rest), near);
}

static kiln_value_t *build_lgamma(const formula_t *f, kiln_value_t *x) {
  kiln_value_t *reflects = IS(x, LT, -0.5);
  kiln_value_t *direct = lgamma_unreflected(f, SELECT(reflects, APPLY(NEGATE, x), x));
  kiln_value_t *sine = APPLY(SIN, reduced_angle(f, x));
  kiln_value_t *logarithm = APPLY(LOG, APPLY(ABS, MUL(MUL(x, sine), NUMBER(M_1_PI))));
  kiln_value_t *reflected = APPLY(NEGATE, ADD(logarithm, direct));
  kiln_value_t *is_pole = kiln_build_compare(f->b, KILN_EQ, x, APPLY(FLOOR, x));
  return SELECT(reflects, SELECT(is_pole, NUMBER(INFINITY), reflected), direct);
}

// For x = n + y >= 0, digamma(x) is digamma(1 + y) and the reciprocals between the two. Their sum
// is kept as a fraction, so that there is one division.
static kiln_value_t *digamma_unreflected(const formula_t *f, kiln_value_t *x) {
  kiln_value_t *n = APPLY(FLOOR, x), *y = SUB(x, n), *is_far = IS(x, GE, FAR);
  kiln_value_t *is_below = IS(n, LT, 1), *one = NUMBER(1);
  kiln_value_t *top = SELECT(is_below, NUMBER(-1), NUMBER(0)), *bottom = SELECT(is_below, x, one);
  for (int k = 1; k < FAR - 1; k++) {
    kiln_value_t *counts = IS(n, GT, k), *term = ADD(y, NUMBER(k));
    top = SELECT(counts, ADD(MUL(top, term), bottom), top);
    bottom = SELECT(counts, MUL(bottom, term), bottom);
  }
  kiln_value_t *r = DIV(SELECT(is_far, one, top), SELECT(is_far, x, bottom));
  const double *root = kiln_digamma_root_parts[f->is_wide].terms;
  kiln_value_t *from_root = SUB(SUB(y, NUMBER(root[0] - 1)), NUMBER(root[1]));
  kiln_value_t *slope = polynomial(f, kiln_digamma_near_series, SUB(y, NUMBER(0.5)));
  kiln_value_t *rest = ADD(MUL(r, polynomial(f, kiln_digamma_far_series, MUL(r, r))), NUMBER(0.5));
  return SELECT(is_far, SUB(APPLY(LOG, x), MUL(r, rest)), ADD(MUL(from_root, slope), r));
}

static kiln_value_t *build_digamma(const formula_t *f, kiln_value_t *x) {
  kiln_value_t *reflects = IS(x, LT, 0), *angle = reduced_angle(f, x);
  kiln_value_t *direct = digamma_unreflected(f, SELECT(reflects, SUB(NUMBER(1), x), x));
  kiln_value_t *reflected = SUB(direct, DIV(NUMBER(M_PI), APPLY(TAN, angle)));
  return SELECT(reflects, SELECT(IS(angle, EQ, 0), NUMBER(NAN), reflected), direct);
}

bool kiln_import_gamma(kiln_import_t *op, const char *target) {
  bool is_lgamma = strcmp(target, "cpu_lgamma_ffi") == 0;
  if (!is_lgamma && strcmp(target, "cpu_digamma_ffi") != 0) return false;
  kiln_type_t type = kiln_import_require_operands(op, 1);
  kiln_value_t *x = op->operands.items[0];
  kiln_import_require(op, kiln_is_float(type.dtype) && kiln_type_equal(type, x->type),
                      "a gamma function takes real floats, and gives the same type");
  x = kiln_build_convert(op->b, x, KILN_F64);
  const formula_t f = {op->b, x->type, type.dtype == KILN_F64};
  kiln_value_t *y = is_lgamma ? build_lgamma(&f, x) : build_digamma(&f, x);
  kiln_import_add_result(op, kiln_build_convert(op->b, y, type.dtype));
  return true;
}

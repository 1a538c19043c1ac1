// libxsmm: a kernel generated for one small shape, and called directly. It has no threads of its
// own, so Kiln's share a batch.
#include <stdlib.h>

#include "base/library.h"
#include "cli/gemm/provider.h"
#include "runtime/pool.h"

enum { MOST_PRODUCTS = 128 * 128 * 128, FLOPS_PER_TASK = 1 << 18 };
enum { TRANSPOSES_A = 1, TRANSPOSES_B = 2, OVERWRITES_C = 4 };

typedef struct shape_t {
  int m, n, k, leads[KILN_OPERAND_COUNT];
  int types[KILN_OPERAND_COUNT + 1];  // the last is of sums; 0 is f64, and 1 is f32
} shape_t;

typedef struct parameters_t {
  void *unused[4];
  void *operands[KILN_OPERAND_COUNT][6];  // the first of each is its matrix
} parameters_t;

typedef void (*kernel_t)(const volatile parameters_t *);
typedef void (*old_kernel_t)(const void *a, const void *b, void *c);

typedef struct state_t {
  kernel_t kernel;
  old_kernel_t old_kernel;
  int operands[KILN_OPERAND_COUNT];  // by position
} state_t;

// Version 2 has the first, and version 1 the others, by type.
static struct libxsmm_t {
  kernel_t (*dispatch)(shape_t, unsigned flags, unsigned prefetch);
  old_kernel_t (*old_dispatch[2])(int m, int n, int k, const int *, const int *, const int *,
                                  const void *alpha, const void *beta, const int *flags,
                                  const int *prefetch);
} libxsmm;

static kiln_status_t load(int thread_count) {
  (void)thread_count;
  static const kiln_library_t library = {"libxsmm",
                                         "comparing with it",
                                         "a shared build such as conda-forge's",
                                         {"libxsmm.so.2", "libxsmm.so.1"}};
  static const kiln_symbol_t symbols[] = {
      {"libxsmm_dispatch_gemm", offsetof(struct libxsmm_t, dispatch)},
      {"libxsmm_dmmdispatch", offsetof(struct libxsmm_t, old_dispatch[0])},
      {"libxsmm_smmdispatch", offsetof(struct libxsmm_t, old_dispatch[1])}};
  kiln_status_free(kiln_library_load(&library, symbols, 1, &libxsmm, NULL));
  return libxsmm.dispatch ? KILN_OK : kiln_library_load(&library, symbols + 1, 2, &libxsmm, NULL);
}

static void dispatch(shape_t s, int flags, state_t *state) {
  if (libxsmm.dispatch) {
    state->kernel = libxsmm.dispatch(s, (unsigned)flags, 0);
    return;
  }
  bool adds = !(flags & OVERWRITES_C);
  const void *beta = s.types[0] ? (const void *)&(float){adds} : &(double){adds};
  flags &= ~OVERWRITES_C;
  state->old_kernel = libxsmm.old_dispatch[s.types[0]](s.m, s.n, s.k, &s.leads[0], &s.leads[1],
                                                       &s.leads[2], NULL, beta, &flags, &(int){0});
}

// It writes by columns, so for a result by rows it computes c' = b' a'.
static kiln_status_t prepare(kiln_provider_call_t *call) {
  const kiln_gemm_problem_t *p = call->problem;
  kiln_dense_matrix_t c = p->matrices[KILN_C];
  if (!kiln_suits_blas(p) || (c.dtype != KILN_F32 && c.dtype != KILN_F64) || p->alpha != 1 ||
      (p->beta != 0 && p->beta != 1) || p->m * p->n * p->k > MOST_PRODUCTS) {
    return kiln_not_supported();
  }
  int type = c.dtype == KILN_F32;
  shape_t shape = {(int)(c.by_columns ? p->m : p->n), (int)(c.by_columns ? p->n : p->m), (int)p->k,
                   .types = {type, type, type, type}};
  int flags = p->beta == 0 ? OVERWRITES_C : 0;
  state_t *state = call->state = calloc(1, sizeof *state);
  if (!state) return kiln_out_of_memory();
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    state->operands[i] = i == KILN_C || c.by_columns ? i : !i;
    kiln_dense_matrix_t x = p->matrices[state->operands[i]];
    shape.leads[i] = (int)kiln_dense_lead(x);
    if (x.by_columns != c.by_columns) flags |= i == KILN_A ? TRANSPOSES_A : TRANSPOSES_B;
  }
  dispatch(shape, flags, state);
  return state->kernel || state->old_kernel ? KILN_OK : kiln_not_supported();
}

// Its kernels leave the upper halves of vector registers dirty, so an SSE instruction between two
// calls would cost more than a call. Hence the pointers are kept from being vectorised.
static KILN_ALWAYS_INLINE void multiply(const state_t *state, void *const volatile *x) {
  if (state->old_kernel) {
    state->old_kernel(x[state->operands[0]], x[state->operands[1]], x[KILN_C]);
    return;
  }
  volatile parameters_t parameters;
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) parameters.operands[i][0] = x[state->operands[i]];
  state->kernel(&parameters);
}

static kiln_status_t run_some(void *argument, int64_t begin, int64_t end) {
  const kiln_provider_call_t *call = argument;
  void *volatile x[KILN_OPERAND_COUNT];
  ptrdiff_t steps[KILN_OPERAND_COUNT];
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    x[i] = kiln_call_matrix(call, i, begin);
    steps[i] = (char *)kiln_call_matrix(call, i, begin + 1) - (char *)x[i];
  }
  for (int64_t batch = begin; batch < end; batch++) {
    multiply(call->state, x);
    for (int i = 0; i < KILN_OPERAND_COUNT; i++) x[i] = (char *)x[i] + steps[i];
  }
  return KILN_OK;
}

static kiln_status_t run(void *argument) {
  kiln_provider_call_t *call = argument;
  const kiln_gemm_problem_t *p = call->problem;
  if (p->batch == 1) {
    multiply(call->state, call->operands);
    return KILN_OK;
  }
  return kiln_pool_run(run_some, call, p->batch,
                       kiln_divide_up(FLOPS_PER_TASK, 2 * p->m * p->n * p->k));
}

const kiln_gemm_provider_t kiln_gemm_by_libxsmm = {"libxsmm", load, prepare, run, free, NULL};

// OpenBLAS and MKL, through the CBLAS call that suits each problem best.
#include "base/library.h"
#include "cli/gemm/provider.h"

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, PLAIN = 111, TRANSPOSED = 112 };

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GEMM(name, factor) \
  void (*name)(int, int, int, int, int, int, factor, void *, int, void *, int, factor, void *, int)
#define GEMV(name, factor) \
  void (*name)(int, int, int, int, factor, void *, int, void *, int, factor, void *, int)
#define BATCH(name, factor)                                                                      \
  void (*name)(int, int, int, int, int, int, factor, void *, int, int, void *, int, int, factor, \
               void *, int, int, int)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct blas_t {
  GEMM(sgemm, float);
  GEMM(dgemm, double);
  GEMM(cgemm, const float *);
  GEMM(zgemm, const double *);
  GEMV(sgemv, float);
  GEMV(dgemv, double);
  BATCH(sgemm_batch_strided, float);  // these two may be null
  BATCH(dgemm_batch_strided, double);
  void (*set_threads)(int);
} blas_t;

static blas_t openblas, mkl;

#define SYMBOL(name) \
  { "cblas_" #name, offsetof(blas_t, name) }

static kiln_status_t load(const kiln_library_t *library, const char *set_threads, int thread_count,
                          blas_t *out_blas) {
  const kiln_symbol_t needed[] = {SYMBOL(sgemm),
                                  SYMBOL(dgemm),
                                  SYMBOL(cgemm),
                                  SYMBOL(zgemm),
                                  SYMBOL(sgemv),
                                  SYMBOL(dgemv),
                                  {set_threads, offsetof(blas_t, set_threads)}};
  KILN_TRY(kiln_library_load(library, needed, KILN_COUNTOF(needed), out_blas, NULL));
  out_blas->set_threads(thread_count);
  return KILN_OK;
}

static kiln_status_t load_openblas(int thread_count) {
  static const kiln_library_t library = {
      "OpenBLAS", "comparing with it", "libopenblas0", {"libopenblas.so.0", "libopenblas.so"}};
  return load(&library, "openblas_set_num_threads", thread_count, &openblas);
}

static kiln_status_t load_mkl(int thread_count) {
  static const kiln_library_t library = {"MKL",
                                         "comparing with it",
                                         "libmkl-rt",
                                         {"libmkl_rt.so.3", "libmkl_rt.so.2", "libmkl_rt.so"}};
  // OpenBLAS 0.3.34 has these too, but there they crash on small matrices.
  const kiln_symbol_t batched[] = {SYMBOL(sgemm_batch_strided), SYMBOL(dgemm_batch_strided)};
  kiln_status_free(kiln_library_load(&library, batched, KILN_COUNTOF(batched), &mkl, NULL));
  return load(&library, "MKL_Set_Num_Threads", thread_count, &mkl);
}

static kiln_status_t prepare(kiln_provider_call_t *call) {
  kiln_dtype_t part = kiln_dtype_part(call->problem->matrices[KILN_C].dtype);
  bool is_known = part == KILN_F32 || part == KILN_F64;
  return is_known && kiln_suits_blas(call->problem) ? KILN_OK : kiln_not_supported();
}

// With one row, c' = b' a'.
static void multiply_vector(const blas_t *blas, const kiln_gemm_problem_t *p, void *const *x) {
  int large = p->n == 1 ? KILN_A : KILN_B;
  kiln_dense_matrix_t matrix = p->matrices[large];
  int order = matrix.by_columns ? COLUMN_MAJOR : ROW_MAJOR, op = p->n == 1 ? PLAIN : TRANSPOSED;
  int rows = (int)matrix.rows, columns = (int)matrix.columns, lead = (int)kiln_dense_lead(matrix);
  if (matrix.dtype == KILN_F32) {
    blas->sgemv(order, op, rows, columns, (float)p->alpha, x[large], lead, x[!large], 1,
                (float)p->beta, x[KILN_C], 1);
  } else {
    blas->dgemv(order, op, rows, columns, p->alpha, x[large], lead, x[!large], 1, p->beta,
                x[KILN_C], 1);
  }
}

typedef struct arguments_t {
  int order, m, n, k;
  int ops[KILN_OPERAND_COUNT], leads[KILN_OPERAND_COUNT], strides[KILN_OPERAND_COUNT];
} arguments_t;

static arguments_t arguments_of(const kiln_gemm_problem_t *p) {
  bool by_columns = p->matrices[KILN_C].by_columns;
  arguments_t g = {by_columns ? COLUMN_MAJOR : ROW_MAJOR, .m = (int)p->m, (int)p->n, (int)p->k};
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    g.ops[i] = p->matrices[i].by_columns == by_columns ? PLAIN : TRANSPOSED;
    g.leads[i] = (int)kiln_dense_lead(p->matrices[i]);
    g.strides[i] = (int)kiln_dense_elements(p->matrices[i]);
  }
  return g;
}

static void multiply_matrix(const blas_t *blas, const kiln_gemm_problem_t *p, void *const *x) {
  const arguments_t g = arguments_of(p);
#define CALL(name, alpha, beta)                                                         \
  blas->name(g.order, g.ops[0], g.ops[1], g.m, g.n, g.k, alpha, x[0], g.leads[0], x[1], \
             g.leads[1], beta, x[2], g.leads[2])
  switch (p->matrices[KILN_C].dtype) {
    case KILN_F32:
      CALL(sgemm, (float)p->alpha, (float)p->beta);
      break;
    case KILN_F64:
      CALL(dgemm, p->alpha, p->beta);
      break;
    case KILN_C64:
      CALL(cgemm, (float[2]){(float)p->alpha}, (float[2]){(float)p->beta});
      break;
    default:
      CALL(zgemm, (double[2]){p->alpha}, (double[2]){p->beta});
  }
#undef CALL
}

static void multiply_batch(const blas_t *blas, const kiln_gemm_problem_t *p, void *const *x) {
  const arguments_t g = arguments_of(p);
#define CALL(name, factor)                                                                    \
  blas->name(g.order, g.ops[0], g.ops[1], g.m, g.n, g.k, (factor)p->alpha, x[0], g.leads[0],  \
             g.strides[0], x[1], g.leads[1], g.strides[1], (factor)p->beta, x[2], g.leads[2], \
             g.strides[2], (int)p->batch)
  if (p->matrices[KILN_C].dtype == KILN_F32) {
    CALL(sgemm_batch_strided, float);
  } else {
    CALL(dgemm_batch_strided, double);
  }
#undef CALL
}

static kiln_status_t run(const blas_t *blas, const kiln_provider_call_t *call) {
  const kiln_gemm_problem_t *p = call->problem;
  bool is_real = !kiln_is_complex(p->matrices[KILN_C].dtype);
  bool has_vector = is_real && (p->m == 1 || p->n == 1);
  if (p->batch > 1 && is_real && !has_vector && blas->dgemm_batch_strided) {
    multiply_batch(blas, p, call->operands);
    return KILN_OK;
  }
  for (int64_t batch = 0; batch < p->batch; batch++) {
    void *x[KILN_OPERAND_COUNT];
    for (int i = 0; i < KILN_OPERAND_COUNT; i++) x[i] = kiln_call_matrix(call, i, batch);
    (has_vector ? multiply_vector : multiply_matrix)(blas, p, x);
  }
  return KILN_OK;
}

static kiln_status_t run_openblas(void *call) { return run(&openblas, call); }
static kiln_status_t run_mkl(void *call) { return run(&mkl, call); }

const kiln_gemm_provider_t kiln_gemm_by_openblas = {"openblas",   load_openblas, prepare,
                                                    run_openblas, NULL,          NULL};
const kiln_gemm_provider_t kiln_gemm_by_mkl = {"mkl", load_mkl, prepare, run_mkl, NULL, NULL};

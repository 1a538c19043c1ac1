// oneDNN: the matmul primitive of version 3, or else dnnl_sgemm, which also takes factors.
#include <stdlib.h>

#include "base/library.h"
#include "cli/gemm/provider.h"

enum { CPU_ENGINE = 1, IN_ORDER = 1, MAX_DIMS = 12 };

typedef struct argument_t {
  int role;
  void *memory;
} argument_t;

// Functions return 0 on success.
static struct onednn_t {
  int (*sgemm)(char, char, int64_t, int64_t, int64_t, float, void *, int64_t, void *, int64_t,
               float, void *, int64_t);
  void (*set_threads)(int);
  int (*engine_create)(void **, int, size_t);
  int (*stream_create)(void **, void *, unsigned);
  int (*stream_wait)(void *);
  int (*memory_desc_create_with_strides)(void **, int, const int64_t *, int, const int64_t *);
  int (*memory_create)(void **, void *, void *, void *);
  int (*matmul_primitive_desc_create)(void **, void *, void *, void *, void *, void *, void *);
  int (*primitive_create)(void **, void *);
  int (*primitive_execute)(void *, void *, int, const argument_t *);
  int (*memory_desc_destroy)(void *), (*memory_destroy)(void *);
  int (*primitive_desc_destroy)(void *), (*primitive_destroy)(void *);
  void *engine, *stream;  // the stream is null without the primitive
} dnnl;

typedef struct matmul_t {
  void *layouts[KILN_OPERAND_COUNT], *description, *primitive;
  argument_t arguments[KILN_OPERAND_COUNT];
} matmul_t;

#define SYMBOL(name) \
  { "dnnl_" #name, offsetof(struct onednn_t, name) }

static kiln_status_t load(int thread_count) {
  static const kiln_library_t library = {
      "oneDNN", "comparing with it", "libdnnl-dev", {"libdnnl.so.3", "libdnnl.so.2", "libdnnl.so"}};
  static const kiln_symbol_t needed[] = {
      SYMBOL(sgemm), {"omp_set_num_threads", offsetof(struct onednn_t, set_threads)}};
  static const kiln_symbol_t primitive[] = {SYMBOL(engine_create),
                                            SYMBOL(stream_create),
                                            SYMBOL(stream_wait),
                                            SYMBOL(memory_desc_create_with_strides),
                                            SYMBOL(memory_create),
                                            SYMBOL(matmul_primitive_desc_create),
                                            SYMBOL(primitive_create),
                                            SYMBOL(primitive_execute),
                                            SYMBOL(memory_desc_destroy),
                                            SYMBOL(memory_destroy),
                                            SYMBOL(primitive_desc_destroy),
                                            SYMBOL(primitive_destroy)};
  KILN_TRY(kiln_library_load(&library, needed, KILN_COUNTOF(needed), &dnnl, NULL));
  dnnl.set_threads(thread_count);
  kiln_status_t status =
      kiln_library_load(&library, primitive, KILN_COUNTOF(primitive), &dnnl, NULL);
  if (!status && dnnl.engine_create(&dnnl.engine, CPU_ENGINE, 0) == 0) {
    dnnl.stream_create(&dnnl.stream, dnnl.engine, IN_ORDER);
  }
  kiln_status_free(status);
  return KILN_OK;
}

static bool wrap_operand(const kiln_provider_call_t *call, int operand, matmul_t *matmul) {
  static const int types[KILN_DTYPE_COUNT] = {[KILN_F16] = 1, [KILN_BF16] = 2, [KILN_F32] = 3,
                                              [KILN_S32] = 4, [KILN_S8] = 5,   [KILN_U8] = 6};
  static const int roles[KILN_OPERAND_COUNT] = {1, 33, 17};  // source, weights and destination
  kiln_dense_matrix_t x = call->problem->matrices[operand];
  const int64_t dims[MAX_DIMS + 1] = {call->problem->batch, x.rows, x.columns};
  const int64_t strides[MAX_DIMS + 1] = {kiln_dense_elements(x), kiln_dense_row_stride(x),
                                         kiln_dense_column_stride(x)};
  int skipped = call->problem->batch == 1;
  matmul->arguments[operand].role = roles[operand];
  return types[x.dtype] &&
         !dnnl.memory_desc_create_with_strides(&matmul->layouts[operand], 3 - skipped,
                                               dims + skipped, types[x.dtype], strides + skipped) &&
         !dnnl.memory_create(&matmul->arguments[operand].memory, matmul->layouts[operand],
                             dnnl.engine, call->operands[operand]);
}

static kiln_status_t prepare(kiln_provider_call_t *call) {
  const kiln_gemm_problem_t *p = call->problem;
  // The primitive has only a reference kernel for a result by columns.
  if (!dnnl.stream || p->alpha != 1 || p->beta != 0 || p->matrices[KILN_C].by_columns) {
    return kiln_suits_blas(p) && p->matrices[0].dtype == KILN_F32 ? KILN_OK : kiln_not_supported();
  }
  matmul_t *matmul = call->state = calloc(1, sizeof *matmul);
  if (!matmul) return kiln_out_of_memory();
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    if (!wrap_operand(call, i, matmul)) return kiln_not_supported();
  }
  void *const *layouts = matmul->layouts;
  if (dnnl.matmul_primitive_desc_create(&matmul->description, dnnl.engine, layouts[KILN_A],
                                        layouts[KILN_B], NULL, layouts[KILN_C], NULL) ||
      dnnl.primitive_create(&matmul->primitive, matmul->description)) {
    return kiln_not_supported();
  }
  return KILN_OK;
}

// It writes by rows, so for a result by columns it computes c' = b' a'.
static int run_sgemm(const kiln_provider_call_t *call, int64_t batch) {
  const kiln_gemm_problem_t *p = call->problem;
  bool swaps = p->matrices[KILN_C].by_columns;
  kiln_dense_matrix_t a = p->matrices[swaps], b = p->matrices[!swaps];
  int64_t m = swaps ? p->n : p->m, n = swaps ? p->m : p->n;
  return dnnl.sgemm(a.by_columns == swaps ? 'N' : 'T', b.by_columns == swaps ? 'N' : 'T', m, n,
                    p->k, (float)p->alpha, kiln_call_matrix(call, swaps, batch), kiln_dense_lead(a),
                    kiln_call_matrix(call, !swaps, batch), kiln_dense_lead(b), (float)p->beta,
                    kiln_call_matrix(call, KILN_C, batch), n);
}

static kiln_status_t run(void *argument) {
  const kiln_provider_call_t *call = argument;
  const matmul_t *matmul = call->state;
  int code = 0;
  if (matmul) {
    code = dnnl.primitive_execute(matmul->primitive, dnnl.stream, KILN_OPERAND_COUNT,
                                  matmul->arguments);
    if (!code) code = dnnl.stream_wait(dnnl.stream);
  } else {
    for (int64_t i = 0; i < call->problem->batch && !code; i++) code = run_sgemm(call, i);
  }
  return code ? kiln_errorf(KILN_UNKNOWN, "oneDNN failed with status %d", code) : KILN_OK;
}

static void release(void *state) {
  matmul_t *matmul = state;
  if (!matmul) return;
  dnnl.primitive_destroy(matmul->primitive);
  dnnl.primitive_desc_destroy(matmul->description);
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    dnnl.memory_destroy(matmul->arguments[i].memory);
    dnnl.memory_desc_destroy(matmul->layouts[i]);
  }
  free(matmul);
}

const kiln_gemm_provider_t kiln_gemm_by_onednn = {"onednn", load, prepare, run, release, NULL};

// cuBLASLt counts by columns, so it is given the transposed product: c' = b' a'.
#include <pthread.h>

#include "base/library.h"
#include "gpu/libraries/library.h"
#include "gpu/libraries/vendor_api.h"

enum { MAX_WORKSPACE_BYTES = 32 << 20 };  // what NVIDIA advises for Hopper

static pthread_once_t once = PTHREAD_ONCE_INIT;
static kiln_cublas_t lt;
static kiln_status_t load_failure;

typedef struct state_t {
  void *operation, *preference;
  void *layouts[3];  // in cuBLASLt's order
  kiln_cublas_choice_t choice;
  bool is_wide;
} state_t;

static void load_library(void) {
  static const kiln_library_t library = {
      "cuBLASLt",
      "the fastest products on kiln_cuda",
      "the CUDA toolkit, 12 or later, and list its libraries in LD_LIBRARY_PATH",
      {"libcublasLt.so.13", "libcublasLt.so.12", "/usr/local/cuda/lib64/libcublasLt.so"}};
  static const kiln_symbol_t symbols[] = {
#define X(result, name, parameters) {"cublasLt" #name, offsetof(kiln_cublas_t, name)},
      KILN_CUBLAS_FUNCTIONS(X)
#undef X
  };
  load_failure = kiln_library_load(&library, symbols, KILN_COUNTOF(symbols), &lt, NULL);
}

static kiln_status_t load(void) {
  pthread_once(&once, load_library);
  return kiln_status_clone(load_failure);
}

static kiln_status_t check(int code, const char *call) {
  if (!code) return KILN_OK;
  kiln_code_t kind = code == KILN_CUBLAS_STATUS_ALLOC_FAILED    ? KILN_RESOURCE_EXHAUSTED
                     : code == KILN_CUBLAS_STATUS_NOT_SUPPORTED ? KILN_UNIMPLEMENTED
                                                                : KILN_INTERNAL;
  return kiln_errorf(kind, "%s fails with error %d: %s", call, code, lt.GetStatusString(code));
}
#define CALL(name, ...) check(lt.name(__VA_ARGS__), "cublasLt" #name)
#define SET(kind, object, attribute, type, value) \
  CALL(kind##SetAttribute, object, attribute, &(type){(type)(value)}, sizeof(type))

static kiln_status_t open_handle(void *stream, void **out_handle) {
  (void)stream;
  void *handle;
  KILN_TRY(CALL(Create, &handle));
  *out_handle = handle;
  return KILN_OK;
}

static int type_of(int64_t dtype) {
  if (dtype == KILN_F16 || dtype == KILN_BF16) {
    return dtype == KILN_F16 ? KILN_CUDA_R_16F : KILN_CUDA_R_16BF;
  }
  return dtype == KILN_F32 ? KILN_CUDA_R_32F : KILN_CUDA_R_64F;
}

// Of row-major matrices whose rows have `width` elements.
static kiln_status_t lay_out(const kiln_gpu_product_t *p, int64_t dtype, int64_t height,
                             int64_t width, void **out_layout) {
  KILN_TRY(CALL(MatrixLayoutCreate, out_layout, type_of(dtype), (uint64_t)width, (uint64_t)height,
                width));
  if (p->batch == 1) return KILN_OK;
  KILN_TRY(
      SET(MatrixLayout, *out_layout, KILN_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, p->batch));
  return SET(MatrixLayout, *out_layout, KILN_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
             height * width);
}

static kiln_status_t describe(const kiln_gpu_product_t *p, state_t *s) {
  s->is_wide = p->dtype == KILN_F64;
  int compute = s->is_wide       ? KILN_CUBLAS_COMPUTE_64F
                : p->allows_tf32 ? KILN_CUBLAS_COMPUTE_32F_FAST_TF32
                                 : KILN_CUBLAS_COMPUTE_32F;
  KILN_TRY(CALL(MatmulDescCreate, &s->operation, compute,
                s->is_wide ? KILN_CUDA_R_64F : KILN_CUDA_R_32F));
  const int64_t sizes[] = {p->m, p->k, p->n};
  for (int side = 0; side < 2; side++) {
    bool is_transposed = p->is_transposed[side];
    KILN_TRY(SET(MatmulDesc, s->operation,
                 side ? KILN_CUBLASLT_MATMUL_DESC_TRANSA : KILN_CUBLASLT_MATMUL_DESC_TRANSB,
                 int32_t, is_transposed ? KILN_CUBLAS_OP_T : KILN_CUBLAS_OP_N));
    KILN_TRY(lay_out(p, p->dtype, sizes[side + is_transposed], sizes[side + !is_transposed],
                     &s->layouts[!side]));
  }
  return lay_out(p, p->result_dtype, p->m, p->n, &s->layouts[2]);
}

// Partial sums must not be rounded to a narrow result, or be added in an order that varies.
static kiln_status_t state_preference(state_t *s) {
  KILN_TRY(CALL(MatmulPreferenceCreate, &s->preference));
  KILN_TRY(SET(MatmulPreference, s->preference, KILN_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
               uint64_t, MAX_WORKSPACE_BYTES));
  for (int which = KILN_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
       which <= KILN_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; which++) {
    KILN_TRY(SET(MatmulPreference, s->preference, which, uint32_t, 16));
  }
  return SET(MatmulPreference, s->preference, KILN_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             uint32_t, KILN_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

static kiln_status_t plan(void *handle, const void *problem, void *state,
                          size_t *out_workspace_bytes) {
  state_t *s = state;
  KILN_TRY(describe(problem, s));
  KILN_TRY(state_preference(s));
  int count = 0;
  KILN_TRY(CALL(MatmulAlgoGetHeuristic, handle, s->operation, s->layouts[0], s->layouts[1],
                s->layouts[2], s->layouts[2], s->preference, 1, &s->choice, &count));
  *out_workspace_bytes = s->choice.workspaceSize;
  return check(count ? s->choice.state : KILN_CUBLAS_STATUS_NOT_SUPPORTED,
               "cublasLtMatmulAlgoGetHeuristic");
}

static kiln_status_t run(void *handle, const void *state, void *const arrays[3], void *workspace,
                         void *stream) {
  const state_t *s = state;
  const void *one = s->is_wide ? (void *)&(double){1} : &(float){1}, *zero = &(double){0};
  return CALL(Matmul, handle, s->operation, one, arrays[1], s->layouts[0], arrays[0], s->layouts[1],
              zero, arrays[2], s->layouts[2], arrays[2], s->layouts[2], s->choice.algo, workspace,
              s->choice.workspaceSize, stream);
}

static void release(void *state) {
  const state_t *s = state;
  if (s->operation) lt.MatmulDescDestroy(s->operation);
  if (s->preference) lt.MatmulPreferenceDestroy(s->preference);
  for (size_t i = 0; i < KILN_COUNTOF(s->layouts); i++) {
    if (s->layouts[i]) lt.MatrixLayoutDestroy(s->layouts[i]);
  }
}

const kiln_gpu_library_t kiln_cublas_library = {"cuBLASLt", load, open_handle, sizeof(state_t),
                                                plan,       run,  release};

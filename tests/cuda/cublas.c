// cuBLASLt's products, by plain loops over column-major matrices.
#include <cublasLt.h>

#include "simulator.h"

enum { WORKSPACE_BYTES = 4096, ALGORITHM = 77 };

struct cublasLtContext {
  int device;
};
typedef struct operation_t {
  cublasComputeType_t compute;
  cudaDataType_t scale;
  int32_t ops[2];
} operation_t;
typedef struct layout_t {
  cudaDataType_t type;
  int64_t rows, columns, lead, batch_stride;
  int32_t batch;
} layout_t;
typedef struct preference_t {
  uint64_t workspace_bytes;
  uint32_t reductions, alignments[4];
} preference_t;

#define COPY_OF(type, ...) memcpy(sim_new(sizeof(type)), &(type){__VA_ARGS__}, sizeof(type))

static cublasStatus_t set(void *field, size_t field_bytes, const void *value, size_t size_bytes) {
  REQUIRE(field_bytes == size_bytes);
  memcpy(field, value, size_bytes);
  return CUBLAS_STATUS_SUCCESS;
}
#define SET(field) set(&(field), sizeof(field), buf, sizeInBytes)

static cublasStatus_t destroy(void *object) {
  free(object);
  return CUBLAS_STATUS_SUCCESS;
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
  return status ? "a simulated error" : "success";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  *lightHandle = COPY_OF(struct cublasLtContext, sim_device());
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  *matmulDesc = COPY_OF(operation_t, computeType, scaleType, {CUBLAS_OP_N, CUBLAS_OP_N});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
  REQUIRE(attr == CUBLASLT_MATMUL_DESC_TRANSA || attr == CUBLASLT_MATMUL_DESC_TRANSB);
  return SET(((operation_t *)matmulDesc)->ops[attr == CUBLASLT_MATMUL_DESC_TRANSB]);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  REQUIRE(ld >= (int64_t)rows);
  *matLayout = COPY_OF(layout_t, type, (int64_t)rows, (int64_t)cols, ld, 0, 1);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
  layout_t *layout = (layout_t *)matLayout;
  if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return SET(layout->batch);
  REQUIRE(attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  return SET(layout->batch_stride);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  *pref = COPY_OF(preference_t, 0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
  preference_t *p = (preference_t *)pref;
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return SET(p->workspace_bytes);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return SET(p->reductions);
  size_t which = attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  REQUIRE(which < 4);
  return SET(p->alignments[which]);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return destroy(matmulDesc);
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return destroy(matLayout);
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return destroy(pref);
}

static int64_t extent(const layout_t *x, int32_t op, bool of_columns) {
  return of_columns == (op == CUBLAS_OP_N) ? x->columns : x->rows;
}

// It declines a depth of 13, as the real one may decline anything. The algorithm remembers the
// alignments that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
  const operation_t *o = (operation_t *)operationDesc;
  const layout_t *a = (layout_t *)Adesc, *b = (layout_t *)Bdesc, *d = (layout_t *)Ddesc;
  const preference_t *p = (preference_t *)preference;
  REQUIRE(lightHandle->device == sim_device() && requestedAlgoCount > 0 && Cdesc == Ddesc);
  REQUIRE(extent(a, o->ops[0], false) == d->rows && extent(b, o->ops[1], true) == d->columns);
  REQUIRE(extent(a, o->ops[0], true) == extent(b, o->ops[1], false));
  REQUIRE(a->batch == d->batch && b->batch == d->batch && a->type == b->type);
  bool is_wide = a->type == CUDA_R_64F;
  REQUIRE(d->type == a->type || (d->type == CUDA_R_32F && !is_wide));
  REQUIRE(is_wide == (o->compute == CUBLAS_COMPUTE_64F) && is_wide == (o->scale == CUDA_R_64F));
  REQUIRE(o->compute != CUBLAS_COMPUTE_32F_FAST_TF32 || a->type == CUDA_R_32F);
  if (extent(a, o->ops[0], true) == 13) return CUBLAS_STATUS_NOT_SUPPORTED;
  *returnAlgoCount = 1;
  *heuristicResultsArray = (cublasLtMatmulHeuristicResult_t){
      {{p->alignments[0], p->alignments[1], p->alignments[2], p->alignments[3], ALGORITHM}},
      .workspaceSize = p->workspace_bytes >= WORKSPACE_BYTES ? WORKSPACE_BYTES : 0};
  return CUBLAS_STATUS_SUCCESS;
}

static sim_type_t type_of(cudaDataType_t type) {
  return (sim_type_t){type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2, type == CUDA_R_16BF};
}

static void check_matrices(const layout_t *x, const void *data, size_t alignment) {
  int64_t count = (x->batch - 1) * x->batch_stride + (x->columns - 1) * x->lead + x->rows;
  sim_check_memory(data, (size_t)count * type_of(x->type).bytes, alignment);
}

// Gives op(x), or with `flips` its transpose, densely by rows.
static double *unpack(const operation_t *o, int side, const layout_t *x, const void *data,
                      int64_t batch) {
  bool flips = (o->ops[side] == CUBLAS_OP_N) == side;
  double *dense = sim_new((size_t)(x->rows * x->columns) * sizeof *dense);
  for (int64_t i = 0; i < x->rows * x->columns; i++) {
    int64_t row = i % x->rows, column = i / x->rows;
    double value =
        sim_load(type_of(x->type), data, batch * x->batch_stride + column * x->lead + row);
    if (o->compute == CUBLAS_COMPUTE_32F_FAST_TF32) value = sim_round_to_tf32((float)value);
    dense[flips ? i : row * x->columns + column] = value;
  }
  return dense;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  const operation_t *o = (operation_t *)computeDesc;
  const layout_t *a = (layout_t *)Adesc, *b = (layout_t *)Bdesc, *d = (layout_t *)Ddesc;
  sim_check_stream(stream);
  REQUIRE(lightHandle->device == sim_device() && algo->data[4] == ALGORITHM);
  REQUIRE(C == D && Cdesc == Ddesc && D != A && D != B &&
          sim_load(type_of(o->scale), beta, 0) == 0);
  REQUIRE(workspaceSizeInBytes >= WORKSPACE_BYTES);
  sim_check_memory(workspace, workspaceSizeInBytes, 256);
  check_matrices(a, A, algo->data[0]);
  check_matrices(b, B, algo->data[1]);
  check_matrices(d, D, algo->data[3]);
  int64_t depth = extent(a, o->ops[0], true);
  for (int64_t batch = 0; batch < d->batch; batch++) {
    double *rows = unpack(o, 0, a, A, batch), *columns = unpack(o, 1, b, B, batch);
    for (int64_t i = 0; i < d->rows * d->columns; i++) {
      int64_t row = i % d->rows, column = i / d->rows;
      double sum = 0;
      for (int64_t k = 0; k < depth; k++)
        sum += rows[row * depth + k] * columns[column * depth + k];
      sim_store(type_of(d->type), D, batch * d->batch_stride + column * d->lead + row,
                sum * sim_load(type_of(o->scale), alpha, 0));
    }
    free(rows);
    free(columns);
  }
  sim_log("cublas");
  return CUBLAS_STATUS_SUCCESS;
}

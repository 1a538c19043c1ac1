// cuDNN's three passes of a convolution, by plain loops.
#include <cudnn.h>

#include "simulator.h"

enum { AXES = 3, RANK = 2 + AXES, WORKSPACE_BYTES = 1024 };

struct cudnnContext {
  CUstream stream;
};
// Missing spatial dimensions come last, with a size of 1.
typedef struct array_t {
  sim_type_t type;
  int rank;
  int64_t count, dims[RANK], strides[RANK];
} array_t;
struct cudnnConvolutionStruct {
  int axis_count, groups, padding[AXES], strides[AXES], dilations[AXES];
  cudnnDataType_t compute;
  cudnnMathType_t math;
};

static cudnnStatus_t create(void *out_object, size_t size_bytes) {
  *(void **)out_object = sim_new(size_bytes);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t destroy(void *object) {
  free(object);
  return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
  return status ? "a simulated error" : "success";
}
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) { return create(handle, sizeof **handle); }
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy(handle); }
cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensorDesc) {
  return create(tensorDesc, sizeof(array_t));
}
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc) {
  return destroy(tensorDesc);
}
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filterDesc) {
  return create(filterDesc, sizeof(array_t));
}
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc) {
  return destroy(filterDesc);
}
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convDesc) {
  return create(convDesc, sizeof **convDesc);
}
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convDesc) {
  return destroy(convDesc);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  sim_check_stream(streamId);
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

// The features are innermost.
static void describe(array_t *x, cudnnDataType_t type, int rank, const int *dims) {
  REQUIRE(rank == 4 || rank == 5);
  *x = (array_t){{type == CUDNN_DATA_DOUBLE  ? 8
                  : type == CUDNN_DATA_FLOAT ? 4
                                             : 2,
                  type == CUDNN_DATA_BFLOAT16},
                 rank,
                 .count = 1};
  static const int inner_first[RANK] = {1, 4, 3, 2, 0};
  for (int i = 0; i < RANK; i++) {
    int d = inner_first[i];
    x->dims[d] = d < rank ? dims[d] : 1;
    REQUIRE(x->dims[d] > 0);
    x->strides[d] = x->count;
    x->count *= x->dims[d];
  }
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnDataType_t dataType, int nbDims, const int dimA[],
                                         const int strideA[]) {
  array_t *x = (array_t *)tensorDesc;
  describe(x, dataType, nbDims, dimA);
  for (int d = 0; d < nbDims; d++) REQUIRE(strideA[d] == x->strides[d]);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int nbDims, const int filterDimA[]) {
  REQUIRE(format == CUDNN_TENSOR_NHWC);
  describe((array_t *)filterDesc, dataType, nbDims, filterDimA);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType) {
  REQUIRE(mode == CUDNN_CROSS_CORRELATION && arrayLength <= AXES);
  *convDesc = (struct cudnnConvolutionStruct){
      arrayLength, 1, {0}, {1, 1, 1}, {1, 1, 1}, computeType, CUDNN_DEFAULT_MATH};
  for (int d = 0; d < arrayLength; d++) {
    REQUIRE(padA[d] >= 0 && filterStrideA[d] > 0 && dilationA[d] > 0);
    convDesc->padding[d] = padA[d];
    convDesc->strides[d] = filterStrideA[d];
    convDesc->dilations[d] = dilationA[d];
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount) {
  convDesc->groups = groupCount;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType) {
  convDesc->math = mathType;
  return CUDNN_STATUS_SUCCESS;
}

enum { X, W, Y };
typedef struct pass_t {
  cudnnHandle_t handle;
  cudnnConvolutionDescriptor_t c;
  const void *arrays[3];  // descriptions
  const void *data[3];
} pass_t;

static void check_shapes(const pass_t *p) {
  const array_t *x = p->arrays[X], *w = p->arrays[W], *y = p->arrays[Y];
  sim_check_stream(p->handle->stream);
  REQUIRE(x->rank == 2 + p->c->axis_count && w->rank == x->rank && y->rank == x->rank);
  REQUIRE(w->type.bytes == x->type.bytes && y->type.bytes == x->type.bytes);
  REQUIRE(p->c->compute == (x->type.bytes == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT));
  REQUIRE(x->dims[0] == y->dims[0] && x->dims[1] == w->dims[1] * p->c->groups);
  REQUIRE(y->dims[1] == w->dims[0] && y->dims[1] % p->c->groups == 0);
  for (int d = 0; d < AXES; d++) {
    int64_t room =
        x->dims[2 + d] + 2 * p->c->padding[d] - (w->dims[2 + d] - 1) * p->c->dilations[d] - 1;
    REQUIRE(room >= 0 && y->dims[2 + d] == 1 + room / p->c->strides[d]);
  }
}

// The element of x that meets those of y and w, for the first channel of their group; or -1.
static int64_t find_input(const pass_t *p, int64_t output, int64_t tap) {
  const array_t *x = p->arrays[X], *w = p->arrays[W], *y = p->arrays[Y];
  int64_t group = output % y->dims[1] / (y->dims[1] / p->c->groups);
  int64_t input = output / y->strides[0] * x->strides[0] + group * w->dims[1];
  for (int d = 2; d < RANK; d++) {
    int64_t at = output / y->strides[d] % y->dims[d] * p->c->strides[d - 2] +
                 tap / w->strides[d] % w->dims[d] * p->c->dilations[d - 2] - p->c->padding[d - 2];
    if (at < 0 || at >= x->dims[d]) return -1;
    input += at * x->strides[d];
  }
  return input;
}

static double *unpack(const pass_t *p, int which, bool is_result) {
  const array_t *array = p->arrays[which];
  sim_check_memory(p->data[which], (size_t)array->count * array->type.bytes, 16);
  double *values = sim_new((size_t)array->count * sizeof *values);
  for (int64_t i = 0; !is_result && i < array->count; i++) {
    values[i] = sim_load(array->type, p->data[which], i);
    if (array->type.bytes == 4 && p->c->math != CUDNN_FMA_MATH) {
      values[i] = sim_round_to_tf32((float)values[i]);
    }
  }
  return values;
}

static cudnnStatus_t run(const pass_t *p, int result, const void *alpha, const void *beta,
                         void *workspace, size_t workspace_bytes) {
  const array_t *w = p->arrays[W], *y = p->arrays[Y], *made = p->arrays[result];
  sim_type_t scale = {made->type.bytes == 8 ? 8 : 4, false};
  check_shapes(p);
  REQUIRE(sim_load(scale, alpha, 0) == 1 && sim_load(scale, beta, 0) == 0);
  REQUIRE(workspace_bytes >= WORKSPACE_BYTES);
  sim_check_memory(workspace, workspace_bytes, 16);
  double *values[3];
  for (int i = 0; i < 3; i++) values[i] = unpack(p, i, i == result);
  int first = result == X, second = result == Y ? W : Y;
  for (int64_t output = 0; output < y->count; output++) {
    for (int64_t tap = 0; tap < w->strides[0]; tap += w->dims[1]) {
      int64_t at[] = {find_input(p, output, tap), output % y->dims[1] * w->strides[0] + tap,
                      output};
      for (int64_t end = at[X] < 0 ? 0 : at[W] + w->dims[1]; at[W] < end; at[X]++, at[W]++) {
        values[result][at[result]] += values[first][at[first]] * values[second][at[second]];
      }
    }
  }
  for (int64_t i = 0; i < made->count; i++)
    sim_store(made->type, (void *)p->data[result], i, values[result][i]);
  for (int i = 0; i < 3; i++) free(values[i]);
  sim_log((const char *[]){"cudnn data", "cudnn filter", "cudnn forward"}[result]);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t size_workspace(const pass_t *p, size_t *out_size_bytes) {
  check_shapes(p);
  *out_size_bytes = WORKSPACE_BYTES;
  return CUDNN_STATUS_SUCCESS;
}

// The faster algorithm declines a dilated third axis, as the real one may decline anything.
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t *sizeInBytes) {
  if (algo != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM && convDesc->dilations[2] > 1) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  return size_workspace(&(pass_t){handle, convDesc, {xDesc, wDesc, yDesc}, {0}}, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *sizeInBytes) {
  REQUIRE(algo == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1);
  return size_workspace(&(pass_t){handle, convDesc, {dxDesc, wDesc, dyDesc}, {0}}, sizeInBytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *sizeInBytes) {
  REQUIRE(algo == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1);
  return size_workspace(&(pass_t){handle, convDesc, {xDesc, gradDesc, dyDesc}, {0}}, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                      size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y) {
  REQUIRE(!cudnnGetConvolutionForwardWorkspaceSize(handle, xDesc, wDesc, convDesc, yDesc, algo,
                                                   &(size_t){0}));
  return run(&(pass_t){handle, convDesc, {xDesc, wDesc, yDesc}, {x, w, y}}, Y, alpha, beta,
             workSpace, workSpaceSizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                           size_t workSpaceSizeInBytes, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx) {
  REQUIRE(algo == CUDNN_CONVOLUTION_BWD_DATA_ALGO_1);
  return run(&(pass_t){handle, convDesc, {dxDesc, wDesc, dyDesc}, {dx, w, dy}}, X, alpha, beta,
             workSpace, workSpaceSizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                             size_t workSpaceSizeInBytes, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw) {
  REQUIRE(algo == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1);
  return run(&(pass_t){handle, convDesc, {xDesc, dwDesc, dyDesc}, {x, dw, dy}}, W, alpha, beta,
             workSpace, workSpaceSizeInBytes);
}

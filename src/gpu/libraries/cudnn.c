// Of cuDNN's algorithms, only the implicit products: they give the same bits in every run, and
// round as a product does, which FFT and Winograd do not.
#include <pthread.h>

#include "base/library.h"
#include "gpu/libraries/library.h"
#include "gpu/libraries/vendor_api.h"

enum { MAX_RANK = 2 + KILN_GPU_CONVOLUTION_AXES, MAX_WORKSPACE_BYTES = 1 << 30 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static kiln_cudnn_t dnn;
static kiln_status_t load_failure;

typedef struct state_t {
  void *convolution;
  void *arrays[3];  // descriptions of the input, the filter and the output
  int result, algorithm;
  size_t workspace_bytes;
  bool is_wide;
} state_t;

static void load_library(void) {
  static const kiln_library_t library = {"cuDNN 9",
                                         "the fastest convolutions on kiln_cuda",
                                         "NVIDIA's cudnn9-cuda-13",
                                         {"libcudnn.so.9", "/usr/local/cuda/lib64/libcudnn.so.9"}};
  static const kiln_symbol_t symbols[] = {
#define X(result, name, parameters) {"cudnn" #name, offsetof(kiln_cudnn_t, name)},
      KILN_CUDNN_FUNCTIONS(X)
#undef X
  };
  load_failure = kiln_library_load(&library, symbols, KILN_COUNTOF(symbols), &dnn, NULL);
}

static kiln_status_t load(void) {
  pthread_once(&once, load_library);
  return kiln_status_clone(load_failure);
}

static kiln_status_t check(int code, const char *call) {
  if (!code) return KILN_OK;
  kiln_code_t kind = KILN_INTERNAL;
  if (code >= KILN_CUDNN_STATUS_NOT_SUPPORTED && code < KILN_CUDNN_STATUS_INTERNAL_ERROR) {
    kind = KILN_UNIMPLEMENTED;
  }
  if (code == KILN_CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    kind = KILN_RESOURCE_EXHAUSTED;
  }
  return kiln_errorf(kind, "%s fails with error %d: %s", call, code, dnn.GetErrorString(code));
}
#define CALL(name, ...) check(dnn.name(__VA_ARGS__), "cudnn" #name)

static kiln_status_t open_handle(void *stream, void **out_handle) {
  void *handle;
  KILN_TRY(CALL(Create, &handle));
  kiln_status_t status = CALL(SetStream, handle, stream);
  if (status) dnn.Destroy(handle);
  if (!status) *out_handle = handle;
  return status;
}

static int type_of(int64_t dtype) {
  if (dtype == KILN_F16 || dtype == KILN_BF16) {
    return dtype == KILN_F16 ? KILN_CUDNN_DATA_HALF : KILN_CUDNN_DATA_BFLOAT16;
  }
  return dtype == KILN_F32 ? KILN_CUDNN_DATA_FLOAT : KILN_CUDNN_DATA_DOUBLE;
}

// cuDNN lists the features second, wherever they lie.
static kiln_status_t describe_array(const kiln_gpu_convolution_t *p, int which, void **out_array) {
  const int64_t features[] = {p->channels, p->channels / p->groups, p->filters};
  int rank = 2 + (int)p->axis_count;
  int dims[MAX_RANK] = {(int)(which == KILN_GPU_FILTER ? p->filters : p->batch),
                        (int)features[which]};
  int strides[MAX_RANK] = {dims[1], 1};
  for (int d = rank - 1; d >= 2; d--) {
    const struct kiln_gpu_convolution_axis_t *axis = &p->axes[d - 2];
    dims[d] = (int)(int64_t[]){axis->inputs, axis->taps, axis->outputs}[which];
    strides[d] = strides[0];
    strides[0] *= dims[d];
  }
  if (which == KILN_GPU_FILTER) {
    KILN_TRY(CALL(CreateFilterDescriptor, out_array));
    return CALL(SetFilterNdDescriptor, *out_array, type_of(p->dtype), KILN_CUDNN_TENSOR_NHWC, rank,
                dims);
  }
  KILN_TRY(CALL(CreateTensorDescriptor, out_array));
  return CALL(SetTensorNdDescriptor, *out_array, type_of(p->dtype), rank, dims, strides);
}

// Unless it is told otherwise, cuDNN rounds f32 operands to tf32.
static int math_of(const kiln_gpu_convolution_t *p) {
  if (p->dtype == KILN_F16 || p->dtype == KILN_BF16) return KILN_CUDNN_TENSOR_OP_MATH;
  return p->dtype == KILN_F32 && !p->allows_tf32 ? KILN_CUDNN_FMA_MATH : KILN_CUDNN_DEFAULT_MATH;
}

static kiln_status_t describe(const kiln_gpu_convolution_t *p, state_t *s) {
  int padding[MAX_RANK], strides[MAX_RANK], dilations[MAX_RANK];
  for (int64_t d = 0; d < p->axis_count; d++) {
    padding[d] = (int)p->axes[d].padding;
    strides[d] = (int)p->axes[d].stride;
    dilations[d] = (int)p->axes[d].dilation;
  }
  s->result = (int)p->result;
  s->is_wide = p->dtype == KILN_F64;
  for (int i = 0; i < 3; i++) KILN_TRY(describe_array(p, i, &s->arrays[i]));
  KILN_TRY(CALL(CreateConvolutionDescriptor, &s->convolution));
  KILN_TRY(CALL(SetConvolutionNdDescriptor, s->convolution, (int)p->axis_count, padding, strides,
                dilations, KILN_CUDNN_CROSS_CORRELATION,
                type_of(s->is_wide ? KILN_F64 : KILN_F32)));
  KILN_TRY(CALL(SetConvolutionGroupCount, s->convolution, (int)p->groups));
  return CALL(SetConvolutionMathType, s->convolution, math_of(p));
}

// The three passes take their operands in the order that problems have them.
static void *operand(const state_t *s, int i) { return s->arrays[i + (i >= s->result)]; }

static kiln_status_t try_algorithm(void *handle, state_t *s, int algorithm) {
  int(*const sizers[]) KILN_CUDNN_SIZING = {dnn.GetConvolutionBackwardDataWorkspaceSize,
                                            dnn.GetConvolutionBackwardFilterWorkspaceSize,
                                            dnn.GetConvolutionForwardWorkspaceSize};
  s->algorithm = algorithm;
  int code = sizers[s->result](handle, operand(s, 0), operand(s, 1), s->convolution,
                               s->arrays[s->result], algorithm, &s->workspace_bytes);
  if (!code && s->workspace_bytes > MAX_WORKSPACE_BYTES) code = KILN_CUDNN_STATUS_NOT_SUPPORTED;
  return check(code, "Sizing cuDNN's workspace");
}

static kiln_status_t plan(void *handle, const void *problem, void *state,
                          size_t *out_workspace_bytes) {
  static const int best[] = {KILN_CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                             KILN_CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                             KILN_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM};
  state_t *s = state;
  KILN_TRY(describe(problem, s));
  kiln_status_t status = try_algorithm(handle, s, best[s->result]);
  if (status && s->result == KILN_GPU_OUTPUT) {
    kiln_status_free(status);
    status = try_algorithm(handle, s, KILN_CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
  }
  *out_workspace_bytes = s->workspace_bytes;
  return status;
}

static kiln_status_t run(void *handle, const void *state, void *const arrays[3], void *workspace,
                         void *stream) {
  (void)stream;
  int(*const passes[]) KILN_CUDNN_PASS = {dnn.ConvolutionBackwardData,
                                          dnn.ConvolutionBackwardFilter, dnn.ConvolutionForward};
  const state_t *s = state;
  const void *one = s->is_wide ? (void *)&(double){1} : &(float){1}, *zero = &(double){0};
  return check(passes[s->result](handle, one, operand(s, 0), arrays[0], operand(s, 1), arrays[1],
                                 s->convolution, s->algorithm, workspace, s->workspace_bytes, zero,
                                 s->arrays[s->result], arrays[2]),
               "cuDNN's convolution");
}

static void release(void *state) {
  const state_t *s = state;
  if (s->convolution) dnn.DestroyConvolutionDescriptor(s->convolution);
  for (int i = 0; i < 3; i++) {
    if (!s->arrays[i]) continue;
    (i == KILN_GPU_FILTER ? dnn.DestroyFilterDescriptor
                          : dnn.DestroyTensorDescriptor)(s->arrays[i]);
  }
}

const kiln_gpu_library_t kiln_cudnn_library = {"cuDNN", load, open_handle, sizeof(state_t),
                                               plan,    run,  release};

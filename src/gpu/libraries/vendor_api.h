// The parts of cuBLASLt 12, cuDNN 9 and NCCL 2 that Kiln uses. Every object is a pointer, and a
// function returns a code that is 0 for success.
#ifndef KILN_GPU_LIBRARIES_VENDOR_API_H
#define KILN_GPU_LIBRARIES_VENDOR_API_H

#include "base/portability.h"

// Columns: NVIDIA's name, value.
// clang-format off
#define KILN_VENDOR_CONSTANTS(X)                          \
  X(CUDA_R_32F, 0)                                        \
  X(CUDA_R_64F, 1)                                        \
  X(CUDA_R_16F, 2)                                        \
  X(CUDA_R_16BF, 14)                                      \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)                        \
  X(CUBLAS_STATUS_NOT_SUPPORTED, 15)                      \
  X(CUBLAS_OP_N, 0)                                       \
  X(CUBLAS_OP_T, 1)                                       \
  X(CUBLAS_COMPUTE_32F, 68)                               \
  X(CUBLAS_COMPUTE_64F, 70)                               \
  X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                     \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                       \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                       \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)       \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)          \
  X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)        \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)        \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)        \
  X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)            \
  X(CUDNN_STATUS_NOT_SUPPORTED, 3000)                     \
  X(CUDNN_STATUS_INTERNAL_ERROR, 4000)                    \
  X(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, 4004) \
  X(CUDNN_DATA_FLOAT, 0)                                  \
  X(CUDNN_DATA_DOUBLE, 1)                                 \
  X(CUDNN_DATA_HALF, 2)                                   \
  X(CUDNN_DATA_BFLOAT16, 9)                               \
  X(CUDNN_TENSOR_NHWC, 1)                                 \
  X(CUDNN_CROSS_CORRELATION, 1)                           \
  X(CUDNN_DEFAULT_MATH, 0)                                \
  X(CUDNN_TENSOR_OP_MATH, 1)                              \
  X(CUDNN_FMA_MATH, 3)                                    \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0)          \
  X(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, 1)  \
  X(CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, 1)                 \
  X(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, 1)               \
  X(ncclInt8, 0)                                          \
  X(ncclUint8, 1)                                         \
  X(ncclInt32, 2)                                         \
  X(ncclUint32, 3)                                        \
  X(ncclInt64, 4)                                         \
  X(ncclUint64, 5)                                        \
  X(ncclFloat32, 7)                                       \
  X(ncclFloat64, 8)                                       \
  X(ncclSum, 0)                                           \
  X(ncclProd, 1)                                          \
  X(ncclMax, 2)                                           \
  X(ncclMin, 3)
// clang-format on

enum {
#define X(name, value) KILN_##name = (value),
  KILN_VENDOR_CONSTANTS(X)
#undef X
};

typedef struct kiln_cublas_choice_t {
  uint64_t algo[8];
  size_t workspaceSize;
  int state;
  float wavesCount;
  int reserved[4];
} kiln_cublas_choice_t;

typedef struct kiln_nccl_id_t {
  char internal[128];
} kiln_nccl_id_t;

// Columns: result, symbol after "cublasLt", "cudnn" or "nccl", parameters.
// clang-format off
#define KILN_CUBLAS_FUNCTIONS(X)                                                                   \
  X(const char *, GetStatusString, (int))                                                          \
  X(int, Create, (void **))                                                                        \
  X(int, MatmulDescCreate, (void **, int, int))                                                    \
  X(int, MatmulDescSetAttribute, (void *, int, const void *, size_t))                              \
  X(int, MatmulDescDestroy, (void *))                                                              \
  X(int, MatrixLayoutCreate, (void **, int, uint64_t, uint64_t, int64_t))                          \
  X(int, MatrixLayoutSetAttribute, (void *, int, const void *, size_t))                            \
  X(int, MatrixLayoutDestroy, (void *))                                                            \
  X(int, MatmulPreferenceCreate, (void **))                                                        \
  X(int, MatmulPreferenceSetAttribute, (void *, int, const void *, size_t))                        \
  X(int, MatmulPreferenceDestroy, (void *))                                                        \
  X(int, MatmulAlgoGetHeuristic,                                                                   \
    (void *, void *, void *, void *, void *, void *, void *, int, kiln_cublas_choice_t *, int *))  \
  X(int, Matmul, (void *, void *, const void *, const void *, void *, const void *, void *,        \
                  const void *, const void *, void *, void *, void *, const void *, void *,        \
                  size_t, void *))

#define KILN_CUDNN_SIZING (void *, void *, void *, void *, void *, int, size_t *)
#define KILN_CUDNN_PASS                                                                            \
  (void *, const void *, void *, const void *, void *, const void *, void *, int, void *, size_t,  \
   const void *, void *, void *)
#define KILN_CUDNN_FUNCTIONS(X)                                                                    \
  X(const char *, GetErrorString, (int))                                                           \
  X(int, Create, (void **))                                                                        \
  X(int, Destroy, (void *))                                                                        \
  X(int, SetStream, (void *, void *))                                                              \
  X(int, CreateTensorDescriptor, (void **))                                                        \
  X(int, SetTensorNdDescriptor, (void *, int, int, const int *, const int *))                      \
  X(int, DestroyTensorDescriptor, (void *))                                                        \
  X(int, CreateFilterDescriptor, (void **))                                                        \
  X(int, SetFilterNdDescriptor, (void *, int, int, int, const int *))                              \
  X(int, DestroyFilterDescriptor, (void *))                                                        \
  X(int, CreateConvolutionDescriptor, (void **))                                                   \
  X(int, SetConvolutionNdDescriptor, (void *, int, const int *, const int *, const int *, int, int)) \
  X(int, SetConvolutionGroupCount, (void *, int))                                                  \
  X(int, SetConvolutionMathType, (void *, int))                                                    \
  X(int, DestroyConvolutionDescriptor, (void *))                                                   \
  X(int, GetConvolutionForwardWorkspaceSize, KILN_CUDNN_SIZING)                                    \
  X(int, GetConvolutionBackwardDataWorkspaceSize, KILN_CUDNN_SIZING)                               \
  X(int, GetConvolutionBackwardFilterWorkspaceSize, KILN_CUDNN_SIZING)                             \
  X(int, ConvolutionForward, KILN_CUDNN_PASS)                                                      \
  X(int, ConvolutionBackwardData, KILN_CUDNN_PASS)                                                 \
  X(int, ConvolutionBackwardFilter, KILN_CUDNN_PASS)

#define KILN_NCCL_FUNCTIONS(X)                                                                     \
  X(const char *, GetErrorString, (int))                                                           \
  X(int, GetUniqueId, (kiln_nccl_id_t *))                                                          \
  X(int, CommInitRank, (void **, int, kiln_nccl_id_t, int))                                        \
  X(int, CommGetAsyncError, (void *, int *))                                                       \
  X(int, CommAbort, (void *))                                                                      \
  X(int, AllReduce, (const void *, void *, size_t, int, int, void *, void *))                      \
  X(int, ReduceScatter, (const void *, void *, size_t, int, int, void *, void *))                  \
  X(int, AllGather, (const void *, void *, size_t, int, void *, void *))                           \
  X(int, Send, (const void *, size_t, int, int, void *, void *))                                   \
  X(int, Recv, (void *, size_t, int, int, void *, void *))                                         \
  X(int, GroupStart, (void))                                                                       \
  X(int, GroupEnd, (void))
// clang-format on

#define X(result, name, parameters) result(*name) parameters;  // NOLINT(bugprone-macro-parentheses)
typedef struct kiln_cublas_t {
  KILN_CUBLAS_FUNCTIONS(X)
} kiln_cublas_t;
typedef struct kiln_cudnn_t {
  KILN_CUDNN_FUNCTIONS(X)
} kiln_cudnn_t;
typedef struct kiln_nccl_t {
  KILN_NCCL_FUNCTIONS(X)
} kiln_nccl_t;
#undef X

#endif

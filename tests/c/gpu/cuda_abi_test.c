// Kiln's declarations of NVIDIA's libraries against their real headers and files. A function whose
// parameters differ in number, size or kind fails the build.
#include <stdio.h>

#include "support/test.h"

#ifdef CUDA_HEADERS
#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <dlfcn.h>
#include <nccl.h>
#include <nvrtc.h>

#include "gpu/drivers/cuda_api.h"
#include "gpu/libraries/vendor_api.h"

#define SAME_FIELD(ours, own, theirs, name)                      \
  assert_int_equal(offsetof(ours, own), offsetof(theirs, name)); \
  assert_int_equal(sizeof(((ours *)0)->own), sizeof(((theirs *)0)->name))

KILN_TEST(constants_and_structs_match) {
#define X(name, value) assert_int_equal(name, value);
  KILN_CUDA_CONSTANTS(X)
  KILN_VENDOR_CONSTANTS(X)
#undef X
  assert_int_equal(sizeof(kiln_cuda_address_t), sizeof(CUdeviceptr));
  assert_int_equal(sizeof(kiln_cuda_uuid_t), sizeof(CUuuid));
  assert_int_equal(sizeof(kiln_nccl_id_t), sizeof(ncclUniqueId));
  assert_int_equal(sizeof(kiln_cuda_node_t), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  assert_int_equal(offsetof(kiln_cuda_node_t, grid),
                   offsetof(CUDA_KERNEL_NODE_PARAMS_v2, gridDimX));
  assert_int_equal(offsetof(kiln_cuda_node_t, block),
                   offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX));
  SAME_FIELD(kiln_cuda_node_t, function, CUDA_KERNEL_NODE_PARAMS_v2, func);
  SAME_FIELD(kiln_cuda_node_t, shared_bytes, CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes);
  SAME_FIELD(kiln_cuda_node_t, arguments, CUDA_KERNEL_NODE_PARAMS_v2, kernelParams);
  assert_int_equal(sizeof(kiln_cublas_choice_t), sizeof(cublasLtMatmulHeuristicResult_t));
  SAME_FIELD(kiln_cublas_choice_t, algo, cublasLtMatmulHeuristicResult_t, algo);
  SAME_FIELD(kiln_cublas_choice_t, workspaceSize, cublasLtMatmulHeuristicResult_t, workspaceSize);
  SAME_FIELD(kiln_cublas_choice_t, state, cublasLtMatmulHeuristicResult_t, state);
}

static void *open_library(const char *name) {
  char path[1024];
  snprintf(path, sizeof path, CUDA_HEADERS "/../lib64/%s", name);
  void *library = dlopen(path, RTLD_LAZY);
  if (!library) skip();
  return library;
}

// The warning is for a cast that changes how a call is made. The one struct that is passed by value
// has been measured above.
#pragma GCC diagnostic error "-Wcast-function-type"
#define kiln_nccl_id_t ncclUniqueId
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK(result, symbol, parameters) \
  assert_non_null((result(*) parameters)(__typeof__(&symbol))dlsym(library, #symbol));
// NOLINTEND(bugprone-macro-parentheses)

KILN_TEST(the_driver_and_nvrtc_have_our_functions) {
  void *library = open_library("stubs/libcuda.so");
#define X(name, parameters) CHECK(int, cu##name, parameters)
  KILN_CUDA_FUNCTIONS(X)
#undef X
  library = open_library("libnvrtc.so");
#define X(name, parameters) CHECK(int, nvrtc##name, parameters)
  KILN_NVRTC_FUNCTIONS(X)
#undef X
}

KILN_TEST(the_libraries_have_our_functions) {
  void *library = open_library("libcublasLt.so");
#define X(result, name, parameters) CHECK(result, cublasLt##name, parameters)
  KILN_CUBLAS_FUNCTIONS(X)
#undef X
  library = open_library("libcudnn.so");
#define X(result, name, parameters) CHECK(result, cudnn##name, parameters)
  KILN_CUDNN_FUNCTIONS(X)
#undef X
  library = open_library("libnccl.so");
#define X(result, name, parameters) CHECK(result, nccl##name, parameters)
  KILN_NCCL_FUNCTIONS(X)
#undef X
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(constants_and_structs_match),
                                     cmocka_unit_test(the_driver_and_nvrtc_have_our_functions),
                                     cmocka_unit_test(the_libraries_have_our_functions)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) { return puts("Skipped: CUDA's headers are not installed.") < 0; }
#endif

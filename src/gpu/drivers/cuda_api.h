// The part of CUDA's driver API and of NVRTC that Kiln uses, as of CUDA 12. Every object is a
// pointer, and every function returns a code that is 0 for success.
#ifndef KILN_GPU_DRIVERS_CUDA_API_H
#define KILN_GPU_DRIVERS_CUDA_API_H

#include "base/portability.h"

// Columns: CUDA's name, value.
#define KILN_CUDA_CONSTANTS(X)                        \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                      \
  X(CUDA_ERROR_NOT_READY, 600)                        \
  X(CU_EVENT_DISABLE_TIMING, 2)                       \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(CU_STREAM_NON_BLOCKING, 1)

enum {
#define X(name, value) KILN_##name = (value),
  KILN_CUDA_CONSTANTS(X)
#undef X
};

typedef unsigned long long kiln_cuda_address_t;

typedef struct kiln_cuda_uuid_t {
  char bytes[16];
} kiln_cuda_uuid_t;

typedef struct kiln_cuda_node_t {
  void *function;
  unsigned grid[3], block[3], shared_bytes;
  void **arguments, **extra;
  void *kernel, *context;  // unused beside a function
} kiln_cuda_node_t;

// Columns: symbol after "cu" or "nvrtc", parameters.
// clang-format off
#define KILN_CUDA_FUNCTIONS(X)                                                                     \
  X(Init, (unsigned))                                                                              \
  X(GetErrorString, (int, const char **))                                                          \
  X(DeviceGetCount, (int *))                                                                       \
  X(DeviceGet, (int *, int))                                                                       \
  X(DeviceGetName, (char *, int, int))                                                             \
  X(DeviceGetUuid_v2, (kiln_cuda_uuid_t *, int))                                                   \
  X(DeviceGetAttribute, (int *, int, int))                                                         \
  X(DeviceTotalMem_v2, (size_t *, int))                                                            \
  X(DevicePrimaryCtxRetain, (void **, int))                                                        \
  X(DevicePrimaryCtxRelease_v2, (int))                                                             \
  X(CtxPushCurrent_v2, (void *))                                                                   \
  X(CtxPopCurrent_v2, (void **))                                                                   \
  X(StreamCreate, (void **, unsigned))                                                             \
  X(StreamSynchronize, (void *))                                                                   \
  X(StreamQuery, (void *))                                                                         \
  X(StreamWaitEvent, (void *, void *, unsigned))                                                   \
  X(StreamDestroy_v2, (void *))                                                                    \
  X(EventCreate, (void **, unsigned))                                                              \
  X(EventRecord, (void *, void *))                                                                 \
  X(EventDestroy_v2, (void *))                                                                     \
  X(MemsetD8Async, (kiln_cuda_address_t, unsigned char, size_t, void *))                           \
  X(MemAlloc_v2, (kiln_cuda_address_t *, size_t))                                                  \
  X(MemFree_v2, (kiln_cuda_address_t))                                                             \
  X(MemcpyHtoDAsync_v2, (kiln_cuda_address_t, const void *, size_t, void *))                       \
  X(MemcpyDtoHAsync_v2, (void *, kiln_cuda_address_t, size_t, void *))                             \
  X(MemcpyDtoDAsync_v2, (kiln_cuda_address_t, kiln_cuda_address_t, size_t, void *))                \
  X(ModuleLoadData, (void **, const void *))                                                       \
  X(ModuleGetFunction, (void **, void *, const char *))                                            \
  X(ModuleUnload, (void *))                                                                        \
  X(LaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
                   void *, void **, void **))                                                      \
  X(GraphCreate, (void **, unsigned))                                                              \
  X(GraphAddKernelNode_v2, (void **, void *, void *const *, size_t, const kiln_cuda_node_t *))     \
  X(GraphInstantiateWithFlags, (void **, void *, unsigned long long))                              \
  X(GraphDestroy, (void *))                                                                        \
  X(GraphLaunch, (void *, void *))                                                                 \
  X(GraphExecDestroy, (void *))

#define KILN_NVRTC_FUNCTIONS(X)                                                                    \
  X(Version, (int *, int *))                                                                       \
  X(CreateProgram, (void **, const char *, const char *, int, const char *const *,                 \
                    const char *const *))                                                          \
  X(CompileProgram, (void *, int, const char *const *))                                            \
  X(GetProgramLogSize, (void *, size_t *))                                                         \
  X(GetProgramLog, (void *, char *))                                                               \
  X(GetCUBINSize, (void *, size_t *))                                                              \
  X(GetCUBIN, (void *, char *))                                                                    \
  X(DestroyProgram, (void **))
// clang-format on

#define X(name, parameters) int(*name) parameters;  // NOLINT(bugprone-macro-parentheses)
typedef struct kiln_cuda_t {
  KILN_CUDA_FUNCTIONS(X)
} kiln_cuda_t;
typedef struct kiln_nvrtc_t {
  KILN_NVRTC_FUNCTIONS(X)
} kiln_nvrtc_t;
#undef X

#endif

// Products and convolutions by NVIDIA's libraries, each loaded when first needed. Thread-safe.
//
// A problem has two operands and a result, all dense, row-major and aligned to 16 bytes. It is made
// of 64-bit words, so that graphs and programs can hold it.
#ifndef KILN_GPU_LIBRARIES_LIBRARY_H
#define KILN_GPU_LIBRARIES_LIBRARY_H

#include "base/dtype.h"
#include "gpu/device.h"

// [batch, m, k] by [batch, k, n]. Sums are f32, or f64.
typedef struct kiln_gpu_product_t {
  int64_t dtype, result_dtype, allows_tf32;
  int64_t batch, m, n, k;
  int64_t is_transposed[2];  // the operand lies as [batch, k, m], or as [batch, n, k]
} kiln_gpu_product_t;

// The input [batch, inputs..., channels], the filter [filters, taps..., channels / groups] and the
// output [batch, outputs..., filters]. One is the result, and the others in this order the
// operands.
enum { KILN_GPU_INPUT, KILN_GPU_FILTER, KILN_GPU_OUTPUT };
enum { KILN_GPU_CONVOLUTION_AXES = 3 };
typedef struct kiln_gpu_convolution_t {
  int64_t dtype, result, allows_tf32;
  int64_t axis_count;  // 2 or 3
  int64_t batch, groups, channels, filters;
  // Output o and tap t meet input o * stride + t * dilation - padding.
  struct kiln_gpu_convolution_axis_t {
    int64_t inputs, taps, outputs, stride, dilation, padding;
  } axes[KILN_GPU_CONVOLUTION_AXES];
} kiln_gpu_convolution_t;

typedef enum kiln_gpu_library_id_t {
  KILN_CUBLAS,
  KILN_CUDNN,
  KILN_GPU_LIBRARY_COUNT
} kiln_gpu_library_id_t;

// All but `load` are called on a thread that has entered the device, one call at a time.
typedef struct kiln_gpu_library_t {
  const char *name;
  // KILN_UNAVAILABLE says what to install.
  kiln_status_t (*load)(void);
  // A handle serves one device, and lives as long as the process.
  kiln_status_t (*open)(void *stream, void **out_handle);
  size_t state_bytes;
  // Fills a zeroed state, which needs `release` after a failure too.
  kiln_status_t (*plan)(void *handle, const void *problem, void *state,
                        size_t *out_workspace_bytes);
  kiln_status_t (*run)(void *handle, const void *state, void *const arrays[3], void *workspace,
                       void *stream);
  void (*release)(void *state);
} kiln_gpu_library_t;

extern const kiln_gpu_library_t kiln_cublas_library, kiln_cudnn_library;
extern const kiln_gpu_library_t *const kiln_gpu_libraries[KILN_GPU_LIBRARY_COUNT];

typedef struct kiln_gpu_plan_t kiln_gpu_plan_t;

// For a CUDA device. A problem that the library does not take is KILN_UNIMPLEMENTED.
KILN_MUST_USE kiln_status_t kiln_gpu_plan_create(kiln_gpu_t *gpu, kiln_gpu_library_id_t library,
                                                 const void *problem, kiln_gpu_plan_t **out_plan);
// Starts the work on the device's stream. The arrays are the operands and the result.
KILN_MUST_USE kiln_status_t kiln_gpu_plan_run(const kiln_gpu_plan_t *plan, void *const arrays[3]);
// Accepts null.
void kiln_gpu_plan_destroy(kiln_gpu_plan_t *plan);

#endif

// A library that multiplies matrices: Kiln, or a peer that is loaded at run time.
#ifndef KILN_CLI_GEMM_PROVIDER_H
#define KILN_CLI_GEMM_PROVIDER_H

#include "base/options.h"
#include "cli/gemm/problem.h"
#include "cli/measure.h"

// A problem and its memory, as one provider runs it.
typedef struct kiln_provider_call_t {
  const kiln_gemm_problem_t *problem;
  void *operands[KILN_OPERAND_COUNT];
  void *state;                        // the provider's
  const kiln_options_t *gpu_options;  // null on the CPU
} kiln_provider_call_t;

typedef struct kiln_gemm_provider_t {
  const char *name;
  // Gives KILN_UNAVAILABLE if the library is absent. May be null.
  kiln_status_t (*load)(int thread_count);
  // Does what can be done once for many runs. A peer gives KILN_UNIMPLEMENTED for what it lacks.
  kiln_status_t (*prepare)(kiln_provider_call_t *call);
  kiln_work_t run;               // takes the call
  void (*release)(void *state);  // accepts null; may be null itself
  kiln_work_t rerun;             // on a GPU, what is timed: a run without the copies
} kiln_gemm_provider_t;

extern const kiln_gemm_provider_t kiln_gemm_by_kiln, kiln_gemm_by_openblas, kiln_gemm_by_mkl,
    kiln_gemm_by_onednn, kiln_gemm_by_libxsmm;
// On a GPU: Kiln's own kernels, and cuBLASLt as Kiln calls it.
extern const kiln_gemm_provider_t kiln_gemm_by_kiln_on_gpu, kiln_gemm_by_cublas;

// What Kiln compiles for the problem. It lives in the arena, where failures go.
struct kiln_graph_t *kiln_gemm_problem_graph(kiln_arena_t *arena,
                                             const kiln_gemm_problem_t *problem);

// For peers: whether all operands have one type, and all strides fit an int.
static inline bool kiln_suits_blas(const kiln_gemm_problem_t *p) {
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    if (p->matrices[i].dtype != p->matrices[0].dtype) return false;
    if (kiln_dense_elements(p->matrices[i]) > INT32_MAX) return false;
  }
  return p->batch <= INT32_MAX;
}

static inline void *kiln_call_matrix(const kiln_provider_call_t *call, int operand, int64_t batch) {
  kiln_dense_matrix_t x = call->problem->matrices[operand];
  return (char *)call->operands[operand] +
         batch * kiln_dense_elements(x) * kiln_dtype_bytes(x.dtype);
}

static inline kiln_status_t kiln_not_supported(void) {
  return kiln_errorf(KILN_UNIMPLEMENTED, "this library has no such product");
}

#endif

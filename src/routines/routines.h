// The table of routines that generated code may call. Stored code refers to them by position.
#ifndef KILN_ROUTINES_ROUTINES_H
#define KILN_ROUTINES_ROUTINES_H

#include "runtime/context.h"

// clang-format off
#define KILN_ROUTINES(X)    \
  X(PARALLEL,  parallel)    \
  X(GEMM,      gemm)        \
  X(CUSTOM_CALL, custom_call) \
  X(SORT,      sort)        \
  X(TOP_K,     top_k)       \
  X(FFT,       fft)         \
  X(CONVOLUTION, convolution) \
  X(TASKS,     tasks)       \
  X(COLLECTIVE, collective) \
  X(DEVICE_INDEX, device_index) \
  X(CANCELLED, cancelled)   \
  X(MARK,      mark)        \
  X(TALLY,     tally)
// clang-format on

typedef enum kiln_routine_id_t {
#define X(id, name) KILN_ROUTINE_##id,
  KILN_ROUTINES(X)
#undef X
      KILN_ROUTINE_COUNT
} kiln_routine_id_t;

#define X(id, name)                                                                  \
  kiln_status_t kiln_routine_##name(kiln_context_t *context, const void *descriptor, \
                                    void *const *buffers);
KILN_ROUTINES(X)
#undef X

extern const kiln_routine_t kiln_routines[KILN_ROUTINE_COUNT];

// `parallel` runs the function in buffers[0] on the pool, with the buffers after it.
typedef struct kiln_parallel_t {
  int64_t task_count, grain;
} kiln_parallel_t;

#endif

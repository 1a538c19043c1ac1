// The profiler extension, through which jax.profiler records Kiln's runs.
#ifndef KILN_PJRT_PROFILER_H
#define KILN_PJRT_PROFILER_H

#include "pjrt/abi.h"

typedef struct kiln_pjrt_profiler_extension_t {
  kiln_pjrt_extension_t header;  // leads on to the FFI extension
  const struct kiln_pjrt_profiler_api_t *api;
  int64_t trace_context;
} kiln_pjrt_profiler_extension_t;

extern const kiln_pjrt_profiler_extension_t kiln_pjrt_profiler_extension;

#endif

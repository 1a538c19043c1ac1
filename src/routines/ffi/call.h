// Custom calls at run time. The routine's descriptor is the number of a call site, as an int64_t.
#ifndef KILN_ROUTINES_FFI_CALL_H
#define KILN_ROUTINES_FFI_CALL_H

#include "routines/ffi/blas_threads.h"
#include "routines/ffi/registry.h"
#include "runtime/context.h"

typedef struct kiln_ffi_object_t {
  int64_t type;
  void *data;
} kiln_ffi_object_t;

// What a context's `call_sites` point to. Its creator fills it up to `state`, and keeps the memory.
typedef struct kiln_ffi_site_t {
  const char *name;
  kiln_ffi_target_t target;
  size_t operand_count, result_count;
  const kiln_ffi_buffer_t *buffers;  // of the operands and then the results, without data
  kiln_ffi_attributes_t attributes;
  kiln_ffi_object_t state;
  kiln_blas_threads_t blas_threads;
} kiln_ffi_site_t;

// Checks the handler's version, and lets it make its state.
KILN_MUST_USE kiln_status_t kiln_ffi_site_init(kiln_ffi_site_t *site);
// Accepts a site that failed to initialise.
void kiln_ffi_site_deinit(kiln_ffi_site_t *site);

// One call of a handler, as the API's functions see it.
struct kiln_ffi_call_t {
  kiln_context_t *context;                     // null while a site is initialised
  kiln_ffi_object_t states[KILN_FFI_EXECUTE];  // by the stage that made them
  const kiln_ffi_site_t *site;
};

extern const kiln_ffi_api_t kiln_ffi_api;
// Waits for a future, and frees it.
KILN_MUST_USE kiln_status_t kiln_ffi_await(kiln_ffi_future_t *future);

#endif

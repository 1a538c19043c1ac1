// Making statuses, and passing them on.
#ifndef KILN_BASE_STATUS_H
#define KILN_BASE_STATUS_H

#include <stdarg.h>

#include "base/portability.h"
#include "kiln/status.h"

// Returns a failure at once, so use it only where nothing needs cleanup.
#define KILN_TRY(call)                   \
  do {                                   \
    kiln_status_t kiln_tried_ = (call);  \
    if (kiln_tried_) return kiln_tried_; \
  } while (0)

KILN_MUST_USE KILN_RETURNS_NONNULL kiln_status_t kiln_errorf(kiln_code_t code, const char *format,
                                                             ...) KILN_PRINTF(2, 3);
KILN_MUST_USE KILN_RETURNS_NONNULL kiln_status_t kiln_verrorf(kiln_code_t code, const char *format,
                                                              va_list arguments) KILN_PRINTF(2, 0);
// Needs no allocation.
KILN_MUST_USE KILN_RETURNS_NONNULL kiln_status_t kiln_out_of_memory(void);

// Accepts KILN_OK.
KILN_MUST_USE kiln_status_t kiln_status_clone(kiln_status_t status);

// For what Kiln can do without. Prints a failure unless the flag says that one was, and frees it.
// Returns whether it was one.
bool kiln_warn_once(_Atomic bool *has_warned, kiln_status_t status);

#endif

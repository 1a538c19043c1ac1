// The process's targets of custom calls, and the types of their state. Any thread may use it.
#ifndef KILN_ROUTINES_FFI_REGISTRY_H
#define KILN_ROUTINES_FFI_REGISTRY_H

#include "routines/ffi/abi.h"

// Either handlers by stage, of which only `execute` is needed, or a function of the interface
// before the FFI. That one takes its result, or an array of them, and its operands.
typedef struct kiln_ffi_target_t {
  kiln_ffi_handler_t stages[KILN_FFI_STAGE_COUNT];
  void (*untyped)(void *results, void *const *operands);
  // For a handler of Kiln's own that stands for a user's function.
  void (*function)(void);
  void *user_data;
} kiln_ffi_target_t;

// Replaces a target of that name, for executables that load later.
KILN_MUST_USE kiln_status_t kiln_ffi_register_target(kiln_ffi_string_t name,
                                                     const kiln_ffi_target_t *target);
bool kiln_ffi_find_target(kiln_ffi_string_t name, kiln_ffi_target_t *out_target);

// Gives the type an id, if `*type` is zero. `deleter` may be null.
KILN_MUST_USE kiln_status_t kiln_ffi_register_type(kiln_ffi_string_t name, int64_t *type,
                                                   kiln_ffi_deleter_t deleter);
// Null if the type has none, or is unknown.
kiln_ffi_deleter_t kiln_ffi_find_deleter(int64_t type);

#endif

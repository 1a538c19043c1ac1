// Functions for the custom calls of a model: those that jax.ffi.ffi_call makes, and the LAPACK
// routines that Kiln lacks. Compiling a model fails, naming the call, unless it is registered.
#ifndef KILN_CUSTOM_CALL_H
#define KILN_CUSTOM_CALL_H

#include "kiln/model.h"

// Row-major, unless the call asked for another layout.
typedef struct kiln_call_array_t {
  kiln_shape_t shape;
  void *data;
} kiln_call_array_t;

// A scalar has one element. A string is its KILN_U8 bytes, and a zero byte follows them.
typedef struct kiln_call_attribute_t {
  const char *name;
  kiln_dtype_t dtype;
  size_t count;
  const void *data;
} kiln_call_attribute_t;

// It lives until the function returns. Later releases may add fields at the end.
typedef struct kiln_call_t {
  void *user_data;
  size_t operand_count, result_count, attribute_count;
  const kiln_call_array_t *operands, *results;
  const kiln_call_attribute_t *attributes;  // in the order of their names
} kiln_call_t;

// Reads the operands and writes the results, on a thread that runs the model, and so perhaps on
// several at once. Returns null, or a message with which the run fails; Kiln copies it at once.
typedef const char *(*kiln_call_function_t)(const kiln_call_t *call);

// Both are thread-safe, and hold for the whole process. They replace what had that name, in models
// that are compiled later.
KILN_API kiln_status_t kiln_register_custom_call(const char *name, kiln_call_function_t function,
                                                 void *user_data);
// For the XLA_FFI_Handler that jax.ffi.register_ffi_target takes.
KILN_API kiln_status_t kiln_register_ffi_handler(const char *name, void (*handler)(void));

#endif

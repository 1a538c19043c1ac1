// A plain function is registered as an XLA FFI handler that translates its frame.
#include "kiln/custom_call.h"

#include <string.h>

#include "routines/ffi/call.h"
#include "runtime/scratch.h"

// False for the types that the FFI has no code for.
static bool find_dtype(int code, kiln_dtype_t *out_dtype) {
  for (int dtype = 0; code && dtype < KILN_DTYPE_COUNT; dtype++) {
    *out_dtype = (kiln_dtype_t)dtype;
    if (kiln_ffi_dtype(*out_dtype) == code) return true;
  }
  return false;
}

static bool translate_arrays(const kiln_ffi_buffers_t *buffers, kiln_call_array_t *out_arrays) {
  for (int64_t i = 0; i < buffers->count; i++) {
    const kiln_ffi_buffer_t *buffer = buffers->items[i];
    out_arrays[i] =
        (kiln_call_array_t){{.rank = (int32_t)buffer->rank, .dims = buffer->dims}, buffer->data};
    if (!find_dtype(buffer->dtype, &out_arrays[i].shape.dtype)) return false;
  }
  return true;
}

static bool translate_attribute(int kind, const void *item, kiln_call_attribute_t *attribute) {
  const kiln_ffi_scalar_t *scalar = item;
  const kiln_ffi_string_t *string = item;
  kiln_ffi_array_t array = {0};
  if (kind == KILN_FFI_ARRAY) array = *(const kiln_ffi_array_t *)item;
  if (kind == KILN_FFI_SCALAR) array = (kiln_ffi_array_t){scalar->dtype, 1, scalar->data};
  if (kind == KILN_FFI_STRING) {
    array = (kiln_ffi_array_t){kiln_ffi_dtype(KILN_U8), string->size_bytes, string->data};
  }
  attribute->count = array.count;
  attribute->data = array.data;
  return find_dtype(array.dtype, &attribute->dtype);
}

// `arrays` has room for the attributes after the operands and results.
static kiln_status_t call_function(const kiln_ffi_frame_t *frame, kiln_call_array_t *arrays) {
  const kiln_ffi_site_t *site = frame->call->site;
  kiln_call_array_t *results = arrays + frame->operands.count;
  kiln_call_attribute_t *attributes = (kiln_call_attribute_t *)(results + frame->results.count);
  bool is_plain =
      translate_arrays(&frame->operands, arrays) && translate_arrays(&frame->results, results);
  for (int64_t i = 0; is_plain && i < frame->attributes.count; i++) {
    attributes[i].name = frame->attributes.names[i]->data;
    is_plain =
        translate_attribute(frame->attributes.kinds[i], frame->attributes.items[i], &attributes[i]);
  }
  if (!is_plain) {
    return kiln_errorf(KILN_UNIMPLEMENTED,
                       "the custom call %s has a nested dictionary or a 6-bit float, which a plain "
                       "function cannot take",
                       site->name);
  }
  const char *failure = ((kiln_call_function_t)site->target.function)(
      &(kiln_call_t){site->target.user_data, site->operand_count, site->result_count,
                     (size_t)frame->attributes.count, arrays, results, attributes});
  if (!failure) return KILN_OK;
  return kiln_errorf(KILN_UNKNOWN, "the custom call %s failed: %s", site->name, failure);
}

static kiln_status_t execute(kiln_ffi_frame_t *frame) {
  const kiln_ffi_metadata_request_t *request = frame->head.extensions;
  if (request) {
    request->metadata->version.major = KILN_FFI_MAJOR;
    return KILN_OK;
  }
  size_t array_count = (size_t)(frame->operands.count + frame->results.count);
  void *memory;
  KILN_TRY(kiln_scratch_acquire(array_count * sizeof(kiln_call_array_t) +
                                    (size_t)frame->attributes.count * sizeof(kiln_call_attribute_t),
                                &memory));
  kiln_status_t status = call_function(frame, memory);
  kiln_scratch_release(memory);
  return status;
}

static kiln_status_t add_target(const char *name, bool has_function, kiln_ffi_target_t target) {
  if (!name || !has_function) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "a custom call needs a name and a function");
  }
  return kiln_ffi_register_target((kiln_ffi_string_t){name, strlen(name)}, &target);
}

kiln_status_t kiln_register_custom_call(const char *name, kiln_call_function_t function,
                                        void *user_data) {
  return add_target(name, function,
                    (kiln_ffi_target_t){.stages[KILN_FFI_EXECUTE] = execute,
                                        .function = (void (*)(void))function,
                                        .user_data = user_data});
}

kiln_status_t kiln_register_ffi_handler(const char *name, void (*handler)(void)) {
  return add_target(name, handler,
                    (kiln_ffi_target_t){.stages[KILN_FFI_EXECUTE] = (kiln_ffi_handler_t)handler});
}

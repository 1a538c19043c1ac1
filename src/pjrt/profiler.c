#include "pjrt/profiler.h"

#include <stdlib.h>

#include "pjrt/ffi.h"
#include "pjrt/xspace.h"

enum { PROFILER_EXTENSION = 1 };

// One trace.
typedef struct profiler_t {
  bool is_recording;
  kiln_recording_t recording;
  kiln_arena_t arena;
  kiln_bytes_t xspace;
} profiler_t;

typedef struct create_call_t {
  size_t struct_size;
  kiln_pjrt_string_t options;
  profiler_t *out_profiler;
} create_call_t;

typedef struct call_t {
  size_t struct_size;
  profiler_t *profiler;
} call_t;

// The bytes are the profiler's own.
typedef struct collect_call_t {
  call_t call;
  const void *out_data;
  size_t out_size_bytes;
} collect_call_t;

static kiln_status_t create(create_call_t *call) {
  call->out_profiler = calloc(1, sizeof(profiler_t));
  if (!call->out_profiler) return kiln_out_of_memory();
  kiln_arena_init(&call->out_profiler->arena);
  return KILN_OK;
}

static kiln_status_t start(call_t *call) {
  KILN_TRY(kiln_recording_start(true));
  call->profiler->is_recording = true;
  return KILN_OK;
}

static kiln_status_t stop(call_t *call) {
  profiler_t *profiler = call->profiler;
  if (!profiler->is_recording) return KILN_OK;
  kiln_recording_deinit(&profiler->recording);
  profiler->recording = kiln_recording_stop();
  profiler->is_recording = false;
  return KILN_OK;
}

static void write_xspace(void *argument) {
  profiler_t *profiler = argument;
  profiler->xspace = kiln_pjrt_write_xspace(&profiler->arena, &profiler->recording);
}

static kiln_status_t collect(collect_call_t *call) {
  profiler_t *profiler = call->call.profiler;
  KILN_TRY(kiln_arena_run(&profiler->arena, write_xspace, profiler));
  call->out_data = profiler->xspace.data;
  call->out_size_bytes = profiler->xspace.size;
  return KILN_OK;
}

static kiln_status_t destroy(call_t *call) {
  if (!call->profiler) return KILN_OK;
  kiln_status_t status = stop(call);
  kiln_recording_deinit(&call->profiler->recording);
  kiln_arena_deinit(&call->profiler->arena);
  free(call->profiler);
  return status;
}

// Its errors, and the calls about them, are PJRT's.
static const struct kiln_pjrt_profiler_api_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_slot_t slots[8];
} api = {
    sizeof api,
    NULL,
    {(kiln_pjrt_slot_t)kiln_pjrt_error_destroy, (kiln_pjrt_slot_t)kiln_pjrt_error_message,
     (kiln_pjrt_slot_t)kiln_pjrt_error_code, (kiln_pjrt_slot_t)create, (kiln_pjrt_slot_t)destroy,
     (kiln_pjrt_slot_t)start, (kiln_pjrt_slot_t)stop, (kiln_pjrt_slot_t)collect},
};

const kiln_pjrt_profiler_extension_t kiln_pjrt_profiler_extension = {
    {sizeof kiln_pjrt_profiler_extension, PROFILER_EXTENSION, &kiln_pjrt_ffi_extension.header},
    &api,
    0,
};

#include "routines/ffi/call.h"

#include <string.h>

#include "routines/routines.h"
#include "runtime/scratch.h"

static kiln_ffi_frame_t empty_frame(const kiln_ffi_site_t *site, kiln_ffi_call_t *call) {
  const kiln_ffi_buffers_t none = {.head = {.size_bytes = sizeof none}};
  return (kiln_ffi_frame_t){.head = {.size_bytes = KILN_FFI_SIZE(kiln_ffi_frame_t, attributes)},
                            .api = &kiln_ffi_api,
                            .call = call,
                            .operands = none,
                            .results = none,
                            .attributes = site->attributes};
}

static kiln_status_t run_stage(const kiln_ffi_site_t *site, kiln_ffi_stage_t stage,
                               kiln_ffi_frame_t frame) {
  if (!site->target.stages[stage]) return KILN_OK;
  frame.stage = stage;
  KILN_TRY(site->target.stages[stage](&frame));
  return frame.future ? kiln_ffi_await(frame.future) : KILN_OK;
}

// Runs stages from `first` to `last`. The memory for the frame's lists is the call's own, since an
// executable may run on several threads at once.
static kiln_status_t run_stages(const kiln_ffi_site_t *site, kiln_ffi_call_t *call,
                                kiln_ffi_stage_t first, kiln_ffi_stage_t last, void *const *data) {
  size_t count = site->operand_count + site->result_count;
  void *memory;
  KILN_TRY(kiln_scratch_acquire(count * (sizeof(kiln_ffi_buffer_t) + sizeof(void *) + sizeof(int)),
                                &memory));
  kiln_ffi_buffer_t *buffers = memory;
  kiln_ffi_buffer_t **items = (kiln_ffi_buffer_t **)(buffers + count);
  int *kinds = (int *)(items + count);
  for (size_t i = 0; i < count; i++) {
    buffers[i] = site->buffers[i];
    buffers[i].data = data ? data[i] : NULL;
    items[i] = &buffers[i];
    kinds[i] = KILN_FFI_BUFFER;
  }
  kiln_ffi_frame_t frame = empty_frame(site, call);
  frame.operands.count = (int64_t)site->operand_count;
  frame.results.count = (int64_t)site->result_count;
  frame.operands.kinds = frame.results.kinds = kinds;
  frame.operands.items = items;
  frame.results.items = items + site->operand_count;
  kiln_status_t status = KILN_OK;
  for (kiln_ffi_stage_t stage = first; stage <= last && !status; stage++) {
    status = run_stage(site, stage, frame);
  }
  kiln_scratch_release(memory);
  return status;
}

static void delete_object(kiln_ffi_object_t *object) {
  kiln_ffi_deleter_t deleter = object->data ? kiln_ffi_find_deleter(object->type) : NULL;
  if (deleter) deleter(object->data);
  object->data = NULL;
}

static kiln_status_t check_version(const kiln_ffi_site_t *site) {
  kiln_ffi_metadata_t metadata = {.size_bytes = KILN_FFI_SIZE(kiln_ffi_metadata_t, traits)};
  kiln_ffi_metadata_request_t request = {sizeof request, KILN_FFI_METADATA, NULL, &metadata};
  kiln_ffi_frame_t frame = empty_frame(site, NULL);
  frame.head.extensions = &request;
  KILN_TRY(run_stage(site, KILN_FFI_EXECUTE, frame));
  if (metadata.version.major == KILN_FFI_MAJOR) return KILN_OK;
  return kiln_errorf(KILN_FAILED_PRECONDITION,
                     "the handler of \"%s\" is built for XLA FFI %d.%d, but Kiln offers %d.%d",
                     site->name, metadata.version.major, metadata.version.minor, KILN_FFI_MAJOR,
                     KILN_FFI_MINOR);
}

kiln_status_t kiln_ffi_site_init(kiln_ffi_site_t *site) {
  KILN_TRY(check_version(site));
  if (site->operand_count) site->blas_threads = kiln_blas_threads_find(site->name, site->buffers);
  kiln_ffi_call_t call = {.site = site};
  kiln_status_t status = run_stages(site, &call, KILN_FFI_INSTANTIATE, KILN_FFI_INSTANTIATE, NULL);
  site->state = call.states[KILN_FFI_INSTANTIATE];
  return status;
}

void kiln_ffi_site_deinit(kiln_ffi_site_t *site) { delete_object(&site->state); }

static kiln_status_t call_site(const kiln_ffi_site_t *site, kiln_context_t *context,
                               void *const *buffers) {
  if (site->target.untyped) {
    void *const *results = buffers + site->operand_count;
    site->target.untyped(site->result_count == 1 ? results[0] : (void *)results, buffers);
    return KILN_OK;
  }
  kiln_ffi_call_t call = {context, {[KILN_FFI_INSTANTIATE] = site->state}, site};
  int blas_threads = kiln_blas_threads_limit(&site->blas_threads);
  kiln_status_t status = run_stages(site, &call, KILN_FFI_PREPARE, KILN_FFI_EXECUTE, buffers);
  kiln_blas_threads_restore(&site->blas_threads, blas_threads);
  delete_object(&call.states[KILN_FFI_INITIALIZE]);
  delete_object(&call.states[KILN_FFI_PREPARE]);
  return status;
}

kiln_status_t kiln_routine_custom_call(kiln_context_t *context, const void *descriptor,
                                       void *const *buffers) {
  int64_t number;
  memcpy(&number, descriptor, sizeof number);
  kiln_float_mode_t own_mode = kiln_float_mode_set(context->caller_float_mode);
  kiln_status_t status = call_site(context->call_sites[number], context, buffers);
  kiln_float_mode_set(own_mode);
  return status;
}

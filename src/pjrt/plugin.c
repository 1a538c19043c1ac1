// The table that JAX loads, and the calls that concern no client: errors and events.
#include <pthread.h>

#include "pjrt/profiler.h"
#include "pjrt/values.h"
#include "runtime/interrupts.h"
#include "stablehlo/reader.h"

kiln_status_t kiln_pjrt_error_destroy(kiln_pjrt_error_destroy_t *call) {
  kiln_status_free(call->error);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_error_message(kiln_pjrt_error_message_t *call) {
  call->out_message = kiln_pjrt_string(kiln_status_message(call->error));
  return KILN_OK;
}

kiln_status_t kiln_pjrt_error_code(kiln_pjrt_error_code_t *call) {
  call->out_code = (int)kiln_status_code(call->error);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_plugin_initialize(kiln_pjrt_plugin_initialize_t *call) {
  (void)call;
  return KILN_OK;
}

kiln_status_t kiln_pjrt_plugin_attributes(kiln_pjrt_plugin_attributes_t *call) {
  static const char versions[] = "stablehlo_current_version",
                    transfers[] = "supports_cross_host_transfers";
  static const int64_t version[] = {KILN_STABLEHLO_MAJOR, KILN_STABLEHLO_MINOR,
                                    KILN_STABLEHLO_PATCH};
  static const kiln_pjrt_value_t attributes[] = {
      {sizeof *attributes, .name = {versions, sizeof versions - 1}, KILN_PJRT_INTS,
       .as_ints = version, KILN_COUNTOF(version)},
      {sizeof *attributes, .name = {transfers, sizeof transfers - 1}, KILN_PJRT_BOOL,
       .as_bool = true, 1},
  };
  call->out_values = attributes;
  call->out_count = KILN_COUNTOF(attributes);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_event_destroy(kiln_pjrt_event_destroy_t *call) {
  if (call->event) kiln_event_release(call->event);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_event_is_ready(kiln_pjrt_event_is_ready_t *call) {
  call->out_is_ready = kiln_event_is_complete(call->event);
  return KILN_OK;
}

kiln_status_t kiln_pjrt_event_await(kiln_pjrt_event_await_t *call) {
  return kiln_event_await(call->event);
}

kiln_status_t kiln_pjrt_event_on_ready(kiln_pjrt_event_on_ready_t *call) {
  return kiln_event_notify(call->event, call->callback, call->argument);
}

static kiln_status_t unimplemented(void *call) {
  (void)call;
  return kiln_errorf(KILN_UNIMPLEMENTED, "Kiln does not implement this call of the PJRT API");
}

static kiln_pjrt_api_t api = {
    .struct_size = sizeof api,
    .extensions = &kiln_pjrt_profiler_extension.header,
    .version = {sizeof api.version, NULL, KILN_PJRT_MAJOR, KILN_PJRT_MINOR},
};

static void fill_slots(void) {
  for (size_t i = 0; i < KILN_PJRT_SLOT_COUNT; i++) api.slots[i] = (kiln_pjrt_slot_t)unimplemented;
#define SYNONYM(slot, name) api.slots[(slot)-1] = (kiln_pjrt_slot_t)kiln_pjrt_##name;
#define CALL(slot, name, fields) SYNONYM(slot, name)
  KILN_PJRT_CALLS(CALL)
  KILN_PJRT_SYNONYMS(SYNONYM)
#undef CALL
#undef SYNONYM
}

const kiln_pjrt_api_t *GetPjrtApi(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_slots);
  return &api;
}

void kiln_plugin_watch_interrupts(void) { kiln_interrupts_watch(); }

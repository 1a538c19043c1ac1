// The part of the PJRT C API, version 0.95, that Kiln implements, in Kiln's own names.
//
// PJRT's handles are opaque, so its errors are simply statuses and its events Kiln's events. Each
// call takes one struct, which grows only at its end; the ones here stop at the last field in use.
#ifndef KILN_PJRT_ABI_H
#define KILN_PJRT_ABI_H

#include "runtime/storage.h"

enum { KILN_PJRT_MAJOR = 0, KILN_PJRT_MINOR = 95, KILN_PJRT_SLOT_COUNT = 130 };

typedef struct kiln_pjrt_client_t kiln_pjrt_client_t;
typedef struct kiln_pjrt_device_t kiln_pjrt_device_t;  // also its own description
typedef struct kiln_pjrt_memory_t kiln_pjrt_memory_t;
typedef struct kiln_pjrt_buffer_t kiln_pjrt_buffer_t;
typedef struct kiln_pjrt_program_t kiln_pjrt_program_t;  // an executable, loaded or not
typedef struct kiln_pjrt_context_t kiln_pjrt_context_t;

typedef void (*kiln_pjrt_slot_t)(void);

// Extensions form a list. Each is this header, and then its functions.
typedef struct kiln_pjrt_extension_t {
  size_t struct_size;
  int type;
  const struct kiln_pjrt_extension_t *next;
} kiln_pjrt_extension_t;

#define KILN_PJRT_HEADER \
  size_t struct_size;    \
  const kiln_pjrt_extension_t *extensions

typedef struct kiln_pjrt_string_t {
  const char *data;
  size_t size;
} kiln_pjrt_string_t;

// Bytes that the caller gives back through `free_handle`.
typedef struct kiln_pjrt_blob_t {
  kiln_pjrt_string_t bytes;
  void *handle;
  void (*free_handle)(void *handle);
} kiln_pjrt_blob_t;

typedef struct kiln_pjrt_ints_t {
  const int64_t *items;
  size_t count;
} kiln_pjrt_ints_t;

typedef struct kiln_pjrt_devices_t {
  kiln_pjrt_device_t *const *items;
  size_t count;
} kiln_pjrt_devices_t;

typedef struct kiln_pjrt_memories_t {
  kiln_pjrt_memory_t *const *items;
  size_t count;
} kiln_pjrt_memories_t;

enum { KILN_PJRT_STRING, KILN_PJRT_INT, KILN_PJRT_INTS, KILN_PJRT_FLOAT, KILN_PJRT_BOOL };
typedef struct kiln_pjrt_value_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_string_t name;
  int type;
  union {
    int64_t as_int;
    const int64_t *as_ints;
    float as_float;
    bool as_bool;
  };
  size_t count;
} kiln_pjrt_value_t;

typedef struct kiln_pjrt_code_t {
  KILN_PJRT_HEADER;
  char *data;
  size_t size;
  kiln_pjrt_string_t format;
} kiln_pjrt_code_t;

enum { KILN_PJRT_ORDERED, KILN_PJRT_STRIDED };
typedef struct kiln_pjrt_layout_t {
  KILN_PJRT_HEADER;
  struct {
    KILN_PJRT_HEADER;
    kiln_pjrt_ints_t ints;  // dimensions from minor to major, or strides in bytes
    const int64_t *tile_dims;
    const size_t *tile_ranks;
    size_t tile_count;
  } form;
  int type;
} kiln_pjrt_layout_t;

// What the host program promises about the memory from which a buffer is made.
enum {
  KILN_PJRT_STILL_DURING_CALL,
  KILN_PJRT_STILL_DURING_COPY,
  KILN_PJRT_STILL_WHILE_SHARED,
  KILN_PJRT_WRITABLE_WHILE_SHARED,
};

typedef struct kiln_pjrt_run_options_t {
  KILN_PJRT_HEADER;
  void *sends, *receives;
  size_t send_count, receive_count;
  int launch_id;
  kiln_pjrt_ints_t undonatable;  // parameters, by position
  kiln_pjrt_context_t *context;
} kiln_pjrt_run_options_t;

// JAX's key-value store. With one process, its fields hold garbage.
typedef struct kiln_pjrt_get_t kiln_pjrt_get_t;
typedef struct kiln_pjrt_put_t kiln_pjrt_put_t;
typedef struct kiln_pjrt_store_t {
  kiln_status_t (*get)(kiln_pjrt_get_t *call);
  void *get_argument;
  kiln_status_t (*put)(kiln_pjrt_put_t *call);
  void *put_argument;
} kiln_pjrt_store_t;

typedef struct kiln_pjrt_footprint_t {
  int64_t code_bytes, parameter_bytes, result_bytes, shared_bytes, temporary_bytes;
} kiln_pjrt_footprint_t;

// Columns: the slot in the table, counting from 1; the name; the fields after the header.
// clang-format off
#define KILN_PJRT_CALLS(X)                                                                         \
  X(1, error_destroy, kiln_status_t error)                                                         \
  X(2, error_message, kiln_status_t error; kiln_pjrt_string_t out_message)                         \
  X(3, error_code, kiln_status_t error; int out_code)                                              \
  X(4, plugin_initialize, char no_fields)                                                          \
  X(5, plugin_attributes, const kiln_pjrt_value_t *out_values; size_t out_count)                   \
                                                                                                   \
  X(6, event_destroy, kiln_event_t *event)                                                         \
  X(7, event_is_ready, kiln_event_t *event; bool out_is_ready)                                     \
  X(9, event_await, kiln_event_t *event)                                                           \
  X(10, event_on_ready, kiln_event_t *event; kiln_event_callback_t callback; void *argument)       \
                                                                                                   \
  X(11, client_create, const kiln_pjrt_value_t *options; size_t option_count;                      \
    kiln_pjrt_store_t store; kiln_pjrt_client_t *out_client)                                       \
  X(12, client_destroy, kiln_pjrt_client_t *client)                                                \
  X(13, client_platform_name, kiln_pjrt_client_t *client; kiln_pjrt_string_t out_name)             \
  X(14, client_process, kiln_pjrt_client_t *client; int out_index)                                 \
  X(15, client_platform_version, kiln_pjrt_client_t *client; kiln_pjrt_string_t out_version)       \
  X(16, client_devices, kiln_pjrt_client_t *client; kiln_pjrt_devices_t out_devices)               \
  X(17, client_local_devices, kiln_pjrt_client_t *client; kiln_pjrt_devices_t out_devices)         \
  X(19, client_find_local_device, kiln_pjrt_client_t *client; int index;                           \
    kiln_pjrt_device_t *out_device)                                                                \
  X(18, client_find_device, kiln_pjrt_client_t *client; int id; kiln_pjrt_device_t *out_device)    \
  X(20, client_memories, kiln_pjrt_client_t *client; kiln_pjrt_memories_t out_memories)            \
  X(22, client_default_assignment, kiln_pjrt_client_t *client; int replica_count;                  \
    int partition_count; size_t id_count; int *out_ids)                                            \
  X(114, client_update_processes, kiln_pjrt_client_t *client)                                      \
                                                                                                   \
  X(24, device_id, kiln_pjrt_device_t *device; int out_id)                                         \
  X(25, device_process, kiln_pjrt_device_t *device; int out_index)                                 \
  X(32, device_local_index, kiln_pjrt_device_t *device; int out_index)                             \
  X(26, device_description_attributes, kiln_pjrt_device_t *device; size_t out_count;               \
    const kiln_pjrt_value_t *out_values)                                                           \
  X(27, device_kind, kiln_pjrt_device_t *device; kiln_pjrt_string_t out_kind)                      \
  X(28, device_short_name, kiln_pjrt_device_t *device; kiln_pjrt_string_t out_name)                \
  X(29, device_long_name, kiln_pjrt_device_t *device; kiln_pjrt_string_t out_name)                 \
  X(30, device_description, kiln_pjrt_device_t *device; kiln_pjrt_device_t *out_description)       \
  X(31, device_is_addressable, kiln_pjrt_device_t *device; bool out_is_addressable)                \
  X(33, device_memories, kiln_pjrt_device_t *device; kiln_pjrt_memories_t out_memories)            \
  X(34, device_default_memory, kiln_pjrt_device_t *device; kiln_pjrt_memory_t *out_memory)         \
  X(129, device_attributes, kiln_pjrt_device_t *device; kiln_pjrt_blob_t out_values)               \
                                                                                                   \
  X(36, memory_id, kiln_pjrt_memory_t *memory; int out_id)                                         \
  X(37, memory_kind, kiln_pjrt_memory_t *memory; kiln_pjrt_string_t out_kind)                      \
  X(38, memory_name, kiln_pjrt_memory_t *memory; kiln_pjrt_string_t out_name)                      \
  X(40, memory_devices, kiln_pjrt_memory_t *memory; kiln_pjrt_devices_t out_devices)               \
  X(98, memory_kind_id, kiln_pjrt_memory_t *memory; int out_id)                                    \
                                                                                                   \
  X(21, program_compile, kiln_pjrt_client_t *client; const kiln_pjrt_code_t *code;                 \
    kiln_pjrt_string_t options; kiln_pjrt_program_t *out_program)                                  \
  X(50, program_store, kiln_pjrt_program_t *program; kiln_pjrt_blob_t out_stored)                  \
  X(57, program_load, kiln_pjrt_client_t *client; kiln_pjrt_string_t stored;                       \
    kiln_pjrt_program_t *out_program; kiln_pjrt_string_t new_options)                              \
  X(41, program_release, kiln_pjrt_program_t *program)                                             \
  X(52, program_retain, kiln_pjrt_program_t *program; kiln_pjrt_program_t *out_program)            \
  X(53, program_devices, kiln_pjrt_program_t *program; kiln_pjrt_devices_t out_devices)            \
  X(54, program_delete, kiln_pjrt_program_t *program)                                              \
  X(55, program_is_deleted, kiln_pjrt_program_t *program; bool out_is_deleted)                     \
  X(118, program_assignment, kiln_pjrt_program_t *program; kiln_pjrt_blob_t out_assignment)        \
                                                                                                   \
  X(42, program_name, kiln_pjrt_program_t *program; kiln_pjrt_string_t out_name)                   \
  X(43, program_replica_count, kiln_pjrt_program_t *program; size_t out_count)                     \
  X(44, program_device_count, kiln_pjrt_program_t *program; size_t out_count)                      \
  X(45, program_result_count, kiln_pjrt_program_t *program; size_t out_count)                      \
  X(46, program_code_size, kiln_pjrt_program_t *program; int64_t out_size_bytes)                   \
  X(47, program_costs, kiln_pjrt_program_t *program; size_t out_count;                             \
    const kiln_pjrt_value_t *out_values)                                                           \
  X(48, program_result_memory_kinds, kiln_pjrt_program_t *program; size_t out_count;               \
    const char *const *out_kinds; const size_t *out_sizes)                                         \
  X(49, program_code, kiln_pjrt_program_t *program; kiln_pjrt_code_t *out_code)                    \
  X(91, program_result_types, kiln_pjrt_program_t *program; const int *out_types;                  \
    size_t out_count)                                                                              \
  X(92, program_result_dims, kiln_pjrt_program_t *program; size_t out_count;                       \
    const int64_t *out_dims; const size_t *out_ranks)                                              \
  X(95, program_fingerprint, kiln_pjrt_program_t *program; kiln_pjrt_string_t out_fingerprint)     \
  X(97, program_footprint, kiln_pjrt_program_t *program; kiln_pjrt_footprint_t out_device;         \
    kiln_pjrt_footprint_t out_host; int64_t out_peak_bytes; int64_t out_total_bytes)               \
                                                                                                   \
  X(56, execute, kiln_pjrt_program_t *program; const kiln_pjrt_run_options_t *options;             \
    kiln_pjrt_buffer_t *const *const *parameters; size_t device_count; size_t parameter_count;     \
    kiln_pjrt_buffer_t **const *out_results; kiln_event_t **out_done; kiln_pjrt_device_t *device)  \
  X(99, context_create, kiln_pjrt_context_t *out_context)                                          \
  X(100, context_destroy, kiln_pjrt_context_t *context)                                            \
                                                                                                   \
  X(59, buffer_destroy, kiln_pjrt_buffer_t *buffer)                                                \
  X(60, buffer_type, kiln_pjrt_buffer_t *buffer; int out_type)                                     \
  X(61, buffer_dims, kiln_pjrt_buffer_t *buffer; kiln_pjrt_ints_t out_dims)                        \
  X(63, buffer_dynamic_dims, kiln_pjrt_buffer_t *buffer; kiln_pjrt_ints_t out_dims)                \
  X(65, buffer_size, kiln_pjrt_buffer_t *buffer; size_t out_size_bytes)                            \
  X(66, buffer_device, kiln_pjrt_buffer_t *buffer; kiln_pjrt_device_t *out_device)                 \
  X(67, buffer_memory, kiln_pjrt_buffer_t *buffer; kiln_pjrt_memory_t *out_memory)                 \
  X(68, buffer_delete, kiln_pjrt_buffer_t *buffer)                                                 \
  X(69, buffer_is_deleted, kiln_pjrt_buffer_t *buffer; bool out_is_deleted)                        \
  X(72, buffer_is_on_cpu, kiln_pjrt_buffer_t *buffer; bool out_is_on_cpu)                          \
  X(73, buffer_ready_event, kiln_pjrt_buffer_t *buffer; kiln_event_t *out_event)                   \
  X(75, buffer_add_viewer, kiln_pjrt_buffer_t *buffer)                                             \
  X(76, buffer_remove_viewer, kiln_pjrt_buffer_t *buffer)                                          \
  X(77, buffer_address, kiln_pjrt_buffer_t *buffer; void *out_data)                                \
                                                                                                   \
  X(23, buffer_from_host, kiln_pjrt_client_t *client; void *data; int type; kiln_pjrt_ints_t dims; \
    kiln_pjrt_ints_t stride_bytes; int promise; kiln_pjrt_device_t *device;                        \
    kiln_pjrt_memory_t *memory; const kiln_pjrt_layout_t *layout; kiln_event_t *out_data_is_free;  \
    kiln_pjrt_buffer_t *out_buffer)                                                                \
  X(94, buffer_view, kiln_pjrt_client_t *client; void *data; kiln_pjrt_ints_t dims; int type;      \
    const kiln_pjrt_layout_t *layout; kiln_pjrt_device_t *device; kiln_give_back_t give_back;      \
    void *give_back_argument; intptr_t stream; kiln_pjrt_buffer_t *out_buffer;                     \
    kiln_pjrt_memory_t *memory)                                                                    \
  X(70, buffer_to_device, kiln_pjrt_buffer_t *buffer; kiln_pjrt_device_t *device;                  \
    kiln_pjrt_buffer_t *out_copy)                                                                  \
  X(93, buffer_to_memory, kiln_pjrt_buffer_t *buffer; kiln_pjrt_memory_t *memory;                  \
    kiln_pjrt_buffer_t *out_copy)                                                                  \
  X(71, buffer_to_host, kiln_pjrt_buffer_t *buffer; const kiln_pjrt_layout_t *layout;              \
    void *out_data; size_t size_bytes; kiln_event_t *out_done)

// Slots whose fields and answers are, for Kiln, those of another call.
#define KILN_PJRT_SYNONYMS(X)                                                                      \
  X(8, event_await)           /* the error of an event that is ready */                            \
  X(39, memory_name)          /* for users */                                                      \
  X(51, program_release)      /* of a loaded executable */                                         \
  X(58, program_fingerprint)  /* of a loaded executable */                                         \
  X(62, buffer_dims)          /* without padding */                                                \
  X(74, buffer_address)       /* as an integer */
// clang-format on

#define X(slot, name, fields)           \
  typedef struct kiln_pjrt_##name##_t { \
    KILN_PJRT_HEADER;                   \
    fields; /* NOLINT */                \
  } kiln_pjrt_##name##_t;               \
  kiln_status_t kiln_pjrt_##name(kiln_pjrt_##name##_t *call);
KILN_PJRT_CALLS(X)
#undef X

typedef struct kiln_pjrt_api_t {
  KILN_PJRT_HEADER;
  struct {
    KILN_PJRT_HEADER;
    int major, minor;
  } version;
  kiln_pjrt_slot_t slots[KILN_PJRT_SLOT_COUNT];
} kiln_pjrt_api_t;

KILN_EXPORT const kiln_pjrt_api_t *GetPjrtApi(void);
// For the Python package; see runtime/interrupts.h.
KILN_EXPORT void kiln_plugin_watch_interrupts(void);

#endif

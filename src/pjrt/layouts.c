#include "pjrt/layouts.h"

#include <stdio.h>

#include "pjrt/buffer.h"
#include "pjrt/program.h"
#include "pjrt/remote_copies.h"
#include "pjrt/values.h"

enum { LAYOUTS_EXTENSION = 4, SHARDINGS_EXTENSION = 19 };

// A handle's place in this array is its rank.
static const char handles[KILN_MAX_RANK + 1];

const void *kiln_pjrt_layout_of_rank(size_t rank) { return &handles[rank]; }

static kiln_status_t destroy_layout(void *call) {
  (void)call;
  return KILN_OK;
}

typedef struct print_call_t {
  KILN_PJRT_HEADER;
  const char *layout;
  kiln_pjrt_blob_t out_text;
} print_call_t;

// From minor to major, as in {2,1,0}.
static kiln_status_t print_layout(print_call_t *call) {
  char text[3 * KILN_MAX_RANK + 2] = "{";
  size_t size = 1;
  for (int i = (int)(call->layout - handles); i-- > 0;) {
    size += (size_t)snprintf(text + size, sizeof text - size, i > 0 ? "%d," : "%d", i);
  }
  text[size++] = '}';
  return kiln_pjrt_blob_copy(text, size, &call->out_text);
}

typedef struct default_call_t {
  KILN_PJRT_HEADER;
  void *client_or_topology;
  int type;
  kiln_pjrt_ints_t dims;
  const void *out_layout;
} default_call_t;

static kiln_status_t default_layout(default_call_t *call) {
  kiln_type_t type;
  KILN_TRY(kiln_pjrt_read_type(call->type, call->dims, &type));
  call->out_layout = kiln_pjrt_layout_of_rank(type.dims.count);
  return KILN_OK;
}

typedef struct buffer_call_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_buffer_t *buffer;
  const void *out_layout;
} buffer_call_t;

static kiln_status_t buffer_layout(buffer_call_t *call) {
  call->out_layout = kiln_pjrt_layout_of_rank(call->buffer->type.dims.count);
  return KILN_OK;
}

typedef struct program_call_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_program_t *program;
  size_t out_count;
  const void *const *out_items;
  const size_t *out_sizes;  // shardings only
} program_call_t;

static kiln_status_t parameter_layouts(program_call_t *call) {
  call->out_count = call->program->info->parameter_count;
  call->out_items = call->program->layouts;
  return KILN_OK;
}

static kiln_status_t result_layouts(program_call_t *call) {
  call->out_count = call->program->info->result_count;
  call->out_items = call->program->layouts + call->program->info->parameter_count;
  return KILN_OK;
}

static kiln_status_t list_shardings(program_call_t *call, size_t first, size_t count) {
  const kiln_pjrt_program_t *program = call->program;
  bool has_any = program->shardings && count > 0;  // jaxlib refuses an empty list
  call->out_count = has_any ? count : 0;
  call->out_items = has_any ? program->shardings + first : NULL;
  call->out_sizes = has_any ? program->sharding_sizes + first : NULL;
  return KILN_OK;
}

static kiln_status_t parameter_shardings(program_call_t *call) {
  return list_shardings(call, 0, call->program->info->parameter_count);
}

static kiln_status_t result_shardings(program_call_t *call) {
  const kiln_executable_info_t *info = call->program->info;
  return list_shardings(call, info->parameter_count, info->result_count);
}

static const struct {
  kiln_pjrt_extension_t header;
  kiln_status_t (*of_parameters)(program_call_t *call);
  kiln_status_t (*of_results)(program_call_t *call);
} shardings = {{sizeof shardings, SHARDINGS_EXTENSION, &kiln_pjrt_transfers_extension.header},
               parameter_shardings,
               result_shardings};

const kiln_pjrt_layouts_extension_t kiln_pjrt_layouts_extension = {
    {sizeof kiln_pjrt_layouts_extension, LAYOUTS_EXTENSION, &shardings.header},
    {
        (kiln_pjrt_slot_t)destroy_layout,
        (kiln_pjrt_slot_t)print_layout,
        (kiln_pjrt_slot_t)default_layout,  // of a client
        (kiln_pjrt_slot_t)buffer_layout,
        (kiln_pjrt_slot_t)default_layout,  // of a topology
        (kiln_pjrt_slot_t)result_layouts,
        (kiln_pjrt_slot_t)parameter_layouts,
    },
};

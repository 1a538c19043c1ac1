#include "pjrt/remote_copies.h"

#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/values.h"

enum { TRANSFERS_EXTENSION = 12 };

// Every process makes its ends of all copies in one order, so the keys that name them go unread.
typedef struct send_call_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_client_t *client;
  size_t count;
  kiln_pjrt_buffer_t *const *buffers;
  const int32_t *device_ids;
  const int64_t *keys;
  kiln_event_t **out_done;
} send_call_t;

typedef struct receive_call_t {
  KILN_PJRT_HEADER;
  kiln_pjrt_client_t *client;
  size_t count;
  const size_t *ranks;
  const int64_t *const *dims;
  const int *types;
  const void *layouts;
  kiln_pjrt_device_t *device;
  const int32_t *device_ids;
  const int64_t *keys;
  kiln_pjrt_buffer_t **out_buffers;
} receive_call_t;

static kiln_status_t send_one(const send_call_t *call, size_t i) {
  kiln_pjrt_device_t *target;
  kiln_storage_t *storage;
  KILN_TRY(kiln_pjrt_device_with_id(call->client, call->device_ids[i], &target));
  KILN_TRY(kiln_pjrt_buffer_share(call->buffers[i], &storage));
  kiln_status_t status =
      kiln_cluster_send(&call->client->cluster, storage, target->process, &call->out_done[i]);
  kiln_storage_release(storage);
  return status;
}

static kiln_status_t send_buffers(send_call_t *call) {
  for (size_t i = 0; i < call->count; i++) {
    kiln_status_t status = send_one(call, i);
    while (status && i > 0) kiln_event_release(call->out_done[--i]);
    KILN_TRY(status);
  }
  return KILN_OK;
}

static kiln_status_t receive_one(const receive_call_t *call, size_t i) {
  kiln_pjrt_device_t *source;
  kiln_type_t type;
  kiln_pjrt_buffer_t **buffer = &call->out_buffers[i];
  KILN_TRY(kiln_pjrt_device_with_id(call->client, call->device_ids[i], &source));
  KILN_TRY(kiln_pjrt_read_type(call->types[i], (kiln_pjrt_ints_t){call->dims[i], call->ranks[i]},
                               &type));
  KILN_TRY(kiln_pjrt_buffer_create_blank(call->device->memories[0], type, buffer));
  kiln_status_t status =
      kiln_cluster_receive(&call->client->cluster, (*buffer)->storage, source->process);
  if (status) kiln_pjrt_buffer_free(*buffer);
  return status;
}

static kiln_status_t receive_buffers(receive_call_t *call) {
  for (size_t i = 0; i < call->count; i++) {
    kiln_status_t status = receive_one(call, i);
    while (status && i > 0) kiln_pjrt_buffer_free(call->out_buffers[--i]);
    KILN_TRY(status);
  }
  return KILN_OK;
}

// The first two slots are an older way, which jaxlib takes only if these two are unimplemented.
const kiln_pjrt_transfers_extension_t kiln_pjrt_transfers_extension = {
    {sizeof kiln_pjrt_transfers_extension, TRANSFERS_EXTENSION, NULL},
    {NULL, NULL, (kiln_pjrt_slot_t)receive_buffers, (kiln_pjrt_slot_t)send_buffers},
};

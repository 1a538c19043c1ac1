#include "routines/collective.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "routines/routines.h"

typedef struct kiln_subset_t {
  struct kiln_subset_t *next;
  kiln_comm_t *comm;
  int count, ranks[];
} kiln_subset_t;

void kiln_peers_deinit(kiln_peers_t *peers) {
  if (peers->links) peers->destroy_links(peers->links);
  for (kiln_subset_t *subset = peers->subsets, *next; subset; subset = next) {
    next = subset->next;
    kiln_comm_destroy(subset->comm);
    free(subset);
  }
  kiln_comm_destroy(peers->comm);
  *peers = (kiln_peers_t){0};
}

kiln_status_t kiln_peers_subset(kiln_peers_t *peers, const int *ranks, int count,
                                kiln_comm_t **out_comm) {
  size_t size_bytes = (size_t)count * sizeof *ranks;
  kiln_subset_t *subset = peers->subsets;
  while (subset && (subset->count != count || memcmp(subset->ranks, ranks, size_bytes) != 0)) {
    subset = subset->next;
  }
  if (!subset) {
    subset = malloc(sizeof *subset + size_bytes);
    if (!subset) return kiln_out_of_memory();
    *subset = (kiln_subset_t){.next = peers->subsets, .count = count};
    memcpy(subset->ranks, ranks, size_bytes);
    kiln_status_t status = kiln_comm_subset(peers->comm, ranks, count, &subset->comm);
    if (status) {
      free(subset);
      return status;
    }
    peers->subsets = subset;
  }
  *out_comm = subset->comm;
  return KILN_OK;
}

static kiln_status_t permute(kiln_comm_t *comm, const kiln_collective_t *c, int self,
                             const void *input, void *output) {
  size_t size_bytes = c->count * (size_t)kiln_dtype_bytes(c->dtype);
  int source = c->devices[self];
  if (source < 0) memset(output, 0, size_bytes);
  if (source == self) memcpy(output, input, size_bytes);
  // The group's end repeats the failure of any call in it.
  kiln_comm_group_start();
  for (int device = 0; device < c->device_count; device++) {
    if (device == self || c->devices[device] != self) continue;
    kiln_status_free(kiln_comm_send(comm, input, c->count, c->dtype, device));
  }
  if (source >= 0 && source != self) {
    kiln_status_free(kiln_comm_receive(comm, output, c->count, c->dtype, source));
  }
  return kiln_comm_group_end();
}

kiln_status_t kiln_collective_group(kiln_context_t *context, const kiln_collective_t *c,
                                    kiln_comm_t **out_group) {
  if (!context->peers) {
    return kiln_errorf(KILN_FAILED_PRECONDITION, "a program for %d devices was run on one",
                       c->device_count);
  }
  *out_group = context->peers->comm;
  if (c->exchange == KILN_EXCHANGE_PERMUTE) return KILN_OK;
  int place = 0;
  while (c->devices[place] != context->device_index) place++;
  const int *group = c->devices + (place - place % c->group_size);
  return kiln_peers_subset(context->peers, group, c->group_size, out_group);
}

kiln_status_t kiln_routine_collective(kiln_context_t *context, const void *descriptor,
                                      void *const *buffers) {
  const kiln_collective_t *c = descriptor;
  const void *input = buffers[0];
  void *output = buffers[1];
  kiln_comm_t *group = NULL;
  KILN_TRY(kiln_collective_group(context, c, &group));
  switch (c->exchange) {
    case KILN_EXCHANGE_ALL_REDUCE:
      return kiln_comm_all_reduce(group, input, output, c->count, c->dtype, c->op);
    case KILN_EXCHANGE_ALL_GATHER:
      return kiln_comm_all_gather(group, input, output, c->count, c->dtype);
    case KILN_EXCHANGE_REDUCE_SCATTER:
      return kiln_comm_reduce_scatter(group, input, output, c->count, c->dtype, c->op);
    case KILN_EXCHANGE_PERMUTE:
      return permute(group, c, context->device_index, input, output);
    default:
      return kiln_comm_all_to_all(group, input, output, c->count, c->dtype);
  }
}

kiln_status_t kiln_routine_device_index(kiln_context_t *context, const void *descriptor,
                                        void *const *buffers) {
  (void)descriptor;
  memcpy(buffers[0], &context->device_index, sizeof context->device_index);
  return KILN_OK;
}

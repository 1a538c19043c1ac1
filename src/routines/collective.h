// The collectives of generated code.
#ifndef KILN_ROUTINES_COLLECTIVE_H
#define KILN_ROUTINES_COLLECTIVE_H

#include "kiln/comm.h"
#include "runtime/context.h"

typedef enum kiln_exchange_t {
  KILN_EXCHANGE_ALL_REDUCE,
  KILN_EXCHANGE_ALL_GATHER,
  KILN_EXCHANGE_REDUCE_SCATTER,
  KILN_EXCHANGE_ALL_TO_ALL,
  KILN_EXCHANGE_PERMUTE,
} kiln_exchange_t;

// The descriptor of `collective`, whose buffers are an input and an output.
typedef struct kiln_collective_t {
  kiln_exchange_t exchange;
  kiln_dtype_t dtype;
  kiln_comm_op_t op;
  int group_size, device_count;
  size_t count;   // the elements of one device's block
  int devices[];  // one group after another; for a permutation, each device's source or -1
} kiln_collective_t;

// One device's way to the others, for one run at a time. It starts as {comm}.
struct kiln_peers_t {
  kiln_comm_t *comm;              // whose ranks are the program's devices
  struct kiln_subset_t *subsets;  // those that collectives have needed so far
  // What a GPU's library keeps for the same ranks, and how that is freed. Both may be null.
  void *links;
  void (*destroy_links)(void *links);
};

// A view of some ranks, which lives as long as `peers`.
KILN_MUST_USE kiln_status_t kiln_peers_subset(kiln_peers_t *peers, const int *ranks, int count,
                                              kiln_comm_t **out_comm);
// The ranks with which the context's device does the collective. For a permutation, all.
KILN_MUST_USE kiln_status_t kiln_collective_group(kiln_context_t *context,
                                                  const kiln_collective_t *c,
                                                  kiln_comm_t **out_group);
// Destroys the communicator too, and leaves the struct zeroed.
void kiln_peers_deinit(kiln_peers_t *peers);

#endif

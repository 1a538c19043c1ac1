// A call whose arguments have been checked, to run at once or at the end of a group.
#ifndef KILN_COMM_REQUEST_H
#define KILN_COMM_REQUEST_H

#include "comm/algorithms.h"

typedef struct kiln_creation_t kiln_creation_t;

typedef struct kiln_request_t {
  kiln_verb_t verb;
  kiln_comm_t *comm;    // null for KILN_VERB_CREATE
  kiln_buffers_t data;  // never null pointers
  size_t count;
  kiln_dtype_t dtype;
  kiln_comm_op_t op;
  int place;                  // of the root or the peer
  kiln_creation_t *creation;  // for a create or a split; owned by the request
} kiln_request_t;

static inline bool kiln_request_is_pairwise(const kiln_request_t *request) {
  return request->verb == KILN_VERB_SEND || request->verb == KILN_VERB_RECEIVE;
}

// Runs it, or notes it if this thread has a group open. `refusal` is what is wrong with it, if
// anything, and is returned.
KILN_MUST_USE kiln_status_t kiln_request_submit(const kiln_request_t *request,
                                                kiln_status_t refusal);

// Runs requests of one member: the collectives in order, then the sends and receives together.
KILN_MUST_USE kiln_status_t kiln_requests_run(const kiln_request_t *requests, size_t count);

// Makes the communicator that a create or a split asks for.
KILN_MUST_USE kiln_status_t kiln_creation_run(const kiln_request_t *request);

// Around the algorithms of one collective.
KILN_MUST_USE kiln_status_t kiln_collective_begin(const kiln_request_t *request);
KILN_MUST_USE kiln_status_t kiln_collective_end(kiln_member_t *member);

KILN_MUST_USE kiln_status_t kiln_null_error(const char *function, const char *argument);
KILN_MUST_USE kiln_status_t kiln_check_rank_count(const char *function, int size);
KILN_MUST_USE kiln_status_t kiln_fork_error(void);

#endif

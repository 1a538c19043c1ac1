#include "comm/request.h"

#include "comm/watch.h"

kiln_status_t kiln_fork_error(void) {
  return kiln_errorf(KILN_FAILED_PRECONDITION,
                     "the communicator was made before a fork, and only the parent may use it");
}

static kiln_status_t begin_call(kiln_member_t *member) {
  if (member->site->generation != kiln_fork_generation()) return kiln_fork_error();
  int64_t now = kiln_coarse_now_ns();
  if (now >= member->next_tick) kiln_watch_tick(member, now, now);
  return kiln_watch_status(member);
}

static void address(const kiln_request_t *request, uint32_t sequence) {
  bool is_pairwise = kiln_request_is_pairwise(request);
  request->comm->all.member->envelope =
      (kiln_envelope_t){.count = request->count,
                        .group = (uint32_t)request->comm->tally->group,
                        .sequence = sequence,
                        .root = is_pairwise ? 0 : request->place,
                        .verb = is_pairwise ? KILN_VERB_SEND : request->verb,
                        .dtype = request->dtype,
                        .op = request->op};
}

kiln_status_t kiln_collective_begin(const kiln_request_t *request) {
  address(request, ++request->comm->tally->count);
  return begin_call(request->comm->all.member);
}

kiln_status_t kiln_collective_end(kiln_member_t *member) {
  return member->is_interrupted ? kiln_watch_status(member) : KILN_OK;
}

static kiln_status_t run_collective(const kiln_request_t *request) {
  if (request->creation) return kiln_creation_run(request);
  const kiln_comm_t *comm = request->comm;
  KILN_TRY(kiln_collective_begin(request));
  kiln_combiner_t combiner = {request->dtype, request->op, 1};
  if (request->op == KILN_COMM_AVERAGE) {
    combiner = (kiln_combiner_t){request->dtype, KILN_COMM_SUM, comm->all.size};
  }
  switch (request->verb) {
    case KILN_VERB_REDUCE:
      kiln_run_reduce(comm, request->data, combiner, request->place);
      break;
    case KILN_VERB_BROADCAST:
      kiln_run_broadcast(comm, request->data, request->place);
      break;
    case KILN_VERB_ALL_GATHER:
      kiln_run_all_gather(comm, request->data);
      break;
    case KILN_VERB_REDUCE_SCATTER:
      kiln_run_reduce_scatter(comm, request->data, combiner);
      break;
    case KILN_VERB_ALL_TO_ALL:
      kiln_run_all_to_all(comm, request->data);
      break;
    case KILN_VERB_GATHER:
      kiln_run_gather(comm, request->data, request->place);
      break;
    case KILN_VERB_SCATTER:
      kiln_run_scatter(comm, request->data, request->place);
      break;
    default:  // a barrier is an all-reduce of nothing
      kiln_run_all_reduce(comm, request->data, combiner);
  }
  return kiln_collective_end(comm->all.member);
}

// Of a send or a receive.
static int peer_of(const kiln_request_t *request) {
  return request->comm->all.ranks[request->place];
}

static const kiln_request_t *next_with_self(const kiln_request_t *request,
                                            const kiln_request_t *end, kiln_verb_t verb) {
  while (request < end && (request->verb != verb || request->place != request->comm->all.place)) {
    request++;
  }
  return request;
}

// Pairs a rank's sends to itself with its receives, in order.
static void pass_to_self(kiln_member_t *member, const kiln_request_t *requests,
                         const kiln_request_t *end) {
  for (const kiln_request_t *send = requests, *receive = requests;; send++, receive++) {
    send = next_with_self(send, end, KILN_VERB_SEND);
    receive = next_with_self(receive, end, KILN_VERB_RECEIVE);
    if (send == end && receive == end) return;
    if (send == end || receive == end || send->count != receive->count ||
        send->dtype != receive->dtype) {
      kiln_watch_fail(member, KILN_FAILED_PRECONDITION,
                      "the sends of %s to itself do not match its receives in the same group",
                      member->settings.label);
      return;
    }
    kiln_copy_unless_same(receive->data.output, send->data.input, send->data.size);
  }
}

static kiln_status_t run_pairwise(const kiln_request_t *requests, size_t count) {
  kiln_member_t *member = requests->comm->all.member;
  KILN_TRY(begin_call(member));
  if (!kiln_exchange_reserve(member, count)) kiln_watch_out_of_memory(member);
  pass_to_self(member, requests, requests + count);
  KILN_TRY(kiln_watch_status(member));
  for (const kiln_request_t *each = requests; each < requests + count; each++) {
    if (!kiln_request_is_pairwise(each) || peer_of(each) == member->rank) continue;
    address(each, 0);
    if (each->verb == KILN_VERB_SEND) {
      kiln_exchange_send(member, peer_of(each), each->data.input, each->data.size);
    } else {
      kiln_exchange_receive(member, peer_of(each), each->data.output, each->data.size);
    }
  }
  kiln_exchange_run(member);
  return kiln_collective_end(member);
}

kiln_status_t kiln_requests_run(const kiln_request_t *requests, size_t count) {
  bool has_pairwise = false;
  for (const kiln_request_t *each = requests; each < requests + count; each++) {
    if (kiln_request_is_pairwise(each)) {
      has_pairwise = true;
    } else {
      KILN_TRY(run_collective(each));
    }
  }
  return has_pairwise ? run_pairwise(requests, count) : KILN_OK;
}

kiln_status_t kiln_check_rank_count(const char *function, int size) {
  if (size >= 1 && size <= KILN_MOST_RANKS) return KILN_OK;
  return kiln_errorf(KILN_INVALID_ARGUMENT, "%s: there are %d ranks; expected from 1 to %d",
                     function, size, KILN_MOST_RANKS);
}

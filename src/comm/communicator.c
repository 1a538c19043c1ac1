// The public functions that view, describe and end a communicator.
#include <stdlib.h>

#include "comm/request.h"
#include "comm/watch.h"

static kiln_status_t check_subset(const kiln_party_t *all, const int *ranks, int count,
                                  bool *is_taken) {
  for (int i = 0; i < count; i++) {
    if (ranks[i] < 0 || ranks[i] >= all->size || is_taken[ranks[i]]) {
      return kiln_errorf(KILN_INVALID_ARGUMENT,
                         "subset: rank %d is listed; expected distinct ranks from 0 to %d",
                         ranks[i], all->size - 1);
    }
    is_taken[ranks[i]] = true;
  }
  if (is_taken[all->place]) return KILN_OK;
  return kiln_errorf(KILN_INVALID_ARGUMENT, "subset: the caller, rank %d, is not listed",
                     all->place);
}

kiln_status_t kiln_comm_subset(kiln_comm_t *comm, const int *ranks, int count,
                               kiln_comm_t **out_comm) {
  if (!out_comm) return kiln_null_error("subset", "place for the communicator");
  *out_comm = NULL;
  if (!comm || !ranks) return kiln_null_error("subset", comm ? "list of ranks" : "communicator");
  KILN_TRY(kiln_check_rank_count("subset", count));
  bool *is_taken = calloc(comm->all.size, sizeof *is_taken);
  kiln_status_t status =
      is_taken ? check_subset(&comm->all, ranks, count, is_taken) : kiln_out_of_memory();
  free(is_taken);
  KILN_TRY(status);
  *out_comm = kiln_comm_view(comm->all.member, comm, ranks, count);
  return *out_comm ? KILN_OK : kiln_out_of_memory();
}

// A forked child has none of the sockets, and must leave the shared memory alone.
static bool is_usable(const kiln_comm_t *comm) {
  return comm && comm->all.member->site->generation == kiln_fork_generation();
}

void kiln_comm_destroy(kiln_comm_t *comm) {
  if (comm && !comm->is_subset && is_usable(comm)) kiln_member_destroy(comm->all.member);
  free(comm);
}

int kiln_comm_rank(const kiln_comm_t *comm) { return comm ? comm->all.place : -1; }
int kiln_comm_size(const kiln_comm_t *comm) { return comm ? comm->all.size : 0; }

const char *kiln_comm_transport(const kiln_comm_t *comm, int rank) {
  static const char *const names[] = {"threads", "shared memory", "libfabric", "sockets"};
  if (!comm || rank < 0 || rank >= comm->all.size) return NULL;
  const kiln_link_t *link = comm->all.member->peers[comm->all.ranks[rank]].link;
  return link ? names[link->medium] : "self";
}

void kiln_comm_abort(kiln_comm_t *comm, const char *reason) {
  if (is_usable(comm)) kiln_watch_abort(comm->all.member, reason);
}

kiln_status_t kiln_comm_check(kiln_comm_t *comm) {
  if (!comm) return kiln_null_error("check", "communicator");
  return is_usable(comm) ? kiln_watch_check(comm->all.member) : kiln_fork_error();
}

void kiln_comm_set_cancel(kiln_comm_t *comm, int (*is_cancelled)(void *user), void *user) {
  if (!comm) return;
  comm->all.member->is_cancelled = is_cancelled;
  comm->all.member->cancel_user = user;
}

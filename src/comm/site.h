// A site is what the ranks of a job that live in one process share: memory, and their failure.
// Those ranks are its residents; ranks in other processes of the host are its neighbours.
#ifndef KILN_COMM_SITE_H
#define KILN_COMM_SITE_H

#include <pthread.h>
#include <stdalign.h>

#include "comm/link.h"
#include "comm/wire.h"

// Each resident has one. The rings from its neighbours follow it, and they map the whole.
typedef struct kiln_inbox_t {
  alignas(128) kiln_bell_t bell;
  alignas(128) atomic_bool is_borrowing;  // it may be reading a buffer that a resident lent
  atomic_bool has_left;
} kiln_inbox_t;

// What a rank last said of its wait.
typedef struct kiln_report_t {
  int64_t time;
  int awaited;  // a rank, or -1
  kiln_envelope_t envelope;
} kiln_report_t;

typedef struct kiln_seat_t {
  kiln_card_t card;
  int host;   // the lowest rank on its host
  int index;  // among the residents or among the neighbours
  bool is_resident, is_neighbour;
  kiln_report_t report;  // under the site's lock
} kiln_seat_t;

typedef struct kiln_site_t {
  struct kiln_site_t *next;  // this and `references` are under the lock of the list of sites
  int references;
  uint64_t job, host;
  unsigned generation;  // see kiln_fork_generation

  int size, resident_count, neighbour_count;
  kiln_seat_t *seats;  // by rank

  char *inboxes, *rings;  // `rings` are those between residents
  size_t inbox_bytes, rings_bytes, neighbour_slot_bytes, resident_slot_bytes;
  int memory_file;  // holds the inboxes; -1 if neighbours cannot have them

  pthread_mutex_t lock;
  atomic_bool has_failed;  // set under the lock; `failure` never changes after it
  kiln_failure_t failure;
} kiln_site_t;

// Finds or makes the site of `rank`. Null if memory is short.
kiln_site_t *kiln_site_enter(uint64_t job, const kiln_card_t *cards, int size, int rank);
void kiln_site_leave(kiln_site_t *site);

static inline kiln_inbox_t *kiln_site_inbox(const kiln_site_t *site, int resident) {
  return (kiln_inbox_t *)(site->inboxes + site->seats[resident].index * site->inbox_bytes);
}
// `from` is a resident or a neighbour.
kiln_ring_t kiln_site_ring(const kiln_site_t *site, int from, int resident);

// Keeps the first failure.
void kiln_site_fail(kiln_site_t *site, const kiln_failure_t *failure);
// After a failure: returns once no resident can be reading a lent buffer.
void kiln_site_recall_loans(const kiln_site_t *site);

#endif

#include "comm/exchange.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "comm/fabric.h"
#include "comm/watch.h"
#include "runtime/fibers.h"

// A wait spins for about as long as a switch of threads takes, then yields in case the awaited rank
// needs this core, and at last sleeps.
enum { SPIN_PASSES = 64 };
#define YIELD_TIME (KILN_MILLISECOND / 2)
#define FIRST_SLEEP_TIME (KILN_MILLISECOND / 5)
// A yield that takes longer gave a whole time slice to busy work. A sleeper would have had the core
// back when it was woken, so for a while waits skip yielding.
#define SLOW_YIELD_TIME KILN_MILLISECOND
#define CROWDED_TIME (50 * KILN_MILLISECOND)

bool kiln_exchange_init(kiln_member_t *member) {
  size_t size = member->size;
  member->holds = malloc(2 * size * sizeof *member->holds);
  member->polls = malloc(2 * size * sizeof *member->polls);
  member->sources = malloc(size * sizeof *member->sources);
  return member->holds && member->polls && member->sources &&
         kiln_exchange_reserve(member, 4 * size);
}

void kiln_exchange_deinit(kiln_member_t *member) {
  free(member->holds);
  free(member->polls);
  free(member->sources);
  free(member->transfers);
}

bool kiln_exchange_reserve(kiln_member_t *member, size_t count) {
  if (count <= member->transfer_capacity) return true;
  kiln_transfer_t *transfers = realloc(member->transfers, count * sizeof *transfers);
  if (!transfers) return false;
  member->transfers = transfers;
  member->transfer_capacity = count;
  return true;
}

// ---- Adding transfers ----

kiln_transfer_t *kiln_exchange_receive(kiln_member_t *member, int rank, char *data,
                                       size_t size_bytes) {
  kiln_transfer_t *transfer = &member->transfers[member->transfer_count++];
  transfer->message =
      (kiln_message_t){.envelope = member->envelope, .data = data, .size = size_bytes};
  transfer->is_send = false;
  transfer->leader_count = 0;
  transfer->ranks = transfer->few_ranks;
  transfer->few_ranks[0] = rank;
  transfer->rank_count = 1;
  transfer->combiner = NULL;
  return transfer;
}

kiln_transfer_t *kiln_exchange_send(kiln_member_t *member, int rank, const char *data,
                                    size_t size_bytes) {
  kiln_transfer_t *transfer = kiln_exchange_receive(member, rank, (char *)data, size_bytes);
  transfer->is_send = transfer->message.may_lend = true;
  return transfer;
}

kiln_transfer_t *kiln_exchange_fold(kiln_member_t *member, const kiln_combiner_t *combiner,
                                    const int *ranks, int count, const char *own, char *output,
                                    size_t size_bytes) {
  kiln_transfer_t *transfer = kiln_exchange_receive(member, ranks[0], output, size_bytes);
  if (count == 2) transfer->few_ranks[1] = ranks[1];
  if (count > 2) transfer->ranks = ranks;
  transfer->rank_count = count;
  transfer->own = own;
  transfer->combiner = combiner;
  return transfer;
}

// A loan ends only when the other side reads it, which may itself be waiting to overwrite one.
void kiln_transfer_follow(kiln_transfer_t *transfer, kiln_transfer_t *leaders, int count) {
  transfer->leaders = leaders;
  transfer->leader_count = count;
  for (int i = 0; i < count; i++) leaders[i].message.may_lend = false;
}

// ---- Moving them ----

static size_t allowed_bytes(const kiln_transfer_t *transfer) {
  size_t allowed = transfer->message.size;
  for (int i = 0; i < transfer->leader_count; i++) {
    const kiln_message_t *leader = &transfer->leaders[i].message;
    if (!leader->is_done) {
      allowed = kiln_min(allowed, leader->done - leader->done % KILN_GRAIN_BYTES);
    }
  }
  return allowed;
}

static void hold(kiln_member_t *member, const kiln_transfer_t *transfer, int rank) {
  member->holds[member->hold_count++] =
      (kiln_hold_t){rank, transfer->is_send, &transfer->message.envelope};
}

static bool advance_send(kiln_member_t *member, kiln_transfer_t *transfer) {
  kiln_message_t *message = &transfer->message;
  kiln_peer_t *peer = &member->peers[transfer->ranks[0]];
  if (peer->send_pass == member->pass) return false;
  message->ready = allowed_bytes(transfer);
  bool has_work = message->done < message->ready || !message->size;
  bool moved = has_work && peer->link->ops->send(peer->link, message);
  if (!message->is_done) peer->send_pass = member->pass;
  if (has_work && !moved) hold(member, transfer, transfer->ranks[0]);
  return moved;
}

// What all of a transfer's links have ready.
typedef struct arrival_t {
  size_t size_bytes;
  bool is_complete, is_lent;
} arrival_t;

static arrival_t find_sources(kiln_member_t *member, kiln_transfer_t *transfer) {
  const kiln_message_t *message = &transfer->message;
  arrival_t arrival = {allowed_bytes(transfer) - message->done, true, false};
  char *place = message->size ? message->data + message->done : NULL;
  size_t room = transfer->combiner ? 0 : arrival.size_bytes;
  for (int i = 0; i < transfer->rank_count; i++) {
    int rank = transfer->ranks[i];
    kiln_link_t *link = member->peers[rank].link;
    kiln_piece_t piece;
    if (!link) {
      member->sources[i] = message->size ? transfer->own + message->done : NULL;
    } else if (member->peers[rank].receive_pass == member->pass) {
      arrival.is_complete = false;
    } else if (!link->ops->peek(link, place, room, &piece)) {
      hold(member, transfer, rank);
      arrival.is_complete = false;
    } else if (memcmp(piece.envelope, &message->envelope, sizeof message->envelope) != 0) {
      kiln_watch_mismatch(member, &message->envelope, rank, piece.envelope);
      arrival.is_complete = false;
    } else {
      member->sources[i] = piece.data;
      arrival.size_bytes = kiln_min(arrival.size_bytes, piece.size);
      arrival.is_lent |= piece.is_lent;
    }
  }
  return arrival;
}

static bool take_in(kiln_member_t *member, kiln_transfer_t *transfer, arrival_t arrival) {
  char *place = transfer->message.data + transfer->message.done;
  if (arrival.is_lent) member->inbox->is_borrowing = true;
  bool may_read = !arrival.is_lent || !member->site->has_failed;
  if (may_read && transfer->combiner) {
    kiln_combine_buffers(transfer->combiner, member->sources, transfer->rank_count, place,
                         arrival.size_bytes);
  } else if (may_read && member->sources[0] != place) {
    memcpy(place, member->sources[0], arrival.size_bytes);
  }
  if (arrival.is_lent) member->inbox->is_borrowing = false;
  return may_read;
}

static bool advance_receive(kiln_member_t *member, kiln_transfer_t *transfer) {
  kiln_message_t *message = &transfer->message;
  arrival_t arrival = find_sources(member, transfer);
  bool moved = arrival.is_complete &&
               (arrival.size_bytes ? take_in(member, transfer, arrival) : !message->size);
  if (moved) {
    message->done += arrival.size_bytes;
    message->is_done = message->done == message->size;
  }
  for (int i = 0; i < transfer->rank_count; i++) {
    kiln_peer_t *peer = &member->peers[transfer->ranks[i]];
    if (moved && peer->link) peer->link->ops->consume(peer->link, arrival.size_bytes);
    if (!message->is_done) peer->receive_pass = member->pass;
  }
  return moved;
}

static bool make_pass(kiln_member_t *member, size_t begin, size_t end) {
  bool moved = false;
  member->pass++;
  member->hold_count = 0;
  for (kiln_transfer_t *each = member->transfers + begin; each < member->transfers + end; each++) {
    if (each->message.is_done) continue;
    moved |= each->is_send ? advance_send(member, each) : advance_receive(member, each);
  }
  return moved;
}

// ---- Waiting ----

typedef struct wait_t {
  int passes;
  int64_t since, now;  // 0 while it spins; `now` was read before the last pass
  bool is_bell_set;
} wait_t;

static bool waits_on_network(const kiln_member_t *member) {
  for (int i = 0; i < member->hold_count; i++) {
    if (member->peers[member->holds[i].rank].link->medium >= KILN_MEDIUM_FABRIC) return true;
  }
  return false;
}

// Only sockets can end this sleep, so with other links it is short at first.
static void sleep_on_network(kiln_member_t *member, int64_t waited) {
  int64_t time = KILN_TICK;
  int count = 0;
  for (const kiln_hold_t *each = member->holds; each < member->holds + member->hold_count; each++) {
    const kiln_link_t *link = member->peers[each->rank].link;
    if (link->medium != KILN_MEDIUM_SOCKET) {
      time = kiln_min(waited / 16, KILN_MILLISECOND);
    } else if (!link->is_broken) {
      member->polls[count++] = (struct pollfd){link->socket, each->is_send ? POLLOUT : POLLIN, 0};
    }
  }
  ppoll(member->polls, count, &(struct timespec){.tv_nsec = time}, NULL);
}

static void give_way(kiln_member_t *member, wait_t *wait, bool is_on_network) {
  int64_t waited = wait->now - wait->since;
  if (waited < YIELD_TIME && wait->now >= member->crowded_until) {
    sched_yield();
    int64_t now = kiln_now_ns();
    if (now - wait->now > SLOW_YIELD_TIME) member->crowded_until = now + CROWDED_TIME;
  } else if (is_on_network) {
    sleep_on_network(member, waited);
  } else {
    if (wait->is_bell_set) {
      kiln_bell_sleep(&member->inbox->bell, kiln_min(FIRST_SLEEP_TIME + 4 * waited, KILN_TICK));
    }
    member->inbox->bell = wait->is_bell_set = true;
  }
}

static void wait_a_little(kiln_member_t *member, wait_t *wait) {
  bool is_on_network = waits_on_network(member);
  bool shares_thread = kiln_fiber_has_siblings();  // then it may neither spin nor sleep
  if (shares_thread) kiln_fiber_yield(wait->passes == 0);
  if (wait->passes < SPIN_PASSES) {
    wait->passes += is_on_network ? SPIN_PASSES / 8 : 1;
    if (!shares_thread) kiln_cpu_pause();
    return;
  }
  if (wait->now >= member->next_tick && wait->since) {
    kiln_fabric_progress(member->fabric);  // a peer may need an answer from the provider
    kiln_watch_tick(member, wait->since, wait->now);
  }
  if (wait->since && !shares_thread) give_way(member, wait, is_on_network);
  wait->now = kiln_now_ns();
  if (!wait->since) wait->since = wait->now;
}

static void end_wait(kiln_member_t *member, wait_t *wait) {
  if (wait->is_bell_set) member->inbox->bell = 0;
  *wait = (wait_t){0};
}

// The caller gets its buffers back, so nothing else may touch them from now on.
static void give_up(kiln_member_t *member) {
  member->is_interrupted = true;
  kiln_fabric_close(member->fabric);
  kiln_site_recall_loans(member->site);
}

void kiln_exchange_run_window(kiln_member_t *member, size_t window) {
  size_t count = member->transfer_count, first = 0;
  wait_t wait = {0};
  while (first < count) {
    if (member->site->has_failed) {
      give_up(member);
      break;
    }
    if (make_pass(member, first, kiln_min(first + window, count))) {
      end_wait(member, &wait);
      while (first < count && member->transfers[first].message.is_done) first++;
    } else {
      wait_a_little(member, &wait);
    }
  }
  member->transfer_count = member->hold_count = 0;
}

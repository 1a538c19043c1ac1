#include "comm/watch.h"

#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

// A rank may exit after its last call without a word, while others finish that call or its last
// bytes are on their way. So a death counts only after a while, unless it plainly blocks a call.
#define DEATH_GRACE KILN_SECOND
#define NETWORK_GRACE (3 * KILN_SECOND)

#define DEATH_FORMAT "%s died, or exited without destroying its communicator"

// ---- Telling. A rank passes a failure on, so that its exit is not taken for the cause. ----

static void tell_locked(kiln_member_t *member) {
  if (member->has_told || !member->site->has_failed) return;
  member->has_told = true;
  kiln_notice_t notice = {.kind = KILN_NOTICE_FAILED, .failure = member->site->failure};
  for (int rank = 0; rank < member->size; rank++) {
    kiln_notice_send(member->peers[rank].control, &notice);
  }
}

static void tell(kiln_member_t *member) {
  pthread_mutex_lock(&member->control_lock);
  tell_locked(member);
  pthread_mutex_unlock(&member->control_lock);
}

static void vrecord(kiln_member_t *member, kiln_code_t code, const char *format, va_list arguments)
    KILN_PRINTF(3, 0);
static void vrecord(kiln_member_t *member, kiln_code_t code, const char *format,
                    va_list arguments) {
  kiln_failure_t failure = {.code = code, .origin = member->rank};
  vsnprintf(failure.text, sizeof failure.text, format, arguments);
  kiln_site_fail(member->site, &failure);
}

// As kiln_watch_fail, for callers that hold the control lock and tell the peers later.
static void record(kiln_member_t *member, kiln_code_t code, const char *format, ...)
    KILN_PRINTF(3, 4);
static void record(kiln_member_t *member, kiln_code_t code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vrecord(member, code, format, arguments);
  va_end(arguments);
}

void kiln_watch_fail(kiln_member_t *member, kiln_code_t code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vrecord(member, code, format, arguments);
  va_end(arguments);
  tell(member);
}

void kiln_watch_adopt(kiln_member_t *member, const kiln_failure_t *failure) {
  kiln_site_fail(member->site, failure);
  tell(member);
}

void kiln_watch_abort(kiln_member_t *member, const char *reason) {
  kiln_watch_fail(member, KILN_CANCELLED, "%s aborted the communicator%s%s", member->settings.label,
                  reason ? ": " : "", reason ? reason : "");
}

void kiln_watch_out_of_memory(kiln_member_t *member) {
  kiln_watch_fail(member, KILN_RESOURCE_EXHAUSTED, "%s ran out of memory", member->settings.label);
}

static void record_mismatch(kiln_member_t *member, const kiln_envelope_t *own, int rank,
                            const kiln_envelope_t *theirs) {
  char detail[80] = "";
  if (own->group != theirs->group) {
    strcpy(detail, ", among other ranks");
  } else if (own->sequence != theirs->sequence && own->sequence && theirs->sequence) {
    snprintf(detail, sizeof detail, "; these are their calls number %u and %u",
             (unsigned)own->sequence, (unsigned)theirs->sequence);
  }
  record(member, KILN_FAILED_PRECONDITION,
         "the calls do not match: %s called %s, but %s called %s%s", member->settings.label,
         kiln_envelope_describe(own).text, kiln_member_label(member, rank),
         kiln_envelope_describe(theirs).text, detail);
}

void kiln_watch_mismatch(kiln_member_t *member, const kiln_envelope_t *own, int rank,
                         const kiln_envelope_t *theirs) {
  record_mismatch(member, own, rank, theirs);
  tell(member);
}

kiln_status_t kiln_watch_status(kiln_member_t *member) {
  if (!member->site->has_failed) return KILN_OK;
  tell(member);
  const kiln_failure_t *failure = &member->site->failure;
  bool is_others_abort = failure->code == KILN_CANCELLED && failure->origin != member->rank;
  return kiln_errorf(is_others_abort ? KILN_UNAVAILABLE : failure->code, "%s", failure->text);
}

// ---- Listening. All of this is under the control lock. ----

static kiln_report_t report_of(kiln_site_t *site, int rank) {
  pthread_mutex_lock(&site->lock);
  kiln_report_t report = site->seats[rank].report;
  pthread_mutex_unlock(&site->lock);
  return report;
}

static void set_report(kiln_site_t *site, int rank, kiln_report_t report) {
  pthread_mutex_lock(&site->lock);
  site->seats[rank].report = report;
  pthread_mutex_unlock(&site->lock);
}

static void note_gone(kiln_member_t *member, int rank, kiln_presence_t presence) {
  kiln_peer_t *peer = &member->peers[rank];
  if (peer->presence != KILN_PRESENT) return;
  peer->presence = presence;
  peer->gone_since = kiln_now_ns();
  if (presence == KILN_DIED && member->first_dead < 0) member->first_dead = rank;
}

static void answer(kiln_member_t *member, int rank) {
  kiln_report_t report = report_of(member->site, member->rank);
  bool is_waiting = kiln_now_ns() - report.time < 5 * KILN_TICK;
  kiln_notice_send(member->peers[rank].control,
                   &(kiln_notice_t){.kind = KILN_NOTICE_ANSWER,
                                    .awaited = is_waiting ? report.awaited : -1,
                                    .envelope = report.envelope});
}

static void heed(kiln_member_t *member, int rank, const kiln_notice_t *notice) {
  if (notice->kind == KILN_NOTICE_FAILED) kiln_site_fail(member->site, &notice->failure);
  if (notice->kind == KILN_NOTICE_LEAVING) note_gone(member, rank, KILN_LEFT);
  if (notice->kind == KILN_NOTICE_QUESTION) answer(member, rank);
  if (notice->kind == KILN_NOTICE_ANSWER) {
    member->peers[rank].is_asked = false;
    set_report(member->site, rank,
               (kiln_report_t){kiln_now_ns(), notice->awaited, notice->envelope});
  }
}

static void listen_to(kiln_member_t *member, int rank) {
  kiln_peer_t *peer = &member->peers[rank];
  kiln_notice_t notice;
  kiln_hearing_t hearing;
  while ((hearing = kiln_notice_receive(peer->control, member->size, &notice)) ==
         KILN_HEARD_NOTICE) {
    heed(member, rank, &notice);
  }
  if (hearing == KILN_HEARD_NOTHING) return;
  if (hearing == KILN_HEARD_SILENCE && peer->presence == KILN_PRESENT) {
    record(member, KILN_UNAVAILABLE, "%s is unreachable: its host died, or the network failed",
           kiln_member_label(member, rank));
  }
  note_gone(member, rank, KILN_DIED);
  epoll_ctl(member->controls, EPOLL_CTL_DEL, peer->control, NULL);
  kiln_socket_close(peer->control);
  peer->control = -1;
}

static void listen_to_all(kiln_member_t *member) {
  enum { BATCH = 64 };
  struct epoll_event events[BATCH];
  for (int left = member->size, count = BATCH; member->controls >= 0 && left > 0 && count == BATCH;
       left -= BATCH) {
    count = epoll_wait(member->controls, events, BATCH, 0);
    for (int i = 0; i < count; i++) listen_to(member, (int)events[i].data.u32);
  }
}

// ---- Judging, also under the control lock ----

static void judge_hold(kiln_member_t *member, const kiln_hold_t *hold, int64_t stalled_since,
                       int64_t now) {
  const kiln_peer_t *peer = &member->peers[hold->rank];
  const char *label = kiln_member_label(member, hold->rank);
  if (member->site->seats[hold->rank].is_resident &&
      kiln_site_inbox(member->site, hold->rank)->has_left) {
    note_gone(member, hold->rank, KILN_LEFT);
  }
  if (peer->presence == KILN_PRESENT) {
    if (peer->link->is_broken && now - stalled_since > NETWORK_GRACE) {
      record(member, KILN_UNAVAILABLE, "%s lost its connection to %s", member->settings.label,
             label);
    }
    return;
  }
  bool is_drained = peer->link->is_broken || peer->link->medium <= KILN_MEDIUM_SHARED_MEMORY;
  if (now - kiln_max(peer->gone_since, stalled_since) <= (is_drained ? 0 : NETWORK_GRACE)) return;
  if (peer->presence == KILN_DIED) {
    record(member, KILN_UNAVAILABLE, DEATH_FORMAT, label);
  } else {
    record(member, KILN_UNAVAILABLE, "%s destroyed its communicator while %s needed it for %s",
           label, member->settings.label, kiln_envelope_describe(hold->envelope).text);
  }
}

static void ask(kiln_member_t *member, int rank) {
  kiln_peer_t *peer = &member->peers[rank];
  if (peer->is_asked) return;
  peer->is_asked = true;
  kiln_notice_send(peer->control, &(kiln_notice_t){.kind = KILN_NOTICE_QUESTION});
}

// Follows who waits for whom, to a rank that is not waiting, or gives -1 for a circle. Ranks that
// disagree about a call may choose algorithms in which they never hear from each other, so it also
// compares their calls.
static int find_culprit(kiln_member_t *member, int64_t period, int64_t now) {
  const kiln_envelope_t *own = member->holds[0].envelope;
  int rank = member->holds[0].rank;
  for (int hops = 0; hops < member->size; hops++) {
    kiln_report_t report = report_of(member->site, rank);
    if (now - report.time > period) ask(member, rank);
    if (report.awaited < 0 || now - report.time > 2 * period + 2 * KILN_TICK) return rank;
    if (own->sequence && own->sequence == report.envelope.sequence &&
        own->group == report.envelope.group && memcmp(own, &report.envelope, sizeof *own) != 0) {
      record_mismatch(member, own, rank, &report.envelope);
    }
    rank = report.awaited;
  }
  return -1;
}

static void judge_stall(kiln_member_t *member, int64_t stalled_since, int64_t now) {
  int64_t period = kiln_min(member->settings.timeout / 4, KILN_SECOND / 4);
  if (now - stalled_since < period) return;
  int culprit = find_culprit(member, period, now);
  if (now - stalled_since < member->settings.timeout) return;
  record(member, KILN_DEADLINE_EXCEEDED,
         "%s timed out after %g s in %s, waiting for %s%s (KILN_COMM_TIMEOUT sets the limit)",
         member->settings.label, (double)member->settings.timeout / KILN_SECOND,
         kiln_envelope_describe(member->holds[0].envelope).text,
         kiln_member_label(member, culprit < 0 ? member->holds[0].rank : culprit),
         culprit < 0 ? ", and ranks wait for each other in a circle" : "");
}

void kiln_watch_tick(kiln_member_t *member, int64_t stalled_since, int64_t now) {
  member->next_tick = now + KILN_TICK;
  bool is_waiting = member->hold_count > 0;
  if (is_waiting && member->is_cancelled && member->is_cancelled(member->cancel_user)) {
    kiln_watch_abort(member, "its call was cancelled");
  }
  kiln_report_t report = {.time = now, .awaited = is_waiting ? member->holds[0].rank : -1};
  if (is_waiting) report.envelope = *member->holds[0].envelope;
  set_report(member->site, member->rank, report);

  pthread_mutex_lock(&member->control_lock);
  listen_to_all(member);
  int dead = member->first_dead;
  if (dead >= 0 && now - member->peers[dead].gone_since > DEATH_GRACE) {
    record(member, KILN_UNAVAILABLE, DEATH_FORMAT, kiln_member_label(member, dead));
  }
  for (int i = 0; i < member->hold_count; i++) {
    judge_hold(member, &member->holds[i], stalled_since, now);
  }
  if (is_waiting) judge_stall(member, stalled_since, now);
  tell_locked(member);
  pthread_mutex_unlock(&member->control_lock);
}

kiln_status_t kiln_watch_check(kiln_member_t *member) {
  pthread_mutex_lock(&member->control_lock);
  listen_to_all(member);
  int dead = member->first_dead;
  pthread_mutex_unlock(&member->control_lock);
  KILN_TRY(kiln_watch_status(member));
  if (dead < 0) return KILN_OK;
  return kiln_errorf(KILN_UNAVAILABLE, DEATH_FORMAT, kiln_member_label(member, dead));
}

bool kiln_watch_add(kiln_member_t *member, int rank, int socket) {
  member->peers[rank].control = socket;
  kiln_socket_keep_alive(socket);
  if (member->controls < 0) member->controls = epoll_create1(EPOLL_CLOEXEC);
  struct epoll_event event = {.events = EPOLLIN, .data.u32 = rank};
  return member->controls >= 0 && epoll_ctl(member->controls, EPOLL_CTL_ADD, socket, &event) == 0;
}

void kiln_watch_leave(kiln_member_t *member) {
  listen_to_all(member);  // closing a socket with unread bytes would reset it
  tell_locked(member);
  for (int rank = 0; rank < member->size; rank++) {
    kiln_notice_send(member->peers[rank].control, &(kiln_notice_t){.kind = KILN_NOTICE_LEAVING});
    kiln_socket_close(member->peers[rank].control);
  }
  if (member->controls >= 0) close(member->controls);
  member->inbox->has_left = true;
}

#include "comm/meeting.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "comm/door.h"

typedef struct meeting_t {
  kiln_door_t *door;  // null once all have come
  int64_t deadline, timeout;
  int size, present;
  kiln_card_t *cards;
  struct pollfd *polls;  // a socket or -1 for each rank, and then the door
  kiln_notice_t verdict;
  bool has_failed;
} meeting_t;

static void fail(meeting_t *meeting, kiln_code_t code, const char *format, ...) KILN_PRINTF(3, 4);
static void fail(meeting_t *meeting, kiln_code_t code, const char *format, ...) {
  if (meeting->has_failed) return;
  meeting->has_failed = true;
  meeting->verdict = (kiln_notice_t){.kind = KILN_NOTICE_FAILED, .failure = {code, -1, ""}};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(meeting->verdict.failure.text, sizeof meeting->verdict.failure.text, format, arguments);
  va_end(arguments);
}

static void fail_for_absence(meeting_t *meeting) {
  enum { MOST_NAMED = 8 };
  char names[MOST_NAMED * 8 + 1] = "";
  int absent = 0;
  for (int rank = 0; rank < meeting->size; rank++) {
    if (meeting->polls[rank].fd >= 0 || ++absent > MOST_NAMED) continue;
    snprintf(names + strlen(names), sizeof names - strlen(names), absent > 1 ? ", %d" : "%d", rank);
  }
  fail(meeting, KILN_DEADLINE_EXCEEDED,
       "timed out after %g s waiting for rank%s %s%s of %d to join (KILN_COMM_TIMEOUT sets the "
       "limit)",
       (double)meeting->timeout / KILN_SECOND, absent > 1 ? "s" : "", names,
       absent > MOST_NAMED ? " and more" : "", meeting->size);
}

static void lay_table(meeting_t *meeting, int size) {
  kiln_socket_make_room(size);
  struct pollfd *polls = realloc(meeting->polls, (size + 1) * sizeof *polls);
  if (polls) meeting->polls = polls;
  meeting->cards = calloc(size, sizeof *meeting->cards);
  if (!polls || !meeting->cards) {
    fail(meeting, KILN_RESOURCE_EXHAUSTED, "the process that made the id ran out of memory");
    return;
  }
  for (int rank = 0; rank < size; rank++) polls[rank] = (struct pollfd){-1, POLLIN, 0};
  meeting->size = size;
  meeting->deadline = INT64_MAX;
}

static void welcome(meeting_t *meeting, int socket, const kiln_hello_t *hello) {
  if (!meeting->size) lay_table(meeting, hello->size);
  if (hello->size != meeting->size) {
    fail(meeting, KILN_FAILED_PRECONDITION, "%s joins a job of %d ranks, but others one of %d",
         hello->card.label, hello->size, meeting->size);
  } else if (meeting->polls[hello->rank].fd >= 0) {
    fail(meeting, KILN_FAILED_PRECONDITION, "two ranks have the same number: %s and %s",
         meeting->cards[hello->rank].label, hello->card.label);
  }
  if (meeting->has_failed) {
    kiln_notice_send(socket, &meeting->verdict);
    kiln_socket_close(socket);
    return;
  }
  kiln_socket_keep_alive(socket);
  meeting->polls[hello->rank].fd = socket;
  meeting->cards[hello->rank] = hello->card;
  meeting->present++;
  if (kiln_now_ns() + hello->timeout < meeting->deadline) {
    meeting->deadline = kiln_now_ns() + hello->timeout;
    meeting->timeout = hello->timeout;
  }
}

// A rank that takes no more is found by reading from it.
static void send_cards(const meeting_t *meeting, int socket) {
  const char *bytes = (const char *)meeting->cards;
  size_t left = meeting->size * sizeof *meeting->cards;
  while (left && kiln_now_ns() < meeting->deadline) {
    ssize_t sent = send(socket, bytes, left, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return;
    if (sent < 0) poll(&(struct pollfd){socket, POLLOUT, 0}, 1, 100);
    bytes += kiln_max(sent, 0);
    left -= kiln_max(sent, 0);
  }
}

static void deal(meeting_t *meeting) {
  kiln_door_close(meeting->door);
  meeting->door = NULL;
  meeting->deadline = kiln_now_ns() + meeting->timeout;
  for (int rank = 0; rank < meeting->size; rank++) {
    kiln_notice_send(meeting->polls[rank].fd, &meeting->verdict);
    send_cards(meeting, meeting->polls[rank].fd);
  }
  meeting->deadline = INT64_MAX;  // from here on the ranks know whom they wait for
}

static void admit(meeting_t *meeting) {
  kiln_hello_t hello;
  int socket = kiln_door_admit(meeting->door, &hello);
  if (socket < 0 && errno != EAGAIN) {
    fail(meeting, KILN_RESOURCE_EXHAUSTED, "the process that made the id cannot accept ranks: %s",
         strerror(errno));
  } else if (socket >= 0 && hello.purpose != KILN_PURPOSE_MEETING) {
    kiln_socket_close(socket);
  } else if (socket >= 0) {
    welcome(meeting, socket, &hello);
    if (!meeting->has_failed && meeting->present == meeting->size) deal(meeting);
  }
}

static void hear(meeting_t *meeting, int rank) {
  kiln_notice_t notice;
  kiln_hearing_t hearing = kiln_notice_receive(meeting->polls[rank].fd, meeting->size, &notice);
  if (hearing == KILN_HEARD_NOTHING) return;
  if (hearing == KILN_HEARD_NOTICE && notice.kind == KILN_NOTICE_FAILED) {
    fail(meeting, notice.failure.code, "%s", notice.failure.text);
  } else if (hearing != KILN_HEARD_NOTICE || meeting->door) {
    fail(meeting, KILN_UNAVAILABLE, "%s died while the job was starting",
         meeting->cards[rank].label);
  }
  kiln_socket_close(meeting->polls[rank].fd);
  meeting->polls[rank].fd = -1;
  meeting->present--;
}

static void destroy(meeting_t *meeting) {
  kiln_door_close(meeting->door);
  for (int rank = 0; rank < meeting->size; rank++) {
    if (meeting->has_failed) kiln_notice_send(meeting->polls[rank].fd, &meeting->verdict);
    kiln_socket_close(meeting->polls[rank].fd);
  }
  free(meeting->polls);
  free(meeting->cards);
  free(meeting);
}

static void *serve(void *argument) {
  meeting_t *meeting = argument;
  while (!meeting->has_failed && (meeting->door || meeting->present)) {
    meeting->polls[meeting->size] =
        (struct pollfd){meeting->door ? kiln_door_descriptor(meeting->door) : -1, POLLIN, 0};
    int64_t left = (meeting->deadline - kiln_now_ns()) / KILN_MILLISECOND;
    if (left < 0) fail_for_absence(meeting);
    poll(meeting->polls, meeting->size + 1, (int)kiln_max(kiln_min(left + 1, 1000), 0));
    for (int rank = 0; rank < meeting->size; rank++) {
      if (meeting->polls[rank].revents) hear(meeting, rank);
    }
    if (meeting->door) admit(meeting);
  }
  destroy(meeting);
  return NULL;
}

kiln_status_t kiln_meeting_open(kiln_address_t *address, const uint8_t secret[KILN_SECRET_BYTES],
                                int64_t timeout) {
  meeting_t *meeting = malloc(sizeof *meeting);
  if (!meeting) return kiln_out_of_memory();
  *meeting = (meeting_t){.deadline = kiln_now_ns() + timeout,
                         .polls = malloc(sizeof *meeting->polls),
                         .verdict.kind = KILN_NOTICE_CARDS};
  kiln_status_t status = meeting->polls ? KILN_OK : kiln_out_of_memory();
  if (!status) status = kiln_comm_random(&meeting->verdict.job, sizeof meeting->verdict.job);
  if (!status) status = kiln_door_open(address, secret, &meeting->door);
  if (!status && !kiln_thread_start("kiln-meeting", serve, meeting, NULL)) {
    status = kiln_errorf(KILN_RESOURCE_EXHAUSTED, "the system refuses a thread for the meeting");
  }
  if (status) destroy(meeting);
  return status;
}

kiln_status_t kiln_meeting_open_fresh(kiln_address_t address, int64_t timeout,
                                      kiln_ticket_t *out_ticket) {
  *out_ticket = kiln_ticket_blank();
  out_ticket->address = address;
  KILN_TRY(kiln_comm_random(out_ticket->secret, sizeof out_ticket->secret));
  return kiln_meeting_open(&out_ticket->address, out_ticket->secret, timeout);
}

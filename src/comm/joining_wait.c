// The waits of a rank that is joining. Each serves the doors, and ends on any failure in the job.
#include <errno.h>
#include <string.h>

#include "comm/joining.h"
#include "comm/watch.h"

static kiln_status_t serve_door(kiln_joining_t *joining, kiln_door_t *door) {
  const kiln_applicant_t *applicant = joining->applicant;
  kiln_hello_t hello;
  int socket;
  while ((socket = kiln_door_admit(door, &hello)) >= 0) {
    bool is_expected = hello.purpose != KILN_PURPOSE_MEETING && hello.size == applicant->size &&
                       hello.rank > applicant->rank &&
                       joining->sockets[hello.rank][hello.purpose] < 0;
    if (is_expected) joining->sockets[hello.rank][hello.purpose] = socket;
    if (!is_expected) kiln_socket_close(socket);
  }
  if (errno == EAGAIN) return KILN_OK;
  return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "%s cannot accept connections: %s",
                     applicant->settings.label, strerror(errno));
}

static kiln_status_t hear_meeting(kiln_joining_t *joining) {
  kiln_notice_t notice;
  kiln_hearing_t hearing = kiln_notice_receive(joining->meeting, joining->applicant->size, &notice);
  if (hearing == KILN_HEARD_NOTHING) return KILN_OK;
  if (hearing == KILN_HEARD_NOTICE && notice.kind == KILN_NOTICE_FAILED) {
    return kiln_errorf(notice.failure.code, "%s", notice.failure.text);
  }
  return kiln_errorf(KILN_UNAVAILABLE, "the process that made the id died as the job was starting");
}

static kiln_status_t check_member(kiln_member_t *member) {
  if (!member) return KILN_OK;
  int64_t now = kiln_now_ns();
  if (now >= member->next_tick) kiln_watch_tick(member, now, now);
  return kiln_watch_status(member);
}

kiln_status_t kiln_joining_wait(kiln_joining_t *joining, int socket, short events,
                                bool *out_is_ready) {
  // Until the cards are in, what the meeting says is read as data.
  struct pollfd polls[4] = {{socket, events, 0},
                            {joining->member ? joining->meeting : -1, POLLIN, 0}};
  for (int i = 0; i < 2; i++) {
    int door = joining->doors[i] ? kiln_door_descriptor(joining->doors[i]) : -1;
    polls[2 + i] = (struct pollfd){door, POLLIN, 0};
  }
  poll(polls, KILN_COUNTOF(polls), KILN_TICK / KILN_MILLISECOND);
  *out_is_ready = polls[0].revents != 0;
  if (polls[1].revents) KILN_TRY(hear_meeting(joining));
  for (int i = 0; i < 2; i++) {
    if (polls[2 + i].revents) KILN_TRY(serve_door(joining, joining->doors[i]));
  }
  if (*out_is_ready) return KILN_OK;
  KILN_TRY(check_member(joining->member));
  KILN_TRY(check_member(joining->parent));
  if (kiln_now_ns() < joining->deadline) return KILN_OK;
  const kiln_comm_settings_t *settings = &joining->applicant->settings;
  return kiln_errorf(KILN_DEADLINE_EXCEEDED,
                     "%s timed out after %g s as the job was starting, waiting for %s "
                     "(KILN_COMM_TIMEOUT sets the limit)",
                     settings->label, (double)settings->timeout / KILN_SECOND, joining->awaited);
}

kiln_status_t kiln_joining_lost(kiln_joining_t *joining, int error) {
  const char *label = joining->applicant->settings.label;
  if (!joining->member) {
    return kiln_errorf(KILN_UNAVAILABLE,
                       "%s was turned away by %s (%s): the secret is wrong, the id was used or its "
                       "job failed, or the process that made it is gone",
                       label, joining->awaited, strerror(error));
  }
  bool is_ready;
  for (int64_t end = kiln_now_ns() + KILN_SECOND / 2; kiln_now_ns() < end;) {
    KILN_TRY(kiln_joining_wait(joining, -1, 0, &is_ready));
  }
  return kiln_errorf(KILN_UNAVAILABLE, "%s could not reach %s as the job was starting: %s", label,
                     joining->awaited, strerror(error));
}

typedef union file_room_t {
  struct cmsghdr heading;
  char bytes[CMSG_SPACE(sizeof(int))];
} file_room_t;

// After a call that moved nothing.
static kiln_status_t wait_or_fail(kiln_joining_t *joining, int socket, short events, int error) {
  bool is_ready;
  if (error != EAGAIN && error != EINTR) return kiln_joining_lost(joining, error);
  return kiln_joining_wait(joining, socket, events, &is_ready);
}

kiln_status_t kiln_joining_send(kiln_joining_t *joining, int socket, const void *bytes,
                                size_t size_bytes, int file) {
  file_room_t room;
  memset(&room, 0, sizeof room);
  room.heading.cmsg_len = CMSG_LEN(sizeof file);
  room.heading.cmsg_level = SOL_SOCKET;
  room.heading.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&room.heading), &file, sizeof file);
  for (size_t done = 0; done < size_bytes;) {
    struct iovec part = {(char *)bytes + done, size_bytes - done};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (file >= 0 && !done) {
      message.msg_control = &room;
      message.msg_controllen = sizeof room;
    }
    ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno == ETOOMANYREFS) {
      file = -1;  // the receiver does without
    } else if (sent < 0) {
      KILN_TRY(wait_or_fail(joining, socket, POLLOUT, errno));
    }
    done += kiln_max(sent, 0);
  }
  return KILN_OK;
}

kiln_status_t kiln_joining_receive(kiln_joining_t *joining, int socket, void *bytes,
                                   size_t size_bytes, int *out_file) {
  for (size_t done = 0; done < size_bytes;) {
    file_room_t room;
    struct iovec part = {(char *)bytes + done, size_bytes - done};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (out_file && !done) {
      message.msg_control = &room;
      message.msg_controllen = sizeof room;
    }
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (got <= 0) KILN_TRY(wait_or_fail(joining, socket, POLLIN, got ? errno : ECONNRESET));
    if (got > 0 && out_file && CMSG_FIRSTHDR(&message) && room.heading.cmsg_type == SCM_RIGHTS &&
        room.heading.cmsg_len >= CMSG_LEN(sizeof *out_file)) {
      memcpy(out_file, CMSG_DATA(&room.heading), sizeof *out_file);
    }
    done += kiln_max(got, 0);
  }
  return KILN_OK;
}

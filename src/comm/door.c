#include "comm/door.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

// A rank says hello as soon as it has connected. So when the porch is full, or the process is out
// of descriptors, the caller that has waited longest makes room.
enum { PORCH_SIZE = 256, LISTENER = PORCH_SIZE };
#define PATIENCE (30 * KILN_SECOND)

typedef struct caller_t {
  int socket;  // or -1
  int64_t since;
  size_t size_bytes;
  char bytes[sizeof(kiln_hello_t)];
} caller_t;

struct kiln_door_t {
  int listener, events;
  uint8_t secret[KILN_SECRET_BYTES];
  caller_t porch[PORCH_SIZE];
};

static bool watch(kiln_door_t *door, int socket, int place) {
  struct epoll_event event = {.events = EPOLLIN, .data.u32 = place};
  return epoll_ctl(door->events, EPOLL_CTL_ADD, socket, &event) == 0;
}

kiln_status_t kiln_door_open(kiln_address_t *address, const uint8_t secret[KILN_SECRET_BYTES],
                             kiln_door_t **out_door) {
  kiln_door_t *door = malloc(sizeof *door);
  if (!door) return kiln_out_of_memory();
  memcpy(door->secret, secret, sizeof door->secret);
  for (int i = 0; i < PORCH_SIZE; i++) door->porch[i].socket = -1;
  door->events = epoll_create1(EPOLL_CLOEXEC);
  door->listener = door->events < 0 ? -1 : kiln_socket_listen(address);
  if (door->listener >= 0 && watch(door, door->listener, LISTENER)) {
    *out_door = door;
    return KILN_OK;
  }
  const char *cause = strerror(errno);
  kiln_door_close(door);
  return kiln_errorf(KILN_UNAVAILABLE, "cannot listen at %s: %s",
                     kiln_address_describe(address).text, cause);
}

void kiln_door_close(kiln_door_t *door) {
  if (!door) return;
  for (int i = 0; i < PORCH_SIZE; i++) kiln_socket_close(door->porch[i].socket);
  kiln_socket_close(door->listener);
  if (door->events >= 0) close(door->events);
  free(door);
}

int kiln_door_descriptor(const kiln_door_t *door) { return door->events; }

static int release(kiln_door_t *door, caller_t *caller) {
  int socket = caller->socket;
  epoll_ctl(door->events, EPOLL_CTL_DEL, socket, NULL);
  caller->socket = -1;
  return socket;
}

static void drop(kiln_door_t *door, caller_t *caller) { kiln_socket_close(release(door, caller)); }

// Drops those that are out of time. Gives the one that has waited longest, and a free place.
static caller_t *survey(kiln_door_t *door, caller_t **out_free) {
  int64_t now = kiln_now_ns();
  caller_t *oldest = *out_free = NULL;
  for (caller_t *caller = door->porch; caller < door->porch + PORCH_SIZE; caller++) {
    if (caller->socket >= 0 && now - caller->since > PATIENCE) drop(door, caller);
    if (caller->socket < 0) {
      *out_free = caller;
    } else if (!oldest || caller->since < oldest->since) {
      oldest = caller;
    }
  }
  return oldest;
}

// Gives false only if this process cannot take any connection.
static bool accept_one(kiln_door_t *door) {
  caller_t *place, *oldest = survey(door, &place);
  int socket = kiln_socket_accept(door->listener);
  if (socket < 0) {
    bool is_short = errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS;
    if (is_short && oldest) drop(door, oldest);
    return !is_short || oldest;
  }
  if (!place) drop(door, place = oldest);
  *place = (caller_t){.socket = socket, .since = kiln_now_ns()};
  if (!watch(door, socket, (int)(place - door->porch))) drop(door, place);
  return true;
}

static bool hear(kiln_door_t *door, caller_t *caller, kiln_hello_t *out_hello) {
  ssize_t got = recv(caller->socket, caller->bytes + caller->size_bytes,
                     sizeof caller->bytes - caller->size_bytes, 0);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  caller->size_bytes += kiln_max(got, 0);
  kiln_verdict_t verdict =
      kiln_hello_parse(caller->bytes, caller->size_bytes, door->secret, out_hello);
  if (got <= 0 || verdict == KILN_VERDICT_STRANGER) drop(door, caller);
  return verdict == KILN_VERDICT_ADMITTED;
}

// The work is bounded, so that a flood cannot keep the caller from its deadline.
int kiln_door_admit(kiln_door_t *door, kiln_hello_t *out_hello) {
  struct epoll_event event;
  for (int i = 0; i < PORCH_SIZE && epoll_wait(door->events, &event, 1, 0) == 1; i++) {
    if (event.data.u32 == LISTENER) {
      if (!accept_one(door)) return -1;
    } else if (hear(door, &door->porch[event.data.u32], out_hello)) {
      return release(door, &door->porch[event.data.u32]);
    }
  }
  errno = EAGAIN;
  return -1;
}

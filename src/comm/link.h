// A link carries messages between two ranks, in order, both ways. No call on it ever waits.
//
// A message travels in pieces. Each but the last is a multiple of KILN_GRAIN_BYTES long, so that no
// element is ever cut. One thread at a time uses each end.
#ifndef KILN_COMM_LINK_H
#define KILN_COMM_LINK_H

#include <stdatomic.h>

#include "comm/envelope.h"

enum { KILN_GRAIN_BYTES = 64 };

typedef enum kiln_medium_t {
  KILN_MEDIUM_THREADS,
  KILN_MEDIUM_SHARED_MEMORY,
  KILN_MEDIUM_FABRIC,
  KILN_MEDIUM_SOCKET,
} kiln_medium_t;

// A message on its way. For one that is sent, done <= queued <= ready <= size.
typedef struct kiln_message_t {
  kiln_envelope_t envelope;
  char *data;
  size_t size;
  size_t ready;   // how much may be read yet
  size_t queued;  // how much the link has taken on
  size_t done;    // how much is the caller's again
  bool may_lend;  // the data stays as it is until done, so another thread may read it in place
  bool has_begun, is_done;
} kiln_message_t;

typedef struct kiln_piece_t {
  const kiln_envelope_t *envelope;
  const char *data;
  size_t size;
  bool is_lent;  // `data` is in the sender's own buffer
} kiln_piece_t;

typedef struct kiln_link_t kiln_link_t;

typedef struct kiln_link_ops_t {
  // Returns whether the message got any further.
  bool (*send)(kiln_link_t *link, kiln_message_t *message);
  // Shows what comes next, if it is there. If `room` is not 0, the link may put up to that many
  // bytes straight into `place`, which the caller must then consume.
  bool (*peek)(kiln_link_t *link, char *place, size_t room, kiln_piece_t *out_piece);
  void (*consume)(kiln_link_t *link, size_t size_bytes);
  void (*destroy)(kiln_link_t *link);
} kiln_link_ops_t;

struct kiln_link_t {
  const kiln_link_ops_t *ops;
  kiln_medium_t medium;
  int socket;      // of that medium only
  bool is_broken;  // it will carry no more
};

// ---- Memory ----

// One way of a link: a few slots, in memory that starts as zeros.
typedef struct kiln_ring_t {
  char *memory;
  size_t slot_bytes;  // below 64 KiB
} kiln_ring_t;
size_t kiln_ring_bytes(size_t slot_bytes);
// Whether such a ring can lie at `offset` in a mapping of `size_bytes`. Takes any numbers.
bool kiln_ring_fits(size_t offset, size_t slot_bytes, size_t size_bytes);
// The slot size at which `ring_count` rings take about `budget_bytes`.
size_t kiln_ring_slot_bytes(size_t budget_bytes, int ring_count, size_t most_bytes);

// A rank sets its bell to 1, looks at its links once more, and sleeps. Whoever changes a ring then
// rings the bell of its other end. That takes no fence, which would cost every message, so a ring
// in the very moment when the bell is set can be missed: a first sleep must be short.
typedef atomic_uint kiln_bell_t;
void kiln_bell_sleep(kiln_bell_t *bell, int64_t nanoseconds);
void kiln_bell_ring(kiln_bell_t *bell);

// Between processes the link takes over a mapping of `mapped_bytes` that starts at the peer's bell.
// Between threads that is 0. Null if memory is short.
kiln_link_t *kiln_memory_link_create(kiln_ring_t in, kiln_ring_t out, kiln_bell_t *peer_bell,
                                     size_t mapped_bytes);

// ---- Sockets ----

// Takes over a connected socket, unless memory is short and it returns null.
kiln_link_t *kiln_socket_link_create(int socket, size_t buffer_bytes);

#endif

// Links through memory that both ends see. A piece is copied into the buffer of a ring's slot;
// between threads a slot may instead point at the sender's own data.
//
// Each end also has a spare buffer, and trades it for that of each slot that it fills or empties.
// So it writes into the buffer that it has just read, whose lines its cache already owns. Between
// cores of an AMD EPYC that share no cache, this moves 2.5 times as much as fixed buffers do.
#include <linux/futex.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "comm/link.h"

enum {
  SLOT_COUNT = 8,
  LINE_PAIR_BYTES = 128,  // CPUs fetch lines in pairs
  LEAST_SLOT_BYTES = 512,
  MOST_LENT_BYTES = 1 << 20,
};

enum { IN, OUT };

// A tiny piece shares its pair of cache lines with the number that announces it.
typedef struct slot_t {
  alignas(LINE_PAIR_BYTES) atomic_uint number;  // of pieces sent, this one included
  uint16_t size;                                // unless it is lent
  uint8_t buffer;                               // see name_of
  bool is_lent;
  kiln_envelope_t envelope;
  union {
    char tiny[96];
    struct {
      const char *data;
      size_t size;
    } lent;
  };
} slot_t;

// Storing `number` with release hands a slot to the receiver, and storing `freed` hands it back.
typedef struct ring_t {
  alignas(LINE_PAIR_BYTES) atomic_uint freed;  // pieces that the receiver has finished with
  slot_t slots[SLOT_COUNT];
  char buffers[];
} ring_t;

typedef struct memory_link_t {
  kiln_link_t link;
  kiln_ring_t rings[2];  // IN and OUT
  size_t piece_bytes;
  int spare;
  kiln_bell_t *peer_bell;
  size_t mapped_bytes;
  uint32_t sent, freed;  // pieces; `freed` is as last seen
  uint32_t taken;
  size_t offset;  // into the piece that is being read
  size_t lent_bytes[SLOT_COUNT];
} memory_link_t;

size_t kiln_ring_bytes(size_t slot_bytes) { return sizeof(ring_t) + (SLOT_COUNT + 1) * slot_bytes; }

bool kiln_ring_fits(size_t offset, size_t slot_bytes, size_t size_bytes) {
  return slot_bytes >= LEAST_SLOT_BYTES && slot_bytes <= UINT16_MAX &&
         slot_bytes % LINE_PAIR_BYTES == 0 && offset % alignof(ring_t) == 0 &&
         offset <= size_bytes && kiln_ring_bytes(slot_bytes) <= size_bytes - offset;
}

size_t kiln_ring_slot_bytes(size_t budget_bytes, int ring_count, size_t most_bytes) {
  size_t slot_bytes = most_bytes;
  while (slot_bytes > LEAST_SLOT_BYTES && slot_bytes * SLOT_COUNT * ring_count > budget_bytes) {
    slot_bytes /= 2;
  }
  return slot_bytes;
}

static ring_t *ring_of(const memory_link_t *self, int way) {
  return (ring_t *)self->rings[way].memory;
}

static slot_t *slot_of(const memory_link_t *self, int way, uint32_t number) {
  return &ring_of(self, way)->slots[number % SLOT_COUNT];
}

// An end names a buffer by twice its place in a ring, plus that ring's way. A slot holds the name
// XOR its own, which is the same from both ends.
static int name_of(int way, uint32_t number) { return (int)(number % SLOT_COUNT * 2) + way; }

static char *buffer_of(const memory_link_t *self, int name) {
  return ring_of(self, name % 2)->buffers + name / 2 * self->rings[name % 2].slot_bytes;
}

static void trade_spare(memory_link_t *self, int way, uint32_t number) {
  slot_t *slot = slot_of(self, way, number);
  int held = slot->buffer ^ name_of(way, number);
  slot->buffer = self->spare ^ name_of(way, number);
  self->spare = held;
}

void kiln_bell_sleep(kiln_bell_t *bell, int64_t nanoseconds) {
  struct timespec timeout = {.tv_nsec = nanoseconds};
  syscall(SYS_futex, bell, FUTEX_WAIT, 1, &timeout, NULL, 0);
}

void kiln_bell_ring(kiln_bell_t *bell) {
  if (atomic_load_explicit(bell, memory_order_relaxed) && atomic_exchange(bell, 0)) {
    syscall(SYS_futex, bell, FUTEX_WAKE, 1, NULL, NULL, 0);
  }
}

static void collect_freed(memory_link_t *self, kiln_message_t *message) {
  uint32_t freed = atomic_load_explicit(&ring_of(self, OUT)->freed, memory_order_acquire);
  while (self->freed != freed) message->done += self->lent_bytes[self->freed++ % SLOT_COUNT];
}

static void put_piece(memory_link_t *self, kiln_message_t *message, bool lends) {
  slot_t *slot = slot_of(self, OUT, self->sent);
  const char *data = message->data + message->queued;
  size_t size_bytes =
      kiln_min(message->ready - message->queued, lends ? MOST_LENT_BYTES : self->piece_bytes);
  if (lends) {
    slot->lent.data = data;
    slot->lent.size = size_bytes;
  } else if (size_bytes <= sizeof slot->tiny) {
    memcpy(slot->tiny, data, size_bytes);
  } else {
    memcpy(buffer_of(self, self->spare), data, size_bytes);
    trade_spare(self, OUT, self->sent);
  }
  slot->size = size_bytes;
  slot->is_lent = lends;
  slot->envelope = message->envelope;
  self->lent_bytes[self->sent % SLOT_COUNT] = lends ? size_bytes : 0;
  atomic_store_explicit(&slot->number, ++self->sent, memory_order_release);
  kiln_bell_ring(self->peer_bell);
  message->queued += size_bytes;
  message->done += lends ? 0 : size_bytes;
  message->has_begun = true;
}

static bool send_some(kiln_link_t *link, kiln_message_t *message) {
  memory_link_t *self = (memory_link_t *)link;
  size_t was_done = message->done;
  if (message->done < message->queued || self->sent - self->freed == SLOT_COUNT) {
    collect_freed(self, message);
  }
  bool puts = self->sent - self->freed < SLOT_COUNT &&
              (message->queued < message->ready || !message->has_begun);
  if (puts) {
    put_piece(self, message,
              link->medium == KILN_MEDIUM_THREADS && message->may_lend &&
                  message->size > self->piece_bytes);
  }
  message->is_done = message->has_begun && message->done == message->size;
  return puts || message->done != was_done;
}

static size_t size_of(const slot_t *slot) { return slot->is_lent ? slot->lent.size : slot->size; }

static bool peek(kiln_link_t *link, char *place, size_t room, kiln_piece_t *out_piece) {
  (void)place, (void)room;
  memory_link_t *self = (memory_link_t *)link;
  slot_t *slot = slot_of(self, IN, self->taken);
  if (atomic_load_explicit(&slot->number, memory_order_acquire) != self->taken + 1) return false;
  const char *data = slot->is_lent ? slot->lent.data
                     : slot->size <= sizeof slot->tiny
                         ? slot->tiny
                         : buffer_of(self, slot->buffer ^ name_of(IN, self->taken));
  *out_piece = (kiln_piece_t){&slot->envelope, data + self->offset, size_of(slot) - self->offset,
                              slot->is_lent};
  return true;
}

static void consume(kiln_link_t *link, size_t size_bytes) {
  memory_link_t *self = (memory_link_t *)link;
  const slot_t *slot = slot_of(self, IN, self->taken);
  self->offset += size_bytes;
  if (self->offset < size_of(slot)) return;
  self->offset = 0;
  if (!slot->is_lent && slot->size > sizeof slot->tiny) trade_spare(self, IN, self->taken);
  atomic_store_explicit(&ring_of(self, IN)->freed, ++self->taken, memory_order_release);
  kiln_bell_ring(self->peer_bell);
}

static void destroy(kiln_link_t *link) {
  memory_link_t *self = (memory_link_t *)link;
  if (self->mapped_bytes) munmap(self->peer_bell, self->mapped_bytes);
  free(self);
}

kiln_link_t *kiln_memory_link_create(kiln_ring_t in, kiln_ring_t out, kiln_bell_t *peer_bell,
                                     size_t mapped_bytes) {
  static const kiln_link_ops_t ops = {send_some, peek, consume, destroy};
  memory_link_t *self = malloc(sizeof *self);
  if (!self) return NULL;
  kiln_medium_t medium = mapped_bytes ? KILN_MEDIUM_SHARED_MEMORY : KILN_MEDIUM_THREADS;
  *self = (memory_link_t){.link = {.ops = &ops, .medium = medium},
                          .rings = {in, out},
                          .piece_bytes = kiln_min(in.slot_bytes, out.slot_bytes),
                          .spare = 2 * SLOT_COUNT + IN,
                          .peer_bell = peer_bell,
                          .mapped_bytes = mapped_bytes};
  return &self->link;
}

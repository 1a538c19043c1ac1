#include "schedule/slab.h"

#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 64, MAX_SLAB_BITS = 60 };

typedef struct gap_t {
  int64_t begin, end;
} gap_t;

// The free parts of the slab, ascending. The last has no end.
typedef KILN_LIST(gap_t) gaps_t;

static int64_t padded_bytes(const kiln_buffer_t *buffer) {
  return kiln_round_up(buffer->size_bytes, LINE_BYTES);
}

static void remove_gap(gaps_t *gaps, size_t i) {
  gaps->count--;
  memmove(&gaps->items[i], &gaps->items[i + 1], (gaps->count - i) * sizeof(gap_t));
}

// Takes the smallest gap that fits.
static int64_t take(gaps_t *gaps, int64_t size_bytes) {
  size_t best = gaps->count - 1;
  for (size_t i = 0; i < gaps->count; i++) {
    int64_t room = gaps->items[i].end - gaps->items[i].begin;
    if (room >= size_bytes && room < gaps->items[best].end - gaps->items[best].begin) best = i;
    if (room == size_bytes) break;
  }
  int64_t offset = gaps->items[best].begin;
  gaps->items[best].begin += size_bytes;
  if (gaps->items[best].begin == gaps->items[best].end) remove_gap(gaps, best);
  return offset;
}

static void give_back(kiln_arena_t *arena, gaps_t *gaps, gap_t gap) {
  KILN_PUSH(arena, gaps, gap);
  size_t i = gaps->count - 1;
  for (; i && gaps->items[i - 1].begin > gap.begin; i--) gaps->items[i] = gaps->items[i - 1];
  gaps->items[i] = gap;
  for (size_t j = i + 1; j >= i && j > 0; j--) {
    if (gaps->items[j - 1].end != gaps->items[j].begin) continue;
    gaps->items[j - 1].end = gaps->items[j].end;
    remove_gap(gaps, j);
  }
}

typedef struct event_t {
  size_t time;
  bool begins;
  kiln_buffer_t *buffer;
} event_t;

// At one time, ends come first, and then larger buffers.
static int compare_events(const void *a, const void *b) {
  const event_t *x = a, *y = b;
  if (x->time != y->time) return x->time < y->time ? -1 : 1;
  if (x->begins != y->begins) return x->begins ? 1 : -1;
  if (x->buffer->size_bytes != y->buffer->size_bytes) {
    return x->buffer->size_bytes > y->buffer->size_bytes ? -1 : 1;
  }
  return x->buffer->id < y->buffer->id ? -1 : 1;
}

void kiln_lay_out_buffers(kiln_program_t *program, const kiln_lifetimes_t *lifetimes,
                          kiln_arena_t *scratch) {
  KILN_LIST(event_t) events = {0};
  for (size_t i = 0; i < program->buffers.count; i++) {
    kiln_buffer_t *buffer = program->buffers.items[i];
    const kiln_spans_t *spans = &lifetimes->spans[i];
    if (!spans->count) buffer->contents = NULL;
    if (!spans->count || buffer->storage != buffer || !buffer->in_memory || !buffer->size_bytes)
      continue;
    if (buffer->home == KILN_IN_CONSTANTS) {
      buffer->place = program->constant_bytes;
      program->constant_bytes += padded_bytes(buffer);
    } else if (buffer->home == KILN_IN_SLAB) {
      kiln_span_t span = kiln_lifetime_hull(lifetimes, buffer);
      KILN_PUSH(scratch, &events, (event_t){span.begin, true, buffer});
      KILN_PUSH(scratch, &events, (event_t){span.end, false, buffer});
    }
  }
  if (events.count) qsort(events.items, events.count, sizeof *events.items, compare_events);
  gaps_t gaps = {0};
  KILN_PUSH(scratch, &gaps, (gap_t){0, INT64_MAX});
  for (size_t i = 0; i < events.count; i++) {
    kiln_buffer_t *buffer = events.items[i].buffer;
    if (events.items[i].begins) buffer->place = take(&gaps, padded_bytes(buffer));
    gap_t place = {buffer->place, buffer->place + padded_bytes(buffer)};
    if (!events.items[i].begins) give_back(scratch, &gaps, place);
    program->slab_bytes = kiln_max(program->slab_bytes, place.end);
    if (place.end >> MAX_SLAB_BITS) {
      kiln_arena_fail(scratch, KILN_RESOURCE_EXHAUSTED,
                      "out of memory: the program's temporaries need more than 2^%d bytes",
                      MAX_SLAB_BITS);
    }
  }
}

#include "routines/stopwatch.h"

#include <stdlib.h>

#include "routines/routines.h"
#include "runtime/threads.h"

bool kiln_stopwatch_init(kiln_stopwatch_t *watch, size_t section_count, size_t counter_count,
                         size_t most_laps) {
  *watch = (kiln_stopwatch_t){.section_count = section_count,
                              .splits = calloc(section_count + 1, sizeof *watch->splits),
                              .counts = calloc(counter_count + 1, sizeof *watch->counts),
                              .most_laps = most_laps};
  return watch->splits && watch->counts;
}

void kiln_stopwatch_deinit(kiln_stopwatch_t *watch) {
  free(watch->splits);
  free((void *)watch->counts);
  free(watch->laps);
}

static bool has_room_for_lap(kiln_stopwatch_t *watch) {
  if (watch->lap_count == watch->most_laps) return false;
  if (watch->lap_count < watch->lap_capacity) return true;
  size_t capacity = 2 * watch->lap_capacity + watch->section_count;
  kiln_lap_t *laps = realloc(watch->laps, capacity * sizeof *laps);
  if (!laps) return false;
  watch->laps = laps;
  watch->lap_capacity = capacity;
  return true;
}

static void begin(kiln_stopwatch_t *watch, size_t section, int64_t now_ns) {
  kiln_split_t *split = &watch->splits[section];
  split->calls++;
  split->begin_ns = now_ns;
  split->lap = has_room_for_lap(watch) ? ++watch->lap_count : 0;
  if (split->lap) watch->laps[split->lap - 1] = (kiln_lap_t){section, now_ns, now_ns};
  watch->lost_laps += !split->lap;
}

static void end(kiln_stopwatch_t *watch, kiln_split_t *split, int64_t now_ns) {
  split->total_ns += now_ns - split->begin_ns;
  split->begin_ns = 0;
  if (split->lap) watch->laps[split->lap - 1].end_ns = now_ns;
}

void kiln_stopwatch_stop(kiln_stopwatch_t *watch, int64_t now_ns) {
  for (size_t i = 0; i < watch->section_count; i++) {
    if (watch->splits[i].begin_ns) end(watch, &watch->splits[i], now_ns);
  }
}

kiln_status_t kiln_routine_mark(kiln_context_t *context, const void *descriptor,
                                void *const *buffers) {
  (void)buffers;
  const kiln_mark_t *mark = descriptor;
  kiln_stopwatch_t *watch = context->stopwatch;
  kiln_split_t *split = &watch->splits[mark->section];
  int64_t now_ns = kiln_now_ns();
  if (watch->running) end(watch, watch->running, now_ns);
  watch->running = mark->kind == KILN_MARK_BEGIN ? split : NULL;
  if (mark->kind == KILN_MARK_LEAVE) {
    end(watch, split, now_ns);
  } else {
    begin(watch, (size_t)mark->section, now_ns);
  }
  return KILN_OK;
}

kiln_status_t kiln_routine_tally(kiln_context_t *context, const void *descriptor,
                                 void *const *buffers) {
  const kiln_tally_t *tally = descriptor;
  const int64_t *counts = buffers[0];
  for (int64_t i = tally->first; i < tally->end; i++) {
    atomic_fetch_add_explicit(&context->stopwatch->counts[i], counts[i - tally->first],
                              memory_order_relaxed);
  }
  return KILN_OK;
}

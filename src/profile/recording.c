#include "profile/recording.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/threads.h"

// Trace viewers show a million events. One long loop must not use them all.
enum { MAX_EVENTS = 1000 * 1000, MAX_RUN_LAPS = 100 * 1000 };

static struct {
  atomic_bool is_on;     // orders nothing: the lock does
  pthread_mutex_t lock;  // guards the rest, and changes of `is_on`
  uint64_t number;
  bool keeps_laps;
  int64_t room;  // for runs and laps
  kiln_recording_t recording;
  kiln_record_t **last_link;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool kiln_recording_is_on(void) { return atomic_load_explicit(&state.is_on, memory_order_relaxed); }

kiln_status_t kiln_recording_start(bool keeps_laps) {
  pthread_mutex_lock(&state.lock);
  bool was_on = atomic_exchange(&state.is_on, true);
  if (!was_on) {
    state.number++;
    state.keeps_laps = keeps_laps;
    state.room = MAX_EVENTS;
    state.recording = (kiln_recording_t){0};
    state.last_link = &state.recording.first;
  }
  pthread_mutex_unlock(&state.lock);
  if (!was_on) return KILN_OK;
  return kiln_errorf(KILN_FAILED_PRECONDITION,
                     "Kiln is already timing kernels, for a profiler's trace or for explain");
}

kiln_recording_t kiln_recording_stop(void) {
  pthread_mutex_lock(&state.lock);
  state.is_on = false;
  kiln_recording_t recording = state.recording;
  state.recording = (kiln_recording_t){0};
  pthread_mutex_unlock(&state.lock);
  return recording;
}

static void destroy(kiln_record_t *record) {
  kiln_stopwatch_deinit(&record->watch);
  kiln_catalog_release(record->catalog);
  free(record);
}

void kiln_recording_deinit(kiln_recording_t *recording) {
  for (kiln_record_t *record = recording->first, *next; record; record = next) {
    next = record->next;
    destroy(record);
  }
  *recording = (kiln_recording_t){0};
}

static kiln_record_t *create(const char *name, kiln_catalog_t *catalog, size_t most_laps) {
  kiln_record_t *record = calloc(1, sizeof *record + strlen(name) + 1);
  if (!record) return NULL;
  strcpy(record->name, name);
  if (!catalog) return record;
  record->catalog = kiln_catalog_retain(catalog);
  if (kiln_stopwatch_init(&record->watch, catalog->count, catalog->counter_count, most_laps)) {
    return record;
  }
  destroy(record);
  return NULL;
}

kiln_record_t *kiln_record_begin(const char *name, kiln_catalog_t *catalog) {
  kiln_record_t *record = NULL;
  pthread_mutex_lock(&state.lock);
  if (state.is_on && state.room > 0) {
    record =
        create(name, catalog, state.keeps_laps ? (size_t)kiln_min(state.room, MAX_RUN_LAPS) : 0);
  }
  if (record) record->recording = state.number;
  if (!record && state.is_on) state.recording.lost_runs++;
  pthread_mutex_unlock(&state.lock);
  if (record) record->begin_ns = kiln_now_ns();
  return record;
}

void kiln_record_end(kiln_record_t *record) {
  record->end_ns = kiln_now_ns();
  kiln_stopwatch_stop(&record->watch, record->end_ns);
  pthread_mutex_lock(&state.lock);
  bool is_wanted = state.is_on && record->recording == state.number;
  if (is_wanted) {
    *state.last_link = record;
    state.last_link = &record->next;
    state.recording.count++;
    state.room -= 1 + (int64_t)record->watch.lap_count;
  }
  pthread_mutex_unlock(&state.lock);
  if (!is_wanted) destroy(record);
}

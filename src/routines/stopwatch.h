// The times of one run of timed code, by section (schedule/sections.h). Only the thread that runs
// the entry function makes marks; any may add to the counts.
#ifndef KILN_ROUTINES_STOPWATCH_H
#define KILN_ROUTINES_STOPWATCH_H

#include "runtime/context.h"

// Each ends the inner section that was running. The last two are for outer sections.
typedef enum kiln_mark_kind_t {
  KILN_MARK_BEGIN,
  KILN_MARK_ENTER,
  KILN_MARK_LEAVE
} kiln_mark_kind_t;

// The descriptors of the routines `mark` and `tally`. The second adds buffers[0] to the counts.
typedef struct kiln_mark_t {
  int64_t section, kind;
} kiln_mark_t;
typedef struct kiln_tally_t {
  int64_t first, end;
} kiln_tally_t;

// One time through a section.
typedef struct kiln_lap_t {
  size_t section;
  int64_t begin_ns, end_ns;
} kiln_lap_t;

typedef struct kiln_split_t {
  int64_t calls, total_ns;
  int64_t begin_ns;  // zero unless it is running
  size_t lap;        // its latest, counting from 1; zero if that was not kept
} kiln_split_t;

typedef struct kiln_stopwatch_t {
  size_t section_count;
  kiln_split_t *splits, *running;
  _Atomic(int64_t) *counts;  // they order nothing: the pool publishes them
  kiln_lap_t *laps;          // in the order of their starts
  size_t lap_count, lap_capacity, most_laps;
  int64_t lost_laps;
} kiln_stopwatch_t;

// Beyond `most_laps` it keeps only totals. False if memory runs out; deinit is needed either way.
bool kiln_stopwatch_init(kiln_stopwatch_t *watch, size_t section_count, size_t counter_count,
                         size_t most_laps);
// Ends all that is running, as after a failure outer sections may be.
void kiln_stopwatch_stop(kiln_stopwatch_t *watch, int64_t now_ns);
// Accepts a zeroed one.
void kiln_stopwatch_deinit(kiln_stopwatch_t *watch);

#endif

// The process's one recording of runs, for a trace or an explanation. Any thread may call.
#ifndef KILN_PROFILE_RECORDING_H
#define KILN_PROFILE_RECORDING_H

#include "profile/catalog.h"
#include "routines/stopwatch.h"

// One run of a program on one device.
typedef struct kiln_record_t {
  struct kiln_record_t *next;
  uint64_t recording;       // the number of the one in which it began
  kiln_catalog_t *catalog;  // null if the run was timed only as a whole
  kiln_options_t options;   // for which the program was compiled
  int device;               // among those of the process
  int64_t begin_ns, end_ns;
  kiln_stopwatch_t watch;
  char name[];  // as the user gave it
} kiln_record_t;

typedef struct kiln_recording_t {
  kiln_record_t *first;  // in the order of their ends
  size_t count;
  int64_t lost_runs;  // that came when it was full, or found no memory
} kiln_recording_t;

// Fails if one is under way. Without `keeps_laps`, records have only totals.
KILN_MUST_USE kiln_status_t kiln_recording_start(bool keeps_laps);
// For whoever started it, who then owns the records. Runs that have not ended are left out.
kiln_recording_t kiln_recording_stop(void);
void kiln_recording_deinit(kiln_recording_t *recording);

bool kiln_recording_is_on(void);
// Starts the clock. Null if nothing is recording, or there is no room. `catalog` may be null.
kiln_record_t *kiln_record_begin(const char *name, kiln_catalog_t *catalog);
// Stops the clock, and hands the record over.
void kiln_record_end(kiln_record_t *record);

#endif

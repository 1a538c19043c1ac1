// Where a program's time goes: its kernels' times from a recording, beside what the machine allows.
#ifndef KILN_EXPLAIN_EXPLANATION_H
#define KILN_EXPLAIN_EXPLANATION_H

#include "explain/limits.h"
#include "profile/recording.h"

// One section, in one run.
typedef struct kiln_row_t {
  const kiln_listing_t *listing;
  size_t rank;  // from 1 for the slowest; 0 for an outer section
  int64_t calls;
  double seconds;  // of all its calls, in the run in which that was least
  kiln_effort_t effort;
  const char *limit;  // "arithmetic" or a level's name, whichever takes longer; null if neither
  double share_of_limit;
} kiln_row_t;

typedef struct kiln_explanation_t {
  const kiln_catalog_t *catalog;
  kiln_options_t options;
  kiln_limits_t limits;
  int64_t run_count;
  double run_seconds;     // the best
  double kernel_seconds;  // the sum of the ranked rows
  kiln_row_t *rows;       // by section
  KILN_LIST(kiln_row_t *) ranked;
} kiln_explanation_t;

// Explains the program that ran longest in the recording, on its first device, and measures the
// machine. The result borrows from the recording, and lives in the arena, where failures go.
const kiln_explanation_t *kiln_explain(kiln_arena_t *arena, const kiln_recording_t *recording);

// Each appends one form of it. Numbers follow the thread's locale, which must be C's.
void kiln_explanation_print_table(kiln_text_t *text, const kiln_explanation_t *e);
void kiln_explanation_print_json(kiln_text_t *text, const kiln_explanation_t *e);
// HTML that has no script, and loads nothing.
void kiln_explanation_print_page(kiln_text_t *page, const kiln_explanation_t *e);

static inline double kiln_share_of_time(const kiln_explanation_t *e, const kiln_row_t *row) {
  return e->kernel_seconds > 0 ? row->seconds / e->kernel_seconds : 0;
}

#endif

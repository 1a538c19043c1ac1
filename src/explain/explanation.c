#include "explain/explanation.h"

#include <math.h>
#include <stdlib.h>

#include "base/table.h"

typedef struct program_t {
  const kiln_record_t *example;  // from its first device
  int64_t total_ns;
} program_t;

// Callbacks and other threads may have run programs of their own.
static const kiln_record_t *choose_program(kiln_arena_t *arena, const kiln_recording_t *recording) {
  kiln_table_t programs = {0};
  const program_t *longest = NULL;
  for (const kiln_record_t *record = recording->first; record; record = record->next) {
    uint64_t key = kiln_hash_mix(0, (uintptr_t)record->catalog);
    program_t *program = kiln_table_find(&programs, key, NULL, NULL);
    if (!program) kiln_table_insert(arena, &programs, key, program = KILN_NEW(arena, program_t, 1));
    if (!program->example || record->device < program->example->device) program->example = record;
    program->total_ns += record->end_ns - record->begin_ns;
    if (!longest || program->total_ns > longest->total_ns) longest = program;
  }
  if (!longest) {
    kiln_arena_fail(arena, KILN_FAILED_PRECONDITION,
                    "there is nothing to explain, since no program ran on Kiln");
  }
  if (!longest->example->catalog) {
    kiln_arena_fail(arena, KILN_UNIMPLEMENTED, "the kernels of %s could not be timed%s",
                    kiln_plain_text(arena, longest->example->name),
                    longest->example->options.gpu ? ", since it runs on a GPU" : "");
  }
  return longest->example;
}

static kiln_row_t read_row(const kiln_record_t *record, size_t section) {
  const kiln_listing_t *listing = &record->catalog->listings[section];
  kiln_split_t split = record->watch.splits[section];
  kiln_row_t row = {listing, .calls = split.calls, .seconds = 1e-9 * (double)split.total_ns};
  kiln_effort_add(&row.effort, listing->effort, (double)split.calls);
  for (size_t i = listing->first_counter; i < listing->first_counter + listing->counter_count;
       i++) {
    kiln_effort_add(&row.effort, record->catalog->counter_efforts[i],
                    (double)record->watch.counts[i]);
  }
  return row;
}

static void add_run(kiln_explanation_t *e, const kiln_record_t *record) {
  e->run_seconds = fmin(e->run_seconds, 1e-9 * (double)(record->end_ns - record->begin_ns));
  for (size_t i = 0; i < e->catalog->count; i++) {
    kiln_row_t row = read_row(record, i);
    if (!e->run_count || row.seconds < e->rows[i].seconds) e->rows[i] = row;
  }
  e->run_count++;
}

static const kiln_level_t *level_holding(const kiln_limits_t *limits, double size_bytes) {
  const kiln_level_t *level = limits->levels;
  while (size_bytes > level->capacity_bytes) level++;
  return level;
}

// Temporaries come from the nearest level that holds what the kernel touches. Arguments, constants
// and results were last touched a whole run ago, or a trip of the loop around it.
static void compare_with_limits(const kiln_explanation_t *e, kiln_row_t *row) {
  const kiln_listing_t *listing = row->listing;
  if (listing->is_opaque || row->seconds <= 0) return;
  const kiln_level_t *near = level_holding(&e->limits, listing->footprint_bytes);
  const kiln_level_t *far =
      level_holding(&e->limits, fmax(listing->footprint_bytes, listing->cold_reach_bytes));
  double near_seconds = (row->effort.bytes - row->effort.cold_bytes) / near->bytes_per_second;
  double far_seconds = row->effort.cold_bytes / far->bytes_per_second;
  double arithmetic_seconds = row->effort.f32_flops / e->limits.f32_flops;
  row->share_of_limit = fmax(arithmetic_seconds, near_seconds + far_seconds) / row->seconds;
  if (row->share_of_limit <= 0) return;
  row->limit = arithmetic_seconds > near_seconds + far_seconds ? "arithmetic"
               : far_seconds > near_seconds                    ? far->name
                                                               : near->name;
}

static int compare_times(const void *a, const void *b) {
  const kiln_row_t *const *x = a, *const *y = b;
  if ((*x)->seconds != (*y)->seconds) return (*x)->seconds > (*y)->seconds ? -1 : 1;
  return *x < *y ? -1 : 1;
}

static void rank(kiln_arena_t *arena, kiln_explanation_t *e) {
  for (size_t i = 0; i < e->catalog->count; i++) {
    kiln_row_t *row = &e->rows[i];
    if (row->listing->is_outer) continue;
    compare_with_limits(e, row);
    e->kernel_seconds += row->seconds;
    KILN_PUSH(arena, &e->ranked, row);
  }
  if (e->ranked.count) {
    qsort(e->ranked.items, e->ranked.count, sizeof *e->ranked.items, compare_times);
  }
  for (size_t i = 0; i < e->ranked.count; i++) e->ranked.items[i]->rank = i + 1;
}

const kiln_explanation_t *kiln_explain(kiln_arena_t *arena, const kiln_recording_t *recording) {
  const kiln_record_t *example = choose_program(arena, recording);
  kiln_explanation_t *e = KILN_NEW(arena, kiln_explanation_t, 1);
  *e = (kiln_explanation_t){example->catalog, example->options, .run_seconds = INFINITY,
                            .rows = KILN_NEW(arena, kiln_row_t, example->catalog->count)};
  for (const kiln_record_t *record = recording->first; record; record = record->next) {
    if (record->catalog == example->catalog && record->device == example->device) {
      add_run(e, record);
    }
  }
  kiln_status_t status = kiln_measure_limits(&e->options, &e->limits);
  if (status) kiln_arena_unwind(arena, status);
  rank(arena, e);
  return e;
}

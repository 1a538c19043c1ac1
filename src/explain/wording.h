// The figures and sentences that the table and the page share. Results live in the arena.
#ifndef KILN_EXPLAIN_WORDING_H
#define KILN_EXPLAIN_WORDING_H

#include "explain/explanation.h"

// Three digits and a decimal prefix, as "12.3 ms" or "4.19 MB".
const char *kiln_word_seconds(kiln_arena_t *arena, double seconds);
const char *kiln_word_amount(kiln_arena_t *arena, double amount, const char *unit);

// clang-format off
#define KILN_FIGURES(X) \
  X(RANK, "#") X(TIME, "time") X(SHARE, "share") X(CALLS, "calls") X(BYTES, "bytes") \
  X(FLOPS, "flops") X(OF_LIMIT, "of limit") X(LIMIT, "limit") X(SOURCE, "source")
// clang-format on
enum {
#define X(id, heading) KILN_FIGURE_##id,
  KILN_FIGURES(X)
#undef X
      KILN_FIGURE_COUNT
};

// The cells of a ranked row, up to its name. Those before the limit are numbers.
typedef struct kiln_figures_t {
  const char *cells[KILN_FIGURE_COUNT];
} kiln_figures_t;
extern const kiln_figures_t kiln_figure_headings;
kiln_figures_t kiln_word_figures(kiln_arena_t *arena, const kiln_explanation_t *e,
                                 const kiln_row_t *row);

// A sentence each: on the runs, and on the machine.
const char *kiln_word_runs(kiln_arena_t *arena, const kiln_explanation_t *e);
const char *kiln_word_limits(kiln_arena_t *arena, const kiln_explanation_t *e);

#endif

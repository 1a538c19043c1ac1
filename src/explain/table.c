// An explanation for a terminal.
#include <string.h>

#include "explain/wording.h"

static void print_figures(kiln_text_t *text, const kiln_figures_t *figures, const int *widths) {
  for (int i = 0; i < KILN_FIGURE_COUNT; i++) {
    kiln_text_printf(text, "%*s  ", i < KILN_FIGURE_LIMIT ? widths[i] : -widths[i],
                     figures->cells[i]);
  }
}

void kiln_explanation_print_table(kiln_text_t *text, const kiln_explanation_t *e) {
  kiln_arena_t *arena = text->arena;
  kiln_figures_t *lines = KILN_NEW(arena, kiln_figures_t, 1 + e->ranked.count);
  int widths[KILN_FIGURE_COUNT] = {0};
  for (size_t i = 0; i <= e->ranked.count; i++) {
    lines[i] = i ? kiln_word_figures(arena, e, e->ranked.items[i - 1]) : kiln_figure_headings;
    for (int j = 0; j < KILN_FIGURE_COUNT; j++) {
      widths[j] = (int)kiln_max(widths[j], (int64_t)strlen(lines[i].cells[j]));
    }
  }
  kiln_text_printf(text, "%s: %s\n%s\n\n", e->catalog->name, kiln_word_runs(arena, e),
                   kiln_word_limits(arena, e));
  print_figures(text, &lines[0], widths);
  kiln_text_printf(text, "kernel\n");
  for (size_t i = 0; i < e->ranked.count; i++) {
    const kiln_listing_t *listing = e->ranked.items[i]->listing;
    print_figures(text, &lines[1 + i], widths);
    kiln_text_printf(text, "%s\n", listing->name);
    for (size_t j = 0; j < listing->notes.count; j++) {
      kiln_text_printf(text, "%*s  ^ %s\n", widths[KILN_FIGURE_RANK], "", listing->notes.items[j]);
    }
  }
}

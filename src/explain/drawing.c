// The fused graph. Kernels fill a grid from the top, each below those that it reads. A loop or a
// branch has its rows to itself, and arrows that pass a row run between the columns.
#include <stdlib.h>
#include <string.h>

#include "explain/page.h"

enum {
  COLUMNS = 4,
  BOX_WIDTH = 236,
  BOX_HEIGHT = 58,
  COLUMN_GAP = 30,
  ROW_GAP = 34,
  MARGIN = 36,
  FRAME_HEAD = 26,  // room for the label of an outer section
  FRAME_FOOT = 12,
  FRAME_INSET = 5,
  MAX_CHARACTERS = 29,
  LANES = 5,  // in the gap between two columns
};

typedef struct band_t {
  int y;
  bool is_taken[COLUMNS];
} band_t;

// A kernel's cell, or the top and the bottom of an outer section.
typedef struct place_t {
  size_t band;
  int column, top, bottom, depth;
} place_t;

typedef struct layout_t {
  kiln_text_t *page;
  const kiln_explanation_t *e;
  place_t *places;  // by section
  band_t *bands;    // at most one for each section
  size_t band_count;
  size_t first_open;  // bands before it take no more kernels
  int height, column_count;
} layout_t;

static int nearest_free_column(const band_t *band, int wanted) {
  int best = -1;
  for (int column = 0; column < COLUMNS; column++) {
    if (band->is_taken[column]) continue;
    if (best < 0 || abs(column - wanted) < abs(best - wanted)) best = column;
  }
  return best;
}

// A kernel stays near where it runs, so that one with no inputs does not rise to the top.
static void place_kernel(layout_t *l, size_t section) {
  enum { MAX_RISE = 3 };
  const kiln_listing_t *listing = l->e->rows[section].listing;
  size_t band = (size_t)kiln_max((int64_t)l->first_open, (int64_t)l->band_count - MAX_RISE);
  int wanted = 0;
  for (size_t i = 0; i < listing->inputs.count; i++) {
    const place_t *input = &l->places[listing->inputs.items[i]];
    if (input->band + 1 < band) continue;
    band = input->band + 1;
    wanted = input->column;
  }
  while (band < l->band_count && nearest_free_column(&l->bands[band], wanted) < 0) band++;
  if (band == l->band_count) {
    l->bands[l->band_count++].y = l->height;
    l->height += BOX_HEIGHT + ROW_GAP;
  }
  int column = nearest_free_column(&l->bands[band], wanted);
  l->bands[band].is_taken[column] = true;
  l->column_count = (int)kiln_max(l->column_count, column + 1);
  l->places[section] = (place_t){band, column, .top = l->bands[band].y};
}

// Ends the outer sections from `open` up to `parent`, which stays open.
static void close_frames(layout_t *l, int64_t open, int64_t parent) {
  for (; open != parent; open = l->e->rows[open].listing->parent) {
    l->places[open].bottom = l->height - ROW_GAP + FRAME_FOOT;
    l->height += FRAME_FOOT;
    l->first_open = l->band_count;
  }
}

static void lay_out(layout_t *l) {
  int64_t open = KILN_NO_PARENT;
  for (size_t i = 0; i < l->e->catalog->count; i++) {
    const kiln_listing_t *listing = l->e->rows[i].listing;
    close_frames(l, open, listing->parent);
    open = listing->is_outer ? (int64_t)i : listing->parent;
    if (!listing->is_outer) {
      place_kernel(l, i);
      continue;
    }
    int depth = listing->parent == KILN_NO_PARENT ? 0 : l->places[listing->parent].depth + 1;
    l->places[i] = (place_t){.top = l->height - FRAME_FOOT, .depth = depth};
    l->height += FRAME_HEAD;
    l->first_open = l->band_count;
  }
  close_frames(l, open, KILN_NO_PARENT);
}

static int left_of(int column) { return MARGIN + column * (BOX_WIDTH + COLUMN_GAP); }

// Keeps the end, where the ops are. It counts characters, not their bytes.
static const char *shorten(kiln_arena_t *arena, const char *text, int most) {
  const char *start = text + strlen(text);
  for (int count = 0; start > text && count < most;) count += (*--start & 0xc0) != 0x80;
  return kiln_arena_format(arena, "%s%s", start > text ? "&#8230;" : "",
                           kiln_html_escape(arena, start));
}

static void print_edge(const layout_t *l, size_t source, const place_t *to) {
  const place_t *from = &l->places[source];
  int x0 = left_of(from->column) + BOX_WIDTH / 2, y0 = from->top + BOX_HEIGHT;
  int x1 = left_of(to->column) + BOX_WIDTH / 2, y1 = to->top;
  kiln_text_printf(l->page, "<path class='edge' marker-end='url(#arrow)' d='M%d %d", x0, y0);
  if (to->band > from->band + 1) {
    int lane = left_of(from->column + 1) - COLUMN_GAP + 5 + 5 * (int)(source % LANES);
    int bend = y0 + ROW_GAP;
    kiln_text_printf(l->page, "C%d %d %d %d %d %dV%d", x0, bend - 8, lane, y0 + 4, lane, bend,
                     y1 - ROW_GAP);
    x0 = lane;
    y0 = y1 - ROW_GAP;
  }
  x1 += (x0 - x1) / 10;
  kiln_text_printf(l->page, "C%d %d %d %d %d %d'/>\n", x0, y0 + 26, x1, y1 - 30, x1, y1);
}

static void print_frame(const layout_t *l, const kiln_row_t *row, const place_t *place) {
  kiln_arena_t *arena = l->page->arena;
  int x = (int)kiln_min(2 + place->depth * FRAME_INSET, MARGIN - FRAME_INSET);
  int width = left_of(l->column_count) - COLUMN_GAP + MARGIN - 2 * x;
  kiln_text_printf(l->page,
                   "<rect class='loop' x='%d' y='%d' width='%d' height='%d' rx='8'/>"
                   "<text class='soft' x='%d' y='%d'>%s at %s, %s</text>\n",
                   x, place->top, width, place->bottom - place->top, x + 8, place->top + 16,
                   row->listing->form,
                   shorten(arena, kiln_source_place(arena, row->listing->source), MAX_CHARACTERS),
                   kiln_word_seconds(arena, row->seconds));
}

static void print_box(const layout_t *l, const kiln_row_t *row, const place_t *place) {
  kiln_arena_t *arena = l->page->arena;
  kiln_figures_t figures = kiln_word_figures(arena, l->e, row);
  double slowest = l->e->ranked.items[0]->seconds;
  kiln_text_printf(l->page, "<a id='g%zu' href='#k%zu' transform='translate(%d %d)'>", row->rank,
                   row->rank, left_of(place->column), place->top);
  kiln_page_print_tip(l->page, l->e, row);
  kiln_text_printf(l->page,
                   "<rect class='box' width='%d' height='%d' rx='5'/>"
                   "<rect class='heat' width='%d' height='%d' rx='5' opacity='%.2f'/>",
                   BOX_WIDTH, BOX_HEIGHT, BOX_WIDTH, BOX_HEIGHT,
                   slowest > 0 ? 0.45 * row->seconds / slowest : 0);
  kiln_text_printf(l->page,
                   "<text x='8' y='17'>%s</text><text class='soft' x='8' y='33'>%s</text>"
                   "<text x='8' y='49'>#%zu, %s, %s%s</text></a>\n",
                   shorten(arena, row->listing->name, MAX_CHARACTERS),
                   shorten(arena, figures.cells[KILN_FIGURE_SOURCE], MAX_CHARACTERS), row->rank,
                   figures.cells[KILN_FIGURE_TIME], figures.cells[KILN_FIGURE_SHARE],
                   row->listing->notes.count ? " <tspan class='note'>note</tspan>" : "");
}

void kiln_page_print_graph(kiln_text_t *page, const kiln_explanation_t *e) {
  size_t count = e->catalog->count;
  layout_t l = {page,
                e,
                KILN_NEW(page->arena, place_t, count),
                KILN_NEW(page->arena, band_t, count),
                .height = 2 * FRAME_FOOT,
                .column_count = 1};
  lay_out(&l);
  kiln_text_printf(page,
                   "<svg id='drawing' width='%d' height='%d' aria-label='Fused graph'><marker "
                   "id='arrow' refX='7' refY='3.5' markerWidth='7' markerHeight='7' orient='auto'>"
                   "<path d='M0 0L7 3.5L0 7'/></marker>\n",
                   left_of(l.column_count) - COLUMN_GAP + MARGIN, l.height);
  for (size_t i = 0; i < count; i++) {
    const kiln_listing_t *listing = e->rows[i].listing;
    for (size_t j = 0; j < listing->inputs.count; j++) {
      print_edge(&l, listing->inputs.items[j], &l.places[i]);
    }
  }
  for (size_t i = 0; i < count; i++) {
    (e->rows[i].listing->is_outer ? print_frame : print_box)(&l, &e->rows[i], &l.places[i]);
  }
  kiln_text_printf(page, "</svg>");
}

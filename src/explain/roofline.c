// Kernels' rates against their flops per byte, on logarithmic axes, under the machine's limits.
#include <math.h>

#include "explain/page.h"

enum { WIDTH = 900, HEIGHT = 440, LEFT = 90, RIGHT = 20, TOP = 16, BOTTOM = 46, NUMBERED = 10 };

// In powers of ten.
typedef struct axis_t {
  int least, most;
} axis_t;

typedef struct plot_t {
  kiln_text_t *page;
  const kiln_explanation_t *e;
  axis_t x, y;
} plot_t;

// A copy may have a few flops, as for a loop's counter.
static bool is_plotted(const kiln_row_t *row) {
  return row->limit && 100 * row->effort.flops > row->effort.bytes;
}

static double rate_of(const kiln_row_t *row) { return row->effort.flops / row->seconds; }

// A loop that works in registers has no bytes.
static double intensity_of(const kiln_row_t *row) {
  return row->effort.bytes > 0 ? row->effort.flops / row->effort.bytes : INFINITY;
}

// What lies beyond an axis is drawn at its end.
static double fraction(axis_t axis, double value) {
  return fmin(fmax((log10(value) - axis.least) / (axis.most - axis.least), 0), 1);
}
static double x_of(const plot_t *p, double intensity) {
  return LEFT + fraction(p->x, intensity) * (WIDTH - LEFT - RIGHT);
}
static double y_of(const plot_t *p, double rate) {
  return HEIGHT - BOTTOM - fraction(p->y, rate) * (HEIGHT - BOTTOM - TOP);
}

static void include(axis_t *axis, double value) {
  if (!isfinite(value)) return;
  axis->least = (int)fmin(axis->least, floor(log10(value)));
  axis->most = (int)fmax(axis->most, ceil(log10(value)));
}

// Kernels that take next to no time do not stretch the axes.
static void choose_axes(plot_t *p) {
  const kiln_limits_t *limits = &p->e->limits;
  int top = (int)ceil(log10(1.2 * limits->f32_flops));
  p->x = (axis_t){-2, 2};
  p->y = (axis_t){top - 3, top};
  for (size_t i = 0; i < p->e->ranked.count; i++) {
    const kiln_row_t *row = p->e->ranked.items[i];
    if (!is_plotted(row) || kiln_share_of_time(p->e, row) < 0.001) continue;
    include(&p->x, intensity_of(row));
    include(&p->y, rate_of(row));
  }
}

static void print_grid(const plot_t *p) {
  for (int power = p->x.least; power <= p->x.most; power++) {
    double x = x_of(p, pow(10, power));
    kiln_text_printf(p->page,
                     "<path class='grid' d='M%.1f %dV%d'/>"
                     "<text class='soft' x='%.1f' y='%d' text-anchor='middle'>%g</text>\n",
                     x, TOP, HEIGHT - BOTTOM, x, HEIGHT - BOTTOM + 18, pow(10, power));
  }
  for (int power = p->y.least; power <= p->y.most; power++) {
    double y = y_of(p, pow(10, power));
    kiln_text_printf(p->page,
                     "<path class='grid' d='M%d %.1fH%d'/>"
                     "<text class='soft' x='%d' y='%.1f' text-anchor='end'>%s</text>\n",
                     LEFT, y, WIDTH - RIGHT, LEFT - 8, y + 4,
                     kiln_word_amount(p->page->arena, pow(10, power), ""));
  }
  kiln_text_printf(p->page,
                   "<text x='%d' y='%d' text-anchor='middle'>flops per byte</text><text "
                   "transform='translate(16 %d) rotate(-90)' text-anchor='middle'>FLOP/s</text>\n",
                   (LEFT + WIDTH) / 2, HEIGHT - 6, (HEIGHT - BOTTOM) / 2);
}

// The labels are staggered, since two levels may be about as fast.
static void print_level(const plot_t *p, int number) {
  const kiln_level_t *level = &p->e->limits.levels[number];
  double rate = level->bytes_per_second, peak = p->e->limits.f32_flops;
  double first = fmax(pow(10, p->x.least), pow(10, p->y.least) / rate);
  double x = x_of(p, first), y = y_of(p, first * rate);
  double dx = x_of(p, peak / rate) - x, dy = y_of(p, peak) - y, along = 0.1 + 0.12 * number;
  kiln_text_printf(p->page,
                   "<path class='roof' d='M%.1f %.1fl%.1f %.1f'/><text class='soft' "
                   "transform='translate(%.1f %.1f) rotate(%.1f)' y='-4'>%s</text>\n",
                   x, y, dx, dy, x + along * dx, y + along * dy, atan2(dy, dx) * 180 / M_PI,
                   level->name);
}

static void print_peak(const plot_t *p, const char *type, double rate) {
  double fastest = 0, y = y_of(p, rate);
  for (int i = 0; i < KILN_LEVEL_COUNT; i++) {
    fastest = fmax(fastest, p->e->limits.levels[i].bytes_per_second);
  }
  kiln_text_printf(p->page,
                   "<path class='roof %s' d='M%.1f %.1fH%d'/>"
                   "<text class='soft' x='%d' y='%.1f' text-anchor='end'>%s: %s</text>\n",
                   type, x_of(p, rate / fastest), y, WIDTH - RIGHT, WIDTH - RIGHT - 4, y - 5, type,
                   kiln_word_amount(p->page->arena, rate, "FLOP/s"));
}

static void print_point(const plot_t *p, const kiln_row_t *row) {
  double x = x_of(p, intensity_of(row)), y = y_of(p, rate_of(row));
  double radius = 3 + 13 * sqrt(kiln_share_of_time(p->e, row));
  kiln_text_printf(p->page, "<a href='#k%zu'>", row->rank);
  kiln_page_print_tip(p->page, p->e, row);
  kiln_text_printf(p->page, "<circle cx='%.1f' cy='%.1f' r='%.1f'/>", x, y, radius);
  if (row->rank <= NUMBERED) {
    kiln_text_printf(p->page, "<text x='%.1f' y='%.1f' text-anchor='middle'>%zu</text>", x,
                     y + radius + 12, row->rank);
  }
  kiln_text_printf(p->page, "</a>\n");
}

void kiln_page_print_roofline(kiln_text_t *page, const kiln_explanation_t *e) {
  plot_t p = {.page = page, .e = e};
  choose_axes(&p);
  kiln_text_printf(page, "<svg id='plot' width='%d' height='%d' aria-label='Roofline'>\n", WIDTH,
                   HEIGHT);
  print_grid(&p);
  for (int i = 0; i < KILN_LEVEL_COUNT; i++) print_level(&p, i);
  print_peak(&p, "f32", e->limits.f32_flops);
  bool has_f64 = false;
  for (size_t i = 0; i < e->ranked.count; i++) {
    const kiln_row_t *row = e->ranked.items[i];
    if (!is_plotted(row)) continue;
    has_f64 |= row->effort.f32_flops > 1.5 * row->effort.flops;
    print_point(&p, row);
  }
  if (has_f64) print_peak(&p, "f64", e->limits.f32_flops / 2);
  kiln_text_printf(page, "</svg>");
}

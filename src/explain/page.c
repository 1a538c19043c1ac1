#include "explain/page.h"

#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><meta charset='utf-8'>\n"
    "<meta http-equiv='Content-Security-Policy' "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
    "<style>\n"
    ":root { color-scheme: light dark; --ink: #1f2328; --soft: #59636e; --rule: #d8dee4;\n"
    "  --paper: #fff; --hot: #e8590c; --link: #0b5cad; --note: #8a4b00; --mark: #fff3bf }\n"
    "@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --soft: #9ba7b4;\n"
    "  --rule: #343b44; --paper: #14181d; --link: #79b8ff; --note: #f0b464; --mark: #3d3411 } }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
    "  max-width: 1120px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }\n"
    "h2 { margin: 1.6em 0 .3em } p { margin: .3em 0 } a { color: var(--link) }\n"
    ".soft, summary, th { color: var(--soft) } .note { color: var(--note) }\n"
    ".wide { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-size: 14px }\n"
    "th, td { padding: .3em .5em; border-bottom: 1px solid var(--rule); text-align: left;\n"
    "  vertical-align: top; white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    "td:last-child { white-space: normal; min-width: 22em; width: 100% }\n"
    ".number { text-align: right } summary { cursor: pointer } ul { margin: .2em 0 }\n"
    "tr:target { background: var(--mark) } :target { scroll-margin: 30vh }\n"
    "svg { font-size: 12px; display: block } svg text { fill: var(--ink) }\n"
    "#drawing { font-family: ui-monospace, 'DejaVu Sans Mono', monospace }\n"
    "svg .soft { fill: var(--soft) } svg .note { fill: var(--note) }\n"
    ".grid { stroke: var(--rule) } .roof, .edge, .loop { fill: none; stroke: var(--soft) }\n"
    ".roof { stroke-width: 1.5 } .edge { opacity: .7 } .loop, .f64 { stroke-dasharray: 5 4 }\n"
    "marker { fill: var(--soft) } .box { fill: var(--paper); stroke: var(--soft) }\n"
    ".heat { fill: var(--hot) } a:target .box, a:hover .box { stroke: var(--link); stroke-width: 3 "
    "}\n"
    "circle { fill: var(--hot); fill-opacity: .6; stroke: var(--paper) }\n"
    "</style>\n";

const char *kiln_html_escape(kiln_arena_t *arena, const char *text) {
  kiln_text_t escaped = {.arena = arena};
  for (const char *at = text; *at; at++) {
    if (strchr("&<>\"'", *at)) {
      kiln_text_printf(&escaped, "&#%d;", *at);
    } else {
      kiln_text_append(&escaped, at, 1);
    }
  }
  return kiln_text_string(&escaped);
}

void kiln_page_print_tip(kiln_text_t *page, const kiln_explanation_t *e, const kiln_row_t *row) {
  kiln_arena_t *arena = page->arena;
  const kiln_listing_t *listing = row->listing;
  kiln_figures_t figures = kiln_word_figures(arena, e, row);
  kiln_text_printf(page, "<title>%s\n%s\n%s, %s of the time",
                   kiln_html_escape(arena, kiln_listing_title(arena, listing)), listing->form,
                   figures.cells[KILN_FIGURE_TIME], figures.cells[KILN_FIGURE_SHARE]);
  if (row->limit) {
    kiln_text_printf(page, ", %s of the limit (%s)", figures.cells[KILN_FIGURE_OF_LIMIT],
                     row->limit);
  }
  for (size_t i = 0; i < listing->notes.count; i++) {
    kiln_text_printf(page, "\n%s", kiln_html_escape(arena, listing->notes.items[i]));
  }
  kiln_text_printf(page, "</title>");
}

static void print_cells(kiln_text_t *page, const char *tag, const kiln_figures_t *figures) {
  for (int i = 0; i < KILN_FIGURE_COUNT; i++) {
    kiln_text_printf(page, "<%s%s>%s", tag, i < KILN_FIGURE_LIMIT ? " class='number'" : "",
                     kiln_html_escape(page->arena, figures->cells[i]));
  }
}

static void print_ops(kiln_text_t *page, const kiln_listing_t *listing) {
  if (!listing->ops.count) {
    kiln_text_printf(page, "<div class='soft'>%s</div>", listing->form);
    return;
  }
  kiln_text_printf(page, "<details><summary>%s</summary><ul>", listing->form);
  for (size_t i = 0; i < listing->ops.count; i++) {
    kiln_source_t op = listing->ops.items[i];
    kiln_text_printf(page, "<li>%s", kiln_html_escape(page->arena, op.path));
    if (!*op.file) continue;
    kiln_text_printf(page, " <span class='soft'>%s:%d</span>",
                     kiln_html_escape(page->arena, op.file), op.line);
  }
  kiln_text_printf(page, "</ul></details>");
}

static void print_table(kiln_text_t *page, const kiln_explanation_t *e) {
  kiln_text_printf(page, "<table><thead><tr>");
  print_cells(page, "th", &kiln_figure_headings);
  kiln_text_printf(page, "<th>kernel<tbody>\n");
  for (size_t i = 0; i < e->ranked.count; i++) {
    const kiln_row_t *row = e->ranked.items[i];
    kiln_figures_t figures = kiln_word_figures(page->arena, e, row);
    kiln_text_printf(page, "<tr id='k%zu'>", row->rank);
    print_cells(page, "td", &figures);
    kiln_text_printf(page, "<td><a href='#g%zu'>%s</a>", row->rank,
                     kiln_html_escape(page->arena, row->listing->name));
    print_ops(page, row->listing);
    for (size_t j = 0; j < row->listing->notes.count; j++) {
      kiln_text_printf(page, "<div class='note'>%s</div>",
                       kiln_html_escape(page->arena, row->listing->notes.items[j]));
    }
    kiln_text_printf(page, "\n");
  }
  kiln_text_printf(page, "</table>");
}

void kiln_explanation_print_page(kiln_text_t *page, const kiln_explanation_t *e) {
  static const struct {
    const char *id, *title, *caption;
    void (*print)(kiln_text_t *page, const kiln_explanation_t *e);
  } parts[] = {
      {"roofline", "Roofline",
       "Each kernel that does arithmetic, with an area that grows with its time. The lines are "
       "the limits.",
       kiln_page_print_roofline},
      {"kernels", "Kernels", "Slowest first. Figures are for all of a kernel's calls in one run.",
       print_table},
      {"graph", "Fused graph",
       "Each box is a kernel, shaded by its time. Arrows are stored values, and dashes surround "
       "loops and branches.",
       kiln_page_print_graph},
  };
  const char *name = kiln_html_escape(page->arena, e->catalog->name);
  kiln_text_printf(page, "%s<title>%s on Kiln</title>\n<h1>%s</h1>\n<p>%s.<p class='soft'>%s.<p>",
                   head, name, name, kiln_word_runs(page->arena, e),
                   kiln_word_limits(page->arena, e));
  for (size_t i = 0; i < KILN_COUNTOF(parts); i++) {
    kiln_text_printf(page, "%s<a href='#%s'>%s</a>", i ? " &middot; " : "", parts[i].id,
                     parts[i].title);
  }
  for (size_t i = 0; i < KILN_COUNTOF(parts); i++) {
    kiln_text_printf(page, "\n<h2 id='%s'>%s</h2><p class='soft'>%s</p><div class='wide'>\n",
                     parts[i].id, parts[i].title, parts[i].caption);
    parts[i].print(page, e);
    kiln_text_printf(page, "</div>");
  }
  kiln_text_printf(page, "\n</html>\n");
}

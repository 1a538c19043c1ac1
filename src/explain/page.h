// What the parts of the HTML page share. The kernel of rank n is #kN in the table, and #gN in the
// graph.
#ifndef KILN_EXPLAIN_PAGE_H
#define KILN_EXPLAIN_PAGE_H

#include "explain/wording.h"

// Text that stays text, in an element or a quoted attribute. All of a catalog's must go through it.
const char *kiln_html_escape(kiln_arena_t *arena, const char *text);
// The SVG title that shows when the pointer is over a kernel.
void kiln_page_print_tip(kiln_text_t *page, const kiln_explanation_t *e, const kiln_row_t *row);

// Each appends an svg element.
void kiln_page_print_roofline(kiln_text_t *page, const kiln_explanation_t *e);
void kiln_page_print_graph(kiln_text_t *page, const kiln_explanation_t *e);

#endif

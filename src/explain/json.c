// An explanation for programs. The fields are those of python/jax_kiln/explanation.py.
#include <inttypes.h>

#include "explain/explanation.h"

// A catalog's text has no control characters.
static void print_string(kiln_text_t *text, const char *before, const char *string) {
  kiln_text_printf(text, "%s\"", before);
  for (const char *at = string; *at; at++) {
    if (*at == '"' || *at == '\\') kiln_text_append(text, "\\", 1);
    kiln_text_append(text, at, 1);
  }
  kiln_text_append(text, "\"", 1);
}

static void print_place(kiln_text_t *text, kiln_source_t source) {
  print_string(text, ", \"file\": ", source.file);
  kiln_text_printf(text, ", \"line\": %d", source.line);
}

static void print_lists(kiln_text_t *text, const kiln_listing_t *listing) {
  kiln_text_printf(text, ", \"notes\": [");
  for (size_t i = 0; i < listing->notes.count; i++) {
    print_string(text, i ? ", " : "", listing->notes.items[i]);
  }
  kiln_text_printf(text, "], \"ops\": [");
  for (size_t i = 0; i < listing->ops.count; i++) {
    print_string(text, i ? ", {\"name\": " : "{\"name\": ", listing->ops.items[i].path);
    print_place(text, listing->ops.items[i]);
    kiln_text_printf(text, "}");
  }
  kiln_text_printf(text, "]");
}

static void print_kernel(kiln_text_t *text, const kiln_row_t *row) {
  print_string(text, "\n  {\"name\": ", row->listing->name);
  print_place(text, row->listing->source);
  print_string(text, ", \"form\": ", row->listing->form);
  kiln_text_printf(text,
                   ", \"calls\": %" PRId64 ", \"seconds\": %.9f, \"bytes\": %.0f, \"flops\": %.0f",
                   row->calls, row->seconds, row->effort.bytes, row->effort.flops);
  if (row->limit) {
    kiln_text_printf(text, ", \"limit\": \"%s\", \"share_of_limit\": %.5e", row->limit,
                     row->share_of_limit);
  } else {
    kiln_text_printf(text, ", \"limit\": null, \"share_of_limit\": null");
  }
  print_lists(text, row->listing);
  kiln_text_printf(text, "}");
}

void kiln_explanation_print_json(kiln_text_t *text, const kiln_explanation_t *e) {
  print_string(text, "{\"name\": ", e->catalog->name);
  kiln_text_printf(text, ", \"seconds\": %.9f,\n \"limits\": {\"arithmetic\": %.0f", e->run_seconds,
                   e->limits.f32_flops);
  for (int i = 0; i < KILN_LEVEL_COUNT; i++) {
    const kiln_level_t *level = &e->limits.levels[i];
    kiln_text_printf(text, ", \"%s\": %.0f", level->name, level->bytes_per_second);
  }
  kiln_text_printf(text, "},\n \"machine_was_busy\": %s,\n \"kernels\": [",
                   e->limits.was_busy ? "true" : "false");
  for (size_t i = 0; i < e->ranked.count; i++) {
    if (i) kiln_text_printf(text, ",");
    print_kernel(text, e->ranked.items[i]);
  }
  kiln_text_printf(text, "]}\n");
}

#include "explain/wording.h"

#include <inttypes.h>

const kiln_figures_t kiln_figure_headings = {{
#define X(id, heading) heading,
    KILN_FIGURES(X)
#undef X
}};

static const char *word(kiln_arena_t *arena, double amount, const char *const *prefixes,
                        const char *unit) {
  bool is_scaled = false;
  for (; amount >= 999.5 && prefixes[1]; prefixes++, is_scaled = true) amount /= 1000;
  int decimals = !is_scaled || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  return kiln_arena_format(arena, "%.*f%s%s%s", decimals, amount, **prefixes || *unit ? " " : "",
                           *prefixes, unit);
}

const char *kiln_word_seconds(kiln_arena_t *arena, double seconds) {
  return word(arena, 1e9 * seconds, (const char *[]){"n", "u", "m", "", NULL}, "s");
}

const char *kiln_word_amount(kiln_arena_t *arena, double amount, const char *unit) {
  return word(arena, amount, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit);
}

static const char *percent(kiln_arena_t *arena, double share) {
  return kiln_arena_format(arena, "%.*f%%", share < 0.0995, 100 * share);
}

kiln_figures_t kiln_word_figures(kiln_arena_t *arena, const kiln_explanation_t *e,
                                 const kiln_row_t *row) {
  const char *place = kiln_source_place(arena, row->listing->source);
  return (kiln_figures_t){{
      [KILN_FIGURE_RANK] = kiln_arena_format(arena, "%zu", row->rank),
      [KILN_FIGURE_TIME] = kiln_word_seconds(arena, row->seconds),
      [KILN_FIGURE_SHARE] = percent(arena, kiln_share_of_time(e, row)),
      [KILN_FIGURE_CALLS] = kiln_arena_format(arena, "%" PRId64, row->calls),
      [KILN_FIGURE_BYTES] = kiln_word_amount(arena, row->effort.bytes, "B"),
      [KILN_FIGURE_FLOPS] =
          row->effort.flops > 0 ? kiln_word_amount(arena, row->effort.flops, "") : "-",
      [KILN_FIGURE_OF_LIMIT] = row->limit ? percent(arena, row->share_of_limit) : "-",
      [KILN_FIGURE_LIMIT] = row->limit ? row->limit : "-",
      [KILN_FIGURE_SOURCE] = *place ? place : "-",
  }};
}

static const char *counted(kiln_arena_t *arena, int64_t count, const char *noun) {
  return kiln_arena_format(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *kiln_word_runs(kiln_arena_t *arena, const kiln_explanation_t *e) {
  return kiln_arena_format(
      arena, "%s in %s, at best of %s, on %s with %s", kiln_word_seconds(arena, e->run_seconds),
      counted(arena, (int64_t)e->ranked.count, "kernel"), counted(arena, e->run_count, "run"),
      counted(arena, e->options.thread_count, "thread"), kiln_isa_name(e->options.isa));
}

const char *kiln_word_limits(kiln_arena_t *arena, const kiln_explanation_t *e) {
  kiln_text_t text = {.arena = arena};
  kiln_text_printf(&text, "Limits, as measured now: %s in f32",
                   kiln_word_amount(arena, e->limits.f32_flops, "FLOP/s"));
  for (int i = 0; i < KILN_LEVEL_COUNT; i++) {
    const kiln_level_t *level = &e->limits.levels[i];
    kiln_text_printf(&text, ", %s %s", level->name,
                     kiln_word_amount(arena, level->bytes_per_second, "B/s"));
  }
  if (e->limits.was_busy) {
    kiln_text_printf(&text,
                     ".\nThe machine was busy with other work, so times and limits are unreliable");
  }
  return text.data;
}

// `kiln explain`: says where the time of a saved program goes.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/handlers.h"
#include "cli/measure.h"
#include "cli/serving.h"
#include "explain/explanation.h"

enum { HTML, FORMAT, SECONDS, HANDLERS, FLAG_COUNT };
enum { LEAST_RUNS = 3, MOST_RUNS = 1000 };

static const char usage[] =
    "kiln explain PROGRAM [ARGUMENT ...] [--FLAG=VALUE ...]\n\n"
    "Lists the program's kernels, slowest first. It takes the program and its arguments as\n"
    "kiln bench does.";

typedef struct explaining_t {
  kiln_serving_t serving;  // first, so that `work` finds the rest
  kiln_recording_t recording;
  double seconds;
} explaining_t;

// A program that is compiled during a recording gets timed code.
static void compile_and_run(void *argument) {
  explaining_t *x = argument;
  kiln_serving_prepare(&x->serving);
  double deadline = kiln_seconds_now() + x->seconds;
  for (int i = 0; i < MOST_RUNS && (i < LEAST_RUNS || kiln_seconds_now() < deadline); i++) {
    kiln_serving_check(&x->serving, kiln_serving_run(&x->serving));
  }
}

static void write_page(kiln_arena_t *arena, const char *path, const kiln_explanation_t *e) {
  kiln_text_t page = {.arena = arena};
  kiln_explanation_print_page(&page, e);
  FILE *file = fopen(path, "wbe");
  bool is_written = file && fwrite(page.data, 1, page.size, file) == page.size;
  if ((file && fclose(file) != 0) || !is_written) {
    kiln_arena_fail(arena, KILN_UNKNOWN, "cannot write %s: %s", path, strerror(errno));
  }
}

static void work(kiln_serving_t *s) {
  explaining_t *x = (explaining_t *)s;
  int is_json;
  kiln_serving_check(s, kiln_flag_word(&s->flags[FORMAT], "table,json", &is_json));
  kiln_serving_check(s, kiln_flag_real(&s->flags[SECONDS], &x->seconds));
  if (x->seconds <= 0) {
    kiln_serving_check(s, kiln_flag_error(&s->flags[SECONDS], "a positive number"));
  }
  kiln_register_handlers(&s->arena, &s->flags[HANDLERS]);
  kiln_serving_check(s, kiln_recording_start(false));
  kiln_status_t status = kiln_arena_run(&s->arena, compile_and_run, x);
  x->recording = kiln_recording_stop();
  kiln_serving_check(s, status);

  const kiln_explanation_t *explanation = kiln_explain(&s->arena, &x->recording);
  kiln_text_t text = {.arena = &s->arena};
  (is_json ? kiln_explanation_print_json : kiln_explanation_print_table)(&text, explanation);
  fputs(text.data, stdout);
  if (s->flags[HTML].value) write_page(&s->arena, s->flags[HTML].value, explanation);
}

kiln_status_t kiln_command_explain(int argc, char **argv) {
  kiln_flag_t flags[FLAG_COUNT] = {
      [HTML] = {"html", .help = "a file for a page with the fused graph and a roofline plot"},
      [FORMAT] = {"format", .value = "table", .help = "what to print: table or json"},
      [SECONDS] = {"seconds", .value = "0.5", .help = "how long to run it, from 3 to 1000 times"},
      [HANDLERS] = KILN_HANDLERS_FLAG};
  explaining_t x = {.serving = {usage, flags, FLAG_COUNT, .invents_arguments = true, .work = work}};
  kiln_status_t status = kiln_serve(&x.serving, argc, argv);
  kiln_recording_deinit(&x.recording);
  return status;
}

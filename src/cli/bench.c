// `kiln bench`: times a saved program, from loading its file to its runs.
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/handlers.h"
#include "cli/measure.h"
#include "cli/serving.h"
#include "runtime/pool.h"

enum { SECONDS, RUNS, HANDLERS, FLAG_COUNT };

static const char usage[] =
    "kiln bench PROGRAM [ARGUMENT ...] [--FLAG=VALUE ...]\n\n"
    "The program is what jax.export serialized, or StableHLO bytecode. An argument is a .npy "
    "file,\n"
    "or a shape such as 32x784 or scalar, which gets random values from 0 to 1. A program without\n"
    "symbolic sizes needs no arguments.";

static void print_arrays(const char *role, size_t count, const kiln_array_info_t *arrays) {
  enum { MOST_LISTED = 8 };
  printf("%-10s", role);
  for (size_t i = 0; i < count && i < MOST_LISTED; i++) printf(" %s", arrays[i].text);
  if (count > MOST_LISTED) printf(" and %zu more", count - MOST_LISTED);
  putchar('\n');
}

static void print_time(const char *label, double seconds) {
  bool is_short = seconds < 1e-3;
  printf("%-10s %.3f %s\n", label, seconds * (is_short ? 1e6 : 1e3), is_short ? "us" : "ms");
}

static void work(kiln_serving_t *s) {
  kiln_repeats_t repeats = {0};
  kiln_serving_check(s, kiln_flag_integer(&s->flags[RUNS], 0, INT32_MAX, &repeats.iterations));
  kiln_serving_check(s, kiln_flag_real(&s->flags[SECONDS], &repeats.seconds));
  if (repeats.seconds <= 0) {
    kiln_serving_check(s, kiln_flag_error(&s->flags[SECONDS], "a positive number"));
  }
  kiln_register_handlers(&s->arena, &s->flags[HANDLERS]);
  kiln_serving_prepare(s);
  double start = kiln_seconds_now();
  kiln_serving_check(s, kiln_serving_run(s));
  double first_seconds = kiln_seconds_now() - start;
  kiln_timing_t timing;
  kiln_serving_check(s, kiln_measure(kiln_serving_run, s, repeats, &timing));

  const kiln_model_info_t *info = kiln_compiled_info(s->compiled);
  printf("%-10s %s\n", "Program", info->name);
  print_arrays("Arguments", info->argument_count, info->arguments);
  print_arrays("Results", info->result_count, info->results);
  printf("%-10s %d\n", "Threads", kiln_pool_threads());
  print_time("Load", s->load_seconds);
  print_time("Compile", s->compile_seconds);
  print_time("First run", first_seconds);
  printf("%-10s %" PRId64 "\n", "Later runs", timing.runs);
  print_time("Best", timing.best_seconds);
  print_time("Mean", timing.mean_seconds);
}

kiln_status_t kiln_command_bench(int argc, char **argv) {
  kiln_flag_t flags[FLAG_COUNT] = {
      [SECONDS] = {"seconds", .value = "1", .help = "how long to keep running it"},
      [RUNS] = {"runs", .value = "0", .help = "how often to run it; with 0, --seconds decides"},
      [HANDLERS] = KILN_HANDLERS_FLAG};
  return kiln_serve(
      &(kiln_serving_t){usage, flags, FLAG_COUNT, .invents_arguments = true, .work = work}, argc,
      argv);
}

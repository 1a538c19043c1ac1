#include "support/random_graph/property.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/table.h"
#include "graph/text.h"
#include "graph/verify.h"
#include "passes/rebuild.h"
#include "reference/evaluate.h"
#include "runtime/float_mode.h"
#include "support/test.h"

// After this long, a program counts as hung.
enum { PATIENCE_SECONDS = 300 };

void *const *kiln_reference_results(kiln_arena_t *arena, const kiln_example_t *program,
                                    const kiln_graph_t *graph) {
  const kiln_value_list_t *values = &kiln_graph_entry(graph)->results;
  void **results = KILN_NEW(arena, void *, values->count);
  for (size_t i = 0; i < values->count; i++) {
    results[i] = KILN_NEW(arena, char, (size_t)kiln_type_bytes(values->items[i]->type));
  }
  kiln_float_mode_t mode = kiln_float_mode_set(kiln_float_mode_standard(true));
  kiln_evaluate_graph(arena, graph, program->parameters, results);
  kiln_float_mode_set(mode);
  return results;
}

static bool agree(kiln_dtype_t dtype, kiln_bound_t facts, uint64_t x, uint64_t y) {
  if (x == y || !kiln_is_float(dtype)) return x == y;
  double a = kiln_bits_to_double(dtype, x), b = kiln_bits_to_double(dtype, y);
  if ((isnan(a) && isnan(b)) || isinf(facts.error)) return true;
  return (facts.has_loose_zeros || facts.error > 0) && fabs(a - b) <= facts.error;
}

static const char *show(kiln_arena_t *arena, kiln_dtype_t dtype, uint64_t bits) {
  if (kiln_is_float(dtype))
    return kiln_arena_format(arena, "%.17g", kiln_bits_to_double(dtype, bits));
  return kiln_arena_format(arena, "%" PRId64, kiln_bits_to_int(dtype, bits));
}

void kiln_compare_results(kiln_arena_t *arena, const kiln_example_t *program, const char *label,
                          void *const *actual, void *const *expected) {
  const kiln_value_list_t *values = &kiln_graph_entry(program->graph)->results;
  for (size_t i = 0; i < values->count; i++) {
    kiln_type_t type = values->items[i]->type;
    kiln_dtype_t part = kiln_dtype_part(type.dtype);
    // Bits that an element leaves unused must be zero.
    kiln_dtype_t stored = kiln_dtype_integer(false, 8 * kiln_dtype_bytes(part));
    for (int64_t at = 0; at < kiln_type_bytes(type); at += kiln_dtype_bytes(part)) {
      uint64_t x = kiln_bits_load(stored, (char *)actual[i] + at),
               y = kiln_bits_load(stored, (char *)expected[i] + at);
      if (agree(part, program->result_facts[i], x, y)) continue;
      kiln_arena_fail(arena, KILN_INTERNAL,
                      "%s: element %" PRId64 " of result %zu is %s (0x%" PRIx64
                      "), expected %s within %g",
                      label, at / kiln_dtype_bytes(type.dtype), i, show(arena, part, x), x,
                      show(arena, part, y), program->result_facts[i].error);
    }
  }
}

typedef struct trial_t {
  kiln_property_t property;
  kiln_recipe_t recipe;
  bool is_loud;
  kiln_arena_t arena;
} trial_t;

static void print_program(trial_t *trial, const kiln_graph_t *graph) {
  const kiln_recipe_t *recipe = &trial->recipe;
  kiln_text_t text = {.arena = &trial->arena};
  kiln_graph_print(&text, graph);
  fprintf(stderr,
          "%sTo repeat it, with any KILN_GRAPH_KINDS as now:\nKILN_GRAPH_SHRINK=0 "
          "KILN_GRAPH_COUNT=1 KILN_GRAPH_SEED=%" PRIu64 " KILN_GRAPH_RECIPE=%x,%" PRIx64 ",%" PRIx64
          ",%x,%x\n",
          kiln_text_string(&text), recipe->seed, recipe->step_count, recipe->cut_steps,
          recipe->dropped_results, recipe->never_donates, recipe->is_native);
}

static void run_trial(void *argument) {
  trial_t *trial = argument;
  kiln_example_t program = kiln_random_program(&trial->arena, &trial->recipe);
  if (trial->recipe.dropped_results || trial->recipe.cut_steps) {
    program.graph = kiln_rebuild_graph(program.graph, NULL, NULL);
  }
  if (trial->is_loud) print_program(trial, program.graph);
  kiln_graph_verify(program.graph);
  trial->property(&trial->arena, &program);
}

static bool passes_here(kiln_property_t property, kiln_recipe_t recipe, bool is_loud) {
  trial_t trial = {.property = property, .recipe = recipe, .is_loud = is_loud};
  kiln_arena_init(&trial.arena);
  kiln_status_t status = kiln_arena_run(&trial.arena, run_trial, &trial);
  kiln_arena_deinit(&trial.arena);
  bool passes = !status;
  if (status && is_loud) fprintf(stderr, "%s\n", kiln_status_message(status));
  kiln_status_free(status);
  return passes;
}

// In a child process, so that a crash or a hang can be shrunk too.
static bool passes(kiln_property_t property, kiln_recipe_t recipe, bool is_loud) {
  static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  fflush(NULL);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    for (size_t i = 0; i < KILN_COUNTOF(crashes); i++) signal(crashes[i], SIG_DFL);
    if (!is_loud) close(STDERR_FILENO);
    alarm(PATIENCE_SECONDS);
    _exit(passes_here(property, recipe, is_loud) ? 0 : 1);
  }
  int status = 0;
  assert_int_equal(waitpid(child, &status, 0), child);
  if (is_loud && WIFSIGNALED(status)) fprintf(stderr, "ended by signal %d\n", WTERMSIG(status));
  return status == 0;
}

static kiln_recipe_t shrink(kiln_property_t property, kiln_recipe_t failing) {
  kiln_recipe_t smaller = failing;
  for (smaller.step_count = 1; smaller.step_count < failing.step_count; smaller.step_count++) {
    if (!passes(property, smaller, false)) failing = smaller;
  }
  for (int bit = 0; bit < 64; bit++) {
    smaller = failing;
    smaller.dropped_results |= UINT64_C(1) << bit;
    if (!passes(property, smaller, false)) failing = smaller;
  }
  for (int step = failing.step_count; step-- > 0;) {
    smaller = failing;
    smaller.cut_steps |= UINT64_C(1) << step;
    if (!passes(property, smaller, false)) failing = smaller;
  }
  smaller = failing;
  smaller.never_donates = true;
  return passes(property, smaller, false) ? failing : smaller;
}

static uint64_t next_field(char **text) { return strtoull(*text + (**text == ','), text, 16); }

static kiln_recipe_t recipe_for(uint64_t seed) {
  int64_t most_steps =
      kiln_max(1, kiln_min(kiln_test_setting("KILN_GRAPH_STEPS", 16), KILN_RECIPE_MAX_STEPS));
  kiln_recipe_t recipe = {.seed = seed,
                          .step_count = 1 + (int)(kiln_hash_mix(seed, 1) % (uint64_t)most_steps),
                          .kinds = getenv("KILN_GRAPH_KINDS"),
                          .is_native = kiln_test_setting("KILN_GRAPH_NATIVE", seed % 4 != 0) != 0};
  char *text = getenv("KILN_GRAPH_RECIPE");
  if (text) {
    recipe.step_count = (int)next_field(&text);
    recipe.cut_steps = next_field(&text);
    recipe.dropped_results = next_field(&text);
    recipe.never_donates = next_field(&text);
    recipe.is_native = next_field(&text);
  }
  return recipe;
}

void kiln_check_random_programs(kiln_property_t property, int64_t default_count) {
  int64_t first = kiln_test_setting("KILN_GRAPH_SEED", 1);
  if (kiln_test_is_brief()) default_count = kiln_divide_up(default_count, 5);
  int64_t count = kiln_test_setting("KILN_GRAPH_COUNT", default_count);
  bool shrinks = kiln_test_setting("KILN_GRAPH_SHRINK", 1);
  for (int64_t seed = first; seed < first + count; seed++) {
    kiln_recipe_t recipe = recipe_for((uint64_t)seed);
    if (shrinks ? passes(property, recipe, false) : passes_here(property, recipe, count == 1))
      continue;
    if (shrinks) passes(property, shrink(property, recipe), true);
    fail_msg("seed %" PRId64 " fails", seed);
  }
}

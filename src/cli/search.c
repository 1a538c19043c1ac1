// Problems are settled one at a time, with the others held at their best so far. Candidates run in
// the order of the cost model's estimates until time is short; then the fastest few meet in a final
// of alternating rounds, so that a noisy moment does not pick the winner.
#include "cli/search.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/measure.h"
#include "cli/progress.h"
#include "cli/trial.h"
#include "graph/text.h"
#include "tune/winners.h"

enum { FASTEST_IN_FINAL = 3, MAX_FINALISTS = FASTEST_IN_FINAL + 2, FINAL_ROUNDS = 7 };
static const double final_share = 0.3;     // of a problem's time
static const double library_share = 0.25;  // of a program's time
static const double least_gain = 1.02;     // below which the cost model's choice stays
static const double hopeless_ratio = 1.5;  // to the best, at which one run is enough
static const double shortest_timing = 1e-3, longest_timing = 0.03;

typedef struct entrant_t {
  kiln_candidate_t candidate;
  size_t position;  // in the planner's list
  double seconds;   // infinite until it has run
} entrant_t;

typedef struct problem_t {
  const char *name;
  size_t count;
  entrant_t *entrants;  // the cost model's choice first
  const entrant_t *chosen;
  bool is_met, is_settled;  // the first: in the latest compilation
} problem_t;

typedef struct search_t {
  kiln_chooser_t chooser;
  kiln_arena_t arena;
  const kiln_graph_t *const *programs;
  size_t program_count;
  bool must_store;
  double start, seconds;
  kiln_options_t options;
  const char *database;  // null if winners cannot be stored
  KILN_LIST(problem_t *) problems;
  kiln_text_t program;  // the one at hand; each compilation parses it into an arena of its own
  kiln_trial_t *trial;
  kiln_executable_t *executables[MAX_FINALISTS];
} search_t;

static void require(search_t *s, kiln_status_t status) {
  if (status) kiln_arena_unwind(&s->arena, status);
}

static int by_estimate(const void *first, const void *second) {
  const entrant_t *a = first, *b = second;
  if (a->candidate.cycles == b->candidate.cycles) return a->position < b->position ? -1 : 1;
  return a->candidate.cycles < b->candidate.cycles ? -1 : 1;
}

static problem_t *find_problem(search_t *s, const char *name, const kiln_candidate_t *candidates,
                               size_t count) {
  for (size_t i = 0; i < s->problems.count; i++) {
    if (strcmp(s->problems.items[i]->name, name) == 0) return s->problems.items[i];
  }
  entrant_t *entrants = KILN_NEW(&s->arena, entrant_t, count);
  for (size_t i = 0; i < count; i++) entrants[i] = (entrant_t){candidates[i], i, INFINITY};
  qsort(entrants, count, sizeof *entrants, by_estimate);
  problem_t *problem = KILN_NEW(&s->arena, problem_t, 1);
  *problem = (problem_t){.name = kiln_arena_format(&s->arena, "%s", name),
                         .count = count,
                         .entrants = entrants,
                         .chosen = entrants,
                         .is_settled = count == 1};
  KILN_PUSH(&s->arena, &s->problems, problem);
  return problem;
}

static size_t choose(kiln_chooser_t *chooser, const char *name, const kiln_candidate_t *candidates,
                     size_t count) {
  problem_t *problem = find_problem((search_t *)chooser, name, candidates, count);
  problem->is_met = true;
  return kiln_choose_among(problem->chosen->candidate.parameters, candidates, count);
}

typedef struct compilation_t {
  search_t *search;
  kiln_arena_t arena;
  kiln_graph_t *graph;
} compilation_t;

static void parse(void *argument) {
  compilation_t *c = argument;
  c->graph = kiln_graph_parse(&c->arena, c->search->program.data, c->search->program.size);
}

// Compiles the present choices, in place of what the slot held.
static const kiln_executable_t *compile(search_t *s, size_t slot) {
  kiln_executable_release(s->executables[slot]);
  s->executables[slot] = NULL;
  for (size_t i = 0; i < s->problems.count; i++) s->problems.items[i]->is_met = false;
  compilation_t c = {.search = s};
  kiln_arena_init(&c.arena);
  kiln_status_t status = kiln_arena_run(&c.arena, parse, &c);
  if (!status) status = kiln_compile_graph(c.graph, &s->options, &s->executables[slot]);
  kiln_arena_deinit(&c.arena);
  require(s, status);
  return s->executables[slot];
}

static void show_progress(const search_t *s, const problem_t *problem) {
  kiln_progress_show((kiln_seconds_now() - s->start) / s->seconds, problem->name);
}

static double timing_length(double seconds) {
  return fmin(fmax(seconds, shortest_timing), longest_timing);
}

// Returns how many ran.
static size_t run_heats(search_t *s, problem_t *problem, double deadline) {
  double best = INFINITY;
  size_t count = 0;
  do {
    show_progress(s, problem);
    entrant_t *entrant = &problem->entrants[count];
    problem->chosen = entrant;
    const kiln_executable_t *variant = compile(s, 0);
    require(s, kiln_trial_verify(s->trial, variant, &entrant->seconds));
    // A short first run says little: its code and data are cold.
    if (entrant->seconds < fmax(hopeless_ratio * best, shortest_timing)) {
      double share = (deadline - kiln_seconds_now()) / (double)(problem->count - count);
      require(s, kiln_trial_time(s->trial, variant, timing_length(share / 2), &entrant->seconds));
    }
    best = fmin(best, entrant->seconds);
  } while (++count < problem->count && kiln_seconds_now() < deadline);
  return count;
}

// The cost model's choice, the winner of an earlier search, and the fastest of the others.
static size_t pick_finalists(const search_t *s, const problem_t *problem, entrant_t **out) {
  const int32_t *stored = kiln_winners_find(s->options.isa, problem->name);
  size_t count = 0;
  for (entrant_t *e = problem->entrants; e < problem->entrants + problem->count && count < 2; e++) {
    bool is_stored =
        stored && memcmp(stored, e->candidate.parameters, sizeof e->candidate.parameters) == 0;
    if (count > 0 && !is_stored) continue;
    e->seconds = INFINITY;
    out[count++] = e;
  }
  for (int i = 0; i < FASTEST_IN_FINAL; i++) {
    entrant_t *fastest = problem->entrants;
    for (entrant_t *e = problem->entrants; e < problem->entrants + problem->count; e++) {
      if (e->seconds < fastest->seconds) fastest = e;
    }
    if (isinf(fastest->seconds)) break;
    fastest->seconds = INFINITY;
    out[count++] = fastest;
  }
  return count;
}

static const entrant_t *run_final(search_t *s, problem_t *problem, double deadline) {
  entrant_t *finalists[MAX_FINALISTS];
  size_t count = pick_finalists(s, problem, finalists);
  for (size_t i = 0; i < count; i++) {
    problem->chosen = finalists[i];
    compile(s, i);
  }
  double length = timing_length((deadline - kiln_seconds_now()) / (double)(count * FINAL_ROUNDS));
  for (int round = 0; round < FINAL_ROUNDS && (!round || kiln_seconds_now() < deadline); round++) {
    show_progress(s, problem);
    for (size_t i = 0; i < count; i++) {
      double seconds;
      require(s, kiln_trial_time(s->trial, s->executables[i], length, &seconds));
      finalists[i]->seconds = fmin(finalists[i]->seconds, seconds);
    }
  }
  const entrant_t *untuned = problem->entrants, *winner = untuned;
  for (size_t i = 1; i < count; i++) {
    if (finalists[i]->seconds < winner->seconds) winner = finalists[i];
  }
  return winner->seconds * least_gain < untuned->seconds ? winner : untuned;
}

static void handle_store_failure(search_t *s, kiln_status_t status) {
  if (s->must_store) require(s, status);
  if (status) s->database = NULL;
  kiln_winners_warn(status);
}

static void settle(search_t *s, problem_t *problem, double deadline) {
  size_t tried = run_heats(s, problem, deadline - final_share * (deadline - kiln_seconds_now()));
  // With no rival there is no winner, and an earlier search's stays.
  problem->chosen = tried > 1 ? run_final(s, problem, deadline) : problem->entrants;
  problem->is_settled = true;
  kiln_winner_t winner = {.isa = s->options.isa,
                          .problem = problem->name,
                          .seconds = problem->chosen->seconds,
                          .untuned_seconds = problem->entrants->seconds,
                          .thread_count = s->options.thread_count};
  memcpy(winner.parameters, problem->chosen->candidate.parameters, sizeof winner.parameters);
  kiln_progress_hide();
  printf("%s: untuned %.4g ms, tuned %.4g ms, %.2fx (tried %zu of %zu)\n", problem->name,
         1e3 * winner.untuned_seconds, 1e3 * winner.seconds,
         winner.untuned_seconds / winner.seconds, tried, problem->count);
  fflush(stdout);
  if (tried == 1) return;
  require(s, kiln_winners_add(winner));
  if (s->database) handle_store_failure(s, kiln_database_write(s->database, &winner, 1));
}

// A choice can bring up further problems, as a convolution does that becomes a product.
static void settle_all(search_t *s, double deadline) {
  for (;;) {
    const kiln_executable_t *best = compile(s, 0);
    problem_t *next = NULL;
    int open_count = 0;
    for (size_t i = 0; i < s->problems.count; i++) {
      problem_t *problem = s->problems.items[i];
      if (problem->is_met && !problem->is_settled && open_count++ == 0) next = problem;
    }
    if (!next) return;
    if (!s->trial) require(s, kiln_trial_create(best, s->options.gpu, &s->trial));
    double now = kiln_seconds_now();
    settle(s, next, now + (deadline - now) / open_count);
  }
}

// On a GPU, Kiln's kernels first compete among themselves, so that a library meets their best.
static void search_program(search_t *s, const kiln_graph_t *graph, double deadline) {
  s->program.size = 0;
  kiln_graph_print(&s->program, graph);
  kiln_trial_destroy(s->trial);
  s->trial = NULL;
  kiln_library_use_t use = s->options.gpu_libraries;
  if (s->options.gpu && use != KILN_USE_OFF) {
    s->options.gpu_libraries = KILN_USE_OFF;
    settle_all(s, deadline - library_share * (deadline - kiln_seconds_now()));
    s->options.gpu_libraries = use;
  }
  settle_all(s, deadline);
}

static void open_database(search_t *s) {
  bool is_named;
  s->database = kiln_database_path(&s->arena, &is_named);
  if (s->database) {
    handle_store_failure(s, kiln_database_write(s->database, NULL, 0));
  } else if (!is_named) {
    handle_store_failure(s, kiln_errorf(KILN_FAILED_PRECONDITION,
                                        "there is no folder for the tuning database; set HOME, "
                                        "XDG_CACHE_HOME or KILN_TUNING_DB"));
  }
}

static void search(void *argument) {
  search_t *s = argument;
  s->options.chooser = &s->chooser;
  s->options.dump_folder = NULL;
  open_database(s);
  s->start = kiln_seconds_now();
  size_t done = 0;
  for (double now = s->start; done < s->program_count && now < s->start + s->seconds; done++) {
    double share = (s->start + s->seconds - now) / (double)(s->program_count - done);
    search_program(s, s->programs[done], now + share);
    now = kiln_seconds_now();
  }
  if (done < s->program_count) {
    printf("Time ran out with %zu of %zu shapes left.\n", s->program_count - done,
           s->program_count);
  }
  bool has_choices = false;
  for (size_t i = 0; i < s->problems.count; i++) has_choices |= s->problems.items[i]->count > 1;
  if (!has_choices) {
    puts("There is nothing to tune: Kiln has only one way to compute this.");
  } else if (s->database) {
    printf("The winners are in %s.\n", s->database);
  }
}

kiln_status_t kiln_search(const kiln_graph_t *const *programs, size_t count,
                          const kiln_options_t *options, double seconds, bool must_store) {
  search_t s = {.chooser = {choose},
                .programs = programs,
                .program_count = count,
                .must_store = must_store,
                .seconds = seconds,
                .options = *options,
                .program.arena = &s.arena};
  kiln_arena_init(&s.arena);
  kiln_status_t status = kiln_arena_run(&s.arena, search, &s);
  kiln_progress_hide();
  for (size_t i = 0; i < MAX_FINALISTS; i++) kiln_executable_release(s.executables[i]);
  kiln_trial_destroy(s.trial);
  kiln_arena_deinit(&s.arena);
  return status;
}

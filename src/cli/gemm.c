// `kiln gemm`: verifies and times matrix products, with the flags of the CUTLASS profiler.
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/device/flag.h"
#include "cli/gemm/report.h"
#include "cli/gemm/verify.h"
#include "explain/limits.h"
#include "gpu/device.h"
#include "runtime/memory.h"
#include "runtime/pool.h"

enum { ROUNDS = 5, MOST_ITERATIONS = 1000000000 };

enum {
  SHAPES = KILN_PROBLEM_FLAG_COUNT,
  DEVICE,
  PROVIDERS,
  OPERATION,
  VERIFIES,
  PROFILES,
  WARMUPS,
  ITERATIONS,
  DURATION,
  SEED,
  FORMAT,
  OUTPUT,
  APPENDS,
  TAGS,
  FLAG_COUNT
};

static const kiln_flag_t own_flags[FLAG_COUNT] = {
    [SHAPES] = {"shapes", .help = "a file, each line of which overrides the flags above"},
    KILN_DEVICE_FLAG,
    {"providers", .value = "kiln",
     .help = "some of kiln,openblas,onednn,mkl,libxsmm, or on cuda of kiln,cublas; or all"},
    {"operation", .value = "gemm", .help = "the only one"},
    {"verification-enabled", .value = "true", .help = "check each provider's results"},
    {"profiling-enabled", .value = "true", .help = "time each provider"},
    {"warmup-iterations", .value = "1", .help = "runs that are not timed"},
    {"profiling-iterations", .value = "0", .help = "timed runs; 0 goes by the duration"},
    {"profiling-duration", .value = "100", .help = "milliseconds for each problem and provider"},
    {"seed", .value = "1", .help = "of the operands' values"},
    {"format", .value = "table", .help = "what to print: table or csv"},
    {"output", .help = "with the table, write OUTPUT.gemm.csv"},
    {"append", .value = "false", .help = "add to that file"},
    {"tags", .value = "", .help = "leading columns for the CSV, as column:value,..."},
};

typedef struct profiler_t {
  kiln_arena_t arena;
  kiln_flag_t flags[FLAG_COUNT];
  kiln_options_t options;
  kiln_gemm_problems_t problems;
  const char *csv_path;
  bool verifies, profiles, prints_csv, appends;
  int64_t seed;
  kiln_repeats_t repeats;
  kiln_gemm_report_t report;
  size_t failure_count;
} profiler_t;

// One problem, with all the providers on the same memory.
typedef struct trial_t {
  kiln_provider_call_t shared, calls[KILN_MAX_PROVIDERS];
  kiln_gemm_result_t results[KILN_MAX_PROVIDERS];
} trial_t;

static kiln_status_t read_switch(const kiln_flag_t *flag, const char *words, bool *out_is_on) {
  int position;
  KILN_TRY(kiln_flag_word(flag, words, &position));
  *out_is_on = position % 2;
  return KILN_OK;
}

static kiln_status_t read_settings(profiler_t *p) {
  static const char booleans[] = "false,true,0,1";
  const kiln_flag_t *flags = p->flags;
  int operation;
  int64_t milliseconds;
  KILN_TRY(kiln_flag_word(&flags[OPERATION], "gemm,Gemm", &operation));
  KILN_TRY(read_switch(&flags[VERIFIES], booleans, &p->verifies));
  KILN_TRY(read_switch(&flags[PROFILES], booleans, &p->profiles));
  KILN_TRY(read_switch(&flags[APPENDS], booleans, &p->appends));
  KILN_TRY(read_switch(&flags[FORMAT], "table,csv", &p->prints_csv));
  KILN_TRY(kiln_flag_integer(&flags[WARMUPS], 0, MOST_ITERATIONS, &p->repeats.warmups));
  KILN_TRY(kiln_flag_integer(&flags[ITERATIONS], 0, MOST_ITERATIONS, &p->repeats.iterations));
  KILN_TRY(kiln_flag_integer(&flags[DURATION], 0, 3600000, &milliseconds));
  p->repeats.seconds = 1e-3 * (double)milliseconds;
  p->report.tags = flags[TAGS].value;
  if (p->prints_csv && flags[OUTPUT].value)
    return kiln_flag_error(&flags[FORMAT], "table, with --output");
  return kiln_flag_integer(&flags[SEED], 0, INT64_MAX, &p->seed);
}

static void add_provider(profiler_t *p, const kiln_gemm_provider_t *provider) {
  kiln_gemm_report_t *r = &p->report;
  for (size_t i = 0; i < r->provider_count; i++) {
    if (r->providers[i] == provider) return;
  }
  kiln_status_t status = provider->load ? provider->load(r->thread_count) : KILN_OK;
  if (status) {
    fprintf(stderr, "kiln: leaving out %s: %s\n", provider->name, kiln_status_message(status));
  } else {
    r->providers[r->provider_count++] = provider;
  }
  kiln_status_free(status);
}

static void load_providers(profiler_t *p) {
  static const kiln_gemm_provider_t *const on_cpu[KILN_MAX_PROVIDERS] = {
      &kiln_gemm_by_kiln, &kiln_gemm_by_openblas, &kiln_gemm_by_onednn, &kiln_gemm_by_mkl,
      &kiln_gemm_by_libxsmm};
  static const kiln_gemm_provider_t *const on_cuda[KILN_MAX_PROVIDERS] = {&kiln_gemm_by_kiln_on_gpu,
                                                                          &kiln_gemm_by_cublas};
  static const kiln_gemm_provider_t *const on_opencl[KILN_MAX_PROVIDERS] = {
      &kiln_gemm_by_kiln_on_gpu};
  const kiln_gpu_t *gpu = p->options.gpu;
  const kiln_gemm_provider_t *const *known = on_cpu;
  if (gpu) known = gpu->driver == &kiln_cuda_driver ? on_cuda : on_opencl;
  // Idle threads still spin from one run to the next, but not for long after the last.
  setenv("OPENBLAS_THREAD_TIMEOUT", "23", 0);
  setenv("KMP_BLOCKTIME", "3", 0);
  char *rest = kiln_arena_format(&p->arena, "%s", p->flags[PROVIDERS].value);
  for (const char *name; (name = strsep(&rest, ","));) {
    bool is_known = false;
    for (size_t i = 0; i < KILN_MAX_PROVIDERS && known[i]; i++) {
      if (strcmp(name, "all") != 0 && strcmp(name, known[i]->name) != 0) continue;
      add_provider(p, known[i]);
      is_known = true;
    }
    if (is_known) continue;
    kiln_arena_unwind(&p->arena, kiln_flag_error(&p->flags[PROVIDERS], own_flags[PROVIDERS].help));
  }
  if (!p->report.provider_count) {
    kiln_arena_fail(&p->arena, KILN_UNAVAILABLE, "none of the providers is present");
  }
}

static void set_up(void *argument) {
  profiler_t *p = argument;
  p->problems = kiln_gemm_list_problems(&p->arena, p->flags, p->flags[SHAPES].value);
  load_providers(p);
  const char *output = p->flags[OUTPUT].value;
  if (!output) return;
  size_t length = strlen(output);
  if (length > 4 && strcmp(output + length - 4, ".csv") == 0) length -= 4;
  p->csv_path = kiln_arena_format(&p->arena, "%.*s.gemm.csv", (int)length, output);
}

static kiln_status_t prepare(const profiler_t *p, trial_t *t) {
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    KILN_TRY(
        kiln_memory_allocate(kiln_problem_bytes(t->shared.problem, i), &t->shared.operands[i]));
  }
  for (size_t i = 0; i < p->report.provider_count; i++) {
    const kiln_gemm_provider_t *provider = p->report.providers[i];
    t->calls[i] = t->shared;
    kiln_status_t status = provider->prepare(&t->calls[i]);
    if (!status) t->results[i].disposition = KILN_NOT_VERIFIED;
    if (status && (!provider->load || kiln_status_code(status) != KILN_UNIMPLEMENTED)) {
      return status;
    }
    kiln_status_free(status);
  }
  return KILN_OK;
}

static bool is_runnable(kiln_gemm_result_t result) {
  return result.disposition == KILN_NOT_VERIFIED || result.disposition == KILN_PASSED;
}

static kiln_status_t verify(profiler_t *p, trial_t *t, kiln_gemm_data_t data) {
  for (size_t i = 0; i < p->report.provider_count; i++) {
    if (!is_runnable(t->results[i])) continue;
    kiln_status_t status = kiln_gemm_verify(p->report.providers[i], &t->calls[i], data);
    t->results[i].disposition = status ? KILN_INCORRECT : KILN_PASSED;
    if (!status) continue;
    if (kiln_status_code(status) != KILN_INTERNAL) return status;
    fprintf(stderr, "kiln: %s is wrong in problem %zu: %s\n", p->report.providers[i]->name,
            p->report.problem_count + 1, kiln_status_message(status));
    kiln_status_free(status);
    p->failure_count++;
  }
  return KILN_OK;
}

// Providers take turns, so that a slow spell of the machine does not fall on one alone.
static kiln_status_t time_round(const profiler_t *p, trial_t *t, int round) {
  kiln_repeats_t repeats = {round ? 0 : p->repeats.warmups,
                            (p->repeats.iterations + ROUNDS - 1 - round) / ROUNDS,
                            p->repeats.seconds / ROUNDS};
  if (p->repeats.iterations && !repeats.iterations) return KILN_OK;
  for (size_t i = 0; i < p->report.provider_count; i++) {
    if (!is_runnable(t->results[i])) continue;
    if (p->report.provider_count > 1 && p->report.thread_count > 1) kiln_await_idle_threads();
    kiln_timing_t timing;
    const kiln_gemm_provider_t *provider = p->report.providers[i];
    if (provider->rerun && !round && !p->verifies) KILN_TRY(provider->run(&t->calls[i]));
    KILN_TRY(kiln_measure(provider->rerun ? provider->rerun : provider->run, &t->calls[i], repeats,
                          &timing));
    double *seconds = &t->results[i].seconds;
    *seconds = round ? fmin(*seconds, timing.best_seconds) : timing.best_seconds;
  }
  return KILN_OK;
}

static kiln_status_t run_trial(profiler_t *p, trial_t *t) {
  KILN_TRY(prepare(p, t));
  kiln_gemm_data_t data = {.is_whole = true, .seed = (uint64_t)p->seed};
  if (p->verifies) {
    kiln_gemm_fill_inputs(&t->shared, data);
    KILN_TRY(verify(p, t, data));
  }
  data.is_whole = false;
  kiln_gemm_fill_inputs(&t->shared, data);
  if (p->verifies) KILN_TRY(verify(p, t, data));
  kiln_gemm_fill_result(&t->shared, data);
  for (int round = 0; p->profiles && round < ROUNDS; round++) KILN_TRY(time_round(p, t, round));
  kiln_gemm_report_add(&p->report, t->shared.problem, t->results);
  return KILN_OK;
}

static kiln_status_t run_problem(profiler_t *p, const kiln_gemm_problem_t *problem) {
  trial_t t = {.shared = {problem, .gpu_options = p->options.gpu ? &p->options : NULL}};
  kiln_status_t status = run_trial(p, &t);
  for (size_t i = 0; i < p->report.provider_count; i++) {
    if (p->report.providers[i]->release) p->report.providers[i]->release(t.calls[i].state);
  }
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    kiln_memory_free(t.shared.operands[i], kiln_problem_bytes(problem, i));
  }
  return status;
}

static kiln_status_t cannot_write(const char *path) {
  return kiln_errorf(KILN_UNKNOWN, "cannot write %s: %s", path, strerror(errno));
}

static kiln_status_t profile(profiler_t *p) {
  kiln_gemm_report_t *r = &p->report;
  KILN_TRY(read_settings(p));
  KILN_TRY(kiln_device_options(&p->flags[DEVICE], &p->options));
  r->thread_count = p->options.thread_count;
  if (p->options.gpu) r->gpu_name = p->options.gpu->facts.name;
  KILN_TRY(kiln_arena_run(&p->arena, set_up, p));
  *(p->prints_csv ? &r->csv : &r->table) = stdout;
  if (p->csv_path) r->csv = fopen(p->csv_path, p->appends ? "ae" : "we");
  if (p->csv_path && !r->csv) return cannot_write(p->csv_path);
  if (p->profiles && !p->options.gpu) {
    kiln_await_idle_threads();
    kiln_pool_set_threads(p->options.thread_count);
    KILN_TRY(kiln_measure_peak(&p->options, &r->peak_flops));
  }
  kiln_gemm_report_begin(r, p->csv_path && ftell(r->csv) > 0);
  for (size_t i = 0; i < p->problems.count; i++) KILN_TRY(run_problem(p, &p->problems.items[i]));
  kiln_gemm_report_end(r);
  if (p->csv_path && (fflush(r->csv) != 0 || ferror(r->csv))) return cannot_write(p->csv_path);
  if (!p->failure_count) return KILN_OK;
  return kiln_errorf(KILN_INTERNAL, "verification failed for %zu of the results", p->failure_count);
}

kiln_status_t kiln_command_gemm(int argc, char **argv) {
  profiler_t p = {0};
  memcpy(p.flags, own_flags, sizeof p.flags);
  memcpy(p.flags, kiln_problem_flags, sizeof kiln_problem_flags);
  bool helped;
  KILN_TRY(
      kiln_flags_parse(argc, argv, "kiln gemm [--FLAG=VALUE ...]", p.flags, FLAG_COUNT, &helped));
  if (helped) return KILN_OK;
  kiln_arena_init(&p.arena);
  kiln_status_t status = profile(&p);
  if (p.csv_path && p.report.csv) fclose(p.report.csv);
  kiln_arena_deinit(&p.arena);
  return status;
}

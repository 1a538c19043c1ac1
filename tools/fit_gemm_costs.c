// Fits and checks the cost model of matrix products (src/tune/gemm_cost.h), on one thread.
//
//   ninja -C build fit_gemm_costs
//   build/fit_gemm_costs measure SEED COUNT > times    every candidate of COUNT random shapes
//   build/fit_gemm_costs measure FILE > times          or of a file for `kiln gemm --shapes`
//   build/fit_gemm_costs fit < times                   prints weights for the header
//   build/fit_gemm_costs check < times                 the untuned choice against the best
//
// Fit and check on the machine that measured. The weights came from seeds below 100, so any other
// gives shapes that they were not fitted to.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/gemm/problem.h"
#include "cli/measure.h"
#include "lower/gemm.h"
#include "lower/gemm/plan.h"
#include "machine/machine.h"
#include "runtime/code.h"
#include "runtime/memory.h"
#include "tune/choose.h"
#include "tune/gemm_cost.h"

enum { MOST_CANDIDATES = 128, ROUNDS = 8, PARAMETER_COUNT = sizeof(kiln_gemm_choice_t) / 4 };

typedef struct timed_t {
  kiln_gemm_choice_t choice;
  double seconds;
} timed_t;

typedef struct shape_t {
  int64_t facts[7];  // bytes of an element, m, n, k, batch, and whether a and b are by columns
  kiln_gemm_setting_t setting;
  KILN_LIST(timed_t) timed;
} shape_t;

typedef KILN_LIST(shape_t) shapes_t;

static kiln_arena_t arena;
static kiln_options_t options;

static void require(kiln_status_t status) {
  if (status) kiln_arena_unwind(&arena, status);
}

static kiln_product_t product_of(const int64_t *facts) {
  int64_t m = facts[1], n = facts[2], k = facts[3];
  return (kiln_product_t){.dtype = facts[0] == 4 ? KILN_F32 : KILN_F64,
                          .m = m,
                          .n = n,
                          .k = k,
                          .batch_rank = 1,
                          .batch_dims = {facts[4]},
                          .a = {facts[5] ? 1 : k, facts[5] ? m : 1, .batch_strides = {m * k}},
                          .b = {facts[6] ? 1 : n, facts[6] ? k : 1, .batch_strides = {k * n}},
                          .c = {n, 1, .batch_strides = {m * n}}};
}

// Half of the sizes are round, as in networks.
static int64_t random_size(uint64_t *state, int most_bits) {
  double bits = (double)(kiln_next_random(state) % 1000) * most_bits / 1000;
  if (kiln_next_random(state) % 2) return (int64_t)exp2(bits);
  return (INT64_C(1) << (int)bits) * (kiln_next_random(state) % 3 ? 2 : 3) / 2;
}

static shape_t random_shape(uint64_t *state) {
  for (;;) {
    shape_t s = {.facts = {kiln_next_random(state) % 4 ? 4 : 8}};
    for (int i = 1; i <= 3; i++) s.facts[i] = random_size(state, 13);
    s.facts[4] = kiln_next_random(state) % 5 ? 1 : random_size(state, 7);
    s.facts[5] = kiln_next_random(state) % 4 == 0;
    s.facts[6] = kiln_next_random(state) % 5 < 2;
    int64_t m = s.facts[1], n = s.facts[2], k = s.facts[3], scale = s.facts[0] * s.facts[4];
    double work = (double)(m * n * k * scale), bytes = (double)((m * k + k * n + m * n) * scale);
    // Large products matter more, and have more ways to go wrong.
    if (k < 8 || work < 2e4 || work > (kiln_next_random(state) % 3 ? 1.5e9 : 6e9) || bytes > 64e6)
      continue;
    if (bytes > 1e6 || kiln_next_random(state) % 3 == 0) return s;
  }
}

// Takes the candidate that it is told to, and remembers them all.
typedef struct picker_t {
  kiln_chooser_t chooser;
  size_t wanted, count;
  kiln_candidate_t candidates[MOST_CANDIDATES];
} picker_t;

static size_t pick(kiln_chooser_t *chooser, const char *problem, const kiln_candidate_t *candidates,
                   size_t count) {
  (void)problem;
  picker_t *picker = (picker_t *)chooser;
  picker->count = (size_t)kiln_min((int64_t)count, MOST_CANDIDATES);
  memcpy(picker->candidates, candidates, picker->count * sizeof *candidates);
  return picker->wanted;
}

typedef struct kernel_t {
  kiln_code_memory_t code;
  kiln_function_t entry;
  void *const *buffers;
  int count;
  double seconds[ROUNDS];  // in order of size
} kernel_t;

static kernel_t compile(const kiln_product_t *product, void *const *buffers) {
  kiln_arena_t *scratch = kiln_arena_scratch(&arena);
  kiln_ssa_module_t *module = kiln_ssa_module_create(scratch, kiln_target_for(options.isa));
  kiln_caller_t caller = {.b = kiln_ssa_begin_function(module, "main"), .options = &options};
  kiln_ssa_t pointers[3];
  for (size_t i = 0; i < 3; i++) pointers[i] = kiln_lower_buffer(caller.b, i);
  kiln_lower_product(&caller, product, NULL, pointers);
  uint32_t entry = kiln_ssa_end_function(caller.b);
  kiln_image_t image = kiln_assemble(module);
  kernel_t kernel = {.buffers = buffers};
  require(kiln_code_map(image.bytes, image.size_bytes, &kernel.code));
  kernel.entry = kiln_code_function(&kernel.code, image.functions[entry].offset);
  kiln_arena_clear(scratch);
  return kernel;
}

static kiln_status_t run(void *argument) {
  const kernel_t *kernel = argument;
  return kernel->entry(&(kiln_context_t){.routines = kiln_routines}, kernel->buffers, 0, 1);
}

static double typical_seconds(const kernel_t *kernel) {
  return kernel->seconds[(kernel->count - 1) / 4];
}

// Candidates take turns, and those far behind drop out. A shared machine has fast spells as well as
// slow ones, so the lower quartile says more than the best.
static void time_kernels(kernel_t *kernels, size_t count) {
  double best = INFINITY;
  require(run(kernels));
  for (int round = 0; round < ROUNDS; round++) {
    for (kernel_t *kernel = kernels; kernel < kernels + count; kernel++) {
      if (round > 1 && kernel->seconds[0] > best * (1.1 + 0.8 / round)) continue;
      kiln_timing_t timing;
      require(kiln_measure(run, kernel, (kiln_repeats_t){.seconds = 4e-4}, &timing));
      int at = kernel->count++;
      for (; at && kernel->seconds[at - 1] > timing.best_seconds; at--)
        kernel->seconds[at] = kernel->seconds[at - 1];
      kernel->seconds[at] = timing.best_seconds;
    }
    best = INFINITY;
    for (size_t i = 0; i < count; i++) best = fmin(best, typical_seconds(&kernels[i]));
  }
}

static void measure(const shape_t *shape) {
  const kiln_product_t p = product_of(shape->facts);
  const int64_t sizes[] = {p.m * p.k, p.k * p.n, p.m * p.n};
  int64_t batch = p.batch_dims[0], bytes = kiln_dtype_bytes(p.dtype);
  void *buffers[3];
  for (int i = 0; i < 3; i++) {
    require(kiln_memory_allocate(batch * sizes[i] * bytes, &buffers[i]));
    kiln_fill(p.dtype, batch * sizes[i], (kiln_fill_t){.least = -1, .most = 1}, buffers[i]);
  }
  picker_t picker = {.chooser = {pick}, .count = 1};
  kernel_t kernels[MOST_CANDIDATES];
  options.chooser = &picker.chooser;
  for (; picker.wanted < picker.count; picker.wanted++)
    kernels[picker.wanted] = compile(&p, buffers);
  options.chooser = NULL;
  time_kernels(kernels, picker.count);
  for (size_t i = 0; i < picker.count; i++) {
    for (size_t j = 0; j < KILN_COUNTOF(shape->facts); j++) printf("%" PRId64 " ", shape->facts[j]);
    for (int j = 0; j < PARAMETER_COUNT; j++) printf(" %d", picker.candidates[i].parameters[j]);
    printf("  %.4g\n", typical_seconds(&kernels[i]));
    kiln_code_unmap(&kernels[i].code);
  }
  fflush(stdout);
  for (int i = 0; i < 3; i++) kiln_memory_free(buffers[i], batch * sizes[i] * bytes);
}

static void measure_file(const char *path) {
  kiln_gemm_problems_t problems = kiln_gemm_list_problems(&arena, kiln_problem_flags, path);
  for (const kiln_gemm_problem_t *p = problems.items; p < problems.items + problems.count; p++) {
    const kiln_dense_matrix_t *x = p->matrices;
    bool swaps = x[KILN_C].by_columns;
    measure(&(shape_t){.facts = {kiln_dtype_bytes(x[KILN_C].dtype), swaps ? p->n : p->m,
                                 swaps ? p->m : p->n, p->k, p->batch, x[swaps].by_columns != swaps,
                                 x[!swaps].by_columns != swaps}});
  }
}

static shapes_t read_times(void) {
  shapes_t shapes = {0};
  for (char line[256], *at; (at = fgets(line, sizeof line, stdin));) {
    shape_t shape = {0};
    int32_t parameters[PARAMETER_COUNT];
    for (size_t i = 0; i < KILN_COUNTOF(shape.facts); i++) shape.facts[i] = strtoll(at, &at, 10);
    for (int i = 0; i < PARAMETER_COUNT; i++) parameters[i] = (int32_t)strtol(at, &at, 10);
    timed_t timed = {.seconds = strtod(at, NULL)};
    if (!(timed.seconds > 0)) kiln_arena_fail(&arena, KILN_INVALID_ARGUMENT, "no time in %s", line);
    memcpy(&timed.choice, parameters, sizeof parameters);
    if (!shapes.count ||
        memcmp(shapes.items[shapes.count - 1].facts, shape.facts, sizeof shape.facts) != 0) {
      kiln_product_t product = product_of(shape.facts);
      kiln_gemm_setting_init(&product, kiln_target_for(options.isa), &options, &shape.setting);
      KILN_PUSH(&arena, &shapes, shape);
    }
    KILN_PUSH(&arena, &shapes.items[shapes.count - 1].timed, timed);
  }
  if (!shapes.count) kiln_arena_fail(&arena, KILN_INVALID_ARGUMENT, "there are no times");
  return shapes;
}

typedef struct verdict_t {
  const timed_t *chosen, *best;
  double loss;
} verdict_t;

// Only the ranking matters, so the loss is mostly about errors relative to the shape's own mean,
// among the candidates near the best, and about the time lost by those that look cheapest.
static verdict_t judge(const shape_t *shape, const double *weights) {
  static const double cycles_per_second = 3e9, softness = 0.015;
  const timed_t *timed = shape->timed.items;
  verdict_t v = {timed, timed, 0};
  double cycles[MOST_CANDIDATES];
  size_t count = (size_t)kiln_min((int64_t)shape->timed.count, MOST_CANDIDATES);
  for (size_t i = 0; i < count; i++) {
    cycles[i] = log(kiln_gemm_cycles(&shape->setting, &timed[i].choice, weights));
    if (cycles[i] < cycles[v.chosen - timed]) v.chosen = &timed[i];
    if (timed[i].seconds < v.best->seconds) v.best = &timed[i];
  }
  double total = 0, sum = 0, squares = 0, odds = 0, regret = 0;
  for (size_t i = 0; i < count; i++) {
    double ratio = v.best->seconds / timed[i].seconds, share = ratio * ratio;
    double error = cycles[i] - log(timed[i].seconds * cycles_per_second);
    total += share, sum += share * error, squares += share * error * error;
    double chance = exp((cycles[v.chosen - timed] - cycles[i]) / softness);
    odds += chance, regret -= chance * log(ratio);
  }
  double mean = sum / total;
  v.loss = 3 * (squares / total - mean * mean) + 0.1 * mean * mean + regret / odds;
  return v;
}

// A weight that the times say little about stays where it was.
static double loss_of(shapes_t shapes, const double *weights) {
  double loss = 0;
  for (size_t i = 0; i < shapes.count; i++) loss += judge(&shapes.items[i], weights).loss;
  for (int i = 0; i < KILN_GEMM_WEIGHT_COUNT; i++) {
    loss += 0.01 * pow(log(weights[i] / kiln_gemm_weights(options.isa)[i]), 2);
  }
  return loss;
}

static void report(shapes_t shapes, const double *weights, bool lists) {
  double sum = 0, worst = 1;
  size_t close = 0;
  for (const shape_t *s = shapes.items; s < shapes.items + shapes.count; s++) {
    verdict_t v = judge(s, weights);
    double ratio = v.chosen->seconds / v.best->seconds;
    sum += log(ratio), worst = fmax(worst, ratio), close += ratio <= 1.07;
    if (!lists) continue;
    printf("f%-2" PRId64 " m=%-5" PRId64 " n=%-5" PRId64 " k=%-5" PRId64 " batch=%-4" PRId64
           " %c%c  %3zu candidates, untuned %+5.1f%% (#%td)\n",
           8 * s->facts[0], s->facts[1], s->facts[2], s->facts[3], s->facts[4], "tn"[s->facts[5]],
           "tn"[s->facts[6]], s -> timed.count, 100 * (ratio - 1), v.chosen - s->timed.items);
  }
  printf(
      "The untuned choice takes %.1f%% longer than the best, in the geometric mean of %zu "
      "shapes.\n%zu are within 7%%, and the worst takes %.1f%% longer.\n",
      100 * expm1(sum / (double)shapes.count), shapes.count, close, 100 * (worst - 1));
}

// Tries each weight up and down, in ever smaller steps.
static void fit(shapes_t shapes) {
  static const char *const names[] = {
#define X(id, narrow, wide) #id,
      KILN_GEMM_WEIGHTS(X)
#undef X
  };
  double weights[KILN_GEMM_WEIGHT_COUNT];
  memcpy(weights, kiln_gemm_weights(options.isa), sizeof weights);
  double least = loss_of(shapes, weights);
  for (int pass = 0; pass < 24; pass++) {
    for (int i = 0; i < 2 * KILN_GEMM_WEIGHT_COUNT; i++) {
      double *weight = &weights[i / 2], before = *weight;
      *weight *= exp((i % 2 ? 1 : -1) * pow(0.88, pass));
      double loss = loss_of(shapes, weights);
      if (loss >= least) *weight = before;
      least = fmin(least, loss);
    }
  }
  for (int i = 0; i < KILN_GEMM_WEIGHT_COUNT; i++) printf("X(%s, %.3g)\n", names[i], weights[i]);
  report(shapes, weights, false);
}

static void work(void *argument) {
  char **words = argument;
  require(kiln_options_from_environment(&options));
  options.thread_count = 1;
  const char *verb = words[1] ? words[1] : "";
  if (strcmp(verb, "measure") == 0 && words[2] && words[3]) {
    uint64_t state = strtoull(words[2], NULL, 10);
    for (long left = strtol(words[3], NULL, 10); left > 0; left--) {
      shape_t shape = random_shape(&state);
      measure(&shape);
    }
  } else if (strcmp(verb, "measure") == 0 && words[2]) {
    measure_file(words[2]);
  } else if (strcmp(verb, "fit") == 0) {
    fit(read_times());
  } else if (strcmp(verb, "check") == 0) {
    report(read_times(), kiln_gemm_weights(options.isa), true);
  } else {
    kiln_arena_fail(&arena, KILN_INVALID_ARGUMENT,
                    "usage: fit_gemm_costs measure SEED COUNT | measure FILE | fit | check");
  }
}

int main(int argc, char **argv) {
  (void)argc;
  kiln_arena_init(&arena);
  kiln_status_t status = kiln_arena_run(&arena, work, argv);
  kiln_arena_deinit(&arena);
  if (!status) return 0;
  fprintf(stderr, "%s\n", kiln_status_message(status));
  kiln_status_free(status);
  return 1;
}

#include "explain/limits.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "machine/machine.h"
#include "runtime/code.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/threads.h"
#include "ssa/builder.h"

enum {
  TRIAL_NS = 30 * 1000 * 1000,
  LEAST_ROUNDS = 3,
  STEPS_PER_TASK = 1 << 16,
  MOST_SUMS = 24,
  STREAMS = 4,  // one alone leaves the prefetchers short of work
  LEAST_TASK_BYTES = 8 << 20,
  PAGE_BYTES = 4096,
};

// The threads never wait in a trial, so on an idle machine the two are equal.
typedef struct usage_t {
  int64_t offered_ns, used_ns;
} usage_t;

// A generated function that each thread runs on its own `size_bytes` of memory, all zeros.
typedef struct trial_t {
  const kiln_options_t *options;
  // Builds the body, and returns the flops or the bytes of a call.
  double (*build)(kiln_ssa_builder_t *b, int64_t size_bytes);
  int64_t size_bytes;
  usage_t *usage;  // grows
  kiln_arena_t arena;
  kiln_image_t image;
  double amount;
  kiln_function_t function;
  void *memory;
} trial_t;

static kiln_ssa_address_t own_memory(kiln_ssa_builder_t *b) {
  return (kiln_ssa_address_t){.base = kiln_ssa_parameter(b, KILN_SSA_BUFFERS), .scale = 1};
}

static void store_total(kiln_ssa_builder_t *b, kiln_ssa_op_t op, int count, kiln_ssa_t *values) {
  for (int i = 1; i < count; i++) values[0] = kiln_ssa_binary(b, op, values[0], values[i]);
  kiln_ssa_store(b, own_memory(b), values[0]);
}

// A loop of as many independent sums as a tile has.
static double build_arithmetic(kiln_ssa_builder_t *b, int64_t size_bytes) {
  (void)size_bytes;
  const kiln_target_t *target = kiln_ssa_module_of(b)->target;
  kiln_ssa_type_t type = {KILN_SSA_F32, target->vector_bytes / 4};
  int count = (int)kiln_min(target->vector_registers * 3 / 4, MOST_SUMS);
  kiln_ssa_t x = kiln_ssa_load(b, type, own_memory(b)), sums[MOST_SUMS];
  for (int i = 0; i < count; i++) sums[i] = kiln_ssa_load(b, type, own_memory(b));
  kiln_ssa_begin_for(b, kiln_ssa_i64(b, 0), kiln_ssa_i64(b, STEPS_PER_TASK), 1, (size_t)count,
                     sums);
  for (int i = 0; i < count; i++) sums[i] = kiln_ssa_ternary(b, KILN_SSA_FMA, x, x, sums[i]);
  kiln_ssa_end_for(b, sums);
  store_total(b, KILN_SSA_ADD, count, sums);
  return 2.0 * count * type.lanes * STEPS_PER_TASK;
}

static double build_reading(kiln_ssa_builder_t *b, int64_t size_bytes) {
  enum { COUNT = 2 * STREAMS };
  int vector_bytes = kiln_ssa_module_of(b)->target->vector_bytes;
  kiln_ssa_type_t type = {KILN_SSA_I32, vector_bytes / 4};
  int64_t passes = kiln_divide_up(LEAST_TASK_BYTES, size_bytes),
          stream_bytes = size_bytes / STREAMS;
  kiln_ssa_t zero = kiln_ssa_i64(b, 0), totals[COUNT];
  kiln_ssa_address_t address = own_memory(b);
  for (int i = 0; i < COUNT; i++) totals[i] = kiln_ssa_load(b, type, address);
  kiln_ssa_begin_for(b, zero, kiln_ssa_i64(b, passes), 1, COUNT, totals);
  address.index =
      kiln_ssa_begin_for(b, zero, kiln_ssa_i64(b, stream_bytes), 2 * vector_bytes, COUNT, totals);
  for (int i = 0; i < COUNT; i++) {
    address.offset = i / 2 * stream_bytes + i % 2 * vector_bytes;
    totals[i] = kiln_ssa_binary(b, KILN_SSA_OR, totals[i], kiln_ssa_load(b, type, address));
  }
  kiln_ssa_end_for(b, totals);
  kiln_ssa_end_for(b, totals);
  store_total(b, KILN_SSA_OR, COUNT, totals);
  return (double)passes * (double)size_bytes;
}

static void generate(void *argument) {
  trial_t *t = argument;
  kiln_ssa_module_t *module = kiln_ssa_module_create(&t->arena, kiln_target_for(t->options->isa));
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(module, "limit");
  t->amount = t->build(b, t->size_bytes);
  kiln_ssa_end_function(b);
  t->image = kiln_assemble(module);
}

static kiln_status_t run_tasks(void *argument, int64_t begin, int64_t end) {
  const trial_t *t = argument;
  for (int64_t task = begin; task < end; task++) {
    KILN_TRY(t->function(NULL, (void *const *)((char *)t->memory + task * t->size_bytes), 0, 1));
  }
  return KILN_OK;
}

static int64_t process_ns(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

static kiln_status_t find_best_rate(trial_t *t, double *out_rate) {
  int64_t best_ns = INT64_MAX, start_ns = kiln_now_ns(), now_ns = start_ns;
  t->usage->used_ns -= process_ns();
  for (int round = 0; round < LEAST_ROUNDS || now_ns < start_ns + TRIAL_NS; round++) {
    int64_t begin_ns = now_ns;
    KILN_TRY(kiln_pool_run(run_tasks, t, t->options->thread_count, 1));
    now_ns = kiln_now_ns();
    best_ns = kiln_min(best_ns, now_ns - begin_ns);
  }
  t->usage->used_ns += process_ns();
  t->usage->offered_ns += (now_ns - start_ns) * t->options->thread_count;
  *out_rate = 1e9 * t->amount * t->options->thread_count / (double)best_ns;
  return KILN_OK;
}

static kiln_status_t measure(trial_t t, double *out_rate) {
  int64_t total_bytes = t.size_bytes * t.options->thread_count;
  kiln_code_memory_t code = {0};
  kiln_arena_init(&t.arena);
  kiln_status_t status = kiln_arena_run(&t.arena, generate, &t);
  if (!status) status = kiln_code_map(t.image.bytes, t.image.size_bytes, &code);
  if (!status) status = kiln_memory_allocate(total_bytes, &t.memory);
  if (!status) {
    memset(t.memory, 0, (size_t)total_bytes);
    t.function = kiln_code_function(&code, t.image.functions[0].offset);
    status = find_best_rate(&t, out_rate);
  }
  kiln_memory_free(t.memory, total_bytes);
  kiln_code_unmap(&code);
  kiln_arena_deinit(&t.arena);
  return status;
}

static kiln_status_t measure_peak(const kiln_options_t *options, usage_t *usage,
                                  double *out_flops) {
  return measure((trial_t){options, build_arithmetic, PAGE_BYTES, .usage = usage}, out_flops);
}

kiln_status_t kiln_measure_peak(const kiln_options_t *options, double *out_flops) {
  return measure_peak(options, &(usage_t){0}, out_flops);
}

kiln_status_t kiln_measure_limits(const kiln_options_t *options, kiln_limits_t *out_limits) {
  enum { LEAST_MEMORY_BYTES = 64 << 20, MOST_MEMORY_BYTES = 1 << 30 };
  int64_t threads = options->thread_count;
  // For one thread: well inside each level, and well beyond the one before.
  const int64_t sizes[KILN_LEVEL_COUNT] = {
      options->l1_bytes / 2, options->l2_bytes / 2,
      kiln_max(2 * options->l2_bytes, options->l3_bytes / 8 / threads),
      kiln_min(kiln_max(4 * options->l3_bytes, LEAST_MEMORY_BYTES), MOST_MEMORY_BYTES) / threads};
  *out_limits = (kiln_limits_t){.levels = {{"L1", (double)(options->l1_bytes * threads), 0},
                                           {"L2", (double)(options->l2_bytes * threads), 0},
                                           {"L3", (double)options->l3_bytes, 0},
                                           {"memory", INFINITY, 0}}};
  usage_t usage = {0};
  for (int i = 0; i < KILN_LEVEL_COUNT; i++) {
    trial_t trial = {options, build_reading, kiln_round_up(sizes[i], PAGE_BYTES), .usage = &usage};
    KILN_TRY(measure(trial, &out_limits->levels[i].bytes_per_second));
  }
  KILN_TRY(measure_peak(options, &usage, &out_limits->f32_flops));
  out_limits->was_busy = 4 * usage.used_ns < 3 * usage.offered_ns;
  return KILN_OK;
}

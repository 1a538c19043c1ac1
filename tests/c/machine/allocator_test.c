// What the register allocator promises of the code, seen through a target that counts its moves.
#include <string.h>

#include "machine/backend.h"
#include "machine/machine.h"
#include "runtime/code.h"
#include "ssa/builder.h"
#include "support/ssa_interpreter.h"
#include "support/test.h"

typedef struct counts_t {
  int moves, spills, reloads, constants;
} counts_t;

// The callbacks of a target have no room for a context.
static struct {
  const kiln_backend_t *real;
  counts_t in_loops;  // on their hot paths
  int64_t frame_bytes;
} seen;

static int is_hot(const kiln_machine_t *m) {
  return m->loop && m->emitter->section == KILN_SECTION_HOT;
}

static void count_move(kiln_machine_t *m, kiln_ssa_t v, int to, int from) {
  seen.in_loops.moves += is_hot(m);
  seen.real->move(m, v, to, from);
}
static void count_spill(kiln_machine_t *m, kiln_ssa_t v, int64_t offset, int from) {
  seen.in_loops.spills += is_hot(m);
  seen.real->spill(m, v, offset, from);
}
static void count_reload(kiln_machine_t *m, kiln_ssa_t v, int to, int64_t offset) {
  seen.in_loops.reloads += is_hot(m);
  seen.real->reload(m, v, to, offset);
}
static void count_constant(kiln_machine_t *m, kiln_ssa_t v, int to) {
  seen.in_loops.constants += is_hot(m);
  seen.real->rematerialize(m, v, to);
}
static void note_frame(kiln_machine_t *m) {
  seen.frame_bytes = m->frame_bytes;
  seen.real->finish(m);
}

enum { ELEMENT_COUNT = 2048, STEP_COUNT = 7, MOST_VALUES = 80 };

typedef struct subject_t {
  kiln_ssa_builder_t *b;
  kiln_ssa_type_t vector;
  int register_count;
  kiln_ssa_t data;  // ELEMENT_COUNT floats
} subject_t;

static const kiln_ssa_type_t f32 = {KILN_SSA_F32, 1};

static kiln_ssa_address_t element(const subject_t *s, kiln_ssa_t index, int offset) {
  return (kiln_ssa_address_t){.base = s->data, .index = index, .scale = 4, .offset = 4 * offset};
}
static void load_all(const subject_t *s, kiln_ssa_type_t type, int count, kiln_ssa_t *out_values) {
  for (int i = 0; i < count; i++) {
    out_values[i] = kiln_ssa_load(s->b, type, element(s, KILN_SSA_NONE, i * type.lanes));
  }
}
static void store_all(const subject_t *s, int count, const kiln_ssa_t *values) {
  int lanes = kiln_ssa_type_of(s->b, values[0]).lanes;
  for (int i = 0; i < count; i++)
    kiln_ssa_store(s->b, element(s, KILN_SSA_NONE, i * lanes), values[i]);
}
static kiln_ssa_t begin_steps(const subject_t *s, int count, kiln_ssa_t *values) {
  return kiln_ssa_begin_for(s->b, kiln_ssa_parameter(s->b, KILN_SSA_BEGIN),
                            kiln_ssa_parameter(s->b, KILN_SSA_END), 1, (size_t)count, values);
}

static void expect_same_as_interpreter(const kiln_ssa_module_t *module, kiln_image_t image,
                                       uint32_t function) {
  float actual[ELEMENT_COUNT], expected[ELEMENT_COUNT];
  kiln_random_t random = {1};
  for (int i = 0; i < ELEMENT_COUNT; i++)
    actual[i] = expected[i] = (float)kiln_random_unit(&random) / 2;
  kiln_ssa_interpret(module, function, (int64_t[]){0, (intptr_t)expected, 0, STEP_COUNT});
  kiln_code_memory_t memory;
  kiln_expect_ok(kiln_code_map(image.bytes, image.size_bytes, &memory));
  kiln_function_t code = kiln_code_function(&memory, image.functions[function].offset);
  kiln_expect_ok(code(NULL, (void *const *)actual, 0, STEP_COUNT));
  kiln_code_unmap(&memory);
  assert_memory_equal(actual, expected, sizeof actual);
}

// Compiles for each target, calls `check` after each, and runs the code where it can.
static void on_each_target(kiln_arena_t *arena, void (*build)(const subject_t *),
                           void (*check)(void)) {
  for (int isa = 0; isa < KILN_ISA_COUNT; isa++) {
    memset(&seen, 0, sizeof seen);
    seen.real = (const kiln_backend_t *)kiln_target_for((kiln_isa_t)isa);
    kiln_backend_t counting = *seen.real;
    counting.move = count_move;
    counting.spill = count_spill;
    counting.reload = count_reload;
    counting.rematerialize = count_constant;
    counting.finish = note_frame;
    kiln_ssa_module_t *module = kiln_ssa_module_create(arena, &counting.target);
    subject_t s = {.b = kiln_ssa_begin_function(module, "subject"),
                   .vector = {KILN_SSA_F32, (uint8_t)(counting.target.vector_bytes / 4)},
                   .register_count = counting.target.vector_registers};
    s.data = kiln_ssa_parameter(s.b, KILN_SSA_BUFFERS);
    build(&s);
    uint32_t function = kiln_ssa_end_function(s.b);
    kiln_image_t image = kiln_assemble(module);
    if (check) check();
    if (kiln_isa_runs_here((kiln_isa_t)isa)) expect_same_as_interpreter(module, image, function);
  }
}

static void expect_no_spills(void) { assert_int_equal(seen.in_loops.spills, 0); }

static void expect_no_traffic(void) {
  expect_no_spills();
  assert_int_equal(seen.in_loops.moves, 0);
  assert_int_equal(seen.in_loops.reloads, 0);
  assert_int_equal(seen.in_loops.constants, 0);
}

// The tile fills the registers, while as many other values outlive it.
static void build_tile(const subject_t *s) {
  int count = s->register_count - 4;
  kiln_ssa_t values[MOST_VALUES], columns[2];
  load_all(s, s->vector, 2 * count, values);
  kiln_ssa_t k = begin_steps(s, count, values);
  for (int j = 0; j < 2; j++) columns[j] = kiln_ssa_load(s->b, s->vector, element(s, k, 100 * j));
  for (int i = 0; i < count; i += 2) {
    kiln_ssa_t row = kiln_ssa_load(s->b, f32, element(s, k, 500 + i));
    for (int j = 0; j < 2; j++) {
      values[i + j] = kiln_ssa_ternary(s->b, KILN_SSA_FMA, row, columns[j], values[i + j]);
    }
  }
  kiln_ssa_end_for(s->b, values);
  store_all(s, 2 * count, values);
}

KILN_TEST(a_gemm_tile_stays_in_registers) { on_each_target(arena, build_tile, expect_no_traffic); }

static void build_polynomial(const subject_t *s) {
  kiln_ssa_t coefficients[MOST_VALUES];
  load_all(s, s->vector, MOST_VALUES, coefficients);
  kiln_ssa_t k = begin_steps(s, 0, NULL);
  kiln_ssa_t x = kiln_ssa_load(s->b, s->vector, element(s, k, 0)), sum = x;
  for (int i = 0; i < MOST_VALUES; i++)
    sum = kiln_ssa_ternary(s->b, KILN_SSA_FMA, sum, x, coefficients[i]);
  kiln_ssa_store(s->b, element(s, k, 1500), sum);
  kiln_ssa_end_for(s->b, NULL);
}

KILN_TEST(invariants_are_never_stored_in_their_loop) {
  on_each_target(arena, build_polynomial, expect_no_spills);
}

static void build_rare_call(const subject_t *s) {
  kiln_ssa_builder_t *b = s->b;
  uint32_t callee = kiln_ssa_end_function(kiln_ssa_begin_function(kiln_ssa_module_of(b), "callee"));
  kiln_ssa_t values[8];
  load_all(s, s->vector, KILN_COUNTOF(values), values);
  kiln_ssa_t k = begin_steps(s, KILN_COUNTOF(values), values);
  kiln_ssa_begin_if(b, kiln_ssa_compare(b, KILN_SSA_EQ, k, kiln_ssa_i64(b, 3)), true);
  kiln_ssa_fail_if(b, kiln_ssa_call(b, kiln_ssa_function(b, callee), 1, &k));
  kiln_ssa_end_if(b, 0, NULL, NULL, NULL);
  for (size_t i = 0; i < KILN_COUNTOF(values); i++) {
    values[i] = kiln_ssa_binary(b, KILN_SSA_ADD, values[i], values[i]);
  }
  kiln_ssa_end_for(b, values);
  store_all(s, KILN_COUNTOF(values), values);
}

KILN_TEST(a_rare_call_costs_the_hot_path_nothing) {
  on_each_target(arena, build_rare_call, expect_no_traffic);
}

// The phis are read after the loop, but their registers are free in its tail.
static void build_while(const subject_t *s) {
  kiln_ssa_builder_t *b = s->b;
  int count = s->register_count;
  kiln_ssa_t values[MOST_VALUES], next[MOST_VALUES];
  load_all(s, f32, count, values);
  values[count] = kiln_ssa_parameter(b, KILN_SSA_BEGIN);
  kiln_ssa_begin_loop(b, (size_t)count + 1, values);
  kiln_ssa_exit_if(
      b, kiln_ssa_compare(b, KILN_SSA_EQ, values[count], kiln_ssa_parameter(b, KILN_SSA_END)));
  for (int i = 0; i < count; i++) next[i] = kiln_ssa_unary(b, KILN_SSA_SQRT, values[i]);
  next[count] = kiln_ssa_binary_int(b, KILN_SSA_ADD, values[count], 1);
  kiln_ssa_end_loop(b, next);
  store_all(s, count, values);
}

KILN_TEST(a_loop_that_exits_at_its_top_updates_in_place) {
  on_each_target(arena, build_while, expect_no_traffic);
}

// One cycle of moves runs through all registers and many slots.
static void build_rotation(const subject_t *s) {
  kiln_ssa_t values[MOST_VALUES + 1];
  load_all(s, s->vector, MOST_VALUES, values);
  begin_steps(s, MOST_VALUES, values);
  values[MOST_VALUES] = values[0];
  kiln_ssa_end_for(s->b, values + 1);
  store_all(s, MOST_VALUES, values + 1);
}

KILN_TEST(phis_move_all_at_once) { on_each_target(arena, build_rotation, NULL); }

// Each stage needs more registers than there are, and the loop is too long to be surveyed.
static void build_stencil(const subject_t *s) {
  enum { COUNT = 40, STAGE_COUNT = 40 };
  kiln_ssa_t values[COUNT], next[COUNT];
  load_all(s, f32, COUNT, values);
  kiln_ssa_t k = begin_steps(s, COUNT, values);
  for (int stage = 0; stage < STAGE_COUNT; stage++) {
    for (int i = 0; i < COUNT; i++) {
      kiln_ssa_t weight = kiln_ssa_load(s->b, f32, element(s, k, 100 + stage * COUNT + i));
      kiln_ssa_t step =
          kiln_ssa_binary(s->b, KILN_SSA_SUBTRACT, values[(i + 1) % COUNT], values[i]);
      next[i] = kiln_ssa_ternary(s->b, KILN_SSA_FMA, step, weight, values[i]);
    }
    memcpy(values, next, sizeof values);
    if (stage % 5 == 4) kiln_ssa_store(s->b, element(s, k, 100 + stage * COUNT), values[0]);
  }
  kiln_ssa_end_for(s->b, values);
  store_all(s, COUNT, values);
}

static void expect_small_frame(void) { assert_in_range(seen.frame_bytes, 1, 3 * 40 * 16); }

KILN_TEST(crowded_code_reuses_its_slots) {
  on_each_target(arena, build_stencil, expect_small_frame);
}

static void build_large_frame(const subject_t *s) {
  enum { FRAME_BYTES = 5 * 4096 + 64 };
  kiln_ssa_t values[2], area = kiln_ssa_stack(s->b, FRAME_BYTES);
  load_all(s, s->vector, 2, values);
  kiln_ssa_address_t ends[] = {{.base = area}, {.base = area, .offset = FRAME_BYTES - 64}};
  for (int i = 0; i < 2; i++) kiln_ssa_store(s->b, ends[i], values[i]);
  for (int i = 0; i < 2; i++) values[i] = kiln_ssa_load(s->b, s->vector, ends[!i]);
  store_all(s, 2, values);
}

KILN_TEST(a_frame_may_span_pages) { on_each_target(arena, build_large_frame, NULL); }

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_gemm_tile_stays_in_registers),
      cmocka_unit_test(invariants_are_never_stored_in_their_loop),
      cmocka_unit_test(a_rare_call_costs_the_hot_path_nothing),
      cmocka_unit_test(a_loop_that_exits_at_its_top_updates_in_place),
      cmocka_unit_test(phis_move_all_at_once),
      cmocka_unit_test(crowded_code_reuses_its_slots),
      cmocka_unit_test(a_frame_may_span_pages),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

// What the builder makes of particular input: where instructions go, and which ones vanish.
#include <string.h>

#include "base/text.h"
#include "machine/machine.h"
#include "ssa/builder.h"
#include "ssa/text.h"
#include "support/ssa_interpreter.h"
#include "support/test.h"

static const kiln_ssa_type_t i64 = {KILN_SSA_I64, 1};
static const kiln_ssa_type_t f32x4 = {KILN_SSA_F32, 4};

// A function for NEON, which has neither masked accesses nor gathers, and its parameters.
typedef struct fixture_t {
  kiln_ssa_module_t *module;
  kiln_ssa_builder_t *b;
  kiln_ssa_t memory, x, y;
} fixture_t;

static fixture_t begin_in(kiln_ssa_module_t *module) {
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(module, "test");
  return (fixture_t){module, b, kiln_ssa_parameter(b, KILN_SSA_BUFFERS),
                     kiln_ssa_parameter(b, KILN_SSA_BEGIN), kiln_ssa_parameter(b, KILN_SSA_END)};
}

static fixture_t begin(kiln_arena_t *arena) {
  return begin_in(kiln_ssa_module_create(arena, kiln_target_for(KILN_ISA_NEON)));
}

static kiln_ssa_t load(fixture_t f, kiln_ssa_type_t type, int64_t offset) {
  return kiln_ssa_load(f.b, type, (kiln_ssa_address_t){.base = f.memory, .offset = offset});
}

static void store(fixture_t f, int64_t offset, kiln_ssa_t value) {
  kiln_ssa_store(f.b, (kiln_ssa_address_t){.base = f.memory, .offset = offset}, value);
}

// Ends the function, and compares its ops, but for parameters and constants.
static const kiln_ssa_function_t *expect_ops(fixture_t f, const char *expected) {
  uint32_t number = kiln_ssa_end_function(f.b);
  kiln_ssa_verify(f.module);
  const kiln_ssa_function_t *function = &f.module->functions.items[number];
  kiln_text_t ops = {.arena = f.module->arena};
  for (size_t i = 1; i < function->inst_count; i++) {
    kiln_ssa_op_t op = function->insts[i].op;
    if (op == KILN_SSA_PARAMETER || op == KILN_SSA_CONSTANT) continue;
    kiln_text_printf(&ops, "%s%s", ops.size ? " " : "", kiln_ssa_op_info[op].name);
  }
  assert_string_equal(kiln_text_string(&ops), expected);
  return function;
}

static void run(fixture_t f, void *memory, int64_t x, int64_t y) {
  assert_int_equal(kiln_ssa_interpret(f.module, 0, (int64_t[]){0, (intptr_t)memory, x, y}), 0);
}

KILN_TEST(equal_values_get_one_number) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  assert_int_equal(kiln_ssa_binary(b, KILN_SSA_ADD, f.x, f.y),
                   kiln_ssa_binary(b, KILN_SSA_ADD, f.y, f.x));
  kiln_ssa_t more = kiln_ssa_binary_int(b, KILN_SSA_ADD, f.x, 3);
  assert_int_equal(kiln_ssa_binary_int(b, KILN_SSA_SUBTRACT, more, 3), f.x);
  assert_int_equal(kiln_ssa_binary_int(b, KILN_SSA_MULTIPLY, f.x, 8),
                   kiln_ssa_binary_int(b, KILN_SSA_SHIFT_LEFT, f.x, 3));
  assert_int_equal(
      kiln_ssa_shuffle(b, KILN_SSA_EXTRACT, kiln_ssa_splat(b, f.x, 2), KILN_SSA_NONE, 1), f.x);
  kiln_ssa_t less = kiln_ssa_compare(b, KILN_SSA_LT, f.x, f.y);
  assert_int_equal(kiln_ssa_not(b, less), kiln_ssa_compare(b, KILN_SSA_LE, f.y, f.x));
  kiln_ssa_t zero = kiln_ssa_i64(b, 0);
  kiln_ssa_t truth = kiln_ssa_select(b, less, kiln_ssa_i64(b, 1), zero);
  assert_int_equal(kiln_ssa_compare(b, KILN_SSA_NE, truth, zero), less);
}

KILN_TEST(floats_keep_their_bits) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  kiln_ssa_t tiny = kiln_ssa_float(b, KILN_SSA_F32, 1e-20);
  kiln_ssa_t subnormal = kiln_ssa_float(b, KILN_SSA_F32, 1e-40);
  assert_true(kiln_ssa_is_constant(b, kiln_ssa_binary(b, KILN_SSA_ADD, tiny, tiny), NULL));
  assert_false(kiln_ssa_is_constant(b, kiln_ssa_binary(b, KILN_SSA_MULTIPLY, tiny, tiny), NULL));
  assert_false(kiln_ssa_is_constant(b, kiln_ssa_binary(b, KILN_SSA_DIVIDE, subnormal, tiny), NULL));
  kiln_ssa_t x = load(f, f32x4, 0);
  kiln_ssa_t sum = kiln_ssa_binary(b, KILN_SSA_ADD, x, kiln_ssa_float(b, KILN_SSA_F32, 0));
  store(f, 0, kiln_ssa_ternary(b, KILN_SSA_FMA, kiln_ssa_negate(b, x), x, sum));
  expect_ops(f, "load add fnma store");
}

KILN_TEST(invariants_leave_loops_but_not_ifs) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  kiln_ssa_t i = kiln_ssa_begin_for(b, f.x, f.y, 1, 0, NULL);
  kiln_ssa_t j = kiln_ssa_begin_for(b, f.x, f.y, 1, 0, NULL);
  store(f, 0, kiln_ssa_load(b, i64, (kiln_ssa_address_t){.base = f.memory, .is_invariant = true}));
  store(f, 0, kiln_ssa_binary(b, KILN_SSA_XOR, i, f.x));
  store(f, 0, kiln_ssa_binary(b, KILN_SSA_DIVIDE, f.x, f.y));
  kiln_ssa_begin_if(b, kiln_ssa_compare(b, KILN_SSA_EQ, i, j), false);
  store(f, 0, kiln_ssa_binary(b, KILN_SSA_OR, f.x, f.y));
  kiln_ssa_end_if(b, 0, NULL, NULL, NULL);
  kiln_ssa_end_for(b, NULL);
  kiln_ssa_end_for(b, NULL);
  expect_ops(f,
             "load loop phi xor loop phi store store divide store compare if or store end_if "
             "add compare exit_if end_loop add compare exit_if end_loop");
}

KILN_TEST(known_control_and_dead_code_leave_nothing) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  kiln_ssa_t unused = f.x;
  kiln_ssa_begin_for(b, f.x, f.y, 1, 1, &unused);
  unused = kiln_ssa_binary(b, KILN_SSA_MULTIPLY, unused, load(f, i64, 0));
  kiln_ssa_end_for(b, &unused);

  kiln_ssa_t i =
      kiln_ssa_begin_for(b, f.x, kiln_ssa_binary_int(b, KILN_SSA_ADD, f.x, 4), 4, 0, NULL);
  kiln_ssa_begin_if(b, kiln_ssa_int(b, KILN_SSA_MASK32, 0), false);
  store(f, 0, i);
  kiln_ssa_begin_else(b);
  kiln_ssa_t result = kiln_ssa_binary(b, KILN_SSA_XOR, i, f.y);
  kiln_ssa_end_if(b, 1, &i, &result, &result);
  kiln_ssa_end_for(b, NULL);
  store(f, 0, result);
  expect_ops(f, "xor store");
}

KILN_TEST(bundles_pass_through_loops_and_ifs) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  kiln_ssa_t first = load(f, f32x4, 0);
  kiln_ssa_t sum = kiln_ssa_bundle(b, 2, (kiln_ssa_t[]){first, load(f, f32x4, 16)});
  kiln_ssa_t i = kiln_ssa_begin_for(b, f.x, f.y, 2, 1, &sum);
  sum = kiln_ssa_binary(b, KILN_SSA_ADD, sum, kiln_ssa_cast(b, KILN_SSA_CONVERT, KILN_SSA_F32, i));
  kiln_ssa_end_for(b, &sum);
  kiln_ssa_t limit = kiln_ssa_float(b, KILN_SSA_F32, 20);
  kiln_ssa_begin_if(
      b, kiln_ssa_unary(b, KILN_SSA_ANY, kiln_ssa_compare(b, KILN_SSA_LT, limit, sum)), true);
  kiln_ssa_t replacement = kiln_ssa_cast(b, KILN_SSA_CONVERT, KILN_SSA_F32, f.y);
  kiln_ssa_end_if(b, 1, &replacement, &sum, &sum);
  for (int part = 0; part < 2; part++) store(f, 16 * part, kiln_ssa_part(b, sum, part));
  expect_ops(f,
             "load load loop phi phi phi convert splat add add add compare exit_if end_loop "
             "compare compare or any if convert splat end_if phi phi store store");
  float values[] = {0, 1, 2, 3, 4, 5, 6, 7};
  run(f, values, 1, 6);
  assert_memory_equal(values, ((float[]){9, 10, 11, 12, 13, 14, 15, 16}), sizeof values);
  run(f, values, 5, 6);
  assert_memory_equal(values, ((float[]){6, 6, 6, 6, 6, 6, 6, 6}), sizeof values);
}

KILN_TEST(constant_parts_of_an_index_join_the_offset) {
  fixture_t f = begin(arena);
  kiln_ssa_t next = kiln_ssa_binary_int(f.b, KILN_SSA_ADD, f.x, 5);
  kiln_ssa_t index = kiln_ssa_binary_int(f.b, KILN_SSA_MULTIPLY, next, 2);
  kiln_ssa_store(f.b, (kiln_ssa_address_t){.base = f.memory, .index = index, .scale = 4}, f.y);
  const kiln_ssa_function_t *function = expect_ops(f, "store");
  assert_int_equal(function->insts[function->inst_count - 1].imm, 40);
  assert_int_equal(function->insts[function->inst_count - 1].scale, 8);
}

KILN_TEST(an_index_may_have_any_scale) {
  fixture_t f = begin(arena);
  kiln_ssa_store(f.b, (kiln_ssa_address_t){.base = f.memory, .index = f.x, .scale = 24}, f.y);
  expect_ops(f, "multiply store");
  int64_t values[7] = {0};
  run(f, values, 2, 9);
  assert_int_equal(values[6], 9);
}

KILN_TEST(known_masks_and_even_gathers_need_no_tests) {
  fixture_t f = begin(arena);
  kiln_ssa_builder_t *b = f.b;
  kiln_ssa_t start = kiln_ssa_cast(b, KILN_SSA_CONVERT, KILN_SSA_I32, f.x);
  kiln_ssa_t steps = kiln_ssa_lane_index(b, (kiln_ssa_type_t){KILN_SSA_I32, 4}, 1);
  kiln_ssa_address_t address = {.base = f.memory, .scale = 8, .mask = kiln_ssa_mask(b, 4, 5)};
  address.index = kiln_ssa_binary(b, KILN_SSA_ADD, start, steps);
  kiln_ssa_t value = kiln_ssa_load(b, f32x4, address);
  address.mask = kiln_ssa_mask(b, 4, 0);
  kiln_ssa_store(b, address, value);
  address.mask = kiln_ssa_mask(b, 4, 15);
  address.scale = 4;
  kiln_ssa_store(b, address, value);
  expect_ops(f, "convert convert load insert load insert store");
}

static void check_division(kiln_arena_t *arena, kiln_ssa_kind_t kind, int64_t divisor) {
  fixture_t f = begin(arena);
  kiln_ssa_t x = kiln_ssa_cast(f.b, KILN_SSA_CONVERT, kind, f.x);
  kiln_ssa_t y = kiln_ssa_cast(f.b, KILN_SSA_CONVERT, kind, f.y);
  const kiln_ssa_op_t ops[] = {KILN_SSA_DIVIDE, KILN_SSA_UDIVIDE};
  for (int i = 0; i < 2; i++) {
    store(f, 16 * i, kiln_ssa_binary_int(f.b, ops[i], x, divisor));
    store(f, 16 * i + 8, kiln_ssa_binary(f.b, ops[i], x, y));
  }
  kiln_ssa_end_function(f.b);
  // A poor multiplier first errs around the greatest multiples of the divisor.
  uint64_t top = kind == KILN_SSA_I32 ? UINT32_MAX : UINT64_MAX;
  uint64_t magnitude = (divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor) & top;
  uint64_t signed_multiple = top / 2 / magnitude * magnitude;
  const uint64_t centers[] = {0, top / 2, signed_multiple, -signed_multiple,
                              top - top % ((uint64_t)divisor & top)};
  for (size_t i = 0; i < 3 * KILN_COUNTOF(centers); i++) {
    int64_t results[4] = {0};
    run(f, results, (int64_t)(centers[i / 3] + i % 3 - 1), divisor);
    assert_int_equal(results[0], results[1]);
    assert_int_equal(results[2], results[3]);
  }
}

KILN_TEST(division_by_a_constant_is_exact) {
  kiln_random_t random = {1};
  for (int64_t i = 2; i < 400; i++) {
    int64_t large = (int64_t)(kiln_random_bits(&random) >> i % 48 | 2) & ~(int64_t)4;
    const int64_t divisors[] = {i, -i, large};
    for (size_t k = 0; k < KILN_COUNTOF(divisors); k++) {
      check_division(arena, KILN_SSA_I32, (int32_t)divisors[k]);
      check_division(arena, KILN_SSA_I64, divisors[k]);
    }
  }
  check_division(arena, KILN_SSA_I32, INT32_MIN);
  check_division(arena, KILN_SSA_I64, INT64_MIN);
}

static uint32_t add_function_with_data(kiln_ssa_module_t *module, const char *data) {
  fixture_t f = begin_in(module);
  store(f, 0, kiln_ssa_data(f.b, data, strlen(data)));
  return kiln_ssa_end_function(f.b);
}

KILN_TEST(equal_functions_and_data_are_shared) {
  kiln_ssa_module_t *module = begin(arena).module;
  assert_int_equal(add_function_with_data(module, "one"), 0);
  assert_int_equal(add_function_with_data(module, "two"), 1);
  assert_int_equal(add_function_with_data(module, "one"), 0);
  assert_int_equal(module->data_bytes, 64 + 3);
  assert_int_equal((uintptr_t)module->data % 64, 0);
}

static void add_unlike_kinds(void *arena) {
  fixture_t f = begin(arena);
  kiln_ssa_binary(f.b, KILN_SSA_ADD, f.x, load(f, f32x4, 0));
}

KILN_TEST(unlike_kinds_are_an_error) {
  kiln_expect_error(kiln_arena_run(arena, add_unlike_kinds, arena), KILN_INTERNAL,
                    "i64x1 where it needs f32x4");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(equal_values_get_one_number),
      cmocka_unit_test(floats_keep_their_bits),
      cmocka_unit_test(invariants_leave_loops_but_not_ifs),
      cmocka_unit_test(known_control_and_dead_code_leave_nothing),
      cmocka_unit_test(bundles_pass_through_loops_and_ifs),
      cmocka_unit_test(constant_parts_of_an_index_join_the_offset),
      cmocka_unit_test(an_index_may_have_any_scale),
      cmocka_unit_test(known_masks_and_even_gathers_need_no_tests),
      cmocka_unit_test(division_by_a_constant_is_exact),
      cmocka_unit_test(equal_functions_and_data_are_shared),
      cmocka_unit_test(unlike_kinds_are_an_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

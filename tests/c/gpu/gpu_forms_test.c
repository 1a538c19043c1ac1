// Each kernel form on ragged shapes, against the reference evaluator. Under Oclgrind, this also
// finds races and stray accesses.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/gpu.h"
#include "support/graph_text.h"
#include "support/test.h"

// What a graph must come to.
typedef struct outcome_t {
  const char *mark;  // text that only the intended form writes, or null
  size_t launches;   // unless it is 0
  double tolerance;  // absolute; the inputs are small whole numbers
} outcome_t;

static kiln_gpu_program_t check(kiln_arena_t *arena, outcome_t outcome, const char *text) {
  kiln_graph_t *graph = kiln_test_parse(arena, "%s", text);
  kiln_options_t options = kiln_test_options();
  options.gpu_libraries = KILN_USE_OFF;
  kiln_gpu_program_t program = kiln_test_gpu_program(graph, options);
  size_t launches = kiln_test_count_commands(&program, KILN_GPU_LAUNCH);
  if ((outcome.mark && !strstr(program.text, outcome.mark)) ||
      (outcome.launches && outcome.launches != launches)) {
    fail_msg("%s\ngives %zu launches of\n%s", text, launches, program.text);
  }
  if (kiln_test_gpu()) kiln_test_compare_on_gpu(arena, graph, options, outcome.tolerance);
  return program;
}
#define CHECK(mark, launches, ...) \
  check(arena, (outcome_t){mark, launches, 0}, kiln_arena_format(arena, __VA_ARGS__))

KILN_TEST(maps_use_vectors_where_all_are_aligned) {
  CHECK("f32x4", 1,
        "func(x: f32[65,260], b: f32[260], c: s8[65]) {"
        "  wide: f32[65,260] = broadcast(b) {dimensions=[1]}  f: f32[65] = convert(c)"
        "  tall: f32[65,260] = broadcast(f) {dimensions=[0]}  s = add(x, wide)"
        "  y = multiply(s, tall)  h: f16[65,260] = convert(y)  return y, h }");
  CHECK(NULL, 1,
        "func(x: s16[16389]) { z: s16[] = constant(7)"
        "  y: s16[16392] = pad(x, z) {low=[1], high=[2]}  return y }");
}

KILN_TEST(reductions_share_rows_and_columns_among_threads) {
  const char *const cases[][3] = {{"7,1301", "7", "1"},
                                  {"257,37", "37", "0"},
                                  {"3001,3", "3", "0"},
                                  {"5,31,67", "31", "0,2"},
                                  {"20011", "", "0"}};
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    CHECK("reach", 0,
          "func(x: f32[%s]) { z: f32[] = constant(0)"
          "  y: f32[%s] = reduce(x, z) {dimensions=[%s]} (add)  return y }",
          cases[i][0], cases[i][1], cases[i][2]);
  }
}

KILN_TEST(stages_of_a_row_share_one_launch) {
  CHECK("SHARED f32 l", 1,
        "func(x: f32[37,301]) { low: f32[] = constant(-inf)  z: f32[] = constant(0)"
        "  m: f32[37] = reduce(x, low) {dimensions=[1]} (maximum)"
        "  wide: f32[37,301] = broadcast(m) {dimensions=[0]}  d = subtract(x, wide)"
        "  s: f32[37] = reduce(d, z) {dimensions=[1]} (add)"
        "  sums: f32[37,301] = broadcast(s) {dimensions=[0]}  y = multiply(d, sums)  return y }");
}

KILN_TEST(transposes_go_through_tiles) {
  CHECK("tile1", 1,
        "func(x: f64[3,45,67], y: u8[67,3,45]) {"
        "  c: f64[67,3,45] = convert(y)"
        "  a: f64[3,45,67] = transpose(c) {permutation=[1,2,0]}"
        "  b: f64[3,67,45] = reshape(x)  e: f64[3,45,67] = transpose(b) {permutation=[0,2,1]}"
        "  s = add(a, e)  return s }");
}

KILN_TEST(products_take_any_layout_and_an_epilogue) {
  const char *const cases[][5] = {{"f32", "67,53", "53,45", "1", "0"},
                                  {"f64", "53,67", "45,53", "0", "1"},
                                  {"s32", "67,9", "45,9", "1", "1"},
                                  {"bf16", "17,67", "17,45", "0", "0"}};
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    const char *const *c = cases[i];
    CHECK("slice0", 1,
          "func(a: %s[%s], b: %s[%s], bias: %s[45]) {"
          "  p: %s[67,45] = dot(a, b) {lhs_contracting=[%s], rhs_contracting=[%s]}"
          "  wide: %s[67,45] = broadcast(bias) {dimensions=[1]}  y = maximum(p, wide)  return y }",
          c[0], c[1], c[0], c[2], c[0], c[0], c[3], c[4], c[0]);
  }
}

// Oclgrind would take minutes, so it runs only the first and last groups, and values do not count.
KILN_TEST(a_product_with_many_groups_takes_the_largest_tile) {
  bool is_sampled = kiln_test_gpu() && strstr(kiln_test_gpu()->facts.name, "Oclgrind");
  setenv("OCLGRIND_QUICK", "1", 1);
  check(arena, (outcome_t){"sums[8][8]", 1, is_sampled ? INFINITY : 0},
        "func(a: f32[200,97,10], b: f32[200,10,101]) { p: f32[200,97,101] = dot(a, b)"
        "  {lhs_batch=[0], rhs_batch=[0], lhs_contracting=[2], rhs_contracting=[1]}  return p }");
  unsetenv("OCLGRIND_QUICK");
}

KILN_TEST(a_convolution_stores_no_patches) {
  kiln_gpu_program_t program =
      CHECK("slice0", 0,
            "func(x: f32[2,13,11,5], w: f32[3,3,5,19]) { y: f32[2,7,11,19] = convolution(x, w)"
            "  {lhs_spec=[0,3,1,2], rhs_spec=[3,2,0,1], out_spec=[0,3,1,2], strides=[2,1],"
            "   low=[1,1], high=[1,1]}  return y }");
  assert_true(program.slab_bytes < INT64_C(2) * 7 * 11 * 45 * 4 / 2);
}

KILN_TEST(sorts_are_stable) {
  const char *const cases[][2] = {{"301,5", "1"}, {"3,300,2", "1"}, {"2500", "0"}};
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    const char *dims = cases[i][0], *axis = cases[i][1];
    CHECK("runs1", 0,
          "func(x: f32[%s]) { i: s32[%s] = iota() {dimension=%s}"
          "  y: f32[%s], j: s32[%s] = sort(x, i) {dimension=%s}"
          "  (a: f32[], b: f32[], c: s32[], d: s32[]) { p = compare(a, b) {direction=lt} return p }"
          "  return y, j }",
          dims, dims, axis, dims, dims, axis);
  }
  CHECK("runs1", 0, "func(x: f16[3,70]) { v: f16[3,9], i: s32[3,9] = top_k(x)  return v, i }");
}

KILN_TEST(scans_are_cut_into_short_rows) {
  CHECK(NULL, 0,
        "func(x: s32[3,4099], y: f32[131,70]) {"
        "  a: s32[3,4099] = cumulative(x) {dimension=1, reverse=true} (add)"
        "  b: f32[131,70] = cumulative(y) {dimension=0} (maximum)  return a, b }");
}

KILN_TEST(scatters_keep_the_order_of_their_updates) {
  const char *last = "(a: f32[], b: f32[]) { return b }";
  CHECK(NULL, 0,
        "func(x: f32[4,301], i: s32[31], u: f32[31,301]) { r: f32[4,301] = scatter(x, i, u)"
        "  {window_dims=[1], collapsed_dims=[0], index_map=[0], index_vector_dim=1} %s"
        "  g: f32[31,301] = gather(r, i) {window_dims=[1], collapsed_dims=[0], index_map=[0],"
        "  index_vector_dim=1, slice_sizes=[1,301]}  return r, g }",
        last);
  CHECK(NULL, 0,
        "func(x: f32[303], i: s32[31], u: f32[31,300]) { r: f32[303] = scatter(x, i, u)"
        "  {window_dims=[1], index_map=[0], index_vector_dim=1} %s  return r }",
        last);
}

// The indices repeat, and some are out of bounds.
KILN_TEST(long_scatters_are_sorted) {
  CHECK("runs1", 0,
        "func(x: f32[3,2], i: s8[1031], u: f32[2,1031]) { r: f32[3,2] = scatter(x, i, u)"
        "  {window_dims=[0], collapsed_dims=[0], index_map=[0], index_vector_dim=1} (add)  return "
        "r }");
  CHECK("runs1", 0,
        "func(x: s16[3,2,4], i: s64[21,3,49], u: s16[21,2,49]) { r: s16[3,2,4] = scatter(x, i, u)"
        "  {window_dims=[1], collapsed_dims=[0,2], index_map=[2,1,0], index_vector_dim=1}"
        "  (a: s16[], b: s16[]) { return b }  return r }");
}

KILN_TEST(transforms_take_any_length) {
  const char *const texts[] = {
      "func(x: c64[3,6,35]) { y: c64[3,6,35] = fft(x) {fft_type=fft, lengths=[6,35]}  return y }",
      "func(x: f32[2,67]) { y: c64[2,34] = fft(x) {fft_type=rfft, lengths=[67]}  return y }",
      "func(x: c128[5,12]) { y: f64[5,22] = fft(x) {fft_type=irfft, lengths=[5,22]}  return y }"};
  for (size_t i = 0; i < KILN_COUNTOF(texts); i++)
    check(arena, (outcome_t){NULL, 0, 1e-4}, texts[i]);
}

// Each trip adds the largest element, and on odd trips turns the array around.
static const char *loop_text(kiln_arena_t *arena, int size, const char *limit) {
  return kiln_arena_format(
      arena,
      "func(x: s32[%1$d], n: u8[]) { z: s32[] = constant(0)  one: s32[] = constant(1)"
      "  three: u8[] = constant(3)  some = or(n, three)  few = and(some, three)  %2$s"
      "  k, r = while(z, x) (i: s32[], v: s32[%1$d]) {"
      "    more = compare(i, limit) {direction=lt}  return more"
      "  } (i: s32[], v: s32[%1$d]) {"
      "    m: s32[] = reduce(v, z) {dimensions=[0]} (maximum)"
      "    all: s32[%1$d] = broadcast(m)  w = add(v, all)  odd = and(i, one)"
      "    u: s32[%1$d] = case(odd) () { return w } () {"
      "      t: s32[%1$d] = reverse(w) {dimensions=[0]}  return t }"
      "    j = add(i, one)  return j, u }"
      "  return r }",
      size, limit);
}

KILN_TEST(small_loops_run_inside_one_kernel) {
  const char *unknown = "limit: s32[] = convert(few)", *known = "limit: s32[] = constant(9)";
  check(arena, (outcome_t){"KERNEL(1)", 1, 0}, loop_text(arena, 5, unknown));
  check(arena, (outcome_t){"for (;;)", 1, 0}, loop_text(arena, 301, unknown));
  check(arena, (outcome_t){"trip", 1, 0}, loop_text(arena, 45, known));
  kiln_gpu_program_t program = check(arena, (outcome_t){0}, loop_text(arena, 8193, unknown));
  assert_int_equal(kiln_test_count_commands(&program, KILN_GPU_WHILE), 1);
  assert_int_equal(kiln_test_count_commands(&program, KILN_GPU_CASE), 1);
  program = check(arena, (outcome_t){0}, loop_text(arena, 8193, known));
  assert_int_equal(kiln_test_count_commands(&program, KILN_GPU_REPEAT), 1);
}

// The loop's start and its body both end by storing the counter, which invites merging them.
KILN_TEST(barriers_around_a_loop_stay_apart) {
  CHECK("for (;;)", 1,
        "func(n: s32[], x: u32[81]) { z: s32[] = constant(0)"
        "  k = while(z) (i: s32[]) { more = compare(i, n) {direction=lt}  return more }"
        "  (i: s32[]) { one: s32[] = constant(1)  j = add(i, one)  return j }"
        "  return k, x }");
}

KILN_TEST(a_stage_may_touch_more_arrays_than_a_kernel_has_arguments) {
  enum { COUNT = 130 };
  kiln_text_t text = {.arena = arena};
  kiln_text_printf(&text, "func(s0: s32[9]");
  for (int i = 1; i < COUNT; i++) kiln_text_printf(&text, ", x%d: s32[9]", i);
  kiln_text_printf(&text, ") {");
  for (int i = 1; i < COUNT; i++) kiln_text_printf(&text, " s%d = add(s%d, x%d)", i, i - 1, i);
  for (int i = 1; i < COUNT; i++) kiln_text_printf(&text, "%s s%d", i > 1 ? "," : " return", i);
  CHECK(NULL, 0, "%s }", text.data);
}

// The forms are checked above without a device too.
KILN_TEST(the_kernels_ran) {
  if (!kiln_test_gpu()) skip();
  assert_true(kiln_test_gpu()->facts.memory_bytes > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(maps_use_vectors_where_all_are_aligned),
      cmocka_unit_test(reductions_share_rows_and_columns_among_threads),
      cmocka_unit_test(stages_of_a_row_share_one_launch),
      cmocka_unit_test(transposes_go_through_tiles),
      cmocka_unit_test(products_take_any_layout_and_an_epilogue),
      cmocka_unit_test(a_product_with_many_groups_takes_the_largest_tile),
      cmocka_unit_test(a_convolution_stores_no_patches),
      cmocka_unit_test(sorts_are_stable),
      cmocka_unit_test(scans_are_cut_into_short_rows),
      cmocka_unit_test(scatters_keep_the_order_of_their_updates),
      cmocka_unit_test(long_scatters_are_sorted),
      cmocka_unit_test(transforms_take_any_length),
      cmocka_unit_test(small_loops_run_inside_one_kernel),
      cmocka_unit_test(barriers_around_a_loop_stay_apart),
      cmocka_unit_test(a_stage_may_touch_more_arrays_than_a_kernel_has_arguments),
      cmocka_unit_test(the_kernels_ran),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

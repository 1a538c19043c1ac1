// Products and convolutions through cuBLASLt and cuDNN, with KILN_TEST_GPU=cuda.
#include <stdlib.h>
#include <string.h>

#include "gpu/libraries/library.h"
#include "support/chooser.h"
#include "support/convolutions.h"
#include "support/gpu.h"
#include "support/graph_text.h"
#include "support/optimized.h"
#include "support/test.h"

static kiln_options_t options_for(kiln_library_use_t use) {
  const char *kind = getenv("KILN_TEST_GPU");
  if (!kind || strcmp(kind, "cuda") != 0) skip();
  kiln_options_t options = kiln_test_options();
  options.gpu_libraries = use;
  return options;
}

// That of the first call, or null.
static const void *problem_of(const kiln_graph_t *graph, kiln_options_t options) {
  kiln_gpu_program_t program = kiln_test_gpu_program(graph, options);
  for (size_t i = 0; i < program.commands.count; i++) {
    const kiln_gpu_command_t *call = &program.commands.items[i];
    if (call->kind != KILN_GPU_LIBRARY_CALL) continue;
    return (const kiln_gpu_place_t *)(program.words.items + call->first_word) + 3;
  }
  return NULL;
}

static kiln_graph_t *square(kiln_arena_t *arena, const char *type, int size, const char *more) {
  return kiln_test_parse(arena,
                         "func(a: %1$s[%2$d,%2$d], b: %1$s[%2$d,%2$d]) { p: %1$s[%2$d,%2$d] ="
                         "  dot(a, b) {lhs_contracting=[1], rhs_contracting=[0]%3$s}  return p }",
                         type, size, more);
}

KILN_TEST(plain_layouts_need_no_kernel) {
  static const char *const types[] = {"f32", "f64", "bf16", "f16"};
  kiln_options_t options = options_for(KILN_USE_ALL);
  for (int i = 0; i < 4; i++) {
    kiln_graph_t *graph = kiln_test_parse(
        arena,
        "func(a: %1$s[3,%2$s], b: %1$s[3,%3$s]) { p: %1$s[3,24,40] = dot(a, b) {lhs_batch=[0],"
        "  rhs_batch=[0], lhs_contracting=[%4$d], rhs_contracting=[%5$d]}  return p }",
        types[i], i % 2 ? "16,24" : "24,16", i / 2 ? "40,16" : "16,40", 2 - i % 2, 1 + i / 2);
    kiln_gpu_program_t program = kiln_test_gpu_program(graph, options);
    assert_int_equal(program.library_call_count, 1);
    assert_int_equal(program.kernel_count, 0);
    kiln_test_compare_on_gpu(arena, graph, options, 0);
  }
}

KILN_TEST(other_layouts_are_transposed) {
  kiln_options_t options = options_for(KILN_USE_ALL);
  kiln_graph_t *graph = kiln_test_parse(
      arena,
      "func(a: f32[4,5,3,6,2], b: f32[2,7,4,3]) { p: f32[3,5,6,7] = dot(a, b) {lhs_batch=[2],"
      "  rhs_batch=[3], lhs_contracting=[4,0], rhs_contracting=[0,2]}  return p }");
  assert_non_null(problem_of(graph, options));
  kiln_test_compare_on_gpu(arena, graph, options, 0);
}

KILN_TEST(narrow_operands_stay_narrow) {
  kiln_options_t options = options_for(KILN_USE_ALL);
  for (int rounds = 0; rounds < 2; rounds++) {
    kiln_graph_t *graph = kiln_test_parse(
        arena,
        "func(a: bf16[384], b: bf16[16,40]) { x: f32[384] = convert(a)  y: f32[16,40] = convert(b)"
        "  z: f32[24,16] = reshape(x)"
        "  p: f32[24,40] = dot(z, y) {lhs_contracting=[1], rhs_contracting=[0]}"
        "  h: bf16[24,40] = convert(p)  return %s }",
        rounds ? "h" : "h, p");
    const kiln_gpu_product_t *p = problem_of(graph, options);
    assert_true(p && p->dtype == KILN_BF16 && p->result_dtype == (rounds ? KILN_BF16 : KILN_F32));
    kiln_test_compare_on_gpu(arena, graph, options, 0);
  }
}

KILN_TEST(only_large_products_go_unless_the_tuner_objects) {
  kiln_options_t options = options_for(KILN_USE_LARGE);
  assert_null(problem_of(square(arena, "f32", 64, ""), options));
  assert_null(problem_of(square(arena, "s32", 256, ""), options));
  assert_non_null(problem_of(square(arena, "f32", 256, ""), options));
  assert_null(problem_of(square(arena, "f32", 256, ""), options_for(KILN_USE_OFF)));
  kiln_test_chooser_t chooser = kiln_test_chooser(1);
  options.chooser = &chooser.chooser;
  assert_null(problem_of(square(arena, "f32", 256, ""), options));
}

// The simulator declines this size.
KILN_TEST(what_a_library_declines_is_still_computed) {
  kiln_test_compare_on_gpu(arena, square(arena, "f32", 13, ""), options_for(KILN_USE_ALL), 0);
}

// Whether the sum keeps a bit of its one term that tf32 lacks.
static bool is_precise(kiln_arena_t *arena, const kiln_graph_t *graph, kiln_options_t options) {
  assert_non_null(problem_of(graph, options));
  float *a = KILN_NEW(arena, float, 1 << 16), *b = KILN_NEW(arena, float, 1 << 16);
  *a = 1 + 0x1p-20F, *b = 1;
  return *(float *)kiln_test_run_on_gpu(arena, graph, options, (const void *[]){a, b})[0] == *a;
}

KILN_TEST(f32_keeps_its_bits_unless_tf32_is_allowed) {
  kiln_options_t options = options_for(KILN_USE_ALL);
  kiln_graph_t *convolution = kiln_test_parse(
      arena,
      "func(x: f32[2,16,16,64], w: f32[3,3,64,64]) { y: f32[2,14,14,64] = convolution(x, w)"
      "  {lhs_spec=[0,3,1,2], rhs_spec=[3,2,0,1], out_spec=[0,3,1,2]}  return y }");
  assert_true(is_precise(arena, convolution, options));
  assert_true(is_precise(arena, square(arena, "f32", 256, ""), options));
  options.allows_tf32 = true;
  assert_true(is_precise(arena, square(arena, "f32", 256, ", precision=highest"), options));
  assert_false(is_precise(arena, square(arena, "f32", 256, ""), options));
}

KILN_TEST(random_convolutions_become_all_three_passes) {
  kiln_options_t options = options_for(KILN_USE_ALL);
  int64_t first = kiln_test_setting("KILN_GRAPH_SEED", 0), counts[3] = {0};
  for (int64_t seed = first; seed < first + kiln_test_setting("KILN_GRAPH_COUNT", 60); seed++) {
    kiln_graph_t *graph = kiln_random_convolution(arena, &(kiln_random_t){(uint64_t)seed}, 2);
    const kiln_gpu_convolution_t *p = problem_of(graph, options);
    if (!p) continue;
    counts[p->result]++;
    kiln_test_compare_on_gpu(arena, graph, options, 0);
  }
  assert_true(counts[KILN_GPU_INPUT] && counts[KILN_GPU_FILTER] && counts[KILN_GPU_OUTPUT]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(plain_layouts_need_no_kernel),
      cmocka_unit_test(other_layouts_are_transposed),
      cmocka_unit_test(narrow_operands_stay_narrow),
      cmocka_unit_test(only_large_products_go_unless_the_tuner_objects),
      cmocka_unit_test(what_a_library_declines_is_still_computed),
      cmocka_unit_test(f32_keeps_its_bits_unless_tf32_is_allowed),
      cmocka_unit_test(random_convolutions_become_all_three_passes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

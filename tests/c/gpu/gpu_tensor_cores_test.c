// The tensor-core form in every tile, type and layout. On OpenCL, plain loops stand for `mma`.
#include <string.h>

#include "support/chooser.h"
#include "support/gpu.h"
#include "support/graph_text.h"
#include "support/test.h"

enum { PLAIN_FORM = 0 };

static kiln_options_t options_with(kiln_test_chooser_t *chooser) {
  if (!kiln_test_gpu()) skip();
  kiln_options_t options = kiln_test_options();
  options.gpu_libraries = KILN_USE_OFF;
  options.allows_tf32 = true;
  options.chooser = chooser ? &chooser->chooser : NULL;
  return options;
}

static int count_in(const char *text, const char *word) {
  int count = 0;
  for (; (text = strstr(text, word)); text++) count++;
  return count;
}

// Bit 0 of the layout turns a around, and bit 1 b.
static kiln_graph_t *product(kiln_arena_t *arena, const char *type, int layout, int m, int n, int k,
                             const char *attributes) {
  bool turns_a = layout & 1, turns_b = layout & 2;
  return kiln_test_parse(arena,
                         "func(a: %1$s[2,%2$d,%3$d], b: %1$s[2,%4$d,%5$d], bias: %1$s[%7$d]) {"
                         "  p: %1$s[2,%6$d,%7$d] = dot(a, b) {lhs_batch=[0], rhs_batch=[0],"
                         "    lhs_contracting=[%8$d], rhs_contracting=[%9$d]%10$s}"
                         "  wide: %1$s[2,%6$d,%7$d] = broadcast(bias) {dimensions=[2]}"
                         "  y = maximum(p, wide)  return y }",
                         type, turns_a ? k : m, turns_a ? m : k, turns_b ? n : k, turns_b ? k : n,
                         m, n, 2 - turns_a, 1 + turns_b, attributes);
}

// Returns the number of candidates.
static size_t check(kiln_arena_t *arena, const kiln_graph_t *graph, size_t tile, int copied_sides) {
  kiln_test_chooser_t chooser = kiln_test_chooser(PLAIN_FORM);
  kiln_options_t options = options_with(&chooser);
  kiln_test_gpu_program(graph, options);
  assert_true(chooser.count > 1);
  chooser.number = 1 + tile % (chooser.count - 1);
  kiln_gpu_program_t program = kiln_test_gpu_program(graph, options);
  assert_int_equal(count_in(program.text, "MULTIPLY("), 1);
  assert_int_equal(count_in(program.text, "start_copy("), copied_sides);
  kiln_test_compare_on_gpu(arena, graph, options, 0);
  return chooser.count;
}

static const char *const types[] = {"bf16", "f16", "f32"};

// OpenCL is far slower to compile or to check these, so it has a sample.
static bool is_sampled(void) {
  if (!kiln_test_gpu()) skip();
  return !kiln_test_gpu()->facts.has_tensor_cores;
}

// The depth fills the ring more than once.
KILN_TEST(aligned_operands_are_copied_in_every_layout) {
  for (int i = 0; i < (is_sampled() ? 1 : 12); i++) {
    check(arena, product(arena, types[i % 3], i % 4, 40, 24, 136, ""), (size_t)i, 2);
  }
}

KILN_TEST(every_tile_covers_a_result_of_several) {
  if (is_sampled()) skip();
  for (size_t tile = 0, count = 2; tile + 1 < count; tile++) {
    count = check(arena, product(arena, "bf16", (int)tile % 4, 264, 264, 40, ""), tile, 2);
  }
}

KILN_TEST(ragged_operands_are_computed) {
  for (int i = 0; i < (is_sampled() ? 1 : 4); i++) {
    check(arena, product(arena, types[i % 3], i, 35, 29, 37, ""), (size_t)i + 3, 0);
  }
  check(arena, product(arena, "f16", 0, 35, 29, 32, ""), 0, 1);
}

KILN_TEST(a_padded_convolution_is_a_product_too) {
  kiln_graph_t *graph = kiln_test_parse(
      arena,
      "func(x: bf16[2,5,7,5], w: bf16[3,3,5,24]) { y: bf16[2,3,7,24] = convolution(x, w)"
      "  {lhs_spec=[0,3,1,2], rhs_spec=[3,2,0,1], out_spec=[0,3,1,2], strides=[2,1],"
      "   low=[1,1], high=[1,1]}  return y }");
  check(arena, graph, 4, 1);
}

static bool has_tensor_cores(const kiln_graph_t *graph, kiln_options_t options) {
  return strstr(kiln_test_gpu_program(graph, options).text, "MULTIPLY(") != NULL;
}

KILN_TEST(only_the_tuner_picks_them_and_tf32_needs_leave) {
  assert_false(has_tensor_cores(product(arena, "bf16", 0, 256, 256, 256, ""), options_with(NULL)));
  kiln_test_chooser_t chooser = kiln_test_chooser(1);
  kiln_options_t options = options_with(&chooser);
  assert_false(has_tensor_cores(product(arena, "f64", 0, 64, 64, 64, ""), options));
  assert_false(
      has_tensor_cores(product(arena, "f32", 0, 64, 64, 64, ", precision=highest"), options));
  assert_true(has_tensor_cores(product(arena, "f32", 0, 64, 64, 64, ""), options));
  options.allows_tf32 = false;
  assert_false(has_tensor_cores(product(arena, "f32", 0, 64, 64, 64, ""), options));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aligned_operands_are_copied_in_every_layout),
      cmocka_unit_test(every_tile_covers_a_result_of_several),
      cmocka_unit_test(ragged_operands_are_computed),
      cmocka_unit_test(a_padded_convolution_is_a_product_too),
      cmocka_unit_test(only_the_tuner_picks_them_and_tf32_needs_leave),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

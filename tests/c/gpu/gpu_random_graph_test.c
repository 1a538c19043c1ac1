// GPU kernels agree with the reference evaluator on random programs. See
// support/random_graph/property.h for settings.
#include "support/gpu.h"
#include "support/random_graph/property.h"
#include "support/test.h"

static void matches_reference(kiln_arena_t *arena, const kiln_example_t *program) {
  void *const *expected = kiln_reference_results(arena, program, program->graph);
  void *const *actual =
      kiln_test_run_on_gpu(arena, program->graph, kiln_test_options(), program->parameters);
  kiln_compare_results(arena, program, "the GPU", actual, expected);
}

KILN_TEST(kernels_match_the_reference) {
  if (!kiln_test_has_gpu()) skip();
  kiln_check_random_programs(matches_reference, 20);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_the_reference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

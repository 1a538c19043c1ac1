// Programs at and past the limits of docs/limits.md, on a thread whose stack is as small as it may
// be.
#include <pthread.h>
#include <unistd.h>

#include "base/text.h"
#include "compiler/executable.h"
#include "support/graph_text.h"
#include "support/test.h"

enum { SMALL_STACK_BYTES = 64 << 10, GUARD_BYTES = 1 << 20 };

typedef struct trial_t {
  const kiln_graph_t *graph;
  kiln_options_t options;
  void *const *buffers;
} trial_t;

static void *compile_and_run(void *argument) {
  const trial_t *trial = argument;
  kiln_executable_t *executable;
  kiln_status_t status = kiln_compile_graph(trial->graph, &trial->options, &executable);
  if (!status) status = kiln_executable_run(executable, trial->buffers, NULL);
  kiln_executable_release(executable);
  return status;
}

static kiln_status_t try_on_small_stack(const kiln_graph_t *graph, void *const *buffers) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes,
                            kiln_max(SMALL_STACK_BYTES, sysconf(_SC_THREAD_STACK_MIN)));
  pthread_attr_setguardsize(&attributes, GUARD_BYTES);
  trial_t trial = {graph, kiln_test_options(), buffers};
  pthread_t thread;
  void *status = NULL;
  assert_int_equal(pthread_create(&thread, &attributes, compile_and_run, &trial), 0);
  pthread_join(thread, &status);
  pthread_attr_destroy(&attributes);
  return status;
}

// Each level adds 1 to x.
static const char *nested(kiln_arena_t *arena, int levels, const char *opening,
                          const char *closing) {
  kiln_text_t text = {.arena = arena};
  kiln_text_printf(&text, "func(x: s32[], n: s32[]) { z: s32[] = constant(0) ");
  for (int i = 0; i < levels; i++) kiln_text_printf(&text, "%s x = add(x, n) ", opening);
  for (int i = 0; i < levels; i++) kiln_text_printf(&text, "%s", closing);
  kiln_text_printf(&text, "return x }");
  return text.data;
}

KILN_TEST(the_deepest_nests_run_and_deeper_ones_are_refused) {
  static const char *const forms[][2] = {
      {"x: s32[] = case(n) () { return z } () {", "return x } "},
      {"i, x = while(z, x) (i: s32[], x: s32[]) { c = compare(i, n) {direction=lt} return c } "
       "(i: s32[], x: s32[]) { j = add(i, n)",
       "return j, x } "},
  };
  for (size_t i = 0; i < KILN_COUNTOF(forms); i++) {
    const char *deepest = nested(arena, KILN_MAX_NESTING - 1, forms[i][0], forms[i][1]);
    int32_t x = 5, n = 1, y = 0;
    kiln_expect_ok(
        try_on_small_stack(kiln_test_parse(arena, "%s", deepest), (void *[]){&x, &n, &y}));
    assert_int_equal(y, x + KILN_MAX_NESTING - 1);
    const char *deeper = nested(arena, 10000, forms[i][0], forms[i][1]);
    kiln_expect_error(kiln_test_try_parse(arena, deeper), KILN_INVALID_ARGUMENT,
                      "nest too deeply: the limit is 200");
  }
}

KILN_TEST(a_long_chain_of_ops_compiles) {
  enum { LINKS = 5000 };
  kiln_text_t text = {.arena = arena};
  kiln_text_printf(&text, "func(x: u32[], y: u32[]) {");
  uint32_t x = 3, y = 5, got = 0, want = x;
  for (int i = 0; i < LINKS; i++, want = (want + y) * (want + y)) {
    kiln_text_printf(&text, "x = add(x, y) x = multiply(x, x) ");
  }
  const kiln_graph_t *graph = kiln_test_parse(arena, "%s return x }", text.data);
  kiln_expect_ok(try_on_small_stack(graph, (void *[]){&x, &y, &got}));
  assert_int_equal(got, want);
}

// A row of `e` lies in the kernel's frame, and is larger than the caller's stack.
KILN_TEST(a_frame_larger_than_the_stack_runs) {
  enum { ROWS = 64, COLUMNS = 50000 };
  const kiln_graph_t *graph = kiln_test_parse(
      arena,
      "func(x: f32[%1$d,%2$d]) { z: f32[] = constant(0) e = exp(x) "
      "s: f32[%1$d] = reduce(e, z) {dimensions=[1]} (add) "
      "b: f32[%1$d,%2$d] = broadcast(s) {dimensions=[0]} y = multiply(e, b) return y }",
      ROWS, COLUMNS);
  float *x = KILN_NEW(arena, float, ROWS *COLUMNS), *y = KILN_NEW(arena, float, ROWS *COLUMNS);
  kiln_expect_ok(try_on_small_stack(graph, (void *[]){x, y}));
  for (int i = 0; i < ROWS * COLUMNS; i++) assert_true(y[i] == COLUMNS);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_deepest_nests_run_and_deeper_ones_are_refused),
      cmocka_unit_test(a_long_chain_of_ops_compiles),
      cmocka_unit_test(a_frame_larger_than_the_stack_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

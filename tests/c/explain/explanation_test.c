// Timed code, and what is made of its records. See support/random_graph/property.h for settings.
#include "explain/explanation.h"

#include <string.h>

#include "compiler/profiled.h"
#include "runtime/pool.h"
#include "support/graph_text.h"
#include "support/random_graph/property.h"
#include "support/test.h"

static void check(kiln_arena_t *arena, kiln_status_t status) {
  if (status) kiln_arena_unwind(arena, status);
}

// Returns the results, one after another.
static kiln_text_t run(kiln_arena_t *arena, const kiln_executable_t *executable,
                       const void *const *parameters) {
  const kiln_executable_info_t *info = kiln_executable_info(executable);
  void **buffers = KILN_NEW(arena, void *, info->parameter_count + info->result_count);
  void **results = buffers + info->parameter_count;
  for (size_t i = 0; i < info->parameter_count; i++) {
    buffers[i] = KILN_COPY(arena, char, parameters[i], (size_t)info->parameters[i].size_bytes);
  }
  for (size_t i = 0; i < info->result_count; i++) {
    int64_t shared = kiln_executable_result_parameter(executable, i);
    results[i] =
        shared < 0 ? KILN_NEW(arena, char, (size_t)info->results[i].size_bytes) : buffers[shared];
  }
  check(arena, kiln_executable_run(executable, buffers, NULL));
  kiln_text_t bytes = {.arena = arena};
  for (size_t i = 0; i < info->result_count; i++) {
    kiln_text_append(&bytes, results[i], (size_t)info->results[i].size_bytes);
  }
  return bytes;
}

static void check_record(kiln_arena_t *arena, const kiln_record_t *record) {
  const kiln_catalog_t *catalog = record->catalog;
  int64_t calls = 0, previous_end_ns = record->begin_ns;
  for (size_t i = 0; i < catalog->count; i++) {
    const kiln_listing_t *listing = &catalog->listings[i];
    calls += record->watch.splits[i].calls;
    KILN_CHECK(arena, *listing->name && *listing->form && listing->parent < (int64_t)i);
    KILN_CHECK(arena, listing->parent != KILN_NO_PARENT || record->watch.splits[i].calls == 1);
    for (size_t j = 0; j < listing->inputs.count; j++) {
      KILN_CHECK(arena, listing->inputs.items[j] < i);
    }
  }
  KILN_CHECK(arena, calls == (int64_t)record->watch.lap_count + record->watch.lost_laps);
  for (size_t i = 0; i < record->watch.lap_count; i++) {
    kiln_lap_t lap = record->watch.laps[i];
    KILN_CHECK(arena, previous_end_ns <= lap.begin_ns && lap.end_ns <= record->end_ns);
    previous_end_ns = catalog->listings[lap.section].is_outer ? lap.begin_ns : lap.end_ns;
  }
}

static void timed_code_agrees(kiln_arena_t *arena, const kiln_example_t *program) {
  kiln_options_t options = kiln_test_options();
  kiln_pool_set_threads(options.thread_count = 2);
  kiln_executable_t *executable;
  check(arena, kiln_compile_graph(program->graph, &options, &executable));
  kiln_text_t expected = run(arena, executable, program->parameters);
  check(arena, kiln_make_twin(executable, program->graph));
  check(arena, kiln_recording_start(true));
  kiln_text_t actual = run(arena, executable, program->parameters);
  kiln_recording_t recording = kiln_recording_stop();
  kiln_executable_release(executable);
  KILN_CHECK(arena,
             memcmp(kiln_text_string(&actual), kiln_text_string(&expected), actual.size) == 0);
  KILN_CHECK(arena, recording.count == 1);
  check_record(arena, recording.first);
  kiln_recording_deinit(&recording);
}

KILN_TEST(timed_code_gives_the_same_results_and_ordered_laps) {
  kiln_check_random_programs(timed_code_agrees, 100);
}

KILN_TEST(text_keeps_its_characters_and_loses_its_controls) {
  assert_string_equal(kiln_plain_text(arena, "a<\"\xc3\xa9\xe6\xbc\xa2\xf0\x9f\x94\xa5"),
                      "a<\"\xc3\xa9\xe6\xbc\xa2\xf0\x9f\x94\xa5");
  assert_string_equal(kiln_plain_text(arena, "\n\x1b[2J\x7f.\xc2\x9b."),
                      "?"
                      "?[2J?.?"
                      "?.");
  // Too long a form, a surrogate, beyond Unicode, and cut short.
  const char *broken = kiln_plain_text(arena, "\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xe6\xbc");
  assert_int_equal(strspn(broken, "?"), 11);
}

static const char spinner[] =
    "func(x: f32[4096], n: s32[]) {"
    "  zero: s32[] = constant(0)  one: s32[] = constant(1)"
    "  e = exp(x) @(\"jit(f)/<b>/exp\", \"a/\\22m\\22.py\", 3)"
    "  k, y = while(zero, e) (i: s32[], v: f32[4096]) {"
    "    p = compare(i, n) {direction=lt}  return p"
    "  } (i: s32[], v: f32[4096]) {"
    "    r: f32[4096] = reverse(v) {dimensions=[0]}"
    "    w = tanh(r) @(\"jit(f)/while/body/tanh\", \"m.py\", 5)"
    "    j = add(i, one)  return j, w"
    "  } @(\"jit(f)/while\", \"m.py\", 4)"
    "  return y }";

static const kiln_row_t *find_row(const kiln_explanation_t *e, const char *name) {
  size_t i = 0;
  while (i < e->catalog->count && strcmp(e->rows[i].listing->name, name) != 0) i++;
  assert_true(i < e->catalog->count);
  return &e->rows[i];
}

static void expect_printed(kiln_arena_t *arena, const kiln_explanation_t *e,
                           void (*print)(kiln_text_t *, const kiln_explanation_t *),
                           const char *part) {
  kiln_text_t text = {.arena = arena};
  print(&text, e);
  assert_non_null(strstr(text.data, part));
}

KILN_TEST(an_explanation_counts_trips_and_escapes_names) {
  kiln_options_t options = kiln_test_options();
  kiln_pool_set_threads(options.thread_count = 1);
  const kiln_graph_t *graph = kiln_test_parse(arena, "%s", spinner);
  kiln_executable_t *executable;
  kiln_expect_ok(kiln_compile_graph(graph, &options, &executable));
  kiln_expect_ok(kiln_make_twin(executable, graph));
  const void **parameters = KILN_NEW(arena, const void *, 2);
  parameters[0] = KILN_NEW(arena, float, 4096);
  parameters[1] = &(int32_t){7};
  kiln_expect_ok(kiln_recording_start(false));
  kiln_expect_error(kiln_recording_start(true), KILN_FAILED_PRECONDITION, "already");
  run(arena, executable, parameters);
  run(arena, executable, parameters);
  kiln_recording_t recording = kiln_recording_stop();
  run(arena, executable, parameters);
  kiln_executable_release(executable);

  const kiln_explanation_t *e = kiln_explain(arena, &recording);
  assert_int_equal(e->run_count, 2);
  const kiln_row_t *first = find_row(e, "<b>/exp"), *inner = find_row(e, "while/tanh");
  assert_int_equal(first->effort.bytes, 2 * 4096 * sizeof(float));
  assert_int_equal(inner->calls, 7);
  assert_int_equal(inner->effort.bytes, 7 * first->effort.bytes);
  assert_ptr_equal(&e->rows[inner->listing->parent], find_row(e, "while"));
  assert_ptr_equal(&e->rows[inner->listing->inputs.items[0]], first);
  expect_printed(arena, e, kiln_explanation_print_table, "\"m\".py:3  <b>/exp\n");
  expect_printed(arena, e, kiln_explanation_print_json, "\"file\": \"a/\\\"m\\\".py\"");
  expect_printed(arena, e, kiln_explanation_print_page, "&#60;b&#62;/exp (&#34;m&#34;.py:3)");
  kiln_recording_deinit(&recording);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(timed_code_gives_the_same_results_and_ordered_laps),
      cmocka_unit_test(text_keeps_its_characters_and_loses_its_controls),
      cmocka_unit_test(an_explanation_counts_trips_and_escapes_names),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

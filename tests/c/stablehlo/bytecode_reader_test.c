// Reads the programs in programs/, whole and damaged. KILN_TEST_CORRUPTIONS sets how many of the
// latter.
#include <string.h>

#include "reference/evaluate.h"
#include "spmd/partition.h"
#include "stablehlo/reader.h"
#include "support/graph_text.h"
#include "support/test.h"

static const char *const programs[] = {"values-0.9.0",  "values-0.12.0",    "values-0.14.0",
                                       "values-1.17.0", "interface-1.17.0", "sharded-1.17.0"};

static kiln_bytes_t load(kiln_arena_t *arena, const char *name) {
  return kiln_test_read(arena, kiln_arena_format(arena, "stablehlo/programs/%s.mlirbc", name));
}

static void expect_equal_pairs(kiln_arena_t *arena, const char *name) {
  const kiln_graph_t *graph = kiln_stablehlo_read(arena, load(arena, name));
  kiln_value_list_t results = kiln_graph_entry(graph)->results;
  assert_int_equal(results.count, 26);
  void **out = KILN_NEW(arena, void *, results.count);
  for (size_t i = 0; i < results.count; i++) {
    out[i] = KILN_NEW(arena, char, (size_t)kiln_type_bytes(results.items[i]->type));
  }
  kiln_evaluate_graph(arena, graph, NULL, out);
  for (size_t i = 0; i < results.count; i += 2) {
    if (memcmp(out[i], out[i + 1], (size_t)kiln_type_bytes(results.items[i]->type)) != 0) {
      fail_msg("result %zu of %s is wrong", i, name);
    }
  }
}

KILN_TEST(ops_mean_the_same_in_every_version) {
  for (size_t i = 0; strstr(programs[i], "values"); i++) expect_equal_pairs(arena, programs[i]);
}

KILN_TEST(ports_locations_and_custom_calls_reach_the_graph) {
  const kiln_graph_t *expected = kiln_test_parse(
      arena,
      "func jit_step(token: token[], x: f32[2,3] {donated, alias=1},"
      "              spare: f8e4m3fn[] {donated, memory=pinned_host}) {"
      "  negated = negate(x) @(\"\", \"model.py\", 7)"
      "  erf = erf(negated)"
      "  own: f32[2,3] = call(erf) {callee=1, target=\"my.op\"}"
      "  token: token[], out: f32[2,3] = custom_call(token, own) {"
      "    target=log, api_version=4, has_effects=true, aliases=[1,1], operand_layouts=[0,1],"
      "    result_layouts=[0,1], config={scale: f32 0.5, mode: s8 -2, on: pred true,"
      "                                  sizes: u16[7, 7], inner: {name: \"a\"}, steps: s32[1, 2]}"
      "  } (a: f32[], b: f32[]) {"
      "    p: pred[] = call(a, b) {callee=2} @(\"jit(step)/log\", \"model.py\", 12)"
      "    return p"
      "  } @(\"jit(step)/log\", \"model.py\", 12)"
      "  custom_call() {target=legacy, api_version=2, has_effects=false, config=\"raw\\00\"}"
      "  return token, out {memory=device}"
      "}"
      "func(x: f32[2,3]) { return x }"
      "func(a: f32[], b: f32[]) { p = compare(a, b) {direction=gt, total_order=true} return p }");
  const kiln_graph_t *graph = kiln_stablehlo_read(arena, load(arena, "interface-1.17.0"));
  assert_string_equal(kiln_test_print(arena, graph), kiln_test_print(arena, expected));
}

static void expect_tiling(const kiln_tiling_t *tiling, kiln_ints_t tiles, int64_t addends,
                          kiln_ints_t devices) {
  assert_true(kiln_ints_equal(tiling->tiles, tiles));
  assert_int_equal(tiling->addends, addends);
  assert_true(kiln_ints_equal(tiling->devices, devices));
}

KILN_TEST(shardings_reach_the_ports) {
  kiln_partitioned_t out =
      kiln_partition(kiln_stablehlo_read(arena, load(arena, "sharded-1.17.0")));
  expect_tiling(&out.parameters[0], KILN_INTS(2, 2), 1, KILN_INTS(0, 4, 1, 5, 2, 6, 3, 7));
  expect_tiling(&out.parameters[1], KILN_INTS(2, 1), 1, KILN_INTS(0, 2, 4, 6, 1, 3, 5, 7));
  expect_tiling(&out.results[0], KILN_INTS(8, 1), 1, KILN_INTS(7, 6, 5, 4, 3, 2, 1, 0));
  expect_tiling(&out.results[1], KILN_INTS(4, 1), 2, KILN_INTS(0, 1, 2, 3, 4, 5, 6, 7));
}

typedef struct attempt_t {
  kiln_arena_t arena;
  kiln_bytes_t bytes;
} attempt_t;

// Printing follows every pointer in the graph.
static void read_and_print(void *argument) {
  attempt_t *attempt = argument;
  const kiln_graph_t *graph = kiln_stablehlo_read(&attempt->arena, attempt->bytes);
  kiln_test_print(&attempt->arena, graph->device_count > 1 ? kiln_partition(graph).graph : graph);
}

static kiln_status_t try_read(kiln_bytes_t bytes) {
  attempt_t attempt = {.bytes = bytes};
  kiln_arena_init(&attempt.arena);
  kiln_status_t status = kiln_arena_run(&attempt.arena, read_and_print, &attempt);
  kiln_arena_deinit(&attempt.arena);
  return status;
}

KILN_TEST(every_truncation_is_an_error) {
  for (size_t i = 0; i < KILN_COUNTOF(programs); i++) {
    kiln_bytes_t whole = load(arena, programs[i]);
    char *end = (char *)kiln_test_guarded(whole.size) + whole.size;
    for (size_t size = 0; size < whole.size; size++) {
      kiln_bytes_t start = {size, memcpy(end - size, whole.data, size)};
      kiln_expect_error(try_read(start), KILN_INVALID_ARGUMENT, "bytecode");
    }
  }
}

// Mostly small steps of a varint, which keep the container whole and so reach deeper checks.
static uint8_t corrupt(kiln_random_t *random, uint8_t byte) {
  if (kiln_random_int(random, 0, 2)) return (uint8_t)(byte + 2 * kiln_random_int(random, -4, 4));
  return (uint8_t)kiln_random_bits(random);
}

KILN_TEST(corruption_gives_a_sound_graph_or_a_plain_error) {
  int64_t count = kiln_test_setting("KILN_TEST_CORRUPTIONS", 1500);
  for (size_t i = 0; i < KILN_COUNTOF(programs); i++) {
    kiln_bytes_t whole = load(arena, programs[i]);
    uint8_t *copy = kiln_test_guarded(whole.size);
    for (int64_t seed = 0; seed < count; seed++) {
      kiln_random_t random = {(uint64_t)seed};
      memcpy(copy, whole.data, whole.size);
      for (int64_t left = kiln_random_int(&random, 1, 3); left > 0; left--) {
        uint8_t *byte = &copy[kiln_random_int(&random, 0, (int64_t)whole.size - 1)];
        *byte = corrupt(&random, *byte);
      }
      kiln_status_t status = try_read((kiln_bytes_t){whole.size, copy});
      kiln_code_t code = kiln_status_code(status);
      kiln_status_free(status);
      if (code == KILN_INTERNAL || code == KILN_RESOURCE_EXHAUSTED) {
        fail_msg("seed %d of %s gives code %d", (int)seed, programs[i], code);
      }
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ops_mean_the_same_in_every_version),
      cmocka_unit_test(ports_locations_and_custom_calls_reach_the_graph),
      cmocka_unit_test(shardings_reach_the_ports),
      cmocka_unit_test(every_truncation_is_an_error),
      cmocka_unit_test(corruption_gives_a_sound_graph_or_a_plain_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

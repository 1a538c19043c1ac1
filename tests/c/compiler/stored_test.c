#include "compiler/stored.h"

#include <stdlib.h>
#include <string.h>

#include "support/test.h"

// An early build stored `x * [1, 2, 3, 4] + 1`, with x donated. Every later one must load it, so
// the file is never made again.
static kiln_bytes_t read_sample(kiln_arena_t *arena) {
  return kiln_test_read(arena, "compiler/version1.stored");
}

static kiln_stored_t parse(kiln_bytes_t bytes) {
  kiln_stored_t stored = {0};
  kiln_expect_ok(kiln_stored_parse(bytes, &stored));
  return stored;
}

// Checks the program's results, and stores it again.
static kiln_bytes_t load_run_and_store(kiln_arena_t *arena, const kiln_stored_t *stored,
                                       const kiln_options_t *options) {
  kiln_executable_t *executable = NULL;
  kiln_expect_ok(kiln_stored_load(stored, options, &executable));
  assert_string_equal(kiln_executable_info(executable)->name, "jit_sample");
  assert_int_equal(kiln_executable_result_parameter(executable, 0), 0);
  float x[] = {10, 20, 30, 40};
  const float expected[] = {11, 41, 91, 161};
  kiln_expect_ok(kiln_executable_run(executable, (void *[]){x, x}, NULL));
  for (size_t i = 0; i < KILN_COUNTOF(x); i++) assert_true(x[i] == expected[i]);

  void *data = NULL;
  size_t size = 0;
  kiln_expect_ok(kiln_executable_store(executable, stored->caller_options, &data, &size));
  kiln_executable_release(executable);
  kiln_bytes_t bytes = {size, KILN_COPY(arena, char, data, size)};
  free(data);
  return bytes;
}

KILN_TEST(version_1_from_another_build_is_compiled_again) {
  kiln_options_t options = kiln_test_options();
  kiln_stored_t sample = parse(read_sample(arena));
  assert_true(sample.code.size > 0);
  assert_false(kiln_stored_code_fits(&sample, &options));
  load_run_and_store(arena, &sample, &options);
}

KILN_TEST(this_builds_code_is_reused_only_under_the_same_options) {
  kiln_options_t options = kiln_test_options();
  kiln_stored_t sample = parse(read_sample(arena));
  kiln_bytes_t first = load_run_and_store(arena, &sample, &options);
  kiln_stored_t ours = parse(first);
  assert_true(kiln_stored_code_fits(&ours, &options));
  kiln_bytes_t second = load_run_and_store(arena, &ours, &options);
  assert_int_equal(second.size, first.size);
  assert_memory_equal(second.data, first.data, first.size);

  kiln_options_t others[] = {options, options, options, options};
  others[0].isa = (options.isa + 1) % KILN_ISA_COUNT;
  others[1].keep_subnormals = !options.keep_subnormals;
  others[2].thread_count++;
  others[3].l2_bytes *= 2;
  for (size_t i = 0; i < KILN_COUNTOF(others); i++) {
    assert_false(kiln_stored_code_fits(&ours, &others[i]));
  }
}

KILN_TEST(every_truncation_and_changed_byte_is_refused) {
  kiln_bytes_t sample = read_sample(arena);
  char *changed = KILN_COPY(arena, char, sample.data, sample.size);
  kiln_stored_t stored;
  for (size_t i = 0; i < sample.size; i++) {
    kiln_expect_error(kiln_stored_parse((kiln_bytes_t){i, sample.data}, &stored),
                      KILN_INVALID_ARGUMENT, "stored");
    changed[i] ^= 0x40;
    bool is_in_version = i / sizeof(uint64_t) == 1;
    kiln_expect_error(kiln_stored_parse((kiln_bytes_t){sample.size, changed}, &stored),
                      is_in_version ? KILN_FAILED_PRECONDITION : KILN_INVALID_ARGUMENT, "stored");
    changed[i] ^= 0x40;
  }
}

// As if the checksum had been put right. Nothing is run.
KILN_TEST(numbers_in_the_code_section_are_checked) {
  enum { LEADING_WORDS = 24 };
  kiln_options_t options = kiln_test_options();
  kiln_stored_t sample = parse(read_sample(arena));
  const kiln_stored_t ours = parse(load_run_and_store(arena, &sample, &options));
  const uint64_t bad_words[] = {UINT64_C(0xfe00000000000000), 7};
  for (size_t i = 0; i < 2 * LEADING_WORDS && 4 * i + 8 <= ours.code.size; i++) {
    kiln_stored_t changed = ours;
    char *code = KILN_COPY(arena, char, ours.code.data, ours.code.size);
    memcpy(code + i / 2 * 8, &bad_words[i % 2], 8);
    changed.code.data = code;
    kiln_executable_t *executable;
    kiln_status_t status = kiln_stored_load(&changed, &options, &executable);
    if (status) {
      kiln_expect_error(status, KILN_INVALID_ARGUMENT, "damaged");
      continue;
    }
    assert_true(kiln_executable_info(executable)->slab_bytes >= 0);
    assert_int_equal(kiln_executable_result_parameter(executable, 0), 0);
    kiln_executable_release(executable);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(version_1_from_another_build_is_compiled_again),
      cmocka_unit_test(this_builds_code_is_reused_only_under_the_same_options),
      cmocka_unit_test(every_truncation_and_changed_byte_is_refused),
      cmocka_unit_test(numbers_in_the_code_section_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

// Headers that NumPy once wrote or would accept, and damaged ones. test_npy_files.py has the files
// that it writes today.
#include "cli/npy.h"

#include <string.h>

#include "support/test.h"

// It ends at an unreadable page.
static kiln_bytes_t make_file(const char *header, const char *data, size_t data_bytes) {
  size_t length = strlen(header), size = 10 + length + data_bytes;
  char *file = kiln_test_guarded(size);
  memcpy(file, (char[]){'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, (char)length, 0}, 10);
  memcpy(mempcpy(file + 10, header, length), data, data_bytes);
  return (kiln_bytes_t){size, file};
}

KILN_TEST(keys_come_in_any_order_and_style) {
  const char *header = "{\"shape\":(2L,3L,),\n \"fortran_order\" : True,\"descr\":\">u2\"}";
  kiln_npy_t array = kiln_npy_read(arena, make_file(header, "\0\1\0\4\0\2\0\5\0\3\1\6", 12));
  assert_true(kiln_type_equal(array.type, (kiln_type_t){KILN_U16, KILN_INTS(2, 3)}));
  assert_memory_equal(array.data, ((uint16_t[]){1, 2, 3, 4, 5, 262}), 12);
}

KILN_TEST(any_byte_but_zero_is_true) {
  const char *header = "{'descr': '|b1', 'fortran_order': False, 'shape': (3,), }";
  assert_memory_equal(kiln_npy_read(arena, make_file(header, "\0\1\377", 3)).data, "\0\1\1", 3);
}

KILN_TEST(a_written_header_aligns_the_elements_and_reads_back) {
  kiln_type_t type = {KILN_C128, KILN_INTS(7, 0, 123456789012)};
  kiln_bytes_t header = kiln_npy_header(arena, type);
  assert_int_equal(header.size % 64, 0);
  assert_true(kiln_type_equal(kiln_npy_read(arena, header).type, type));
}

typedef struct attempt_t {
  kiln_arena_t *arena;
  kiln_bytes_t file;
} attempt_t;

static void read_file(void *argument) {
  const attempt_t *attempt = argument;
  kiln_npy_read(attempt->arena, attempt->file);
}

static void expect_refusal(kiln_arena_t *arena, kiln_bytes_t file, const char *words) {
  kiln_expect_error(kiln_arena_run(arena, read_file, &(attempt_t){arena, file}),
                    KILN_INVALID_ARGUMENT, words);
}

KILN_TEST(damage_is_refused) {
  static const char *const cases[][2] = {
      {"{'descr': '<f4', 'shape': ()}", "damaged"},
      {"{'descr': '<f4', 'descr': '<f4', 'fortran_order': False, 'shape': ()}", "damaged"},
      {"{'descr': '<f4', 'fortran_order': 0, 'shape': ()}", "damaged"},
      {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "damaged"},
      {"{'descr': '<f4', 'fortran_order': False, 'shape': (1 1)}", "damaged"},
      {"{'descr': '<f4", "damaged"},
      {"{'descr': '', 'fortran_order': False, 'shape': ()}", "not one of JAX's number types"},
      {"{'descr': '<f4', 'fortran_order': True, 'shape': (0, 99999999999999999999)}", "too large"},
      {"{'descr': '<f2', 'fortran_order': False, 'shape': ()}", "but the file holds 4"}};
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    expect_refusal(arena, make_file(cases[i][0], "1234", 4), cases[i][1]);
  }
  kiln_bytes_t whole = make_file("{'descr':'<f4','fortran_order':False,'shape':()}", "1234", 4);
  for (size_t size = 0; size < whole.size; size++) {
    expect_refusal(arena, (kiln_bytes_t){size, whole.data}, "");
  }
  ((char *)whole.data)[6] = 4;
  expect_refusal(arena, whole, "has version 4.0");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(keys_come_in_any_order_and_style),
      cmocka_unit_test(any_byte_but_zero_is_true),
      cmocka_unit_test(a_written_header_aligns_the_elements_and_reads_back),
      cmocka_unit_test(damage_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

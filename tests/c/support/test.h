// What every C test includes: cmocka, arenas that fail the test, and seeded random numbers.
#ifndef KILN_TESTS_TEST_H
#define KILN_TESTS_TEST_H

// cmocka needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
// clang-format off
#include <cmocka.h>
// clang-format on

#include "base/arena.h"
#include "base/bytes.h"
#include "base/options.h"

// Defines a cmocka test whose body has an `arena`. A failure on it fails the test.
#define KILN_TEST(name)                         \
  static void name##_body(kiln_arena_t *arena); \
  static void name(void **state) {              \
    (void)state;                                \
    kiln_test_with_arena(name##_body);          \
  }                                             \
  static void name##_body(__attribute__((unused)) kiln_arena_t *arena)
void kiln_test_with_arena(void (*body)(kiln_arena_t *));

// Both free the status.
void kiln_expect_ok(kiln_status_t status);
void kiln_expect_error(kiln_status_t status, kiln_code_t code, const char *message_part);

// The environment's options, with verification on.
kiln_options_t kiln_test_options(void);

// Both take a path under tests/c.
const char *kiln_test_path(kiln_arena_t *arena, const char *path);
kiln_bytes_t kiln_test_read(kiln_arena_t *arena, const char *path);

// Memory that ends at an unreadable page, until the test ends.
void *kiln_test_guarded(size_t size_bytes);

typedef struct kiln_random_t {
  uint64_t state;
} kiln_random_t;
uint64_t kiln_random_bits(kiln_random_t *random);
// From `low` to `high`, both included.
int64_t kiln_random_int(kiln_random_t *random, int64_t low, int64_t high);
// From 0 up to 1.
double kiln_random_unit(kiln_random_t *random);

// An integer from the environment, by which seeded tests run longer or repeat one case.
int64_t kiln_test_setting(const char *name, int64_t otherwise);
// With KILN_TEST_BRIEF=1, long tests take a sample of their cases.
static inline bool kiln_test_is_brief(void) { return kiln_test_setting("KILN_TEST_BRIEF", 0); }

#endif

#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/text.h"

typedef struct mapping_t {
  void *base;
  size_t size_bytes;
} mapping_t;

// Static, so that a test which cmocka jumps out of is cleaned up by the next.
static kiln_arena_t test_arena;
static KILN_LIST(mapping_t) mappings;
static void (*test_body)(kiln_arena_t *);

static void clean_up(void) {
  for (size_t i = 0; i < mappings.count; i++) {
    munmap(mappings.items[i].base, mappings.items[i].size_bytes);
  }
  memset(&mappings, 0, sizeof mappings);
  kiln_arena_deinit(&test_arena);
}

static void run_body(void *arena) { test_body(arena); }

void kiln_test_with_arena(void (*body)(kiln_arena_t *)) {
  clean_up();
  kiln_arena_init(&test_arena);
  test_body = body;
  kiln_status_t status = kiln_arena_run(&test_arena, run_body, &test_arena);
  clean_up();
  kiln_expect_ok(status);
}

void kiln_expect_ok(kiln_status_t status) { kiln_expect_error(status, KILN_SUCCESS, ""); }

void kiln_expect_error(kiln_status_t status, kiln_code_t code, const char *message_part) {
  char message[2048];
  snprintf(message, sizeof message, "%s", kiln_status_message(status));
  kiln_code_t actual = kiln_status_code(status);
  kiln_status_free(status);
  if (actual != code || !strstr(message, message_part)) {
    fail_msg("got code %d \"%s\", expected code %d \"%s\"", actual, message, code, message_part);
  }
}

kiln_options_t kiln_test_options(void) {
  kiln_options_t options;
  kiln_expect_ok(kiln_options_from_environment(&options));
  options.verify = true;
  return options;
}

const char *kiln_test_path(kiln_arena_t *arena, const char *path) {
  return kiln_arena_format(arena, KILN_TEST_FOLDER "/%s", path);
}

kiln_bytes_t kiln_test_read(kiln_arena_t *arena, const char *path) {
  FILE *file = fopen(kiln_test_path(arena, path), "rb");
  assert_non_null(file);
  kiln_text_t bytes = {.arena = arena};
  char chunk[4096];
  for (size_t size; (size = fread(chunk, 1, sizeof chunk, file));) {
    kiln_text_append(&bytes, chunk, size);
  }
  fclose(file);
  return (kiln_bytes_t){bytes.size, kiln_text_string(&bytes)};
}

void *kiln_test_guarded(size_t size_bytes) {
  int64_t page_bytes = sysconf(_SC_PAGESIZE);
  size_t usable_bytes = (size_t)kiln_round_up((int64_t)size_bytes, page_bytes);
  mapping_t mapping = {.size_bytes = usable_bytes + (size_t)page_bytes};
  mapping.base = mmap(NULL, mapping.size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(mapping.base != MAP_FAILED);
  KILN_PUSH(&test_arena, &mappings, mapping);
  // qemu-user refuses an empty range.
  assert_true(!usable_bytes || mprotect(mapping.base, usable_bytes, PROT_READ | PROT_WRITE) == 0);
  return (char *)mapping.base + usable_bytes - size_bytes;
}

// SplitMix64.
uint64_t kiln_random_bits(kiln_random_t *random) {
  uint64_t z = random->state += 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

int64_t kiln_random_int(kiln_random_t *random, int64_t low, int64_t high) {
  return low + (int64_t)(kiln_random_bits(random) % (uint64_t)(high - low + 1));
}

double kiln_random_unit(kiln_random_t *random) {
  return (double)(kiln_random_bits(random) >> 11) * 0x1p-53;
}

int64_t kiln_test_setting(const char *name, int64_t otherwise) {
  const char *text = getenv(name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

// A change to single bytes of graph text nearly always breaks a type. So every other mutation
// replaces one number or element type wherever it stands, which often leaves a valid, odd program.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most_size, unsigned seed);

static bool is_in_word(uint8_t c) { return isalnum(c) || c == '_' || c == '-'; }

static size_t word_length(const uint8_t *at, const uint8_t *end) {
  size_t length = 0;
  while (at + length < end && is_in_word(at[length])) length++;
  return length;
}

// Null if the word is of neither kind.
static const char *choose_like(const uint8_t *word, size_t length, unsigned *seed) {
  static const char *const small[] = {"0", "1", "2", "3", "7", "16", "17", "64", "129", "-1", "-3"};
  static const char *const large[] = {"4097",          "1000000",
                                      "2147483647",    "4294967296",
                                      "1099511627776", "9223372036854775807",
                                      "-2147483649",   "-9223372036854775807"};
  size_t choice = (size_t)rand_r(seed);
  if (isdigit(*word) || *word == '-') {
    return rand_r(seed) % 2 ? small[choice % KILN_COUNTOF(small)]
                            : large[choice % KILN_COUNTOF(large)];
  }
  for (int dtype = 0; dtype < KILN_DTYPE_COUNT; dtype++) {
    const char *name = kiln_dtype_name(dtype);
    if (strlen(name) == length && memcmp(name, word, length) == 0) {
      return kiln_dtype_name(choice % KILN_DTYPE_COUNT);
    }
  }
  return NULL;
}

static size_t replace(uint8_t *data, size_t size, size_t most_size, size_t start, size_t length,
                      const char *other, bool is_everywhere) {
  uint8_t *before = memcpy(malloc(size), data, size);
  size_t written = 0;
  for (size_t at = 0, step; at < size; at += step) {
    step = kiln_max(word_length(before + at, before + size), 1);
    bool is_replaced = at == start || (is_everywhere && step == length &&
                                       memcmp(before + at, before + start, length) == 0);
    size_t count = kiln_min(is_replaced ? strlen(other) : step, most_size - written);
    memcpy(data + written, is_replaced ? (const void *)other : before + at, count);
    written += count;
  }
  free(before);
  return written;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most_size, unsigned seed) {
  for (int tries = size && rand_r(&seed) % 2 ? 20 : 0; tries > 0; tries--) {
    size_t start = (size_t)rand_r(&seed) % size;
    while (start && is_in_word(data[start - 1])) start--;
    size_t length = word_length(data + start, data + size);
    const char *other = length ? choose_like(data + start, length, &seed) : NULL;
    if (other) return replace(data, size, most_size, start, length, other, rand_r(&seed) % 4);
  }
  return LLVMFuzzerMutate(data, size, most_size);
}

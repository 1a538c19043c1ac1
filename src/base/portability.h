// The compiler extensions that Kiln uses, and a few arithmetic helpers.
#ifndef KILN_BASE_PORTABILITY_H
#define KILN_BASE_PORTABILITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KILN_PRINTF(format_index, first_index) \
  __attribute__((format(printf, format_index, first_index)))
#define KILN_MUST_USE __attribute__((warn_unused_result))
#define KILN_RETURNS_NONNULL __attribute__((returns_nonnull))
#define KILN_ALWAYS_INLINE inline __attribute__((always_inline))
#define KILN_NEVER_INLINE __attribute__((noinline))
#define KILN_EXPORT __attribute__((visibility("default")))
#define KILN_COUNTOF(array) (sizeof(array) / sizeof((array)[0]))

// Both return true if the exact result does not fit.
static inline bool kiln_multiply_overflows(int64_t a, int64_t b, int64_t *out_product) {
  return __builtin_mul_overflow(a, b, out_product);
}
static inline bool kiln_add_overflows(int64_t a, int64_t b, int64_t *out_sum) {
  return __builtin_add_overflow(a, b, out_sum);
}

// Undefined for zero.
static inline int kiln_trailing_zeros(uint64_t x) { return __builtin_ctzll(x); }
static inline int kiln_leading_zeros(uint64_t x) { return __builtin_clzll(x); }
static inline int kiln_count_ones(uint64_t x) { return __builtin_popcountll(x); }

// Near enough. A local's address would not do, since AddressSanitizer moves locals to the heap.
static inline uintptr_t kiln_stack_pointer(void) { return (uintptr_t)__builtin_frame_address(0); }

// A step of a busy wait.
static inline void kiln_cpu_pause(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

static inline int64_t kiln_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t kiln_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline bool kiln_is_power_of_two(int64_t x) { return x > 0 && (x & (x - 1)) == 0; }

// For x >= 0 and step > 0.
static inline int64_t kiln_divide_up(int64_t x, int64_t step) { return (x + step - 1) / step; }
static inline int64_t kiln_round_up(int64_t x, int64_t step) {
  return kiln_divide_up(x, step) * step;
}

#endif

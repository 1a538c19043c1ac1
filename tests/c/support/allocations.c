#include "support/allocations.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

static _Atomic int64_t blocks, mapped_bytes, request_count, first_refused, end_refused;
static const void **callers;
static int64_t caller_capacity;

kiln_holdings_t kiln_holdings(void) { return (kiln_holdings_t){blocks, mapped_bytes}; }

void kiln_refuse_requests(int64_t first, int64_t end) {
  request_count = 0;
  first_refused = first;
  end_refused = end;
}

int64_t kiln_request_count(void) { return request_count; }

void kiln_note_callers(const void **out_callers, int64_t capacity) {
  callers = out_callers;
  caller_capacity = capacity;
}

static KILN_ALWAYS_INLINE bool refuses(void) {
  int64_t number = request_count++;
  if (number < caller_capacity) callers[number] = __builtin_return_address(0);
  if (number < first_refused || number >= end_refused) return false;
  errno = ENOMEM;
  return true;
}

static void *counted(void *block) {
  blocks += block != NULL;
  return block;
}

#define WRAP(type, name, ...)      \
  type __real_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__); \
  type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) { return refuses() ? NULL : counted(__real_malloc(size)); }

WRAP(void *, calloc, size_t count, size_t size) {
  return refuses() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size) {
  if (refuses()) return NULL;
  blocks += block == NULL;
  return __real_realloc(block, size);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
  return refuses() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, void **out_block, size_t alignment, size_t size) {
  int error = refuses() ? ENOMEM : __real_posix_memalign(out_block, alignment, size);
  blocks += !error;
  return error;
}

WRAP(void, free, void *block) {
  blocks -= block != NULL;
  __real_free(block);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int file, off_t offset) {
  void *base = refuses() ? MAP_FAILED : __real_mmap(at, size, protection, flags, file, offset);
  if (base != MAP_FAILED) mapped_bytes += (int64_t)size;
  return base;
}

WRAP(int, munmap, void *base, size_t size) {
  mapped_bytes -= (int64_t)size;
  return __real_munmap(base, size);
}

WRAP(int, mprotect, void *base, size_t size, int protection) {
  return refuses() ? -1 : __real_mprotect(base, size, protection);
}

WRAP(int, pthread_create, pthread_t *out_thread, const pthread_attr_t *attributes,
     void *(*work)(void *), void *argument) {
  return refuses() ? EAGAIN : __real_pthread_create(out_thread, attributes, work, argument);
}

#include "runtime/code.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

kiln_status_t kiln_code_map(const void *bytes, size_t size_bytes, kiln_code_memory_t *out_memory) {
  char *base = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "out of memory for %zu bytes of code", size_bytes);
  }
  memcpy(base, bytes, size_bytes);
  if (mprotect(base, size_bytes, PROT_READ | PROT_EXEC) != 0) {
    int cause = errno;
    munmap(base, size_bytes);
    return kiln_errorf(cause == ENOMEM ? KILN_RESOURCE_EXHAUSTED : KILN_FAILED_PRECONDITION,
                       "cannot make generated code executable: %s", strerror(cause));
  }
  __builtin___clear_cache(base, base + size_bytes);
  *out_memory = (kiln_code_memory_t){(uint8_t *)base, size_bytes};
  return KILN_OK;
}

void kiln_code_unmap(kiln_code_memory_t *memory) {
  if (memory->base) munmap(memory->base, memory->size_bytes);
  *memory = (kiln_code_memory_t){0};
}

kiln_function_t kiln_code_function(const kiln_code_memory_t *memory, size_t offset) {
  // ISO C has no cast from data to code.
  const uint8_t *address = memory->base + offset;
  kiln_function_t function;
  memcpy(&function, &address, sizeof function);
  return function;
}

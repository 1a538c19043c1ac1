// A view of bytes that something else owns.
#ifndef KILN_BASE_BYTES_H
#define KILN_BASE_BYTES_H

#include "base/portability.h"

typedef struct kiln_bytes_t {
  size_t size;
  const void *data;  // may be unaligned
} kiln_bytes_t;

// Splits `size` bytes off the front of `rest`. Returns false if there are fewer.
static inline bool kiln_bytes_take(kiln_bytes_t *rest, uint64_t size, kiln_bytes_t *out_front) {
  if (size > rest->size) return false;
  *out_front = (kiln_bytes_t){size, rest->data};
  *rest = (kiln_bytes_t){rest->size - size, (const char *)rest->data + size};
  return true;
}

#endif

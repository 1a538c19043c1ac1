// Counts what Kiln takes from the system, and refuses chosen requests. The linker sends Kiln's
// calls of malloc, mmap, pthread_create and their kin here; the C library's own are not seen.
#ifndef KILN_TESTS_ALLOCATIONS_H
#define KILN_TESTS_ALLOCATIONS_H

#include "base/portability.h"

typedef struct kiln_holdings_t {
  int64_t blocks, mapped_bytes;
} kiln_holdings_t;
kiln_holdings_t kiln_holdings(void);

// Numbers the requests from 0 again, and refuses those from `first` up to `end`.
void kiln_refuse_requests(int64_t first, int64_t end);
int64_t kiln_request_count(void);
// From now on notes where each request came from, for the first `capacity`.
void kiln_note_callers(const void **out_callers, int64_t capacity);

#endif

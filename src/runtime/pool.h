// The process's one pool of threads. It takes concurrent and nested callers, and survives fork.
#ifndef KILN_RUNTIME_POOL_H
#define KILN_RUNTIME_POOL_H

#include "base/status.h"

// Does the tasks from `begin` up to `end`. It must not block.
typedef kiln_status_t (*kiln_task_t)(void *argument, int64_t begin, int64_t end);

// Threads in all, with the caller. Set it while no work runs; until then it is 1.
void kiln_pool_set_threads(int thread_count);
// Of this thread's share.
int kiln_pool_threads(void);

// Some of the pool's threads, with the caller in the place of the first. Zeroed, it is all of them.
typedef struct kiln_pool_share_t {
  int first, count;
} kiln_pool_share_t;
// Keeps this thread's jobs to a share, so that callers which work side by side do not compete.
// Returns the share before.
kiln_pool_share_t kiln_pool_use_share(kiln_pool_share_t share);
kiln_pool_share_t kiln_pool_share(void);

// Does tasks 0 up to `count` in chunks of at least `grain`, handed out as threads come free. The
// caller helps, and every thread works in its floating-point mode. Returns the first failure.
KILN_MUST_USE kiln_status_t kiln_pool_run(kiln_task_t task, void *argument, int64_t count,
                                          int64_t grain);

#endif

// Runs functions that may wait for each other, which the pool's tasks must not: one for each device
// of a program. It takes concurrent and nested callers, and survives fork.
#ifndef KILN_RUNTIME_TEAM_H
#define KILN_RUNTIME_TEAM_H

#include "runtime/fibers.h"

// How many threads suit so many busy members, on a pool of `pool_threads`. It divides their number.
int kiln_team_threads(int member_count, int pool_threads);

// Runs all members, or on failure none. The caller is the first of the threads, whose number must
// divide that of the members. Each thread has an equal share of the pool, and works in the caller's
// floating-point mode. Members that share a thread are fibers, and must yield instead of blocking.
KILN_MUST_USE kiln_status_t kiln_team_run(kiln_fiber_work_t member, void *argument,
                                          int member_count, int thread_count);
// Has another thread run one member in the caller's place, with its share of the pool.
KILN_MUST_USE kiln_status_t kiln_team_delegate(kiln_fiber_work_t member, void *argument);

#endif

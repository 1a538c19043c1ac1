// Starting Kiln's own threads, and how they wait for each other.
#ifndef KILN_RUNTIME_THREADS_H
#define KILN_RUNTIME_THREADS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/portability.h"

enum { KILN_STACK_BYTES = 8 << 20 };

// The thread blocks signals, which are for the host program's own threads, but for faults, which
// its handlers must see. It is detached if `out_thread` is null. Returns whether it started.
bool kiln_thread_start(const char *name, void *(*work)(void *), void *argument,
                       pthread_t *out_thread);

// If no core is idle, Linux wakes a thread on its waker's, and the two may take turns there for
// good. This moves the caller off `cpu` if there are cores for `thread_count`, and leaves it free
// to move again. With several wakers every core may have one, so it does not try often.
void kiln_leave_core(int cpu, int thread_count, int64_t *last_move_ns);

// Sleeps if the word holds `value`. It may wake for no reason.
void kiln_futex_wait(atomic_uint *word, unsigned value);
// Wakes one thread.
void kiln_futex_wake(atomic_uint *word);

int64_t kiln_now_ns(void);
// The same clock, cheaper to read and up to a few milliseconds behind.
int64_t kiln_coarse_now_ns(void);

// Starts as {.patience_ns = ...}.
typedef struct kiln_spinner_t {
  int64_t patience_ns, deadline_ns;
  unsigned pauses;
} kiln_spinner_t;

// Waits a moment, and says whether to go on. It yields, in case the awaited thread needs this core.
bool kiln_keep_spinning(kiln_spinner_t *spinner);

#endif

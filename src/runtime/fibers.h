// Functions that share one thread, each on a stack of its own, and take turns when they wait.
//
// Devices that outnumber the cores meet at every collective. A turn costs a small part of what the
// kernel's scheduler would take, and no core is left with more than its share of them.
#ifndef KILN_RUNTIME_FIBERS_H
#define KILN_RUNTIME_FIBERS_H

#include "base/status.h"

typedef struct kiln_fiber_t kiln_fiber_t;
typedef void (*kiln_fiber_work_t)(void *argument, int index);

// A list of `count` idle fibers. Any thread may use it.
KILN_MUST_USE kiln_status_t kiln_fibers_acquire(int count, kiln_fiber_t **out_fibers);
void kiln_fibers_release(kiln_fiber_t *fibers);

// Runs member `first` on this thread's stack, and the following ones on the fibers, to their ends.
void kiln_fibers_run(kiln_fiber_t *fibers, kiln_fiber_work_t member, void *argument, int first);

// Whether others need this thread, so that the caller must not block it.
bool kiln_fiber_has_siblings(void);
// Whether the caller is on a fiber's stack, of KILN_STACK_BYTES, rather than on its thread's.
bool kiln_fiber_has_own_stack(void);
// Gives the siblings a turn. `has_advanced` says that the caller has got anything done since it
// last yielded; while none has, the thread offers its core to others, and then naps.
void kiln_fiber_yield(bool has_advanced);

#endif

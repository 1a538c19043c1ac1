// Stops long runs from outside: on Ctrl-C, or when their queue is cancelled. Any thread may use it.
//
// A run that ends within a second of Ctrl-C is left alone, so that the host, which often saves its
// state then, still gets the results.
#ifndef KILN_RUNTIME_INTERRUPTS_H
#define KILN_RUNTIME_INTERRUPTS_H

#include <stdatomic.h>

#include "base/portability.h"

typedef struct kiln_interruptible_t {
  atomic_int cancel;  // for the run's context
  const atomic_int *parent;
  unsigned last_press;  // the number of the Ctrl-C that stops it
  struct kiln_interruptible_t *next;
} kiln_interruptible_t;

// Until its removal, the run's flag rises with `parent`, or after `presses` more Ctrl-Cs.
void kiln_interruptible_add(kiln_interruptible_t *run, const atomic_int *parent, unsigned presses);
void kiln_interruptible_remove(kiln_interruptible_t *run);
// Raises a flag, and those of the runs under it.
void kiln_interrupt_all_under(atomic_int *parent);

// Puts a handler in front of the host's handler of SIGINT, until the host sets another. It does
// nothing if the signal is ignored or fatal.
void kiln_interrupts_watch(void);

#endif

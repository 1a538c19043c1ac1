#include "runtime/fibers.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#include "runtime/threads.h"

enum {
  GUARD_BYTES = 1 << 20,  // more than the largest frame of generated code
  MOST_KEPT = 64,
  ROUNDS_PER_OFFER = 8,
  SPIN_NS = 1000 * 1000,
  LONGEST_NAP_NS = 1000 * 1000,
  NAPS_PER_WAIT = 16,  // so a nap lengthens a wait by a sixteenth at most
};

struct kiln_fiber_t {
  kiln_fiber_t *next;            // in a list of idle fibers, or the list that a run was given
  kiln_fiber_t *before, *after;  // in the ring of those that have not ended
  char *memory;                  // the guard, and then the stack
  int index;
  ucontext_t context;
};

// What runs on one thread.
typedef struct ring_t {
  kiln_fiber_work_t member;
  void *argument;
  kiln_fiber_t own, *current;  // `own` stands for the thread's stack
  int live_count;
  int64_t idle_turns, idle_since_ns;
} ring_t;

static _Thread_local ring_t *own_ring;

// Idle fibers. Each place changes hands in one step, so a fork finds none half edited.
static _Atomic(kiln_fiber_t *) kept[MOST_KEPT];

static kiln_fiber_t *create_fiber(void) {
  kiln_fiber_t *fiber = malloc(sizeof *fiber);
  if (!fiber) return NULL;
  fiber->memory = mmap(NULL, GUARD_BYTES + KILN_STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (fiber->memory != MAP_FAILED) {
    if (mprotect(fiber->memory, GUARD_BYTES, PROT_NONE) == 0) return fiber;
    munmap(fiber->memory, GUARD_BYTES + KILN_STACK_BYTES);
  }
  free(fiber);
  return NULL;
}

kiln_status_t kiln_fibers_acquire(int count, kiln_fiber_t **out_fibers) {
  kiln_fiber_t *fibers = NULL;
  for (int i = 0, place = 0; i < count; i++) {
    kiln_fiber_t *fiber = NULL;
    for (; !fiber && place < MOST_KEPT; place++) fiber = atomic_exchange(&kept[place], NULL);
    if (!fiber) fiber = create_fiber();
    if (!fiber) {
      kiln_fibers_release(fibers);
      return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "there is no room for the stacks of %d devices",
                         count + 1);
    }
    fiber->next = fibers;
    fibers = fiber;
  }
  *out_fibers = fibers;
  return KILN_OK;
}

void kiln_fibers_release(kiln_fiber_t *fibers) {
  for (int place = 0; fibers;) {
    kiln_fiber_t *fiber = fibers;
    fibers = fiber->next;
    for (; fiber && place < MOST_KEPT; place++) fiber = atomic_exchange(&kept[place], fiber);
    if (!fiber) continue;
    munmap(fiber->memory, GUARD_BYTES + KILN_STACK_BYTES);
    free(fiber);
  }
}

static void switch_to(ring_t *ring, kiln_fiber_t *fiber) {
  kiln_fiber_t *current = ring->current;
  ring->current = fiber;
  if (fiber != current) swapcontext(&current->context, &fiber->context);
}

// It returns only on the thread's own stack, once all members have ended.
static void run_member(void) {
  ring_t *ring = own_ring;
  kiln_fiber_t *fiber = ring->current;
  ring->member(ring->argument, fiber->index);
  fiber->before->after = fiber->after;
  fiber->after->before = fiber->before;
  ring->idle_turns = 0;
  switch_to(ring, --ring->live_count > 0 ? fiber->after : &ring->own);
}

static void add_to_ring(ring_t *ring, kiln_fiber_t *fiber) {
  getcontext(&fiber->context);
  fiber->context.uc_stack =
      (stack_t){.ss_sp = fiber->memory + GUARD_BYTES, .ss_size = KILN_STACK_BYTES};
  fiber->context.uc_link = NULL;
  makecontext(&fiber->context, run_member, 0);
  fiber->index = ring->own.index + ring->live_count++;
  fiber->before = ring->own.before;
  fiber->after = &ring->own;
  fiber->before->after = ring->own.before = fiber;
}

void kiln_fibers_run(kiln_fiber_t *fibers, kiln_fiber_work_t member, void *argument, int first) {
  ring_t ring = {member, argument, .own.index = first, .live_count = 1}, *outer = own_ring;
  ring.current = ring.own.before = ring.own.after = &ring.own;
  for (; fibers; fibers = fibers->next) add_to_ring(&ring, fibers);
  own_ring = &ring;
  run_member();
  own_ring = outer;
}

bool kiln_fiber_has_siblings(void) { return own_ring && own_ring->live_count > 1; }

bool kiln_fiber_has_own_stack(void) { return own_ring && own_ring->current != &own_ring->own; }

static void rest(ring_t *ring, bool is_first) {
  int64_t now_ns = kiln_now_ns();
  if (is_first) ring->idle_since_ns = now_ns;
  int64_t idle_ns = now_ns - ring->idle_since_ns;
  if (idle_ns < SPIN_NS) {
    sched_yield();
  } else {
    nanosleep(&(struct timespec){0, kiln_min(idle_ns / NAPS_PER_WAIT, LONGEST_NAP_NS)}, NULL);
  }
}

void kiln_fiber_yield(bool has_advanced) {
  ring_t *ring = own_ring;
  if (!ring) return;
  int64_t period = (int64_t)ROUNDS_PER_OFFER * ring->live_count;
  ring->idle_turns = has_advanced ? 0 : ring->idle_turns + 1;
  if (!has_advanced && ring->idle_turns % period == 0) rest(ring, ring->idle_turns == period);
  switch_to(ring, ring->current->after);
}

#include "runtime/team.h"

#include <sched.h>
#include <stdlib.h>

#include "runtime/float_mode.h"
#include "runtime/pool.h"
#include "runtime/threads.h"

enum {
  HELPER_SPIN_NS = 250000,  // as for the pool's workers
  CALLER_SPIN_NS = 250000,
  DELEGATOR_SPIN_NS = 20000,  // brief, since the work may want this core too
  WORKING = 1,                // the bits of a helper's state
  AWAITED = 2,                // the other side sleeps until WORKING changes
};

// What one thread does.
typedef struct part_t {
  kiln_fiber_work_t member;
  void *argument;
  int first_member, thread_count, caller_cpu;
  kiln_fiber_t *fibers;
  kiln_pool_share_t share;
  kiln_float_mode_t float_mode;
} part_t;

// A thread that lives as long as the process. Each change of WORKING hands `part` to the other
// side.
typedef struct helper_t {
  struct helper_t *next;
  atomic_uint state;
  part_t part;
} helper_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static helper_t *idle_helpers;  // guarded by `lock`

int kiln_team_threads(int member_count, int pool_threads) {
  for (int count = (int)kiln_min(member_count, pool_threads); count > 1; count--) {
    bool uses_most = 4 * (pool_threads % count) <= pool_threads;
    if (member_count % count == 0 && uses_most) return count;
  }
  return 1;
}

static void do_part(const part_t *part) {
  kiln_pool_share_t share = kiln_pool_use_share(part->share);
  kiln_float_mode_set(part->float_mode);
  kiln_fibers_run(part->fibers, part->member, part->argument, part->first_member);
  kiln_pool_use_share(share);
}

static void set_state(helper_t *helper, unsigned state) {
  if (atomic_exchange(&helper->state, state) & AWAITED) kiln_futex_wake(&helper->state);
}

static void await_change(helper_t *helper, unsigned state, int64_t spin_ns) {
  kiln_spinner_t spinner = {.patience_ns = spin_ns};
  while ((atomic_load(&helper->state) & WORKING) == state) {
    if (kiln_keep_spinning(&spinner)) continue;
    unsigned expected = state;
    atomic_compare_exchange_strong(&helper->state, &expected, state | AWAITED);
    while (atomic_load(&helper->state) == (state | AWAITED)) {
      kiln_futex_wait(&helper->state, state | AWAITED);
    }
  }
}

static void *serve(void *argument) {
  int64_t last_move_ns = 0;
  for (helper_t *helper = argument;; set_state(helper, 0)) {
    await_change(helper, 0, HELPER_SPIN_NS);
    kiln_leave_core(helper->part.caller_cpu, helper->part.thread_count, &last_move_ns);
    do_part(&helper->part);
  }
  return NULL;
}

static void forget_helpers(void) {
  idle_helpers = NULL;
  pthread_mutex_init(&lock, NULL);
}

// Not when the first team runs: that may be in a job for which a fork is already waiting.
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_helpers);
}

static helper_t *take_helper(void) {
  pthread_mutex_lock(&lock);
  helper_t *helper = idle_helpers;
  if (helper) idle_helpers = helper->next;
  pthread_mutex_unlock(&lock);
  if (helper) return helper;
  helper = calloc(1, sizeof *helper);
  if (helper && kiln_thread_start("kiln-device", serve, helper, NULL)) return helper;
  free(helper);
  return NULL;
}

// The list is in reverse, so the next team finds each helper in the same place.
static void give_back(helper_t *helpers) {
  while (helpers) {
    helper_t *helper = helpers;
    helpers = helper->next;
    kiln_fibers_release(helper->part.fibers);
    pthread_mutex_lock(&lock);
    helper->next = idle_helpers;
    idle_helpers = helper;
    pthread_mutex_unlock(&lock);
  }
}

// Adds to `*helpers` even if it fails.
static kiln_status_t recruit(part_t part, int thread_count, int members_each, helper_t **helpers) {
  int pool_threads = kiln_pool_threads();
  for (int i = 1; i < thread_count; i++) {
    helper_t *helper = take_helper();
    if (!helper) {
      return kiln_errorf(KILN_RESOURCE_EXHAUSTED, "the system refuses threads for %d devices",
                         thread_count);
    }
    helper->next = *helpers;
    *helpers = helper;
    part.first_member += members_each;
    if (thread_count <= pool_threads) part.share.first += part.share.count;
    helper->part = part;
    KILN_TRY(kiln_fibers_acquire(members_each - 1, &helper->part.fibers));
  }
  return KILN_OK;
}

kiln_status_t kiln_team_run(kiln_fiber_work_t member, void *argument, int member_count,
                            int thread_count) {
  int members_each = member_count / thread_count;
  part_t own = {member,
                argument,
                .thread_count = thread_count,
                .caller_cpu = sched_getcpu(),
                .share.count = (int)kiln_max(kiln_pool_threads() / thread_count, 1),
                .float_mode = kiln_float_mode_get()};
  helper_t *helpers = NULL;
  kiln_status_t status = recruit(own, thread_count, members_each, &helpers);
  if (!status) status = kiln_fibers_acquire(members_each - 1, &own.fibers);
  if (!status) {
    for (helper_t *helper = helpers; helper; helper = helper->next) set_state(helper, WORKING);
    do_part(&own);
    for (helper_t *helper = helpers; helper; helper = helper->next) {
      await_change(helper, WORKING, CALLER_SPIN_NS);
    }
  }
  kiln_fibers_release(own.fibers);
  give_back(helpers);
  return status;
}

kiln_status_t kiln_team_delegate(kiln_fiber_work_t member, void *argument) {
  helper_t *helper = take_helper();
  if (!helper) {
    return kiln_errorf(KILN_RESOURCE_EXHAUSTED,
                       "this thread's stack is too small, and the system refuses another thread");
  }
  helper->next = NULL;
  helper->part = (part_t){member, argument, .caller_cpu = -1, .share = kiln_pool_share(),
                          .float_mode = kiln_float_mode_get()};
  set_state(helper, WORKING);
  await_change(helper, WORKING, DELEGATOR_SPIN_NS);
  give_back(helper);
  return KILN_OK;
}

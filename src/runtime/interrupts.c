#include "runtime/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "runtime/threads.h"

static const struct timespec grace = {.tv_sec = 1};

// The lock guards the list and the two flags. One store edits the list, so a fork finds it whole.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kiln_interruptible_t *runs;
static bool is_watching, has_thread;

static atomic_uint press_count, pending;
static _Atomic(void (*)(int)) hosts_handler;

static void note_press(int signal_number) {
  int error = errno;
  atomic_fetch_add(&press_count, 1);
  atomic_store(&pending, 1);
  kiln_futex_wake(&pending);
  errno = error;
  hosts_handler(signal_number);
}

static void *stop_runs(void *argument) {
  for (;;) {
    while (!atomic_exchange(&pending, 0)) kiln_futex_wait(&pending, 0);
    unsigned presses = atomic_load(&press_count);
    nanosleep(&grace, NULL);
    pthread_mutex_lock(&lock);
    for (kiln_interruptible_t *run = runs; run; run = run->next) {
      if (presses >= run->last_press) atomic_store(&run->cancel, 1);
    }
    pthread_mutex_unlock(&lock);
  }
  return argument;
}

static void forget_thread(void) {
  has_thread = false;
  pthread_mutex_init(&lock, NULL);
}

// Not on first use: that may be in a job for which a fork is already waiting.
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_thread);
}

void kiln_interruptible_add(kiln_interruptible_t *run, const atomic_int *parent, unsigned presses) {
  pthread_mutex_lock(&lock);
  *run = (kiln_interruptible_t){atomic_load(parent), parent, press_count + presses, runs};
  runs = run;
  if (is_watching && !has_thread) {
    has_thread = kiln_thread_start("kiln-interrupt", stop_runs, NULL, NULL);
  }
  pthread_mutex_unlock(&lock);
}

void kiln_interruptible_remove(kiln_interruptible_t *run) {
  pthread_mutex_lock(&lock);
  kiln_interruptible_t **link = &runs;
  while (*link && *link != run) link = &(*link)->next;
  if (*link) *link = run->next;
  pthread_mutex_unlock(&lock);
}

void kiln_interrupt_all_under(atomic_int *parent) {
  pthread_mutex_lock(&lock);
  atomic_store(parent, 1);
  for (kiln_interruptible_t *run = runs; run; run = run->next) {
    if (run->parent == parent) atomic_store(&run->cancel, 1);
  }
  pthread_mutex_unlock(&lock);
}

// Only the first handler that it meets is ever wrapped. Another may itself be a wrapper around
// Kiln's, as faulthandler's is, and the two would call each other for ever.
void kiln_interrupts_watch(void) {
  pthread_mutex_lock(&lock);
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) == 0 && !(action.sa_flags & SA_SIGINFO) &&
      action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
      (!is_watching || action.sa_handler == hosts_handler)) {
    hosts_handler = action.sa_handler;
    action.sa_handler = note_press;
    is_watching = true;
    sigaction(SIGINT, &action, NULL);
  }
  pthread_mutex_unlock(&lock);
}

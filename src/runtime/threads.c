#include "runtime/threads.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAUSES_PER_YIELD = 256, MOVE_INTERVAL_NS = 2000000 };

bool kiln_thread_start(const char *name, void *(*work)(void *), void *argument,
                       pthread_t *out_thread) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes)) return false;
  pthread_attr_setstacksize(&attributes, KILN_STACK_BYTES);
  sigset_t blocked, before;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  for (size_t i = 0; i < KILN_COUNTOF(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  bool has_started = pthread_create(&thread, &attributes, work, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  if (!has_started) return false;
  pthread_setname_np(thread, name);
  if (out_thread) {
    *out_thread = thread;
  } else {
    pthread_detach(thread);
  }
  return true;
}

void kiln_leave_core(int cpu, int thread_count, int64_t *last_move_ns) {
  if (cpu < 0 || cpu != sched_getcpu()) return;
  int64_t now_ns = kiln_now_ns();
  if (now_ns - *last_move_ns < MOVE_INTERVAL_NS) return;
  *last_move_ns = now_ns;
  cpu_set_t allowed, others;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  if (CPU_COUNT(&allowed) < thread_count) return;
  others = allowed;
  CPU_CLR((size_t)cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

void kiln_futex_wait(atomic_uint *word, unsigned value) {
  syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

void kiln_futex_wake(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t kiln_now_ns(void) { return read_clock(CLOCK_MONOTONIC); }
int64_t kiln_coarse_now_ns(void) { return read_clock(CLOCK_MONOTONIC_COARSE); }

bool kiln_keep_spinning(kiln_spinner_t *spinner) {
  kiln_cpu_pause();
  if (++spinner->pauses % PAUSES_PER_YIELD) return true;
  int64_t now_ns = kiln_now_ns();
  if (!spinner->deadline_ns) spinner->deadline_ns = now_ns + spinner->patience_ns;
  sched_yield();
  return now_ns < spinner->deadline_ns;
}

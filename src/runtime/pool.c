// A job's tasks are cut into pieces, and the pieces dealt to one lane per thread, so that a thread
// meets the same data in consecutive kernels. A thread empties its own lane from the front, and
// then the others from the back.
//
// Jobs live in static slots, and a worker reads one only after it has claimed pieces of it. So a
// caller waits for claimed pieces alone, never for a worker that is asleep or has no core.
#include "runtime/pool.h"

#include <sched.h>
#include <stdalign.h>

#include "runtime/float_mode.h"
#include "runtime/threads.h"

enum {
  MAX_THREADS = 256,
  SLOT_COUNT = 64,  // further callers work alone
  PIECES_PER_LANE = 32,
  CACHE_LINE = 64,
  WORKER_SPIN_NS = 250000,  // spans the time that Python takes between two programs
  CALLER_SPIN_NS = 100000,
  CALLER_SLEEPS = 1 << 30,  // a flag in `unfinished`
};

typedef struct lane_t {
  // The first unclaimed piece, and in the high half their end. The caller's release pairs with the
  // acquire of each claim, which publishes the job.
  alignas(CACHE_LINE) _Atomic uint64_t pieces;
} lane_t;

typedef struct job_t {
  alignas(CACHE_LINE) kiln_task_t task;
  void *argument;
  int64_t piece_tasks, longer_pieces;  // the first pieces have one task more
  kiln_float_mode_t float_mode;
  // Lane i is that of worker first_worker + i. Both are only hints until a piece is claimed.
  atomic_int lane_count, first_worker;
  _Atomic(kiln_status_t) failure;
  // Counts pieces. The workers' releases pair with the caller's acquire, which publishes their
  // work.
  alignas(CACHE_LINE) atomic_uint unfinished;
  alignas(CACHE_LINE) atomic_bool is_taken;
  lane_t lanes[MAX_THREADS];
} job_t;

typedef struct worker_t {
  alignas(CACHE_LINE) atomic_uint is_asleep;
  int64_t last_move_ns;
} worker_t;

static struct {
  alignas(CACHE_LINE) atomic_uint jobs_posted;
  atomic_int caller_cpu;  // of the last job
  alignas(CACHE_LINE) atomic_int wanted_workers, tried_workers, slots_used;
  atomic_bool is_starting;            // guards changes to `tried_workers`
  worker_t workers[2 * MAX_THREADS];  // 0 stands for callers; a stale hint may point past the last
  job_t jobs[SLOT_COUNT];
} pool;

// The workers after `first` that this thread's jobs may use. A count of zero means all.
static _Thread_local kiln_pool_share_t own_share;

typedef struct claim_t {
  uint32_t begin, end;
} claim_t;

static uint64_t lane_word(uint64_t begin, uint64_t end) { return begin | end << 32; }

// Takes half of what is left, so that chunks are few at first and fine at the end.
static bool claim(lane_t *lane, bool from_front, claim_t *out_claim) {
  uint64_t word = atomic_load_explicit(&lane->pieces, memory_order_relaxed), rest;
  do {
    uint32_t begin = (uint32_t)word, end = (uint32_t)(word >> 32), half = (end - begin + 1) / 2;
    if (begin == end) return false;
    *out_claim = from_front ? (claim_t){begin, begin + half} : (claim_t){end - half, end};
    rest = from_front ? lane_word(begin + half, end) : lane_word(begin, end - half);
  } while (!atomic_compare_exchange_weak_explicit(&lane->pieces, &word, rest, memory_order_acquire,
                                                  memory_order_relaxed));
  return true;
}

static int64_t first_task(const job_t *job, int64_t piece) {
  return piece * job->piece_tasks + kiln_min(piece, job->longer_pieces);
}

static void run_pieces(job_t *job, claim_t pieces) {
  if (atomic_load_explicit(&job->failure, memory_order_relaxed)) return;
  kiln_float_mode_set(job->float_mode);
  kiln_status_t status =
      job->task(job->argument, first_task(job, pieces.begin), first_task(job, pieces.end));
  kiln_status_t none = KILN_OK;
  if (status && !atomic_compare_exchange_strong(&job->failure, &none, status)) {
    kiln_status_free(status);
  }
}

// Threads wake each other along a binary tree, which spares the caller most of the system calls.
static void wake_children(const job_t *job, int thread, int lane_count) {
  worker_t *workers = pool.workers + atomic_load_explicit(&job->first_worker, memory_order_relaxed);
  for (int child = 2 * thread + 1; child <= 2 * thread + 2 && child < lane_count; child++) {
    atomic_uint *is_asleep = &workers[child].is_asleep;
    if (atomic_load(is_asleep) && atomic_exchange(is_asleep, 0)) kiln_futex_wake(is_asleep);
  }
}

// Returns the number of pieces done.
static unsigned drain_lanes(job_t *job, int thread, int lane_count) {
  unsigned done = 0;
  for (int i = 0; i < lane_count; i++) {
    lane_t *lane = &job->lanes[(thread + i) % lane_count];
    for (claim_t pieces; claim(lane, i == 0, &pieces); done += pieces.end - pieces.begin) {
      if (!done) wake_children(job, thread, lane_count);
      run_pieces(job, pieces);
    }
  }
  return done;
}

static bool help_with_jobs(int worker) {
  bool has_helped = false;
  for (job_t *job = pool.jobs, *end = job + pool.slots_used; job < end; job++) {
    int thread = worker - atomic_load_explicit(&job->first_worker, memory_order_relaxed);
    int lane_count = atomic_load_explicit(&job->lane_count, memory_order_relaxed);
    unsigned done = thread > 0 && thread < lane_count ? drain_lanes(job, thread, lane_count) : 0;
    if (!done) continue;
    has_helped = true;
    if (atomic_fetch_sub_explicit(&job->unfinished, done, memory_order_release) ==
        CALLER_SLEEPS + done) {
      kiln_futex_wake(&job->unfinished);
    }
  }
  return has_helped;
}

// The flag and the count of jobs are sequentially consistent: either this thread sees a new job, or
// its caller sees the flag.
static void sleep_unless_posted(worker_t *worker, unsigned jobs_seen) {
  atomic_store(&worker->is_asleep, 1);
  if (atomic_load(&pool.jobs_posted) == jobs_seen) kiln_futex_wait(&worker->is_asleep, 1);
  atomic_store(&worker->is_asleep, 0);
}

static void *work(void *argument) {
  worker_t *worker = argument;
  const kiln_spinner_t rested = {.patience_ns = WORKER_SPIN_NS};
  for (kiln_spinner_t spinner = rested;;) {
    unsigned jobs_seen = atomic_load(&pool.jobs_posted);
    kiln_leave_core(atomic_load_explicit(&pool.caller_cpu, memory_order_relaxed),
                    pool.wanted_workers + 1, &worker->last_move_ns);
    if (help_with_jobs((int)(worker - pool.workers))) spinner = rested;
    while (atomic_load_explicit(&pool.jobs_posted, memory_order_relaxed) == jobs_seen) {
      if (kiln_keep_spinning(&spinner)) continue;
      sleep_unless_posted(worker, jobs_seen);
      spinner = rested;
    }
  }
  return NULL;
}

// A child has none of its parent's threads, and none of their jobs.
static void forget_threads(void) {
  for (job_t *job = pool.jobs; job < pool.jobs + SLOT_COUNT; job++) {
    for (int i = 0; i < job->lane_count; i++) job->lanes[i].pieces = 0;
    job->is_taken = false;
  }
  pool.tried_workers = 0;
  pool.is_starting = false;
}

// The others take over the lane of a worker that fails to start.
static void start_workers(int count) {
  if (pool.tried_workers >= count || atomic_exchange(&pool.is_starting, true)) return;
  while (pool.tried_workers < count) {
    kiln_thread_start("kiln-worker", work, &pool.workers[++pool.tried_workers], NULL);
  }
  pool.is_starting = false;
}

static job_t *take_slot(void) {
  for (int slot = 0; slot < SLOT_COUNT; slot++) {
    if (atomic_exchange_explicit(&pool.jobs[slot].is_taken, true, memory_order_acquire)) continue;
    int used = pool.slots_used;
    while (used <= slot && !atomic_compare_exchange_weak(&pool.slots_used, &used, slot + 1))
      continue;
    return &pool.jobs[slot];
  }
  return NULL;
}

static void post(job_t *job, unsigned piece_count, int lane_count) {
  job->float_mode = kiln_float_mode_get();
  atomic_store_explicit(&job->failure, KILN_OK, memory_order_relaxed);
  atomic_store_explicit(&job->unfinished, piece_count, memory_order_relaxed);
  atomic_store_explicit(&job->lane_count, lane_count, memory_order_relaxed);
  atomic_store_explicit(&job->first_worker, own_share.first, memory_order_relaxed);
  for (int64_t i = 0; i < lane_count; i++) {
    uint64_t word = lane_word((uint64_t)kiln_divide_up(i * piece_count, lane_count),
                              (uint64_t)kiln_divide_up((i + 1) * piece_count, lane_count));
    atomic_store_explicit(&job->lanes[i].pieces, word, memory_order_release);
  }
  atomic_store_explicit(&pool.caller_cpu, sched_getcpu(), memory_order_relaxed);
  atomic_fetch_add(&pool.jobs_posted, 1);
}

// Waits until only the caller's own pieces are left in the count. Asleep, it frees its core for a
// worker that has lost its own.
static void await_workers(job_t *job, unsigned own_pieces) {
  kiln_spinner_t spinner = {.patience_ns = CALLER_SPIN_NS};
  do {
    if (atomic_load_explicit(&job->unfinished, memory_order_acquire) == own_pieces) return;
  } while (kiln_keep_spinning(&spinner));
  atomic_fetch_add(&job->unfinished, CALLER_SLEEPS - own_pieces);
  for (unsigned left; (left = atomic_load(&job->unfinished)) != CALLER_SLEEPS;) {
    kiln_futex_wait(&job->unfinished, left);
  }
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_threads); }

void kiln_pool_set_threads(int thread_count) {
  // Not when the workers start: that may be in a job for which a fork is already waiting.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pool.wanted_workers = (int)kiln_min(kiln_max(thread_count, 1), MAX_THREADS) - 1;
}

int kiln_pool_threads(void) { return own_share.count ? own_share.count : pool.wanted_workers + 1; }

kiln_pool_share_t kiln_pool_use_share(kiln_pool_share_t share) {
  kiln_pool_share_t before = own_share;
  own_share = share;
  return before;
}

kiln_pool_share_t kiln_pool_share(void) { return own_share; }

kiln_status_t kiln_pool_run(kiln_task_t task, void *argument, int64_t count, int64_t grain) {
  if (count <= 0) return KILN_OK;
  int64_t most_pieces = count / kiln_max(grain, 1);
  int lane_count = (int)kiln_min(kiln_pool_threads(), most_pieces);
  job_t *job = lane_count > 1 ? take_slot() : NULL;
  if (!job) return task(argument, 0, count);

  start_workers(own_share.first + lane_count - 1);
  int64_t piece_count = kiln_min(most_pieces, (int64_t)lane_count * PIECES_PER_LANE);
  job->task = task;
  job->argument = argument;
  job->piece_tasks = count / piece_count;
  job->longer_pieces = count % piece_count;
  post(job, (unsigned)piece_count, lane_count);
  await_workers(job, drain_lanes(job, 0, lane_count));
  kiln_status_t status = atomic_load_explicit(&job->failure, memory_order_relaxed);
  atomic_store_explicit(&job->is_taken, false, memory_order_release);
  return status;
}

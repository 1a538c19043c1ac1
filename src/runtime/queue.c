#include "runtime/queue.h"

#include <stdlib.h>

#include "runtime/interrupts.h"
#include "runtime/threads.h"

enum { MAX_JOBS = 32 };

struct kiln_queue_t {
  kiln_queue_t *next;
  kiln_job_t *first, *last;  // those that have not started
  int job_count;             // with the one that runs
  bool is_running, has_thread;
  atomic_int cancel;
  pthread_t thread;
  pthread_cond_t has_work;
};

// One lock guards all queues, so that a fork can hold them all still.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_ended = PTHREAD_COND_INITIALIZER;
static kiln_queue_t *queues;

static bool any_jobs(void) {
  for (const kiln_queue_t *queue = queues; queue; queue = queue->next) {
    if (queue->job_count > 0) return true;
  }
  return false;
}

static void before_fork(void) {
  pthread_mutex_lock(&lock);
  while (any_jobs()) pthread_cond_wait(&job_ended, &lock);
}

static void resume_in_parent(void) { pthread_mutex_unlock(&lock); }

static void resume_in_child(void) {
  for (kiln_queue_t *queue = queues; queue; queue = queue->next) {
    queue->has_thread = false;
    pthread_cond_init(&queue->has_work, NULL);
  }
  pthread_cond_init(&job_ended, NULL);
  pthread_mutex_unlock(&lock);
}

static void watch_forks(void) { pthread_atfork(before_fork, resume_in_parent, resume_in_child); }

static bool can_start(const kiln_queue_t *queue) { return queue->first && !queue->is_running; }

// Lets go of the lock while the job runs.
static void run_first(kiln_queue_t *queue) {
  kiln_job_t *job = queue->first;
  queue->first = job->next;
  queue->is_running = true;
  pthread_mutex_unlock(&lock);
  kiln_event_t *done = job->done;
  kiln_event_complete(done, job->run(job));
  kiln_event_release(done);
  pthread_mutex_lock(&lock);
  queue->is_running = false;
  queue->job_count--;
  pthread_cond_broadcast(&job_ended);
}

static void *serve(void *argument) {
  kiln_queue_t *queue = argument;
  pthread_mutex_lock(&lock);
  while (queue->first || !atomic_load(&queue->cancel)) {
    if (can_start(queue)) {
      run_first(queue);
    } else {
      pthread_cond_wait(&queue->has_work, &lock);
    }
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

kiln_status_t kiln_queue_create(kiln_queue_t **out_queue) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  kiln_queue_t *queue = calloc(1, sizeof *queue);
  if (!queue) return kiln_out_of_memory();
  pthread_cond_init(&queue->has_work, NULL);
  pthread_mutex_lock(&lock);
  queue->next = queues;
  queues = queue;
  pthread_mutex_unlock(&lock);
  *out_queue = queue;
  return KILN_OK;
}

void kiln_queue_cancel(kiln_queue_t *queue) {
  if (queue) kiln_interrupt_all_under(&queue->cancel);
}

void kiln_queue_destroy(kiln_queue_t *queue) {
  if (!queue) return;
  kiln_queue_cancel(queue);
  pthread_mutex_lock(&lock);
  while (queue->job_count > 0) pthread_cond_wait(&job_ended, &lock);
  kiln_queue_t **link = &queues;
  while (*link != queue) link = &(*link)->next;
  *link = queue->next;
  pthread_mutex_unlock(&lock);
  pthread_cond_signal(&queue->has_work);
  if (queue->has_thread) pthread_join(queue->thread, NULL);
  pthread_cond_destroy(&queue->has_work);
  free(queue);
}

const atomic_int *kiln_queue_cancel_flag(const kiln_queue_t *queue) { return &queue->cancel; }

// Releases the lock first, so that the thread does not wake only to wait for it.
static void unlock_and_wake(kiln_queue_t *queue) {
  bool has_work = can_start(queue);
  pthread_mutex_unlock(&lock);
  if (has_work) pthread_cond_signal(&queue->has_work);
}

void kiln_queue_submit(kiln_queue_t *queue, kiln_job_t *job) {
  pthread_mutex_lock(&lock);
  while (queue->job_count >= MAX_JOBS) pthread_cond_wait(&job_ended, &lock);
  job->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = job;
  queue->last = job;
  queue->job_count++;
  if (!queue->has_thread)
    queue->has_thread = kiln_thread_start("kiln-queue", serve, queue, &queue->thread);
  while (!queue->has_thread && can_start(queue)) run_first(queue);
  unlock_and_wake(queue);
}

void kiln_queue_help(kiln_queue_t *queue, const kiln_event_t *wanted) {
  pthread_mutex_lock(&lock);
  while (can_start(queue) && !kiln_event_is_complete(wanted) && queue->first->is_brief) {
    run_first(queue);
  }
  unlock_and_wake(queue);
}

void kiln_queue_hold(kiln_queue_t *queue) {
  pthread_mutex_lock(&lock);
  while (queue->first || queue->is_running) pthread_cond_wait(&job_ended, &lock);
  queue->is_running = true;
  pthread_mutex_unlock(&lock);
}

void kiln_queue_let_go(kiln_queue_t *queue) {
  pthread_mutex_lock(&lock);
  queue->is_running = false;
  pthread_cond_broadcast(&job_ended);
  while (!queue->has_thread && can_start(queue)) run_first(queue);
  unlock_and_wake(queue);
}

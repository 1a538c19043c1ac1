#include "compiler/launch.h"

#include <math.h>
#include <stdlib.h>

#include "compiler/loaded.h"
#include "compiler/profiled.h"
#include "runtime/interrupts.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/team.h"
#include "runtime/threads.h"

enum {
  // Below this, the two thread wake-ups of a queued job cost more than overlap could gain.
  AT_ONCE_NS = 250 * 1000,
  // Below this, they still show. Whoever asks whether such a job is done may be made to do it.
  BRIEF_NS = 20 * 1000 * 1000,
  // Below this for all devices together, one thread runs them sooner than it could wake another.
  ONE_THREAD_CYCLES = 100 * 1000,
  // Below this, a program ends too soon for Ctrl-C to matter.
  INTERRUPTIBLE_CYCLES = 100 * 1000 * 1000,
};

struct kiln_launch_t {
  kiln_job_t job;
  kiln_executable_t *executable;
  kiln_launch_options_t options;
  kiln_interruptible_t interruptible;
  const atomic_int *cancel;
  size_t stride, count;         // of parameters and results: one device's, and all
  void **buffers;               // follows `arguments` in its allocation
  kiln_storage_t *arguments[];  // for each local device: parameters, then results
};

static const kiln_executable_info_t *info_of(const kiln_launch_t *launch) {
  return &launch->executable->info;
}

static bool is_result(const kiln_launch_t *launch, size_t position) {
  return position >= info_of(launch)->parameter_count;
}

static bool spans_processes(const kiln_launch_t *launch) {
  return kiln_gang_spans_processes(launch->options.gang, info_of(launch)->exchange_hash);
}

static kiln_gpu_t *gpu_of(const kiln_launch_t *launch, size_t local) {
  const kiln_gang_t *gang = launch->options.gang;
  kiln_gpu_t *const *gpus = gang->cluster->gpus;
  return gpus ? gpus[gang->device_ids[gang->local_indices[local]]] : NULL;
}

static kiln_status_t create_results(kiln_launch_t *launch) {
  const kiln_executable_info_t *info = info_of(launch);
  for (size_t first = 0; first < launch->count; first += launch->stride) {
    kiln_storage_t **results = launch->arguments + first + info->parameter_count;
    for (size_t i = 0; i < info->result_count; i++) {
      KILN_TRY(kiln_storage_create(kiln_gpu_space(gpu_of(launch, first / launch->stride)),
                                   info->results[i].size_bytes, &results[i]));
    }
  }
  return KILN_OK;
}

// A program that is known to end takes a second Ctrl-C, since its results may be all the user has.
static const atomic_int *choose_cancel_flag(kiln_launch_t *launch) {
  const atomic_int *queues = kiln_queue_cancel_flag(launch->options.queue);
  double cycles = launch->executable->cycles;
  if (cycles < INTERRUPTIBLE_CYCLES) return queues;
  kiln_interruptible_add(&launch->interruptible, queues, isfinite(cycles) ? 2 : 1);
  return &launch->interruptible.cancel;
}

kiln_status_t kiln_launch_create(kiln_executable_t *executable,
                                 const kiln_launch_options_t *options, kiln_launch_t **out_launch) {
  const kiln_executable_info_t *info = &executable->info;
  const kiln_gang_t *gang = options->gang;
  if (!executable->gpu_module)
    KILN_TRY(kiln_memory_check_fits(info->result_bytes + info->slab_bytes));
  if (kiln_gang_spans_processes(gang, info->exchange_hash)) {
    KILN_TRY(kiln_cluster_check_caller(gang->cluster));
  }
  // A program whose kernels cannot be timed still runs, and is recorded as a whole.
  if (kiln_recording_is_on()) kiln_status_free(kiln_make_twin(executable, NULL));
  size_t stride = info->parameter_count + info->result_count;
  size_t count = stride * (size_t)gang->local_count;
  kiln_launch_t *launch = malloc(sizeof *launch + 2 * count * sizeof(void *));
  if (!launch) return kiln_out_of_memory();
  kiln_executable_retain(executable);
  *launch = (kiln_launch_t){
      .executable = executable, .options = *options, .stride = stride, .count = count};
  launch->cancel = choose_cancel_flag(launch);
  launch->buffers = (void **)(launch->arguments + count);
  for (size_t i = 0; i < count; i++) launch->arguments[i] = NULL;
  kiln_status_t status = create_results(launch);
  if (status) kiln_launch_destroy(launch);
  *out_launch = status ? NULL : launch;
  return status;
}

void kiln_launch_destroy(kiln_launch_t *launch) {
  if (launch->interruptible.parent) kiln_interruptible_remove(&launch->interruptible);
  for (size_t i = 0; i < launch->count; i++) kiln_storage_release(launch->arguments[i]);
  kiln_executable_release(launch->executable);
  free(launch);
}

kiln_storage_t **kiln_launch_parameters(kiln_launch_t *launch, size_t local) {
  return launch->arguments + local * launch->stride;
}

kiln_storage_t *const *kiln_launch_results(kiln_launch_t *launch, size_t local) {
  return kiln_launch_parameters(launch, local) + info_of(launch)->parameter_count;
}

static kiln_status_t await_parameters(kiln_launch_t *launch) {
  for (size_t first = 0; first < launch->count; first += launch->stride) {
    for (size_t i = first; !is_result(launch, i - first); i++) {
      KILN_TRY(kiln_storage_await(launch->arguments[i]));
      if (launch->arguments[i]->space != kiln_gpu_space(gpu_of(launch, first / launch->stride))) {
        return kiln_errorf(KILN_INVALID_ARGUMENT, "argument %zu of %s is on another GPU", i - first,
                           info_of(launch)->name);
      }
      launch->buffers[i] = launch->arguments[i]->data;
    }
  }
  return KILN_OK;
}

static kiln_status_t place_results(const kiln_executable_t *executable,
                                   kiln_storage_t *const *arguments, void **buffers) {
  const kiln_executable_info_t *info = &executable->info;
  for (size_t i = 0; i < info->result_count; i++) {
    kiln_storage_t *result = arguments[info->parameter_count + i];
    int64_t parameter = executable->result_parameters[i];
    if (parameter < 0) {
      KILN_TRY(kiln_storage_allocate(result));
    } else {
      KILN_TRY(kiln_storage_inherit(result, arguments[parameter]));
      buffers[parameter] = result->data;
    }
    buffers[info->parameter_count + i] = result->data;
  }
  return KILN_OK;
}

static kiln_status_t run_device(void *argument, int local, kiln_peers_t *peers) {
  kiln_launch_t *launch = argument;
  const kiln_gang_t *gang = launch->options.gang;
  size_t first = (size_t)local * launch->stride;
  KILN_TRY(place_results(launch->executable, launch->arguments + first, launch->buffers + first));
  int index = gang->local_indices[local];
  kiln_run_options_t options = {
      .device_id =
          gang->device_ids[index] - gang->cluster->first_devices[gang->cluster->process_index],
      .device_index = index,
      .peers = peers,
      .gpu = gpu_of(launch, (size_t)local),
      .cancel = launch->cancel,
      .user_data = launch->options.user_data,
  };
  return kiln_executable_run(launch->executable, launch->buffers + first, &options);
}

// Callbacks and GPUs may block, and Python wants a thread's own stack, so there each device has a
// thread.
static int choose_threads(const kiln_launch_t *launch) {
  int device_count = launch->options.gang->local_count;
  if (info_of(launch)->calls_host || launch->executable->gpu_module) return device_count;
  if (launch->executable->cycles * device_count < ONE_THREAD_CYCLES) return 1;
  return kiln_team_threads(device_count, kiln_pool_threads());
}

// Owns `failure`, of which other processes may need to hear.
static kiln_status_t run_devices(kiln_launch_t *launch, kiln_status_t failure) {
  kiln_gang_t *gang = launch->options.gang;
  if (gang->device_count == 1) return failure ? failure : run_device(launch, 0, NULL);
  const kiln_executable_info_t *info = info_of(launch);
  kiln_gang_work_t work = {run_device, launch, info->name, info->exchange_hash,
                           choose_threads(launch)};
  return kiln_gang_run(gang, &work, failure);
}

static kiln_status_t run(kiln_launch_t *launch) {
  kiln_status_t failure = await_parameters(launch);
  int64_t start_ns = kiln_now_ns();
  KILN_TRY(run_devices(launch, failure));
  atomic_store_explicit(&launch->executable->expected_ns, kiln_now_ns() - start_ns,
                        memory_order_relaxed);
  return KILN_OK;
}

// The references go before the results count as ready, so the next program can donate them.
static kiln_status_t run_and_destroy(kiln_job_t *job) {
  kiln_launch_t *launch = (kiln_launch_t *)job;
  kiln_status_t status = run(launch);
  kiln_launch_destroy(launch);
  return status;
}

static bool parameters_are_ready(const kiln_launch_t *launch) {
  for (size_t first = 0; first < launch->count; first += launch->stride) {
    for (size_t i = first; !is_result(launch, i - first); i++) {
      if (!kiln_event_is_complete(launch->arguments[i]->ready)) return false;
    }
  }
  return true;
}

static kiln_status_t submit(kiln_launch_t *launch, kiln_queue_t *queue, bool is_brief,
                            kiln_event_t **out_done) {
  launch->job = (kiln_job_t){.run = run_and_destroy, .is_brief = is_brief};
  kiln_status_t status = kiln_event_create(&launch->job.done);
  if (status) {
    kiln_launch_destroy(launch);
    return status;
  }
  for (size_t i = 0; i < launch->count; i++) {
    if (is_result(launch, i % launch->stride)) {
      kiln_storage_promise(launch->arguments[i], queue, &launch->job);
    }
  }
  *out_done = kiln_event_retain(launch->job.done);
  kiln_queue_submit(queue, &launch->job);
  return KILN_OK;
}

// However brief its work, it may wait long for another process. So it blocks no caller by choice.
static kiln_status_t start_across_processes(kiln_launch_t *launch, bool stays_off_queue,
                                            kiln_event_t **out_done) {
  kiln_queue_t *queue = launch->options.gang->cluster->queue;
  if (!stays_off_queue) return submit(launch, queue, false, out_done);
  kiln_queue_hold(queue);
  kiln_status_t status = run_and_destroy(&launch->job);
  kiln_queue_let_go(queue);
  return status;
}

// A program that calls the host stays off the queue. So its effects happen in the order of the
// calls, no job ever needs Python's lock, and a callback can itself wait for the queue.
kiln_status_t kiln_launch_start(kiln_launch_t *launch, kiln_event_t **out_done) {
  *out_done = kiln_event_succeeded();
  bool stays_off_queue = launch->options.is_synchronous || info_of(launch)->calls_host;
  if (spans_processes(launch)) return start_across_processes(launch, stays_off_queue, out_done);
  int64_t expected_ns =
      atomic_load_explicit(&launch->executable->expected_ns, memory_order_relaxed);
  if (stays_off_queue || (expected_ns < AT_ONCE_NS && parameters_are_ready(launch))) {
    return run_and_destroy(&launch->job);
  }
  return submit(launch, launch->options.queue, expected_ns < BRIEF_NS, out_done);
}

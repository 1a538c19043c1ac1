// Follows a module's commands.
#include <stdlib.h>

#include "gpu/libraries/library.h"
#include "gpu/libraries/nccl.h"
#include "gpu/module.h"
#include "routines/routines.h"
#include "runtime/memory.h"

enum {
  MIN_RECORDED_TRIPS = 8,
  MAX_QUEUED_TRIPS = 256,  // bounds the driver's queue, and the time to notice a cancellation
};

typedef struct runner_t {
  const kiln_gpu_module_t *module;
  const kiln_gpu_instance_t *instance;
  kiln_gpu_t *gpu;
  kiln_context_t *context;
  void *const *memories;
  void *slab;
} runner_t;

static kiln_status_t run_command(const runner_t *r, const kiln_gpu_command_t *command);

static const int64_t *words_of(const runner_t *r, const kiln_gpu_command_t *command) {
  return r->module->program.words.items + command->first_word;
}

static const kiln_gpu_command_t *after(const runner_t *r, const kiln_gpu_command_t *command) {
  return r->module->program.commands.items + command->end;
}

static void *memory_named(const runner_t *r, int64_t memory) {
  if (memory == KILN_GPU_SLAB) return r->slab;
  return memory == KILN_GPU_CONSTANTS ? r->instance->constants : r->memories[memory];
}

// `memories` is room for the call's.
static kiln_gpu_call_t make_call(const runner_t *r, const kiln_gpu_command_t *launch,
                                 void **memories) {
  const int64_t *words = words_of(r, launch);
  size_t count = (size_t)launch->count;
  for (size_t i = 0; i < count; i++) memories[i] = memory_named(r, words[i]);
  return (kiln_gpu_call_t){.kernel = r->instance->kernels[launch->number],
                           .groups = launch->groups,
                           .threads = launch->threads,
                           .memory_count = count,
                           .number_count = launch->word_count - count,
                           .memories = memories,
                           .numbers = words + count};
}

static KILN_NEVER_INLINE kiln_status_t launch(const runner_t *r,
                                              const kiln_gpu_command_t *command) {
  void *memories[KILN_GPU_MAX_MEMORIES];
  kiln_gpu_call_t call = make_call(r, command, memories);
  return r->gpu->driver->launch(r->gpu->state, &call);
}

static kiln_status_t check_cancelled(const runner_t *r) {
  if (!atomic_load(r->context->cancel)) return KILN_OK;
  return r->context->routines[KILN_ROUTINE_CANCELLED](r->context, NULL, NULL);
}

static kiln_status_t read_scalar(const runner_t *r, const kiln_gpu_command_t *command,
                                 uint32_t *out_value) {
  const int64_t *words = words_of(r, command);
  return kiln_gpu_read(r->gpu, memory_named(r, words[0]), words[1], sizeof *out_value, out_value);
}

static kiln_status_t run_while(const runner_t *r, const kiln_gpu_command_t *loop) {
  for (uint32_t goes_on;;) {
    KILN_TRY(run_command(r, loop + 1));
    KILN_TRY(read_scalar(r, loop, &goes_on));
    if (!goes_on) return KILN_OK;
    KILN_TRY(check_cancelled(r));
    KILN_TRY(run_command(r, after(r, loop + 1)));
  }
}

static kiln_status_t run_case(const runner_t *r, const kiln_gpu_command_t *command) {
  uint32_t index;
  KILN_TRY(read_scalar(r, command, &index));
  const kiln_gpu_command_t *branch = command + 1;
  for (; index && branch->end != command->end; index--) branch = after(r, branch);
  return run_command(r, branch);
}

// Leaves *out_recording null unless the block is all launches.
static kiln_status_t record(const runner_t *r, const kiln_gpu_command_t *block,
                            void **out_recording) {
  size_t count = (size_t)(after(r, block) - block) - 1, memory_count = 0;
  for (size_t i = 1; i <= count; i++) {
    if (block[i].kind != KILN_GPU_LAUNCH) return KILN_OK;
    memory_count += (size_t)block[i].count;
  }
  if (!count) return KILN_OK;
  kiln_gpu_call_t *calls = malloc(count * sizeof *calls + memory_count * sizeof(void *));
  if (!calls) return kiln_out_of_memory();
  void **memories = (void **)(calls + count);
  for (size_t i = 0; i < count; memories += calls[i++].memory_count) {
    calls[i] = make_call(r, &block[1 + i], memories);
  }
  kiln_status_t status = r->gpu->driver->record(r->gpu->state, calls, count, out_recording);
  free(calls);
  return status;
}

static kiln_status_t run_trips(const runner_t *r, const kiln_gpu_command_t *loop, void *recording) {
  const kiln_gpu_t *gpu = r->gpu;
  for (int64_t trip = 1; trip <= loop->count; trip++) {
    KILN_TRY(recording ? gpu->driver->replay(gpu->state, recording) : run_command(r, loop + 1));
    if (trip % MAX_QUEUED_TRIPS) continue;
    KILN_TRY(gpu->driver->wait(gpu->state));
    KILN_TRY(check_cancelled(r));
  }
  return KILN_OK;
}

static kiln_status_t run_repeat(const runner_t *r, const kiln_gpu_command_t *loop) {
  void *recording = NULL;
  if (r->gpu->driver->record && loop->count >= MIN_RECORDED_TRIPS) {
    KILN_TRY(record(r, loop + 1, &recording));
  }
  kiln_status_t status = run_trips(r, loop, recording);
  if (recording) r->gpu->driver->forget(r->gpu->state, recording);
  return status;
}

typedef kiln_gpu_place_t place_t;

// The first of the places that is the same as number `index`: a result may be an operand's memory.
static size_t first_alias(const place_t *places, size_t index) {
  const place_t *place = &places[index];
  size_t i = 0;
  while (places[i].memory != place->memory || places[i].offset != place->offset ||
         places[i].size_bytes != place->size_bytes) {
    i++;
  }
  return i;
}

static kiln_status_t call_with_copies(const runner_t *r, const kiln_gpu_command_t *call,
                                      const place_t *places, size_t count, void **copies) {
  for (size_t i = 0; i < count; i++) {
    const place_t *place = &places[i];
    copies[i] = copies[first_alias(places, i)];
    if (copies[i]) continue;
    KILN_TRY(kiln_memory_allocate(place->size_bytes, &copies[i]));
    if (i >= (size_t)call->count) continue;
    KILN_TRY(kiln_gpu_read(r->gpu, memory_named(r, place->memory), place->offset, place->size_bytes,
                           copies[i]));
  }
  KILN_TRY(r->context->routines[call->number](r->context, places + count, copies));
  for (size_t i = (size_t)call->count; i < count; i++) {
    const place_t *place = &places[i];
    KILN_TRY(kiln_gpu_write(r->gpu, copies[i], place->size_bytes, memory_named(r, place->memory),
                            place->offset));
  }
  return KILN_OK;
}

// Only CUDA's memories are addresses.
static void *address_of(const runner_t *r, const place_t *place) {
  return (char *)memory_named(r, place->memory) + place->offset;
}

static kiln_status_t call_library(const runner_t *r, const kiln_gpu_command_t *call) {
  const place_t *places = (const place_t *)words_of(r, call);
  void *arrays[] = {address_of(r, &places[0]), address_of(r, &places[1]),
                    address_of(r, &places[2])};
  return kiln_gpu_plan_run(r->instance->plans[call - r->module->program.commands.items], arrays);
}

static kiln_status_t call_host(const runner_t *r, const kiln_gpu_command_t *call) {
  const place_t *places = (const place_t *)words_of(r, call);
  size_t count = (size_t)(call->count + call->result_count);
  if (call->number == KILN_ROUTINE_COLLECTIVE && r->gpu->driver == &kiln_cuda_driver) {
    bool is_done;
    kiln_nccl_call_t exchange = {r->gpu,
                                 r->context,
                                 (const kiln_collective_t *)(places + count),
                                 address_of(r, &places[0]),
                                 address_of(r, &places[1]),
                                 r->module->uses_libraries};
    KILN_TRY(kiln_nccl_exchange(&exchange, &is_done));
    if (is_done) return KILN_OK;
  }
  void **copies = calloc(count + 1, sizeof(void *));
  if (!copies) return kiln_out_of_memory();
  kiln_status_t status = call_with_copies(r, call, places, count, copies);
  for (size_t i = 0; i < count; i++) {
    if (first_alias(places, i) == i) kiln_memory_free(copies[i], places[i].size_bytes);
  }
  free(copies);
  return status;
}

static kiln_status_t run_command(const runner_t *r, const kiln_gpu_command_t *command) {
  switch (command->kind) {
    case KILN_GPU_LAUNCH:
      return launch(r, command);
    case KILN_GPU_WHILE:
      return run_while(r, command);
    case KILN_GPU_CASE:
      return run_case(r, command);
    case KILN_GPU_REPEAT:
      return run_repeat(r, command);
    case KILN_GPU_HOST_CALL:
      return call_host(r, command);
    case KILN_GPU_LIBRARY_CALL:
      return call_library(r, command);
    case KILN_GPU_BLOCK:
      break;
  }
  for (const kiln_gpu_command_t *child = command + 1; child < after(r, command);
       child = after(r, child)) {
    KILN_TRY(run_command(r, child));
  }
  return KILN_OK;
}

kiln_status_t kiln_gpu_run(kiln_gpu_module_t *module, kiln_gpu_t *gpu, kiln_context_t *context,
                           void *const *memories) {
  runner_t r = {.module = module, .gpu = gpu, .context = context, .memories = memories};
  KILN_TRY(kiln_gpu_module_load(module, gpu, &r.instance));
  KILN_TRY(kiln_gpu_allocate(gpu, module->program.slab_bytes, &r.slab));
  kiln_status_t status = run_command(&r, module->program.commands.items);
  kiln_status_t waited = gpu->driver->wait(gpu->state);
  kiln_gpu_free(gpu, r.slab, module->program.slab_bytes);
  if (!status) return waited;
  kiln_status_free(waited);
  return status;
}

#include "api/plan.h"

#include <stdlib.h>
#include <string.h>

#include "api/process.h"
#include "api/spread.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/stack.h"

struct kiln_plan_t {
  const kiln_primitive_t *primitive;
  kiln_function_t entry;
  kiln_context_t context;
  bool sets_float_mode;
  kiln_float_mode_t float_mode;
  // The slab, and then each result that is spread afterwards.
  int64_t scratch_bytes;
  size_t slot_count;
  kiln_slot_t *slots;  // parameters, then results
  kiln_executable_t *executable;
  kiln_arena_t arena;  // holds the slots
};

typedef struct creation_t {
  kiln_arena_t *arena;
  const void *desc;
  kiln_plan_t *plan;
  const kiln_draft_t *draft;
} creation_t;

static void write_draft(void *argument) {
  creation_t *c = argument;
  c->draft = kiln_draft_create(c->arena, c->plan->primitive, c->desc);
}

static void keep_slots(void *argument) {
  const creation_t *c = argument;
  kiln_plan_t *plan = c->plan;
  const kiln_executable_info_t *info = kiln_plan_info(plan);
  size_t first_result = info->parameter_count;
  plan->scratch_bytes = kiln_round_up(info->slab_bytes, KILN_MEMORY_ALIGNMENT);
  plan->slot_count = first_result + info->result_count;
  plan->slots = KILN_NEW(&plan->arena, kiln_slot_t, plan->slot_count);
  for (size_t i = 0; i < plan->slot_count; i++) {
    kiln_slot_t *slot = &plan->slots[i];
    *slot = i < first_result ? c->draft->parameters.items[i]
                             : c->draft->results.items[i - first_result];
    slot->name = kiln_arena_format(&plan->arena, "%s", slot->name);
    if (!slot->spread_to) continue;
    slot->spread_to = KILN_COPY(&plan->arena, kiln_array_t, slot->spread_to, 1);
    plan->scratch_bytes +=
        kiln_round_up(info->results[i - first_result].size_bytes, KILN_MEMORY_ALIGNMENT);
  }
}

static kiln_status_t compile(creation_t *c) {
  kiln_options_t options;
  KILN_TRY(kiln_process_options(&options));
  kiln_plan_t *plan = c->plan;
  // Constants of the graph are rounded in the standard mode, whatever the caller's.
  kiln_float_mode_t caller_mode = kiln_float_mode_set(kiln_float_mode_standard(false));
  kiln_status_t status = kiln_arena_run_deep(c->arena, write_draft, c);
  kiln_float_mode_set(caller_mode);
  KILN_TRY(status);
  KILN_TRY(kiln_compile_graph(c->draft->b->graph, &options, &plan->executable));
  KILN_TRY(kiln_arena_run(&plan->arena, keep_slots, c));
  plan->entry = kiln_executable_entry(plan->executable, &plan->context);
  plan->sets_float_mode = !c->draft->is_plain_product;
  plan->float_mode = kiln_float_mode_standard(!options.keep_subnormals);
  return kiln_memory_check_fits(plan->scratch_bytes);
}

kiln_status_t kiln_plan_create(const kiln_primitive_t *primitive, const void *desc,
                               kiln_plan_t **out_plan) {
  if (!out_plan) return kiln_errorf(KILN_INVALID_ARGUMENT, "%s: out_plan is null", primitive->name);
  *out_plan = NULL;
  kiln_plan_t *plan = calloc(1, sizeof *plan);
  if (!plan) return kiln_out_of_memory();
  plan->primitive = primitive;
  kiln_arena_init(&plan->arena);
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  kiln_status_t status = compile(&(creation_t){.arena = &arena, .desc = desc, .plan = plan});
  kiln_arena_deinit(&arena);
  if (status) {
    kiln_plan_destroy(plan);
    return status;
  }
  *out_plan = plan;
  return KILN_OK;
}

void kiln_plan_destroy(kiln_plan_t *plan) {
  if (!plan) return;
  kiln_executable_release(plan->executable);
  kiln_arena_deinit(&plan->arena);
  free(plan);
}

const kiln_executable_info_t *kiln_plan_info(const kiln_plan_t *plan) {
  return kiln_executable_info(plan->executable);
}

static void *pointer_of(const kiln_slot_t *slot, const void *args) {
  void *pointer;
  memcpy(&pointer, (const char *)args + slot->offset, sizeof pointer);
  return pointer;
}

static KILN_ALWAYS_INLINE kiln_status_t enter(const kiln_plan_t *plan, void *const *buffers,
                                              void *slab) {
  kiln_context_t context = plan->context;
  context.slab = slab;
  if (!plan->sets_float_mode) return plan->entry(&context, buffers, 0, 1);
  kiln_float_mode_t caller_mode = kiln_float_mode_set(plan->float_mode);
  kiln_status_t status = plan->entry(&context, buffers, 0, 1);
  kiln_float_mode_set(caller_mode);
  return status;
}

static KILN_NEVER_INLINE kiln_status_t run_with_scratch(const kiln_plan_t *plan, const void *args,
                                                        void **buffers) {
  void *scratch;
  KILN_TRY(kiln_scratch_acquire((size_t)plan->scratch_bytes, &scratch));
  const kiln_executable_info_t *info = kiln_plan_info(plan);
  int64_t used_bytes = info->slab_bytes;
  for (size_t i = info->parameter_count; i < plan->slot_count; i++) {
    if (!plan->slots[i].spread_to) continue;
    used_bytes = kiln_round_up(used_bytes, KILN_MEMORY_ALIGNMENT);
    buffers[i] = (char *)scratch + used_bytes;
    used_bytes += info->results[i - info->parameter_count].size_bytes;
  }
  kiln_status_t status = enter(plan, buffers, scratch);
  for (size_t i = info->parameter_count; i < plan->slot_count && !status; i++) {
    const kiln_slot_t *slot = &plan->slots[i];
    if (slot->spread_to) status = kiln_spread(buffers[i], slot->spread_to, pointer_of(slot, args));
  }
  kiln_scratch_release(scratch);
  return status;
}

static KILN_NEVER_INLINE kiln_status_t refuse(const kiln_primitive_t *primitive,
                                              const kiln_plan_t *plan, const char *null_name) {
  if (plan && plan->primitive != primitive) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "%s: the plan is one for %s", primitive->name,
                       plan->primitive->name);
  }
  return kiln_errorf(KILN_INVALID_ARGUMENT, "%s: the pointer to %s is null", primitive->name,
                     plan ? null_name : "the plan");
}

kiln_status_t kiln_plan_run(const kiln_primitive_t *primitive, const kiln_plan_t *plan,
                            const void *args) {
  if (!plan || plan->primitive != primitive || !args) return refuse(primitive, plan, "args");
  void *buffers[KILN_MAX_SLOTS];
  for (size_t i = 0; i < plan->slot_count; i++) {
    const kiln_slot_t *slot = &plan->slots[i];
    char *pointer = pointer_of(slot, args);
    if (!pointer) return refuse(primitive, plan, slot->name);
    buffers[i] = pointer + slot->start_bytes;
  }
  return plan->scratch_bytes ? run_with_scratch(plan, args, buffers) : enter(plan, buffers, NULL);
}

#include "cli/device/plan.h"

#include <stdlib.h>
#include <string.h>

#include "api/spread.h"

typedef struct creation_t {
  kiln_device_plan_t *plan;
  const kiln_primitive_t *primitive;
  const void *desc;
} creation_t;

static void write_draft(void *argument) {
  const creation_t *c = argument;
  kiln_arena_t *arena = &c->plan->arena;
  const kiln_draft_t *draft = c->plan->draft = kiln_draft_create(arena, c->primitive, c->desc);
  for (size_t i = 0; i < draft->results.count; i++) {
    if (!draft->results.items[i].spread_to) continue;
    size_t size_bytes = (size_t)kiln_type_bytes(draft->result_values.items[i]->type);
    c->plan->dense[i] = KILN_NEW(arena, char, size_bytes);
  }
}

kiln_status_t kiln_device_plan_create(const kiln_primitive_t *primitive, const void *desc,
                                      const kiln_options_t *options,
                                      kiln_device_plan_t **out_plan) {
  kiln_device_plan_t *plan = *out_plan = calloc(1, sizeof *plan);
  if (!plan) return kiln_out_of_memory();
  kiln_arena_init(&plan->arena);
  KILN_TRY(kiln_arena_run(&plan->arena, write_draft, &(creation_t){plan, primitive, desc}));
  KILN_TRY(kiln_compile_graph(plan->draft->b->graph, options, &plan->executable));
  return kiln_mirror_create(options->gpu, kiln_executable_info(plan->executable), &plan->mirror);
}

void kiln_device_plan_destroy(kiln_device_plan_t *plan) {
  if (!plan) return;
  kiln_mirror_destroy(plan->mirror);
  kiln_executable_release(plan->executable);
  kiln_arena_deinit(&plan->arena);
  free(plan);
}

static char *pointer_of(const kiln_slot_t *slot, const void *args) {
  char *pointer;
  memcpy(&pointer, (const char *)args + slot->offset, sizeof pointer);
  return pointer;
}

kiln_status_t kiln_device_plan_run(kiln_device_plan_t *plan, const void *args) {
  const kiln_draft_t *draft = plan->draft;
  void *buffers[KILN_MAX_SLOTS], **results = buffers + draft->parameters.count;
  for (size_t i = 0; i < draft->parameters.count; i++) {
    const kiln_slot_t *slot = &draft->parameters.items[i];
    buffers[i] = pointer_of(slot, args) + slot->start_bytes;
  }
  for (size_t i = 0; i < draft->results.count; i++) {
    const kiln_slot_t *slot = &draft->results.items[i];
    results[i] = slot->spread_to ? plan->dense[i] : pointer_of(slot, args) + slot->start_bytes;
  }
  KILN_TRY(kiln_mirror_run(plan->mirror, plan->executable, buffers));
  for (size_t i = 0; i < draft->results.count; i++) {
    const kiln_slot_t *slot = &draft->results.items[i];
    if (slot->spread_to)
      KILN_TRY(kiln_spread(plan->dense[i], slot->spread_to, pointer_of(slot, args)));
  }
  return KILN_OK;
}

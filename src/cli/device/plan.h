// As the plans of api/plan.h, but on a GPU, with arguments in the host's memory.
#ifndef KILN_CLI_DEVICE_PLAN_H
#define KILN_CLI_DEVICE_PLAN_H

#include "api/draft.h"
#include "cli/device/mirror.h"

typedef struct kiln_device_plan_t {
  kiln_arena_t arena;
  const kiln_draft_t *draft;
  kiln_executable_t *executable;
  kiln_mirror_t *mirror;
  void *dense[KILN_MAX_SLOTS];  // of the results that are spread afterwards
} kiln_device_plan_t;

// Destroy it after a failure too.
KILN_MUST_USE kiln_status_t kiln_device_plan_create(const kiln_primitive_t *primitive,
                                                    const void *desc, const kiln_options_t *options,
                                                    kiln_device_plan_t **out_plan);
// Accepts null.
void kiln_device_plan_destroy(kiln_device_plan_t *plan);

KILN_MUST_USE kiln_status_t kiln_device_plan_run(kiln_device_plan_t *plan, const void *args);
// Without the copies, for timing.
static inline kiln_status_t kiln_device_plan_rerun(kiln_device_plan_t *plan) {
  return kiln_mirror_rerun(plan->mirror, plan->executable);
}

#endif

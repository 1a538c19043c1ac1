// Counters live on the stack until the outermost counted step ends, so that threads share nothing
// and a tiny loop makes no call.
#include "lower/probes.h"

#include "routines/stopwatch.h"
#include "schedule/sections.h"

static void mark(kiln_frame_t *frame, const kiln_section_t *section, kiln_mark_kind_t kind) {
  kiln_mark_t descriptor = {(int64_t)section->number, kind};
  kiln_call_routine(&frame->caller, KILN_ROUTINE_MARK,
                    (kiln_bytes_t){sizeof descriptor, &descriptor}, 0, NULL);
}

static kiln_ssa_address_t counter_address(const kiln_frame_t *frame, size_t counter) {
  size_t offset = (counter - frame->counted->counters->first) * sizeof(int64_t);
  return (kiln_ssa_address_t){.base = frame->counters, .scale = 1, .offset = (int64_t)offset};
}

void kiln_lower_probes_before(kiln_frame_t *frame, const kiln_step_t *step) {
  kiln_ssa_builder_t *b = frame->caller.b;
  kiln_section_t *section = step->section;
  if (section) section->first_function = kiln_ssa_module_of(b)->functions.count;
  if (!frame->caller.options->is_timed) return;
  if (section) mark(frame, section, section->is_outer ? KILN_MARK_ENTER : KILN_MARK_BEGIN);
  const kiln_counters_t *counters = step->counters;
  if (!counters || frame->counted) return;
  frame->counted = step;
  frame->counters =
      kiln_ssa_stack(b, (int64_t)((counters->end - counters->first) * sizeof(int64_t)));
  for (size_t i = counters->first; i < counters->end; i++) {
    kiln_ssa_store(b, counter_address(frame, i), kiln_ssa_i64(b, 0));
  }
}

void kiln_lower_probes_after(kiln_frame_t *frame, const kiln_step_t *step) {
  if (!frame->caller.options->is_timed) return;
  if (step->section && step->section->is_outer) mark(frame, step->section, KILN_MARK_LEAVE);
  if (frame->counted != step) return;
  kiln_tally_t tally = {(int64_t)step->counters->first, (int64_t)step->counters->end};
  kiln_call_routine(&frame->caller, KILN_ROUTINE_TALLY, (kiln_bytes_t){sizeof tally, &tally}, 1,
                    &frame->counters);
  frame->counted = NULL;
}

void kiln_lower_count(kiln_frame_t *frame, const kiln_step_t *step, size_t branch) {
  if (!frame->counted) return;
  kiln_ssa_builder_t *b = frame->caller.b;
  kiln_ssa_address_t address = counter_address(frame, step->counters->first + branch);
  kiln_ssa_t count = kiln_ssa_load(b, (kiln_ssa_type_t){KILN_SSA_I64, 1}, address);
  kiln_ssa_store(b, address, kiln_ssa_binary_int(b, KILN_SSA_ADD, count, 1));
}

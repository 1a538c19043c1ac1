#include "lower/calls.h"

static const kiln_ssa_type_t pointer_type = {KILN_SSA_I64, 1};

kiln_ssa_t kiln_lower_pointer(kiln_ssa_builder_t *b, kiln_ssa_t base, size_t offset) {
  kiln_ssa_address_t address = {
      .base = base, .scale = 1, .offset = (int64_t)offset, .is_invariant = true};
  return kiln_ssa_load(b, pointer_type, address);
}

kiln_ssa_builder_t *kiln_begin_callee(const kiln_caller_t *caller, const char *name) {
  return kiln_ssa_begin_function(kiln_ssa_module_of(caller->b), name);
}

kiln_ssa_t kiln_lower_buffer(kiln_ssa_builder_t *b, size_t number) {
  return kiln_lower_pointer(b, kiln_ssa_parameter(b, KILN_SSA_BUFFERS), number * sizeof(void *));
}

kiln_ssa_t kiln_lower_context_field(kiln_ssa_builder_t *b, size_t offset) {
  return kiln_lower_pointer(b, kiln_ssa_parameter(b, KILN_SSA_CONTEXT), offset);
}

// One table serves all calls in turn, so the frame does not grow with their number.
static kiln_ssa_t fill_table(kiln_caller_t *caller, size_t count, const kiln_ssa_t *pointers) {
  if (!caller->table || caller->table_capacity < count) {
    caller->table_capacity = 2 * count + 16;
    caller->table = kiln_ssa_stack(caller->b, (int64_t)(caller->table_capacity * sizeof(void *)));
  }
  for (size_t i = 0; i < count; i++) {
    kiln_ssa_address_t slot = {
        .base = caller->table, .scale = 1, .offset = (int64_t)(i * sizeof(void *))};
    kiln_ssa_store(caller->b, slot, pointers[i]);
  }
  return caller->table;
}

void kiln_call_routine(kiln_caller_t *caller, kiln_routine_id_t routine, kiln_bytes_t descriptor,
                       size_t count, const kiln_ssa_t *pointers) {
  kiln_ssa_builder_t *b = caller->b;
  kiln_ssa_t arguments[] = {
      kiln_ssa_parameter(b, KILN_SSA_CONTEXT),
      descriptor.size ? kiln_ssa_data(b, descriptor.data, descriptor.size) : kiln_ssa_i64(b, 0),
      fill_table(caller, count, pointers)};
  kiln_ssa_t routines = kiln_lower_context_field(b, offsetof(kiln_context_t, routines));
  kiln_ssa_t callee = kiln_lower_pointer(b, routines, routine * sizeof(kiln_routine_t));
  kiln_ssa_fail_if(b, kiln_ssa_call(b, callee, KILN_COUNTOF(arguments), arguments));
}

void kiln_call_function(kiln_caller_t *caller, uint32_t function, int64_t task_count, int64_t grain,
                        size_t count, const kiln_ssa_t *pointers) {
  kiln_ssa_builder_t *b = caller->b;
  kiln_ssa_t callee = kiln_ssa_function(b, function);
  if (task_count <= grain) {
    kiln_ssa_t arguments[] = {kiln_ssa_parameter(b, KILN_SSA_CONTEXT),
                              fill_table(caller, count, pointers), kiln_ssa_i64(b, 0),
                              kiln_ssa_i64(b, task_count)};
    kiln_ssa_fail_if(b, kiln_ssa_call(b, callee, KILN_COUNTOF(arguments), arguments));
    return;
  }
  kiln_ssa_t *all = KILN_NEW(kiln_ssa_scratch(b), kiln_ssa_t, count + 1);
  all[0] = callee;
  for (size_t i = 0; i < count; i++) all[i + 1] = pointers[i];
  kiln_parallel_t parallel = {task_count, grain};
  kiln_call_routine(caller, KILN_ROUTINE_PARALLEL, (kiln_bytes_t){sizeof parallel, &parallel},
                    count + 1, all);
}

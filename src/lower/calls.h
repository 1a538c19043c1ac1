// Calls from generated code: to routines in C, and to other generated functions.
#ifndef KILN_LOWER_CALLS_H
#define KILN_LOWER_CALLS_H

#include "base/options.h"
#include "graph/graph.h"
#include "routines/routines.h"
#include "ssa/builder.h"

// What the lowering of one function's calls shares.
typedef struct kiln_caller_t {
  kiln_ssa_builder_t *b;
  const kiln_options_t *options;
  kiln_ssa_t table;  // room in the frame for the pointers of one call; absent at first
  size_t table_capacity;
} kiln_caller_t;

// Begins a function in the caller's module.
kiln_ssa_builder_t *kiln_begin_callee(const kiln_caller_t *caller, const char *name);
// A pointer that lies `offset` bytes after `base`, and does not change while the function runs.
kiln_ssa_t kiln_lower_pointer(kiln_ssa_builder_t *b, kiln_ssa_t base, size_t offset);
// In a callee: pointer `number` of those that its caller passed.
kiln_ssa_t kiln_lower_buffer(kiln_ssa_builder_t *b, size_t number);
// A pointer in the context, at offsetof(kiln_context_t, field).
kiln_ssa_t kiln_lower_context_field(kiln_ssa_builder_t *b, size_t offset);

// Both return from the caller on failure. The descriptor is copied, padding too, so zero it first.
void kiln_call_routine(kiln_caller_t *caller, kiln_routine_id_t routine, kiln_bytes_t descriptor,
                       size_t count, const kiln_ssa_t *pointers);
// Does the function's tasks: on the pool in chunks of `grain` or more, if that makes several.
void kiln_call_function(kiln_caller_t *caller, uint32_t function, int64_t task_count, int64_t grain,
                        size_t count, const kiln_ssa_t *pointers);

// A node with the trait KILN_ROUTINE. `pointers` are to its operands and then its results, all
// dense. Results overlap nothing, but that one aliased to an operand shares its memory.
void kiln_lower_sort(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers);
void kiln_lower_top_k(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers);
void kiln_lower_fft(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers);
void kiln_lower_factors(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers);
void kiln_lower_substitute(kiln_caller_t *caller, const kiln_node_t *node,
                           const kiln_ssa_t *pointers);
// The descriptor of the routine `collective`.
kiln_bytes_t kiln_describe_collective(kiln_arena_t *arena, const kiln_node_t *node);
// Also for device_index.
void kiln_lower_collective(kiln_caller_t *caller, const kiln_node_t *node,
                           const kiln_ssa_t *pointers);
// `site` numbers the program's custom calls, as the context's call_sites does.
void kiln_lower_custom_call(kiln_caller_t *caller, const kiln_node_t *node, size_t site,
                            const kiln_ssa_t *pointers);

#endif

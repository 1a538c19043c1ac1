// One generated function under construction, and where it finds buffers.
#ifndef KILN_LOWER_FRAME_H
#define KILN_LOWER_FRAME_H

#include "base/table.h"
#include "kernel/program.h"
#include "lower/calls.h"

typedef struct kiln_frame_t {
  kiln_caller_t caller;
  kiln_ssa_t *values;      // by expression id: the latest value of each
  kiln_ssa_t **registers;  // by buffer id
  int64_t tile_count;      // of the kernel being lowered
  kiln_ssa_t scratch;
  int64_t scratch_bytes;
  // In timed code: the outermost step that is being counted, and its counters on the stack.
  const kiln_step_t *counted;
  kiln_ssa_t counters;
  // The rest is for the function of a kernel or a batch; the entry function has no `tile`.
  kiln_ssa_t tile, own_memory;
  kiln_ssa_t table;           // of the pointers to `passed`, if not the function's buffers
  kiln_table_t written;       // the storage that it writes, by id
  kiln_buffer_list_t passed;  // the storage that its caller must pass, in order
} kiln_frame_t;

// The address of a buffer's first element. For one in a tile, where that element would be.
kiln_ssa_address_t kiln_frame_address(kiln_frame_t *frame, const kiln_buffer_t *buffer);
kiln_ssa_t kiln_frame_pointer(kiln_frame_t *frame, const kiln_buffer_t *buffer);
// Null unless the buffer's elements are SSA values here.
kiln_ssa_t *kiln_frame_registers(kiln_frame_t *frame, const kiln_buffer_t *buffer);
// Room on the stack that lasts for one stage, so that a function's stages can share it.
kiln_ssa_t kiln_frame_scratch(kiln_frame_t *frame, int64_t size_bytes);

// Does the frame's tile of a stage.
void kiln_lower_stage(kiln_frame_t *frame, const kiln_stage_t *stage);
// Evaluates the values of a step's `scalars`.
void kiln_lower_scalars(kiln_frame_t *frame, const kiln_stage_t *stage, kiln_ssa_t *out_values);

#endif

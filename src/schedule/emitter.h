// What the rules that turn groups into steps share.
#ifndef KILN_SCHEDULE_EMITTER_H
#define KILN_SCHEDULE_EMITTER_H

#include "base/options.h"
#include "kernel/elements.h"
#include "schedule/fuse.h"

// A stage this small beats vector code as scalars, since its results stay in registers.
enum { KILN_MAX_SCALAR_POINTS = 8, KILN_MAX_SCALAR_WORK = 64 };

// A loop around the steps being emitted, with no branch between.
typedef struct kiln_loop_scope_t {
  const struct kiln_loop_scope_t *outer;
  kiln_block_t *block;  // whose last step it is
  size_t first_buffer;  // those before it do not change in the loop
  int64_t trip_count;
} kiln_loop_scope_t;

typedef struct kiln_emitter_t {
  kiln_arena_t *arena;
  kiln_expr_pool_t *pool;
  kiln_elements_t elements;
  kiln_fusion_t *fusion;
  kiln_block_t *block;  // where steps go
  const kiln_options_t *options;
  const kiln_loop_scope_t *loop;  // the innermost, or null
  kiln_table_t panels;            // weights that have been packed
  int64_t panel_bytes;
  bool is_for_gpu;
} kiln_emitter_t;

kiln_step_t *kiln_emit_step(kiln_emitter_t *m, kiln_step_kind_t kind, const kiln_node_t *node);
// Finishes a stage and appends its kernels.
void kiln_emit_stage(kiln_emitter_t *m, kiln_stage_t *stage);
// Adds one parallel loop over `dims`, and returns its position.
kiln_position_t *kiln_emit_loop(kiln_emitter_t *m, kiln_stage_t *stage, kiln_ints_t dims);
void kiln_emit_store(kiln_emitter_t *m, kiln_stage_t *stage, kiln_buffer_t *buffer,
                     const kiln_index_t *index, kiln_expr_t *value);

// Gives a value a new buffer.
kiln_buffer_t *kiln_emit_result(kiln_emitter_t *m, const kiln_value_t *value);
// Both write all of `buffer`. The origin of a copy is the node that needs it, which may be null.
void kiln_emit_assignment(kiln_emitter_t *m, const kiln_node_t *user, kiln_buffer_t *buffer,
                          const kiln_value_t *value);
void kiln_emit_copy(kiln_emitter_t *m, const kiln_node_t *user, kiln_buffer_t *buffer,
                    kiln_buffer_t *source);
// A buffer that holds the value: its own, or a new one that only the caller knows.
kiln_buffer_t *kiln_emit_dense(kiln_emitter_t *m, const kiln_value_t *value);

// Gives the parameters their buffers, and fills in the results and `result_parameters`.
void kiln_emit_interface(kiln_emitter_t *m, const kiln_graph_t *graph);

// Adds to a stage the stores of element `flat` of each root, and returns the buffers for them.
kiln_buffer_t **kiln_emit_root_stores(kiln_emitter_t *m, const kiln_group_t *group,
                                      kiln_stage_t *stage, const kiln_index_t *flat);
void kiln_emit_values(kiln_emitter_t *m, const kiln_group_t *group);
void kiln_emit_concatenate(kiln_emitter_t *m, const kiln_node_t *node);
// For reduce, and for dot.
void kiln_emit_reduction(kiln_emitter_t *m, const kiln_node_t *node);
void kiln_emit_cumulative(kiln_emitter_t *m, const kiln_node_t *node);
void kiln_emit_update_slice(kiln_emitter_t *m, const kiln_node_t *node);
void kiln_emit_scatter(kiln_emitter_t *m, const kiln_node_t *node);
void kiln_emit_product(kiln_emitter_t *m, const kiln_group_t *group);
void kiln_emit_convolution(kiln_emitter_t *m, const kiln_group_t *group);

#endif

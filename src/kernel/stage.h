// A stage: an iteration space, a scalar body, and stores.
//
// Reducing loops come last, and the stores happen outside them. At each point all loads come before
// all stores. Points are independent, but along ordered loops.
#ifndef KILN_KERNEL_STAGE_H
#define KILN_KERNEL_STAGE_H

#include "graph/graph.h"
#include "kernel/expr.h"

typedef struct kiln_loop_t {
  int number;  // of its variable
  int64_t extent;
  bool is_ordered, is_reducing;
} kiln_loop_t;

// One value of a reduction. `current`, `left`, `right` and `total` are slots.
typedef struct kiln_carried_t {
  kiln_expr_t *initial, *current, *next;
  kiln_expr_t *left, *right, *merged;  // null if the reducing loops are ordered
  kiln_expr_t *total;
} kiln_carried_t;

typedef struct kiln_store_t {
  kiln_buffer_t *buffer;
  const kiln_index_t *index;
  kiln_expr_t *value;
  kiln_expr_t *guard;     // optional: the store happens only where this holds
  kiln_expr_t *previous;  // optional: a reload of what the ordered loop's last step stored
} kiln_store_t;

typedef KILN_LIST(const kiln_node_t *) kiln_fused_ops_t;

typedef struct kiln_stage_t {
  KILN_LIST(kiln_loop_t) loops;  // outermost first; none has an extent of 1
  KILN_LIST(kiln_carried_t) carried;
  KILN_LIST(kiln_store_t) stores;
  KILN_LIST(kiln_expr_t *) exprs;  // all that the above need, each after its operands
  int variable_count;
  bool is_scalar;  // so small that it unrolls into scalar code
  // Its form depends on the number of threads, so it must not sway how any other stage is cut.
  bool stands_alone;
  const kiln_node_t *origin;  // gives it a name and a source line; may be null
  kiln_fused_ops_t *fused;    // the ops that it computes, with repeats; null unless profiled
} kiln_stage_t;

typedef KILN_LIST(kiln_stage_t *) kiln_stage_list_t;

// Adds an innermost loop, whose number it chooses, and returns its variable.
const kiln_index_t *kiln_stage_add_loop(kiln_arena_t *arena, kiln_stage_t *stage, kiln_loop_t loop);
// Fills `exprs`.
void kiln_stage_list_exprs(kiln_expr_pool_t *pool, kiln_stage_t *stage);
// The points of the loops that do, or do not, reduce.
int64_t kiln_stage_points(const kiln_stage_t *stage, bool reducing);
// Whether runs of `unit` steps of a variable meet, in each access, one element or adjacent ones.
bool kiln_stage_is_regular(const kiln_stage_t *stage, int number, int64_t unit);

// About how much memory an access touches over the whole stage, and all of them together.
double kiln_access_bytes(const kiln_stage_t *stage, const kiln_index_t *index, kiln_dtype_t dtype);
double kiln_stage_bytes(const kiln_stage_t *stage);

// What a substitution puts in place of one loop. The variable becomes `index`, of the new loops.
typedef struct kiln_loop_change_t {
  const kiln_index_t *index;  // null keeps the loop
  size_t loop_count;
  const kiln_loop_t *loops;
} kiln_loop_change_t;

// Returns a new stage. `changes` is by variable number.
kiln_stage_t *kiln_stage_substitute(kiln_expr_pool_t *pool, const kiln_stage_t *stage,
                                    const kiln_loop_change_t *changes);

#endif

// A saved program: what `jax.export` serializes, or plain StableHLO bytecode. It becomes a graph
// once the types of its arguments are known. Failures go to `arena`.
#ifndef KILN_MODEL_SAVED_H
#define KILN_MODEL_SAVED_H

#include "base/text.h"
#include "graph/graph.h"

// An argument or a result.
typedef struct kiln_saved_array_t {
  kiln_type_t type;            // sizes may be open
  const char *name;            // as in the user's program, or null
  const char *const *symbols;  // for each dimension, its expression if it is open; or null
} kiln_saved_array_t;
typedef KILN_LIST(kiln_saved_array_t) kiln_saved_arrays_t;

// It never changes, so several threads may make graphs from it.
typedef struct kiln_saved_t {
  const char *name;
  kiln_saved_arrays_t arguments, results;
  kiln_bytes_t bytecode;
  int64_t platform;    // the position of the CPU among several, or -1 if there is only one
  kiln_ints_t passed;  // the arguments that the bytecode takes; JAX drops the unused ones
} kiln_saved_t;

// Whether the bytes start as bytecode does, and as either kind of saved program does.
bool kiln_is_bytecode(kiln_bytes_t bytes);
bool kiln_is_saved_program(kiln_bytes_t bytes);
// The result lives in `arena`, and borrows from `bytes`.
const kiln_saved_t *kiln_saved_read(kiln_arena_t *arena, kiln_bytes_t bytes);

// Returns a verified graph that takes all the arguments, only reads them, and needs no LAPACK for
// LU, Cholesky or triangular solves. It borrows from the saved bytes. `types` may be null if no
// size is open. A wrong type is reported with the argument's name and what was expected.
kiln_graph_t *kiln_saved_graph(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count,
                               const kiln_type_t *types);

// As in f32[batch,784].
void kiln_saved_print_type(kiln_text_t *text, const kiln_saved_array_t *array);
// These fail as kiln_saved_graph would. `origin` says where the argument came from, or is null.
const kiln_type_t *kiln_saved_fixed_types(kiln_arena_t *arena, const kiln_saved_t *saved);
void kiln_saved_check_count(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count);
void kiln_saved_check_argument(kiln_arena_t *arena, const kiln_saved_t *saved, size_t index,
                               kiln_type_t type, const char *origin);
// Says what the argument should be, "but" `actual`.
_Noreturn void kiln_saved_refuse_argument(kiln_arena_t *arena, const kiln_saved_t *saved,
                                          size_t index, const char *actual);

#endif

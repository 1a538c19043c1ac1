// A module's main function as a caller outside JAX sees it, and a graph that calls it on arguments
// of known types. Unlike kiln_stablehlo_read, these take modules with symbolic shapes. Failures go
// to `arena`.
#ifndef KILN_STABLEHLO_ENTRY_H
#define KILN_STABLEHLO_ENTRY_H

#include "graph/graph.h"

typedef struct kiln_entry_port_t {
  kiln_type_t type;  // sizes may be open
  const char *name;  // as in the user's program; null if unknown
} kiln_entry_port_t;

// Tuples are flattened, and tokens left out.
typedef struct kiln_entry_t {
  const char *name;
  int64_t device_count;
  KILN_LIST(kiln_entry_port_t) parameters, results;
} kiln_entry_t;

// The result borrows from `bytecode`.
kiln_entry_t kiln_stablehlo_entry(kiln_arena_t *arena, kiln_bytes_t bytecode);

typedef struct kiln_entry_call_t {
  size_t argument_count;
  const kiln_type_t *arguments;  // the graph's parameters
  int64_t platform;              // for a module of several, the constant that it takes first; or -1
  kiln_ints_t passed;            // which of the arguments it takes, in order
} kiln_entry_call_t;

// Returns a verified graph for one device, which only reads its parameters. Its constants borrow
// from `bytecode`.
kiln_graph_t *kiln_stablehlo_call(kiln_arena_t *arena, kiln_bytes_t bytecode,
                                  const kiln_entry_call_t *call);

#endif

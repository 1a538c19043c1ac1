// JAX lowers linear algebra to custom calls of LAPACK, which take one matrix at a time, in columns.
// Where generated code is faster, these become ops of the graph.
#ifndef KILN_PASSES_LAPACK_CALLS_H
#define KILN_PASSES_LAPACK_CALLS_H

#include "graph/graph.h"

bool kiln_is_lapack_call(const kiln_node_t *node);
// A call that is not exactly as JAX makes it stays, for its handler to run or to refuse.
kiln_graph_t *kiln_rewrite_lapack_calls(const kiln_graph_t *graph);
// For a process without LAPACK's handlers: LU, Cholesky and triangular solves of every size and
// type become ops. Returns `graph` itself if it calls no LAPACK.
kiln_graph_t *kiln_replace_lapack_calls(kiln_graph_t *graph);

#endif

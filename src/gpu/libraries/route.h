// Decides what becomes of a program's own products and convolutions, before any pass adds others.
//
// On CUDA, the large ones become calls of a library, with transposes to its layouts around them.
// Where the user allows tf32, the products that remain are marked so.
#ifndef KILN_GPU_LIBRARIES_ROUTE_H
#define KILN_GPU_LIBRARIES_ROUTE_H

#include "base/options.h"
#include "gpu/libraries/library.h"
#include "graph/graph.h"

// May return `graph` itself.
const kiln_graph_t *kiln_gpu_route(const kiln_graph_t *graph, const kiln_options_t *options);

typedef struct kiln_gpu_library_call_t {
  kiln_gpu_library_id_t library;
  kiln_bytes_t problem;
} kiln_gpu_library_call_t;

// Both are marks in the attribute `algorithm`, which StableHLO gives neither op.
bool kiln_gpu_as_library_call(const kiln_node_t *node, kiln_gpu_library_call_t *out_call);
static inline bool kiln_gpu_allows_tf32(const kiln_node_t *node) {
  return node && node->op == KILN_OP_DOT && kiln_node_int(node, KILN_ATTR_ALGORITHM);
}

#endif

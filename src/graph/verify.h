// Checks a graph completely, so that later stages may trust every type, index and attribute.
#ifndef KILN_GRAPH_VERIFY_H
#define KILN_GRAPH_VERIFY_H

#include "graph/graph.h"

// Null for a type that values may have. Otherwise what is wrong, as in "is too large".
const char *kiln_type_problem(kiln_type_t type);

// Fails on the graph's arena.
void kiln_graph_verify(const kiln_graph_t *graph);
// Checks one node of a graph that is still being built, and whose operands are sound. If its op's
// rule works out the results' sizes without reading them, those may be open, and are filled in.
void kiln_node_settle(const kiln_graph_t *graph, kiln_node_t *node);

#endif

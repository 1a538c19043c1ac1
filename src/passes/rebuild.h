// The frame of a pass: it walks the live nodes of an old graph in order and builds a new graph.
//
// A pass is a function `kiln_graph_t *(const kiln_graph_t *)`, most simply one that returns
// kiln_rebuild_graph(graph, visit, state). Its `visit` hook either builds a node's replacement with
// `r->b` and maps the results, or returns false to have the node copied. Calls are always inlined.
// What a pass builds need not be tidy, since simplification follows.
//
// The new graph has an arena of its own, which is cleared once the next pass has run. Attribute
// bytes up to KILN_CARRIED_BYTES may live there. Larger ones must live in `arena->root`.
#ifndef KILN_PASSES_REBUILD_H
#define KILN_PASSES_REBUILD_H

#include "graph/builder.h"
#include "passes/liveness.h"

enum { KILN_MAX_PARTS = 2, KILN_CARRIED_BYTES = 4096 };

typedef struct kiln_rebuilder_t kiln_rebuilder_t;
typedef bool (*kiln_visit_t)(kiln_rebuilder_t *r, const kiln_node_t *node);

struct kiln_rebuilder_t {
  kiln_builder_t *b;      // builds the new graph
  kiln_arena_t *scratch;  // cleared when the pass ends
  const kiln_graph_t *old;
  kiln_liveness_t live;  // of the old graph
  kiln_visit_t visit;    // may be null
  void *state;           // the pass's own
  // Optional, for passes that change types: how many new values, up to KILN_MAX_PARTS, stand for a
  // value of `type`, and their types. Copies of nodes and regions list all parts, one after
  // another.
  size_t (*represent)(kiln_rebuilder_t *r, kiln_type_t type, kiln_type_t *out_types);
  kiln_value_t **map;           // KILN_MAX_PARTS entries per old value
  const kiln_location_t *call;  // of the call that is being inlined, or null
};

// Runs a whole pass that keeps the types of values.
kiln_graph_t *kiln_rebuild_graph(const kiln_graph_t *graph, kiln_visit_t visit, void *state);

// Whether any node of a region or of those within it, live or dead, passes the test.
bool kiln_region_has(const kiln_region_t *region, bool (*test)(const kiln_node_t *node));
// The same of the entry.
bool kiln_graph_has(const kiln_graph_t *graph, bool (*test)(const kiln_node_t *node));

// A pass in steps, for passes that set `represent` or hook the builder. Begin opens the new entry
// and maps the parameters, which keep their types; a pass may then map them to something else.
// Next comes kiln_rebuild_nodes on the old entry. Finish takes the entry's results, or null for the
// mapped ones, and frees the rebuilder.
kiln_rebuilder_t *kiln_rebuild_begin(const kiln_graph_t *graph, kiln_visit_t visit, void *state);
kiln_graph_t *kiln_rebuild_finish(kiln_rebuilder_t *r, kiln_value_t *const *results);

// The new values that stand for an old one, to read or write; unused entries are null.
static inline kiln_value_t **kiln_parts(const kiln_rebuilder_t *r, const kiln_value_t *old) {
  return &r->map[(size_t)old->id * KILN_MAX_PARTS];
}
static inline kiln_value_t *kiln_mapped(const kiln_rebuilder_t *r, const kiln_value_t *old) {
  return kiln_parts(r, old)[0];
}
static inline void kiln_map(kiln_rebuilder_t *r, const kiln_value_t *old, kiln_value_t *value) {
  kiln_parts(r, old)[0] = value;
  kiln_parts(r, old)[1] = NULL;
}
static inline kiln_value_t *kiln_mapped_operand(const kiln_rebuilder_t *r, const kiln_node_t *node,
                                                size_t i) {
  return kiln_mapped(r, node->operands[i]);
}
static inline bool kiln_is_live(const kiln_rebuilder_t *r, const kiln_value_t *old) {
  return r->live.uses[old->id] != 0;
}
// The first part of each, in scratch memory. A value that was never built gives null.
kiln_value_t **kiln_mapped_all(kiln_rebuilder_t *r, size_t count, kiln_value_t *const *old);
void kiln_map_results(kiln_rebuilder_t *r, const kiln_node_t *node, kiln_value_t *const *values);

// Visits the live nodes of an old region, building in the current one.
void kiln_rebuild_nodes(kiln_rebuilder_t *r, const kiln_region_t *region);
// The default for a node: copies it and its regions, less dead carries and results, and maps it.
void kiln_rebuild_copy(kiln_rebuilder_t *r, const kiln_node_t *node);
// Builds a node with the op, attributes and result types of an old one; returns its results.
kiln_value_t **kiln_build_like(kiln_rebuilder_t *r, const kiln_node_t *node,
                               kiln_value_t *const *operands, kiln_region_t *const *regions);
// Copies a region whose results are all live as a child of the current one. May be repeated.
kiln_region_t *kiln_rebuild_region(kiln_rebuilder_t *r, const kiln_region_t *region);
// Builds a region's nodes in the current one, at the given parameters; returns kiln_mapped_all of
// its results. May be repeated.
kiln_value_t **kiln_rebuild_inline(kiln_rebuilder_t *r, const kiln_region_t *region,
                                   kiln_value_t *const *arguments);
// Whether a region holds only pointwise ops and constants, all on scalars.
bool kiln_region_is_scalar(const kiln_region_t *region);
// Whether a region without inner regions uses no value from outside.
bool kiln_region_is_closed(const kiln_region_t *region);
// Inlines a scalar region element by element on `arguments`, tensors of one shape, without `visit`.
kiln_value_t **kiln_rebuild_lift(kiln_rebuilder_t *r, const kiln_region_t *region,
                                 kiln_value_t *const *arguments);

#endif

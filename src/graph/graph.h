// The graph IR: ops on whole tensors of static shape.
//
// A region lists its nodes so that definitions come before uses, and may use any value that is
// visible where its own node stands. Nodes with effects run in the order listed. A finished graph
// is not edited: a pass builds a new one. Values have no layout; buffers do.
#ifndef KILN_GRAPH_GRAPH_H
#define KILN_GRAPH_GRAPH_H

#include "base/bytes.h"
#include "base/dtype.h"
#include "base/list.h"
#include "graph/ops.h"

enum {
  KILN_MAX_RANK = 64,     // of a program's own values: NumPy's limit
  KILN_MAX_NESTING = 200  // of regions, after calls are inlined
};
// The message for that, which takes KILN_MAX_NESTING.
#define KILN_TOO_DEEP "regions and calls nest too deeply: the limit is %d levels"
// Leaves index arithmetic far from overflow.
#define KILN_MAX_TENSOR_BYTES (INT64_C(1) << 56)

typedef struct kiln_ints_t {
  size_t count;
  const int64_t *items;
} kiln_ints_t;
// Lives until the end of the enclosing block.
#define KILN_INTS(...) \
  ((kiln_ints_t){KILN_COUNTOF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})
#define KILN_NO_INTS ((kiln_ints_t){0, NULL})

typedef struct kiln_type_t {
  kiln_dtype_t dtype;
  kiln_ints_t dims;
} kiln_type_t;

// A size that a program with symbolic shapes leaves open. No finished graph has one.
enum { KILN_OPEN_DIM = -1 };
static inline bool kiln_type_is_open(kiln_type_t type) {
  for (size_t d = 0; d < type.dims.count; d++) {
    if (type.dims.items[d] == KILN_OPEN_DIM) return true;
  }
  return false;
}

typedef struct kiln_attr_t {
  kiln_key_t key;
  kiln_ints_t ints;
  kiln_bytes_t bytes;
} kiln_attr_t;

typedef struct kiln_location_t {
  const char *name;  // the op's path in the user's program, or null
  const char *file;  // null if unknown
  int line;
  const struct kiln_location_t *call;  // if it was inlined: where `name` goes on from
} kiln_location_t;

typedef struct kiln_sharding_t kiln_sharding_t;  // graph/sharding.h
typedef struct kiln_node_t kiln_node_t;
typedef struct kiln_region_t kiln_region_t;

typedef struct kiln_value_t {
  uint32_t id;  // dense within the graph, for side tables
  kiln_type_t type;
  kiln_node_t *node;      // null for a region's parameter
  kiln_region_t *region;  // where it is defined
  size_t index;           // among the node's results or the region's parameters
} kiln_value_t;

typedef KILN_LIST(kiln_value_t *) kiln_value_list_t;

struct kiln_node_t {
  uint32_t id;  // dense within the graph
  kiln_op_t op;
  bool has_effects;  // its own, or of anything in its regions or callee
  size_t operand_count, result_count, region_count, attr_count;
  kiln_value_t **operands;
  kiln_value_t *results;
  kiln_region_t **regions;
  const kiln_attr_t *attrs;         // sorted by key
  const kiln_location_t *location;  // may be null
  const kiln_sharding_t *sharding;  // of the ops that have one
};

struct kiln_region_t {
  kiln_region_t *parent;  // null for a function's body
  kiln_value_list_t parameters, results;
  KILN_LIST(kiln_node_t *) nodes;
  bool has_effects;  // of any of its nodes
};

// What the caller of the program sees of a parameter or result, besides its type.
typedef struct kiln_port_t {
  bool is_donated;          // parameters only
  int64_t aliased_result;   // parameters only: the result that should reuse its memory, or -1
  const char *memory_kind;  // null for the default
  const kiln_sharding_t *sharding;  // null if the program leaves it open, or has one device
} kiln_port_t;

typedef struct kiln_graph_t {
  kiln_arena_t *arena;  // holds all but attribute bytes and locations, which are borrowed
  const char *name;
  // The first is the entry. No function calls itself, even through others.
  KILN_LIST(kiln_region_t *) functions;
  kiln_port_t *parameter_ports, *result_ports;  // of the entry; null gives all the defaults
  uint32_t value_count, node_count;
  int64_t device_count;  // 1 unless the program spans several
  bool is_for_gpu;       // so passes and fusion leave out the forms that only the CPU has
} kiln_graph_t;

kiln_graph_t *kiln_graph_create(kiln_arena_t *arena, const char *name);
static inline kiln_region_t *kiln_graph_entry(const kiln_graph_t *graph) {
  return graph->functions.items[0];
}

int64_t kiln_ints_product(kiln_ints_t ints);
bool kiln_ints_equal(kiln_ints_t a, kiln_ints_t b);
// The position of `value` in `ints`, or -1.
int64_t kiln_ints_find(kiln_ints_t ints, int64_t value);
static inline bool kiln_ints_contain(kiln_ints_t ints, int64_t value) {
  return kiln_ints_find(ints, value) >= 0;
}
// Writes the dimensions whose positions are in neither list, and returns their number.
size_t kiln_dims_except(kiln_ints_t dims, kiln_ints_t first, kiln_ints_t second, int64_t *out_dims);

bool kiln_type_equal(kiln_type_t a, kiln_type_t b);
// The same, but an open size of `declared` matches any.
bool kiln_type_fits(kiln_type_t actual, kiln_type_t declared);
static inline int64_t kiln_type_elements(kiln_type_t type) { return kiln_ints_product(type.dims); }
static inline int64_t kiln_type_bytes(kiln_type_t type) {
  return kiln_type_elements(type) * kiln_dtype_bytes(type.dtype);
}
static inline size_t kiln_value_rank(const kiln_value_t *value) { return value->type.dims.count; }
static inline int64_t kiln_value_dim(const kiln_value_t *value, size_t i) {
  return value->type.dims.items[i];
}
static inline bool kiln_value_is(const kiln_value_t *value, kiln_op_t op) {
  return value->node && value->node->op == op;
}

// An absent attribute reads as empty, or as 0.
kiln_ints_t kiln_node_ints(const kiln_node_t *node, kiln_key_t key);
int64_t kiln_node_int(const kiln_node_t *node, kiln_key_t key);
kiln_bytes_t kiln_node_bytes(const kiln_node_t *node, kiln_key_t key);
// What the node's attributes, regions and callee say that `has_effects` should be.
bool kiln_node_finds_effects(const kiln_graph_t *graph, const kiln_node_t *node);

// The element type that a pointwise op makes from its last operand's, convert and bitcast aside.
kiln_dtype_t kiln_pointwise_dtype(kiln_op_t op, kiln_dtype_t operand);

// Whether `value` is a constant of a real type with one element, repeated or broadcast.
bool kiln_value_splat(const kiln_value_t *value, uint64_t *out_bits);
// If `region` returns just op(first parameter, second), in either order if that commutes, the op.
// Otherwise KILN_OP_COUNT.
kiln_op_t kiln_region_sole_op(const kiln_region_t *region);
// The identity of add, multiply, maximum, minimum, and, or and xor on a native type.
bool kiln_op_identity(kiln_op_t op, kiln_dtype_t dtype, uint64_t *out_bits);

// Fails with a message that starts with the node's op and types, and ends with its source line.
_Noreturn void kiln_node_fail(kiln_arena_t *arena, const kiln_node_t *node, kiln_code_t code,
                              const char *format, ...) KILN_PRINTF(4, 5);

#endif

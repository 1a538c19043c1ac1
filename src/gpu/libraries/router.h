// What the routes to the two libraries share.
#ifndef KILN_GPU_LIBRARIES_ROUTER_H
#define KILN_GPU_LIBRARIES_ROUTER_H

#include "gpu/libraries/route.h"
#include "passes/rebuild.h"

// A product or a convolution of the old graph, and the types to give a library.
typedef struct kiln_route_t {
  kiln_rebuilder_t *r;
  const kiln_options_t *options;
  const kiln_node_t *node;
  kiln_dtype_t dtype, result_dtype;
  bool allows_tf32;
} kiln_route_t;

// Both give the new result, or null to leave the node to Kiln's kernels.
kiln_value_t *kiln_route_product(const kiln_route_t *route);
kiln_value_t *kiln_route_convolution(const kiln_route_t *route);

// Whether the library is to have the problem. `name` describes it to the tuner.
bool kiln_route_is_taken(const kiln_route_t *route, kiln_gpu_library_call_t call, bool is_large,
                         const char *name);
// The new value of an operand, in the route's type.
kiln_value_t *kiln_route_operand(const kiln_route_t *route, size_t index);
kiln_value_t *kiln_route_call(const kiln_route_t *route, kiln_gpu_library_call_t call,
                              kiln_value_t *const operands[2], kiln_ints_t result_dims);

// Multiply-adds below which a launch of its own costs more than a library saves. It is a guess.
#define KILN_ROUTE_LARGE_WORK 0x1p22

#endif

#include <inttypes.h>

#include "gpu/libraries/router.h"
#include "passes/shapes.h"

// With fewer rows, columns or terms, memory is the limit, and Kiln's kernels fuse more.
enum { LARGE_EXTENT = 16 };

// An operand's dimensions in the order that cuBLASLt gets them: the batch, and then its lines and
// its depth in whichever order needs no copy, or else keeps its rows whole.
typedef struct side_t {
  kiln_vector_t order;
  int64_t batch, lines, depth;
  bool has_depth_first;
} side_t;

static side_t arrange(const kiln_route_t *route, size_t index) {
  kiln_arena_t *arena = route->r->scratch;
  const kiln_node_t *dot = route->node;
  kiln_ints_t dims = dot->operands[index]->type.dims;
  kiln_ints_t batch = kiln_node_ints(dot, index ? KILN_ATTR_RHS_BATCH : KILN_ATTR_LHS_BATCH);
  kiln_ints_t depth =
      kiln_node_ints(dot, index ? KILN_ATTR_RHS_CONTRACTING : KILN_ATTR_LHS_CONTRACTING);
  kiln_vector_t lines = kiln_vector_empty(arena, dims.count);
  lines.count = kiln_dims_except(kiln_as_ints(kiln_vector_range(arena, 0, dims.count)), batch,
                                 depth, lines.items);
  side_t side = {
      .order = kiln_vector_empty(arena, dims.count),
      .has_depth_first = kiln_ints_contain(kiln_as_ints(lines), (int64_t)dims.count - 1)};
  const kiln_ints_t parts[] = {batch, kiln_as_ints(lines), depth};
  int64_t *const sizes[] = {&side.batch, &side.lines, &side.depth};
  for (size_t turn = 0; turn < 3; turn++) {
    size_t part = turn && side.has_depth_first ? 3 - turn : turn;
    *sizes[part] = kiln_ints_product(kiln_as_ints(kiln_vector_pick(arena, dims, parts[part])));
    for (size_t i = 0; i < parts[part].count; i++)
      kiln_vector_push(&side.order, parts[part].items[i]);
  }
  return side;
}

kiln_value_t *kiln_route_product(const kiln_route_t *route) {
  const side_t sides[] = {arrange(route, 0), arrange(route, 1)};
  kiln_gpu_product_t p = {
      route->dtype,        route->result_dtype,
      route->allows_tf32,  .batch = sides[0].batch,
      .m = sides[0].lines, .n = sides[1].lines,
      .k = sides[0].depth, .is_transposed = {sides[0].has_depth_first, !sides[1].has_depth_first}};
  if (kiln_max(kiln_max(p.batch, p.k), kiln_max(p.m, p.n)) > INT32_MAX) return NULL;
  bool is_large = kiln_min(kiln_min(p.m, p.n), p.k) >= LARGE_EXTENT &&
                  (double)(p.batch * p.m * p.n) * (double)p.k >= KILN_ROUTE_LARGE_WORK;
  const char *name = kiln_arena_format(
      route->r->scratch,
      "gemm %s to %s m=%" PRId64 " n=%" PRId64 " k=%" PRId64 " batch=%" PRId64 " %c%c",
      kiln_dtype_name(route->dtype), kiln_dtype_name(route->result_dtype), p.m, p.n, p.k, p.batch,
      "nt"[p.is_transposed[0]], "nt"[p.is_transposed[1]]);
  kiln_gpu_library_call_t call = {KILN_CUBLAS, {sizeof p, &p}};
  if (!kiln_route_is_taken(route, call, is_large, name)) return NULL;
  kiln_value_t *operands[2];
  for (size_t i = 0; i < 2; i++) {
    operands[i] = kiln_build_transpose(route->r->b, kiln_route_operand(route, i),
                                       kiln_as_ints(sides[i].order));
  }
  return kiln_route_call(route, call, operands, route->node->results->type.dims);
}

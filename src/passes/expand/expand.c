#include "passes/expand/expand.h"

#include "passes/passes.h"

typedef void (*expansion_t)(kiln_rebuilder_t *r, const kiln_node_t *node);

static expansion_t expansion_of(const kiln_node_t *node) {
  switch (node->op) {
    case KILN_OP_CONVOLUTION:
      return kiln_expand_convolution;
    case KILN_OP_REDUCE_WINDOW:
      return kiln_expand_reduce_window;
    case KILN_OP_SELECT_AND_SCATTER:
      return kiln_expand_select_and_scatter;
    case KILN_OP_CHOLESKY:
      return kiln_expand_cholesky;
    case KILN_OP_TRIANGULAR_SOLVE:
      return kiln_expand_triangular_solve;
    case KILN_OP_DOT:
      if (kiln_is_ragged_product(node)) return kiln_expand_ragged_product;
      return kiln_is_large_gram_product(node) ? kiln_expand_gram_product : NULL;
    case KILN_OP_RNG_BITS:
      return kiln_expand_rng_bits;
    case KILN_OP_RNG:
      return kiln_expand_rng;
    case KILN_OP_GATHER:
    case KILN_OP_SCATTER:
      return kiln_has_single_index(node) ? kiln_expand_single_index : NULL;
    case KILN_OP_REDUCE:
      return kiln_is_arg_extreme(node) ? kiln_expand_arg_extreme : NULL;
    default:
      return NULL;
  }
}

static bool has_expansion(const kiln_node_t *node) { return expansion_of(node) != NULL; }

static bool visit(kiln_rebuilder_t *r, const kiln_node_t *node) {
  expansion_t expand = expansion_of(node);
  if (r->old->is_for_gpu && node->op == KILN_OP_DOT) return false;
  if (expand) expand(r, node);
  return expand != NULL;
}

kiln_graph_t *kiln_expand(const kiln_graph_t *graph) {
  return kiln_graph_has(graph, has_expansion) ? kiln_rebuild_graph(graph, visit, NULL) : NULL;
}

static expansion_t gpu_expansion_of(const kiln_node_t *node) {
  if (node->op == KILN_OP_FFT) return kiln_expand_fft;
  if (node->op == KILN_OP_TOP_K) return kiln_expand_top_k;
  return kiln_is_long_scatter(node) ? kiln_expand_long_scatter : NULL;
}

static bool lacks_gpu_kernel(const kiln_node_t *node) { return gpu_expansion_of(node) != NULL; }

static bool visit_for_gpu(kiln_rebuilder_t *r, const kiln_node_t *node) {
  expansion_t expand = gpu_expansion_of(node);
  if (expand) expand(r, node);
  return expand != NULL;
}

kiln_graph_t *kiln_expand_for_gpu(const kiln_graph_t *graph) {
  if (!graph->is_for_gpu || !kiln_graph_has(graph, lacks_gpu_kernel)) return NULL;
  return kiln_rebuild_graph(graph, visit_for_gpu, NULL);
}

// The parts of the expansion pass. Each rebuilds an old node and maps its results.
#ifndef KILN_PASSES_EXPAND_EXPAND_H
#define KILN_PASSES_EXPAND_EXPAND_H

#include "passes/rebuild.h"
#include "passes/shapes.h"

void kiln_expand_convolution(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_reduce_window(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_select_and_scatter(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_cholesky(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_triangular_solve(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_rng_bits(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_rng(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_fft(kiln_rebuilder_t *r, const kiln_node_t *node);
void kiln_expand_top_k(kiln_rebuilder_t *r, const kiln_node_t *node);

// A gather or scatter with one index vector is a dynamic slice or update.
bool kiln_has_single_index(const kiln_node_t *node);
void kiln_expand_single_index(kiln_rebuilder_t *r, const kiln_node_t *node);

// Whether two windows of a scatter are the same or apart.
bool kiln_has_aligned_windows(const kiln_node_t *scatter);
// On a GPU, many such updates are sorted and combined first, which changes how floats round.
bool kiln_is_long_scatter(const kiln_node_t *node);
void kiln_expand_long_scatter(kiln_rebuilder_t *r, const kiln_node_t *node);

// x times its own transpose needs only a triangle of the result.
bool kiln_is_large_gram_product(const kiln_node_t *node);
void kiln_expand_gram_product(kiln_rebuilder_t *r, const kiln_node_t *node);

// JAX's ragged_dot, and its gradients, need each row only for its own group.
bool kiln_is_ragged_product(const kiln_node_t *node);
void kiln_expand_ragged_product(kiln_rebuilder_t *r, const kiln_node_t *node);

// JAX's argmax and argmin get a body that gives the same index in any order.
bool kiln_is_arg_extreme(const kiln_node_t *node);
void kiln_expand_arg_extreme(kiln_rebuilder_t *r, const kiln_node_t *node);

#endif

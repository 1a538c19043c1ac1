// LAPACK's factorizations of any size, from other ops of the graph. They take stacks of real or
// complex matrices that are not empty.
#ifndef KILN_PASSES_FACTORIZATIONS_H
#define KILN_PASSES_FACTORIZATIONS_H

#include "graph/builder.h"

// getrf, with the results of the lu_factors op.
void kiln_build_lu(kiln_builder_t *b, kiln_value_t *a, kiln_value_t *out_results[3]);
// potrf, with the results of the cholesky_factor op. Any failure gives an info of 1.
void kiln_build_potrf(kiln_builder_t *b, kiln_value_t *a, bool is_lower,
                      kiln_value_t *out_results[2]);

#endif

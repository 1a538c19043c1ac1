// Matrix products: generates the register tiles for one shape, and the call to their driver.
#ifndef KILN_LOWER_GEMM_H
#define KILN_LOWER_GEMM_H

#include "kernel/product.h"
#include "lower/fused.h"

// To the first elements of a, b and c, and to the table of what is fused.
enum { KILN_PRODUCT_POINTERS = 4 };

// If nothing is fused, `fused` may be null, and then there is no last pointer.
void kiln_lower_product(kiln_caller_t *caller, const kiln_product_t *product,
                        const kiln_fused_t *fused, const kiln_ssa_t *pointers);

#endif

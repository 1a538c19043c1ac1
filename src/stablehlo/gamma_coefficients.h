// The numbers that tools/fit_polynomials.py finds. Each array holds those for f32, then for f64.
#ifndef KILN_STABLEHLO_GAMMA_COEFFICIENTS_H
#define KILN_STABLEHLO_GAMMA_COEFFICIENTS_H

#include "base/series.h"

// Polynomials P, lowest power first, for |y| <= 1/2 and for x = 1/r >= 6.
extern const kiln_series_t kiln_lgamma_near_series[2];   // lgamma(2 + y) = y P(y)
extern const kiln_series_t kiln_lgamma_far_series[2];    // lgamma(x) = Stirling's + r P(r^2)
extern const kiln_series_t kiln_digamma_near_series[2];  // digamma(x = 3/2 + y) = (x - root) P(y)
extern const kiln_series_t kiln_digamma_far_series[2];   // digamma(x) = log x - r/2 - r^2 P(r^2)

extern const kiln_series_t kiln_digamma_root_parts[2];

#endif

// The numbers that tools/fit_polynomials.py finds. Each array holds those for f32, then for f64.
#ifndef KILN_LOWER_MATH_COEFFICIENTS_H
#define KILN_LOWER_MATH_COEFFICIENTS_H

#include "base/portability.h"
#include "base/series.h"

// Polynomials P, lowest power first.
extern const kiln_series_t kiln_exp_series[2];        // exp(r) = 1 + r + r^2 P(r)
extern const kiln_series_t kiln_exp2_series[2];       // 2^f = 1 + f P(f), roughly
extern const kiln_series_t kiln_log_series[2];        // log(1 + f) = f + f^2 P(f); f32 only
extern const kiln_series_t kiln_log_ratio_series[2];  // 2 atanh(s) = 2 s + s^3 P(s^2); f64 only
extern const kiln_series_t kiln_log_wide_series[2];   // 2 atanh(w/2) = w + w^3/12 + w^5 P(w^2)
extern const kiln_series_t kiln_cbrt_series[2];       // cbrt(1 + f) = P(f), roughly
extern const kiln_series_t kiln_sin_series[2];        // sin(r) = r + r^3 P(r^2)
extern const kiln_series_t kiln_cos_series[2];        // cos(r) = 1 + r^2 P(r^2)
extern const kiln_series_t kiln_atan_series[2];       // atan(q) = q + q^3 P(q^2)
extern const kiln_series_t kiln_tanh_series[2];       // tanh(x) = x + x^3 P(x^2)
extern const kiln_series_t kiln_erf_series[2];        // erf(x) = x + x P(x^2)
extern const kiln_series_t kiln_erfc_root_series[2];  // erf(1 + v) = 1 - P(v)^4

// Constants as sums, largest part first. The first part of ln 2 times any exponent is exact.
extern const kiln_series_t kiln_ln2_parts[2];
extern const kiln_series_t kiln_half_pi_parts[2];
extern const kiln_series_t kiln_twelfth_parts[2];

// 2/pi in fixed point, lowest word first. The last two words are its integer part, zero.
enum { KILN_TWO_OVER_PI_WORDS = 21, KILN_TWO_OVER_PI_POINT = 64 * (KILN_TWO_OVER_PI_WORDS - 2) };
extern const uint64_t kiln_two_over_pi[KILN_TWO_OVER_PI_WORDS];

#endif

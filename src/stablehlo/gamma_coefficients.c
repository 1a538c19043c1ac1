// Written by tools/fit_polynomials.py.
#include "stablehlo/gamma_coefficients.h"

// Error before the coefficients are rounded: 2^-31.8 and 2^-59.5.
const kiln_series_t kiln_lgamma_near_series[2] = {
    {10,
     {0x1.b0ee607074f97p-2, 0x1.4a34cc601a8b9p-2, -0x1.13dffc992c814p-4, 0x1.5131db48896bbp-6,
      -0x1.e40f2dbc7da38p-8, 0x1.7b06737419bd2p-9, -0x1.36e462ae11bf6p-10, 0x1.06f05e80becb3p-11,
      -0x1.09f03464f94c3p-12, 0x1.009e2133d24acp-13}},
    {19,
     {0x1.b0ee6072093cep-2, 0x1.4a34cc4a60fa7p-2, -0x1.13e001a557616p-4, 0x1.51322ac7d8009p-6,
      -0x1.e404fc21888bp-8, 0x1.7add6eae5592bp-9, -0x1.38ac5c309c2fcp-10, 0x1.0b36af367efd1p-11,
      -0x1.d3fd4943dda7p-13, 0x1.a127dc283aeb9p-14, -0x1.78defd9cb1fadp-15, 0x1.5806f51e0d5cfp-16,
      -0x1.3ca9411a7bc32p-17, 0x1.263ea722ac744p-18, -0x1.131ce475aee92p-19, 0x1.ee17926a9d4p-21,
      -0x1.c306d0042e717p-22, 0x1.2b07078f07544p-22, -0x1.33b538a86ebbfp-23}}};

// Error before the coefficients are rounded: 2^-38.5 and 2^-57.3.
const kiln_series_t kiln_lgamma_far_series[2] = {
    {3, {0x1.5555549705fe9p-4, -0x1.6c0496dddb8efp-9, 0x1.8f77207682cedp-11}},
    {6,
     {0x1.5555555554e65p-4, -0x1.6c16c14ab3da6p-9, 0x1.a019913df422cp-11, -0x1.37e688c1f4f66p-11,
      0x1.afea5a72df9dfp-11, -0x1.73f9d83d861cfp-10}}};

// Error before the coefficients are rounded: 2^-30.5 and 2^-58.5.
const kiln_series_t kiln_digamma_near_series[2] = {
    {12,
     {0x1.e6f0cbb33bf85p-1, -0x1.b1cb62df90154p-2, 0x1.eca1a101b672fp-3, -0x1.2fef0b47ede75p-3,
      0x1.850a83d982626p-4, -0x1.fb334b29649b4p-5, 0x1.4f020dc6c9b9ap-5, -0x1.bbd5f2a6ef15fp-6,
      0x1.1510dbf691f2ep-6, -0x1.6d35f4407230fp-7, 0x1.6ffec6029362dp-7, -0x1.f3b9d7fbccaa9p-8}},
    {23,
     {0x1.e6f0cbb873616p-1,  -0x1.b1cb63005ee98p-2,  0x1.eca189b8e6f76p-3,  -0x1.2feeeb98a78d3p-3,
      0x1.8512e590384d7p-4,  -0x1.fb44202a24f58p-5,  0x1.4de9aa17d3274p-5,  -0x1.b9f8b11b641bbp-6,
      0x1.256471622b7dp-6,   -0x1.8635640e5fdebp-7,  0x1.03c0b0f764547p-7,  -0x1.5a06a32b77b4p-8,
      0x1.cd1f7828d04fdp-9,  -0x1.336dea367b164p-9,  0x1.99dceb9c4be2fp-10, -0x1.0fb1c6c48615cp-10,
      0x1.69e841b3b358ap-11, -0x1.fda4e278f1b0ap-12, 0x1.55b506c4d394p-12,  -0x1.2f5e0d9655412p-13,
      0x1.875513c155ab6p-14, -0x1.75fdc0258cf4ap-13, 0x1.fc3846d0931a7p-14}}};

// Error before the coefficients are rounded: 2^-36.6 and 2^-59.7.
const kiln_series_t kiln_digamma_far_series[2] = {
    {3, {0x1.555550aeabe94p-4, -0x1.10f3539b225cdp-7, 0x1.ebfb008ddb6ecp-9}},
    {7,
     {0x1.555555555527p-4, -0x1.1111110c43141p-7, 0x1.041035d839be8p-8, -0x1.110ac1e2be4b4p-8,
      0x1.ee884628e9a29p-8, -0x1.43926b03c8282p-6, 0x1.957ac06c79804p-5}}};

// Of (53, 53) and (53, 53) bits.
const kiln_series_t kiln_digamma_root_parts[2] = {
    {2, {0x1.762d86356be3fp+0, 0x1.b86a722197829p-54}},
    {2, {0x1.762d86356be3fp+0, 0x1.b86a722197829p-54}}};

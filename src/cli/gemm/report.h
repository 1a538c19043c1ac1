// The results of `kiln gemm`: a table with a line for each problem, and CSV with one for each
// problem and provider.
#ifndef KILN_CLI_GEMM_REPORT_H
#define KILN_CLI_GEMM_REPORT_H

#include <stdio.h>

#include "cli/gemm/provider.h"

enum { KILN_MAX_PROVIDERS = 5 };

typedef enum kiln_disposition_t {
  KILN_NOT_SUPPORTED,
  KILN_NOT_VERIFIED,
  KILN_PASSED,
  KILN_INCORRECT,
} kiln_disposition_t;

typedef struct kiln_gemm_result_t {
  kiln_disposition_t disposition;
  double seconds;  // zero if it was not timed
} kiln_gemm_result_t;

typedef struct kiln_gemm_report_t {
  FILE *table, *csv;  // either may be null
  const char *tags;   // column:value,...
  size_t provider_count;
  const kiln_gemm_provider_t *providers[KILN_MAX_PROVIDERS];
  int thread_count;
  double peak_flops;     // in f32; zero on a GPU, or if nothing is timed
  const char *gpu_name;  // null for the CPU
  // What the lines so far add up to.
  size_t problem_count, ratio_count, least_ratio_problem;
  double log_ratio_sum, least_ratio;
} kiln_gemm_report_t;

void kiln_gemm_report_begin(const kiln_gemm_report_t *report, bool csv_has_heading);
// `results` are by provider.
void kiln_gemm_report_add(kiln_gemm_report_t *report, const kiln_gemm_problem_t *problem,
                          const kiln_gemm_result_t *results);
void kiln_gemm_report_end(const kiln_gemm_report_t *report);

#endif

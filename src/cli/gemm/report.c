#include "cli/gemm/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static double percent_of_peak(const kiln_gemm_report_t *r, const kiln_gemm_problem_t *p,
                              double seconds) {
  bool is_wide = kiln_dtype_part(p->matrices[KILN_C].dtype) == KILN_F64;
  return (is_wide ? 200 : 100) * kiln_problem_flops(p) / seconds / r->peak_flops;
}

// A spreadsheet would run a field that starts like a formula, so that gets a leading apostrophe.
static void write_field(FILE *csv, const char *text, size_t length) {
  bool is_formula = length && strchr("=+-@\t\r", *text);
  bool is_quoted = strcspn(text, ",\"\r\n") < length;
  fprintf(csv, "%s%s", is_quoted ? "\"" : "", is_formula ? "'" : "");
  for (size_t i = 0; i < length; i++) fprintf(csv, "%s%c", text[i] == '"' ? "\"" : "", text[i]);
  fputs(is_quoted ? "\"," : ",", csv);
}

static void write_tags(const kiln_gemm_report_t *r, bool writes_values) {
  for (const char *tag = r->tags; *tag;) {
    size_t length = strcspn(tag, ","), column = strcspn(tag, ":,");
    size_t value = column + (column < length);
    write_field(r->csv, writes_values ? tag + value : tag, writes_values ? length - value : column);
    tag += length + (tag[length] == ',');
  }
}

static void write_row(const kiln_gemm_report_t *r, const kiln_gemm_problem_t *p, size_t provider,
                      kiln_gemm_result_t result) {
  static const char *const dispositions[] = {"not_supported", "not_verified", "passed",
                                             "incorrect"};
  write_tags(r, true);
  fprintf(r->csv, "%zu,%s,gemm,", r->problem_count, r->providers[provider]->name);
  write_field(r->csv, p->name, strlen(p->name));
  fprintf(r->csv, "%s,%s,%" PRId64 ",%" PRId64 ",%" PRId64, dispositions[result.disposition],
          result.disposition == KILN_NOT_SUPPORTED ? "not_supported" : "success", p->m, p->n, p->k);
  int64_t bytes = p->beta != 0 ? kiln_problem_bytes(p, KILN_C) : 0;
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    kiln_dense_matrix_t x = p->matrices[i];
    fprintf(r->csv, ",%s:%s", kiln_dtype_name(x.dtype), x.by_columns ? "column" : "row");
    bytes += kiln_problem_bytes(p, i);
  }
  double flops = kiln_problem_flops(p), seconds = result.seconds;
  fprintf(r->csv, ",%.15g,%.15g,%" PRId64 ",%" PRId64 ",%d,%" PRId64 ",%.0f,%.6g", p->alpha,
          p->beta, p->batch, p->split_k, r->thread_count, bytes, flops, flops / (double)bytes);
  if (seconds > 0) {
    fprintf(r->csv, ",%.6g,%.6g,%.6g,", 1e3 * seconds, 1e-9 * (double)bytes / seconds,
            1e-9 * flops / seconds);
    if (r->peak_flops > 0) fprintf(r->csv, "%.4g", percent_of_peak(r, p, seconds));
    fputc('\n', r->csv);
  } else {
    fputs(",,,,\n", r->csv);
  }
}

void kiln_gemm_report_begin(const kiln_gemm_report_t *r, bool csv_has_heading) {
  if (r->csv && !csv_has_heading) {
    write_tags(r, false);
    fputs(
        "Problem,Provider,OperationKind,Operation,Disposition,Status,m,n,k,A,B,C,alpha,beta,"
        "batch_count,split_k_slices,threads,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs,Peak%\n",
        r->csv);
  }
  if (!r->table) return;
  if (r->gpu_name) fprintf(r->table, "GFLOP/s on %s.\n\n", r->gpu_name);
  if (r->peak_flops > 0) {
    fprintf(r->table,
            "GFLOP/s on %d thread%s. The measured peak is %.1f in f32, and %.1f in f64.\n\n",
            r->thread_count, r->thread_count == 1 ? "" : "s", 1e-9 * r->peak_flops,
            0.5e-9 * r->peak_flops);
  }
  fprintf(r->table, "%4s %6s %6s %6s %5s  %-6s %-6s %-6s", "#", "m", "n", "k", "batch", "A", "B",
          "C");
  for (size_t i = 0; i < r->provider_count; i++) fprintf(r->table, " %8s", r->providers[i]->name);
  fprintf(r->table, "%s%s\n", r->gpu_name ? "" : " of peak",
          r->provider_count > 1 ? " vs best" : "");
}

static void print_cell(FILE *table, const kiln_gemm_problem_t *p, kiln_gemm_result_t result) {
  static const char *const words[] = {"-", "not run", "passed", "FAILED"};
  if (result.seconds > 0) {
    fprintf(table, " %8.2f", 1e-9 * kiln_problem_flops(p) / result.seconds);
  } else {
    fprintf(table, " %8s", words[result.disposition]);
  }
}

// The last columns are about the first provider: against the peak, and the best of the others.
static void print_line(kiln_gemm_report_t *r, const kiln_gemm_problem_t *p,
                       const kiln_gemm_result_t *results) {
  fprintf(r->table, "%4zu %6" PRId64 " %6" PRId64 " %6" PRId64 " %5" PRId64 " ", r->problem_count,
          p->m, p->n, p->k, p->batch);
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    const char *type = kiln_dtype_name(p->matrices[i].dtype);
    fprintf(r->table, " %s:%-*s", type, (int)kiln_max(5 - (int64_t)strlen(type), 0),
            p->matrices[i].by_columns ? "n" : "t");
  }
  double first = results[0].seconds, best_other = INFINITY;
  for (size_t i = 0; i < r->provider_count; i++) {
    print_cell(r->table, p, results[i]);
    if (i && results[i].seconds > 0) best_other = fmin(best_other, results[i].seconds);
  }
  if (first > 0 && !r->gpu_name) fprintf(r->table, " %6.1f%%", percent_of_peak(r, p, first));
  if (first > 0 && isfinite(best_other)) {
    double ratio = best_other / first;
    fprintf(r->table, " %6.2fx", ratio);
    r->log_ratio_sum += log(ratio);
    if (!r->ratio_count++ || ratio < r->least_ratio) {
      r->least_ratio = ratio;
      r->least_ratio_problem = r->problem_count;
    }
  }
  if (p->alpha != 1 || p->beta != 0) fprintf(r->table, "  alpha=%g beta=%g", p->alpha, p->beta);
  if (p->split_k) fprintf(r->table, "  split_k_slices=%" PRId64, p->split_k);
  fprintf(r->table, "%s%s\n", *p->name ? "  " : "", p->name);
  fflush(r->table);
}

void kiln_gemm_report_add(kiln_gemm_report_t *r, const kiln_gemm_problem_t *problem,
                          const kiln_gemm_result_t *results) {
  r->problem_count++;
  for (size_t i = 0; r->csv && i < r->provider_count; i++) write_row(r, problem, i, results[i]);
  if (r->table) print_line(r, problem, results);
}

void kiln_gemm_report_end(const kiln_gemm_report_t *r) {
  if (!r->table || r->ratio_count < 2) return;
  fprintf(r->table,
          "\n%s against the best other provider, over %zu problems: geometric mean %.2fx, "
          "least %.2fx (#%zu)\n",
          r->providers[0]->name, r->ratio_count, exp(r->log_ratio_sum / (double)r->ratio_count),
          r->least_ratio, r->least_ratio_problem);
}

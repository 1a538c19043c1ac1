// Kiln as a provider: on the CPU through its public API, and on a GPU with the same descriptor.
#include <math.h>
#include <stdlib.h>

#include "api/plan.h"
#include "cli/device/plan.h"
#include "cli/gemm/provider.h"
#include "compiler/loaded.h"
#include "gpu/libraries/library.h"
#include "kiln/gemm.h"

typedef struct state_t {
  kiln_plan_t *plan;
  kiln_device_plan_t *device_plan;
  kiln_gemm_args_t args;
  uint64_t alpha, beta;  // room for a number of any real type
} state_t;

static kiln_array_t describe_matrix(const kiln_gemm_problem_t *p, int operand) {
  kiln_dense_matrix_t x = p->matrices[operand];
  return (kiln_array_t){
      .dtype = x.dtype,
      .rank = 3,
      .dims = {p->batch, x.rows, x.columns},
      .strides = {kiln_dense_elements(x), kiln_dense_row_stride(x), kiln_dense_column_stride(x)}};
}

// A factor has the type of the sums, if it fits.
static kiln_array_t describe_factor(const kiln_gemm_problem_t *p, double factor, void *out_number) {
  kiln_dtype_t part = kiln_dtype_part(p->matrices[KILN_C].dtype);
  bool is_whole = kiln_is_integer(part) && factor == round(factor) && fabs(factor) <= INT32_MAX;
  kiln_dtype_t dtype = is_whole ? KILN_S32 : part == KILN_F64 ? KILN_F64 : KILN_F32;
  kiln_fill(dtype, 1, (kiln_fill_t){.least = factor, .most = factor}, out_number);
  return (kiln_array_t){.dtype = dtype};
}

static kiln_gemm_desc_t describe(const kiln_gemm_problem_t *p, state_t *out_factors) {
  kiln_gemm_desc_t desc = {.size = sizeof desc,
                           .a = describe_matrix(p, KILN_A),
                           .b = describe_matrix(p, KILN_B),
                           .c = describe_matrix(p, KILN_C),
                           .split_k = p->split_k};
  if (p->alpha != 1) desc.alpha = describe_factor(p, p->alpha, &out_factors->alpha);
  if (p->beta != 0) desc.beta = describe_factor(p, p->beta, &out_factors->beta);
  return desc;
}

kiln_graph_t *kiln_gemm_problem_graph(kiln_arena_t *arena, const kiln_gemm_problem_t *problem) {
  kiln_gemm_desc_t desc = describe(problem, &(state_t){0});
  return kiln_primitive_graph(arena, &kiln_gemm_primitive, &desc);
}

static kiln_status_t prepare_with(kiln_provider_call_t *call, kiln_library_use_t use) {
  state_t *state = call->state = calloc(1, sizeof *state);
  if (!state) return kiln_out_of_memory();
  kiln_gemm_desc_t desc = describe(call->problem, state);
  void *const *x = call->operands;
  state->args = (kiln_gemm_args_t){x[KILN_A], x[KILN_B], x[KILN_C], .alpha = &state->alpha,
                                   .beta = &state->beta};
  if (!call->gpu_options) return kiln_gemm_create(&desc, &state->plan);
  kiln_options_t options = *call->gpu_options;
  options.gpu_libraries = use;
  return kiln_device_plan_create(&kiln_gemm_primitive, &desc, &options, &state->device_plan);
}

static kiln_status_t prepare(kiln_provider_call_t *call) {
  return prepare_with(call, KILN_USE_OFF);
}

static kiln_status_t load_cublas(int thread_count) {
  (void)thread_count;
  return kiln_cublas_library.load();
}

static kiln_status_t prepare_cublas(kiln_provider_call_t *call) {
  KILN_TRY(prepare_with(call, KILN_USE_ALL));
  const kiln_executable_t *executable = ((state_t *)call->state)->device_plan->executable;
  return executable->gpu_module->program.library_call_count ? KILN_OK : kiln_not_supported();
}

static kiln_status_t run_on_gpu(void *call) {
  const state_t *state = ((const kiln_provider_call_t *)call)->state;
  return kiln_device_plan_run(state->device_plan, &state->args);
}

static kiln_status_t rerun_on_gpu(void *call) {
  const state_t *state = ((const kiln_provider_call_t *)call)->state;
  return kiln_device_plan_rerun(state->device_plan);
}

static kiln_status_t run(void *call) {
  const state_t *state = ((const kiln_provider_call_t *)call)->state;
  return kiln_gemm_run(state->plan, &state->args);
}

static void release(void *state) {
  if (state) kiln_plan_destroy(((state_t *)state)->plan);
  if (state) kiln_device_plan_destroy(((state_t *)state)->device_plan);
  free(state);
}

const kiln_gemm_provider_t kiln_gemm_by_kiln = {"kiln", NULL, prepare, run, release, NULL};
const kiln_gemm_provider_t kiln_gemm_by_kiln_on_gpu = {"kiln",     NULL,    prepare,
                                                       run_on_gpu, release, rerun_on_gpu};
const kiln_gemm_provider_t kiln_gemm_by_cublas = {"cublas",   load_cublas, prepare_cublas,
                                                  run_on_gpu, release,     rerun_on_gpu};

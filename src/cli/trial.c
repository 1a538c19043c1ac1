#include "cli/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/device/mirror.h"
#include "cli/measure.h"
#include "runtime/memory.h"

typedef struct array_t {
  kiln_dtype_t dtype;
  int64_t count, size_bytes;
  void *data, *expected;
} array_t;

struct kiln_trial_t {
  size_t parameter_count, array_count;
  void **buffers;
  kiln_mirror_t *mirror;             // null on the CPU
  const kiln_executable_t *variant;  // that `buffers` are set for
  array_t arrays[];                  // the parameters, then the results
};

static void fill(kiln_trial_t *trial, size_t index) {
  const array_t *array = &trial->arrays[index];
  bool has_sign = kiln_is_signed(array->dtype) || kiln_is_complex(array->dtype) ||
                  (kiln_is_float(array->dtype) && kiln_float_codes(array->dtype).sign);
  kiln_fill_t values = {.least = has_sign ? -1 : 0, .most = 1, .seed = index};
  kiln_fill(array->dtype, array->count, values, array->data);
}

// A result that shares a parameter's memory gets a copy of it, so that the arguments stay the same.
static void set_buffers(kiln_trial_t *trial, const kiln_executable_t *variant) {
  trial->variant = variant;
  for (size_t i = 0; i < trial->array_count; i++) trial->buffers[i] = trial->arrays[i].data;
  for (size_t i = trial->parameter_count; i < trial->array_count; i++) {
    const array_t *result = &trial->arrays[i];
    int64_t shared = kiln_executable_result_parameter(variant, i - trial->parameter_count);
    if (shared < 0) continue;
    memcpy(result->data, trial->arrays[shared].data, (size_t)result->size_bytes);
    trial->buffers[shared] = result->data;
  }
}

static kiln_status_t rerun(void *argument) {
  const kiln_trial_t *trial = argument;
  return trial->mirror ? kiln_mirror_rerun(trial->mirror, trial->variant)
                       : kiln_executable_run(trial->variant, trial->buffers, NULL);
}

static kiln_status_t run(kiln_trial_t *trial) {
  return trial->mirror ? kiln_mirror_run(trial->mirror, trial->variant, trial->buffers)
                       : rerun(trial);
}

static kiln_status_t allocate(kiln_trial_t *trial, const kiln_executable_info_t *info) {
  KILN_TRY(kiln_memory_check_fits(info->parameter_bytes + 2 * info->result_bytes));
  for (size_t i = 0; i < trial->array_count; i++) {
    bool is_result = i >= info->parameter_count;
    const kiln_argument_t *argument =
        is_result ? &info->results[i - info->parameter_count] : &info->parameters[i];
    array_t *array = &trial->arrays[i];
    *array = (array_t){.dtype = argument->type.dtype,
                       .count = kiln_type_elements(argument->type),
                       .size_bytes = argument->size_bytes};
    KILN_TRY(kiln_memory_allocate(array->size_bytes, &array->data));
    if (is_result) KILN_TRY(kiln_memory_allocate(array->size_bytes, &array->expected));
    fill(trial, i);
  }
  return KILN_OK;
}

kiln_status_t kiln_trial_create(const kiln_executable_t *first, struct kiln_gpu_t *gpu,
                                kiln_trial_t **out_trial) {
  const kiln_executable_info_t *info = kiln_executable_info(first);
  size_t count = info->parameter_count + info->result_count;
  kiln_trial_t *trial = *out_trial = calloc(1, sizeof *trial + count * sizeof(array_t));
  if (!trial) return kiln_out_of_memory();
  trial->parameter_count = info->parameter_count;
  trial->array_count = count;
  trial->buffers = calloc(count + 1, sizeof(void *));
  if (!trial->buffers) return kiln_out_of_memory();
  KILN_TRY(allocate(trial, info));
  if (gpu) KILN_TRY(kiln_mirror_create(gpu, info, &trial->mirror));
  set_buffers(trial, first);
  KILN_TRY(run(trial));
  for (size_t i = info->parameter_count; i < count; i++) {
    memcpy(trial->arrays[i].expected, trial->arrays[i].data, (size_t)trial->arrays[i].size_bytes);
  }
  return KILN_OK;
}

void kiln_trial_destroy(kiln_trial_t *trial) {
  if (!trial) return;
  for (const array_t *array = trial->arrays; array < trial->arrays + trial->array_count; array++) {
    kiln_memory_free(array->data, array->size_bytes);
    kiln_memory_free(array->expected, array->size_bytes);
  }
  kiln_mirror_destroy(trial->mirror);
  free(trial->buffers);
  free(trial);
}

// Candidates sum in different orders, and Winograd's loses a few bits more.
static bool agrees(const array_t *result) {
  if (memcmp(result->data, result->expected, (size_t)result->size_bytes) == 0) return true;
  kiln_dtype_t part = kiln_dtype_part(result->dtype);
  if (!kiln_is_float(part)) return false;
  double largest = 0, worst = 0;
  for (int64_t i = 0; i < result->size_bytes / kiln_dtype_bytes(part); i++) {
    double got = kiln_number_at(part, result->data, i);
    double expected = kiln_number_at(part, result->expected, i);
    if (!isfinite(expected)) continue;
    if (!isfinite(got)) return false;
    largest = fmax(largest, fabs(expected));
    worst = fmax(worst, fabs(got - expected));
  }
  return worst <= largest * fmax(1e-3, ldexp(2, -kiln_dtype_info[part].mantissa_bits));
}

kiln_status_t kiln_trial_verify(kiln_trial_t *trial, const kiln_executable_t *variant,
                                double *out_seconds) {
  // What the last variant left must not pass for this one's work.
  for (size_t i = trial->parameter_count; i < trial->array_count; i++) {
    memset(trial->arrays[i].data, 0xff, (size_t)trial->arrays[i].size_bytes);
  }
  set_buffers(trial, variant);
  if (trial->mirror) KILN_TRY(run(trial));
  double start = kiln_seconds_now();
  KILN_TRY(rerun(trial));
  *out_seconds = kiln_seconds_now() - start;
  for (size_t i = trial->parameter_count; i < trial->array_count; i++) {
    if (agrees(&trial->arrays[i])) continue;
    return kiln_errorf(KILN_INTERNAL, "a bug in Kiln: two kernels give different results");
  }
  return KILN_OK;
}

kiln_status_t kiln_trial_time(kiln_trial_t *trial, const kiln_executable_t *variant, double seconds,
                              double *out_best_seconds) {
  set_buffers(trial, variant);
  kiln_timing_t timing;
  KILN_TRY(kiln_measure(rerun, trial, (kiln_repeats_t){.seconds = seconds}, &timing));
  *out_best_seconds = timing.best_seconds;
  return KILN_OK;
}

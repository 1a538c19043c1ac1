#include "cli/driver/session.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/search.h"
#include "runtime/memory.h"

void kiln_driver_try(kiln_driver_t *s, kiln_status_t status) {
  if (status) kiln_arena_unwind(s->arena, status);
}

static void destroy_plan(kiln_driver_t *s) {
  kiln_plan_destroy(s->plan);
  kiln_device_plan_destroy(s->device_plan);
  s->plan = NULL;
  s->device_plan = NULL;
}

void kiln_driver_deinit(kiln_driver_t *s) {
  destroy_plan(s);
  for (size_t i = 0; i < s->tensors.count; i++) {
    kiln_memory_free(s->tensors.items[i]->data, s->tensors.items[i]->size_bytes);
  }
}

kiln_driver_tensor_t *kiln_driver_tensor(kiln_driver_t *s, kiln_array_t array, kiln_dtype_t dtype,
                                         kiln_fill_t fill) {
  double count = 1, span = 1;
  bool is_row_major = true;
  for (int i = array.rank; i-- > 0; count *= (double)array.dims[i]) {
    is_row_major &= array.dims[i] == 1 || (double)array.strides[i] == count;
    span += (double)(array.dims[i] - 1) * (double)array.strides[i];
  }
  if (is_row_major) memset(array.strides, 0, sizeof array.strides);
  double size_bytes = fmax(count, span) * kiln_dtype_bytes(dtype);
  if (size_bytes > 0x1p52) {
    kiln_arena_fail(s->arena, KILN_RESOURCE_EXHAUSTED,
                    "Out of memory: a tensor would take %.3g bytes", size_bytes);
  }
  array.dtype = dtype;
  fill.seed = s->tensors.count;
  kiln_driver_tensor_t *t = KILN_NEW(s->arena, kiln_driver_tensor_t, 1);
  *t = (kiln_driver_tensor_t){array, NULL, (int64_t)count, (int64_t)size_bytes, fill};
  KILN_PUSH(s->arena, &s->tensors, t);
  kiln_driver_try(s, kiln_memory_allocate(t->size_bytes, &t->data));
  return t;
}

static void fill_new_tensors(kiln_driver_t *s) {
  for (; s->filled_count < s->tensors.count; s->filled_count++) {
    kiln_driver_tensor_t *t = s->tensors.items[s->filled_count];
    kiln_dtype_t dtype = t->array.dtype;
    kiln_fill_t fill = t->fill;
    if (dtype == KILN_S8) fill = (kiln_fill_t){INT8_MIN / 2, INT8_MAX, true, fill.seed};
    if (t->fill.least == t->fill.most) {
      memset(t->data, 0xff, (size_t)t->size_bytes);
    } else {
      kiln_fill(dtype, t->size_bytes / kiln_dtype_bytes(dtype), fill, t->data);
    }
  }
}

double *kiln_driver_doubles(kiln_driver_t *s, int64_t count) {
  kiln_driver_tensor_t *t =
      kiln_driver_tensor(s, (kiln_array_t){.rank = 1, .dims = {count}}, KILN_F64, KILN_OUTPUT);
  fill_new_tensors(s);
  return memset(t->data, 0, (size_t)t->size_bytes);
}

double kiln_driver_get(const kiln_driver_tensor_t *t, int64_t position) {
  const kiln_array_t *array = &t->array;
  if (!array->strides[0]) return kiln_number_at(array->dtype, t->data, position);
  int64_t offset = 0;
  for (int i = array->rank; i-- > 0; position /= array->dims[i]) {
    offset += position % array->dims[i] * array->strides[i];
  }
  return kiln_number_at(array->dtype, t->data, offset);
}

double *kiln_driver_copy(kiln_driver_t *s, const kiln_driver_tensor_t *t) {
  double *copy = kiln_driver_doubles(s, t->count);
  for (int64_t i = 0; i < t->count; i++) copy[i] = kiln_driver_get(t, i);
  return copy;
}

static kiln_status_t run_pass(void *argument) {
  const kiln_driver_t *s = argument;
  return s->device_plan ? kiln_device_plan_rerun(s->device_plan)
                        : kiln_plan_run(s->primitive, s->plan, s->args);
}

void kiln_driver_start(kiln_driver_t *s, const char *title, const kiln_primitive_t *primitive,
                       const void *desc, const void *args) {
  destroy_plan(s);
  s->title = title;
  s->primitive = primitive;
  s->args = args;
  if (s->searches) {
    const kiln_graph_t *graph = kiln_primitive_graph(s->arena, primitive, desc);
    kiln_driver_try(s, kiln_search(&graph, 1, &s->options, s->search_seconds, false));
  }
  kiln_driver_try(s, s->options.gpu
                         ? kiln_device_plan_create(primitive, desc, &s->options, &s->device_plan)
                         : kiln_plan_create(primitive, desc, &s->plan));
  fill_new_tensors(s);
  kiln_driver_try(s, s->device_plan ? kiln_device_plan_run(s->device_plan, args) : run_pass(s));
}

// The first run, which meets fresh memory, is not timed.
void kiln_driver_finish(kiln_driver_t *s, const char *names, const char *values, double flops) {
  kiln_repeats_t repeats = {.iterations = kiln_max(s->iterations - 1, s->prints_times)};
  kiln_timing_t timing = {0};
  if (repeats.iterations) kiln_driver_try(s, kiln_measure(run_pass, s, repeats, &timing));
  if (!s->prints_times) return;
  const kiln_executable_info_t *info =
      s->device_plan ? kiln_executable_info(s->device_plan->executable) : kiln_plan_info(s->plan);
  double ns = timing.mean_seconds * 1e9;
  printf("Kernel Time %s Elapsed: %f ms (average), %f ms (best)\n", s->title, ns / 1e6,
         timing.best_seconds * 1e3);
  printf("stats: %s, %sbytesRead, bytesWritten, %sGB/s, timeMs\nstats: %s, ", names,
         flops ? "flopCnt, " : "", flops ? "GFLOPs, " : "", values);
  if (flops) printf("%.0f, ", flops);
  printf("%" PRId64 ", %" PRId64 ", ", info->parameter_bytes, info->result_bytes);
  if (flops) printf("%.1f, ", flops / ns);
  printf("%.1f, %f\n", (double)(info->parameter_bytes + info->result_bytes) / ns, ns / 1e6);
}

void kiln_driver_compare(kiln_driver_check_t *check, int64_t position, double wanted) {
  double difference = fabs(kiln_driver_get(check->got, position) - wanted);
  if (isnan(difference)) difference = INFINITY;
  if (difference > check->difference) {
    check->difference = difference;
    check->worst = position;
  }
  if (fabs(wanted) > check->least_scale) check->least_scale = fabs(wanted);
  check->compared++;
}

static double tolerance_of(kiln_dtype_t dtype) {
  switch (dtype) {
    case KILN_F64:
      return 1e-12;
    case KILN_F32:
      return 1e-4;
    case KILN_F16:
      return 2e-3;
    case KILN_BF16:
      return 1.6e-2;
    default:
      return 0;
  }
}

void kiln_driver_judge(kiln_driver_t *s, const char *part, const kiln_driver_check_t *check) {
  kiln_dtype_t dtype = check->got->array.dtype;
  KILN_CHECK(s->arena, check->compared == check->got->count);
  double tolerance = s->tolerance >= 0 ? s->tolerance : tolerance_of(dtype);
  // Below its least normal number, a type has no relative precision.
  double scale = fmax(check->least_scale, ldexp(1, 1 - kiln_dtype_info[dtype].bias));
  double error = check->difference / scale;
  printf("%s%s%s ", s->title, part ? ", " : "", part ? part : "");
  if (error <= tolerance) {
    printf("Verifies OK on CPU reference (%g <= %g)\n", error, tolerance);
    return;
  }
  printf("FAILED: %g > %g; element %" PRId64 " is %g, off by %g\n", error, tolerance, check->worst,
         kiln_driver_get(check->got, check->worst), check->difference);
  s->failures++;
}

void kiln_driver_expect(kiln_driver_t *s, const char *part, const kiln_driver_tensor_t *got,
                        const double *wanted, double least_scale) {
  kiln_driver_check_t check = {.got = got, .least_scale = least_scale};
  for (int64_t i = 0; i < got->count; i++) kiln_driver_compare(&check, i, wanted[i]);
  kiln_driver_judge(s, part, &check);
}

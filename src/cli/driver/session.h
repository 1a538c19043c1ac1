// One line of `kiln driver`: its flags, its tensors, and the passes that it runs, verifies and
// times. Failures unwind through the arena, and the session's owner frees the rest.
#ifndef KILN_CLI_DRIVER_SESSION_H
#define KILN_CLI_DRIVER_SESSION_H

#include "api/plan.h"
#include "cli/device/plan.h"
#include "cli/flags.h"
#include "cli/measure.h"

// What a tensor starts with. An output is all NaN, so that an element left unwritten shows.
#define KILN_INPUT ((kiln_fill_t){.least = -1, .most = 1})
#define KILN_POSITIVE_INPUT ((kiln_fill_t){.least = 0.5, .most = 1.5})
#define KILN_OUTPUT ((kiln_fill_t){0})

typedef struct kiln_driver_tensor_t {
  kiln_array_t array;
  void *data;
  int64_t count, size_bytes;
  kiln_fill_t fill;
} kiln_driver_tensor_t;

typedef struct kiln_driver_t {
  kiln_arena_t *arena;
  kiln_flag_t *flags;
  size_t flag_count;
  kiln_options_t options;
  kiln_dtype_t dtype, parameter_dtype, result_dtype;
  bool verifies, prints_times, searches;
  int64_t iterations;
  double tolerance;  // or below zero, for that of each result's type
  double search_seconds;
  int failures;
  KILN_LIST(kiln_driver_tensor_t *) tensors;
  size_t filled_count;
  // The latest pass.
  const char *title;
  const kiln_primitive_t *primitive;
  kiln_plan_t *plan;
  kiln_device_plan_t *device_plan;  // in its place, on a GPU
  const void *args;
} kiln_driver_t;

// MIOpenDriver has flags that mean nothing here. Those with this help are ignored,
extern const char kiln_no_effect[];
// and those with this one must keep their defaults.
extern const char kiln_default_only[];

typedef struct kiln_driver_op_t {
  const char *name, *summary;
  const kiln_flag_t *flags;  // besides the common ones
  size_t flag_count;
  const char *iterations, *verifies;  // the defaults
  void (*run)(kiln_driver_t *s);
} kiln_driver_op_t;
extern const kiln_driver_op_t kiln_drive_conv, kiln_drive_bnorm, kiln_drive_layernorm,
    kiln_drive_pool, kiln_drive_dropout, kiln_drive_softmax, kiln_drive_activ, kiln_drive_gemm;

void kiln_driver_try(kiln_driver_t *s, kiln_status_t status);
void kiln_driver_deinit(kiln_driver_t *s);

// Flags go by their long names.
const kiln_flag_t *kiln_driver_flag(kiln_driver_t *s, const char *name);
int64_t kiln_driver_integer(kiln_driver_t *s, const char *name, int64_t least, int64_t most);
static inline int64_t kiln_driver_size(kiln_driver_t *s, const char *name) {
  return kiln_driver_integer(s, name, 1, INT32_MAX);
}
static inline bool kiln_driver_switch(kiln_driver_t *s, const char *name) {
  return kiln_driver_integer(s, name, 0, 1);
}
double kiln_driver_real(kiln_driver_t *s, const char *name);
int kiln_driver_word(kiln_driver_t *s, const char *name, const char *words);
// The flag --forw, where 0 is both, 1 forward and 2 backward.
void kiln_driver_directions(kiln_driver_t *s, bool *out_forward, bool *out_backward);
// The padding of one dimension, by the flag `name` and --pad_mode.
int64_t kiln_driver_padding(kiln_driver_t *s, const char *name, int64_t size, int64_t window,
                            int64_t stride);

// Gives the array the strides of the layout in a flag, such as NHWC. An empty one is row-major.
kiln_array_t kiln_driver_lay_out(kiln_driver_t *s, kiln_array_t array, const char *name);
// Reads sizes between `separator`s. After sizes such as 8x3x32x32 may come a comma, and a layout or
// strides.
kiln_array_t kiln_driver_shape(kiln_driver_t *s, const char *name, char separator);

// The data is filled when the next pass starts, so that sizes past memory are refused at once.
kiln_driver_tensor_t *kiln_driver_tensor(kiln_driver_t *s, kiln_array_t array, kiln_dtype_t dtype,
                                         kiln_fill_t fill);
// Zeros for a reference to work in.
double *kiln_driver_doubles(kiln_driver_t *s, int64_t count);
// Positions are row-major, whatever the layout.
double kiln_driver_get(const kiln_driver_tensor_t *t, int64_t position);
double *kiln_driver_copy(kiln_driver_t *s, const kiln_driver_tensor_t *t);

// Plans a pass, after a search if one is asked for, and runs it once. `args` must last until the
// pass finishes.
void kiln_driver_start(kiln_driver_t *s, const char *title, const kiln_primitive_t *primitive,
                       const void *desc, const void *args);
// Runs the other iterations, and prints their time. The row of statistics starts with the columns
// `names`, which hold `values`.
void kiln_driver_finish(kiln_driver_t *s, const char *names, const char *values, double flops);

// The error is the largest difference, over the largest magnitude that is wanted or `least_scale`.
typedef struct kiln_driver_check_t {
  const kiln_driver_tensor_t *got;
  double least_scale, difference;
  int64_t worst, compared;
} kiln_driver_check_t;
void kiln_driver_compare(kiln_driver_check_t *check, int64_t position, double wanted);
// Prints the verdict on `part` of the pass, or with null on its main result, and counts a failure.
void kiln_driver_judge(kiln_driver_t *s, const char *part, const kiln_driver_check_t *check);
// Both of those, for a whole tensor.
void kiln_driver_expect(kiln_driver_t *s, const char *part, const kiln_driver_tensor_t *got,
                        const double *wanted, double least_scale);

#endif

// Fourier transforms: plans the steps of each dimension, and calls the routine that runs them.
//
// A length of small primes takes one pass per factor. Any other becomes a convolution of a longer,
// convenient length, by Bluestein's method. An even number of real points is transformed as half as
// many complex ones.
#include "lower/calls.h"
#include "lower/fft/butterfly.h"
#include "lower/fft/steps.h"
#include "lower/pointwise.h"

enum {
  PANEL_BYTES = 1 << 13,       // so that a step's two places fit the first-level cache
  TALL_PANEL_BYTES = 1 << 18,  // and the second-level one
  MAX_LINE_BYTES = 1 << 30     // tables are about as large as a line, and code must reach them
};

// One dimension's steps. Each new one reads what the last one wrote.
typedef struct plan_t {
  kiln_arena_t *arena;
  kiln_ssa_kind_t part_kind;
  int64_t number_bytes, columns, work_bytes;
  kiln_fft_view_t current;
  KILN_LIST(kiln_fft_step_t) steps;
} plan_t;

// The next factor to take from `length`, or 0 if only large primes are left.
static int64_t next_radix(int64_t length) {
  if (length % 8 == 0 && length % 32 != 16) return 8;
  if (length % 4 == 0) return 4;
  static const int64_t radices[] = {10, 6, 9, 31, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2};
  for (size_t i = 0; i < KILN_COUNTOF(radices); i++) {
    if (length % radices[i] == 0) return radices[i];
  }
  return 0;
}

// The length of the passes that transform `length` points.
static int64_t padded_length(int64_t length) {
  int64_t rest = length;
  while (next_radix(rest)) rest /= next_radix(rest);
  if (rest == 1) return length;
  int64_t unit = 1;
  while (8 * unit < 2 * length - 1) unit *= 2;
  return kiln_round_up(2 * length - 1, unit);  // 5 to 8 times a power of two
}

static kiln_fft_view_t skip_rows(kiln_fft_view_t view, int64_t rows) {
  view.offset_bytes += rows * view.row_bytes;
  return view;
}

// A step from the current place to the other work buffer. It becomes current at `turn_over`.
static kiln_fft_step_t *add_step(plan_t *plan, kiln_fft_step_kind_t kind, int64_t rows,
                                 bool is_inverse) {
  kiln_fft_view_t to = {.place = KILN_FFT_WORK + (plan->current.place == KILN_FFT_WORK),
                        .matrix_bytes = plan->work_bytes,
                        .row_bytes = plan->columns * plan->number_bytes};
  KILN_PUSH(plan->arena, &plan->steps,
            (kiln_fft_step_t){.kind = kind,
                              .part_kind = plan->part_kind,
                              .is_inverse = is_inverse,
                              .from = plan->current,
                              .to = to,
                              .rows = rows,
                              .columns = plan->columns,
                              .stride = 1,
                              .scale = 1});
  return &plan->steps.items[plan->steps.count - 1];
}

static void turn_over(plan_t *plan) {
  plan->current = plan->steps.items[plan->steps.count - 1].to;
  plan->current.offset_bytes = 0;
}

static void add_multiply(plan_t *plan, int64_t rows, kiln_factors_t factors, bool is_inverse) {
  add_step(plan, KILN_FFT_MULTIPLY, rows, is_inverse)->factors = factors;
  turn_over(plan);
}

static void add_zeros(plan_t *plan, int64_t begin, int64_t end) {
  if (begin == end) return;
  kiln_fft_step_t *step = add_step(plan, KILN_FFT_ZERO, end - begin, false);
  step->to = skip_rows(step->to, begin);
}

static void add_passes(plan_t *plan, int64_t length, bool is_inverse) {
  for (int64_t stride = 1; length > 1;) {
    int64_t radix = next_radix(length);
    kiln_fft_step_t *step = add_step(plan, KILN_FFT_PASS, length / radix, is_inverse);
    step->radix = radix;
    step->stride = stride;
    if (length > radix) step->factors = kiln_fft_twiddles(plan->arena, length, radix);
    turn_over(plan);
    length /= radix;
    stride *= radix;
  }
}

static void add_complex(plan_t *plan, int64_t length, bool is_inverse) {
  int64_t padded = padded_length(length);
  if (length == 1) {
    add_multiply(plan, 1, (kiln_factors_t){0}, is_inverse);
  } else if (padded == length) {
    add_passes(plan, length, is_inverse);
  } else {
    kiln_factors_t chirp = kiln_fft_chirp(plan->arena, length);
    add_zeros(plan, length, padded);
    add_multiply(plan, length, chirp, is_inverse);
    add_passes(plan, padded, is_inverse);
    add_multiply(plan, padded, kiln_fft_chirp_spectrum(plan->arena, chirp, padded), is_inverse);
    add_passes(plan, padded, !is_inverse);
    add_multiply(plan, length, chirp, is_inverse);
  }
}

static void add_untangle(plan_t *plan, int64_t length, bool is_inverse) {
  int64_t rows = length / 2 - 1;
  if (rows > 0) {
    kiln_fft_step_t *step = add_step(plan, KILN_FFT_UNTANGLE, rows, is_inverse);
    step->from = skip_rows(step->from, 1);
    step->to = skip_rows(step->to, 1);
    step->factors = kiln_fft_real_twiddles(plan->arena, length);
    step->scale = is_inverse ? 1 : 0.5;
  }
  add_step(plan, KILN_FFT_UNTANGLE_ENDS, rows, is_inverse);
  turn_over(plan);
}

static void add_real_forward(plan_t *plan, int64_t length) {
  if (length % 2 == 0) {
    add_complex(plan, length / 2, false);
    add_untangle(plan, length, false);
    return;
  }
  plan->current.row_bytes /= 2;
  add_zeros(plan, 0, length);
  add_step(plan, KILN_FFT_REAL_PARTS, length, false);
  turn_over(plan);
  add_complex(plan, length, false);
  add_multiply(plan, length / 2 + 1, (kiln_factors_t){0}, false);
}

// For an odd length: the missing half of the spectrum adds as much to the real parts as its mirror.
static void add_real_inverse(plan_t *plan, int64_t length) {
  if (length % 2 == 0) {
    add_untangle(plan, length, true);
    add_complex(plan, length / 2, true);
    return;
  }
  add_zeros(plan, 0, length);
  if (length > 1) {
    kiln_fft_step_t *step = add_step(plan, KILN_FFT_MULTIPLY, length / 2, true);
    step->from = skip_rows(step->from, 1);
    step->to = skip_rows(step->to, 1);
    step->scale = 2;
  }
  add_step(plan, KILN_FFT_REAL_PARTS, 1, true);
  turn_over(plan);
  add_complex(plan, length, true);
  add_step(plan, KILN_FFT_REAL_PARTS, length, true);
  turn_over(plan);
}

// Makes the last steps, which all write the current place, write the destination instead.
static void redirect(plan_t *plan, kiln_fft_view_t destination, double scale) {
  for (size_t i = plan->steps.count; i-- > 0;) {
    kiln_fft_step_t *step = &plan->steps.items[i];
    if (step->to.place != plan->current.place) return;
    step->to = skip_rows(destination, step->to.offset_bytes / step->to.row_bytes);
    if (step->kind == KILN_FFT_REAL_PARTS) step->to.row_bytes /= 2;
    step->scale *= scale;
  }
}

// One dimension of a transform. A real one is the last, so it has one column.
typedef struct dimension_t {
  kiln_fft_type_t type;
  int64_t matrix_count, length, columns;
  double scale;
} dimension_t;

// Rows lie far apart, and memory delivers them faster in runs of several cache lines.
static int64_t choose_panel_row_bytes(int64_t rows, int64_t row_bytes) {
  enum { LINE_BYTES = 64 };
  int64_t run = kiln_min(kiln_max(TALL_PANEL_BYTES / rows, 2 * LINE_BYTES), 8 * LINE_BYTES);
  int64_t panels = row_bytes / kiln_max(run, PANEL_BYTES / rows);
  return panels < 2 ? row_bytes : kiln_round_up(kiln_divide_up(row_bytes, panels), LINE_BYTES);
}

static plan_t plan_sweep(kiln_arena_t *arena, kiln_dtype_t part, dimension_t dimension,
                         kiln_fft_sweep_t *out_sweep) {
  int64_t length = dimension.length, number_bytes = 2 * kiln_dtype_bytes(part);
  bool is_real = dimension.type == KILN_RFFT || dimension.type == KILN_IRFFT;
  int64_t work_rows = padded_length(is_real && length % 2 == 0 ? length / 2 : length);
  int64_t row_bytes = dimension.columns * number_bytes;
  int64_t panel_row_bytes = choose_panel_row_bytes(work_rows, row_bytes);
  int64_t work_bytes = work_rows * panel_row_bytes;
  int64_t signal_bytes = length * row_bytes / (is_real ? 2 : 1);
  int64_t spectrum_bytes = (is_real ? length / 2 + 1 : length) * row_bytes;
  *out_sweep = (kiln_fft_sweep_t){
      .matrix_count = dimension.matrix_count,
      .panel_matrices = kiln_max(PANEL_BYTES / work_bytes, 1),
      .source_bytes = dimension.type == KILN_IRFFT ? spectrum_bytes : signal_bytes,
      .destination_bytes = dimension.type == KILN_IRFFT ? signal_bytes : spectrum_bytes,
      .work_bytes = work_bytes,
      .row_bytes = row_bytes,
      .panel_row_bytes = panel_row_bytes};

  plan_t plan = {.arena = arena,
                 .part_kind = kiln_lower_kind(part),
                 .number_bytes = number_bytes,
                 .columns = panel_row_bytes / number_bytes,
                 .work_bytes = work_bytes,
                 .current = {KILN_FFT_SOURCE, 0, out_sweep->source_bytes, row_bytes}};
  if (dimension.type == KILN_RFFT) add_real_forward(&plan, length);
  if (dimension.type == KILN_IRFFT) add_real_inverse(&plan, length);
  if (!is_real) add_complex(&plan, length, dimension.type == KILN_IFFT);
  kiln_fft_view_t destination = {KILN_FFT_DESTINATION, 0, out_sweep->destination_bytes, row_bytes};
  redirect(&plan, destination, dimension.scale);
  return plan;
}

// The real dimension is the first that a forward transform takes, and the last of an inverse one.
static dimension_t dimension_of_sweep(const kiln_node_t *node, size_t sweep) {
  kiln_fft_type_t type = (kiln_fft_type_t)kiln_node_int(node, KILN_ATTR_FFT_TYPE);
  kiln_ints_t lengths = kiln_node_ints(node, KILN_ATTR_LENGTHS);
  kiln_ints_t dims = (type == KILN_RFFT ? node->results : node->operands[0])->type.dims;
  bool is_inverse = type == KILN_IFFT || type == KILN_IRFFT;
  size_t later = is_inverse ? lengths.count - 1 - sweep : sweep;
  size_t axis = dims.count - 1 - later;
  if (later > 0) type = is_inverse ? KILN_IFFT : KILN_FFT;
  return (dimension_t){
      .type = type,
      .matrix_count = kiln_ints_product((kiln_ints_t){axis, dims.items}),
      .length = lengths.items[lengths.count - 1 - later],
      .columns = kiln_ints_product((kiln_ints_t){later, dims.items + axis + 1}),
      .scale = is_inverse && later == 0 ? 1 / (double)kiln_ints_product(lengths) : 1};
}

void kiln_lower_fft(kiln_caller_t *caller, const kiln_node_t *node, const kiln_ssa_t *pointers) {
  if (kiln_type_elements(node->results->type) == 0) return;
  kiln_ssa_module_t *module = kiln_ssa_module_of(caller->b);
  kiln_arena_t *scratch = kiln_arena_scratch(module->arena);
  kiln_dtype_t part = kiln_dtype_part(node->results->type.dtype);
  kiln_fft_t fft = {.sweep_count = (int64_t)kiln_node_ints(node, KILN_ATTR_LENGTHS).count};
  kiln_ssa_t arguments[2 + KILN_FFT_MAX_SWEEPS * KILN_FFT_MAX_STEPS] = {pointers[0], pointers[1]};
  size_t count = 2;
  for (int64_t i = 0; i < fft.sweep_count; i++) {
    dimension_t dimension = dimension_of_sweep(node, (size_t)i);
    if (padded_length(dimension.length) * 2 * kiln_dtype_bytes(part) > MAX_LINE_BYTES) {
      kiln_node_fail(scratch, node, KILN_UNIMPLEMENTED, "its tables would exceed 1 GiB");
    }
    kiln_fft_sweep_t *sweep = &fft.sweeps[i];
    plan_t plan = plan_sweep(scratch, part, dimension, sweep);
    KILN_CHECK(scratch, plan.steps.count <= KILN_FFT_MAX_STEPS);
    for (size_t j = 0; j < plan.steps.count; j++) {
      kiln_ssa_builder_t *b = kiln_begin_callee(caller, "fft_step");
      sweep->task_counts[sweep->step_count++] = kiln_fft_generate_step(b, &plan.steps.items[j]);
      arguments[count++] = kiln_ssa_function(caller->b, kiln_ssa_end_function(b));
    }
    kiln_arena_clear(scratch);
  }
  kiln_call_routine(caller, KILN_ROUTINE_FFT, (kiln_bytes_t){sizeof fft, &fft}, count, arguments);
}

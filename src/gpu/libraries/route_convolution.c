// StableHLO has one convolution, and cuDNN three passes whose padding is the same at both ends. A
// dilated input makes it a gradient of the input, and a filter larger than the result one of the
// filter. Other padding is done apart: on the input before, or on its gradient after.
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "gpu/libraries/router.h"
#include "passes/shapes.h"

enum { BATCH, FEATURE, SPATIAL, MAX_RANK = SPATIAL + KILN_GPU_CONVOLUTION_AXES };  // in a spec
enum { MAX_ATTRIBUTE = 1 << 24 };

typedef struct kiln_gpu_convolution_axis_t axis_t;

typedef struct form_t {
  const kiln_route_t *route;
  kiln_builder_t *b;
  size_t rank;
  kiln_gpu_convolution_t p;
  // Of the padding that is done apart, by dimension of an array with its features last.
  int64_t low[MAX_RANK], high[MAX_RANK];
} form_t;

static int64_t entry(const form_t *f, kiln_key_t key, size_t i) {
  return kiln_node_ints(f->route->node, key).items[i];
}

static const kiln_key_t specs[] = {KILN_ATTR_LHS_SPEC, KILN_ATTR_RHS_SPEC, KILN_ATTR_OUT_SPEC};
enum { LHS, RHS, RESULT };

static int64_t size_at(const form_t *f, size_t array, size_t place) {
  const kiln_node_t *node = f->route->node;
  return kiln_value_dim(array == RESULT ? node->results : node->operands[array],
                        (size_t)entry(f, specs[array], place));
}

static bool is_all(const form_t *f, kiln_key_t key, int64_t value) {
  return kiln_ints_all_equal(kiln_node_ints(f->route->node, key), value);
}

static bool choose_pass(form_t *f) {
  int64_t feature_groups = kiln_node_int(f->route->node, KILN_ATTR_FEATURE_GROUPS);
  int64_t batch_groups = kiln_node_int(f->route->node, KILN_ATTR_BATCH_GROUPS);
  int64_t taps = 1, outputs = 1;
  for (size_t place = SPATIAL; place < f->rank; place++) {
    taps *= size_at(f, RHS, place);
    outputs *= size_at(f, RESULT, place);
  }
  f->p.groups = feature_groups * batch_groups;
  if (!is_all(f, KILN_ATTR_BASE_DILATIONS, 1)) {
    f->p.result = KILN_GPU_INPUT;
    return batch_groups == 1 && is_all(f, KILN_ATTR_STRIDES, 1);
  }
  bool makes_filter = batch_groups > 1 || (feature_groups == 1 && taps > outputs);
  f->p.result = makes_filter ? KILN_GPU_FILTER : KILN_GPU_OUTPUT;
  return true;
}

// cuDNN rounds the number of windows down, so less than a stride of padding may go unused.
static void pad_input(form_t *f, size_t d, axis_t *axis) {
  int64_t low = entry(f, KILN_ATTR_LOW, d);
  int64_t high = (axis->outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1 -
                 axis->inputs - low;
  axis->padding = low;
  if (low >= kiln_max(high, 0) && low < high + axis->stride) return;
  axis->padding = kiln_max(kiln_min(low, high), 0);
  f->low[1 + d] = low - axis->padding;
  f->high[1 + d] = high - axis->padding;
  axis->inputs += f->low[1 + d] + f->high[1 + d];
}

// Finds a forward pass whose input covers all of the result that any tap reaches.
static void pad_gradient(form_t *f, size_t d, axis_t *axis) {
  int64_t low = entry(f, KILN_ATTR_LOW, d), high = entry(f, KILN_ATTR_HIGH, d);
  int64_t reach = (axis->taps - 1) * axis->dilation;
  int64_t own_low = kiln_min(kiln_max(kiln_max(low, high - axis->stride + 1), 0), reach);
  int64_t own_high = kiln_min(kiln_max(high, own_low), own_low + axis->stride - 1);
  axis->padding = reach - own_low;
  f->low[1 + d] = low - own_low;
  f->high[1 + d] = high - own_high;
  axis->inputs -= f->low[1 + d] + f->high[1 + d];
}

static void describe_axis(form_t *f, size_t d) {
  int64_t lhs = size_at(f, LHS, SPATIAL + d), rhs = size_at(f, RHS, SPATIAL + d);
  int64_t result = size_at(f, RESULT, SPATIAL + d), stride = entry(f, KILN_ATTR_STRIDES, d);
  int64_t dilation = entry(f, KILN_ATTR_WINDOW_DILATIONS, d);
  axis_t *axis = &f->p.axes[d + (f->rank == SPATIAL + 1)];
  if (f->p.result == KILN_GPU_INPUT) {
    *axis = (axis_t){result, rhs, lhs, entry(f, KILN_ATTR_BASE_DILATIONS, d), dilation, 0};
    pad_gradient(f, d, axis);
  } else {
    *axis = f->p.result == KILN_GPU_FILTER ? (axis_t){lhs, result, rhs, dilation, stride, 0}
                                           : (axis_t){lhs, rhs, result, stride, dilation, 0};
    pad_input(f, d, axis);
  }
}

static void describe(form_t *f) {
  kiln_gpu_convolution_t *p = &f->p;
  bool makes_filter = p->result == KILN_GPU_FILTER, makes_input = p->result == KILN_GPU_INPUT;
  int64_t given = size_at(f, LHS, makes_filter ? BATCH : FEATURE), made = size_at(f, RHS, BATCH);
  p->batch = size_at(f, LHS, makes_filter ? FEATURE : BATCH);
  p->channels = makes_input ? made : given;
  p->filters = makes_input ? given : made;
  p->axis_count = kiln_max((int64_t)f->rank - SPATIAL, 2);
  p->axes[0] = (axis_t){1, 1, 1, 1, 1, 0};
  for (size_t d = 0; d + SPATIAL < f->rank; d++) describe_axis(f, d);
}

static bool has_modest_attributes(const kiln_node_t *node) {
  for (const kiln_attr_t *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
    for (size_t i = 0; i < attr->ints.count; i++) {
      if (llabs(attr->ints.items[i]) > MAX_ATTRIBUTE) return false;
    }
  }
  return true;
}

// cuDNN counts elements in 32 bits.
static bool is_taken(const form_t *f, kiln_gpu_library_call_t call) {
  const kiln_gpu_convolution_t *p = &f->p;
  int64_t channels = p->channels / p->groups;
  double inputs = (double)(p->batch * p->channels), taps = (double)(p->filters * channels);
  double pixels = (double)p->batch;
  kiln_text_t name = {.arena = f->route->r->scratch};
  kiln_text_printf(&name, "conv %s %s n=%" PRId64 " c=%" PRId64 " k=%" PRId64 " g=%" PRId64,
                   (const char *[]){"dx", "dw", "y"}[p->result], kiln_dtype_name(f->route->dtype),
                   p->batch, p->channels, p->filters, p->groups);
  for (const axis_t *axis = p->axes; axis < p->axes + p->axis_count; axis++) {
    if (axis->inputs < 1) return false;
    inputs *= (double)axis->inputs;
    taps *= (double)axis->taps;
    pixels *= (double)axis->outputs;
    kiln_text_printf(&name, " %" PRId64 "/%" PRId64 "/s%" PRId64 "/d%" PRId64 "/p%" PRId64,
                     axis->inputs, axis->taps, axis->stride, axis->dilation, axis->padding);
  }
  if (inputs > INT32_MAX || taps > INT32_MAX || pixels * (double)p->filters > INT32_MAX)
    return false;
  // A depthwise convolution is bound by memory.
  bool is_large = pixels * taps >= KILN_ROUTE_LARGE_WORK && (p->groups == 1 || channels > 1);
  return kiln_route_is_taken(f->route, call, is_large, name.data);
}

// An array's dimensions in the order: the place `first`, the spatial ones, the other.
static kiln_ints_t order_of(const form_t *f, size_t array, size_t first) {
  kiln_vector_t order = kiln_vector_empty(f->route->r->scratch, f->rank);
  kiln_vector_push(&order, entry(f, specs[array], first));
  for (size_t i = SPATIAL; i < f->rank; i++) kiln_vector_push(&order, entry(f, specs[array], i));
  kiln_vector_push(&order, entry(f, specs[array], !first));
  return kiln_as_ints(order);
}

static kiln_value_t *pad(const form_t *f, kiln_value_t *x) {
  kiln_value_t *zero = kiln_build_int(f->b, kiln_scalar_type(x->type.dtype), 0);
  return kiln_build_pad(f->b, x, zero, (kiln_ints_t){f->rank, f->low},
                        (kiln_ints_t){f->rank, f->high}, KILN_NO_INTS);
}

// From [groups * channels, taps..., filters] to [groups * filters, taps..., channels].
static kiln_value_t *turn_around(const form_t *f, kiln_value_t *x) {
  int64_t groups = f->p.groups;
  kiln_ints_t dims = KILN_INTS(groups, f->p.channels / groups, 0, f->p.filters / groups);
  kiln_vector_t split = kiln_vector_copy(f->route->r->scratch, dims);
  split.items[2] = kiln_value_elements(x) / f->p.channels / split.items[3];
  return kiln_build_transpose(f->b, kiln_build_reshape(f->b, x, kiln_as_ints(split)),
                              KILN_INTS(0, 3, 2, 1));
}

static kiln_value_t *arrange_rhs(const form_t *f) {
  bool makes_input = f->p.result == KILN_GPU_INPUT;
  kiln_vector_t reversed = kiln_vector_empty(f->route->r->scratch, f->rank);
  for (size_t d = 0; d + SPATIAL < f->rank; d++) {
    if ((entry(f, KILN_ATTR_REVERSE, d) != 0) == makes_input) continue;
    kiln_vector_push(&reversed, entry(f, KILN_ATTR_RHS_SPEC, SPATIAL + d));
  }
  kiln_value_t *x = kiln_route_operand(f->route, RHS);
  kiln_attr_t attr = kiln_attr_ints(KILN_ATTR_DIMENSIONS, kiln_as_ints(reversed));
  if (reversed.count) x = kiln_build_op(f->b, KILN_OP_REVERSE, x->type, 1, &x, 1, &attr);
  x = kiln_build_transpose(f->b, x,
                           order_of(f, RHS, f->p.result == KILN_GPU_FILTER ? FEATURE : BATCH));
  return makes_input ? turn_around(f, x) : x;
}

static kiln_value_t *build(const form_t *f, kiln_gpu_library_call_t call) {
  kiln_arena_t *arena = f->route->r->scratch;
  bool makes_input = f->p.result == KILN_GPU_INPUT;
  size_t first = f->p.result == KILN_GPU_FILTER ? FEATURE : BATCH;
  kiln_value_t *lhs =
      kiln_build_transpose(f->b, kiln_route_operand(f->route, LHS), order_of(f, LHS, first));
  kiln_value_t *operands[2];
  operands[makes_input] = makes_input ? lhs : pad(f, lhs);
  operands[!makes_input] = arrange_rhs(f);
  kiln_ints_t order = order_of(f, RESULT, first);
  kiln_vector_t dims = kiln_vector_pick(arena, f->route->node->results->type.dims, order);
  kiln_vector_t back = kiln_vector_filled(arena, f->rank, 0);
  for (size_t i = 0; i < f->rank; i++) {
    if (makes_input) dims.items[i] -= f->low[i] + f->high[i];
    back.items[order.items[i]] = (int64_t)i;
  }
  kiln_value_t *result = kiln_route_call(f->route, call, operands, kiln_as_ints(dims));
  return kiln_build_transpose(f->b, makes_input ? pad(f, result) : result, kiln_as_ints(back));
}

kiln_value_t *kiln_route_convolution(const kiln_route_t *route) {
  form_t f = {.route = route,
              .b = route->r->b,
              .rank = kiln_value_rank(route->node->results),
              .p = {.dtype = route->dtype, .allows_tf32 = route->allows_tf32}};
  if (f.rank <= SPATIAL || f.rank > MAX_RANK || !has_modest_attributes(route->node) ||
      !choose_pass(&f)) {
    return NULL;
  }
  describe(&f);
  kiln_gpu_library_call_t call = {KILN_CUDNN, {sizeof f.p, &f.p}};
  return is_taken(&f, call) ? build(&f, call) : NULL;
}

// Small tools for the passes that build views and reductions.
#ifndef KILN_PASSES_SHAPES_H
#define KILN_PASSES_SHAPES_H

#include "graph/builder.h"

// A list of integers under construction, with a capacity fixed at its creation.
typedef struct kiln_vector_t {
  size_t count;
  int64_t *items;
} kiln_vector_t;

kiln_vector_t kiln_vector_empty(kiln_arena_t *arena, size_t capacity);
kiln_vector_t kiln_vector_filled(kiln_arena_t *arena, size_t count, int64_t value);
kiln_vector_t kiln_vector_copy(kiln_arena_t *arena, kiln_ints_t ints);
// first, first + 1, ...
kiln_vector_t kiln_vector_range(kiln_arena_t *arena, int64_t first, size_t count);
// ints[positions[0]], ints[positions[1]], ...
kiln_vector_t kiln_vector_pick(kiln_arena_t *arena, kiln_ints_t ints, kiln_ints_t positions);
// A copy with `value` before entry `position`.
kiln_vector_t kiln_vector_insert(kiln_arena_t *arena, kiln_ints_t ints, size_t position,
                                 int64_t value);
static inline void kiln_vector_push(kiln_vector_t *vector, int64_t value) {
  vector->items[vector->count++] = value;
}
static inline kiln_ints_t kiln_as_ints(kiln_vector_t vector) {
  return (kiln_ints_t){vector.count, vector.items};
}
bool kiln_ints_all_equal(kiln_ints_t ints, int64_t value);

static inline kiln_type_t kiln_scalar_type(kiln_dtype_t dtype) {
  return (kiln_type_t){.dtype = dtype};
}
static inline int64_t kiln_value_elements(const kiln_value_t *value) {
  return kiln_type_elements(value->type);
}

// Returns `x` if it is real.
kiln_value_t *kiln_build_conjugate(kiln_builder_t *b, kiln_value_t *x);
// Fills `dims` with a value of one element.
kiln_value_t *kiln_build_fill(kiln_builder_t *b, kiln_value_t *element, kiln_ints_t dims);
// Pads one dimension.
kiln_value_t *kiln_build_pad_in_dim(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *fill,
                                    int64_t dimension, int64_t low, int64_t high);
// `starts` has one scalar per dimension.
kiln_value_t *kiln_build_dynamic_slice(kiln_builder_t *b, kiln_value_t *x,
                                       kiln_value_t *const *starts, kiln_ints_t sizes);
kiln_value_t *kiln_build_update(kiln_builder_t *b, kiln_value_t *x, kiln_value_t *update,
                                kiln_value_t *const *starts);
// All the windows that fit in `x`.
kiln_value_t *kiln_build_windows(kiln_builder_t *b, kiln_value_t *x, kiln_ints_t window,
                                 kiln_ints_t strides, kiln_ints_t dilations);
// `operands` holds the inputs, then as many initial values. Returns the results.
kiln_value_t **kiln_build_reduction(kiln_builder_t *b, kiln_value_t *const *operands,
                                    kiln_region_t *body, kiln_ints_t dimensions, bool reorderable);
// The inclusive scan of one input.
kiln_value_t *kiln_build_cumulative(kiln_builder_t *b, kiln_value_t *x, kiln_region_t *body,
                                    int64_t dimension, bool reverse);
// Along the last dimension, by the first operand alone.
void kiln_build_sort(kiln_builder_t *b, kiln_direction_t direction, size_t count,
                     kiln_value_t *const *operands, kiln_value_t **out_sorted);

// A while loop. Begin leaves the builder in its condition, and the next call in its body. `carries`
// are the parameters of each in turn, and after the end the loop's results.
typedef struct kiln_while_t {
  kiln_value_t **carries, **operands;
  size_t count;
  kiln_region_t *condition;
} kiln_while_t;
kiln_while_t kiln_begin_while(kiln_builder_t *b, size_t count, kiln_value_t *const *initial);
void kiln_begin_while_body(kiln_builder_t *b, kiln_while_t *loop, kiln_value_t *goes_on);
void kiln_end_while(kiln_builder_t *b, kiln_while_t *loop, kiln_value_t *const *next);

// A loop `for (index = 0; index < limit; index += step)`. Between begin and end, the builder is in
// its body, which updates `carries`. After the end, they are the loop's results.
typedef struct kiln_for_t {
  kiln_value_t *index;  // s64
  kiln_value_t **carries;
  int64_t step;
  kiln_while_t loop;  // whose last carry is the index
} kiln_for_t;
kiln_for_t kiln_begin_for(kiln_builder_t *b, int64_t limit, int64_t step, size_t carry_count,
                          kiln_value_t *const *initial);
// The same from one s64 up to another. After the end, the index follows the carries.
kiln_for_t kiln_begin_range(kiln_builder_t *b, kiln_value_t *first, kiln_value_t *end, int64_t step,
                            size_t carry_count, kiln_value_t *const *initial);
void kiln_end_for(kiln_builder_t *b, kiln_for_t *loop);

#endif

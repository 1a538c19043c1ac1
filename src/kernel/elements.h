// The kernel rule of each graph op that can fuse: one element of a value, as an expression.
#ifndef KILN_KERNEL_ELEMENTS_H
#define KILN_KERNEL_ELEMENTS_H

#include "base/table.h"
#include "kernel/program.h"

// An element of a tensor. Under a pad it may lie outside, and then the element is unspecified.
typedef struct kiln_position_t {
  kiln_ints_t dims;
  const kiln_index_t *flat;
  const kiln_index_t **coordinates;  // null until they are needed
  bool is_inside;
} kiln_position_t;

typedef struct kiln_range_t {
  int64_t min, max;
} kiln_range_t;

typedef struct kiln_elements_t {
  kiln_program_t *program;
  kiln_buffer_t **buffers;  // by value id: where a value is stored; null has it computed
  kiln_table_t counters;    // by value id: the range of each counted loop's counter
  kiln_arena_t *scratch;
  kiln_table_t known;  // the elements of the stage under construction
  bool lists_fused_ops;
  kiln_fused_ops_t *fused;  // of that stage
} kiln_elements_t;

// Starts a stage with no loops, and ends the life of earlier positions.
kiln_stage_t *kiln_elements_begin_stage(kiln_elements_t *e, const kiln_node_t *origin);

kiln_position_t *kiln_position_flat(kiln_elements_t *e, kiln_ints_t dims, const kiln_index_t *flat);
// Borrows `coordinates`, which kiln_coordinates_create makes, all zero.
kiln_position_t *kiln_position_at(kiln_elements_t *e, kiln_ints_t dims,
                                  const kiln_index_t **coordinates);
const kiln_index_t **kiln_coordinates_create(kiln_elements_t *e, size_t rank);
const kiln_index_t **kiln_position_coordinates(kiln_elements_t *e, kiln_position_t *position);
// Sets the coordinates along `axes` to the digits of `flat`, most significant first.
void kiln_coordinates_spread(kiln_elements_t *e, kiln_ints_t dims, kiln_ints_t axes,
                             const kiln_index_t *flat, const kiln_index_t **coordinates);
// The axes below `rank` that are in neither list.
kiln_ints_t kiln_other_axes(kiln_arena_t *arena, size_t rank, kiln_ints_t first,
                            kiln_ints_t second);
int64_t kiln_axes_extent(kiln_ints_t dims, kiln_ints_t axes);

// Gives a constant a buffer that holds its bytes. Null for a splat.
kiln_buffer_t *kiln_constant_buffer(kiln_elements_t *e, const kiln_value_t *value);
kiln_expr_t *kiln_element(kiln_elements_t *e, const kiln_value_t *value, kiln_position_t *position);
// Makes `expr` that element, for the stage under construction.
void kiln_supply_element(kiln_elements_t *e, const kiln_value_t *value,
                         const kiln_position_t *position, kiln_expr_t *expr);
kiln_expr_t *kiln_scalar_element(kiln_elements_t *e, const kiln_value_t *value);
// The values of a scalar made from loop counters and constants by at most `depth` ops in a row, if
// all are from 0 to INT32_MAX.
enum { KILN_RANGE_DEPTH = 4 };
bool kiln_find_range(const kiln_elements_t *e, const kiln_value_t *value, int depth,
                     kiln_range_t *out_range);
// The clamped start, in the operand, of the window of a dynamic slice or update.
const kiln_index_t *kiln_window_start(kiln_elements_t *e, const kiln_value_t *start, int64_t max);
// Applies a region of scalars to (first..., second...), each of `count` values.
void kiln_combine_elements(kiln_elements_t *e, const kiln_region_t *region, size_t count,
                           kiln_expr_t *const *first, kiln_expr_t *const *second,
                           kiln_expr_t **out_results);

// For a gather or scatter: the operand's position for `position` of the result or update, whose
// windows have `window_sizes` along the operand's dimensions. The optional `out_in_range` tells
// whether no start was clamped.
kiln_position_t *kiln_indexed_position(kiln_elements_t *e, const kiln_node_t *node,
                                       const kiln_value_t *indices, const int64_t *window_sizes,
                                       kiln_position_t *position, kiln_expr_t **out_in_range);

// Reductions and dots with so few terms per result unroll, and fuse as pointwise ops do.
enum { KILN_MAX_UNROLLED_TERMS = 9 };
int64_t kiln_term_count(const kiln_node_t *node);
// For a reduce or dot: the next values of the results at `position`, after term number `term`.
void kiln_add_term(kiln_elements_t *e, const kiln_node_t *node, kiln_position_t *position,
                   const kiln_index_t *term, kiln_expr_t *const *current, kiln_expr_t **out_next);

#endif

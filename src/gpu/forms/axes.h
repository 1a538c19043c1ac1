// A stage's loops as the forms deal them out to groups and threads.
#ifndef KILN_GPU_FORMS_AXES_H
#define KILN_GPU_FORMS_AXES_H

#include "gpu/text/writer.h"

typedef struct kiln_gpu_axis_t {
  int number;
  int64_t extent;         // within one tile
  int64_t parts, weight;  // a tile has part number tile / weight % parts of the loop
} kiln_gpu_axis_t;

// Several loops as one, of `points` steps, in which the last varies fastest.
typedef struct kiln_gpu_axes_t {
  size_t count;
  int64_t points;
  kiln_variables_t variables;
  kiln_gpu_axis_t items[KILN_MAX_LOOPS];
} kiln_gpu_axes_t;

// The loops whose points may go to different threads at once.
kiln_variables_t kiln_gpu_parallel_loops(const kiln_stage_t *stage);
// Those of `loops`, in their order. A `tile_count` of 0 is as 1.
kiln_gpu_axes_t kiln_gpu_axes(const kiln_stage_t *stage, int64_t tile_count,
                              kiln_variables_t loops);
static inline int kiln_gpu_fastest(const kiln_gpu_axes_t *axes) {
  return axes->items[axes->count - 1].number;
}

// Whether the index steps by one element, up or down, with the variable.
bool kiln_gpu_runs_along(const kiln_index_t *index, int number);
// Whether every `width` points of the variable touch one aligned vector. Buffers are aligned.
bool kiln_gpu_is_vector(const kiln_index_t *index, int number, int64_t width);
// How many of the stage's loads, or stores, do so.
int kiln_gpu_count_along(const kiln_stage_t *stage, int number, bool of_stores);
// Makes the axis along which most memory lies the fastest, so that neighbours' accesses coalesce.
void kiln_gpu_order_axes(const kiln_stage_t *stage, kiln_gpu_axes_t *axes);

// Defines the axes' variables for the point that the text `flat` gives.
void kiln_gpu_define_axes(kiln_gpu_writer_t *w, const kiln_gpu_axes_t *axes, const char *flat);
// Opens a scope that runs `count` times, with a variable `group` from 0 up: on the groups of the
// launch, or in turn on this one if it has a tile.
void kiln_gpu_open_groups(kiln_gpu_writer_t *w, int64_t count);

// For the carried values of a reduction, declares variables with their initial values.
const char **kiln_gpu_begin_sums(kiln_gpu_writer_t *w, const kiln_stage_t *stage);
// Adds the term of the point at hand to them.
void kiln_gpu_add_term(kiln_gpu_writer_t *w, const kiln_stage_t *stage, const char *const *sums);
// Does the stage's stores, with them as its totals.
void kiln_gpu_store_totals(kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                           const char *const *sums);

#endif

#include "gpu/forms/axes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "passes/expand/expand.h"

kiln_variables_t kiln_gpu_parallel_loops(const kiln_stage_t *stage) {
  const kiln_node_t *origin = stage->origin;
  kiln_variables_t loops = 0;
  for (size_t i = 0; i < stage->loops.count; i++) {
    const kiln_loop_t *loop = &stage->loops.items[i];
    if (loop->is_reducing) break;
    if (loop->is_ordered && origin->op == KILN_OP_SCATTER && !kiln_has_aligned_windows(origin))
      break;
    if (!loop->is_ordered) loops |= kiln_variable_bit(loop->number);
  }
  return loops;
}

kiln_gpu_axes_t kiln_gpu_axes(const kiln_stage_t *stage, int64_t tile_count,
                              kiln_variables_t loops) {
  kiln_gpu_axes_t axes = {.points = 1};
  int64_t extents[KILN_MAX_LOOPS], weight = kiln_max(tile_count, 1);
  kiln_stage_tile_extents(stage, weight, extents);
  for (size_t i = 0; i < stage->loops.count; i++) {
    const kiln_loop_t *loop = &stage->loops.items[i];
    int64_t parts = loop->extent / extents[i];
    weight /= parts;
    if (!(loops & kiln_variable_bit(loop->number))) continue;
    axes.items[axes.count++] = (kiln_gpu_axis_t){loop->number, extents[i], parts, weight};
    axes.points *= extents[i];
    axes.variables |= kiln_variable_bit(loop->number);
  }
  return axes;
}

bool kiln_gpu_runs_along(const kiln_index_t *index, int number) {
  int64_t stride;
  return kiln_index_stride(index, number, &stride) && llabs(stride) == 1;
}

bool kiln_gpu_is_vector(const kiln_index_t *index, int number, int64_t width) {
  int64_t stride;
  if (!kiln_index_stride(index, number, &stride) || stride != 1 || index->offset % width) {
    return false;
  }
  for (size_t i = 0; i < index->term_count; i++) {
    const kiln_term_t *term = &index->terms[i];
    bool is_own = term->atom->kind == KILN_ATOM_VARIABLE && term->atom->number == number;
    if (!is_own && term->coefficient % width) return false;
  }
  return true;
}

int kiln_gpu_count_along(const kiln_stage_t *stage, int number, bool of_stores) {
  int count = 0;
  for (size_t i = 0; of_stores && i < stage->stores.count; i++) {
    count += kiln_gpu_runs_along(stage->stores.items[i].index, number);
  }
  for (size_t i = 0; !of_stores && i < stage->exprs.count; i++) {
    const kiln_expr_t *expr = stage->exprs.items[i];
    count += expr->kind == KILN_EXPR_LOAD && kiln_gpu_runs_along(expr->index, number);
  }
  return count;
}

void kiln_gpu_order_axes(const kiln_stage_t *stage, kiln_gpu_axes_t *axes) {
  enum { SECTOR_ELEMENTS = 8 };
  // A reduction loads many times for each store.
  int load_weight = stage->carried.count ? 4 : 1;
  size_t best = axes->count;
  int64_t best_score = 0;
  for (size_t i = 0; i < axes->count; i++) {
    const kiln_gpu_axis_t *axis = &axes->items[i];
    int64_t score = kiln_min(axis->extent - 1, SECTOR_ELEMENTS) *
                    (load_weight * kiln_gpu_count_along(stage, axis->number, false) +
                     2 * kiln_gpu_count_along(stage, axis->number, true));
    if (score >= best_score) best = i, best_score = score;
  }
  for (size_t i = best; i + 1 < axes->count; i++) {
    kiln_gpu_axis_t moved = axes->items[i];
    axes->items[i] = axes->items[i + 1];
    axes->items[i + 1] = moved;
  }
}

static const char *digit(kiln_gpu_writer_t *w, const char *of, int64_t divisor, int64_t modulus,
                         int64_t total) {
  if (modulus == 1) return "0";
  const char *text = KILN_GPU_FORMAT(w, "(u%s)(%s)", w->index_type + 1, of);
  if (divisor > 1) text = KILN_GPU_FORMAT(w, "%s / %" PRId64, text, divisor);
  return divisor * modulus < total ? KILN_GPU_FORMAT(w, "%s %% %" PRId64, text, modulus) : text;
}

void kiln_gpu_define_axes(kiln_gpu_writer_t *w, const kiln_gpu_axes_t *axes, const char *flat) {
  int64_t weight = axes->points;
  for (const kiln_gpu_axis_t *axis = axes->items; axis < axes->items + axes->count; axis++) {
    weight /= axis->extent;
    const char *value = digit(w, flat, weight, axis->extent, axes->points);
    if (axis->parts > 1) {
      const char *part = digit(w, "GROUP_ID", axis->weight, axis->parts, w->tile_count);
      value = KILN_GPU_FORMAT(w, "%s * %" PRId64 " + %s", part, axis->extent, value);
    }
    kiln_gpu_line(w, "const %s i%d = %s;", w->index_type, axis->number, value);
  }
}

void kiln_gpu_open_groups(kiln_gpu_writer_t *w, int64_t count) {
  if (w->tile_count && count > 1) {
    kiln_gpu_open(w, "for (%s group = 0; group < %" PRId64 "; group++)", w->index_type, count);
    return;
  }
  if (count > INT32_MAX) {
    kiln_arena_fail(w->arena, KILN_UNIMPLEMENTED,
                    "a kernel needs %" PRId64 " groups of threads, and a GPU takes 2^31", count);
  }
  if (!w->tile_count) w->launch.groups = count;
  kiln_gpu_open(w, "%s", "");
  kiln_gpu_line(w, "const %s group = %s;", w->index_type, w->tile_count ? "0" : "GROUP_ID");
}

const char **kiln_gpu_begin_sums(kiln_gpu_writer_t *w, const kiln_stage_t *stage) {
  const char **sums = KILN_NEW(w->arena, const char *, stage->carried.count);
  for (size_t i = 0; i < stage->carried.count; i++) {
    const kiln_expr_t *initial = stage->carried.items[i].initial;
    const char *value = kiln_gpu_value(w, initial);
    sums[i] = kiln_gpu_new_name(w, "sum");
    kiln_gpu_line(w, "%s %s = %s;", kiln_gpu_register_type(initial->dtype), sums[i], value);
  }
  return sums;
}

void kiln_gpu_add_term(kiln_gpu_writer_t *w, const kiln_stage_t *stage, const char *const *sums) {
  const kiln_carried_t *carried = stage->carried.items;
  size_t count = stage->carried.count;
  for (size_t i = 0; i < count; i++) {
    const char *old = kiln_gpu_new_name(w, "old");
    kiln_gpu_line(w, "const %s %s = %s;", kiln_gpu_register_type(carried[i].current->dtype), old,
                  sums[i]);
    kiln_gpu_bind(w, carried[i].current, old);
  }
  for (size_t i = 0; i < count; i++) {
    kiln_gpu_line(w, "%s = %s;", sums[i], kiln_gpu_value(w, carried[i].next));
  }
}

void kiln_gpu_store_totals(kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                           const char *const *sums) {
  for (size_t i = 0; i < stage->carried.count; i++) {
    kiln_gpu_bind(w, stage->carried.items[i].total, sums[i]);
  }
  kiln_gpu_stores(w, stage, NULL);
}

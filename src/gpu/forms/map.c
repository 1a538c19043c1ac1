#include <inttypes.h>

#include "gpu/forms/forms.h"

enum {
  WIDTH = 4,                    // of a vector, in elements
  MIN_VECTOR_POINTS = 1 << 14,  // below which more threads do better than wider ones
  MAX_VECTOR_EXPRS = 100,       // above which memory is not what limits
};

static bool is_vector(const kiln_index_t *index, int number) {
  return kiln_gpu_is_vector(index, number, WIDTH);
}

static bool suits_vectors(const kiln_stage_t *stage, const kiln_gpu_axes_t *axes) {
  return axes->count == stage->loops.count && axes->points >= MIN_VECTOR_POINTS &&
         stage->exprs.count <= MAX_VECTOR_EXPRS &&
         axes->items[axes->count - 1].extent % WIDTH == 0 &&
         is_vector(stage->stores.items[0].index, kiln_gpu_fastest(axes));
}

// Declares a vector, and gives the text of its place in memory.
static const char *declare_vector(kiln_gpu_writer_t *w, const kiln_buffer_t *buffer,
                                  kiln_dtype_t dtype, const kiln_index_t *index,
                                  const char **out_place) {
  const char *type = kiln_gpu_memory_type(dtype), *name = kiln_gpu_new_name(w, "vector");
  kiln_gpu_declare_once(w, "typedef struct ALIGNED(%" PRId64 ") { %s at[%d]; } %sx%d;",
                        kiln_min(WIDTH * kiln_dtype_bytes(dtype), 16), type, WIDTH, type, WIDTH);
  const char *start = kiln_gpu_index(w, index);
  *out_place = KILN_GPU_FORMAT(w, "*(GLOBAL %sx%d *)(%s + (%s))", type, WIDTH,
                               kiln_gpu_pointer(w, buffer, dtype), start);
  kiln_gpu_line(w, "%sx%d %s;", type, WIDTH, name);
  return name;
}

static void write_vector_body(kiln_gpu_writer_t *w, const kiln_stage_t *stage, int number) {
  size_t load_count = stage->exprs.count, store_count = stage->stores.count;
  const char **loaded = KILN_NEW(w->arena, const char *, load_count), *place;
  for (size_t i = 0; i < load_count; i++) {
    const kiln_expr_t *load = stage->exprs.items[i];
    if (load->kind != KILN_EXPR_LOAD || !is_vector(load->index, number)) continue;
    if (kiln_load_may_stray(load)) continue;
    const char *name = declare_vector(w, load->buffer, load->dtype, load->index, &place);
    kiln_gpu_line(w, "%s = %s;", name, place);
    loaded[i] = kiln_gpu_loaded(w, load->dtype, KILN_GPU_FORMAT(w, "%s.at[lane]", name));
  }
  const char **targets = KILN_NEW(w->arena, const char *, store_count);
  const char **stores = KILN_NEW(w->arena, const char *, store_count);
  for (size_t i = 0; i < store_count; i++) {
    const kiln_store_t *store = &stage->stores.items[i];
    if (store->guard || !is_vector(store->index, number)) continue;
    const char *name = declare_vector(w, store->buffer, store->value->dtype, store->index, &place);
    targets[i] = KILN_GPU_FORMAT(w, "%s.at[lane]", name);
    stores[i] = KILN_GPU_FORMAT(w, "%s = %s;", place, name);
  }
  kiln_gpu_line(w, "const %s first = i%d;", w->index_type, number);
  kiln_gpu_open(w, "UNROLL for (s32 lane = 0; lane < %d; lane++)", WIDTH);
  kiln_gpu_line(w, "const %s i%d = first + lane;", w->index_type, number);
  for (size_t i = 0; i < load_count; i++) {
    if (loaded[i]) kiln_gpu_bind(w, stage->exprs.items[i], loaded[i]);
  }
  kiln_gpu_stores(w, stage, targets);
  kiln_gpu_close(w);
  for (size_t i = 0; i < store_count; i++) {
    if (stores[i]) kiln_gpu_line(w, "%s", stores[i]);
  }
}

static void write_serial_body(kiln_gpu_writer_t *w, const kiln_stage_t *stage,
                              kiln_variables_t parallel) {
  size_t depth = w->scopes.count;
  const char **sums = kiln_gpu_begin_sums(w, stage);
  kiln_gpu_axes_t serial = kiln_gpu_axes(stage, w->tile_count, ~parallel);
  for (size_t i = 0; i < serial.count; i++) {
    int n = serial.items[i].number;
    kiln_gpu_open(w, "for (%s i%d = 0; i%d < %" PRId64 "; i%d++)", w->index_type, n, n,
                  serial.items[i].extent, n);
  }
  if (stage->carried.count) {
    kiln_gpu_add_term(w, stage, sums);
    kiln_gpu_close_to(w, depth);
  }
  kiln_gpu_store_totals(w, stage, sums);
}

void kiln_gpu_write_map(kiln_gpu_writer_t *w, const kiln_stage_t *stage) {
  kiln_gpu_axes_t axes = kiln_gpu_axes(stage, w->tile_count, kiln_gpu_parallel_loops(stage));
  kiln_gpu_order_axes(stage, &axes);
  int64_t width = !w->tile_count && suits_vectors(stage, &axes) ? WIDTH : 1;
  int64_t step = width * w->launch.threads;
  kiln_gpu_open_groups(w, kiln_divide_up(axes.points, step));
  kiln_gpu_line(w, "const %s point = group * %" PRId64 " + %s;", w->index_type, step,
                w->launch.threads == 1 ? "0" : KILN_GPU_FORMAT(w, "thread * %" PRId64, width));
  if (axes.points % step) kiln_gpu_open(w, "if (point < %" PRId64 ")", axes.points);
  kiln_gpu_define_axes(w, &axes, "point");
  if (width > 1) {
    write_vector_body(w, stage, kiln_gpu_fastest(&axes));
  } else {
    write_serial_body(w, stage, axes.variables);
  }
}

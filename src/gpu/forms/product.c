// The threads of a group form a square, and each holds a small tile of sums. In every round they
// fetch the next slice of the depth into registers while they multiply the one in shared memory.
#include <inttypes.h>

#include "gpu/forms/contraction.h"
#include "gpu/forms/forms.h"

enum {
  SIDE = 16,   // of the square of threads
  SLICE = 16,  // of the depth
  RUN = 4,     // a thread's lines are neighbours in runs of this many, which it reads as a vector
  MIN_EXTENT = 8,
  MIN_AREA = 256,
  ENOUGH_GROUPS = 200,  // for a large GPU
};

typedef struct product_t {
  kiln_gpu_writer_t *w;
  const kiln_stage_t *stage;
  kiln_gpu_contraction_t c;
  int64_t held[2];  // the lines of each side that one thread has
  const char *type;
} product_t;

bool kiln_gpu_suits_product(const kiln_stage_t *stage) {
  kiln_gpu_contraction_t c;
  if (!kiln_gpu_find_contraction(stage, &c)) return false;
  int64_t m = c.sides[0].lines.points, n = c.sides[1].lines.points;
  return kiln_min(kiln_min(m, n), c.depth.points) >= MIN_EXTENT && m * n >= MIN_AREA;
}

static int64_t tiles_of(const product_t *p, int side) {
  return kiln_divide_up(p->c.sides[side].lines.points, SIDE * p->held[side]);
}

// The largest tile that wastes little at the edges, and leaves groups for the whole device.
static void choose_tile(product_t *p) {
  bool is_wide = kiln_dtype_bytes(p->stage->carried.items[0].total->dtype) == 8;
  for (int side = 0; side < 2; side++) {
    p->held[side] = is_wide ? 4 : 8;
    while (p->held[side] > 1 &&
           3 * tiles_of(p, side) * SIDE * p->held[side] > 4 * p->c.sides[side].lines.points) {
      p->held[side] /= 2;
    }
  }
  while (p->held[0] * p->held[1] > 4 &&
         p->c.batch.points * tiles_of(p, 0) * tiles_of(p, 1) < ENOUGH_GROUPS) {
    p->held[p->held[1] > p->held[0]] /= 2;
  }
}

// The place in the group's tile of the thread's line number `line`.
static const char *held_line(const product_t *p, int side, const char *line) {
  int64_t run = kiln_min(p->held[side], RUN);
  return KILN_GPU_FORMAT(
      p->w, "%s / %" PRId64 " * %" PRId64 " + thread %c %d * %" PRId64 " + %s %% %" PRId64, line,
      run, SIDE * run, side ? '%' : '/', SIDE, run, line, run);
}

// Opens a scope for each element of a side's slice that the thread fetches, at `line` and `step`.
static void open_fetches(const product_t *p, int side) {
  kiln_gpu_open(p->w, "UNROLL for (s32 turn = 0; turn < %" PRId64 "; turn++)", p->held[side]);
  bool along_depth = p->c.sides[side].lies_along_depth;
  int64_t divisor = along_depth ? SLICE : SIDE * p->held[side];
  kiln_gpu_line(p->w, "const s32 item = turn * %d + thread;", SIDE * SIDE);
  kiln_gpu_line(p->w, "const s32 %s = item %% %" PRId64 ", %s = item / %" PRId64 ";",
                along_depth ? "step" : "line", divisor, along_depth ? "line" : "step", divisor);
}

static void fetch(const product_t *p, int side) {
  kiln_gpu_writer_t *w = p->w;
  const kiln_gpu_side_t *operand = &p->c.sides[side];
  size_t depth = w->scopes.count;
  open_fetches(p, side);
  kiln_gpu_line(w, "fetched%d[turn] = 0;", side);
  kiln_gpu_open(w, "if (first%d + line < %" PRId64 " && start + step < %" PRId64 ")", side,
                operand->lines.points, p->c.depth.points);
  kiln_gpu_define_axes(w, &operand->lines, KILN_GPU_FORMAT(w, "first%d + line", side));
  kiln_gpu_define_axes(w, &p->c.depth, "start + step");
  kiln_gpu_line(w, "fetched%d[turn] = %s;", side, kiln_gpu_value(w, operand->element));
  kiln_gpu_close_to(w, depth);
}

static void open_sums(const product_t *p) {
  kiln_gpu_open(p->w, "UNROLL for (s32 row = 0; row < %" PRId64 "; row++)", p->held[0]);
  kiln_gpu_open(p->w, "UNROLL for (s32 column = 0; column < %" PRId64 "; column++)", p->held[1]);
}

static void multiply(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  size_t depth = w->scopes.count;
  kiln_gpu_open(w, "if (start)");
  kiln_gpu_open(w, "UNROLL for (s32 step = 0; step < %d; step++)", SLICE);
  for (int side = 0; side < 2; side++) {
    kiln_gpu_line(w, "%s factors%d[%" PRId64 "];", p->type, side, p->held[side]);
    kiln_gpu_open(w, "UNROLL for (s32 line = 0; line < %" PRId64 "; line++)", p->held[side]);
    kiln_gpu_line(w, "factors%d[line] = slice%d[step][%s];", side, side,
                  held_line(p, side, "line"));
    kiln_gpu_close(w);
  }
  open_sums(p);
  kiln_gpu_bind(w, p->c.sides[0].element, "factors0[row]");
  kiln_gpu_bind(w, p->c.sides[1].element, "factors1[column]");
  kiln_gpu_add_term(w, p->stage, (const char *[]){"sums[row][column]"});
  kiln_gpu_close_to(w, depth);
}

static void declare(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  int64_t across = tiles_of(p, 1), tiles = tiles_of(p, 0) * across;
  kiln_gpu_open_groups(w, p->c.batch.points * tiles);
  kiln_gpu_define_axes(w, &p->c.batch, KILN_GPU_FORMAT(w, "group / %" PRId64, tiles));
  for (int side = 0; side < 2; side++) {
    int64_t lines = SIDE * p->held[side];
    kiln_gpu_line(w, "const %s first%d = group %% %" PRId64 " / %" PRId64 " * %" PRId64 ";",
                  w->index_type, side, side ? across : tiles, side ? 1 : across, lines);
    // The padding spreads the steps of a line over the banks.
    kiln_gpu_declare_once(w, "SHARED %s slice%d[%d][%" PRId64 "] ALIGNED(16);", p->type, side,
                          SLICE, lines + RUN);
    kiln_gpu_line(w, "%s fetched%d[%" PRId64 "];", p->type, side, p->held[side]);
  }
  kiln_gpu_line(w, "%s sums[%" PRId64 "][%" PRId64 "];", p->type, p->held[0], p->held[1]);
  size_t depth = w->scopes.count;
  open_sums(p);
  kiln_gpu_line(w, "sums[row][column] = %s;",
                kiln_gpu_value(w, p->stage->carried.items[0].initial));
  kiln_gpu_close_to(w, depth);
}

static void store(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  open_sums(p);
  for (int side = 0; side < 2; side++) {
    kiln_gpu_line(w, "const %s line%d = first%d + %s;", w->index_type, side, side,
                  held_line(p, side, side ? "column" : "row"));
  }
  kiln_gpu_store_sum(w, p->stage, &p->c, "sums[row][column]");
}

void kiln_gpu_write_product(kiln_gpu_writer_t *w, const kiln_stage_t *stage) {
  product_t p = {.w = w, .stage = stage};
  KILN_CHECK(w->arena, kiln_gpu_find_contraction(stage, &p.c) && w->launch.threads == SIDE * SIDE);
  p.type = kiln_gpu_register_type(stage->carried.items[0].total->dtype);
  choose_tile(&p);
  declare(&p);
  kiln_gpu_open(w, "for (%s start = 0; start < %" PRId64 "; start += %d)", w->index_type,
                p.c.depth.points + SLICE, SLICE);
  for (int side = 0; side < 2; side++) fetch(&p, side);
  multiply(&p);
  kiln_gpu_barrier(w);
  for (int side = 0; side < 2; side++) {
    open_fetches(&p, side);
    kiln_gpu_line(w, "slice%d[step][line] = fetched%d[turn];", side, side);
    kiln_gpu_close(w);
  }
  kiln_gpu_barrier(w);
  kiln_gpu_close(w);
  store(&p);
}

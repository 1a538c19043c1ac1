// Slices of the depth pass through a ring in shared memory, so that the copies of later ones
// overlap the work on this one. Each warp holds a block of sums, in the layout that `mma` has: of
// every 16 rows by 8 columns, lane l has rows l / 4 and l / 4 + 8, at columns l % 4 * 2 and the
// next.
//
// Without tensor cores, plain loops do a warp's step, and all else is the same.
#include <inttypes.h>

#include "gpu/forms/forms.h"
#include "gpu/forms/tensor_plan.h"

enum {
  WARP = 32,
  FRAGMENT_LINES = 16,
  FRAGMENT_BYTES = 32,  // of the depth
  MAX_BAND = 8,         // of rows of tiles that run together, and so share the cache
};

typedef struct product_t {
  kiln_gpu_writer_t *w;
  const kiln_stage_t *stage;
  kiln_gpu_tensor_plan_t plan;
  int element_bytes, slice;  // the second is in elements
  const char *type;          // of an element in shared memory
} product_t;

static int fragments_of(const product_t *p, int side) {
  return p->plan.lines[side] / p->plan.warps[side] / FRAGMENT_LINES;
}

// An element of the slice number `ring`. The chunks of each row change places, so that the rows
// that a warp reads together lie in different banks.
static const char *place(const product_t *p, int side, const char *line, const char *step) {
  int width = KILN_GPU_CHUNK_BYTES / p->element_bytes;
  if (p->plan.c.sides[side].lies_along_depth) {
    return KILN_GPU_FORMAT(p->w, "ring%d[ring][%s][(%s) ^ (((%s) >> 1 & 3) * %d)]", side, line,
                           step, line, width);
  }
  return KILN_GPU_FORMAT(p->w, "ring%d[ring][%s][(%s) ^ (((%s) & %d) * 8)]", side, step, line, step,
                         width - 1);
}

static void declare(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  const kiln_gpu_tensor_plan_t *plan = &p->plan;
  int64_t down = kiln_divide_up(plan->c.sides[0].lines.points, plan->lines[0]);
  int64_t across = kiln_divide_up(plan->c.sides[1].lines.points, plan->lines[1]);
  int64_t band = kiln_gcd(down, MAX_BAND);
  w->launch.threads = (int64_t)WARP * plan->warps[0] * plan->warps[1];
  kiln_gpu_open_groups(w, plan->c.batch.points * down * across);
  kiln_gpu_define_axes(w, &plan->c.batch, KILN_GPU_FORMAT(w, "group / %" PRId64, down * across));
  kiln_gpu_line(w,
                "const %s first0 = (group / %" PRId64 " %% %" PRId64 " * %" PRId64
                " + group %% %" PRId64 ") * %d;",
                w->index_type, band * across, down / band, band, band, plan->lines[0]);
  kiln_gpu_line(w, "const %s first1 = group / %" PRId64 " %% %" PRId64 " * %d;", w->index_type,
                band, across, plan->lines[1]);
  kiln_gpu_line(w, "const s32 lane = thread & %d, warp = thread >> 5;", WARP - 1);
  for (int side = 0; side < 2; side++) {
    bool along_depth = plan->c.sides[side].lies_along_depth;
    kiln_gpu_declare_once(w, "SHARED %s ring%d[%d][%d][%d] ALIGNED(128);", p->type, side,
                          plan->stages, along_depth ? plan->lines[side] : p->slice,
                          along_depth ? p->slice : plan->lines[side]);
    kiln_gpu_line(w, "const s32 own%d = warp %c %d * %d;", side, side ? '%' : '/', plan->warps[1],
                  plan->lines[side] / plan->warps[side]);
  }
  kiln_gpu_line(w, "f32 sums[%d][%d][4];", fragments_of(p, 0), 2 * fragments_of(p, 1));
}

static void open_blocks(const product_t *p) {
  kiln_gpu_open(p->w, "UNROLL for (s32 row = 0; row < %d; row++)", fragments_of(p, 0));
  kiln_gpu_open(p->w, "UNROLL for (s32 column = 0; column < %d; column++)", 2 * fragments_of(p, 1));
}

// A scope for each of the thread's sums, whose place in the tile is at0 and at1.
static void open_sums(const product_t *p) {
  open_blocks(p);
  kiln_gpu_open(p->w, "UNROLL for (s32 part = 0; part < 4; part++)");
  kiln_gpu_line(p->w, "const s32 at0 = own0 + row * 16 + lane / 4 + part / 2 * 8;");
  kiln_gpu_line(p->w, "const s32 at1 = own1 + column * 8 + lane %% 4 * 2 + part %% 2;");
}

static void copy_chunk(const product_t *p, int side, int width) {
  kiln_gpu_writer_t *w = p->w;
  const kiln_expr_t *load = p->plan.loads[side];
  const char *from = KILN_GPU_FORMAT(w, "%s + (%s)", kiln_gpu_pointer(w, load->buffer, load->dtype),
                                     kiln_gpu_index(w, load->index));
  const char *to = place(p, side, "line", "step");
  kiln_gpu_line(w, "#ifdef TENSOR_CORES");
  kiln_gpu_line(w, "start_copy(&%s, %s, is_inside);", to, from);
  kiln_gpu_line(w, "#else");
  kiln_gpu_line(w,
                "for (s32 i = 0; i < %d; i++) (&%s)[i] = is_inside ? ((GLOBAL %s *)(%s))[i] : 0;",
                width, to, p->type, from);
  kiln_gpu_line(w, "#endif");
}

static void compute_element(const product_t *p, int side) {
  const char *value = kiln_gpu_value(p->w, p->plan.c.sides[side].element);
  kiln_gpu_line(p->w, "%s = is_inside ? %s(%s)%s : 0;", place(p, side, "line", "step"),
                p->plan.dtype == KILN_F16 ? "to_half" : "BITS_f32", value,
                p->plan.dtype == KILN_BF16 ? " >> 16" : "");
}

// What lies outside the operand is read at its start, and replaced by zeros.
static void fetch(const product_t *p, int side) {
  kiln_gpu_writer_t *w = p->w;
  const kiln_gpu_side_t *operand = &p->plan.c.sides[side];
  bool along_depth = operand->lies_along_depth;
  int width = p->plan.loads[side] ? KILN_GPU_CHUNK_BYTES / p->element_bytes : 1;
  int row = along_depth ? p->slice : p->plan.lines[side], step = (int)w->launch.threads * width;
  kiln_gpu_open(w, "%sfor (s32 turn = 0; turn < %d; turn++)", width > 1 ? "UNROLL " : "ROLLED ",
                p->plan.lines[side] * p->slice / step);
  kiln_gpu_line(w, "const u32 item = turn * %d + thread * %d;", step, width);
  kiln_gpu_line(w, "const s32 %s = item %% %d, %s = item / %d;", along_depth ? "step" : "line", row,
                along_depth ? "line" : "step", row);
  kiln_gpu_line(w,
                "const bool is_inside = (%d || first%d + line < %" PRId64
                ") && (%d || start + step < %" PRId64 ");",
                operand->lines.points % p->plan.lines[side] == 0, side, operand->lines.points,
                p->plan.c.depth.points % p->slice == 0, p->plan.c.depth.points);
  kiln_gpu_define_axes(w, &operand->lines,
                       KILN_GPU_FORMAT(w, "is_inside ? first%d + line : 0", side));
  kiln_gpu_define_axes(w, &p->plan.c.depth, "is_inside ? start + step : 0");
  if (width > 1) {
    copy_chunk(p, side, width);
  } else {
    compute_element(p, side);
  }
  kiln_gpu_close(w);
}

// A fragment's four registers hold its first 8 lines and then the others, for each half of its
// depth. `ldmatrix` takes the address of a row of each from 8 lanes, and transposes only 16 bits.
static void load_fragments(const product_t *p, int side) {
  kiln_gpu_writer_t *w = p->w;
  int half = FRAGMENT_BYTES / 2 / p->element_bytes;
  kiln_gpu_line(w, "u32 fragments%d[%d][4];", side, fragments_of(p, side));
  kiln_gpu_open(w, "UNROLL for (s32 i = 0; i < %d; i++)", fragments_of(p, side));
  kiln_gpu_line(w, "const s32 line = own%d + i * 16;", side);
  if (p->plan.c.sides[side].lies_along_depth) {
    kiln_gpu_line(
        w, "LOAD_FRAGMENT(\"\", fragments%d[i], &%s);", side,
        place(p, side, "line + lane % 16", KILN_GPU_FORMAT(w, "step + lane / 16 * %d", half)));
  } else if (p->element_bytes == 2) {
    kiln_gpu_line(w, "LOAD_FRAGMENT(\".trans\", fragments%d[i], &%s);", side,
                  place(p, side, "line + (lane & 8)", "step + lane / 16 * 8 + lane % 8"));
  } else {
    kiln_gpu_line(w, "UNROLL for (s32 j = 0; j < 4; j++) fragments%d[i][j] = %s;", side,
                  place(p, side, "line + j % 2 * 8 + lane / 4", "step + j / 2 * 4 + lane % 4"));
  }
  if (p->element_bytes == 4) {
    kiln_gpu_line(w, "UNROLL for (s32 j = 0; j < 4; j++) ROUND_TO_TF32(fragments%d[i][j]);", side);
  }
  kiln_gpu_close(w);
}

static const char *widened(const product_t *p, int side) {
  const char *code = place(p, side, side ? "at1" : "at0", "step");
  if (p->plan.dtype == KILN_F16) return KILN_GPU_FORMAT(p->w, "from_half(%s)", code);
  return KILN_GPU_FORMAT(p->w, "F32((u32)%s << %d)", code, 32 - 8 * p->element_bytes);
}

static void multiply(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  size_t depth = w->scopes.count;
  int steps = FRAGMENT_BYTES / p->element_bytes;
  kiln_gpu_line(w, "#ifdef TENSOR_CORES");
  kiln_gpu_open(w, "UNROLL for (s32 step = 0; step < %d; step += %d)", p->slice, steps);
  for (int side = 0; side < 2; side++) load_fragments(p, side);
  open_blocks(p);
  kiln_gpu_line(w,
                "MULTIPLY(\"m16n8k%d\", \"%s\", sums[row][column], fragments0[row], "
                "fragments1[column / 2][column %% 2], fragments1[column / 2][column %% 2 + 2]);",
                steps, p->plan.dtype == KILN_F32 ? "tf32" : kiln_dtype_name(p->plan.dtype));
  kiln_gpu_close_to(w, depth);
  kiln_gpu_line(w, "#else");
  kiln_gpu_open(w, "ROLLED for (s32 step = 0; step < %d; step++)", p->slice);
  open_sums(p);
  for (int side = 0; side < 2; side++)
    kiln_gpu_bind(w, p->plan.c.sides[side].element, widened(p, side));
  kiln_gpu_add_term(w, p->stage, (const char *[]){"sums[row][column][part]"});
  kiln_gpu_close_to(w, depth);
  kiln_gpu_line(w, "#endif");
}

// After the barrier, this slice has arrived for all, and all are done with the one before it, whose
// place the new copies take.
static void write_pipeline(const product_t *p) {
  kiln_gpu_writer_t *w = p->w;
  int stages = p->plan.stages;
  int64_t slices = kiln_divide_up(p->plan.c.depth.points, p->slice);
  kiln_gpu_open(w, "ROLLED for (%s next = 0; next < %" PRId64 "; next++)", w->index_type,
                slices + stages - 1);
  kiln_gpu_line(w, "AWAIT_COPIES(%d);", stages - 2);
  kiln_gpu_barrier(w);
  kiln_gpu_open(w, "if (next < %" PRId64 ")", slices);
  kiln_gpu_line(w, "const %s start = next * %d, ring = next %% %d;", w->index_type, p->slice,
                stages);
  for (int side = 0; side < 2; side++) fetch(p, side);
  kiln_gpu_close(w);
  kiln_gpu_line(w, "END_COPIES();");
  kiln_gpu_open(w, "if (next >= %d)", stages - 1);
  kiln_gpu_line(w, "const s32 ring = (next + 1) %% %d;", stages);
  multiply(p);
  kiln_gpu_close(w);
  kiln_gpu_close(w);
}

bool kiln_gpu_write_tensor_product(kiln_gpu_writer_t *w, const kiln_stage_t *stage) {
  product_t p = {.w = w, .stage = stage};
  if (!kiln_gpu_plan_tensor_product(w, stage, &p.plan)) return false;
  p.element_bytes = kiln_dtype_bytes(p.plan.dtype);
  p.slice = KILN_GPU_SLICE_BYTES / p.element_bytes;
  p.type = p.element_bytes == 2 ? "u16" : "u32";
  declare(&p);
  size_t depth = w->scopes.count;
  open_sums(&p);
  kiln_gpu_line(w, "sums[row][column][part] = %s;",
                kiln_gpu_value(w, stage->carried.items[0].initial));
  kiln_gpu_close_to(w, depth);
  write_pipeline(&p);
  open_sums(&p);
  kiln_gpu_line(w, "const %s line0 = first0 + at0, line1 = first1 + at1;", w->index_type);
  kiln_gpu_store_sum(w, stage, &p.plan.c, "sums[row][column][part]");
  return true;
}

// Generates the functions that a convolution's plan needs, and calls its driver.
#include "lower/conv/conv.h"

#include "lower/conv/emit.h"
#include "routines/conv/windows.h"

typedef struct lowering_t {
  const kiln_convolution_t *p;
  const kiln_conv_blocks_t *blocks;
  const kiln_winograd_t *w;
  const kiln_fused_t *fused;
  kiln_conv_emitter_t e;
} lowering_t;

// The partial tiles that blocks of `step` rows end in, when they cover `total`.
static uint32_t heights_of(int64_t total, int64_t step, int64_t tile_rows) {
  return (total >= step ? 1U << step % tile_rows : 0) | 1U << total % step % tile_rows;
}

// Along each axis, the first phase has the most outputs and the last the fewest.
static uint32_t phase_heights(const kiln_convolution_t *p, int64_t tile_rows) {
  kiln_phase_t ends[] = {kiln_phase_at(p, 0), kiln_phase_at(p, kiln_conv_phases(p) - 1)};
  uint32_t heights = 0;
  for (int corner = 0; corner < 1 << KILN_CONV_AXES; corner++) {
    int64_t pixels = p->batch;
    for (int d = 0; d < KILN_CONV_AXES; d++) pixels *= ends[corner >> d & 1].axes[d].count;
    heights |= 1U << pixels % tile_rows;
  }
  return heights;
}

static void set_depths(kiln_conv_product_t *product, int64_t total, int64_t step) {
  product->has_one_depth = total <= step || total % step == 0;
  int64_t both = total | step;
  product->depth_unit = product->has_one_depth ? kiln_min(total, step) : both & -both;
}

static void emit_multiply(const lowering_t *l) {
  const kiln_convolution_t *p = l->p;
  const kiln_conv_blocks_t *b = l->blocks;
  if (b->form == KILN_CONV_DEPTHWISE) {
    kiln_conv_emit_depthwise(&l->e, b);
    return;
  }
  kiln_conv_product_t product = {
      .is_gradient = p->is_weight_gradient,
      .has_one_segment = p->is_weight_gradient,
      .tile_rows = b->tile_rows,
      .tile_columns = b->tile_columns,
      .panel_stride = b->panel_stride,
      .rhs_row_stride = b->panel_stride ? b->tile_columns : kiln_conv_width(p),
      .target_row_stride = kiln_conv_width(p),
      .depth_unit = 1,
      .may_add = true,
      .prefetches_target = true,
      .ahead = b->ahead};
  int64_t run = b->form == KILN_CONV_DIRECT ? 1 : b->run;
  int64_t segment = run * p->channels, step = run * b->block_channels;
  if (p->is_weight_gradient) {
    product.last_heights = heights_of(segment, step, b->tile_rows);
  } else {
    product.last_heights = phase_heights(p, b->tile_rows);
    product.may_add = step < segment || b->block_segments * b->run < kiln_conv_taps(p);
    set_depths(&product, segment, step);
  }
  static void (*const emitters[])(const kiln_conv_emitter_t *, const kiln_conv_product_t *) = {
      [KILN_CONV_IMPLICIT] = kiln_conv_emit_product,
      [KILN_CONV_INNER] = kiln_conv_emit_inner,
      [KILN_CONV_DIRECT] = kiln_conv_emit_direct};
  emitters[b->form](&l->e, &product);
}

static void emit_filter_packing(const lowering_t *l, int64_t tile_columns, int64_t panel_stride) {
  kiln_conv_emit_packing(
      &l->e, &(kiln_conv_packing_t){l->p->channels, l->p->channel_stride, l->p->filter_stride,
                                    tile_columns, panel_stride});
}

static void emit_pack(const lowering_t *l) {
  const kiln_conv_blocks_t *b = l->blocks;
  if (l->p->is_weight_gradient) {
    kiln_conv_emit_packing(&l->e, &(kiln_conv_packing_t){1, kiln_conv_width(l->p), 1,
                                                         b->tile_columns, b->panel_stride});
  } else {
    emit_filter_packing(l, b->tile_columns, b->panel_stride);
  }
}

static void emit_sum(const lowering_t *l) { kiln_conv_emit_sum(&l->e, l->blocks->slices); }

static void emit_finish(const lowering_t *l) { kiln_conv_emit_finish(&l->e, l->fused); }

static void emit_winograd_multiply(const lowering_t *l) {
  const kiln_convolution_t *p = l->p;
  const kiln_winograd_t *w = l->w;
  int64_t tiles = kiln_winograd_tiles(p, w->side);
  kiln_conv_product_t product = {.is_gradient = p->is_weight_gradient,
                                 .tile_rows = w->tile_rows,
                                 .tile_columns = w->tile_columns,
                                 .panel_stride = w->panel_stride,
                                 .rhs_row_stride = w->tile_columns,
                                 .ahead = w->ahead,
                                 .target_row_stride = w->block_columns,
                                 .has_one_segment = true};
  if (p->is_weight_gradient) {
    product.last_heights = heights_of(p->channels, w->block_channels, w->tile_rows);
    set_depths(&product, tiles, w->block_tiles);
  } else {
    product.last_heights = heights_of(tiles, w->block_tiles, w->tile_rows);
    product.may_add = w->block_channels < p->channels;
    set_depths(&product, p->channels, w->block_channels);
  }
  kiln_conv_emit_product(&l->e, &product);
}

static void emit_winograd_pack(const lowering_t *l) {
  emit_filter_packing(l, l->w->tile_columns, l->w->packed_stride);
}

static void emit_lhs_transform(const lowering_t *l) {
  kiln_conv_emit_transform(&l->e, &(kiln_conv_transform_t){.side = l->w->side,
                                                           .role = KILN_WINOGRAD_INPUT,
                                                           .total_columns = l->p->channels,
                                                           .plane_stride = l->w->a_plane,
                                                           .row_stride = l->w->block_channels});
}

static void emit_rhs_transform(const lowering_t *l) {
  bool is_gradient = l->p->is_weight_gradient;
  kiln_conv_transform_t transform = {
      .side = l->w->side,
      .role = is_gradient ? KILN_WINOGRAD_OUTPUT : KILN_WINOGRAD_FILTER,
      .total_columns = is_gradient ? l->p->filters : l->p->channels * l->w->tile_columns,
      .plane_stride = l->w->b_plane,
      .row_stride = l->w->tile_columns};
  kiln_conv_emit_transform(&l->e, &transform);
}

static void emit_result_transform(const lowering_t *l) {
  bool is_gradient = l->p->is_weight_gradient;
  kiln_conv_transform_t transform = {
      .side = l->w->side,
      .role = is_gradient ? KILN_WINOGRAD_FILTER : KILN_WINOGRAD_OUTPUT,
      .is_result = true,
      .may_add = is_gradient && l->w->block_tiles < kiln_winograd_tiles(l->p, l->w->side),
      .total_columns = l->p->filters,
      .plane_stride = l->w->c_plane,
      .row_stride = l->w->block_columns};
  kiln_conv_emit_transform(&l->e, &transform);
}

static bool is_needed(const lowering_t *l, int role) {
  if (role == KILN_CONV_PACK) return l->blocks->panel_stride;
  if (role == KILN_CONV_FINISH) return l->fused->epilogue;
  if (role == KILN_CONV_SUM) return l->blocks->slices > 1;
  if (role == KILN_CONV_WINOGRAD_PACK && l->p->is_weight_gradient) return false;
  return role == KILN_CONV_MULTIPLY || l->w->side;
}

void kiln_lower_convolution(kiln_caller_t *caller, const kiln_node_t *node,
                            const kiln_fused_t *fused, const kiln_ssa_t *pointers) {
  static const struct {
    const char *name;
    void (*emit)(const lowering_t *);
  } roles[] = {
      [KILN_CONV_MULTIPLY] = {"conv", emit_multiply},
      [KILN_CONV_PACK] = {"conv_pack", emit_pack},
      [KILN_CONV_SUM] = {"conv_sum", emit_sum},
      [KILN_CONV_FINISH] = {"conv_finish", emit_finish},
      [KILN_CONV_WINOGRAD_MULTIPLY] = {"winograd", emit_winograd_multiply},
      [KILN_CONV_WINOGRAD_PACK] = {"winograd_pack", emit_winograd_pack},
      [KILN_CONV_TRANSFORM_LHS] = {"winograd_lhs", emit_lhs_transform},
      [KILN_CONV_TRANSFORM_RHS] = {"winograd_rhs", emit_rhs_transform},
      [KILN_CONV_TRANSFORM_RESULT] = {"winograd_result", emit_result_transform},
  };
  kiln_convolution_t problem = kiln_convolution_of(node);
  kiln_conv_plan_t plan;
  kiln_conv_plan(&problem, kiln_node_int(node, KILN_ATTR_PRECISION) != KILN_PRECISION_HIGHEST,
                 kiln_ssa_module_of(caller->b)->target, caller->options, &plan);
  lowering_t l = {
      &problem, &plan.conv.blocks, &plan.conv.winograd, fused, {NULL, &problem, plan.vector}};
  kiln_ssa_t buffers[KILN_CONV_BUFFER_COUNT] = {pointers[0], pointers[1], pointers[2], pointers[3]};
  for (int role = KILN_CONV_MULTIPLY; role < KILN_CONV_BUFFER_COUNT; role++) {
    buffers[role] = kiln_ssa_i64(caller->b, 0);
    if (!is_needed(&l, role)) continue;
    l.e.ssa = kiln_begin_callee(caller, roles[role].name);
    roles[role].emit(&l);
    buffers[role] = kiln_ssa_function(caller->b, kiln_ssa_end_function(l.e.ssa));
  }
  kiln_call_routine(caller, KILN_ROUTINE_CONVOLUTION, (kiln_bytes_t){sizeof plan.conv, &plan.conv},
                    KILN_CONV_BUFFER_COUNT, buffers);
}

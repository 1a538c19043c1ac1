// The arithmetic and the bytes of a section.
#include <math.h>

#include "base/table.h"
#include "kernel/convolution.h"
#include "kernel/elements.h"
#include "profile/cataloguer.h"

// What a function such as exp counts as: about the length of its polynomial and its range
// reduction.
enum { MATH_FLOPS = 20 };

static void add_flops(kiln_effort_t *effort, kiln_dtype_t dtype, double flops) {
  effort->flops += flops;
  effort->f32_flops += kiln_dtype_bytes(kiln_dtype_part(dtype)) == 8 ? 2 * flops : flops;
}

// An expression is evaluated only in the loops on which it depends.
static double evaluations(const kiln_stage_t *stage, kiln_variables_t variables) {
  if (variables & kiln_variable_bit(KILN_EACH_MERGE)) return 0;
  double count = 1;
  for (size_t i = 0; i < stage->loops.count; i++) {
    const kiln_loop_t *loop = &stage->loops.items[i];
    kiln_variables_t causes = kiln_variable_bit(loop->number) | kiln_variable_bit(KILN_EACH_POINT);
    if (!loop->is_reducing) causes |= kiln_variable_bit(KILN_EACH_TOTAL);
    if (variables & causes) count *= (double)loop->extent;
  }
  return count;
}

static void add_stage_flops(void *effort, const kiln_stage_t *stage) {
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *expr = stage->exprs.items[i];
    if (expr->kind != KILN_EXPR_POINTWISE) continue;
    int each = kiln_op_is(expr->op, KILN_APPROXIMATE) ? MATH_FLOPS : 1 + (expr->op == KILN_OP_FMA);
    add_flops(effort, expr->dtype, each * evaluations(stage, expr->variables));
  }
}

static double fft_flops(const kiln_node_t *node) {
  int64_t type = kiln_node_int(node, KILN_ATTR_FFT_TYPE);
  const kiln_value_t *signal = type == KILN_IRFFT ? node->results : node->operands[0];
  double length = (double)kiln_ints_product(kiln_node_ints(node, KILN_ATTR_LENGTHS));
  return (type == KILN_FFT || type == KILN_IFFT ? 5 : 2.5) *
         (double)kiln_type_elements(signal->type) * log2(fmax(length, 1));
}

// The usual counts of the direct algorithms. Sorts, collectives and custom calls have none.
static double routine_flops(const kiln_node_t *node) {
  if (node->op == KILN_OP_FFT) return fft_flops(node);
  if (node->op == KILN_OP_CONVOLUTION) {
    kiln_convolution_t convolution = kiln_convolution_of(node);
    return 2 * kiln_conv_multiply_adds(&convolution);
  }
  double share = node->op == KILN_OP_SUBSTITUTE        ? 1
                 : node->op == KILN_OP_LU_FACTORS      ? 2.0 / 3
                 : node->op == KILN_OP_CHOLESKY_FACTOR ? 1.0 / 3
                                                       : 0;
  if (!share) return 0;
  const kiln_value_t *matrix = node->operands[0];
  return share * (double)kiln_type_elements(node->results->type) *
         (double)kiln_value_dim(matrix, kiln_value_rank(matrix) - 1);
}

// Narrow numbers that share a word take one instruction.
static void add_product_flops(kiln_effort_t *effort, const kiln_step_t *step) {
  const kiln_product_t *p = step->product;
  double sums = 2 * (double)kiln_gemm_batch_size(p) * (double)p->m * (double)p->n;
  add_flops(effort, p->dtype, sums * (double)p->k);
  effort->flops += sums * (double)(kiln_term_count(step->node) - p->k);
}

// What is read or written of one buffer's storage.
typedef struct traffic_t {
  const kiln_buffer_t *storage;
  double bytes[2];
} traffic_t;

typedef struct meter_t {
  kiln_arena_t *arena;
  kiln_table_t by_id;
  KILN_LIST(traffic_t *) list;
} meter_t;

static void touch(meter_t *m, const kiln_buffer_t *buffer, bool is_write, double bytes) {
  if (!buffer || buffer->home == KILN_IN_TILE || buffer->in_registers) return;
  traffic_t *traffic = kiln_table_find(&m->by_id, buffer->storage->id, NULL, NULL);
  if (!traffic) {
    traffic = KILN_COPY(m->arena, traffic_t, &(traffic_t){.storage = buffer->storage}, 1);
    kiln_table_insert(m->arena, &m->by_id, buffer->storage->id, traffic);
    KILN_PUSH(m->arena, &m->list, traffic);
  }
  traffic->bytes[is_write] = fmin(traffic->bytes[is_write] + bytes, (double)buffer->size_bytes);
}

static void touch_in_stage(void *state, const kiln_stage_t *stage) {
  meter_t *m = state;
  kiln_access_list_t accesses = {0};
  kiln_stage_accesses(m->arena, stage, &accesses);
  for (size_t i = 0; i < accesses.count; i++) {
    const kiln_access_t *access = &accesses.items[i];
    touch(m, access->buffer, access->is_write,
          kiln_access_bytes(stage, access->index, access->dtype));
  }
}

// An operand may be a slice of its buffer.
static void touch_operands(meter_t *m, const kiln_step_t *step) {
  const kiln_product_t *p = step->product;
  double line_bytes = (double)kiln_gemm_batch_size(p) * (double)p->k * kiln_dtype_bytes(p->dtype);
  for (size_t i = 0, stored = 0; i < 2; i++) {
    if (step->sources[i]) continue;
    touch(m, step->inputs.items[stored++], false, line_bytes * (double)(i ? p->n : p->m));
  }
}

static void visit_stages(const kiln_step_t *step, void (*visit)(void *, const kiln_stage_t *),
                         void *state) {
  const kiln_stage_t *fused[] = {step->sources[0], step->sources[1], step->epilogue};
  for (size_t i = 0; i < KILN_COUNTOF(fused); i++) {
    if (fused[i]) visit(state, fused[i]);
  }
  for (size_t i = 0; i < step->kernel.stages.count; i++) visit(state, step->kernel.stages.items[i]);
}

static void touch_in_step(void *state, kiln_step_t *step) {
  meter_t *m = state;
  if (step->block_count) return;
  visit_stages(step, touch_in_stage, m);
  if (step->product) touch_operands(m, step);
  for (size_t i = 0; !step->product && i < step->inputs.count; i++) {
    touch(m, step->inputs.items[i], false, INFINITY);
  }
  // The last output of tasks is their workspace.
  for (size_t i = 0; i + (step->body != NULL) < step->outputs.count; i++) {
    touch(m, step->outputs.items[i], true, INFINITY);
  }
}

static bool is_cold(const kiln_buffer_t *storage) {
  return storage->home == KILN_IN_TABLE || storage->home == KILN_IN_CONSTANTS;
}

double kiln_cold_reach(kiln_arena_t *scratch, const kiln_block_t *block) {
  meter_t m = {.arena = scratch};
  kiln_block_visit(block, touch_in_step, &m);
  double size_bytes = 0;
  for (size_t i = 0; i < m.list.count; i++) {
    const kiln_buffer_t *storage = m.list.items[i]->storage;
    if (is_cold(storage)) size_bytes += (double)storage->size_bytes;
  }
  return size_bytes;
}

static void add_bytes(kiln_effort_t *effort, kiln_arena_t *scratch, kiln_step_t *step) {
  meter_t m = {.arena = scratch};
  touch_in_step(&m, step);
  for (size_t i = 0; i < m.list.count; i++) {
    const traffic_t *traffic = m.list.items[i];
    double bytes = traffic->bytes[0] + traffic->bytes[1];
    effort->bytes += bytes;
    if (is_cold(traffic->storage)) effort->cold_bytes += bytes;
  }
}

static kiln_effort_t own_effort(kiln_arena_t *scratch, kiln_step_t *step, bool is_in_task) {
  kiln_effort_t effort = {0};
  visit_stages(step, add_stage_flops, &effort);
  if (step->product) add_product_flops(&effort, step);
  if (step->kind == KILN_STEP_ROUTINE && step->node->result_count) {
    add_flops(&effort, step->node->results->type.dtype, routine_flops(step->node));
  }
  // What a task passes from step to step stays in its cache, as within a tile.
  if (!is_in_task) add_bytes(&effort, scratch, step);
  return effort;
}

// Of one time through the block. What depends on counts goes to the counters instead.
static kiln_effort_t block_effort(const kiln_cataloguer_t *c, kiln_listing_t *listing,
                                  const kiln_block_t *block, bool is_in_task) {
  kiln_effort_t total = {0};
  for (size_t i = 0; i < block->count; i++) {
    kiln_step_t *step = block->items[i];
    if (step->counters) {
      if (!listing->counter_count) listing->first_counter = step->counters->first;
      listing->counter_count = (size_t)kiln_max(
          (int64_t)listing->counter_count, (int64_t)(step->counters->end - listing->first_counter));
    }
    for (size_t j = 0; j < step->block_count; j++) {
      kiln_effort_t inner = block_effort(c, listing, &step->blocks[j], is_in_task);
      size_t branch = step->kind == KILN_STEP_CASE ? j : 0;
      if (step->counters) {
        kiln_effort_add(&c->catalog->counter_efforts[step->counters->first + branch], inner, 1);
      } else {
        kiln_effort_add(&total, inner, (double)step->kernel.tile_count);
      }
    }
    if (step->body) {
      kiln_effort_add(&total, block_effort(c, listing, &step->body->block, true),
                      (double)kiln_value_dim(step->node->results, 0));
    }
    if (step->block_count) continue;
    double share = step->is_in_batch ? 1 / (double)step->kernel.tile_count : 1;
    kiln_effort_add(&total, own_effort(c->scratch, step, is_in_task), share);
  }
  return total;
}

void kiln_list_effort(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  kiln_listing_t *listing = kiln_listing_of(c, section);
  const kiln_step_t *chief = section->chief;
  listing->cold_reach_bytes =
      chief->kind == KILN_STEP_WHILE ? kiln_cold_reach(c->scratch, &section->steps)
      : section->parent              ? kiln_listing_of(c, section->parent)->cold_reach_bytes
                                     : c->cold_reach_bytes;
  if (section->is_outer) return;
  listing->effort = block_effort(c, listing, &section->steps, false);
  listing->is_opaque = chief->node && (chief->node->op == KILN_OP_CUSTOM_CALL ||
                                       kiln_op_is(chief->node->op, KILN_COLLECTIVE));
  meter_t m = {.arena = c->scratch};
  kiln_block_visit(&section->steps, touch_in_step, &m);
  for (size_t i = 0; i < m.list.count; i++) {
    listing->footprint_bytes += fmax(m.list.items[i]->bytes[0], m.list.items[i]->bytes[1]);
  }
  if (chief->kind != KILN_STEP_BATCH) return;
  // Each thread takes one slice through the whole loop.
  listing->footprint_bytes *= fmin(c->options->thread_count / (double)chief->kernel.tile_count, 1);
  listing->cold_reach_bytes = 0;
}

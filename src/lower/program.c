#include "lower/program.h"

#include <math.h>

#include "kernel/signature.h"
#include "lower/conv/conv.h"
#include "lower/frame.h"
#include "lower/gemm.h"
#include "lower/probes.h"
#include "lower/tasks.h"
#include "schedule/cost.h"

enum {
  MIN_TASK_CYCLES = 4000,
  // A loop that may take longer than this, some milliseconds, polls the cancel flag.
  MAX_UNPOLLED_CYCLES = 10 * 1000 * 1000,
};

typedef struct lowering_t {
  kiln_arena_t *arena;
  kiln_frame_t frame;
  kiln_lowered_t result;
  kiln_signature_t signature;  // of the step being lowered
  kiln_table_t functions;      // of signed_function_t
} lowering_t;

typedef struct signed_function_t {
  kiln_ints_t words;
  uint32_t number;
} signed_function_t;

static void lower_block(lowering_t *l, const kiln_block_t *block);

static void lower_stages(kiln_frame_t *frame, const kiln_kernel_t *kernel) {
  frame->tile_count = kernel->tile_count;
  for (size_t i = 0; i < kernel->stages.count; i++) {
    kiln_lower_stage(frame, kernel->stages.items[i]);
  }
}

static void add_pointers(lowering_t *l, const kiln_buffer_list_t *buffers,
                         kiln_ssa_t *out_pointers) {
  for (size_t i = 0; i < buffers->count; i++) {
    out_pointers[i] = kiln_frame_pointer(&l->frame, buffers->items[i]);
  }
}

static kiln_ssa_t *allocate_values(const lowering_t *l, size_t count) {
  return KILN_NEW(kiln_ssa_scratch(l->frame.caller.b), kiln_ssa_t, count);
}

static void note_writes(void *state, kiln_step_t *step) {
  kiln_frame_t *frame = state;
  for (size_t i = 0; i < step->kernel.stages.count; i++) {
    const kiln_stage_t *stage = step->kernel.stages.items[i];
    for (size_t j = 0; j < stage->stores.count; j++) {
      kiln_buffer_t *storage = stage->stores.items[j].buffer->storage;
      kiln_table_insert(kiln_ssa_scratch(frame->caller.b), &frame->written, storage->id, storage);
    }
  }
}

// The function of a kernel or a batch, whose tasks are its tiles. It adds to `passed` what it
// needs.
static uint32_t build_tiles(lowering_t *l, kiln_step_t *step, kiln_buffer_list_t *passed) {
  const kiln_kernel_t *kernel = &step->kernel;
  const kiln_node_t *origin =
      step->node ? step->node : kernel->stages.items[kernel->stages.count - 1]->origin;
  kiln_frame_t outer = l->frame;
  kiln_ssa_builder_t *b =
      kiln_begin_callee(&outer.caller, origin ? kiln_op_info[origin->op].name : "copy");
  l->frame = (kiln_frame_t){.caller = {.b = b, .options = outer.caller.options},
                            .values = outer.values,
                            .registers = outer.registers,
                            .tile = kiln_ssa_i64(b, 0),
                            .passed = *passed};
  kiln_block_visit(&(kiln_block_t){&step, 1, 1}, note_writes, &l->frame);
  if (kernel->frame_bytes) l->frame.own_memory = kiln_ssa_stack(b, kernel->frame_bytes);
  if (kernel->tile_count > 1) {
    l->frame.tile = kiln_ssa_begin_for(b, kiln_ssa_parameter(b, KILN_SSA_BEGIN),
                                       kiln_ssa_parameter(b, KILN_SSA_END), 1, 0, NULL);
  }
  lower_stages(&l->frame, kernel);
  if (step->block_count) lower_block(l, step->blocks);
  if (kernel->tile_count > 1) kiln_ssa_end_for(b, NULL);
  *passed = l->frame.passed;
  l->frame = outer;
  return kiln_ssa_end_function(b);
}

// For a product or a convolution.
static uint32_t build_product(lowering_t *l, const kiln_step_t *step) {
  kiln_ssa_builder_t *b = kiln_begin_callee(&l->frame.caller, kiln_op_info[step->node->op].name);
  kiln_fused_t fused = kiln_fused_begin(&l->frame, step);
  kiln_ssa_t pointers[KILN_PRODUCT_POINTERS];
  for (size_t i = 0; i < KILN_COUNTOF(pointers); i++) pointers[i] = kiln_lower_buffer(b, i);
  kiln_caller_t caller = {.b = b, .options = l->frame.caller.options};
  if (step->product) {
    kiln_lower_product(&caller, step->product, &fused, pointers);
  } else {
    kiln_lower_convolution(&caller, step->node, &fused, pointers);
  }
  return kiln_ssa_end_function(b);
}

static bool has_words(const void *item, const void *key) {
  return kiln_ints_equal(((const signed_function_t *)item)->words, *(const kiln_ints_t *)key);
}

// The function for the step whose signature is at hand, built only if no earlier step had it.
static uint32_t find_function(lowering_t *l, kiln_step_t *step) {
  kiln_ints_t words = {l->signature.words.count, l->signature.words.items};
  uint64_t hash = kiln_hash_bytes(0, words.items, words.count * sizeof(int64_t));
  const signed_function_t *known = kiln_table_find(&l->functions, hash, has_words, &words);
  if (known) return known->number;
  signed_function_t function = {
      {words.count, KILN_COPY(l->arena, int64_t, words.items, words.count)},
      step->kind == KILN_STEP_KERNEL ? build_tiles(l, step, &l->signature.storage)
                                     : build_product(l, step)};
  kiln_table_insert(l->arena, &l->functions, hash,
                    KILN_COPY(l->arena, signed_function_t, &function, 1));
  return function.number;
}

static void call_tiles(lowering_t *l, const kiln_kernel_t *kernel, uint32_t function,
                       const kiln_buffer_list_t *passed) {
  kiln_ssa_t *pointers = allocate_values(l, passed->count);
  add_pointers(l, passed, pointers);
  int64_t grain =
      (int64_t)ceil(MIN_TASK_CYCLES * (double)kernel->tile_count / fmax(kernel->cycles, 1));
  if (l->frame.caller.options->thread_count == 1) grain = kernel->tile_count;
  kiln_call_function(&l->frame.caller, function, kernel->tile_count, grain, passed->count,
                     pointers);
}

static void lower_kernel(lowering_t *l, kiln_step_t *step) {
  if (step->is_inline) {
    lower_stages(&l->frame, &step->kernel);
    return;
  }
  kiln_sign_kernel(l->arena, &step->kernel, &l->signature);
  call_tiles(l, &step->kernel, find_function(l, step), &l->signature.storage);
}

static void lower_batch(lowering_t *l, kiln_step_t *step) {
  kiln_buffer_list_t passed = {0};
  call_tiles(l, &step->kernel, build_tiles(l, step, &passed), &passed);
}

static void lower_product(lowering_t *l, kiln_step_t *step) {
  kiln_ssa_builder_t *b = l->frame.caller.b;
  const kiln_product_t *product = step->product;
  kiln_ssa_t none = kiln_ssa_i64(b, 0), pointers[] = {none, none, none, none}, starts[2] = {0};
  kiln_lower_scalars(&l->frame, step->scalars, starts);
  for (size_t i = 0, stored = 0; i < 2; i++) {
    if ((i ? product->b : product->a).kind != KILN_MATRIX_STORED) continue;
    kiln_ssa_t offset =
        kiln_ssa_binary_int(b, KILN_SSA_MULTIPLY, starts[stored], kiln_dtype_bytes(product->dtype));
    pointers[i] = kiln_ssa_binary(
        b, KILN_SSA_ADD, kiln_frame_pointer(&l->frame, step->inputs.items[stored++]), offset);
  }
  add_pointers(l, &step->outputs, pointers + 2);
  kiln_fused_t fused = kiln_fused_begin(&l->frame, step);
  pointers[3] = kiln_fused_table(&l->frame, &fused);
  kiln_sign_product(l->arena, step, &l->signature);
  kiln_call_function(&l->frame.caller, find_function(l, step), 1, 1, KILN_COUNTOF(pointers),
                     pointers);
}

static void lower_convolution(lowering_t *l, kiln_step_t *step) {
  kiln_ssa_t pointers[KILN_PRODUCT_POINTERS] = {0};
  add_pointers(l, &step->inputs, pointers);
  pointers[2] = kiln_frame_pointer(&l->frame, step->outputs.items[0]);
  kiln_fused_t fused = kiln_fused_begin(&l->frame, step);
  pointers[3] = kiln_fused_table(&l->frame, &fused);
  kiln_sign_convolution(l->arena, step, &l->signature);
  kiln_call_function(&l->frame.caller, find_function(l, step), 1, 1, KILN_COUNTOF(pointers),
                     pointers);
}

static uint32_t build_entry(lowering_t *l, const kiln_program_t *program,
                            const kiln_options_t *options) {
  kiln_frame_t outer = l->frame;
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(l->result.module, program->name);
  l->frame = (kiln_frame_t){
      .caller = {.b = b, .options = options},
      .values = KILN_NEW(kiln_ssa_scratch(b), kiln_ssa_t, program->pool.count),
      .registers = KILN_NEW(kiln_ssa_scratch(b), kiln_ssa_t *, program->buffers.count)};
  lower_block(l, &program->block);
  l->frame = outer;
  return kiln_ssa_end_function(b);
}

static uint32_t build_task(lowering_t *l, const kiln_program_t *body) {
  kiln_options_t options = *l->frame.caller.options;
  options.thread_count = 1;
  return build_entry(l, body, &options);
}

static void lower_routine(lowering_t *l, const kiln_step_t *step) {
  kiln_caller_t *caller = &l->frame.caller;
  const kiln_node_t *node = step->node;
  kiln_ssa_t *pointers = allocate_values(l, step->inputs.count + step->outputs.count);
  add_pointers(l, &step->inputs, pointers);
  add_pointers(l, &step->outputs, pointers + step->inputs.count);
  if (step->body) {
    kiln_lower_tasks(caller, step, build_task(l, step->body), pointers);
  } else if (node->op == KILN_OP_SORT) {
    kiln_lower_sort(caller, node, pointers);
  } else if (node->op == KILN_OP_TOP_K) {
    kiln_lower_top_k(caller, node, pointers);
  } else if (node->op == KILN_OP_FFT) {
    kiln_lower_fft(caller, node, pointers);
  } else if (node->op == KILN_OP_LU_FACTORS || node->op == KILN_OP_CHOLESKY_FACTOR) {
    kiln_lower_factors(caller, node, pointers);
  } else if (node->op == KILN_OP_SUBSTITUTE) {
    kiln_lower_substitute(caller, node, pointers);
  } else if (kiln_op_is(node->op, KILN_COLLECTIVE) || node->op == KILN_OP_DEVICE_INDEX) {
    kiln_lower_collective(caller, node, pointers);
  } else {
    kiln_lower_custom_call(caller, node, l->result.call_sites.count, pointers);
    KILN_PUSH(l->arena, &l->result.call_sites, node);
  }
}

// Copies the registers of a loop's carries to `values`, or back. With no `values`, only counts
// them.
static size_t exchange_carries(lowering_t *l, const kiln_step_t *loop, kiln_ssa_t *values,
                               bool back) {
  size_t count = 0;
  for (size_t i = 0; i < loop->outputs.count; i++) {
    const kiln_buffer_t *carry = loop->outputs.items[i];
    kiln_ssa_t *registers = kiln_frame_registers(&l->frame, carry);
    for (int64_t j = 0; registers && j < kiln_buffer_elements(carry, carry->dtype); j++, count++) {
      if (values && back) registers[j] = values[count];
      if (values && !back) values[count] = registers[j];
    }
  }
  return count;
}

static void poll_cancel_flag(lowering_t *l) {
  kiln_ssa_builder_t *b = l->frame.caller.b;
  kiln_ssa_address_t flag = {.base = kiln_lower_context_field(b, offsetof(kiln_context_t, cancel)),
                             .scale = 1};
  kiln_ssa_t value = kiln_ssa_load(b, (kiln_ssa_type_t){KILN_SSA_I32, 1}, flag);
  kiln_ssa_begin_if(b, kiln_ssa_compare(b, KILN_SSA_NE, value, kiln_ssa_int(b, KILN_SSA_I32, 0)),
                    true);
  kiln_call_routine(&l->frame.caller, KILN_ROUTINE_CANCELLED, (kiln_bytes_t){0}, 0, NULL);
  kiln_ssa_end_if(b, 0, NULL, NULL, NULL);
}

static void lower_while(lowering_t *l, const kiln_step_t *step) {
  kiln_ssa_builder_t *b = l->frame.caller.b;
  size_t count = exchange_carries(l, step, NULL, false);
  kiln_ssa_t *phis = allocate_values(l, count), *next = allocate_values(l, count), goes_on;
  exchange_carries(l, step, phis, false);
  kiln_ssa_begin_loop(b, count, phis);
  exchange_carries(l, step, phis, true);
  lower_block(l, &step->blocks[0]);
  kiln_lower_scalars(&l->frame, step->scalars, &goes_on);
  kiln_ssa_exit_if(b, kiln_ssa_not(b, goes_on));
  if (kiln_step_cost(step).cycles > MAX_UNPOLLED_CYCLES) poll_cancel_flag(l);
  kiln_lower_count(&l->frame, step, 0);
  lower_block(l, &step->blocks[1]);
  exchange_carries(l, step, next, false);
  kiln_ssa_end_loop(b, next);
  exchange_carries(l, step, phis, true);
}

// Halves the branches from `first` up to `end`. As unsigned, an index out of range finds the last.
static void lower_branches(lowering_t *l, const kiln_step_t *step, kiln_ssa_t index, size_t first,
                           size_t end) {
  kiln_ssa_builder_t *b = l->frame.caller.b;
  if (first + 1 == end) {
    kiln_lower_count(&l->frame, step, first);
    lower_block(l, &step->blocks[first]);
    return;
  }
  size_t middle = (first + end) / 2;
  kiln_ssa_t limit = kiln_ssa_int(b, KILN_SSA_I32, (int64_t)middle);
  kiln_ssa_begin_if(b, kiln_ssa_compare(b, KILN_SSA_ULT, index, limit), false);
  lower_branches(l, step, index, first, middle);
  kiln_ssa_begin_else(b);
  lower_branches(l, step, index, middle, end);
  kiln_ssa_end_if(b, 0, NULL, NULL, NULL);
}

static void lower_case(lowering_t *l, const kiln_step_t *step) {
  kiln_ssa_t index;
  kiln_lower_scalars(&l->frame, step->scalars, &index);
  lower_branches(l, step, index, 0, step->block_count);
}

static void lower_step(lowering_t *l, kiln_step_t *step) {
  switch (step->kind) {
    case KILN_STEP_KERNEL:
      lower_kernel(l, step);
      break;
    case KILN_STEP_BATCH:
      lower_batch(l, step);
      break;
    case KILN_STEP_PRODUCT:
      lower_product(l, step);
      break;
    case KILN_STEP_ROUTINE:
      if (step->node->op == KILN_OP_CONVOLUTION) {
        lower_convolution(l, step);
      } else {
        lower_routine(l, step);
      }
      break;
    case KILN_STEP_WHILE:
      lower_while(l, step);
      break;
    case KILN_STEP_CASE:
      lower_case(l, step);
      break;
    case KILN_STEP_FENCE:
      break;
  }
}

static void lower_block(lowering_t *l, const kiln_block_t *block) {
  for (size_t i = 0; i < block->count; i++) {
    kiln_lower_probes_before(&l->frame, block->items[i]);
    lower_step(l, block->items[i]);
    kiln_lower_probes_after(&l->frame, block->items[i]);
  }
}

kiln_lowered_t kiln_lower_program(const kiln_program_t *program, const kiln_target_t *target,
                                  const kiln_options_t *options) {
  lowering_t l = {.arena = program->pool.arena};
  l.result.module = kiln_ssa_module_create(l.arena, target);
  l.result.entry = build_entry(&l, program, options);
  return l.result;
}

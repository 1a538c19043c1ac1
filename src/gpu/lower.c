#include "gpu/lower.h"

#include <inttypes.h>
#include <string.h>

#include "gpu/forms/forms.h"
#include "gpu/forms/sequence.h"
#include "gpu/forms/sort.h"
#include "gpu/libraries/route.h"
#include "lower/calls.h"

typedef struct lowering_t {
  kiln_arena_t *arena;
  kiln_gpu_lowered_t result;
  kiln_gpu_functions_t functions;
  kiln_gpu_writer_t writer;
  kiln_gpu_sequencer_t *sequencer;
  kiln_text_t kernels;
  kiln_table_t known;  // of known_kernel_t
} lowering_t;

typedef struct known_kernel_t {
  const char *text;
  int64_t number;
} known_kernel_t;

// Its words and its children follow, until end_command.
static size_t begin_command(lowering_t *l, kiln_gpu_command_t command) {
  kiln_gpu_program_t *program = &l->result.program;
  command.first_word = (uint32_t)program->words.count;
  KILN_PUSH(l->arena, &program->commands, command);
  return program->commands.count - 1;
}

static void add_word(lowering_t *l, int64_t word) {
  kiln_gpu_program_t *program = &l->result.program;
  KILN_PUSH(l->arena, &program->words, word);
  program->commands.items[program->commands.count - 1].word_count++;
}

static void add_place(lowering_t *l, const kiln_buffer_t *buffer) {
  add_word(l, kiln_gpu_memory_of(buffer));
  add_word(l, kiln_gpu_offset_of(buffer));
}

static void end_command(lowering_t *l, size_t position) {
  kiln_gpu_program_t *program = &l->result.program;
  program->commands.items[position].end = (uint32_t)program->commands.count;
}

static bool has_text(const void *item, const void *key) {
  return strcmp(((const known_kernel_t *)item)->text, key) == 0;
}

static int64_t end_kernel(lowering_t *l) {
  const char *text = kiln_gpu_end_kernel(&l->writer);
  int64_t threads = l->writer.launch.threads;
  uint64_t hash = kiln_hash_bytes((uint64_t)threads, text, strlen(text));
  const known_kernel_t *known = kiln_table_find(&l->known, hash, has_text, text);
  if (known) return known->number;
  known_kernel_t kernel = {kiln_arena_format(l->arena, "%s", text),
                           (int64_t)l->result.program.kernel_count++};
  kiln_table_insert(l->arena, &l->known, hash, KILN_COPY(l->arena, known_kernel_t, &kernel, 1));
  kiln_text_printf(&l->kernels, "KERNEL(%" PRId64 ") k%" PRId64 "%s", threads, kernel.number, text);
  return kernel.number;
}

static void add_launch(lowering_t *l) {
  const kiln_gpu_launch_t *launch = &l->writer.launch;
  size_t position = begin_command(l, (kiln_gpu_command_t){.kind = KILN_GPU_LAUNCH,
                                                          .number = end_kernel(l),
                                                          .count = (int64_t)launch->memory_count,
                                                          .groups = launch->groups,
                                                          .threads = launch->threads});
  for (size_t i = 0; i < launch->memory_count; i++) add_word(l, launch->memories[i]);
  for (size_t i = 0; i < launch->number_count; i++) add_word(l, launch->numbers[i]);
  end_command(l, position);
}

static void add_call(lowering_t *l, const kiln_step_t *step, kiln_gpu_command_kind_t kind,
                     int64_t number, kiln_bytes_t descriptor) {
  size_t position =
      begin_command(l, (kiln_gpu_command_t){.kind = kind,
                                            .number = number,
                                            .count = (int64_t)step->inputs.count,
                                            .result_count = (int64_t)step->outputs.count});
  for (size_t i = 0; i < step->inputs.count + step->outputs.count; i++) {
    const kiln_buffer_t *buffer = i < step->inputs.count
                                      ? step->inputs.items[i]
                                      : step->outputs.items[i - step->inputs.count];
    add_place(l, buffer);
    add_word(l, buffer->size_bytes);
  }
  for (size_t at = 0; at < descriptor.size; at += sizeof(int64_t)) {
    int64_t word = 0;
    memcpy(&word, (const char *)descriptor.data + at,
           (size_t)kiln_min(sizeof word, (int64_t)(descriptor.size - at)));
    add_word(l, word);
  }
  end_command(l, position);
}

static void lower_routine(lowering_t *l, const kiln_step_t *step) {
  const kiln_node_t *node = step->node;
  kiln_gpu_library_call_t call;
  if (kiln_gpu_as_library_call(node, &call)) {
    l->result.program.library_call_count++;
    add_call(l, step, KILN_GPU_LIBRARY_CALL, call.library, call.problem);
  } else if (node->op == KILN_OP_CUSTOM_CALL) {
    int64_t site = (int64_t)l->result.call_sites.count;
    KILN_PUSH(l->arena, &l->result.call_sites, node);
    add_call(l, step, KILN_GPU_HOST_CALL, KILN_ROUTINE_CUSTOM_CALL,
             (kiln_bytes_t){sizeof site, &site});
  } else if (node->op == KILN_OP_DEVICE_INDEX) {
    add_call(l, step, KILN_GPU_HOST_CALL, KILN_ROUTINE_DEVICE_INDEX, (kiln_bytes_t){0});
  } else if (kiln_op_is(node->op, KILN_COLLECTIVE)) {
    add_call(l, step, KILN_GPU_HOST_CALL, KILN_ROUTINE_COLLECTIVE,
             kiln_describe_collective(l->arena, node));
  } else if (node->op == KILN_OP_SORT) {
    for (int pass = 0; pass < kiln_gpu_sort_passes(node); pass++) {
      kiln_gpu_begin_kernel(&l->writer, KILN_GPU_MAX_THREADS, 0);
      kiln_gpu_write_sort_pass(&l->writer, step, pass);
      add_launch(l);
    }
  } else {
    kiln_node_fail(l->arena, node, KILN_UNIMPLEMENTED, "Kiln cannot run this op on a GPU");
  }
}

static void lower_block(lowering_t *l, const kiln_block_t *block, bool is_repeated);

static void lower_control(lowering_t *l, const kiln_step_t *step, bool is_repeated) {
  bool is_loop = step->kind == KILN_STEP_WHILE, is_counted = is_loop && step->trip_count >= 0;
  kiln_gpu_command_t command = {.kind = is_loop ? KILN_GPU_WHILE : KILN_GPU_CASE};
  if (is_counted)
    command = (kiln_gpu_command_t){.kind = KILN_GPU_REPEAT, .count = step->trip_count};
  size_t position = begin_command(l, command);
  if (!is_counted) add_place(l, step->scalars->stores.items[0].value->buffer);
  for (size_t i = is_counted; i < step->block_count; i++) {
    lower_block(l, &step->blocks[i], is_repeated || is_loop);
  }
  end_command(l, position);
}

static void lower_block(lowering_t *l, const kiln_block_t *block, bool is_repeated) {
  size_t position = begin_command(l, (kiln_gpu_command_t){.kind = KILN_GPU_BLOCK});
  for (size_t i = 0; i < block->count;) {
    const kiln_step_t *step = block->items[i];
    kiln_block_t run = {.items = block->items + i, .count = block->count - i};
    run.count = step->kernel.tile_count > 1 ? 1 : kiln_gpu_count_small_steps(l->sequencer, run);
    // A kernel that is small but alone can still have many groups.
    if (run.count == 1 && step->kernel.tile_count == 1) run.count = 0;
    if (run.count) {
      kiln_gpu_write_sequence(l->sequencer, &l->writer, run, is_repeated);
      add_launch(l);
    } else if (step->kind == KILN_STEP_KERNEL) {
      kiln_gpu_begin_kernel(&l->writer, KILN_GPU_MAX_THREADS, 0);
      kiln_gpu_write_stage(&l->writer, step->kernel.stages.items[0]);
      add_launch(l);
    } else if (step->block_count) {
      lower_control(l, step, is_repeated);
    } else {
      lower_routine(l, step);
    }
    i += run.count ? run.count : 1;
  }
  end_command(l, position);
}

kiln_gpu_lowered_t kiln_gpu_lower(const kiln_program_t *program, const kiln_options_t *options) {
  kiln_arena_t *arena = program->pool.arena;
  lowering_t l = {.arena = arena,
                  .sequencer = kiln_gpu_sequencer_create(arena, program),
                  .kernels.arena = arena};
  kiln_gpu_functions_init(&l.functions, arena);
  l.writer = (kiln_gpu_writer_t){.arena = kiln_arena_scratch(arena),
                                 .options = options,
                                 .functions = &l.functions,
                                 .names = KILN_NEW(arena, const char *, program->pool.count)};
  lower_block(&l, &program->block, false);
  kiln_text_t text = {.arena = arena};
  kiln_gpu_functions_print(&l.functions, &text);
  kiln_text_printf(&text, "%s", kiln_text_string(&l.kernels));
  l.result.program.text = kiln_text_string(&text);
  l.result.program.slab_bytes = program->slab_bytes;
  l.result.program.constant_bytes = program->constant_bytes;
  return l.result;
}

#include "support/generated.h"

#include "machine/machine.h"
#include "runtime/pool.h"
#include "support/test.h"

bool kiln_test_next_isa(int *cursor, kiln_options_t *options) {
  while (*cursor < KILN_ISA_COUNT) {
    options->isa = (kiln_isa_t)(*cursor)++;
    if (kiln_isa_runs_here(options->isa)) return true;
  }
  return false;
}

kiln_caller_t kiln_generated_begin(kiln_arena_t *arena, const kiln_options_t *options, size_t count,
                                   kiln_ssa_t *out_pointers) {
  kiln_ssa_module_t *module = kiln_ssa_module_create(arena, kiln_target_for(options->isa));
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(module, "main");
  for (size_t i = 0; i < count; i++) out_pointers[i] = kiln_lower_buffer(b, i);
  return (kiln_caller_t){.b = b, .options = options};
}

kiln_generated_t kiln_generated_finish(kiln_caller_t *caller) {
  kiln_ssa_module_t *module = kiln_ssa_module_of(caller->b);
  uint32_t entry = kiln_ssa_end_function(caller->b);
  kiln_image_t image = kiln_assemble(module);
  kiln_generated_t code;
  kiln_expect_ok(kiln_code_map(image.bytes, image.size_bytes, &code.memory));
  code.entry = kiln_code_function(&code.memory, image.functions[entry].offset);
  return code;
}

void kiln_generated_run(const kiln_generated_t *code, void *const *buffers, int64_t task_count) {
  kiln_context_t context = {.routines = kiln_routines};
  kiln_expect_ok(code->entry(&context, buffers, 0, task_count));
}

void kiln_generated_run_node(kiln_arena_t *arena, const kiln_options_t *options,
                             kiln_node_lowering_t lower, const kiln_node_t *node,
                             void *const *buffers) {
  size_t count = node->operand_count + node->result_count;
  kiln_ssa_t *pointers = KILN_NEW(arena, kiln_ssa_t, count);
  kiln_caller_t caller = kiln_generated_begin(arena, options, count, pointers);
  lower(&caller, node, pointers);
  kiln_generated_t code = kiln_generated_finish(&caller);
  kiln_pool_set_threads(options->thread_count);
  kiln_generated_run(&code, buffers, 1);
  kiln_code_unmap(&code.memory);
}

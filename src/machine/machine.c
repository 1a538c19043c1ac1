#include "machine/machine.h"

#include "machine/allocator.h"
#include "machine/arm/arm.h"
#include "machine/order.h"
#include "machine/x86/x86.h"

enum {
  STACK_AREA_ALIGNMENT = 64,
  MOST_SAVED_BYTES = 256,  // of a frame, for registers and alignment
};

const kiln_target_t *kiln_target_for(kiln_isa_t isa) {
  static const kiln_backend_t *const backends[KILN_ISA_COUNT] = {
      [KILN_ISA_AVX2] = &kiln_avx2_backend,
      [KILN_ISA_AVX512] = &kiln_avx512_backend,
      [KILN_ISA_NEON] = &kiln_neon_backend,
  };
  return (const kiln_target_t *)backends[isa];
}

// Returns the size of the frame.
static int64_t translate(const kiln_backend_t *backend, const kiln_ssa_function_t *function,
                         kiln_arena_t *scratch, kiln_emitter_t *emitter) {
  kiln_machine_t m = {
      .arena = scratch,
      .backend = backend,
      .emitter = emitter,
      .insts = kiln_order(scratch, function, backend->target.vector_registers),
      .inst_count = (uint32_t)function->inst_count,
      .frame_bytes = function->stack_bytes,
      .frame_alignment = function->stack_bytes ? STACK_AREA_ALIGNMENT : 1,
      .exit_label = kiln_emit_new_label(emitter),
      .places = {KILN_NEW(scratch, kiln_place_t, KILN_MAX_REGISTERS), KILN_MAX_REGISTERS,
                 KILN_MAX_REGISTERS},
  };
  emitter->section = KILN_SECTION_HOT;
  kiln_analyze(&m);
  kiln_walk(&m);
  backend->finish(&m);
  kiln_emit_end_function(emitter);
  return m.frame_bytes + MOST_SAVED_BYTES;
}

// A function can name only those that were finished before it.
static int64_t deepest_callee(const kiln_ssa_function_t *function,
                              const kiln_code_range_t *ranges) {
  int64_t stack_bytes = 0;
  for (size_t i = 0; i < function->inst_count; i++) {
    const kiln_ssa_inst_t *inst = &function->insts[i];
    if (inst->op != KILN_SSA_FUNCTION) continue;
    stack_bytes = kiln_max(stack_bytes, ranges[inst->imm].stack_bytes);
  }
  return stack_bytes;
}

kiln_image_t kiln_assemble(const kiln_ssa_module_t *module) {
  const kiln_backend_t *backend = (const kiln_backend_t *)module->target;
  kiln_emitter_t emitter = {.arena = kiln_arena_scratch(module->arena),
                            .linkage = &backend->linkage};
  kiln_arena_t *scratch = kiln_arena_scratch(module->arena);
  kiln_code_range_t *ranges = KILN_NEW(module->arena, kiln_code_range_t, module->functions.count);
  for (size_t i = 0; i < module->functions.count; i++) {
    const kiln_ssa_function_t *function = &module->functions.items[i];
    int64_t frame_bytes = translate(backend, function, scratch, &emitter);
    ranges[i].stack_bytes = frame_bytes + deepest_callee(function, ranges);
    kiln_arena_clear(scratch);
    ranges[i].offset = emitter.function_offsets.items[i];
    ranges[i].size_bytes = emitter.text.count - ranges[i].offset;
  }
  kiln_image_t image = {.functions = ranges};
  image.bytes =
      kiln_emit_image(&emitter, module->arena, module->data, module->data_bytes, &image.size_bytes);
  kiln_arena_clear(emitter.arena);
  return image;
}

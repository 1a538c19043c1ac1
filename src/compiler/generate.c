#include "compiler/generate.h"

#include "compiler/dump.h"
#include "gpu/libraries/route.h"
#include "gpu/lower.h"
#include "gpu/schedule/schedule.h"
#include "gpu/text/prelude.h"
#include "graph/text.h"
#include "lower/program.h"
#include "passes/optimize.h"
#include "schedule/cost.h"
#include "schedule/schedule.h"
#include "ssa/text.h"

static void dump_graph(void *state, const char *pass, const kiln_graph_t *graph) {
  kiln_dump_t *dump = state;
  kiln_graph_print(&dump->text, graph);
  kiln_dump_write(dump, pass, "graph");
}

static void dump_back_end(kiln_dump_t *dump, const kiln_generated_t *generated) {
  kiln_ssa_print(&dump->text, generated->module);
  kiln_dump_write(dump, "lowered", "ssa");
  for (size_t i = 0; i < generated->module->functions.count; i++) {
    const kiln_code_range_t *range = &generated->image.functions[i];
    kiln_text_printf(&dump->text, "%zx %zx %s\n", range->offset, range->size_bytes,
                     generated->module->functions.items[i].name);
  }
  kiln_dump_write(dump, "functions", "map");
  kiln_text_append(&dump->text, generated->image.bytes, generated->image.size_bytes);
  kiln_dump_write(dump, "code", "bin");
}

static void describe(const kiln_program_t *program, kiln_generated_t *generated) {
  KILN_LIST(kiln_placed_constant_t) constants = {0};
  for (size_t i = 0; i < program->buffers.count; i++) {
    const kiln_buffer_t *buffer = program->buffers.items[i];
    if (!buffer->contents) continue;
    KILN_PUSH(
        program->pool.arena, &constants,
        (kiln_placed_constant_t){buffer->place, {(size_t)buffer->size_bytes, buffer->contents}});
  }
  kiln_cost_t cost = kiln_block_cost(&program->block);
  generated->result_parameters = program->result_parameters;
  generated->slab_bytes = program->slab_bytes;
  generated->constant_bytes = program->constant_bytes;
  generated->constant_count = constants.count;
  generated->constants = constants.items;
  generated->flops = cost.flops;
  generated->transcendentals = cost.transcendentals;
  generated->bytes_accessed = cost.bytes;
  generated->cycles = cost.cycles;
}

static kiln_generated_t generate_for_cpu(const kiln_program_t *program,
                                         const kiln_options_t *options, kiln_dump_t *dump) {
  kiln_sections_t sections = {0};
  if (kiln_is_profiled(options)) sections = kiln_find_sections(program);
  kiln_lowered_t lowered = kiln_lower_program(program, kiln_target_for(options->isa), options);
  if (options->verify) kiln_ssa_verify(lowered.module);
  kiln_generated_t generated = {.image = kiln_assemble(lowered.module),
                                .module = lowered.module,
                                .entry = lowered.entry,
                                .sections = sections,
                                .call_site_count = lowered.call_sites.count,
                                .call_sites = lowered.call_sites.items};
  if (dump) dump_back_end(dump, &generated);
  return generated;
}

static kiln_generated_t generate_for_gpu(const kiln_program_t *program,
                                         const kiln_options_t *options, kiln_dump_t *dump) {
  static const char *const extensions[] = {
      [KILN_CUDA] = "cu", [KILN_HIP] = "hip", [KILN_OPENCL] = "cl"};
  kiln_gpu_lowered_t lowered = kiln_gpu_lower(program, options);
  for (size_t i = 0; dump && i < KILN_COUNTOF(extensions); i++) {
    kiln_gpu_print_prelude(&dump->text, (kiln_gpu_dialect_t)i);
    kiln_text_printf(&dump->text, "%s", lowered.program.text);
    kiln_dump_write(dump, "kernels", extensions[i]);
  }
  return (kiln_generated_t){.gpu_program = lowered.program,
                            .call_site_count = lowered.call_sites.count,
                            .call_sites = lowered.call_sites.items};
}

kiln_generated_t kiln_generate(const kiln_graph_t *graph, const kiln_options_t *options) {
  kiln_dump_t *dump = kiln_dump_create(graph->arena, options->dump_folder, graph->name);
  kiln_pass_observer_t observer = {dump_graph, dump};
  if (dump) dump_graph(dump, "input", graph);
  kiln_graph_t input = *graph;
  input.is_for_gpu |= options->gpu != NULL;
  graph = kiln_optimize(kiln_gpu_route(&input, options), options, dump ? &observer : NULL);

  int vector_bytes = kiln_target_for(options->isa)->vector_bytes;
  kiln_program_t *program = input.is_for_gpu ? kiln_gpu_schedule(graph, options)
                                             : kiln_schedule(graph, vector_bytes, options);
  if (dump) {
    kiln_program_print(&dump->text, program);
    kiln_dump_write(dump, "scheduled", "kernels");
  }
  if (options->verify) kiln_program_verify(program);

  kiln_generated_t generated = input.is_for_gpu ? generate_for_gpu(program, options, dump)
                                                : generate_for_cpu(program, options, dump);
  describe(program, &generated);
  return generated;
}

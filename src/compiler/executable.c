#include "compiler/executable.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/loaded.h"
#include "compiler/profiled.h"
#include "compiler/sharded.h"
#include "routines/routines.h"
#include "runtime/copy.h"
#include "runtime/float_mode.h"
#include "runtime/memory.h"
#include "runtime/pool.h"
#include "runtime/stack.h"
#include "stablehlo/reader.h"

static const double cycles_per_ns = 3, longest_guess_ns = 1e18;

typedef struct compilation_t {
  kiln_arena_t *arena;
  kiln_bytes_t bytecode;
  const kiln_graph_t *graph;  // if null, it is read from `bytecode`
  kiln_partitioned_t partitioned;
  kiln_code_source_t source;
  const void *source_argument;
  kiln_loadable_t code;
  kiln_executable_t *executable;
} compilation_t;

static void generate(void *argument) {
  compilation_t *c = argument;
  if (!c->graph) c->graph = kiln_stablehlo_read(c->arena, c->bytecode);
  const kiln_options_t *options = &c->executable->options;
  // With several devices, the options give one's share of the pool.
  if (c->graph->device_count == 1 && kiln_pool_threads() != options->thread_count) {
    kiln_pool_set_threads(options->thread_count);
  }
  c->partitioned = kiln_compiler_partition(c->graph, options);
  c->graph = c->partitioned.graph;
  c->code = c->source(c->graph, options, c->source_argument);
}

static const kiln_argument_t *describe_arguments(kiln_arena_t *arena, kiln_value_list_t values,
                                                 const kiln_port_t *ports,
                                                 const kiln_tiling_t *tilings) {
  kiln_argument_t *arguments = KILN_NEW(arena, kiln_argument_t, values.count);
  for (size_t i = 0; i < values.count; i++) {
    kiln_type_t type = values.items[i]->type;
    type.dims.items = KILN_COPY(arena, int64_t, type.dims.items, type.dims.count);
    arguments[i] = (kiln_argument_t){.type = type, .size_bytes = kiln_type_bytes(type)};
    if (tilings) arguments[i].tiling = kiln_tiling_copy(arena, &tilings[i]);
    if (!ports) continue;
    arguments[i].is_donated = ports[i].is_donated;
    if (ports[i].memory_kind) {
      arguments[i].memory_kind = kiln_arena_format(arena, "%s", ports[i].memory_kind);
    }
  }
  return arguments;
}

// Stops at a size that no machine has, far short of overflow.
static int64_t add_bytes(int64_t total_bytes, int64_t size_bytes) {
  return kiln_min(total_bytes + size_bytes, 16 * KILN_MAX_TENSOR_BYTES);
}

static void total_bytes(kiln_executable_t *executable) {
  kiln_executable_info_t *info = &executable->info;
  for (size_t i = 0; i < info->parameter_count; i++) {
    info->parameter_bytes = add_bytes(info->parameter_bytes, info->parameters[i].size_bytes);
  }
  for (size_t i = 0; i < info->result_count; i++) {
    info->result_bytes = add_bytes(info->result_bytes, info->results[i].size_bytes);
    if (executable->result_parameters[i] < 0) continue;
    info->shared_bytes = add_bytes(info->shared_bytes, info->results[i].size_bytes);
  }
}

static bool calls_host(const kiln_generated_t *generated) {
  static const char mark[] = "_python_";
  for (size_t i = 0; i < generated->call_site_count; i++) {
    const kiln_node_t *call = generated->call_sites[i];
    kiln_bytes_t target = kiln_node_bytes(call, KILN_ATTR_TARGET);
    if (call->has_effects || memmem(target.data, target.size, mark, strlen(mark))) return true;
  }
  return false;
}

// Copies what the executable keeps of the graph, into its own arena.
static void describe(void *argument) {
  const compilation_t *c = argument;
  const kiln_generated_t *generated = &c->code.generated;
  const kiln_region_t *entry = kiln_graph_entry(c->graph);
  kiln_executable_t *executable = c->executable;
  kiln_arena_t *arena = &executable->arena;
  executable->info = (kiln_executable_info_t){
      .name = kiln_arena_format(arena, "%s", c->graph->name ? c->graph->name : "main"),
      .bytecode = {c->bytecode.size, KILN_COPY(arena, char, c->bytecode.data, c->bytecode.size)},
      .parameter_count = entry->parameters.count,
      .result_count = entry->results.count,
      .parameters = describe_arguments(arena, entry->parameters, c->graph->parameter_ports,
                                       c->partitioned.parameters),
      .results =
          describe_arguments(arena, entry->results, c->graph->result_ports, c->partitioned.results),
      .device_count = c->graph->device_count,
      .inspections = kiln_inspections_copy(arena, c->partitioned.inspections),
      .exchange_hash = kiln_exchange_hash(c->graph),
      .calls_host = c->code.calls_host,
      .code_bytes = (int64_t)generated->image.size_bytes,
      .constant_bytes = generated->constant_bytes,
      .slab_bytes = generated->slab_bytes,
      .flops = generated->flops,
      .transcendentals = generated->transcendentals,
      .bytes_accessed = generated->bytes_accessed,
  };
  executable->result_parameters =
      KILN_COPY(arena, int64_t, generated->result_parameters, entry->results.count);
  kiln_bytes_t sites = c->code.call_site_description;
  sites.data = KILN_COPY(arena, char, sites.data, sites.size);
  executable->call_site_description = sites;
  total_bytes(executable);
}

static kiln_status_t load_constants(kiln_executable_t *executable,
                                    const kiln_generated_t *generated) {
  KILN_TRY(kiln_memory_allocate(generated->constant_bytes, &executable->constants));
  char *constants = executable->constants;
  // The gaps are stored with the rest, so they must not hold what the memory held before.
  memset(constants, 0, (size_t)generated->constant_bytes);
  for (size_t i = 0; i < generated->constant_count; i++) {
    kiln_placed_constant_t placed = generated->constants[i];
    KILN_TRY(
        kiln_copy_bytes(placed.bytes.data, (int64_t)placed.bytes.size, constants + placed.offset));
  }
  return KILN_OK;
}

static kiln_status_t load_on_gpu(kiln_executable_t *executable, const kiln_generated_t *generated) {
  KILN_TRY(kiln_gpu_module_create(&generated->gpu_program, executable->constants,
                                  &executable->options, &executable->gpu_module));
  const kiln_gpu_instance_t *instance;
  return kiln_gpu_module_load(executable->gpu_module, executable->options.gpu, &instance);
}

static kiln_status_t load(kiln_executable_t *executable, const kiln_generated_t *generated) {
  double guess_ns = generated->cycles / cycles_per_ns;
  executable->expected_ns = (int64_t)(guess_ns < longest_guess_ns ? guess_ns : longest_guess_ns);
  executable->cycles = generated->cycles;

  KILN_TRY(kiln_call_sites_init(&executable->call_sites, executable->call_site_description));
  KILN_TRY(load_constants(executable, generated));
  if (executable->options.gpu) return load_on_gpu(executable, generated);
  executable->entry_offset = generated->image.functions[generated->entry].offset;
  executable->frame_bytes = generated->image.functions[generated->entry].stack_bytes;
  KILN_TRY(kiln_check_frames(executable->frame_bytes));
  KILN_TRY(kiln_code_map(generated->image.bytes, generated->image.size_bytes, &executable->code));
  return kiln_announce_code(&executable->options, generated, &executable->code);
}

static kiln_status_t build(compilation_t *c) {
  KILN_TRY(kiln_arena_run_deep(c->arena, generate, c));
  KILN_TRY(kiln_arena_run(&c->executable->arena, describe, c));
  return load(c->executable, &c->code.generated);
}

static kiln_status_t compile(compilation_t *c, const kiln_options_t *options,
                             kiln_executable_t **out_executable) {
  *out_executable = NULL;
  c->executable = malloc(sizeof *c->executable);
  if (!c->executable) return kiln_out_of_memory();
  *c->executable = (kiln_executable_t){.references = 1, .options = *options};
  kiln_arena_init(&c->executable->arena);
  // Folding must not depend on what the host program has done to the floating-point mode.
  kiln_float_mode_t caller_mode = kiln_float_mode_set(kiln_float_mode_standard(false));
  kiln_status_t status = build(c);
  kiln_float_mode_set(caller_mode);
  if (status) {
    kiln_executable_release(c->executable);
    return status;
  }
  *out_executable = c->executable;
  return KILN_OK;
}

kiln_status_t kiln_executable_create(kiln_bytes_t bytecode, const kiln_options_t *options,
                                     kiln_code_source_t source, const void *argument,
                                     kiln_executable_t **out_executable) {
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  compilation_t c = {&arena, bytecode, .source = source, .source_argument = argument};
  kiln_status_t status = compile(&c, options, out_executable);
  kiln_arena_deinit(&arena);
  return status;
}

static kiln_loadable_t generate_afresh(const kiln_graph_t *graph, const kiln_options_t *options,
                                       const void *argument) {
  (void)argument;
  kiln_generated_t generated = kiln_generate(graph, options);
  kiln_bytes_t sites =
      kiln_call_sites_describe(graph->arena, generated.call_site_count, generated.call_sites);
  return (kiln_loadable_t){generated, sites, calls_host(&generated)};
}

kiln_status_t kiln_compile_bytecode(kiln_bytes_t bytecode, const kiln_options_t *options,
                                    kiln_executable_t **out_executable) {
  return kiln_executable_create(bytecode, options, generate_afresh, NULL, out_executable);
}

kiln_status_t kiln_compile_graph(const kiln_graph_t *graph, const kiln_options_t *options,
                                 kiln_executable_t **out_executable) {
  compilation_t c = {.arena = graph->arena, .graph = graph, .source = generate_afresh};
  return compile(&c, options, out_executable);
}

void kiln_executable_retain(kiln_executable_t *executable) {
  atomic_fetch_add(&executable->references, 1);
}

void kiln_executable_release(kiln_executable_t *executable) {
  if (!executable || atomic_fetch_sub(&executable->references, 1) > 1) return;
  kiln_call_sites_deinit(&executable->call_sites);
  kiln_retire_code(&executable->options, &executable->code);
  kiln_drop_twin(executable);
  kiln_gpu_module_destroy(executable->gpu_module);
  kiln_memory_free(executable->constants, executable->info.constant_bytes);
  kiln_arena_deinit(&executable->arena);
  free(executable);
}

const kiln_executable_info_t *kiln_executable_info(const kiln_executable_t *executable) {
  return &executable->info;
}

int64_t kiln_executable_result_parameter(const kiln_executable_t *executable, size_t index) {
  return executable->result_parameters[index];
}

kiln_function_t kiln_executable_entry(const kiln_executable_t *executable,
                                      kiln_context_t *out_context) {
  static const atomic_int never_cancelled;
  *out_context = (kiln_context_t){.routines = kiln_routines,
                                  .constants = executable->constants,
                                  .cancel = &never_cancelled,
                                  .call_sites = executable->call_sites.sites.items};
  kiln_function_t entry = kiln_code_function(&executable->code, executable->entry_offset);
  return kiln_guard_entry(entry, executable->frame_bytes, executable->call_sites.sites.count > 0,
                          out_context);
}

kiln_status_t kiln_executable_run(const kiln_executable_t *executable, void *const *buffers,
                                  const kiln_run_options_t *options) {
  kiln_run_options_t run = options ? *options : (kiln_run_options_t){0};
  void *slab = NULL;
  int64_t slab_bytes = executable->gpu_module ? 0 : executable->info.slab_bytes;
  if (slab_bytes > 0) KILN_TRY(kiln_memory_allocate(slab_bytes, &slab));
  kiln_context_t context;
  kiln_function_t entry = kiln_executable_entry(executable, &context);
  context.slab = slab;
  if (run.cancel) context.cancel = run.cancel;
  context.device_id = run.device_id;
  context.device_index = run.device_index;
  context.peers = run.peers;
  context.user_data = run.user_data;
  kiln_float_mode_t caller_mode =
      kiln_float_mode_set(kiln_float_mode_standard(!executable->options.keep_subnormals));
  context.caller_float_mode = caller_mode;
  kiln_record_t *record = kiln_record_run(executable, &context, &entry);
  kiln_status_t status =
      executable->gpu_module
          ? kiln_gpu_run(executable->gpu_module, run.gpu ? run.gpu : executable->options.gpu,
                         &context, buffers)
          : entry(&context, buffers, 0, 1);
  if (record) kiln_record_end(record);
  kiln_float_mode_set(caller_mode);
  kiln_memory_free(slab, slab_bytes);
  return status;
}

// A model compiled for the shapes of its arguments.
#include <stdlib.h>

#include "api/model.h"
#include "api/process.h"
#include "compiler/profiled.h"
#include "runtime/memory.h"
#include "runtime/scratch.h"
#include "runtime/stack.h"

struct kiln_compiled_t {
  kiln_arena_t arena;  // holds what `info` points to
  kiln_model_info_t info;
  kiln_executable_t *executable;
  kiln_function_t entry;
  kiln_context_t context;
  kiln_float_mode_t float_mode;
  // A run's working memory is the slab, and then the list of pointers that the code takes.
  int64_t slab_bytes, scratch_bytes;
};

typedef struct compilation_t {
  kiln_arena_t *arena;
  const kiln_saved_t *saved;
  size_t argument_count;
  const kiln_shape_t *arguments;
  const kiln_graph_t *graph;
  kiln_compiled_t *compiled;
} compilation_t;

static kiln_type_t type_of(kiln_arena_t *arena, kiln_shape_t shape, size_t index) {
  const char *problem = NULL;
  if ((unsigned)shape.dtype >= KILN_TOKEN) problem = "has no element type";
  if (shape.rank < 0 || shape.rank > KILN_MAX_RANK) problem = "has a rank out of range";
  if (shape.rank > 0 && !shape.dims) problem = "has null for its dims";
  if (problem) kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "argument %zu %s", index, problem);
  return (kiln_type_t){shape.dtype, {(size_t)shape.rank, shape.dims}};
}

static void make_graph(void *argument) {
  compilation_t *c = argument;
  kiln_type_t *types = NULL;
  if (c->arguments) {
    kiln_saved_check_count(c->arena, c->saved, c->argument_count);
    types = KILN_NEW(c->arena, kiln_type_t, c->argument_count);
    for (size_t i = 0; i < c->argument_count; i++) types[i] = type_of(c->arena, c->arguments[i], i);
  }
  c->graph = kiln_saved_graph(c->arena, c->saved, c->argument_count, types);
}

static kiln_saved_arrays_t with_types(kiln_arena_t *arena, kiln_saved_arrays_t arrays,
                                      const kiln_argument_t *actual) {
  arrays.items = KILN_COPY(arena, kiln_saved_array_t, arrays.items, arrays.count);
  for (size_t i = 0; i < arrays.count; i++) arrays.items[i].type = actual[i].type;
  return arrays;
}

static void describe(void *argument) {
  const compilation_t *c = argument;
  kiln_arena_t *arena = &c->compiled->arena;
  const kiln_executable_info_t *info = kiln_executable_info(c->compiled->executable);
  kiln_saved_t bound = *c->saved;
  KILN_CHECK(arena, info->result_count == bound.results.count);
  bound.arguments = with_types(arena, bound.arguments, info->parameters);
  bound.results = with_types(arena, bound.results, info->results);
  c->compiled->info = kiln_describe_saved(arena, &bound);
}

static kiln_status_t compile(compilation_t *c) {
  kiln_compiled_t *compiled = c->compiled;
  kiln_options_t options;
  KILN_TRY(kiln_process_options(&options));
  // Constants of the graph are rounded in the standard mode, whatever the caller's.
  kiln_float_mode_t caller_mode = kiln_float_mode_set(kiln_float_mode_standard(false));
  kiln_status_t status = kiln_arena_run_deep(c->arena, make_graph, c);
  kiln_float_mode_set(caller_mode);
  KILN_TRY(status);
  KILN_TRY(kiln_compile_graph(c->graph, &options, &compiled->executable));
  if (kiln_recording_is_on()) KILN_TRY(kiln_make_twin(compiled->executable, c->graph));
  KILN_TRY(kiln_arena_run(&compiled->arena, describe, c));
  const kiln_executable_info_t *info = kiln_executable_info(compiled->executable);
  compiled->entry = kiln_executable_entry(compiled->executable, &compiled->context);
  compiled->float_mode = kiln_float_mode_standard(!options.keep_subnormals);
  compiled->slab_bytes = kiln_round_up(info->slab_bytes, KILN_MEMORY_ALIGNMENT);
  size_t pointer_bytes = (info->parameter_count + info->result_count) * sizeof(void *);
  compiled->scratch_bytes = compiled->slab_bytes + (int64_t)pointer_bytes;
  return kiln_memory_check_fits(compiled->scratch_bytes);
}

kiln_status_t kiln_model_compile(const kiln_model_t *model, size_t argument_count,
                                 const kiln_shape_t *arguments, kiln_compiled_t **out_compiled) {
  if (!out_compiled) return kiln_errorf(KILN_INVALID_ARGUMENT, "model: out_compiled is null");
  *out_compiled = NULL;
  if (!model) return kiln_errorf(KILN_INVALID_ARGUMENT, "model: the pointer to the model is null");
  kiln_compiled_t *compiled = calloc(1, sizeof *compiled);
  if (!compiled) return kiln_out_of_memory();
  kiln_arena_init(&compiled->arena);
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  kiln_status_t status = compile(
      &(compilation_t){&arena, model->saved, argument_count, arguments, .compiled = compiled});
  kiln_arena_deinit(&arena);
  if (status) {
    kiln_compiled_destroy(compiled);
    return status;
  }
  *out_compiled = compiled;
  return KILN_OK;
}

void kiln_compiled_destroy(kiln_compiled_t *compiled) {
  if (!compiled) return;
  kiln_executable_release(compiled->executable);
  kiln_arena_deinit(&compiled->arena);
  free(compiled);
}

const kiln_model_info_t *kiln_compiled_info(const kiln_compiled_t *compiled) {
  return compiled ? &compiled->info : NULL;
}

// An empty array is never read or written, but routines may still compute addresses from it.
static kiln_status_t list_pointers(const char *role, size_t count, const kiln_array_info_t *arrays,
                                   const void *const *pointers, void **out_pointers) {
  for (size_t i = 0; i < count; i++) {
    const void *pointer = pointers ? pointers[i] : NULL;
    if (!pointer && arrays[i].size_bytes) {
      return kiln_errorf(KILN_INVALID_ARGUMENT, "model: the pointer to %s %zu is null", role, i);
    }
    out_pointers[i] = pointer ? (void *)pointer : out_pointers;
  }
  return KILN_OK;
}

static kiln_status_t run(const kiln_compiled_t *compiled, const void *const *arguments,
                         void *const *results, uint8_t *scratch) {
  const kiln_model_info_t *info = &compiled->info;
  void **buffers = (void **)(scratch + compiled->slab_bytes);
  KILN_TRY(list_pointers("argument", info->argument_count, info->arguments, arguments, buffers));
  KILN_TRY(list_pointers("result", info->result_count, info->results, (const void *const *)results,
                         buffers + info->argument_count));
  kiln_context_t context = compiled->context;
  context.slab = scratch;
  kiln_float_mode_t caller_mode = kiln_float_mode_set(compiled->float_mode);
  context.caller_float_mode = caller_mode;
  kiln_function_t entry = compiled->entry;
  kiln_record_t *record = kiln_record_run(compiled->executable, &context, &entry);
  kiln_status_t status = entry(&context, buffers, 0, 1);
  if (record) kiln_record_end(record);
  kiln_float_mode_set(caller_mode);
  return status;
}

kiln_status_t kiln_compiled_run(const kiln_compiled_t *compiled, const void *const *arguments,
                                void *const *results) {
  if (!compiled) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "model: the pointer to the compiled model is null");
  }
  void *scratch;
  KILN_TRY(kiln_scratch_acquire((size_t)compiled->scratch_bytes, &scratch));
  kiln_status_t status = run(compiled, arguments, results, scratch);
  kiln_scratch_release(scratch);
  return status;
}

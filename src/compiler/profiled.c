#include "compiler/profiled.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "compiler/loaded.h"
#include "compiler/sharded.h"
#include "profile/perf_map.h"
#include "runtime/float_mode.h"
#include "runtime/stack.h"
#include "stablehlo/reader.h"

typedef struct kiln_twin_t {
  kiln_code_memory_t code;
  kiln_code_range_t entry;
  kiln_catalog_t *catalog;
} kiln_twin_t;

kiln_status_t kiln_announce_code(const kiln_options_t *options, const kiln_generated_t *generated,
                                 const kiln_code_memory_t *code) {
  if (!options->writes_perf_map) return KILN_OK;
  kiln_catalog_t *catalog;
  KILN_TRY(kiln_catalog_create(&generated->sections, options, &catalog));
  kiln_status_t status = kiln_perf_map_add(
      &(kiln_mapped_code_t){code->base, generated->module, generated->image.functions,
                            generated->entry, &generated->sections, catalog});
  kiln_catalog_release(catalog);
  return status;
}

// Addresses that perf has names for must not serve other code, so only their pages are given back.
void kiln_retire_code(const kiln_options_t *options, kiln_code_memory_t *code) {
  if (options->writes_perf_map && code->base) {
    madvise(code->base, code->size_bytes, MADV_DONTNEED);
  } else {
    kiln_code_unmap(code);
  }
}

typedef struct twinning_t {
  kiln_arena_t *arena;
  const kiln_executable_t *executable;
  const kiln_graph_t *graph;
  kiln_options_t options;
  kiln_generated_t generated;
} twinning_t;

// Compilation is repeatable, but the twin would corrupt memory if it ever were not.
static bool has_same_memory(const kiln_executable_t *executable, const kiln_generated_t *twin) {
  const kiln_executable_info_t *info = &executable->info;
  bool is_same = twin->slab_bytes == info->slab_bytes &&
                 twin->constant_bytes == info->constant_bytes &&
                 twin->call_site_count == executable->call_sites.sites.count;
  for (size_t i = 0; is_same && i < twin->constant_count; i++) {
    kiln_placed_constant_t placed = twin->constants[i];
    is_same = memcmp((const char *)executable->constants + placed.offset, placed.bytes.data,
                     placed.bytes.size) == 0;
  }
  return is_same;
}

static void generate(void *argument) {
  twinning_t *t = argument;
  const kiln_graph_t *graph =
      t->graph ? t->graph : kiln_stablehlo_read(t->arena, t->executable->info.bytecode);
  t->generated = kiln_generate(kiln_compiler_partition(graph, &t->options).graph, &t->options);
  KILN_CHECK(t->arena, has_same_memory(t->executable, &t->generated));
}

static kiln_status_t build(twinning_t *t, kiln_twin_t *twin) {
  kiln_float_mode_t caller_mode = kiln_float_mode_set(kiln_float_mode_standard(false));
  kiln_status_t status = kiln_arena_run_deep(t->arena, generate, t);
  kiln_float_mode_set(caller_mode);
  KILN_TRY(status);
  const kiln_image_t *image = &t->generated.image;
  twin->entry = image->functions[t->generated.entry];
  KILN_TRY(kiln_catalog_create(&t->generated.sections, &t->options, &twin->catalog));
  KILN_TRY(kiln_code_map(image->bytes, image->size_bytes, &twin->code));
  return kiln_announce_code(&t->options, &t->generated, &twin->code);
}

static void destroy(const kiln_executable_t *executable, kiln_twin_t *twin) {
  if (!twin) return;
  kiln_retire_code(&executable->options, &twin->code);
  kiln_catalog_release(twin->catalog);
  free(twin);
}

kiln_status_t kiln_make_twin(kiln_executable_t *executable, const kiln_graph_t *graph) {
  if (executable->twin) return KILN_OK;
  if (executable->options.gpu) {
    return kiln_errorf(KILN_UNIMPLEMENTED, "Kiln times single kernels only on the CPU");
  }
  kiln_twin_t *twin = calloc(1, sizeof *twin), *none = NULL;
  if (!twin) return kiln_out_of_memory();
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  twinning_t t = {graph ? graph->arena : &arena, executable, graph, .options = executable->options};
  t.options.is_timed = true;
  t.options.dump_folder = NULL;
  kiln_status_t status = build(&t, twin);
  kiln_arena_deinit(&arena);
  if (status || !atomic_compare_exchange_strong(&executable->twin, &none, twin)) {
    destroy(executable, twin);
  }
  return status;
}

void kiln_drop_twin(kiln_executable_t *executable) { destroy(executable, executable->twin); }

kiln_record_t *kiln_record_run(const kiln_executable_t *executable, kiln_context_t *context,
                               kiln_function_t *entry) {
  if (!kiln_recording_is_on()) return NULL;
  const kiln_twin_t *twin = executable->twin;
  kiln_record_t *record = kiln_record_begin(executable->info.name, twin ? twin->catalog : NULL);
  if (!record) return NULL;
  record->device = context->device_id;
  record->options = executable->options;
  if (!twin) return record;
  context->stopwatch = &record->watch;
  *entry =
      kiln_guard_entry(kiln_code_function(&twin->code, twin->entry.offset), twin->entry.stack_bytes,
                       executable->call_sites.sites.count > 0, context);
  return record;
}

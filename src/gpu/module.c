#include "gpu/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/cache.h"
#include "gpu/libraries/library.h"

typedef struct source_t {
  const kiln_gpu_t *gpu;
  const char *kernels;
  bool keep_subnormals;
  kiln_text_t text;
} source_t;

// The first line makes the source a whole key for the cache.
static void print_source(void *argument) {
  source_t *s = argument;
  kiln_text_printf(&s->text, "// Kiln " KILN_VERSION ", subnormals %s, for %.*s.\n",
                   s->keep_subnormals ? "kept" : "flushed",
                   (int)strcspn(s->gpu->facts.compiler, "\r\n"), s->gpu->facts.compiler);
  kiln_gpu_print_prelude(&s->text, s->gpu->driver->dialect);
  kiln_text_printf(&s->text, "%s", s->kernels);
}

static kiln_status_t load_or_compile(const source_t *s, void **out_handle) {
  const kiln_gpu_t *gpu = s->gpu;
  kiln_gpu_binary_t binary = kiln_gpu_cache_find(s->text.data);
  if (binary.data) kiln_status_free(gpu->driver->load(gpu->state, binary, out_handle));
  free(binary.data);
  if (*out_handle) return KILN_OK;
  binary = (kiln_gpu_binary_t){0};
  KILN_TRY(gpu->driver->compile(gpu->state, s->text.data, s->keep_subnormals, out_handle, &binary));
  if (binary.data) kiln_gpu_cache_store(s->text.data, binary);
  free(binary.data);
  return KILN_OK;
}

static kiln_status_t make_plans(const kiln_gpu_program_t *program, kiln_gpu_instance_t *instance) {
  instance->plans = calloc(program->commands.count, sizeof(void *));
  if (!instance->plans) return kiln_out_of_memory();
  for (size_t i = 0; i < program->commands.count; i++) {
    const kiln_gpu_command_t *call = &program->commands.items[i];
    if (call->kind != KILN_GPU_LIBRARY_CALL) continue;
    const kiln_gpu_place_t *places = (kiln_gpu_place_t *)(program->words.items + call->first_word);
    KILN_TRY(kiln_gpu_plan_create(instance->gpu, (kiln_gpu_library_id_t)call->number,
                                  places + call->count + call->result_count, &instance->plans[i]));
  }
  return KILN_OK;
}

static kiln_status_t fill_instance(const kiln_gpu_module_t *module, kiln_gpu_instance_t *instance) {
  const kiln_gpu_program_t *program = &module->program;
  kiln_gpu_t *gpu = instance->gpu;
  KILN_TRY(kiln_gpu_allocate(gpu, program->constant_bytes, &instance->constants));
  KILN_TRY(kiln_gpu_write(gpu, module->constants, program->constant_bytes, instance->constants, 0));
  if (program->library_call_count) KILN_TRY(make_plans(program, instance));
  if (!program->kernel_count) return KILN_OK;
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  source_t source = {gpu, program->text, module->keep_subnormals, {.arena = &arena}};
  kiln_status_t status = kiln_arena_run(&arena, print_source, &source);
  if (!status) status = load_or_compile(&source, &instance->handle);
  kiln_arena_deinit(&arena);
  for (size_t i = 0; !status && i < program->kernel_count; i++) {
    char name[24];
    snprintf(name, sizeof name, "k%zu", i);
    status = gpu->driver->find_kernel(gpu->state, instance->handle, name, &instance->kernels[i]);
  }
  return status;
}

static void destroy_instance(const kiln_gpu_module_t *module, kiln_gpu_instance_t *instance) {
  kiln_gpu_t *gpu = instance->gpu;
  if (instance->handle) {
    gpu->driver->unload(gpu->state, instance->handle, module->program.kernel_count,
                        instance->kernels);
  }
  for (size_t i = 0; instance->plans && i < module->program.commands.count; i++) {
    kiln_gpu_plan_destroy(instance->plans[i]);
  }
  free(instance->plans);
  kiln_gpu_free(gpu, instance->constants, module->program.constant_bytes);
  free(instance);
}

static kiln_status_t find_or_add(kiln_gpu_module_t *module, kiln_gpu_t *gpu,
                                 const kiln_gpu_instance_t **out_instance) {
  for (*out_instance = module->instances; *out_instance; *out_instance = (*out_instance)->next) {
    if ((*out_instance)->gpu == gpu) return KILN_OK;
  }
  kiln_gpu_instance_t *instance =
      calloc(1, sizeof *instance + module->program.kernel_count * sizeof(void *));
  if (!instance) return kiln_out_of_memory();
  instance->next = module->instances;
  instance->gpu = gpu;
  kiln_status_t status = fill_instance(module, instance);
  if (status) {
    destroy_instance(module, instance);
    return status;
  }
  *out_instance = module->instances = instance;
  return KILN_OK;
}

kiln_status_t kiln_gpu_module_load(kiln_gpu_module_t *module, kiln_gpu_t *gpu,
                                   const kiln_gpu_instance_t **out_instance) {
  pthread_mutex_lock(&module->lock);
  kiln_status_t status = find_or_add(module, gpu, out_instance);
  pthread_mutex_unlock(&module->lock);
  return status;
}

static void *copy_of(const void *items, size_t count, size_t item_bytes) {
  void *copy = calloc(count + 1, item_bytes);
  return copy && count ? memcpy(copy, items, count * item_bytes) : copy;
}

kiln_status_t kiln_gpu_module_create(const kiln_gpu_program_t *program, const void *constants,
                                     const kiln_options_t *options,
                                     kiln_gpu_module_t **out_module) {
  kiln_gpu_module_t *module = *out_module = malloc(sizeof *module);
  if (!module) return kiln_out_of_memory();
  *module = (kiln_gpu_module_t){*program,
                                constants,
                                options->keep_subnormals,
                                options->gpu_libraries != KILN_USE_OFF,
                                PTHREAD_MUTEX_INITIALIZER,
                                NULL};
  kiln_gpu_program_t *own = &module->program;
  own->text = strdup(program->text);
  own->commands.items =
      copy_of(program->commands.items, program->commands.count, sizeof(kiln_gpu_command_t));
  own->words.items = copy_of(program->words.items, program->words.count, sizeof(int64_t));
  if (own->text && own->commands.items && own->words.items) return KILN_OK;
  kiln_gpu_module_destroy(module);
  *out_module = NULL;
  return kiln_out_of_memory();
}

void kiln_gpu_module_destroy(kiln_gpu_module_t *module) {
  if (!module) return;
  for (kiln_gpu_instance_t *instance = module->instances, *next; instance; instance = next) {
    next = instance->next;
    destroy_instance(module, instance);
  }
  free((char *)module->program.text);
  free(module->program.commands.items);
  free(module->program.words.items);
  free(module);
}

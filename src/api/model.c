#include "api/model.h"

#include <stdlib.h>

#include "model/file.h"
#include "runtime/stack.h"

static const kiln_array_info_t *describe_arrays(kiln_arena_t *arena, kiln_saved_arrays_t arrays) {
  _Static_assert((int)KILN_SYMBOLIC == (int)KILN_OPEN_DIM, "sizes are copied as they are");
  kiln_array_info_t *infos = KILN_NEW(arena, kiln_array_info_t, arrays.count);
  for (size_t i = 0; i < arrays.count; i++) {
    const kiln_saved_array_t *array = &arrays.items[i];
    kiln_ints_t dims = array->type.dims;
    kiln_text_t text = {.arena = arena};
    kiln_saved_print_type(&text, array);
    infos[i] = (kiln_array_info_t){
        {array->type.dtype, (int32_t)dims.count, KILN_COPY(arena, int64_t, dims.items, dims.count)},
        kiln_type_is_open(array->type) ? KILN_SYMBOLIC : kiln_type_bytes(array->type),
        kiln_arena_format(arena, "%s", array->name ? array->name : ""),
        text.data};
  }
  return infos;
}

kiln_model_info_t kiln_describe_saved(kiln_arena_t *arena, const kiln_saved_t *saved) {
  return (kiln_model_info_t){kiln_arena_format(arena, "%s", saved->name), saved->arguments.count,
                             saved->results.count, describe_arrays(arena, saved->arguments),
                             describe_arrays(arena, saved->results)};
}

typedef struct loading_t {
  const char *path;  // if null, `bytes` are copied
  kiln_bytes_t bytes;
  kiln_model_t *model;
} loading_t;

static void load(void *argument) {
  const loading_t *l = argument;
  kiln_arena_t *arena = &l->model->arena;
  if (l->path) {
    l->model->saved = kiln_saved_load(arena, l->path);
  } else {
    kiln_bytes_t copy = {l->bytes.size, KILN_COPY(arena, char, l->bytes.data, l->bytes.size)};
    l->model->saved = kiln_saved_read(arena, copy);
  }
  l->model->info = kiln_describe_saved(arena, l->model->saved);
}

static kiln_status_t create(loading_t loading, kiln_model_t **out_model) {
  if (!out_model) return kiln_errorf(KILN_INVALID_ARGUMENT, "model: out_model is null");
  *out_model = NULL;
  if (!loading.path && !loading.bytes.data) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "model: the pointer to the path or the bytes is null");
  }
  loading.model = calloc(1, sizeof *loading.model);
  if (!loading.model) return kiln_out_of_memory();
  kiln_arena_init(&loading.model->arena);
  kiln_status_t status = kiln_arena_run_deep(&loading.model->arena, load, &loading);
  if (status) {
    kiln_model_destroy(loading.model);
    return status;
  }
  *out_model = loading.model;
  return KILN_OK;
}

kiln_status_t kiln_model_load(const char *path, kiln_model_t **out_model) {
  return create((loading_t){.path = path}, out_model);
}

kiln_status_t kiln_model_create(const void *bytes, size_t size_bytes, kiln_model_t **out_model) {
  return create((loading_t){.bytes = {size_bytes, bytes}}, out_model);
}

void kiln_model_destroy(kiln_model_t *model) {
  if (!model) return;
  kiln_arena_deinit(&model->arena);
  free(model);
}

const kiln_model_info_t *kiln_model_info(const kiln_model_t *model) {
  return model ? &model->info : NULL;
}

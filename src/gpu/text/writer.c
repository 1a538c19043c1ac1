#include "gpu/text/writer.h"

#include <inttypes.h>
#include <string.h>

void kiln_gpu_begin_kernel(kiln_gpu_writer_t *w, int64_t threads, int64_t tile_count) {
  kiln_arena_clear(w->arena);
  *w = (kiln_gpu_writer_t){.arena = w->arena,
                           .options = w->options,
                           .functions = w->functions,
                           .names = w->names,
                           .launch = {.groups = tile_count, .threads = threads},
                           .tile_count = tile_count,
                           .index_type = "s32",
                           .declarations.arena = w->arena,
                           .body.arena = w->arena};
  KILN_PUSH(w->arena, &w->scopes, 0);
}

const char *kiln_gpu_end_kernel(kiln_gpu_writer_t *w) {
  kiln_gpu_close_to(w, 0);
  kiln_text_t text = {.arena = w->arena};
  for (size_t i = 0; i < w->launch.memory_count; i++) {
    kiln_text_printf(&text, "%sGLOBAL u8 *m%zu", i ? ", " : "", i);
  }
  for (size_t i = 0; i < w->launch.number_count; i++) {
    kiln_text_printf(&text, "%ss64 n%zu", text.size ? ", " : "", i);
  }
  return KILN_GPU_FORMAT(w, "(%s) {\n  const s32 thread = THREAD_ID;\n%s%s\n",
                         kiln_text_string(&text), kiln_text_string(&w->declarations), w->body.data);
}

static void write_indented(kiln_gpu_writer_t *w, const char *format, va_list arguments)
    KILN_PRINTF(2, 0);
static void write_indented(kiln_gpu_writer_t *w, const char *format, va_list arguments) {
  kiln_text_printf(&w->body, "%*s", 2 * (int)w->scopes.count, "");
  kiln_text_vprintf(&w->body, format, arguments);
}

void kiln_gpu_line(kiln_gpu_writer_t *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_indented(w, format, arguments);
  va_end(arguments);
  kiln_text_printf(&w->body, "\n");
}

void kiln_gpu_open(kiln_gpu_writer_t *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  write_indented(w, format, arguments);
  va_end(arguments);
  kiln_text_printf(&w->body, "%s{\n", w->body.data[w->body.size - 1] == ' ' ? "" : " ");
  KILN_PUSH(w->arena, &w->scopes, w->known.count);
}

void kiln_gpu_close(kiln_gpu_writer_t *w) {
  size_t kept = w->scopes.items[--w->scopes.count];
  while (w->known.count > kept) w->names[w->known.items[--w->known.count]] = NULL;
  kiln_gpu_line(w, "}");
}

void kiln_gpu_close_to(kiln_gpu_writer_t *w, size_t depth) {
  while (w->scopes.count > depth) kiln_gpu_close(w);
}

// A lone thread waits for nobody, but the slab holds different types in turn, which a compiler
// would take to be different memory.
void kiln_gpu_barrier(kiln_gpu_writer_t *w) {
  kiln_gpu_line(w, w->launch.threads > 1 ? "BARRIER();" : "FENCE();");
}

const char *kiln_gpu_new_name(kiln_gpu_writer_t *w, const char *stem) {
  return KILN_GPU_FORMAT(w, "%s%d", stem, w->name_count++);
}

static bool has_text(const void *item, const void *key) { return strcmp(item, key) == 0; }

void kiln_gpu_declare_once(kiln_gpu_writer_t *w, const char *format, ...) {
  kiln_text_t line = {.arena = w->arena};
  va_list arguments;
  va_start(arguments, format);
  kiln_text_vprintf(&line, format, arguments);
  va_end(arguments);
  uint64_t hash = kiln_hash_bytes(0, line.data, line.size);
  if (kiln_table_find(&w->declared, hash, has_text, line.data)) return;
  kiln_table_insert(w->arena, &w->declared, hash, line.data);
  kiln_text_printf(&w->declarations, "  %s\n", line.data);
}

const char *kiln_gpu_number(kiln_gpu_writer_t *w, int64_t value) {
  kiln_gpu_launch_t *launch = &w->launch;
  if (launch->number_count == KILN_GPU_MAX_NUMBERS) return KILN_GPU_FORMAT(w, "%" PRId64, value);
  launch->numbers[launch->number_count] = value;
  return KILN_GPU_FORMAT(w, "n%zu", launch->number_count++);
}

int64_t kiln_gpu_memory_of(const kiln_buffer_t *buffer) {
  if (buffer->home == KILN_IN_TABLE) return buffer->place;
  return buffer->home == KILN_IN_CONSTANTS ? KILN_GPU_CONSTANTS : KILN_GPU_SLAB;
}

int64_t kiln_gpu_offset_of(const kiln_buffer_t *buffer) {
  return buffer->home == KILN_IN_TABLE ? 0 : buffer->place;
}

static size_t memory_argument(kiln_gpu_writer_t *w, int64_t memory) {
  kiln_gpu_launch_t *launch = &w->launch;
  size_t i = 0;
  while (i < launch->memory_count && launch->memories[i] != memory) i++;
  KILN_CHECK(w->arena, i < KILN_GPU_MAX_MEMORIES);
  if (i == launch->memory_count) launch->memories[launch->memory_count++] = memory;
  return i;
}

const char *kiln_gpu_pointer(kiln_gpu_writer_t *w, const kiln_buffer_t *buffer,
                             kiln_dtype_t dtype) {
  uint64_t key = kiln_hash_mix(0, (uint64_t)buffer->storage->id * KILN_DTYPE_COUNT + dtype);
  const char *name = kiln_table_find(&w->pointers, key, NULL, NULL);
  if (name) return name;
  name = kiln_gpu_new_name(w, "b");
  kiln_table_insert(w->arena, &w->pointers, key, (char *)name);
  const char *type = kiln_gpu_memory_type(dtype);
  size_t memory = memory_argument(w, kiln_gpu_memory_of(buffer));
  const char *offset = buffer->home == KILN_IN_TABLE ? "0" : kiln_gpu_number(w, buffer->place);
  kiln_text_printf(&w->declarations, "  GLOBAL %s *const %s = (GLOBAL %s *)(m%zu + %s);\n", type,
                   name, type, memory, offset);
  return name;
}

void kiln_gpu_make_local(kiln_gpu_writer_t *w, const kiln_buffer_t *storage, kiln_dtype_t dtype) {
  kiln_gpu_local_t local = {kiln_gpu_new_name(w, "l"),
                            kiln_buffer_elements(storage, dtype) / w->tile_count};
  kiln_table_insert(w->arena, &w->locals, storage->id,
                    KILN_COPY(w->arena, kiln_gpu_local_t, &local, 1));
  kiln_text_printf(&w->declarations, "  %s%s %s[%" PRId64 "];\n",
                   w->launch.threads > 1 ? "SHARED " : "", kiln_gpu_memory_type(dtype), local.name,
                   local.share);
}

#include "cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "cli/measure.h"
#include "cli/npy.h"
#include "model/file.h"
#include "runtime/memory.h"

void *kiln_allocate_array(kiln_arena_t *arena, int64_t size_bytes) {
  kiln_status_t status = kiln_memory_check_fits(size_bytes);
  if (status) kiln_arena_unwind(arena, status);
  char *memory = KILN_NEW(arena, char, (size_t)size_bytes + KILN_MEMORY_ALIGNMENT);
  return memory + -(uintptr_t)memory % KILN_MEMORY_ALIGNMENT;
}

typedef struct reading_t {
  kiln_arena_t *arena;
  kiln_bytes_t bytes;
  kiln_npy_t array;
} reading_t;

static void parse(void *argument) {
  reading_t *r = argument;
  r->array = kiln_npy_read(r->arena, r->bytes);
}

static kiln_npy_t read_argument(kiln_arena_t *arena, const kiln_saved_t *saved, size_t index,
                                const char *path) {
  reading_t reading = {.arena = arena, .bytes = kiln_read_file(arena, path)};
  kiln_work_on_file(arena, path, parse, &reading);
  kiln_npy_t array = reading.array;
  kiln_dtype_t expected = saved->arguments.items[index].type.dtype;
  if (array.is_opaque) {
    int element_bytes = kiln_dtype_bytes(array.type.dtype);
    if (!kiln_npy_is_opaque(expected) || kiln_dtype_bytes(expected) != element_bytes) {
      kiln_saved_refuse_argument(
          arena, saved, index,
          kiln_arena_format(arena, "%s holds %d-byte elements of a type that NumPy lacks", path,
                            element_bytes));
    }
    array.type.dtype = expected;
  }
  kiln_saved_check_argument(arena, saved, index, array.type, path);
  return array;
}

static bool parse_shape(kiln_arena_t *arena, const char *word, kiln_ints_t *out_dims) {
  int64_t *dims = KILN_NEW(arena, int64_t, KILN_MAX_RANK);
  *out_dims = (kiln_ints_t){0, dims};
  if (strcmp(word, "scalar") == 0) return true;
  for (char *end; out_dims->count < KILN_MAX_RANK && *word >= '0' && *word <= '9'; word = end + 1) {
    dims[out_dims->count++] = strtoll(word, &end, 10);
    if (*end != 'x') return !*end;
  }
  return false;
}

static kiln_npy_t invent_argument(kiln_arena_t *arena, const kiln_saved_t *saved, size_t index,
                                  kiln_ints_t dims) {
  kiln_type_t type = {saved->arguments.items[index].type.dtype, dims};
  kiln_saved_check_argument(arena, saved, index, type, NULL);
  void *data = kiln_allocate_array(arena, kiln_type_bytes(type));
  kiln_fill(type.dtype, kiln_type_elements(type), (kiln_fill_t){0, 1, .seed = index + 1}, data);
  return (kiln_npy_t){type, .data = data};
}

static kiln_arguments_t collect(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count,
                                char *const *words, bool invents) {
  const kiln_type_t *fixed = invents && !count ? kiln_saved_fixed_types(arena, saved) : NULL;
  if (fixed) count = saved->arguments.count;
  kiln_saved_check_count(arena, saved, count);
  kiln_arguments_t all = {count, KILN_NEW(arena, kiln_type_t, count),
                          KILN_NEW(arena, const void *, count)};
  for (size_t i = 0; i < count; i++) {
    kiln_ints_t dims = fixed ? fixed[i].dims : KILN_NO_INTS;
    kiln_npy_t array = fixed || (invents && parse_shape(arena, words[i], &dims))
                           ? invent_argument(arena, saved, i, dims)
                           : read_argument(arena, saved, i, words[i]);
    all.types[i] = array.type;
    all.data[i] = array.data;
  }
  return all;
}

kiln_arguments_t kiln_read_arguments(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count,
                                     char *const *words) {
  return collect(arena, saved, count, words, false);
}

kiln_arguments_t kiln_read_or_invent_arguments(kiln_arena_t *arena, const kiln_saved_t *saved,
                                               size_t count, char *const *words) {
  return collect(arena, saved, count, words, true);
}

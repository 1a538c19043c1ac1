#include "model/exported.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "graph/verify.h"
#include "model/flatbuffer.h"

// The fields of JAX's schema that matter here. Newer files list each distinct type once.
enum {
  FUNCTION_NAME = 1,
  ARGUMENT_TYPES = 3,
  RESULT_TYPES = 5,
  PLATFORMS = 9,
  DISABLED_CHECKS = 12,
  MODULE = 13,
  CALLING_CONVENTION = 14,
  KEPT_ARGUMENTS = 15,
  DISTINCT_TYPES = 19,
  ARGUMENT_TYPE_NUMBERS = 22,
  RESULT_TYPE_NUMBERS = 23,
};
enum { TYPE_SHAPE = 1, TYPE_DTYPE = 2 };
enum { CHECK_KIND = 0, PLATFORM_CHECK = 0 };

enum { OLDEST_CONVENTION = 9, NEWEST_CONVENTION = 10, MAX_SYMBOL_BYTES = 256 };

// By the schema's codes. A random key is its words, in one more dimension.
static const struct {
  kiln_dtype_t dtype;
  int key_words;
} dtypes[] = {
    {KILN_PRED, 0},       {KILN_S8, 0},         {KILN_S16, 0},
    {KILN_S32, 0},        {KILN_S64, 0},        {KILN_U8, 0},
    {KILN_U16, 0},        {KILN_U32, 0},        {KILN_U64, 0},
    {KILN_F16, 0},        {KILN_F32, 0},        {KILN_F64, 0},
    {KILN_C64, 0},        {KILN_C128, 0},       {KILN_BF16, 0},
    {KILN_S4, 0},         {KILN_U4, 0},         {KILN_F8E4M3B11FNUZ, 0},
    {KILN_F8E4M3FN, 0},   {KILN_F8E4M3FNUZ, 0}, {KILN_F8E5M2, 0},
    {KILN_F8E5M2FNUZ, 0}, {KILN_PRED, 0},       {KILN_F8E4M3, 0},
    {KILN_F8E3M4, 0},     {KILN_F8E8M0FNU, 0},  {KILN_F4E2M1FN, 0},
    {KILN_U32, 2},        {KILN_U32, 4},        {KILN_U32, 4},
};

static const char *copy_string(kiln_arena_t *arena, kiln_bytes_t string) {
  int length = (int)kiln_min((int64_t)string.size, MAX_SYMBOL_BYTES);
  return kiln_arena_format(arena, "%.*s", length, (const char *)string.data);
}

static kiln_saved_array_t read_type(kiln_flat_table_t table) {
  kiln_arena_t *arena = table.arena;
  uint64_t code = kiln_flat_number(table, TYPE_DTYPE, 1);
  kiln_flat_vector_t shape = kiln_flat_vector(table, TYPE_SHAPE, KILN_FLAT_OFFSET);
  if (code >= KILN_COUNTOF(dtypes) || shape.count + !!dtypes[code].key_words > KILN_MAX_RANK) {
    kiln_arena_fail(arena, KILN_UNIMPLEMENTED,
                    "an exported array has element type %" PRIu64
                    " and %zu dimensions, which is not supported",
                    code, shape.count);
  }
  size_t rank = shape.count;
  int64_t *dims = KILN_NEW(arena, int64_t, rank + 1);
  const char **symbols = KILN_NEW(arena, const char *, rank + 1);
  for (size_t d = 0; d < rank; d++) {
    const char *size = copy_string(arena, kiln_flat_string_at(shape, d));
    bool is_number = *size && !size[strspn(size, "0123456789")];
    dims[d] = is_number ? strtoll(size, NULL, 10) : KILN_OPEN_DIM;
    if (!is_number) symbols[d] = size;
  }
  if (dtypes[code].key_words) dims[rank++] = dtypes[code].key_words;
  int64_t least[KILN_MAX_RANK + 1];
  for (size_t d = 0; d < rank; d++) least[d] = symbols[d] ? 1 : dims[d];
  const char *problem = kiln_type_problem((kiln_type_t){dtypes[code].dtype, {rank, least}});
  if (problem) kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "an exported array %s", problem);
  return (kiln_saved_array_t){{dtypes[code].dtype, {rank, dims}}, .symbols = symbols};
}

// Tables may be shared, so each is read once: the result then stays in proportion to the file.
static kiln_saved_arrays_t read_types(kiln_flat_table_t root, int tables_field, int numbers_field,
                                      kiln_table_t *seen) {
  kiln_flat_vector_t numbers = kiln_flat_vector(root, numbers_field, sizeof(uint32_t));
  kiln_flat_vector_t tables =
      kiln_flat_vector(root, numbers.count ? DISTINCT_TYPES : tables_field, KILN_FLAT_OFFSET);
  kiln_saved_arrays_t arrays = {0};
  for (size_t i = 0; i < (numbers.count ? numbers.count : tables.count); i++) {
    kiln_flat_table_t table =
        kiln_flat_table_at(tables, numbers.count ? kiln_flat_number_at(numbers, i) : i);
    kiln_saved_array_t *array = kiln_table_find(seen, table.position, NULL, NULL);
    if (!array) {
      array = KILN_NEW(root.arena, kiln_saved_array_t, 1);
      *array = read_type(table);
      kiln_table_insert(root.arena, seen, table.position, array);
    }
    KILN_PUSH(root.arena, &arrays, *array);
  }
  return arrays;
}

static bool runs_on_any_platform(kiln_flat_table_t root) {
  kiln_flat_vector_t checks = kiln_flat_vector(root, DISABLED_CHECKS, KILN_FLAT_OFFSET);
  for (size_t i = 0; i < checks.count; i++) {
    if (kiln_flat_number(kiln_flat_table_at(checks, i), CHECK_KIND, 1) == PLATFORM_CHECK)
      return true;
  }
  return false;
}

static int64_t find_platform(kiln_flat_table_t root) {
  kiln_flat_vector_t platforms = kiln_flat_vector(root, PLATFORMS, KILN_FLAT_OFFSET);
  for (size_t i = 0; i < platforms.count; i++) {
    kiln_bytes_t name = kiln_flat_string_at(platforms, i);
    if (name.size == strlen("cpu") && memcmp(name.data, "cpu", name.size) == 0) {
      return platforms.count > 1 ? (int64_t)i : -1;
    }
  }
  if (runs_on_any_platform(root)) return platforms.count > 1 ? 0 : -1;
  kiln_arena_fail(root.arena, KILN_INVALID_ARGUMENT,
                  "the program was exported for %s; export it with \"cpu\" among its platforms",
                  copy_string(root.arena, kiln_flat_string_at(platforms, 0)));
}

static kiln_ints_t read_passed(kiln_flat_table_t root, size_t argument_count) {
  kiln_flat_vector_t kept = kiln_flat_vector(root, KEPT_ARGUMENTS, sizeof(uint16_t));
  int64_t *passed = KILN_NEW(root.arena, int64_t, kept.count);
  for (size_t i = 0; i < kept.count; i++) {
    passed[i] = (int64_t)kiln_flat_number_at(kept, i);
    if ((size_t)passed[i] >= argument_count) {
      kiln_arena_fail(root.arena, KILN_INVALID_ARGUMENT,
                      "the exported program is damaged: it uses an argument that it lacks");
    }
  }
  return (kiln_ints_t){kept.count, passed};
}

kiln_saved_t kiln_exported_read(kiln_arena_t *arena, kiln_bytes_t bytes) {
  kiln_flat_table_t root = kiln_flat_root(arena, bytes);
  kiln_saved_t saved = {.bytecode = kiln_flat_bytes(kiln_flat_vector(root, MODULE, 1))};
  uint64_t convention = kiln_flat_number(root, CALLING_CONVENTION, sizeof(uint16_t));
  if (convention < OLDEST_CONVENTION || convention > NEWEST_CONVENTION) {
    kiln_arena_fail(arena, KILN_UNIMPLEMENTED,
                    "the exported program has calling convention %" PRIu64
                    ", and Kiln knows %d to %d",
                    convention, OLDEST_CONVENTION, NEWEST_CONVENTION);
  }
  saved.name = copy_string(arena, kiln_flat_bytes(kiln_flat_vector(root, FUNCTION_NAME, 1)));
  kiln_table_t seen = {0};
  saved.arguments = read_types(root, ARGUMENT_TYPES, ARGUMENT_TYPE_NUMBERS, &seen);
  saved.results = read_types(root, RESULT_TYPES, RESULT_TYPE_NUMBERS, &seen);
  saved.platform = find_platform(root);
  saved.passed = read_passed(root, saved.arguments.count);
  return saved;
}

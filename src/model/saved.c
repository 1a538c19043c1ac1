#include "model/saved.h"

#include <inttypes.h>
#include <string.h>

#include "base/table.h"
#include "graph/text.h"
#include "graph/verify.h"
#include "model/exported.h"
#include "model/flatbuffer.h"
#include "passes/lapack_calls.h"
#include "stablehlo/entry.h"

bool kiln_is_bytecode(kiln_bytes_t bytes) {
  static const char mark[] = "ML\xefR";
  return bytes.size >= strlen(mark) && memcmp(bytes.data, mark, strlen(mark)) == 0;
}

bool kiln_is_saved_program(kiln_bytes_t bytes) {
  return kiln_is_bytecode(bytes) || kiln_flat_has_root(bytes);
}

static kiln_saved_arrays_t arrays_of(kiln_arena_t *arena, size_t count,
                                     const kiln_entry_port_t *ports) {
  kiln_saved_arrays_t arrays = {0};
  for (size_t i = 0; i < count; i++) {
    KILN_PUSH(arena, &arrays, (kiln_saved_array_t){ports[i].type, .name = ports[i].name});
  }
  return arrays;
}

static void describe_bytecode(kiln_arena_t *arena, const kiln_entry_t *entry, kiln_saved_t *saved) {
  size_t count = entry->parameters.count;
  int64_t *all = KILN_NEW(arena, int64_t, count);
  for (size_t i = 0; i < count; i++) all[i] = (int64_t)i;
  saved->name = entry->name;
  saved->arguments = arrays_of(arena, count, entry->parameters.items);
  saved->results = arrays_of(arena, entry->results.count, entry->results.items);
  saved->passed = (kiln_ints_t){count, all};
}

static void require_agreement(kiln_arena_t *arena, bool agrees) {
  if (!agrees) {
    kiln_arena_fail(arena, KILN_INVALID_ARGUMENT,
                    "the exported program is damaged: its types are not those of its module");
  }
}

static void name_array(kiln_arena_t *arena, kiln_entry_port_t port, kiln_saved_array_t *array) {
  require_agreement(arena, kiln_type_fits(array->type, port.type));
  array->name = port.name;
}

static void name_exported(kiln_arena_t *arena, const kiln_entry_t *entry, kiln_saved_t *saved) {
  size_t first = saved->platform >= 0;
  require_agreement(arena, entry->parameters.count == first + saved->passed.count &&
                               entry->results.count == saved->results.count);
  for (size_t i = 0; i < saved->passed.count; i++) {
    name_array(arena, entry->parameters.items[first + i],
               &saved->arguments.items[saved->passed.items[i]]);
  }
  for (size_t i = 0; i < saved->results.count; i++) {
    name_array(arena, entry->results.items[i], &saved->results.items[i]);
  }
}

const kiln_saved_t *kiln_saved_read(kiln_arena_t *arena, kiln_bytes_t bytes) {
  if (!kiln_is_saved_program(bytes)) {
    kiln_arena_fail(arena, KILN_INVALID_ARGUMENT,
                    "this is neither a program that jax.export serialized nor StableHLO bytecode");
  }
  kiln_saved_t *saved = KILN_NEW(arena, kiln_saved_t, 1);
  *saved = kiln_is_bytecode(bytes) ? (kiln_saved_t){.bytecode = bytes, .platform = -1}
                                   : kiln_exported_read(arena, bytes);
  kiln_entry_t entry = kiln_stablehlo_entry(arena, saved->bytecode);
  if (entry.device_count > 1) {
    kiln_arena_fail(arena, KILN_UNIMPLEMENTED,
                    "the program is for %" PRId64 " devices; without JAX, Kiln runs those for one",
                    entry.device_count);
  }
  (kiln_is_bytecode(bytes) ? describe_bytecode : name_exported)(arena, &entry, saved);
  return saved;
}

static const char *symbol_of(const kiln_saved_array_t *array, size_t dimension) {
  return array->symbols ? array->symbols[dimension] : NULL;
}

void kiln_saved_print_type(kiln_text_t *text, const kiln_saved_array_t *array) {
  kiln_text_printf(text, "%s[", kiln_dtype_name(array->type.dtype));
  for (size_t d = 0; d < array->type.dims.count; d++) {
    int64_t size = array->type.dims.items[d];
    if (d) kiln_text_printf(text, ",");
    if (size != KILN_OPEN_DIM) {
      kiln_text_printf(text, "%" PRId64, size);
    } else {
      kiln_text_printf(text, "%s", symbol_of(array, d) ? symbol_of(array, d) : "?");
    }
  }
  kiln_text_printf(text, "]");
}

static void print_argument(kiln_text_t *text, const kiln_saved_t *saved, size_t index) {
  const char *name = saved->arguments.items[index].name;
  kiln_text_printf(text, "argument %zu", index);
  if (name) kiln_text_printf(text, " (%s)", name);
}

void kiln_saved_check_count(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count) {
  enum { MOST_LISTED = 8 };
  size_t expected = saved->arguments.count;
  if (count == expected) return;
  kiln_text_t text = {.arena = arena};
  for (size_t i = 0; i < expected && i < MOST_LISTED; i++) {
    const kiln_saved_array_t *argument = &saved->arguments.items[i];
    if (i) kiln_text_printf(&text, ", ");
    if (argument->name) kiln_text_printf(&text, "%s: ", argument->name);
    kiln_saved_print_type(&text, argument);
  }
  kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "%s(%s%s) takes %zu argument%s, but got %zu",
                  saved->name, kiln_text_string(&text), expected > MOST_LISTED ? ", ..." : "",
                  expected, expected == 1 ? "" : "s", count);
}

_Noreturn void kiln_saved_refuse_argument(kiln_arena_t *arena, const kiln_saved_t *saved,
                                          size_t index, const char *actual) {
  kiln_text_t text = {.arena = arena};
  print_argument(&text, saved, index);
  kiln_text_printf(&text, " should be ");
  kiln_saved_print_type(&text, &saved->arguments.items[index]);
  kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "%s, but %s", text.data, actual);
}

static _Noreturn void fail_argument(kiln_arena_t *arena, const kiln_saved_t *saved, size_t index,
                                    kiln_type_t type, const char *origin, const char *reason) {
  kiln_text_t text = {.arena = arena};
  kiln_text_printf(&text, "%s is ", origin ? origin : "it");
  kiln_type_print(&text, type);
  kiln_text_printf(&text, "%s", reason);
  kiln_saved_refuse_argument(arena, saved, index, text.data);
}

void kiln_saved_check_argument(kiln_arena_t *arena, const kiln_saved_t *saved, size_t index,
                               kiln_type_t type, const char *origin) {
  const char *problem = kiln_type_problem(type);
  if (problem) {
    fail_argument(arena, saved, index, type, origin,
                  kiln_arena_format(arena, ", which %s", problem));
  }
  if (!kiln_type_fits(type, saved->arguments.items[index].type)) {
    fail_argument(arena, saved, index, type, origin, "");
  }
}

typedef struct binding_t {
  const char *symbol;
  size_t argument;
  int64_t size;
} binding_t;

static bool has_symbol(const void *binding, const void *symbol) {
  return strcmp(((const binding_t *)binding)->symbol, symbol) == 0;
}

// The module checks this too, with all its other constraints, but cannot name the arguments.
static void check_symbols(kiln_arena_t *arena, const kiln_saved_t *saved,
                          const kiln_type_t *types) {
  kiln_table_t bindings = {0};
  for (size_t i = 0; i < saved->arguments.count; i++) {
    for (size_t d = 0; d < types[i].dims.count; d++) {
      binding_t here = {symbol_of(&saved->arguments.items[i], d), i, types[i].dims.items[d]};
      if (!here.symbol) continue;
      uint64_t hash = kiln_hash_bytes(0, here.symbol, strlen(here.symbol));
      const binding_t *first = kiln_table_find(&bindings, hash, has_symbol, here.symbol);
      if (!first) kiln_table_insert(arena, &bindings, hash, KILN_COPY(arena, binding_t, &here, 1));
      if (!first || first->size == here.size) continue;
      kiln_text_t reason = {.arena = arena};
      kiln_text_printf(&reason, ", and %s is %" PRId64 " in ", here.symbol, first->size);
      print_argument(&reason, saved, first->argument);
      fail_argument(arena, saved, i, types[i], NULL, reason.data);
    }
  }
}

const kiln_type_t *kiln_saved_fixed_types(kiln_arena_t *arena, const kiln_saved_t *saved) {
  kiln_type_t *types = KILN_NEW(arena, kiln_type_t, saved->arguments.count);
  for (size_t i = 0; i < saved->arguments.count; i++) {
    types[i] = saved->arguments.items[i].type;
    if (!kiln_type_is_open(types[i])) continue;
    kiln_text_t text = {.arena = arena};
    print_argument(&text, saved, i);
    kiln_text_printf(&text, " is ");
    kiln_saved_print_type(&text, &saved->arguments.items[i]);
    kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "%s, so the arguments' shapes are needed",
                    text.data);
  }
  return types;
}

kiln_graph_t *kiln_saved_graph(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count,
                               const kiln_type_t *types) {
  if (!types) {
    count = saved->arguments.count;
    types = kiln_saved_fixed_types(arena, saved);
  }
  kiln_saved_check_count(arena, saved, count);
  for (size_t i = 0; i < count; i++) kiln_saved_check_argument(arena, saved, i, types[i], NULL);
  check_symbols(arena, saved, types);
  kiln_entry_call_t call = {count, types, saved->platform, saved->passed};
  return kiln_replace_lapack_calls(kiln_stablehlo_call(arena, saved->bytecode, &call));
}

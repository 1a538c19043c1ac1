// A description is one dictionary for each site, in the format of graph/call_config.h. Its lists of
// types hold the element type, the rank and the dimensions of each.
#include "compiler/call_sites.h"

#include <stdatomic.h>
#include <string.h>

#include "graph/call_config.h"
#include "routines/ffi/call.h"

enum { UNTYPED_API_VERSION = 1 };  // later ones pass C++ objects

typedef KILN_LIST(int64_t) int_list_t;
typedef KILN_LIST(kiln_ffi_buffer_t) buffer_list_t;

static kiln_bytes_t name_of(const char *text) { return (kiln_bytes_t){strlen(text), text}; }

static kiln_config_entry_t ints_entry(const char *name, kiln_config_kind_t kind, size_t count,
                                      const int64_t *items) {
  return (kiln_config_entry_t){kind, KILN_S64, name_of(name), {count * sizeof *items, items}};
}

// Takes the dimensions off `*handler_dims`, if there are any.
static void describe_type(kiln_arena_t *arena, kiln_type_t type, const int64_t **handler_dims,
                          int_list_t *out_list) {
  KILN_PUSH(arena, out_list, type.dtype);
  KILN_PUSH(arena, out_list, (int64_t)type.dims.count);
  for (size_t d = 0; d < type.dims.count; d++) {
    KILN_PUSH(arena, out_list, *handler_dims ? *(*handler_dims)++ : type.dims.items[d]);
  }
}

static kiln_config_entry_t describe_site(kiln_arena_t *arena, const kiln_node_t *node) {
  kiln_ints_t given_dims = kiln_node_ints(node, KILN_ATTR_HANDLER_DIMS);
  const int64_t *dims = given_dims.count ? given_dims.items : NULL;
  int_list_t operands = {0}, results = {0};
  for (size_t i = 0; i < node->operand_count; i++) {
    describe_type(arena, node->operands[i]->type, &dims, &operands);
  }
  for (size_t i = 0; i < node->result_count; i++) {
    describe_type(arena, node->results[i].type, &dims, &results);
  }
  int64_t api_version = kiln_node_int(node, KILN_ATTR_API_VERSION);
  kiln_config_entry_t config = kiln_config_root(kiln_node_bytes(node, KILN_ATTR_CONFIG));
  config.name = name_of("config");
  kiln_config_entry_t fields[] = {
      config,
      {KILN_CONFIG_STRING, KILN_U8, name_of("target"), kiln_node_bytes(node, KILN_ATTR_TARGET)},
      ints_entry("api_version", KILN_CONFIG_SCALAR, 1, &api_version),
      ints_entry("operands", KILN_CONFIG_ARRAY, operands.count, operands.items),
      ints_entry("results", KILN_CONFIG_ARRAY, results.count, results.items)};
  return (kiln_config_entry_t){
      .kind = KILN_CONFIG_DICTIONARY,
      .value = kiln_config_write_dictionary(arena, KILN_COUNTOF(fields), fields)};
}

kiln_bytes_t kiln_call_sites_describe(kiln_arena_t *arena, size_t count,
                                      const kiln_node_t *const *nodes) {
  kiln_config_entry_t *sites = KILN_NEW(arena, kiln_config_entry_t, count);
  for (size_t i = 0; i < count; i++) {
    sites[i] = describe_site(arena, nodes[i]);
    sites[i].name = name_of(kiln_arena_format(arena, "%09zu", i));  // keeps their order
  }
  return kiln_config_write_dictionary(arena, count, sites);
}

static void require_intact(kiln_arena_t *arena, bool is_intact) {
  if (!is_intact) kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "a stored custom call is damaged");
}

static kiln_config_entry_t field(kiln_arena_t *arena, kiln_bytes_t site, const char *name) {
  kiln_config_entry_t entry;
  require_intact(arena, kiln_config_find(site, name, &entry));
  return entry;
}

static int handler_dtype(kiln_arena_t *arena, int64_t dtype) {
  require_intact(arena, dtype >= 0 && dtype < KILN_DTYPE_COUNT);
  return kiln_ffi_dtype((kiln_dtype_t)dtype);
}

// Returns their number.
static size_t bind_buffers(kiln_arena_t *arena, kiln_bytes_t types, buffer_list_t *out_buffers) {
  size_t count = 0;
  const int64_t *at = types.data, *end = at + types.size / sizeof *at;
  for (; at < end; at += 2 + at[1], count++) {
    require_intact(arena, end - at >= 2 && at[1] >= 0 && at[1] <= end - at - 2);
    kiln_ffi_buffer_t buffer = {
        {.size_bytes = sizeof buffer}, handler_dtype(arena, at[0]), NULL, at[1], at + 2};
    KILN_PUSH(arena, out_buffers, buffer);
  }
  return count;
}

static kiln_ffi_string_t ffi_string(kiln_bytes_t bytes) {
  return (kiln_ffi_string_t){bytes.data, bytes.size};
}

typedef struct attribute_t {
  kiln_ffi_string_t name;
  union {
    kiln_ffi_scalar_t scalar;
    kiln_ffi_array_t array;
    kiln_ffi_string_t string;
    kiln_ffi_attributes_t dictionary;
  } value;
} attribute_t;

static kiln_ffi_attributes_t bind_attributes(kiln_arena_t *arena, kiln_bytes_t dictionary,
                                             int depth) {
  require_intact(arena, depth <= KILN_CONFIG_MAX_DEPTH);
  kiln_config_entry_t entry;
  size_t count = 0;
  for (kiln_bytes_t cursor = dictionary; kiln_config_next(&cursor, &entry);) count++;
  kiln_ffi_attributes_t all = {{.size_bytes = sizeof all},
                               (int64_t)count,
                               KILN_NEW(arena, int, count),
                               KILN_NEW(arena, kiln_ffi_string_t *, count),
                               KILN_NEW(arena, void *, count)};
  for (size_t i = 0; kiln_config_next(&dictionary, &entry); i++) {
    attribute_t *a = KILN_NEW(arena, attribute_t, 1);
    a->name = ffi_string(entry.name);
    all.names[i] = &a->name;
    all.items[i] = &a->value;
    int dtype = handler_dtype(arena, entry.dtype);
    switch (entry.kind) {
      case KILN_CONFIG_SCALAR:
        all.kinds[i] = KILN_FFI_SCALAR;
        a->value.scalar = (kiln_ffi_scalar_t){dtype, entry.value.data};
        break;
      case KILN_CONFIG_ARRAY:
        all.kinds[i] = KILN_FFI_ARRAY;
        a->value.array = (kiln_ffi_array_t){
            dtype, entry.value.size / (size_t)kiln_dtype_bytes(entry.dtype), entry.value.data};
        break;
      case KILN_CONFIG_STRING:
        all.kinds[i] = KILN_FFI_STRING;
        a->value.string = ffi_string(entry.value);
        break;
      case KILN_CONFIG_DICTIONARY:
        all.kinds[i] = KILN_FFI_DICTIONARY;
        a->value.dictionary = bind_attributes(arena, entry.value, depth + 1);
        break;
    }
  }
  return all;
}

static void fresh_seed(void *out_seed, void *const *operands) {
  (void)operands;
  static _Atomic uint64_t next;
  uint64_t seed = atomic_fetch_add(&next, 1);
  memcpy(out_seed, &seed, sizeof seed);
}

static void bind_target(kiln_arena_t *arena, kiln_bytes_t description, kiln_ffi_site_t *site) {
  kiln_bytes_t name = field(arena, description, "target").value;
  site->name = name.data;
  if (strcmp(site->name, KILN_FRESH_SEED_TARGET) == 0) {
    site->target.untyped = fresh_seed;
  } else if (!kiln_ffi_find_target(ffi_string(name), &site->target)) {
    kiln_arena_fail(arena, KILN_NOT_FOUND,
                    "No FFI handler registered for %s: this custom call needs "
                    "jax.ffi.register_ffi_target with platform=\"cpu\", or without Python "
                    "kiln_register_custom_call or the flag --handlers",
                    site->name);
  }
  int64_t api_version;
  require_intact(arena, kiln_config_find_int(description, "api_version", &api_version));
  if (site->target.untyped && api_version > UNTYPED_API_VERSION) {
    kiln_arena_fail(arena, KILN_UNIMPLEMENTED,
                    "the custom call %s has API version %d, but an untyped target must have 1",
                    site->name, (int)api_version);
  }
  kiln_config_entry_t config = field(arena, description, "config");
  if (config.kind != KILN_CONFIG_DICTIONARY) {
    if (config.value.size && !site->target.untyped) {
      kiln_arena_fail(arena, KILN_UNIMPLEMENTED,
                      "the custom call %s has a string as its config, where its handler needs a "
                      "dictionary",
                      site->name);
    }
    config.value.size = 0;
  }
  site->attributes = bind_attributes(arena, config.value, 1);
}

static void bind_site(kiln_call_sites_t *sites, kiln_bytes_t description) {
  kiln_arena_t *arena = &sites->arena;
  kiln_ffi_site_t *site = KILN_NEW(arena, kiln_ffi_site_t, 1);
  bind_target(arena, description, site);
  buffer_list_t buffers = {0};
  site->operand_count = bind_buffers(arena, field(arena, description, "operands").value, &buffers);
  site->result_count = bind_buffers(arena, field(arena, description, "results").value, &buffers);
  site->buffers = buffers.items;
  KILN_PUSH(arena, &sites->sites, site);
  kiln_status_t status = kiln_ffi_site_init(site);
  if (status) kiln_arena_unwind(arena, status);
}

typedef struct binding_t {
  kiln_call_sites_t *sites;
  kiln_bytes_t description;
} binding_t;

static void bind_sites(void *argument) {
  const binding_t *binding = argument;
  kiln_arena_t *arena = &binding->sites->arena;
  kiln_bytes_t rest = binding->description;
  rest.data = KILN_COPY(arena, char, rest.data, rest.size);
  while (rest.size) {
    kiln_bytes_t site = rest;
    kiln_config_entry_t entry;
    require_intact(arena, kiln_config_next(&rest, &entry));
    site.size -= rest.size;
    bind_site(binding->sites, site);
  }
}

kiln_status_t kiln_call_sites_init(kiln_call_sites_t *sites, kiln_bytes_t description) {
  *sites = (kiln_call_sites_t){0};
  kiln_arena_init(&sites->arena);
  if (!description.size) return KILN_OK;
  return kiln_arena_run(&sites->arena, bind_sites, &(binding_t){sites, description});
}

void kiln_call_sites_deinit(kiln_call_sites_t *sites) {
  for (size_t i = 0; i < sites->sites.count; i++) kiln_ffi_site_deinit(sites->sites.items[i]);
  kiln_arena_deinit(&sites->arena);
}

// The module and its functions. Only those that the entry can reach are translated.
#include "stablehlo/reader.h"

#include <inttypes.h>
#include <string.h>

#include "graph/verify.h"
#include "stablehlo/import.h"

typedef struct function_t {
  const char *name;
  const kiln_mlir_op_t *source;
  enum { UNSEEN, OPEN, DONE } state;
  size_t index;  // in the graph
} function_t;

static bool has_name(const void *function, const void *name) {
  return strcmp(((const function_t *)function)->name, name) == 0;
}

static uint64_t hash_name(const char *name) { return kiln_hash_bytes(0, name, strlen(name)); }

static function_t *find_function(const kiln_importer_t *importer, const char *name) {
  function_t *function = kiln_table_find(&importer->functions, hash_name(name), has_name, name);
  if (!function) {
    kiln_bytecode_fail(importer->code, KILN_INVALID_ARGUMENT, "there is no function %s", name);
  }
  return function;
}

const kiln_mlir_op_t *kiln_find_function_source(const kiln_importer_t *importer, const char *name) {
  const function_t *function =
      kiln_table_find(&importer->functions, hash_name(name), has_name, name);
  return function ? function->source : NULL;
}

const kiln_mlir_op_t *kiln_function_source(const kiln_importer_t *importer, const char *name) {
  return find_function(importer, name)->source;
}

size_t kiln_import_function(kiln_importer_t *importer, const char *name) {
  function_t *function = find_function(importer, name);
  if (function->state == OPEN) {
    kiln_bytecode_fail(importer->code, KILN_UNIMPLEMENTED,
                       "%s calls itself, and recursion is not supported", name);
  }
  if (function->state == UNSEEN) {
    kiln_region_t *caller = importer->b.region;
    importer->b.region = NULL;
    function->index = importer->b.graph->functions.count;
    function->state = OPEN;
    kiln_import_region(importer, function->source->regions);
    function->state = DONE;
    importer->b.region = caller;
  }
  return function->index;
}

static const char *symbol_name(const kiln_bytecode_t *code, const kiln_mlir_op_t *op) {
  kiln_find_import_rule(code, op->name);
  return kiln_decode_string(code, kiln_import_property(code, op, "sym_name")).data;
}

static void list_mesh(kiln_importer_t *importer, const kiln_mlir_op_t *op) {
  if (importer->b.graph->device_count == 1 || strcmp(op->name->name, "mesh") != 0) return;
  const char *name = symbol_name(importer->code, op);
  kiln_define_mesh(&importer->shardings, name, kiln_import_property(importer->code, op, "mesh"));
}

static void list_symbols(kiln_importer_t *importer, const kiln_mlir_region_t *body) {
  const kiln_bytecode_t *code = importer->code;
  for (size_t i = 0; i < body->op_count; i++) {
    const kiln_mlir_op_t *op = &body->ops[i];
    if (op->name->dialect == KILN_DIALECT_SDY) {
      list_mesh(importer, op);
      continue;
    }
    if (op->name->dialect != KILN_DIALECT_VHLO || strcmp(op->name->name, "func_v1") != 0 ||
        op->region_count != 1) {
      kiln_bytecode_fail(code, KILN_UNIMPLEMENTED,
                         "the module holds %s.%s, so it is not portable StableHLO",
                         op->name->dialect_name, op->name->name);
    }
    function_t *function = KILN_NEW(code->scratch, function_t, 1);
    function->source = op;
    function->name = symbol_name(code, op);
    kiln_table_insert(code->scratch, &importer->functions, hash_name(function->name), function);
  }
}

static kiln_port_t read_port(const kiln_bytecode_t *code, kiln_mlir_entry_t *attributes) {
  kiln_mlir_entry_t *alias = kiln_dictionary_find(code, attributes, "tf.aliasing_output");
  kiln_mlir_entry_t *donor = kiln_dictionary_find(code, attributes, "jax.buffer_donor");
  kiln_mlir_entry_t *memory = kiln_dictionary_find(code, attributes, "mhlo.memory_kind");
  return (kiln_port_t){.is_donated = alias || (donor && kiln_decode_int(code, donor)),
                       .aliased_result = alias ? kiln_decode_int(code, alias) : -1,
                       .memory_kind = memory ? kiln_decode_string(code, memory).data : NULL};
}

// The list is empty when there is nothing to say, and of no use if tuples were flattened.
static kiln_port_t *read_ports(kiln_importer_t *importer, const char *property,
                               kiln_value_list_t values) {
  const kiln_bytecode_t *code = importer->code;
  const kiln_mlir_op_t *function = kiln_function_source(importer, "main");
  const kiln_mlir_attr_t *list =
      kiln_decode_kind(code, kiln_import_property(code, function, property), KILN_MLIR_ARRAY);
  kiln_port_t *ports = KILN_NEW(code->arena, kiln_port_t, values.count);
  for (size_t i = 0; i < values.count; i++) {
    kiln_mlir_entry_t *attributes = list->child_count == values.count ? list->children[i] : NULL;
    ports[i] = read_port(code, attributes);
    ports[i].sharding = kiln_import_port_sharding(importer, attributes, values.items[i]->type);
  }
  return ports;
}

static int64_t read_count(const kiln_bytecode_t *code, const kiln_mlir_op_t *module,
                          const char *attribute) {
  kiln_mlir_entry_t *entry = kiln_dictionary_find(code, module->attributes, attribute);
  int64_t count = entry ? kiln_decode_int(code, entry) : 1;
  if (count < 1 || count > KILN_MAX_DEVICES) {
    kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, "%s is %" PRId64 ", and should be from 1 to %d",
                       attribute, count, KILN_MAX_DEVICES);
  }
  return count;
}

static void count_devices(kiln_importer_t *importer, const kiln_mlir_op_t *module) {
  int64_t partitions = read_count(importer->code, module, "mhlo.num_partitions");
  int64_t replicas = read_count(importer->code, module, "mhlo.num_replicas");
  if (partitions > 1 && replicas > 1) {
    kiln_bytecode_fail(importer->code, KILN_UNIMPLEMENTED,
                       "programs with several replicas of several partitions are not supported");
  }
  importer->has_replicas = replicas > 1;
  importer->b.graph->device_count = partitions * replicas;
  importer->shardings =
      (kiln_sharding_reader_t){.code = importer->code, .device_count = partitions};
}

static const char *read_module_name(const kiln_bytecode_t *code, const kiln_mlir_op_t *module) {
  kiln_mlir_entry_t *name = kiln_dictionary_find(code, module->attributes, "sym_name");
  if (module->properties) {
    kiln_cursor_t cursor = *module->properties;
    name = kiln_bytecode_optional_attr(code, &cursor);
  }
  return name ? kiln_decode_string(code, name).data : "main";
}

kiln_importer_t *kiln_importer_create(kiln_arena_t *arena, kiln_bytes_t bytecode) {
  kiln_bytecode_t *code = kiln_bytecode_parse(arena, bytecode);
  const kiln_mlir_op_t *module = code->top.ops;
  if (code->top.op_count != 1 || strcmp(module->name->name, "module") != 0 ||
      module->region_count != 1) {
    kiln_bytecode_damaged(arena, "it does not hold one module");
  }
  kiln_graph_t *graph = kiln_graph_create(arena, read_module_name(code, module));
  kiln_importer_t *importer = KILN_NEW(code->scratch, kiln_importer_t, 1);
  *importer = (kiln_importer_t){.code = code, .b = {.graph = graph}};
  count_devices(importer, module);
  list_symbols(importer, module->regions);
  return importer;
}

kiln_graph_t *kiln_stablehlo_read(kiln_arena_t *arena, kiln_bytes_t bytecode) {
  kiln_importer_t *importer = kiln_importer_create(arena, bytecode);
  kiln_graph_t *graph = importer->b.graph;
  kiln_import_function(importer, "main");
  const kiln_region_t *entry = kiln_graph_entry(graph);
  graph->parameter_ports = read_ports(importer, "arg_attrs", entry->parameters);
  graph->result_ports = read_ports(importer, "res_attrs", entry->results);
  kiln_arena_clear(importer->code->scratch);
  kiln_graph_verify(graph);
  return graph;
}

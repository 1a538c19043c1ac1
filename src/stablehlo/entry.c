#include "stablehlo/entry.h"

#include "graph/verify.h"
#include "stablehlo/import.h"

static kiln_importer_t *open_module(kiln_arena_t *arena, kiln_bytes_t bytecode) {
  kiln_importer_t *importer = kiln_importer_create(arena, bytecode);
  importer->code->allows_open_dims = true;
  return importer;
}

static kiln_type_list_t arrays_of(const kiln_bytecode_t *code, const kiln_mlir_value_t *value) {
  return kiln_decode_type(code, value->type)->arrays;
}

static kiln_entry_port_t make_port(const kiln_bytecode_t *code, kiln_type_t type,
                                   const char *name) {
  type.dims.items = KILN_COPY(code->arena, int64_t, type.dims.items, type.dims.count);
  return (kiln_entry_port_t){type, name && *name ? name : NULL};
}

// jax.export may wrap the user's function, whose last parameters are then those of the wrapper.
static const char *parameter_name(const kiln_importer_t *importer, size_t from_end) {
  const kiln_mlir_op_t *function = kiln_find_function_source(importer, "_wrapped_jax_export_main");
  const kiln_mlir_region_t *body =
      (function ? function : kiln_function_source(importer, "main"))->regions;
  if (from_end > body->argument_count) return NULL;
  kiln_mlir_entry_t *entry = body->arguments[body->argument_count - from_end].location;
  const kiln_location_t *location = entry ? kiln_decode_location(importer->code, entry) : NULL;
  return location ? location->name : NULL;
}

static const char *result_name(const kiln_bytecode_t *code, const kiln_mlir_op_t *function,
                               size_t index) {
  const kiln_mlir_attr_t *list =
      kiln_decode_kind(code, kiln_import_property(code, function, "res_attrs"), KILN_MLIR_ARRAY);
  kiln_mlir_entry_t *attributes = index < list->child_count ? list->children[index] : NULL;
  kiln_mlir_entry_t *name = kiln_dictionary_find(code, attributes, "jax.result_info");
  return name ? kiln_decode_string(code, name).data : NULL;
}

kiln_entry_t kiln_stablehlo_entry(kiln_arena_t *arena, kiln_bytes_t bytecode) {
  const kiln_importer_t *importer = open_module(arena, bytecode);
  const kiln_bytecode_t *code = importer->code;
  const kiln_mlir_op_t *function = kiln_function_source(importer, "main");
  const kiln_mlir_region_t *body = function->regions;
  if (!body->op_count) kiln_bytecode_damaged(arena, "a region does not return");
  kiln_entry_t entry = {importer->b.graph->name, .device_count = importer->b.graph->device_count};
  for (size_t i = 0; i < body->argument_count; i++) {
    kiln_type_list_t arrays = arrays_of(code, &body->arguments[i]);
    for (const kiln_type_t *type = arrays.items; arrays.count--; type++) {
      if (type->dtype == KILN_TOKEN) continue;
      const char *name = parameter_name(importer, body->argument_count - i);
      KILN_PUSH(arena, &entry.parameters, make_port(code, *type, name));
    }
  }
  const kiln_mlir_op_t *last = &body->ops[body->op_count - 1];
  for (size_t i = 0; i < last->operand_count; i++) {
    kiln_type_list_t arrays = arrays_of(code, last->operands[i]);
    for (const kiln_type_t *type = arrays.items; arrays.count--; type++) {
      if (type->dtype == KILN_TOKEN) continue;
      KILN_PUSH(arena, &entry.results, make_port(code, *type, result_name(code, function, i)));
    }
  }
  kiln_arena_clear(code->scratch);
  return entry;
}

static kiln_value_list_t build_arguments(kiln_importer_t *importer, const kiln_mlir_region_t *body,
                                         const kiln_entry_call_t *call) {
  const kiln_bytecode_t *code = importer->code;
  kiln_builder_t *b = &importer->b;
  kiln_value_list_t values = {0};
  size_t passed = 0;
  for (size_t i = 0; i < body->argument_count; i++) {
    kiln_type_list_t arrays = arrays_of(code, &body->arguments[i]);
    for (const kiln_type_t *type = arrays.items; arrays.count--; type++) {
      kiln_value_t *value;
      if (type->dtype == KILN_TOKEN) {
        value = kiln_build_op(b, KILN_OP_AFTER_ALL, *type, 0, NULL, 0, NULL);
      } else if (call->platform >= 0 && !values.count) {
        value = kiln_build_int(b, (kiln_type_t){.dtype = type->dtype}, call->platform);
      } else {
        if (passed == call->passed.count)
          kiln_bytecode_damaged(code->arena, "arguments are missing");
        value = b->region->parameters.items[call->passed.items[passed++]];
      }
      KILN_PUSH(code->scratch, &values, value);
    }
  }
  return values;
}

kiln_graph_t *kiln_stablehlo_call(kiln_arena_t *arena, kiln_bytes_t bytecode,
                                  const kiln_entry_call_t *call) {
  kiln_importer_t *importer = open_module(arena, bytecode);
  kiln_builder_t *b = &importer->b;
  kiln_graph_t *graph = b->graph;
  KILN_CHECK(arena, graph->device_count == 1);
  importer->settles_shapes = call->platform >= 0 || kiln_has_open_types(importer->code);
  kiln_begin_region(b);
  for (size_t i = 0; i < call->argument_count; i++) kiln_add_parameter(b, call->arguments[i]);
  const kiln_mlir_region_t *body = kiln_function_source(importer, "main")->regions;
  kiln_value_list_t results =
      kiln_import_block(importer, body, build_arguments(importer, body, call));
  size_t count = 0;
  for (size_t i = 0; i < results.count; i++) {
    if (results.items[i]->type.dtype != KILN_TOKEN) results.items[count++] = results.items[i];
  }
  kiln_end_region(b, count, results.items);
  kiln_arena_clear(importer->code->scratch);
  kiln_graph_verify(graph);
  return graph;
}

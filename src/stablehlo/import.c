#include "stablehlo/import.h"

#include <string.h>

#include "graph/verify.h"

static bool has_property(const kiln_mlir_op_t *source, const kiln_property_t *property) {
  return !property->only_in || property->only_in == source->name->version;
}

// Old bytecode has no properties, and keeps them among an op's other attributes.
kiln_mlir_entry_t *kiln_import_property(const kiln_bytecode_t *code, const kiln_mlir_op_t *source,
                                        const char *name) {
  if (source->properties) {
    kiln_cursor_t cursor = *source->properties;
    for (const kiln_property_t *p = source->name->rule->properties; p->name; p++) {
      if (!has_property(source, p)) continue;
      kiln_mlir_entry_t *entry = kiln_bytecode_attr(code, &cursor);
      if (p->name == name || strcmp(p->name, name) == 0) return entry;
    }
  }
  kiln_mlir_entry_t *entry = kiln_dictionary_find(code, source->attributes, name);
  if (!entry) kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, "%s is missing", name);
  return entry;
}

int64_t kiln_import_int(const kiln_import_t *op, const char *name) {
  return kiln_decode_int(op->code, kiln_import_property(op->code, op->source, name));
}

kiln_ints_t kiln_import_ints(const kiln_import_t *op, const char *name) {
  return kiln_decode_ints(op->code, kiln_import_property(op->code, op->source, name));
}

void kiln_import_set_ints(kiln_import_t *op, kiln_key_t key, kiln_ints_t ints) {
  KILN_PUSH(op->code->scratch, &op->attrs, kiln_attr_ints(key, ints));
}

void kiln_import_set_int(kiln_import_t *op, kiln_key_t key, int64_t value) {
  kiln_import_set_ints(op, key, (kiln_ints_t){1, KILN_COPY(op->code->scratch, int64_t, &value, 1)});
}

void kiln_import_require(const kiln_import_t *op, bool condition, const char *problem) {
  if (!condition) kiln_bytecode_fail(op->code, KILN_INVALID_ARGUMENT, "%s", problem);
}

kiln_type_t kiln_import_require_operands(const kiln_import_t *op, size_t count) {
  if (op->operands.count != count || op->types.count != 1) {
    kiln_bytecode_fail(op->code, KILN_INVALID_ARGUMENT, "expected %zu operands and one result",
                       count);
  }
  return op->types.items[0];
}

void kiln_import_add_result(kiln_import_t *op, kiln_value_t *value) {
  KILN_PUSH(op->code->scratch, &op->results, value);
}

void kiln_import_build(kiln_import_t *op) {
  if (op->operands.count) {
    size_t rank = kiln_value_rank(op->operands.items[0]);
    kiln_add_default_attrs(op->code->scratch, op->op, rank, &op->attrs);
  }
  bool settles = op->importer->settles_shapes;
  if (settles) kiln_settle_late(op);
  kiln_node_spec_t spec = {.op = op->op,
                           .operand_count = op->operands.count,
                           .operands = op->operands.items,
                           .result_count = op->types.count,
                           .result_types = op->types.items,
                           .region_count = op->regions.count,
                           .regions = op->regions.items,
                           .attr_count = op->attrs.count,
                           .attrs = op->attrs.items};
  kiln_node_t *node = kiln_build_raw(op->b, &spec);
  if (settles) kiln_node_settle(op->b->graph, node);
  for (size_t i = 0; i < node->result_count; i++) kiln_import_add_result(op, &node->results[i]);
}

static kiln_region_t *import_region_of(kiln_importer_t *importer, const kiln_mlir_region_t *source,
                                       kiln_type_list_t types) {
  const kiln_region_t *region = kiln_begin_region(&importer->b);
  for (size_t i = 0; i < types.count; i++) {
    if (kiln_type_is_open(types.items[i])) {
      kiln_bytecode_fail(importer->code, KILN_UNIMPLEMENTED, "a parameter's shape is not known");
    }
    kiln_add_parameter(&importer->b, types.items[i]);
  }
  kiln_value_list_t results = kiln_import_block(importer, source, region->parameters);
  return kiln_end_region(&importer->b, results.count, results.items);
}

// A loop's carries keep the sizes that they start with.
static kiln_region_t *import_loop_region(kiln_import_t *op, const kiln_mlir_region_t *source) {
  kiln_type_list_t types = {0};
  for (size_t i = 0; i < op->operands.count; i++) {
    KILN_PUSH(op->code->scratch, &types, op->operands.items[i]->type);
  }
  return import_region_of(op->importer, source, types);
}

void kiln_import_direct(kiln_import_t *op) {
  for (size_t i = 0; i < op->source->region_count; i++) {
    const kiln_mlir_region_t *source = &op->source->regions[i];
    kiln_region_t *region = op->op == KILN_OP_WHILE && op->importer->settles_shapes
                                ? import_loop_region(op, source)
                                : kiln_import_region(op->importer, source);
    KILN_PUSH(op->code->scratch, &op->regions, region);
  }
  kiln_import_build(op);
}

// An op may only annotate its operand, and return nothing.
void kiln_import_identity(kiln_import_t *op) {
  if (op->source->result_count) op->results = op->operands;
}

static kiln_value_list_t flatten_operands(const kiln_bytecode_t *code,
                                          const kiln_mlir_op_t *source) {
  kiln_value_list_t values = {0};
  for (size_t i = 0; i < source->operand_count; i++) {
    const kiln_mlir_value_t *operand = source->operands[i];
    if (!operand->is_bound) kiln_bytecode_damaged(code->arena, "a use precedes its definition");
    for (size_t j = 0; j < operand->count; j++)
      KILN_PUSH(code->scratch, &values, operand->items[j]);
  }
  return values;
}

// Shardy's ops stand among VHLO's with builtin types, which are those of the arrays that pass
// through them, so they need no decoding.
static kiln_type_list_t flatten_types(const kiln_bytecode_t *code, size_t count,
                                      const kiln_mlir_value_t *values) {
  kiln_type_list_t types = {0};
  for (size_t i = 0; i < count; i++) {
    if (values[i].type->dialect != KILN_DIALECT_VHLO) continue;
    kiln_type_list_t arrays = kiln_decode_type(code, values[i].type)->arrays;
    for (size_t j = 0; j < arrays.count; j++) KILN_PUSH(code->scratch, &types, arrays.items[j]);
  }
  return types;
}

// Shares out `arrays` among the values, whose declared types they must have.
static void bind(const kiln_bytecode_t *code, size_t count, kiln_mlir_value_t *values,
                 kiln_value_list_t arrays) {
  size_t used = 0;
  bool fits = true;
  for (size_t i = 0; i < count && fits; i++) {
    kiln_mlir_value_t *value = &values[i];
    const kiln_mlir_type_t *type =
        value->type->dialect == KILN_DIALECT_VHLO ? kiln_decode_type(code, value->type) : NULL;
    value->count = type ? type->arrays.count : 1;
    fits = used + value->count <= arrays.count;
    for (size_t j = 0; fits && type && j < value->count; j++) {
      fits = kiln_type_fits(arrays.items[used + j]->type, type->arrays.items[j]);
    }
    value->items = fits && value->count ? arrays.items + used : NULL;
    value->is_bound = true;
    used += value->count;
  }
  if (!fits || used != arrays.count) {
    kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, "values do not have their declared types");
  }
}

static void set_current(kiln_importer_t *importer, const kiln_mlir_name_t *name,
                        const kiln_location_t *location) {
  importer->code->current_name = name;
  importer->code->current_location = importer->b.location = location;
}

static void import_op(kiln_importer_t *importer, const kiln_mlir_op_t *source) {
  const kiln_bytecode_t *code = importer->code;
  set_current(importer, source->name, kiln_decode_location(code, source->location));
  kiln_find_import_rule(code, source->name);
  const kiln_import_rule_t *rule = source->name->rule;
  kiln_import_t op = {.importer = importer,
                      .code = code,
                      .b = &importer->b,
                      .source = source,
                      .op = rule->op,
                      .operands = flatten_operands(code, source),
                      .types = flatten_types(code, source->result_count, source->results)};
  for (const kiln_property_t *p = rule->properties; p && p->name; p++) {
    if (p->key != KILN_ATTR_COUNT && has_property(source, p)) {
      kiln_import_set_ints(&op, p->key, kiln_import_ints(&op, p->name));
    }
  }
  if (importer->settles_shapes) kiln_settle_early(&op);
  rule->import(&op);
  if (source->attributes) kiln_import_constrain_results(&op);
  bind(code, source->result_count, source->results, op.results);
}

kiln_value_list_t kiln_import_block(kiln_importer_t *importer, const kiln_mlir_region_t *source,
                                    kiln_value_list_t arguments) {
  const kiln_bytecode_t *code = importer->code;
  if (++importer->depth > KILN_MAX_NESTING) {
    kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, KILN_TOO_DEEP, KILN_MAX_NESTING);
  }
  const kiln_mlir_op_t *last = source->op_count ? &source->ops[source->op_count - 1] : NULL;
  if (!last || strncmp(last->name->name, "return", strlen("return")) != 0) {
    kiln_bytecode_damaged(code->arena, "a region does not return");
  }
  const kiln_mlir_name_t *outer_name = code->current_name;
  const kiln_location_t *outer_location = code->current_location;
  bind(code, source->argument_count, source->arguments, arguments);
  for (const kiln_mlir_op_t *op = source->ops; op != last; op++) import_op(importer, op);
  set_current(importer, outer_name, outer_location);
  importer->depth--;
  return flatten_operands(code, last);
}

kiln_region_t *kiln_import_region(kiln_importer_t *importer, const kiln_mlir_region_t *source) {
  kiln_type_list_t types = flatten_types(importer->code, source->argument_count, source->arguments);
  return import_region_of(importer, source, types);
}

void kiln_import_inline(kiln_import_t *op) {
  kiln_import_require(op, op->source->region_count == 1, "expected one region");
  op->results = kiln_import_block(op->importer, op->source->regions, op->operands);
}

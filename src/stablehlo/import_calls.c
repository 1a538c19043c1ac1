// The rules of branches, calls, composites and custom calls.
#include <string.h>

#include "graph/call_config.h"
#include "stablehlo/import.h"

enum { TYPED_FFI = 4 };  // the API version whose config is a dictionary

// The composites and custom calls that are graph ops.
static const struct {
  const char *name;
  kiln_op_t op;
} known_targets[] = {
    {"chlo.erf", KILN_OP_ERF},     {"mhlo.erf", KILN_OP_ERF},    {"mhlo.tan", KILN_OP_TAN},
    {"chlo.top_k", KILN_OP_TOP_K}, {"mhlo.topk", KILN_OP_TOP_K}, {"kiln.fma", KILN_OP_FMA},
};

static kiln_mlir_entry_t *property(const kiln_import_t *op, const char *name) {
  return kiln_import_property(op->code, op->source, name);
}

static const kiln_mlir_attr_t *list_property(const kiln_import_t *op, const char *name) {
  return kiln_decode_kind(op->code, property(op, name), KILN_MLIR_ARRAY);
}

// Translates an op whose target is known, and returns true. Otherwise notes the target.
static bool import_known_target(kiln_import_t *op, const char *name_property) {
  kiln_bytes_t target = kiln_decode_string(op->code, property(op, name_property));
  for (size_t i = 0; i < KILN_COUNTOF(known_targets); i++) {
    if (strcmp(known_targets[i].name, target.data) != 0) continue;
    op->op = known_targets[i].op;
    op->attrs.count = 0;
    // JAX passes symbolic sizes, and the platform, before a composite's own operands.
    size_t count = (size_t)kiln_op_info[op->op].operand_count;
    if (op->importer->settles_shapes && op->operands.count > count) {
      op->operands =
          (kiln_value_list_t){op->operands.items + op->operands.count - count, count, count};
    }
    kiln_import_build(op);
    return true;
  }
  KILN_PUSH(op->code->scratch, &op->attrs, kiln_attr_bytes(KILN_ATTR_TARGET, target));
  return false;
}

// The first branch is for true, and so has the index of false.
void kiln_import_if(kiln_import_t *op) {
  kiln_import_require(op, op->operands.count == 1 && op->source->region_count == 2,
                      "expected one operand and two regions");
  kiln_value_t *is_false = kiln_build_unary(op->b, KILN_OP_NOT, op->operands.items[0]);
  op->operands.items[0] = kiln_build_convert(op->b, is_false, KILN_S32);
  kiln_import_direct(op);
}

static size_t import_callee(const kiln_import_t *op, kiln_mlir_entry_t *name) {
  return kiln_import_function(op->importer, kiln_decode_string(op->code, name).data);
}

static void build_call(kiln_import_t *op, size_t callee) {
  kiln_import_set_int(op, KILN_ATTR_CALLEE, (int64_t)callee);
  kiln_import_build(op);
}

void kiln_import_call(kiln_import_t *op) {
  const char *name = kiln_decode_string(op->code, property(op, "callee")).data;
  if (op->importer->settles_shapes) {
    kiln_import_inline_call(op, name);
    return;
  }
  const kiln_mlir_op_t *callee = kiln_function_source(op->importer, name);
  kiln_import_constrain_ports(op, callee, "arg_attrs", &op->operands);
  build_call(op, kiln_import_function(op->importer, name));
  kiln_import_constrain_ports(op, callee, "res_attrs", &op->results);
}

void kiln_import_composite(kiln_import_t *op) {
  if (import_known_target(op, "name")) return;
  const char *name = kiln_decode_string(op->code, property(op, "decomposition")).data;
  if (op->importer->settles_shapes) {
    kiln_import_inline_call(op, name);
  } else {
    build_call(op, kiln_import_function(op->importer, name));
  }
}

// A region that passes its parameters to a function.
static kiln_region_t *wrap_function(const kiln_import_t *op, size_t callee) {
  const kiln_region_t *function = op->b->graph->functions.items[callee];
  kiln_arena_t *scratch = op->code->scratch;
  kiln_import_t call = {.importer = op->importer, .code = op->code, .b = op->b, .op = KILN_OP_CALL};
  kiln_begin_region(op->b);
  for (size_t i = 0; i < function->parameters.count; i++) {
    KILN_PUSH(scratch, &call.operands,
              kiln_add_parameter(op->b, function->parameters.items[i]->type));
  }
  for (size_t i = 0; i < function->results.count; i++) {
    KILN_PUSH(scratch, &call.types, function->results.items[i]->type);
  }
  build_call(&call, callee);
  return kiln_end_region(op->b, call.results.count, call.results.items);
}

// Attributes share parts and abbreviate splats, so a config can be far larger than its bytecode.
typedef struct config_reader_t {
  const kiln_bytecode_t *code;
  int64_t bytes_left;
} config_reader_t;

static void spend(config_reader_t *reader, int64_t size_bytes) {
  reader->bytes_left -= size_bytes;
  if (reader->bytes_left < 0) {
    kiln_bytecode_fail(reader->code, KILN_INVALID_ARGUMENT, "the attributes are too large");
  }
}

static kiln_bytes_t expand_splat(config_reader_t *reader, const kiln_mlir_attr_t *tensor) {
  size_t size_bytes = (size_t)kiln_type_bytes(tensor->type);
  if (tensor->bytes.size == size_bytes) return tensor->bytes;
  spend(reader, (int64_t)size_bytes);
  char *data = KILN_NEW(reader->code->scratch, char, size_bytes);
  for (size_t at = 0; at < size_bytes; at += tensor->bytes.size) {
    memcpy(data + at, tensor->bytes.data, tensor->bytes.size);
  }
  return (kiln_bytes_t){size_bytes, data};
}

static kiln_config_entry_t read_config(config_reader_t *reader, kiln_mlir_entry_t *entry,
                                       kiln_bytes_t name, int depth);

static kiln_bytes_t read_dictionary(config_reader_t *reader, const kiln_mlir_attr_t *dictionary,
                                    int depth) {
  const kiln_bytecode_t *code = reader->code;
  if (depth > KILN_CONFIG_MAX_DEPTH) {
    kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT,
                       "the attributes nest too deeply: the limit is %d levels",
                       KILN_CONFIG_MAX_DEPTH);
  }
  size_t count = dictionary->child_count / 2;
  kiln_config_entry_t *entries = KILN_NEW(code->scratch, kiln_config_entry_t, count);
  for (size_t i = 0; i < count; i++) {
    kiln_bytes_t name = kiln_decode_string(code, dictionary->children[2 * i]);
    entries[i] = read_config(reader, dictionary->children[2 * i + 1], name, depth + 1);
    spend(reader, (int64_t)(sizeof entries[i] + name.size + entries[i].value.size));
  }
  return kiln_config_write_dictionary(code->scratch, count, entries);
}

static kiln_config_entry_t read_config(config_reader_t *reader, kiln_mlir_entry_t *entry,
                                       kiln_bytes_t name, int depth) {
  const kiln_mlir_attr_t *attr = kiln_decode_attr(reader->code, entry);
  kiln_dtype_t dtype = attr->type.dtype;
  switch (attr->kind) {
    case KILN_MLIR_SCALAR:
      return (kiln_config_entry_t){KILN_CONFIG_SCALAR, dtype, name, attr->bytes};
    case KILN_MLIR_TENSOR:
      return (kiln_config_entry_t){KILN_CONFIG_ARRAY, dtype, name, expand_splat(reader, attr)};
    case KILN_MLIR_STRING:
      return (kiln_config_entry_t){KILN_CONFIG_STRING, dtype, name, attr->bytes};
    case KILN_MLIR_DICTIONARY:
      return (kiln_config_entry_t){KILN_CONFIG_DICTIONARY, dtype, name,
                                   read_dictionary(reader, attr, depth)};
    default:
      kiln_bytecode_fail(reader->code, KILN_UNIMPLEMENTED,
                         "attribute %s is not a scalar, array, string or dictionary",
                         (const char *)name.data);
  }
}

// JAX passes a dictionary beside the op's own config, and leaves the API version at its default.
static void set_config(kiln_import_t *op) {
  enum { SPARE_BYTES = 1 << 24 };
  static const char name[] = "backend_config";
  const kiln_bytecode_t *code = op->code;
  kiln_mlir_entry_t *entry =
      kiln_dictionary_find(code, op->source->attributes, "mhlo.backend_config");
  config_reader_t reader = {code, SPARE_BYTES + 8 * (int64_t)code->size_bytes};
  kiln_config_entry_t root = read_config(&reader, entry ? entry : property(op, name),
                                         (kiln_bytes_t){sizeof name - 1, name}, 1);
  bool is_typed = root.kind == KILN_CONFIG_DICTIONARY;
  kiln_import_set_int(op, KILN_ATTR_API_VERSION,
                      is_typed ? TYPED_FFI : kiln_import_int(op, "api_version"));
  if (!root.value.size) return;
  kiln_bytes_t config = kiln_config_write(code->arena, root.kind, root.value);
  KILN_PUSH(code->scratch, &op->attrs, kiln_attr_bytes(KILN_ATTR_CONFIG, config));
}

// Joins the lists of a property, but for the last `left_out` of them.
static void set_joined(kiln_import_t *op, kiln_key_t key, const char *name, size_t left_out) {
  const kiln_mlir_attr_t *list = list_property(op, name);
  KILN_LIST(int64_t) joined = {0};
  for (size_t i = 0; i + left_out < list->child_count; i++) {
    kiln_ints_t ints = kiln_decode_ints(op->code, list->children[i]);
    for (size_t j = 0; j < ints.count; j++) KILN_PUSH(op->code->scratch, &joined, ints.items[j]);
  }
  kiln_import_set_ints(op, key, (kiln_ints_t){joined.count, joined.items});
}

void kiln_import_custom_call(kiln_import_t *op) {
  const char *target = kiln_decode_string(op->code, property(op, "call_target_name")).data;
  if (strcmp(target, "ragged_all_to_all") == 0) {
    kiln_import_ragged_all_to_all(op);
    return;
  }
  size_t shape_count = kiln_import_shape_operands(op);
  if (kiln_import_symbolic_call(op, target) || kiln_import_gamma(op, target)) return;
  if (kiln_import_old_sharding(op, target) || import_known_target(op, "call_target_name")) return;
  if (op->operands.count + shape_count != op->source->operand_count) {
    kiln_bytecode_fail(op->code, KILN_UNIMPLEMENTED, "tuples are not supported as operands");
  }
  set_config(op);
  kiln_import_placement(op);
  set_joined(op, KILN_ATTR_OPERAND_LAYOUTS, "operand_layouts", shape_count);
  set_joined(op, KILN_ATTR_RESULT_LAYOUTS, "result_layouts", 0);
  set_joined(op, KILN_ATTR_ALIASES, "output_operand_aliases", 0);
  const kiln_mlir_attr_t *called = list_property(op, "called_computations");
  for (size_t i = 0; i < called->child_count; i++) {
    kiln_region_t *region = wrap_function(op, import_callee(op, called->children[i]));
    KILN_PUSH(op->code->scratch, &op->regions, region);
  }
  kiln_import_build(op);
}

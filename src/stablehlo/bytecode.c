#include "stablehlo/bytecode.h"

#include <inttypes.h>
#include <string.h>

#include "graph/text.h"

// The versions that changed the format.
enum {
  DIALECT_VERSIONS = 1,
  LAZY_REGIONS = 2,
  USE_LIST_ORDERS = 3,
  OPTIONAL_ARGUMENT_LOCATIONS = 4,
  PROPERTIES = 5,
  NEWEST_VERSION = 6,
};

enum {
  STRING_SECTION = 0,
  DIALECT_SECTION = 1,
  ENTRY_SECTION = 2,
  ENTRY_SIZE_SECTION = 3,
  IR_SECTION = 4,
  PROPERTY_SECTION = 8,
  SECTION_COUNT = 9,
};

// The parts that an op may have.
enum {
  HAS_ATTRIBUTES = 1 << 0,
  HAS_RESULTS = 1 << 1,
  HAS_OPERANDS = 1 << 2,
  HAS_SUCCESSORS = 1 << 3,
  HAS_REGIONS = 1 << 4,
  HAS_USE_LIST_ORDERS = 1 << 5,
  HAS_PROPERTIES = 1 << 6,
};

// Operands number the values of all open regions, from the nearest isolated one inward.
typedef struct scope_t {
  const struct scope_t *outer;
  size_t first, capacity, count;
  kiln_mlir_value_t *values;
  int depth;
} scope_t;

typedef struct parser_t {
  kiln_bytecode_t *code;
  kiln_arena_t *arena;
  const uint8_t *file_start;
  size_t dialect_count, property_count;
  const char **dialects;
  KILN_LIST(kiln_mlir_name_t) names;
  kiln_cursor_t *properties;
} parser_t;

static size_t check_index(kiln_arena_t *arena, uint64_t index, size_t count) {
  if (index >= count) kiln_bytecode_damaged(arena, "a reference is out of range");
  return (size_t)index;
}

static size_t read_index(kiln_cursor_t *cursor, size_t count) {
  return check_index(cursor->arena, kiln_cursor_varint(cursor), count);
}

kiln_bytes_t kiln_bytecode_string(const kiln_bytecode_t *code, kiln_cursor_t *cursor) {
  return code->strings[read_index(cursor, code->string_count)];
}

kiln_mlir_entry_t *kiln_bytecode_attr(const kiln_bytecode_t *code, kiln_cursor_t *cursor) {
  return &code->attrs[read_index(cursor, code->attr_count)];
}

kiln_mlir_entry_t *kiln_bytecode_type(const kiln_bytecode_t *code, kiln_cursor_t *cursor) {
  return &code->types[read_index(cursor, code->type_count)];
}

kiln_mlir_entry_t *kiln_bytecode_optional_attr(const kiln_bytecode_t *code, kiln_cursor_t *cursor) {
  bool is_present;
  uint64_t index = kiln_cursor_flagged(cursor, &is_present);
  return is_present ? &code->attrs[check_index(code->arena, index, code->attr_count)] : NULL;
}

void kiln_bytecode_fail(const kiln_bytecode_t *code, kiln_code_t status_code, const char *format,
                        ...) {
  kiln_text_t text = {.arena = code->scratch};
  const kiln_mlir_name_t *op = code->current_name;
  if (op) kiln_text_printf(&text, "%s.%s: ", op->dialect_name, op->name);
  va_list arguments;
  va_start(arguments, format);
  kiln_text_vprintf(&text, format, arguments);
  va_end(arguments);
  kiln_location_print(&text, code->current_location);
  kiln_arena_fail(code->arena, status_code, "%s", kiln_text_string(&text));
}

static kiln_cursor_t read_section(const parser_t *p, kiln_cursor_t *cursor, size_t *out_id) {
  enum { IS_ALIGNED = 0x80 };
  uint8_t tag = kiln_cursor_byte(cursor);
  *out_id = check_index(p->arena, tag & ~IS_ALIGNED, SECTION_COUNT);
  uint64_t size_bytes = kiln_cursor_varint(cursor);
  if (tag & IS_ALIGNED) {
    uint64_t alignment = kiln_cursor_varint(cursor);
    kiln_cursor_take(cursor, (uint64_t)(p->file_start - cursor->at) & (alignment - 1));
  }
  return kiln_cursor_take(cursor, size_bytes);
}

// The sizes come first, in reverse order.
static void read_strings(kiln_bytecode_t *code, kiln_cursor_t cursor) {
  code->string_count = kiln_cursor_count(&cursor);
  code->strings = KILN_NEW(code->scratch, kiln_bytes_t, code->string_count);
  for (size_t i = code->string_count; i-- > 0;) code->strings[i].size = kiln_cursor_count(&cursor);
  for (size_t i = 0; i < code->string_count; i++) {
    kiln_cursor_t string = kiln_cursor_take(&cursor, code->strings[i].size);
    if (!string.left || string.at[string.left - 1]) {
      kiln_bytecode_damaged(code->arena, "a string has no end");
    }
    code->strings[i] = (kiln_bytes_t){string.left - 1, string.at};
  }
}

static kiln_dialect_t find_dialect(const char *name) {
  if (strcmp(name, "builtin") == 0) return KILN_DIALECT_BUILTIN;
  if (strcmp(name, "vhlo") == 0) return KILN_DIALECT_VHLO;
  return strcmp(name, "sdy") == 0 ? KILN_DIALECT_SDY : KILN_DIALECT_OTHER;
}

// A reference that has carried a flag since some version.
static size_t read_flagged_index(const parser_t *p, kiln_cursor_t *cursor, size_t count,
                                 uint64_t since, bool *out_flag) {
  if (p->code->version < since) return read_index(cursor, count);
  return check_index(p->arena, kiln_cursor_flagged(cursor, out_flag), count);
}

static const char *read_name(const parser_t *p, kiln_cursor_t *cursor, uint64_t flagged_since,
                             bool *out_flag) {
  size_t index = read_flagged_index(p, cursor, p->code->string_count, flagged_since, out_flag);
  return p->code->strings[index].data;
}

static void read_dialects(parser_t *p, kiln_cursor_t cursor) {
  p->dialect_count = kiln_cursor_count(&cursor);
  p->dialects = KILN_NEW(p->arena, const char *, p->dialect_count);
  for (size_t i = 0; i < p->dialect_count; i++) {
    bool has_version = false;
    size_t id;
    p->dialects[i] = read_name(p, &cursor, DIALECT_VERSIONS, &has_version);
    if (has_version) read_section(p, &cursor, &id);
  }
  // The number of names, which the groups imply.
  if (p->code->version >= OPTIONAL_ARGUMENT_LOCATIONS) kiln_cursor_varint(&cursor);
  while (cursor.left) {
    const char *dialect = p->dialects[read_index(&cursor, p->dialect_count)];
    for (size_t left = kiln_cursor_count(&cursor); left > 0; left--) {
      bool was_registered;
      const char *name = read_name(p, &cursor, PROPERTIES, &was_registered);
      KILN_PUSH(p->arena, &p->names,
                (kiln_mlir_name_t){find_dialect(dialect), dialect, .name = name});
    }
  }
}

static kiln_mlir_entry_t *read_entries(const parser_t *p, size_t count, kiln_cursor_t *sizes,
                                       kiln_cursor_t *data) {
  kiln_mlir_entry_t *entries = KILN_NEW(p->arena, kiln_mlir_entry_t, count);
  for (size_t i = 0; i < count;) {
    kiln_dialect_t dialect = find_dialect(p->dialects[read_index(sizes, p->dialect_count)]);
    for (size_t end = i + read_index(sizes, count - i + 1); i < end; i++) {
      bool is_binary;
      entries[i].encoding = kiln_cursor_take(data, kiln_cursor_flagged(sizes, &is_binary));
      entries[i].dialect = is_binary ? dialect : KILN_DIALECT_OTHER;
    }
  }
  return entries;
}

static void read_attrs_and_types(const parser_t *p, kiln_cursor_t sizes, kiln_cursor_t data) {
  kiln_bytecode_t *code = p->code;
  code->attr_count = kiln_cursor_count(&sizes);
  code->type_count = kiln_cursor_count(&sizes);
  code->attrs = read_entries(p, code->attr_count, &sizes, &data);
  code->types = read_entries(p, code->type_count, &sizes, &data);
}

static void read_properties(parser_t *p, kiln_cursor_t cursor) {
  p->property_count = kiln_cursor_count(&cursor);
  p->properties = KILN_NEW(p->arena, kiln_cursor_t, p->property_count);
  for (size_t i = 0; i < p->property_count; i++) p->properties[i] = kiln_cursor_blob(&cursor);
}

// The order of a value's uses matters to MLIR alone.
static void skip_use_list_orders(kiln_cursor_t *cursor, size_t value_count) {
  for (size_t left = value_count > 1 ? kiln_cursor_count(cursor) : 1; left > 0; left--) {
    if (value_count > 1) kiln_cursor_varint(cursor);
    bool has_pairs;
    for (uint64_t uses = kiln_cursor_flagged(cursor, &has_pairs); uses > 0; uses--) {
      kiln_cursor_varint(cursor);
    }
  }
}

static kiln_mlir_value_t *define_values(const parser_t *p, scope_t *scope, size_t count) {
  check_index(p->arena, scope->count + count, scope->capacity + 1);
  scope->count += count;
  return &scope->values[scope->count - count];
}

static kiln_mlir_value_t *read_operand(const scope_t *scope, kiln_cursor_t *cursor) {
  size_t number = read_index(cursor, scope->first + scope->capacity);
  while (number < scope->first) scope = scope->outer;
  return &scope->values[number - scope->first];
}

static void read_region(const parser_t *p, kiln_cursor_t *cursor, scope_t scope,
                        kiln_mlir_region_t *out_region);

static void read_regions(const parser_t *p, kiln_cursor_t *cursor, const scope_t *outer,
                         kiln_mlir_op_t *op) {
  // The module and the function count here, and not in a graph.
  if (outer->depth > KILN_MAX_NESTING) {
    kiln_arena_fail(p->arena, KILN_INVALID_ARGUMENT, KILN_TOO_DEEP, KILN_MAX_NESTING);
  }
  bool is_isolated;
  op->region_count = kiln_cursor_check_count(cursor, kiln_cursor_flagged(cursor, &is_isolated));
  op->regions = KILN_NEW(p->arena, kiln_mlir_region_t, op->region_count);
  kiln_cursor_t section;
  if (is_isolated && p->code->version >= LAZY_REGIONS) {
    size_t id;
    section = read_section(p, cursor, &id);
    cursor = &section;
  }
  scope_t scope = {.outer = outer,
                   .first = is_isolated ? 0 : outer->first + outer->capacity,
                   .depth = outer->depth + 1};
  for (size_t i = 0; i < op->region_count; i++) read_region(p, cursor, scope, &op->regions[i]);
}

static void read_op(const parser_t *p, kiln_cursor_t *cursor, scope_t *scope, kiln_mlir_op_t *op) {
  op->name = &p->names.items[read_index(cursor, p->names.count)];
  uint8_t parts = kiln_cursor_byte(cursor);
  op->location = kiln_bytecode_attr(p->code, cursor);
  if (parts & HAS_ATTRIBUTES) op->attributes = kiln_bytecode_attr(p->code, cursor);
  if (parts & HAS_PROPERTIES)
    op->properties = &p->properties[read_index(cursor, p->property_count)];
  if (parts & HAS_RESULTS) op->result_count = kiln_cursor_count(cursor);
  op->results = define_values(p, scope, op->result_count);
  for (size_t i = 0; i < op->result_count; i++) {
    op->results[i].type = kiln_bytecode_type(p->code, cursor);
  }
  if (parts & HAS_OPERANDS) op->operand_count = kiln_cursor_count(cursor);
  op->operands = KILN_NEW(p->arena, kiln_mlir_value_t *, op->operand_count);
  for (size_t i = 0; i < op->operand_count; i++) op->operands[i] = read_operand(scope, cursor);
  if (parts & HAS_SUCCESSORS) kiln_bytecode_damaged(p->arena, "an op branches to a block");
  if (parts & HAS_USE_LIST_ORDERS) skip_use_list_orders(cursor, op->result_count);
  if (parts & HAS_REGIONS) read_regions(p, cursor, scope, op);
}

static void read_arguments(const parser_t *p, kiln_cursor_t *cursor, scope_t *scope,
                           kiln_mlir_region_t *region) {
  const kiln_bytecode_t *code = p->code;
  region->argument_count = kiln_cursor_count(cursor);
  region->arguments = define_values(p, scope, region->argument_count);
  for (size_t i = 0; i < region->argument_count; i++) {
    bool has_location = true;
    region->arguments[i].type = &code->types[read_flagged_index(
        p, cursor, code->type_count, OPTIONAL_ARGUMENT_LOCATIONS, &has_location)];
    if (has_location) region->arguments[i].location = kiln_bytecode_attr(code, cursor);
  }
  if (code->version >= USE_LIST_ORDERS && kiln_cursor_byte(cursor)) {
    skip_use_list_orders(cursor, region->argument_count);
  }
}

static void read_block(const parser_t *p, kiln_cursor_t *cursor, scope_t *scope,
                       kiln_mlir_region_t *region) {
  bool has_arguments;
  region->op_count = kiln_cursor_check_count(cursor, kiln_cursor_flagged(cursor, &has_arguments));
  scope->values = KILN_NEW(p->arena, kiln_mlir_value_t, scope->capacity);
  if (has_arguments) read_arguments(p, cursor, scope, region);
  region->ops = KILN_NEW(p->arena, kiln_mlir_op_t, region->op_count);
  for (size_t i = 0; i < region->op_count; i++) read_op(p, cursor, scope, &region->ops[i]);
  if (scope->count != scope->capacity) kiln_bytecode_damaged(p->arena, "a value is missing");
}

static void read_region(const parser_t *p, kiln_cursor_t *cursor, scope_t scope,
                        kiln_mlir_region_t *out_region) {
  uint64_t block_count = kiln_cursor_varint(cursor);
  if (block_count > 1) kiln_bytecode_damaged(p->arena, "a region has several blocks");
  if (!block_count) return;
  scope.capacity = kiln_cursor_count(cursor);
  read_block(p, cursor, &scope, out_region);
}

static void read_header(kiln_bytecode_t *code, kiln_cursor_t *cursor) {
  static const uint8_t magic[] = {'M', 'L', 0xef, 'R'};
  if (cursor->left < sizeof magic ||
      memcmp(kiln_cursor_take(cursor, sizeof magic).at, magic, sizeof magic) != 0) {
    kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, "the program is not MLIR bytecode");
  }
  code->version = kiln_cursor_varint(cursor);
  code->producer = (const char *)cursor->at;
  while (kiln_cursor_byte(cursor)) continue;
  if (code->version > NEWEST_VERSION) {
    kiln_bytecode_fail(code, KILN_UNIMPLEMENTED,
                       "MLIR bytecode version %" PRIu64 ", from %s, is newer than %d",
                       code->version, code->producer, NEWEST_VERSION);
  }
}

kiln_bytecode_t *kiln_bytecode_parse(kiln_arena_t *arena, kiln_bytes_t bytes) {
  kiln_bytecode_t *code = KILN_NEW(arena, kiln_bytecode_t, 1);
  *code = (kiln_bytecode_t){arena, kiln_arena_scratch(arena), .size_bytes = bytes.size};
  parser_t p = {code, code->scratch, .file_start = bytes.data};
  kiln_cursor_t cursor = {arena, bytes.data, bytes.size};
  read_header(code, &cursor);

  // A missing section is empty, which reading it then reports.
  kiln_cursor_t sections[SECTION_COUNT];
  for (size_t i = 0; i < SECTION_COUNT; i++) sections[i] = (kiln_cursor_t){.arena = arena};
  while (cursor.left) {
    size_t id;
    kiln_cursor_t section = read_section(&p, &cursor, &id);
    sections[id] = section;
  }
  read_strings(code, sections[STRING_SECTION]);
  read_dialects(&p, sections[DIALECT_SECTION]);
  read_attrs_and_types(&p, sections[ENTRY_SIZE_SECTION], sections[ENTRY_SECTION]);
  if (code->version >= PROPERTIES) read_properties(&p, sections[PROPERTY_SECTION]);
  read_block(&p, &sections[IR_SECTION], &(scope_t){0}, &code->top);
  return code;
}

// The container format of MLIR, versions 0 to 6: tables of strings, names, attributes and types,
// and a tree of ops. It knows no dialect, and leaves attributes and types encoded until asked.
#ifndef KILN_STABLEHLO_BYTECODE_H
#define KILN_STABLEHLO_BYTECODE_H

#include "stablehlo/cursor.h"

typedef enum kiln_dialect_t {
  KILN_DIALECT_OTHER,
  KILN_DIALECT_BUILTIN,
  KILN_DIALECT_VHLO,
  KILN_DIALECT_SDY,
} kiln_dialect_t;

// An attribute or a type.
typedef struct kiln_mlir_entry_t {
  kiln_dialect_t dialect;  // OTHER too for an entry stored as text
  kiln_cursor_t encoding;
  // What it has been decoded into, if anything.
  const struct kiln_mlir_attr_t *attr;
  const struct kiln_mlir_type_t *type;
  const kiln_location_t *location;
} kiln_mlir_entry_t;

typedef struct kiln_mlir_name_t {
  kiln_dialect_t dialect;
  const char *dialect_name, *name;
  // The reader's rule for ops of this name, once it has met one, and their version.
  const struct kiln_import_rule_t *rule;
  int version;
} kiln_mlir_name_t;

typedef struct kiln_mlir_value_t {
  kiln_mlir_entry_t *type;
  kiln_mlir_entry_t *location;  // of a region's argument; may be null
  // What the reader has made of it. A tuple is the list of its arrays.
  bool is_bound;
  size_t count;
  kiln_value_t *const *items;
} kiln_mlir_value_t;

typedef struct kiln_mlir_op_t kiln_mlir_op_t;

// It has at most one block.
typedef struct kiln_mlir_region_t {
  size_t argument_count, op_count;
  kiln_mlir_value_t *arguments;
  kiln_mlir_op_t *ops;
} kiln_mlir_region_t;

struct kiln_mlir_op_t {
  kiln_mlir_name_t *name;
  kiln_mlir_entry_t *location;
  kiln_mlir_entry_t *attributes;    // a dictionary, or null
  const kiln_cursor_t *properties;  // or null: the op's own attributes, in the order of their names
  size_t operand_count, result_count, region_count;
  kiln_mlir_value_t **operands;
  kiln_mlir_value_t *results;
  kiln_mlir_region_t *regions;
};

typedef struct kiln_bytecode_t {
  kiln_arena_t *arena;    // for what a graph may borrow
  kiln_arena_t *scratch;  // for the rest
  size_t size_bytes;
  uint64_t version;
  const char *producer;
  size_t string_count, attr_count, type_count;
  kiln_bytes_t *strings;  // a zero byte follows each
  kiln_mlir_entry_t *attrs, *types;
  kiln_mlir_region_t top;
  bool allows_open_dims;  // in the types of values
  // The op being translated, if any, which error messages name.
  const kiln_mlir_name_t *current_name;
  const kiln_location_t *current_location;
} kiln_bytecode_t;

kiln_bytecode_t *kiln_bytecode_parse(kiln_arena_t *arena, kiln_bytes_t bytes);

// Each reads a reference into a table.
kiln_bytes_t kiln_bytecode_string(const kiln_bytecode_t *code, kiln_cursor_t *cursor);
kiln_mlir_entry_t *kiln_bytecode_attr(const kiln_bytecode_t *code, kiln_cursor_t *cursor);
kiln_mlir_entry_t *kiln_bytecode_type(const kiln_bytecode_t *code, kiln_cursor_t *cursor);
// Null if the reference is marked absent.
kiln_mlir_entry_t *kiln_bytecode_optional_attr(const kiln_bytecode_t *code, kiln_cursor_t *cursor);

// Fails with a message that starts with the current op, and ends with its source line.
_Noreturn void kiln_bytecode_fail(const kiln_bytecode_t *code, kiln_code_t status_code,
                                  const char *format, ...) KILN_PRINTF(3, 4);

#endif

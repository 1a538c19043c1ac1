// Decodes the types of the VHLO dialect, and the builtin scalars that attributes use.
#ifndef KILN_STABLEHLO_TYPES_H
#define KILN_STABLEHLO_TYPES_H

#include "stablehlo/bytecode.h"

typedef KILN_LIST(kiln_type_t) kiln_type_list_t;

// The type of a value. Graphs have no tuples, so a tuple is the list of all arrays within it.
typedef struct kiln_mlir_type_t {
  kiln_type_list_t arrays;
  size_t member_count;    // of a tuple
  size_t *member_starts;  // in `arrays`, followed by their end
} kiln_mlir_type_t;

// These fail on what Kiln lacks, such as dynamic shapes and quantized elements.
const kiln_mlir_type_t *kiln_decode_type(const kiln_bytecode_t *code, kiln_mlir_entry_t *entry);
kiln_dtype_t kiln_decode_dtype(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry);
kiln_type_t kiln_decode_tensor_type(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry);
// Whether any tensor type of the program has an open size.
bool kiln_has_open_types(const kiln_bytecode_t *code);

#endif

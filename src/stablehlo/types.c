#include "stablehlo/types.h"

#include <inttypes.h>

#include "graph/text.h"
#include "graph/verify.h"

enum { MAX_TUPLE_DEPTH = 32 };

#define MLIR_DYNAMIC INT64_MIN

// The codes with which the dialects start their types.
enum {
  VHLO_COMPLEX = 1,
  VHLO_TENSOR = 20,
  VHLO_TENSOR_WITH_ENCODING = 21,
  VHLO_TOKEN = 22,
  VHLO_TUPLE = 23,
  VHLO_QUANTIZED = 24,
  VHLO_UNRANKED_TENSOR = 25,
  VHLO_QUANTIZED_PER_AXIS = 30,
  VHLO_BUFFER = 41,
  VHLO_FUTURE = 42,
  BUILTIN_INTEGER = 0,
  BUILTIN_F32 = 5,
  BUILTIN_F64 = 6,
};

static const struct {
  uint64_t tag;
  kiln_dtype_t dtype;
} vhlo_scalars[] = {
    {0, KILN_PRED},        {2, KILN_BF16},        {3, KILN_F16},
    {4, KILN_F32},         {5, KILN_F64},         {6, KILN_F8E4M3FN},
    {7, KILN_F8E5M2},      {9, KILN_S64},         {10, KILN_S4},
    {11, KILN_S8},         {12, KILN_S16},        {13, KILN_S32},
    {14, KILN_S64},        {15, KILN_U4},         {16, KILN_U8},
    {17, KILN_U16},        {18, KILN_U32},        {19, KILN_U64},
    {27, KILN_F8E4M3FNUZ}, {28, KILN_F8E5M2FNUZ}, {29, KILN_F8E4M3B11FNUZ},
    {31, KILN_S2},         {32, KILN_U2},         {35, KILN_F8E4M3},
    {36, KILN_F8E3M4},     {37, KILN_F4E2M1FN},   {38, KILN_F6E2M3FN},
    {39, KILN_F6E3M2FN},   {40, KILN_F8E8M0FNU},
};

static _Noreturn void fail_unsupported(const kiln_bytecode_t *code, const char *what) {
  kiln_bytecode_fail(code, KILN_UNIMPLEMENTED, "%s are not supported", what);
}

static uint64_t read_vhlo_tag(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry,
                              kiln_cursor_t *out_cursor) {
  if (entry->dialect != KILN_DIALECT_VHLO) fail_unsupported(code, "types outside StableHLO");
  *out_cursor = entry->encoding;
  return kiln_cursor_varint(out_cursor);
}

static kiln_dtype_t find_scalar(const kiln_bytecode_t *code, uint64_t tag) {
  for (size_t i = 0; i < KILN_COUNTOF(vhlo_scalars); i++) {
    if (vhlo_scalars[i].tag == tag) return vhlo_scalars[i].dtype;
  }
  if (tag == VHLO_QUANTIZED || tag == VHLO_QUANTIZED_PER_AXIS) {
    fail_unsupported(code, "quantized types");
  }
  kiln_bytecode_fail(code, KILN_UNIMPLEMENTED, "VHLO type %" PRIu64 " is not an element type", tag);
}

static kiln_dtype_t decode_builtin_scalar(const kiln_bytecode_t *code, kiln_cursor_t cursor) {
  enum { UNSIGNED = 2 };
  uint64_t tag = kiln_cursor_varint(&cursor);
  if (tag == BUILTIN_F32) return KILN_F32;
  if (tag == BUILTIN_F64) return KILN_F64;
  uint64_t width_and_sign = tag == BUILTIN_INTEGER ? kiln_cursor_varint(&cursor) : 0;
  uint64_t bits = width_and_sign >> 2;
  if (bits == 1) return KILN_PRED;
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64) {
    fail_unsupported(code, "attributes of this type");
  }
  return kiln_dtype_integer((width_and_sign & 3) != UNSIGNED, (int)bits);
}

kiln_dtype_t kiln_decode_dtype(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry) {
  if (entry->dialect == KILN_DIALECT_BUILTIN) return decode_builtin_scalar(code, entry->encoding);
  kiln_cursor_t cursor;
  uint64_t tag = read_vhlo_tag(code, entry, &cursor);
  if (tag != VHLO_COMPLEX) return find_scalar(code, tag);
  kiln_dtype_t part =
      find_scalar(code, read_vhlo_tag(code, kiln_bytecode_type(code, &cursor), &cursor));
  if (part != KILN_F32 && part != KILN_F64) fail_unsupported(code, "complex numbers of this type");
  return kiln_pointwise_dtype(KILN_OP_COMPLEX, part);
}

static int64_t *read_dims(const kiln_bytecode_t *code, kiln_cursor_t *cursor, size_t *out_rank) {
  size_t rank = kiln_cursor_count(cursor);
  if (rank > KILN_MAX_RANK) {
    kiln_bytecode_fail(code, KILN_UNIMPLEMENTED, "a tensor has %zu dimensions, and the limit is %d",
                       rank, KILN_MAX_RANK);
  }
  int64_t *dims = KILN_NEW(code->scratch, int64_t, rank);
  for (size_t i = 0; i < rank; i++) dims[i] = kiln_cursor_signed(cursor);
  *out_rank = rank;
  return dims;
}

static void check_type(const kiln_bytecode_t *code, kiln_type_t type) {
  const char *problem = kiln_type_problem(type);
  if (!problem) return;
  kiln_text_t text = {.arena = code->scratch};
  kiln_type_print(&text, type);
  kiln_bytecode_fail(code, KILN_INVALID_ARGUMENT, "%s %s", text.data, problem);
}

static kiln_type_t decode_tensor(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry,
                                 bool allows_open_dims) {
  kiln_cursor_t cursor;
  uint64_t tag = read_vhlo_tag(code, entry, &cursor);
  if (tag == VHLO_UNRANKED_TENSOR) fail_unsupported(code, "dynamic shapes");
  if (tag == VHLO_TENSOR_WITH_ENCODING) {
    kiln_bytecode_attr(code, &cursor);  // bounds, which only dynamic dimensions have
  } else if (tag != VHLO_TENSOR && tag != VHLO_BUFFER) {
    kiln_bytecode_damaged(code->arena, "a type is not a tensor");
  }
  size_t rank;
  int64_t *dims = read_dims(code, &cursor, &rank), least[KILN_MAX_RANK];
  for (size_t i = 0; i < rank; i++) {
    least[i] = dims[i] == MLIR_DYNAMIC ? 1 : dims[i];
    if (dims[i] != MLIR_DYNAMIC) continue;
    if (!allows_open_dims) fail_unsupported(code, "dynamic shapes");
    dims[i] = KILN_OPEN_DIM;
  }
  kiln_dtype_t dtype = kiln_decode_dtype(code, kiln_bytecode_type(code, &cursor));
  check_type(code, (kiln_type_t){dtype, {rank, least}});
  return (kiln_type_t){dtype, {rank, dims}};
}

kiln_type_t kiln_decode_tensor_type(const kiln_bytecode_t *code, const kiln_mlir_entry_t *entry) {
  return decode_tensor(code, entry, false);
}

bool kiln_has_open_types(const kiln_bytecode_t *code) {
  for (const kiln_mlir_entry_t *entry = code->types; entry < code->types + code->type_count;
       entry++) {
    kiln_cursor_t cursor = entry->encoding;
    if (entry->dialect != KILN_DIALECT_VHLO) continue;
    uint64_t tag = kiln_cursor_varint(&cursor);
    if (tag == VHLO_TENSOR_WITH_ENCODING) kiln_bytecode_attr(code, &cursor);
    if (tag != VHLO_TENSOR && tag != VHLO_TENSOR_WITH_ENCODING) continue;
    for (size_t left = kiln_cursor_count(&cursor); left > 0; left--) {
      if (kiln_cursor_signed(&cursor) == MLIR_DYNAMIC) return true;
    }
  }
  return false;
}

static const kiln_mlir_type_t *decode(const kiln_bytecode_t *code, kiln_mlir_entry_t *entry,
                                      int depth);

static void read_members(const kiln_bytecode_t *code, kiln_cursor_t *cursor, int depth,
                         kiln_mlir_type_t *tuple) {
  if (depth > MAX_TUPLE_DEPTH) fail_unsupported(code, "tuples nested more than 32 deep");
  tuple->member_count = kiln_cursor_count(cursor);
  tuple->member_starts = KILN_NEW(code->scratch, size_t, tuple->member_count + 1);
  for (size_t i = 0; i < tuple->member_count; i++) {
    kiln_type_list_t arrays = decode(code, kiln_bytecode_type(code, cursor), depth + 1)->arrays;
    // Tuples of tuples could double in size at each level.
    if (tuple->arrays.count + arrays.count > code->size_bytes) {
      fail_unsupported(code, "tuples so large");
    }
    for (size_t a = 0; a < arrays.count; a++) {
      KILN_PUSH(code->scratch, &tuple->arrays, arrays.items[a]);
    }
    tuple->member_starts[i + 1] = tuple->arrays.count;
  }
}

static const kiln_mlir_type_t *decode(const kiln_bytecode_t *code, kiln_mlir_entry_t *entry,
                                      int depth) {
  if (entry->type) return entry->type;
  kiln_mlir_type_t *type = KILN_NEW(code->scratch, kiln_mlir_type_t, 1);
  kiln_cursor_t cursor;
  uint64_t tag = read_vhlo_tag(code, entry, &cursor);
  // Asynchronous ops finish at once, so a future is just what it holds.
  if (tag == VHLO_TUPLE || tag == VHLO_FUTURE) {
    read_members(code, &cursor, depth, type);
  } else if (tag == VHLO_TOKEN) {
    KILN_PUSH(code->scratch, &type->arrays, (kiln_type_t){.dtype = KILN_TOKEN});
  } else {
    KILN_PUSH(code->scratch, &type->arrays, decode_tensor(code, entry, code->allows_open_dims));
  }
  entry->type = type;
  return type;
}

const kiln_mlir_type_t *kiln_decode_type(const kiln_bytecode_t *code, kiln_mlir_entry_t *entry) {
  return decode(code, entry, 0);
}

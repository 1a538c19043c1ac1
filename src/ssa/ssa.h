// The low IR: scalars, vectors and masks in registers, with memory, calls and structured control.
//
// A function is a list of instructions, and a value is the position of the one that defines it.
// Every function takes four i64 parameters, (context, buffers, begin, end), and returns a status.
//
//   LOOP  PHI...  head  EXIT_IF  tail  END_LOOP
//     A phi takes its first operand on entry and its second after END_LOOP. A loop has exactly one
//     EXIT_IF, at its own level. The phis and the head's values stay visible after the loop.
//   IF  then  [ELSE  otherwise]  END_IF  PHI...
//     A phi takes its first operand after `then`, and its second otherwise.
#ifndef KILN_SSA_SSA_H
#define KILN_SSA_SSA_H

#include "base/list.h"

typedef uint32_t kiln_ssa_t;
#define KILN_SSA_NONE ((kiln_ssa_t)0)

// Narrower integers live in i32 lanes. A mask's kind says which lanes it selects between; a scalar
// mask is always MASK32.
typedef enum kiln_ssa_kind_t {
  KILN_SSA_VOID,
  KILN_SSA_I32,
  KILN_SSA_I64,
  KILN_SSA_F32,
  KILN_SSA_F64,
  KILN_SSA_MASK32,
  KILN_SSA_MASK64,
} kiln_ssa_kind_t;

// `lanes` is a power of two that fits one register; 1 is a scalar.
typedef struct kiln_ssa_type_t {
  uint8_t kind, lanes;
} kiln_ssa_type_t;

// Of floats, only NE holds for NaN. The U forms are for unsigned integers.
typedef enum kiln_ssa_condition_t {
  KILN_SSA_EQ,
  KILN_SSA_NE,
  KILN_SSA_LT,
  KILN_SSA_LE,
  KILN_SSA_ULT,
  KILN_SSA_ULE,
} kiln_ssa_condition_t;

// An element in memory. The narrow ones extend to i32 lanes when loaded, and truncate when stored.
typedef enum kiln_ssa_format_t {
  KILN_SSA_WHOLE,
  KILN_SSA_S8,
  KILN_SSA_U8,
  KILN_SSA_S16,
  KILN_SSA_U16,
} kiln_ssa_format_t;

enum {
  KILN_SSA_PURE = 1 << 0,  // may be merged, moved and removed
  KILN_SSA_COMMUTES = 1 << 1,
  KILN_SSA_READS = 1 << 2,
  KILN_SSA_EFFECT = 1 << 3,
  KILN_SSA_CONTROL = 1 << 4,
};
#define KILN_SSA_SYMMETRIC (KILN_SSA_PURE | KILN_SSA_COMMUTES)

// Columns: id, printed name, most operands, traits. Operands are x, y, z.
// clang-format off
#define KILN_SSA_OPS(X)                                                                          \
  X(NOP,          "nop",          0, KILN_SSA_PURE)                                              \
  X(PARAMETER,    "parameter",    0, KILN_SSA_PURE) /* number imm */                             \
  X(CONSTANT,     "constant",     0, KILN_SSA_PURE) /* imm's bits in each lane; of a mask, bit i \
                                                       of imm in lane i */                       \
  X(LANE_INDEX,   "lane_index",   0, KILN_SSA_PURE) /* the integers 0, imm, 2 imm, ... */        \
  X(STACK,        "stack",        0, KILN_SSA_PURE) /* the address imm in the frame's area */    \
  X(DATA,         "data",         0, KILN_SSA_PURE) /* the address imm in the module's data */   \
  X(FUNCTION,     "function",     0, KILN_SSA_PURE) /* the address of function number imm */     \
  X(ADD,          "add",          2, KILN_SSA_SYMMETRIC)                                         \
  X(SUBTRACT,     "subtract",     2, KILN_SSA_PURE)                                              \
  X(MULTIPLY,     "multiply",     2, KILN_SSA_SYMMETRIC)                                         \
  X(MULTIPLY_HIGH,  "multiply_high",  2, KILN_SSA_SYMMETRIC)                                     \
  X(UMULTIPLY_HIGH, "umultiply_high", 2, KILN_SSA_SYMMETRIC)                                     \
  /* Integer division truncates. Its divisor, in every lane, is not 0, nor -1 with MIN above. */ \
  X(DIVIDE,       "divide",       2, KILN_SSA_PURE)                                              \
  X(UDIVIDE,      "udivide",      2, KILN_SSA_PURE)                                              \
  X(MIN,          "min",          2, KILN_SSA_PURE) /* x < y ? x : y, for floats too */          \
  X(MAX,          "max",          2, KILN_SSA_PURE) /* x > y ? x : y */                          \
  X(UMIN,         "umin",         2, KILN_SSA_SYMMETRIC)                                         \
  X(UMAX,         "umax",         2, KILN_SSA_SYMMETRIC)                                         \
  X(AND,          "and",          2, KILN_SSA_SYMMETRIC) /* these four take any kind */          \
  X(OR,           "or",           2, KILN_SSA_SYMMETRIC)                                         \
  X(XOR,          "xor",          2, KILN_SSA_SYMMETRIC)                                         \
  X(AND_NOT,      "and_not",      2, KILN_SSA_PURE) /* x & ~y */                                 \
  /* A count past the width gives an unspecified value. */                                       \
  X(SHIFT_LEFT,   "shift_left",   2, KILN_SSA_PURE)                                              \
  X(SHIFT_RIGHT,  "shift_right",  2, KILN_SSA_PURE)                                              \
  X(USHIFT_RIGHT, "ushift_right", 2, KILN_SSA_PURE)                                              \
  X(SQRT,         "sqrt",         1, KILN_SSA_PURE)                                              \
  X(FLOOR,        "floor",        1, KILN_SSA_PURE)                                              \
  X(CEIL,         "ceil",         1, KILN_SSA_PURE)                                              \
  X(TRUNCATE,     "truncate",     1, KILN_SSA_PURE)                                              \
  X(NEAREST,      "nearest",      1, KILN_SSA_PURE) /* ties to even */                           \
  X(FMA,          "fma",          3, KILN_SSA_PURE) /* x y + z */                                \
  X(FMS,          "fms",          3, KILN_SSA_PURE) /* x y - z */                                \
  X(FNMA,         "fnma",         3, KILN_SSA_PURE) /* z - x y */                                \
  /* The next seven are for vectors alone. In the dots, a lane of x or y holds two or four       \
     narrow numbers, whose products add to z. They exist only on some CPUs. */                   \
  X(DOT_S16,      "dot_s16",      3, KILN_SSA_PURE)                                              \
  X(DOT_S8,       "dot_s8",       3, KILN_SSA_PURE)                                              \
  X(DOT_U8_S8,    "dot_u8_s8",    3, KILN_SSA_PURE)                                              \
  X(DOT_BF16,     "dot_bf16",     3, KILN_SSA_PURE) /* in f32 lanes; rounds as the CPU does */   \
  X(MULTIPLY_PAIRS, "multiply_pairs", 2, KILN_SSA_SYMMETRIC) /* DOT_S16 with no z */             \
  X(FROM_HALF,    "from_half",    1, KILN_SSA_PURE) /* the f16 in the low half of an i32 */      \
  X(TO_HALF,      "to_half",      1, KILN_SSA_PURE)                                              \
  X(COMPARE,      "compare",      2, KILN_SSA_PURE) /* by the condition in `detail` */           \
  X(SELECT,       "select",       3, KILN_SSA_PURE) /* x ? y : z, of any kind */                 \
  /* Signed, between any two kinds of numbers or of masks. A float truncates to an integer, and  \
     out of its range gives an unspecified value. */                                             \
  X(CONVERT,      "convert",      1, KILN_SSA_PURE)                                              \
  X(ZERO_EXTEND,  "zero_extend",  1, KILN_SSA_PURE) /* i32 to i64 */                             \
  X(BITCAST,      "bitcast",      1, KILN_SSA_PURE) /* i32 and f32, or i64 and f64 */            \
  X(SPLAT,        "splat",        1, KILN_SSA_PURE) /* of masks too */                           \
  /* The next six move numbers, not masks. */                                                    \
  X(EXTRACT,      "extract",      1, KILN_SSA_PURE) /* lane imm */                               \
  X(INSERT,       "insert",       2, KILN_SSA_PURE) /* x with y in lane imm */                   \
  X(EXCHANGE,     "exchange",     1, KILN_SSA_PURE) /* lane i is x[i ^ imm] */                   \
  X(PERMUTE,      "permute",      1, KILN_SSA_PURE) /* lane i is x[hex digit i of imm] */        \
  /* A step of a transpose, for a power of two imm. Lane i of the first is                       \
     i & imm ? y[i ^ imm] : x[i], and of the second i & imm ? y[i] : x[i ^ imm]. */              \
  X(WEAVE_LOW,    "weave_low",    2, KILN_SSA_PURE)                                              \
  X(WEAVE_HIGH,   "weave_high",   2, KILN_SSA_PURE)                                              \
  X(ANY,          "any",          1, KILN_SSA_PURE) /* a vector mask to a scalar one */          \
  /* Memory: operands (base, index, mask, value), of which index and mask may be absent, at      \
     base + index * scale + imm, in the format `detail`, with no alignment needed. Lanes that    \
     the mask leaves out touch no memory, and load as zero. A vector of i32 or i64 as the index  \
     gives each lane an address of its own; stores then go in order of lanes. */                 \
  X(LOAD,         "load",         3, KILN_SSA_READS)                                             \
  X(STORE,        "store",        4, KILN_SSA_EFFECT)                                            \
  X(PREFETCH,     "prefetch",     2, KILN_SSA_EFFECT)                                            \
  X(CALL,         "call",         5, KILN_SSA_EFFECT) /* x(up to four i64), giving an i64 */     \
  X(FAIL_IF,      "fail_if",      1, KILN_SSA_EFFECT) /* returns x unless it is 0 */             \
  X(LOOP,         "loop",         0, KILN_SSA_CONTROL)                                           \
  X(EXIT_IF,      "exit_if",      1, KILN_SSA_CONTROL) /* takes a scalar mask, as IF does */     \
  X(END_LOOP,     "end_loop",     0, KILN_SSA_CONTROL)                                           \
  X(IF,           "if",           1, KILN_SSA_CONTROL) /* imm 1: rarely taken */                 \
  X(ELSE,         "else",         0, KILN_SSA_CONTROL)                                           \
  X(END_IF,       "end_if",       0, KILN_SSA_CONTROL)                                           \
  X(PHI,          "phi",          2, 0)
// clang-format on

typedef enum kiln_ssa_op_t {
#define X(id, ...) KILN_SSA_##id,
  KILN_SSA_OPS(X)
#undef X
      KILN_SSA_OP_COUNT
} kiln_ssa_op_t;

typedef struct kiln_ssa_op_info_t {
  const char *name;
  int operand_count;
  unsigned traits;
} kiln_ssa_op_info_t;
extern const kiln_ssa_op_info_t kiln_ssa_op_info[KILN_SSA_OP_COUNT];

enum { KILN_SSA_MAX_OPERANDS = 5, KILN_SSA_MAX_LANES = 16 };
// The positions of a memory instruction's operands.
enum { KILN_SSA_BASE, KILN_SSA_INDEX, KILN_SSA_MASK, KILN_SSA_STORED };

typedef struct kiln_ssa_inst_t {
  uint8_t op;
  kiln_ssa_type_t type;  // of the result; for a store, of what it stores
  uint8_t detail;        // a condition or a format
  uint8_t scale;         // of a memory index: 1, 2, 4 or 8
  kiln_ssa_t operands[KILN_SSA_MAX_OPERANDS];
  int64_t imm;  // a memory offset fits 32 bits
} kiln_ssa_inst_t;

typedef struct kiln_ssa_function_t {
  const char *name;
  size_t inst_count;
  kiln_ssa_inst_t *insts;  // the first is a NOP; running past the last returns 0
  int64_t stack_bytes;     // of the area that STACK addresses, which is aligned to 64
} kiln_ssa_function_t;

// What code generation needs to know of an instruction set.
typedef struct kiln_target_t {
  const char *name;
  int vector_bytes, vector_registers;
  // Whether the target selects code for this instruction, whose first operand has the type
  // `source`. The builder expands what it does not, down to scalars if need be. Unmasked scalar
  // instructions are always native, and so is what expansions end in: CONSTANT, PHI, EXTRACT,
  // INSERT, and the SELECT and the EQ of integers.
  bool (*is_native)(const kiln_ssa_inst_t *inst, kiln_ssa_type_t source,
                    const kiln_ssa_inst_t *const *operands);
} kiln_target_t;

typedef struct kiln_ssa_module_t {
  kiln_arena_t *arena;
  const kiln_target_t *target;
  KILN_LIST(kiln_ssa_function_t) functions;
  struct kiln_ssa_shared_t *shared;  // finds equal functions and data
  uint8_t *data;                     // read-only at run time, and aligned to 64
  size_t data_bytes;
} kiln_ssa_module_t;

static inline bool kiln_ssa_is_float(kiln_ssa_type_t t) {
  return t.kind == KILN_SSA_F32 || t.kind == KILN_SSA_F64;
}
static inline bool kiln_ssa_is_mask(kiln_ssa_type_t t) {
  return t.kind == KILN_SSA_MASK32 || t.kind == KILN_SSA_MASK64;
}
static inline int kiln_ssa_lane_bytes(kiln_ssa_kind_t kind) {
  return kind == KILN_SSA_I64 || kind == KILN_SSA_F64 || kind == KILN_SSA_MASK64 ? 8 : 4;
}
static inline bool kiln_ssa_is_integer(kiln_ssa_type_t t) {
  return t.kind == KILN_SSA_I32 || t.kind == KILN_SSA_I64;
}
static inline bool kiln_ssa_same_type(kiln_ssa_type_t s, kiln_ssa_type_t t) {
  return s.kind == t.kind && s.lanes == t.lanes;
}
// The mask that selects between values of type `t`.
static inline kiln_ssa_type_t kiln_ssa_mask_type(kiln_ssa_type_t t) {
  bool is_wide = t.lanes > 1 && kiln_ssa_lane_bytes(t.kind) == 8;
  return (kiln_ssa_type_t){is_wide ? KILN_SSA_MASK64 : KILN_SSA_MASK32, t.lanes};
}
// The size in memory of one lane.
static inline int kiln_ssa_element_bytes(kiln_ssa_kind_t kind, kiln_ssa_format_t format) {
  if (format == KILN_SSA_WHOLE) return kiln_ssa_lane_bytes(kind);
  return format == KILN_SSA_S8 || format == KILN_SSA_U8 ? 1 : 2;
}
// The lane of its operand that a PERMUTE puts in `lane`.
static inline int kiln_ssa_permuted_lane(const kiln_ssa_inst_t *inst, int lane) {
  return (int)((uint64_t)inst->imm >> 4 * lane & (inst->type.lanes - 1U));
}
static inline bool kiln_ssa_has_result(const kiln_ssa_inst_t *inst) {
  return inst->type.kind != KILN_SSA_VOID && inst->op != KILN_SSA_STORE;
}
const char *kiln_ssa_kind_name(kiln_ssa_kind_t kind);

#endif

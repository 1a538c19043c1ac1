// Builds SSA functions, and optimises as it goes: it folds constants, merges equal instructions,
// moves what does not change out of loops, and expands what the target lacks.
//
// For its callers' ease, a scalar that meets a vector is splatted, and a mask is converted to the
// kind that its use needs. A value may also be a bundle: several vectors of one type that act as a
// longer one. An op on a bundle is one op per part, side by side, which hides latency; an operand
// that is no bundle serves every part. Phis and ANY take bundles too; memory takes only parts.
#ifndef KILN_SSA_BUILDER_H
#define KILN_SSA_BUILDER_H

#include "ssa/ssa.h"

typedef struct kiln_ssa_builder_t kiln_ssa_builder_t;
enum { KILN_SSA_MAX_PARTS = 8 };

kiln_ssa_module_t *kiln_ssa_module_create(kiln_arena_t *arena, const kiln_target_t *target);

// Several functions may be under construction at once. `name` is borrowed.
kiln_ssa_builder_t *kiln_ssa_begin_function(kiln_ssa_module_t *module, const char *name);
// Drops dead code, frees the builder and returns the function's number. A function with the same
// code as an earlier one gets that one's number.
uint32_t kiln_ssa_end_function(kiln_ssa_builder_t *b);
kiln_ssa_module_t *kiln_ssa_module_of(const kiln_ssa_builder_t *b);
// Lives until the function ends.
kiln_arena_t *kiln_ssa_scratch(const kiln_ssa_builder_t *b);

// Of a bundle, the type of a part.
kiln_ssa_type_t kiln_ssa_type_of(const kiln_ssa_builder_t *b, kiln_ssa_t x);
// Whether `x` is the same constant in every lane: an integer sign-extended, a float's bits, or 0 or
// 1 for a mask.
bool kiln_ssa_is_constant(const kiln_ssa_builder_t *b, kiln_ssa_t x, int64_t *out_value);

// A bundle of one part is that part, and every part of a plain value is itself.
kiln_ssa_t kiln_ssa_bundle(kiln_ssa_builder_t *b, int count, const kiln_ssa_t *parts);
int kiln_ssa_part_count(const kiln_ssa_builder_t *b, kiln_ssa_t x);
kiln_ssa_t kiln_ssa_part(const kiln_ssa_builder_t *b, kiln_ssa_t x, int part);

enum { KILN_SSA_CONTEXT, KILN_SSA_BUFFERS, KILN_SSA_BEGIN, KILN_SSA_END };
kiln_ssa_t kiln_ssa_parameter(kiln_ssa_builder_t *b, int number);
// Scalars: the bits of any kind (0 or 1 for a mask), and a float rounded to its kind.
kiln_ssa_t kiln_ssa_int(kiln_ssa_builder_t *b, kiln_ssa_kind_t kind, int64_t bits);
kiln_ssa_t kiln_ssa_float(kiln_ssa_builder_t *b, kiln_ssa_kind_t kind, double value);
static inline kiln_ssa_t kiln_ssa_i64(kiln_ssa_builder_t *b, int64_t value) {
  return kiln_ssa_int(b, KILN_SSA_I64, value);
}
// The mask whose lane i is bit i of `bits`. Constant masks make the cheapest partial accesses.
kiln_ssa_t kiln_ssa_mask(kiln_ssa_builder_t *b, int lanes, uint64_t bits);
kiln_ssa_t kiln_ssa_lane_index(kiln_ssa_builder_t *b, kiln_ssa_type_t type, int64_t step);
// Addresses, all aligned to 64: of new room in the frame, of a copy of `bytes`, and of a function.
kiln_ssa_t kiln_ssa_stack(kiln_ssa_builder_t *b, int64_t size_bytes);
kiln_ssa_t kiln_ssa_data(kiln_ssa_builder_t *b, const void *bytes, size_t size_bytes);
kiln_ssa_t kiln_ssa_function(kiln_ssa_builder_t *b, uint32_t number);

// For ops whose result has its operands' type, and for ANY.
kiln_ssa_t kiln_ssa_unary(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x);
kiln_ssa_t kiln_ssa_binary(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x, kiln_ssa_t y);
kiln_ssa_t kiln_ssa_ternary(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x, kiln_ssa_t y,
                            kiln_ssa_t z);
// op(x, constant), with the constant in the kind of x: an integer, or a float's bits.
kiln_ssa_t kiln_ssa_binary_int(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x, int64_t y);
kiln_ssa_t kiln_ssa_not(kiln_ssa_builder_t *b, kiln_ssa_t x);
// Of floats these touch only the sign bit. A negation folds into an FMA that uses it.
kiln_ssa_t kiln_ssa_negate(kiln_ssa_builder_t *b, kiln_ssa_t x);
kiln_ssa_t kiln_ssa_abs(kiln_ssa_builder_t *b, kiln_ssa_t x);
kiln_ssa_t kiln_ssa_compare(kiln_ssa_builder_t *b, kiln_ssa_condition_t condition, kiln_ssa_t x,
                            kiln_ssa_t y);
kiln_ssa_t kiln_ssa_select(kiln_ssa_builder_t *b, kiln_ssa_t mask, kiln_ssa_t x, kiln_ssa_t y);
// For CONVERT, ZERO_EXTEND and BITCAST. The lanes stay, so they must fit a register in `kind`.
kiln_ssa_t kiln_ssa_cast(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_kind_t kind,
                         kiln_ssa_t x);
// For FROM_HALF and TO_HALF.
kiln_ssa_t kiln_ssa_convert_half(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x);
// One of the DOT ops, on no bundles. Unless the CPU has it, it is made of other instructions.
kiln_ssa_t kiln_ssa_dot(kiln_ssa_builder_t *b, kiln_ssa_op_t op, bool is_present, kiln_ssa_t x,
                        kiln_ssa_t y, kiln_ssa_t sum);
// Returns a vector unchanged.
kiln_ssa_t kiln_ssa_splat(kiln_ssa_builder_t *b, kiln_ssa_t x, int lanes);
// For EXTRACT, INSERT, EXCHANGE, PERMUTE and the WEAVEs; `y` is absent for those of one operand.
kiln_ssa_t kiln_ssa_shuffle(kiln_ssa_builder_t *b, kiln_ssa_op_t op, kiln_ssa_t x, kiln_ssa_t y,
                            int64_t imm);
// Transposes the square whose rows are `count` vectors, each cut into as many runs of lanes.
void kiln_ssa_transpose(kiln_ssa_builder_t *b, int count, kiln_ssa_t *vectors);

typedef struct kiln_ssa_address_t {
  kiln_ssa_t base, index;  // the index is optional: a scalar i64, or a vector
  int scale;
  int64_t offset;
  kiln_ssa_t mask;  // optional
  kiln_ssa_format_t format;
  // Nothing writes this memory while the function runs, and reading it is safe wherever the
  // operands are known. Such loads are merged and moved out of loops, but never out of an IF.
  bool is_invariant;
} kiln_ssa_address_t;

kiln_ssa_t kiln_ssa_load(kiln_ssa_builder_t *b, kiln_ssa_type_t type, kiln_ssa_address_t address);
void kiln_ssa_store(kiln_ssa_builder_t *b, kiln_ssa_address_t address, kiln_ssa_t value);
void kiln_ssa_prefetch(kiln_ssa_builder_t *b, kiln_ssa_address_t address);
kiln_ssa_t kiln_ssa_call(kiln_ssa_builder_t *b, kiln_ssa_t callee, int count,
                         const kiln_ssa_t *arguments);
void kiln_ssa_fail_if(kiln_ssa_builder_t *b, kiln_ssa_t status);

// Replaces each initial value in `values` by its phi. Each has the type and the parts of what the
// loop gives it next.
void kiln_ssa_begin_loop(kiln_ssa_builder_t *b, size_t count, kiln_ssa_t *values);
void kiln_ssa_exit_if(kiln_ssa_builder_t *b, kiln_ssa_t mask);
void kiln_ssa_end_loop(kiln_ssa_builder_t *b, const kiln_ssa_t *next_values);

// A counted loop whose body runs at least once, for i = begin, begin + step, ... below `end`. The
// first returns i and turns `values` into phis. After the second, `next_values` are the results.
kiln_ssa_t kiln_ssa_begin_for(kiln_ssa_builder_t *b, kiln_ssa_t begin, kiln_ssa_t end, int64_t step,
                              size_t count, kiln_ssa_t *values);
void kiln_ssa_end_for(kiln_ssa_builder_t *b, const kiln_ssa_t *next_values);

void kiln_ssa_begin_if(kiln_ssa_builder_t *b, kiln_ssa_t mask, bool is_rare);
void kiln_ssa_begin_else(kiln_ssa_builder_t *b);
// Without an else, `else_values` are from before the IF. The arrays may be the same.
void kiln_ssa_end_if(kiln_ssa_builder_t *b, size_t count, const kiln_ssa_t *then_values,
                     const kiln_ssa_t *else_values, kiln_ssa_t *out_values);

#endif

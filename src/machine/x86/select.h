// What the parts of x86 instruction selection share.
//
// Where values live:
// - Floats and vectors are in vector registers, whose lanes beyond the type's hold anything.
// - Vector masks are lanes of all ones or zeros under AVX2, and bits of a mask register under
// AVX-512.
// - A scalar integer is in a general register, and a scalar mask too, as 0 or 1. But one that comes
//   from floats stays beside them, as a vector of one lane, for as long as vector instructions
//   serve.
#ifndef KILN_MACHINE_X86_SELECT_H
#define KILN_MACHINE_X86_SELECT_H

#include "machine/backend.h"
#include "machine/x86/encode.h"

enum { X86_XMM_BYTES = 16, X86_YMM_BYTES = 32, X86_ZMM_BYTES = 64 };

static inline bool has_avx512(const kiln_machine_t *m) {
  return m->backend->target.vector_bytes == X86_ZMM_BYTES;
}
static inline kiln_class_t mask_class(const kiln_machine_t *m) {
  return has_avx512(m) ? KILN_CLASS_MASK : KILN_CLASS_VECTOR;
}
static inline kiln_ssa_type_t type_of(const kiln_machine_t *m, kiln_ssa_t v) {
  return m->insts[v].type;
}
static inline int lane_bytes(kiln_ssa_type_t type) { return kiln_ssa_lane_bytes(type.kind); }
static inline int value_bytes(kiln_ssa_type_t type) { return type.lanes * lane_bytes(type); }
static inline int register_bytes(kiln_ssa_type_t type) {
  return (int)kiln_max(X86_XMM_BYTES, value_bytes(type));
}
static inline uint64_t all_lanes(int lanes) { return ((uint64_t)1 << lanes) - 1; }

// The member of a family of forms that suits the type.
static inline x86_form_t by_lane(x86_form_t first, kiln_ssa_type_t type) {
  return (x86_form_t)(first + (lane_bytes(type) == 8));
}
static inline x86_form_t by_float(x86_form_t first, kiln_ssa_type_t type) {
  return (x86_form_t)(by_lane(first, type) + (type.lanes == 1 ? 2 : 0));
}
static inline x86_form_t by_size(x86_form_t first, int bytes) {
  return (x86_form_t)(first + kiln_trailing_zeros((uint64_t)bytes));
}
static inline x86_form_t by_format(x86_form_t first, const kiln_ssa_inst_t *access) {
  return (x86_form_t)(first + access->detail - KILN_SSA_S8);
}

// A constant's value: an integer sign-extended from its lane, or the bits of a mask's lanes.
static inline int64_t constant_value(const kiln_ssa_inst_t *inst) {
  if (kiln_ssa_is_mask(inst->type)) return inst->imm & (int64_t)all_lanes(inst->type.lanes);
  return lane_bytes(inst->type) == 4 ? (int32_t)inst->imm : inst->imm;
}
static inline bool is_constant(const kiln_machine_t *m, kiln_ssa_t v) {
  return m->insts[v].op == KILN_SSA_CONSTANT;
}
static inline bool is_zero(const kiln_machine_t *m, kiln_ssa_t v) {
  return is_constant(m, v) && !constant_value(&m->insts[v]);
}
static inline bool is_full_mask(const kiln_machine_t *m, kiln_ssa_t v) {
  return is_constant(m, v) && kiln_ssa_is_mask(type_of(m, v)) &&
         (uint64_t)constant_value(&m->insts[v]) == all_lanes(type_of(m, v).lanes);
}

static inline void emit_imm(kiln_machine_t *m, x86_form_t form, int bytes, int reg, int vvvv,
                            x86_operand_t rm, int64_t imm) {
  kiln_x86_encode(
      m->emitter,
      &(x86_instruction_t){
          .form = form, .bytes = bytes, .reg = reg, .vvvv = vvvv, .rm = rm, .imm = (int32_t)imm});
}
static inline void emit3(kiln_machine_t *m, x86_form_t form, int bytes, int reg, int vvvv,
                         x86_operand_t rm) {
  emit_imm(m, form, bytes, reg, vvvv, rm, 0);
}
static inline void emit2(kiln_machine_t *m, x86_form_t form, int bytes, int reg, x86_operand_t rm) {
  emit_imm(m, form, bytes, reg, 0, rm, 0);
}

// patterns.c: what is native, and what is folded.

bool kiln_x86_is_native(bool is_avx512, const kiln_ssa_inst_t *inst, kiln_ssa_type_t source,
                        const kiln_ssa_inst_t *const *operands);
kiln_class_t kiln_x86_classify(kiln_machine_t *m, kiln_ssa_t v, bool is_free);
void kiln_x86_fold(kiln_machine_t *m, kiln_ssa_t v);
// The bytes that a vector LOAD or STORE moves with no mask instruction, or 0 if it needs one.
int kiln_x86_plain_bytes(bool is_avx512, const kiln_ssa_inst_t *inst, const kiln_ssa_inst_t *mask);
static inline bool has_vector_index(const kiln_machine_t *m, const kiln_ssa_inst_t *access) {
  return type_of(m, access->operands[KILN_SSA_INDEX]).lanes > 1;
}
static inline int element_bytes(const kiln_ssa_inst_t *access) {
  return kiln_ssa_element_bytes(access->type.kind, access->detail);
}
static inline bool is_bitwise(kiln_ssa_op_t op) {
  return op == KILN_SSA_AND || op == KILN_SSA_OR || op == KILN_SSA_XOR || op == KILN_SSA_AND_NOT;
}
// If `v` is a rotation, the one of its two folded shifts that goes right; otherwise null.
static inline const kiln_ssa_inst_t *folded_right_shift(const kiln_machine_t *m, kiln_ssa_t v) {
  for (int k = 0; k < 2 && m->insts[v].op == KILN_SSA_OR; k++) {
    kiln_ssa_t x = m->insts[v].operands[k];
    if (m->insts[x].op == KILN_SSA_USHIFT_RIGHT && kiln_is_folded(m, x)) return &m->insts[x];
  }
  return NULL;
}

// operands.c: values in the places that instructions need.

void kiln_x86_move(kiln_machine_t *m, kiln_ssa_t v, int to, int from);
void kiln_x86_spill(kiln_machine_t *m, kiln_ssa_t v, int64_t frame_offset, int from);
void kiln_x86_reload(kiln_machine_t *m, kiln_ssa_t v, int to, int64_t frame_offset);
void kiln_x86_rematerialize(kiln_machine_t *m, kiln_ssa_t v, int to);
x86_operand_t kiln_x86_pooled(kiln_machine_t *m, const void *bytes, int size_bytes);
void kiln_x86_zero(kiln_machine_t *m, int vector);
// A temporary mask register with these bits.
int kiln_x86_constant_mask(kiln_machine_t *m, uint64_t bits);
// Of a memory instruction, without its index and with it.
x86_operand_t kiln_x86_base_address(kiln_machine_t *m, kiln_ssa_t access);
x86_operand_t kiln_x86_address(kiln_machine_t *m, kiln_ssa_t access);

// These take any number, whatever its class and even if it is a folded load. Each gives it in one
// class: in a register, in a register that may be overwritten, or wherever it is.
int kiln_x86_in(kiln_machine_t *m, kiln_ssa_t v, kiln_class_t register_class);
int kiln_x86_writable(kiln_machine_t *m, kiln_ssa_t v, kiln_class_t register_class);
x86_operand_t kiln_x86_operand(kiln_machine_t *m, kiln_ssa_t v, kiln_class_t register_class);
static inline int in_general(kiln_machine_t *m, kiln_ssa_t v) {
  return kiln_x86_in(m, v, KILN_CLASS_GENERAL);
}
static inline int in_vector(kiln_machine_t *m, kiln_ssa_t v) {
  return kiln_x86_in(m, v, KILN_CLASS_VECTOR);
}
static inline x86_operand_t general_operand(kiln_machine_t *m, kiln_ssa_t v) {
  return kiln_x86_operand(m, v, KILN_CLASS_GENERAL);
}
// A vector may come as a broadcast.
static inline x86_operand_t vector_operand(kiln_machine_t *m, kiln_ssa_t v) {
  return kiln_x86_operand(m, v, KILN_CLASS_VECTOR);
}
// Whether `x` rather than `y` should be the operand that may be in memory.
bool kiln_x86_is_better_in_memory(const kiln_machine_t *m, kiln_ssa_t x, kiln_ssa_t y);
// Whether an instruction can overwrite the value's register at no cost.
static inline bool is_expendable(const kiln_machine_t *m, kiln_ssa_t v) {
  return kiln_register_of(m, v) != KILN_NO_REGISTER && kiln_is_dead(m, v);
}

// masks.c

// A scalar mask, as 0 or 1.
int kiln_x86_general_mask(kiln_machine_t *m, kiln_ssa_t mask);
int kiln_x86_test(kiln_machine_t *m, kiln_ssa_t mask);
// Selects what gives a mask.
void kiln_x86_select_mask(kiln_machine_t *m, kiln_ssa_t v);
// Selects a SELECT of the vector class.
void kiln_x86_select_blend(kiln_machine_t *m, kiln_ssa_t v);
// Defines `v` as the lanes of `chosen` that have a bit, and the others of `otherwise`.
void kiln_x86_blend_constant(kiln_machine_t *m, kiln_ssa_t v, uint64_t bits, x86_operand_t chosen,
                             int otherwise);

// The other selectors, and their files.

void kiln_x86_select_general(kiln_machine_t *m, kiln_ssa_t v);  // general.c
void kiln_x86_select_vector(kiln_machine_t *m, kiln_ssa_t v);   // vector.c
void kiln_x86_select_cast(kiln_machine_t *m, kiln_ssa_t v);     // casts.c
void kiln_x86_select_narrow(kiln_machine_t *m, kiln_ssa_t v);   // narrow.c
void kiln_x86_select_shuffle(kiln_machine_t *m, kiln_ssa_t v);  // shuffles.c
void kiln_x86_select_load(kiln_machine_t *m, kiln_ssa_t v);     // memory.c
void kiln_x86_select_store(kiln_machine_t *m, kiln_ssa_t v);
void kiln_x86_select_indexed(kiln_machine_t *m, kiln_ssa_t v);  // indexed.c
void kiln_x86_select_call(kiln_machine_t *m, kiln_ssa_t v);     // frame.c
void kiln_x86_select_fail_if(kiln_machine_t *m, kiln_ssa_t v);
void kiln_x86_finish(kiln_machine_t *m);

// A temporary that starts with what a narrow store would write of each lane (memory.c).
int kiln_x86_pack(kiln_machine_t *m, const kiln_ssa_inst_t *store, int source);
// Stores a power of two of bytes from `offset` in a register, which is below 16 (memory.c).
void kiln_x86_store_piece(kiln_machine_t *m, x86_operand_t address, int from, int offset,
                          int bytes);
// A register whose low 16 bytes are those of `vector` that hold the byte `offset` (shuffles.c).
int kiln_x86_quarter(kiln_machine_t *m, int vector, int offset);

#endif

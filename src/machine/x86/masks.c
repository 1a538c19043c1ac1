// Selects what makes and uses masks: comparisons, tests, logic and blends.
//
// Under AVX2, a scalar mask in a vector register fills 64 bits if it comes from values that wide,
// and otherwise only 32.
#include "machine/x86/select.h"

// Of vcmp and vpcmp. An integer's "greater" is "not less or equal".
enum { PREDICATE_EQ = 0, PREDICATE_LT = 1, PREDICATE_LE = 2, PREDICATE_NE = 4 };
enum { PREDICATE_NOT_LT = 5, PREDICATE_NOT_LE = 6, PREDICATE_GE = 13, PREDICATE_GT = 14 };

static bool fills_64_bits(const kiln_machine_t *m, kiln_ssa_t mask) {
  const kiln_ssa_inst_t *inst = &m->insts[mask];
  return inst->op == KILN_SSA_COMPARE && lane_bytes(type_of(m, inst->operands[0])) == 8;
}

// The mask in the class of vector masks, where it selects among lanes of `width_bytes`.
static int lane_mask(kiln_machine_t *m, kiln_ssa_t mask, int width_bytes) {
  if (type_of(m, mask).lanes > 1 || is_constant(m, mask))
    return kiln_x86_in(m, mask, mask_class(m));
  if (kiln_class_of(m, mask) == KILN_CLASS_GENERAL) {
    // Only the low bit of a mask register matters here, but a vector needs them all.
    int bits = has_avx512(m) ? kiln_use(m, mask) : kiln_use_up(m, mask);
    int lanes = kiln_temporary(m, mask_class(m));
    if (!has_avx512(m)) emit2(m, X86_NEG, 8, 0, x86_register(bits));
    emit2(m, has_avx512(m) ? X86_KMOVW_IN : X86_VMOVQ_IN, 0, lanes, x86_register(bits));
    return lanes;
  }
  int reg = kiln_use(m, mask);
  if (has_avx512(m) || width_bytes == 4 || fills_64_bits(m, mask)) return reg;
  int wide = kiln_temporary(m, KILN_CLASS_VECTOR);
  emit2(m, X86_VMOVSLDUP, X86_XMM_BYTES, wide, x86_register(reg));
  return wide;
}

// A temporary with a bit for each lane of a mask, or under AVX2 for each 4 bytes.
static int mask_bits(kiln_machine_t *m, int reg) {
  int bits = kiln_temporary(m, KILN_CLASS_GENERAL);
  emit2(m, has_avx512(m) ? X86_KMOVW_OUT : X86_VMOVMSKPS, X86_XMM_BYTES, bits, x86_register(reg));
  return bits;
}

int kiln_x86_general_mask(kiln_machine_t *m, kiln_ssa_t mask) {
  if (kiln_class_of(m, mask) == KILN_CLASS_GENERAL) return kiln_use(m, mask);
  int bits = mask_bits(m, kiln_use(m, mask));
  emit_imm(m, X86_AND_IMM, 4, 0, 0, x86_register(bits), 1);
  return bits;
}

static int predicate(kiln_ssa_condition_t condition, bool is_swapped, bool is_float) {
  switch (condition) {
    case KILN_SSA_EQ:
      return PREDICATE_EQ;
    case KILN_SSA_NE:
      return PREDICATE_NE;
    case KILN_SSA_LT:
    case KILN_SSA_ULT:
      return !is_swapped ? PREDICATE_LT : is_float ? PREDICATE_GT : PREDICATE_NOT_LE;
    default:
      return !is_swapped ? PREDICATE_LE : is_float ? PREDICATE_GE : PREDICATE_NOT_LT;
  }
}

// Fetches the operands of a comparison in vector registers, and leaves `reg` to the caller.
static x86_instruction_t lane_comparison(kiln_machine_t *m, const kiln_ssa_inst_t *inst) {
  kiln_ssa_type_t type = type_of(m, inst->operands[0]);
  bool is_float = kiln_ssa_is_float(type);
  bool swaps = kiln_x86_is_better_in_memory(m, inst->operands[0], inst->operands[1]);
  x86_form_t form;
  if (is_float) {
    form = by_float(has_avx512(m) ? X86_VCMP_KPS : X86_VCMPPS, type);
  } else if (has_avx512(m)) {
    form = by_lane(inst->detail >= KILN_SSA_ULT ? X86_VPCMPUD : X86_VPCMPD, type);
  } else {
    form = by_lane(inst->detail == KILN_SSA_EQ ? X86_VPCMPEQD : X86_VPCMPGTD, type);
    swaps |= inst->detail == KILN_SSA_LT;
  }
  x86_instruction_t comparison = {
      .form = form, .bytes = register_bytes(type), .imm = predicate(inst->detail, swaps, is_float)};
  comparison.vvvv = in_vector(m, inst->operands[swaps]);
  comparison.rm = vector_operand(m, inst->operands[!swaps]);
  return comparison;
}

// Whether any lane of a mask in a vector or mask register is set.
static int test_lanes(kiln_machine_t *m, int reg, kiln_ssa_type_t type) {
  if (has_avx512(m) && type.lanes >= 8) {
    emit2(m, type.lanes == 8 ? X86_KORTESTB : X86_KORTESTW, 0, reg, x86_register(reg));
  } else if (!has_avx512(m) && value_bytes(type) >= X86_XMM_BYTES) {
    emit2(m, X86_VTESTPS, value_bytes(type), reg, x86_register(reg));
  } else {
    emit_imm(m, X86_TEST_IMM, 4, 0, 0, x86_register(mask_bits(m, reg)),
             (int64_t)all_lanes(type.lanes));
  }
  return X86_NOT_EQUAL;
}

static int compare_floats(kiln_machine_t *m, const kiln_ssa_inst_t *inst) {
  // An unordered result sets the flags as "equal" and "below" do, so only "above" is safe.
  if (inst->detail == KILN_SSA_LT || inst->detail == KILN_SSA_LE) {
    int y = in_vector(m, inst->operands[1]);
    emit2(m, by_lane(X86_VUCOMISS, type_of(m, inst->operands[0])), 0, y,
          vector_operand(m, inst->operands[0]));
    return inst->detail == KILN_SSA_LT ? X86_ABOVE : X86_ABOVE_OR_EQUAL;
  }
  x86_instruction_t comparison = lane_comparison(m, inst);
  comparison.reg = kiln_temporary(m, mask_class(m));
  kiln_x86_encode(m->emitter, &comparison);
  return test_lanes(m, comparison.reg, inst->type);
}

static int compare_scalars(kiln_machine_t *m, kiln_ssa_t v) {
  static const x86_condition_t conditions[][2] = {
      [KILN_SSA_EQ] = {X86_EQUAL, X86_EQUAL},
      [KILN_SSA_NE] = {X86_NOT_EQUAL, X86_NOT_EQUAL},
      [KILN_SSA_LT] = {X86_LESS, X86_GREATER},
      [KILN_SSA_LE] = {X86_LESS_OR_EQUAL, X86_GREATER_OR_EQUAL},
      [KILN_SSA_ULT] = {X86_BELOW, X86_ABOVE},
      [KILN_SSA_ULE] = {X86_BELOW_OR_EQUAL, X86_ABOVE_OR_EQUAL},
  };
  const kiln_ssa_inst_t *inst = &m->insts[v];
  kiln_ssa_type_t type = type_of(m, inst->operands[0]);
  if (kiln_ssa_is_float(type)) return compare_floats(m, inst);
  bool swaps = !kiln_is_inline(m, v, 1) &&
               (kiln_is_inline(m, v, 0) ||
                kiln_x86_is_better_in_memory(m, inst->operands[0], inst->operands[1]));
  kiln_ssa_t x = inst->operands[swaps], y = inst->operands[!swaps];
  if (kiln_is_inline(m, v, !swaps)) {
    emit_imm(m, X86_CMP_IMM, lane_bytes(type), 0, 0, general_operand(m, x),
             constant_value(&m->insts[y]));
  } else {
    int reg = in_general(m, x);
    emit2(m, X86_CMP, lane_bytes(type), reg, general_operand(m, y));
  }
  return conditions[inst->detail][swaps];
}

// Computes a COMPARE or an ANY into the flags.
static int compute_flags(kiln_machine_t *m, kiln_ssa_t v) {
  kiln_ssa_t x = m->insts[v].operands[0];
  if (m->insts[v].op == KILN_SSA_COMPARE) return compare_scalars(m, v);
  return test_lanes(m, kiln_use(m, x), type_of(m, x));
}

int kiln_x86_test(kiln_machine_t *m, kiln_ssa_t mask) {
  bool is_negated = kiln_is_folded(m, mask) && m->insts[mask].op == KILN_SSA_XOR;
  if (is_negated) mask = m->insts[mask].operands[0];
  if (kiln_is_folded(m, mask)) return compute_flags(m, mask) ^ is_negated;
  int reg = kiln_use(m, mask);
  if (kiln_class_of(m, mask) != KILN_CLASS_GENERAL) {
    return test_lanes(m, reg, type_of(m, mask)) ^ is_negated;
  }
  emit2(m, X86_TEST, 4, reg, x86_register(reg));
  return X86_NOT_EQUAL ^ is_negated;
}

static void select_from_flags(kiln_machine_t *m, kiln_ssa_t v) {
  int condition = compute_flags(m, v);
  x86_operand_t result = x86_register(kiln_define(m, v));
  // Writing a whole register first keeps the byte from waiting for the old value.
  kiln_x86_move_immediate(m->emitter, result.reg, 0);
  kiln_x86_encode(m->emitter,
                  &(x86_instruction_t){.form = X86_SET, .rm = result, .condition = condition});
}

// Defines `v` as a comparison, in the lanes of `mask` if there is one.
static void select_comparison(kiln_machine_t *m, kiln_ssa_t v, kiln_ssa_t compare,
                              kiln_ssa_t mask) {
  x86_instruction_t comparison = lane_comparison(m, &m->insts[compare]);
  if (mask) comparison.mask = kiln_use(m, mask);
  comparison.reg = kiln_define(m, v);
  kiln_x86_encode(m->emitter, &comparison);
}

static void select_mask_logic(kiln_machine_t *m, kiln_ssa_t v) {
  static const x86_form_t forms[KILN_SSA_OP_COUNT] = {[KILN_SSA_AND] = X86_KANDW,
                                                      [KILN_SSA_OR] = X86_KORW,
                                                      [KILN_SSA_XOR] = X86_KXORW,
                                                      [KILN_SSA_AND_NOT] = X86_KANDNW};
  const kiln_ssa_inst_t *inst = &m->insts[v];
  x86_operand_t x = x86_register(kiln_x86_in(m, inst->operands[0], KILN_CLASS_MASK));
  if (inst->op == KILN_SSA_XOR && is_full_mask(m, inst->operands[1])) {
    emit2(m, X86_KNOTW, 0, kiln_define(m, v), x);
    return;
  }
  KILN_CHECK(m->arena, forms[inst->op]);
  int y = kiln_x86_in(m, inst->operands[1], KILN_CLASS_MASK);
  emit3(m, forms[inst->op], 0, kiln_define(m, v), y, x);
}

static void select_mask_splat(kiln_machine_t *m, kiln_ssa_t v) {
  kiln_ssa_t x = m->insts[v].operands[0];
  if (!has_avx512(m)) {
    x86_operand_t lane = x86_register(lane_mask(m, x, 4));
    emit2(m, X86_VBROADCASTSS, register_bytes(type_of(m, v)), kiln_define(m, v), lane);
    return;
  }
  x86_operand_t bit = x86_register(kiln_x86_general_mask(m, x));
  int bits = kiln_temporary(m, KILN_CLASS_GENERAL);
  emit_imm(m, X86_IMUL_IMM, 4, bits, 0, bit, -1);
  emit2(m, X86_KMOVW_IN, 0, kiln_define(m, v), x86_register(bits));
}

void kiln_x86_select_mask(kiln_machine_t *m, kiln_ssa_t v) {
  const kiln_ssa_inst_t *inst = &m->insts[v];
  kiln_class_t register_class = kiln_class_of(m, v);
  if (register_class == KILN_CLASS_GENERAL) {
    bool sets_flags = inst->op == KILN_SSA_COMPARE || inst->op == KILN_SSA_ANY;
    (sets_flags ? select_from_flags : kiln_x86_select_general)(m, v);
  } else if (inst->op == KILN_SSA_COMPARE) {
    select_comparison(m, v, v, KILN_SSA_NONE);
  } else if (inst->op == KILN_SSA_SPLAT) {
    select_mask_splat(m, v);
  } else if (kiln_is_folded(m, inst->operands[0]) || kiln_is_folded(m, inst->operands[1])) {
    bool is_second = kiln_is_folded(m, inst->operands[1]);
    select_comparison(m, v, inst->operands[is_second], inst->operands[!is_second]);
  } else if (register_class == KILN_CLASS_MASK) {
    select_mask_logic(m, v);
  } else {
    kiln_x86_select_vector(m, v);
  }
}

static void blend_by_register(kiln_machine_t *m, kiln_ssa_t v, int mask, x86_operand_t chosen,
                              int otherwise) {
  kiln_ssa_type_t type = type_of(m, v);
  x86_instruction_t blend = {.form = by_lane(has_avx512(m) ? X86_VBLENDMPS : X86_VBLENDVPS, type),
                             .bytes = register_bytes(type),
                             .reg = kiln_define(m, v),
                             .vvvv = otherwise == X86_NONE ? 0 : otherwise,
                             .rm = chosen,
                             .imm = mask << 4,
                             .mask = has_avx512(m) ? mask : 0,
                             .zeroes = otherwise == X86_NONE};
  kiln_x86_encode(m->emitter, &blend);
}

void kiln_x86_blend_constant(kiln_machine_t *m, kiln_ssa_t v, uint64_t bits, x86_operand_t chosen,
                             int otherwise) {
  kiln_ssa_type_t type = type_of(m, v);
  if (has_avx512(m)) {
    blend_by_register(m, v, kiln_x86_constant_mask(m, bits), chosen, otherwise);
  } else {
    emit_imm(m, by_lane(X86_VBLENDPS, type), register_bytes(type), kiln_define(m, v), otherwise,
             chosen, (int64_t)(bits & 0xFF));
  }
}

void kiln_x86_select_blend(kiln_machine_t *m, kiln_ssa_t v) {
  const kiln_ssa_t *operands = m->insts[v].operands;
  kiln_ssa_type_t type = type_of(m, v);
  if (kiln_is_inline(m, v, 0)) {
    int otherwise = in_vector(m, operands[2]);
    kiln_x86_blend_constant(m, v, (uint64_t)constant_value(&m->insts[operands[0]]),
                            vector_operand(m, operands[1]), otherwise);
    return;
  }
  int mask = lane_mask(m, operands[0], lane_bytes(type));
  bool zeroes_set = kiln_is_inline(m, v, 1), zeroes_clear = kiln_is_inline(m, v, 2);
  x86_operand_t chosen = vector_operand(m, operands[zeroes_set ? 2 : 1]);
  if (!has_avx512(m) && (zeroes_set || zeroes_clear)) {
    emit3(m, zeroes_set ? X86_VANDNPS : X86_VANDPS, register_bytes(type), kiln_define(m, v), mask,
          chosen);
  } else {
    blend_by_register(m, v, mask, chosen, zeroes_clear ? X86_NONE : in_vector(m, operands[2]));
  }
}

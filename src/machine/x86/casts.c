// Selects CONVERT, ZERO_EXTEND and BITCAST.
#include "machine/x86/select.h"

enum { EVEN_DWORDS_OF_BOTH = 0x88 };

// Defines `v` as the low halves of the 64-bit lanes of a register.
static void narrow_lanes(kiln_machine_t *m, kiln_ssa_t v, int source, int source_bytes) {
  if (has_avx512(m)) {
    emit2(m, X86_VPMOVQD, source_bytes, source, x86_register(kiln_define(m, v)));
    return;
  }
  int upper = kiln_x86_quarter(m, source, source_bytes - 1);
  emit_imm(m, X86_VSHUFPS, X86_XMM_BYTES, kiln_define(m, v), source, x86_register(upper),
           EVEN_DWORDS_OF_BOTH);
}

static void convert_lanes(kiln_machine_t *m, kiln_ssa_t v, kiln_ssa_t x) {
  // By the kind of the source, and then of the result.
  static const x86_form_t forms[KILN_SSA_MASK64 + 1][KILN_SSA_MASK64 + 1] = {
      [KILN_SSA_I32] = {[KILN_SSA_I64] = X86_VPMOVSXDQ, X86_VCVTDQ2PS, X86_VCVTDQ2PD},
      [KILN_SSA_I64] = {[KILN_SSA_F32] = X86_VCVTQQ2PS, X86_VCVTQQ2PD},
      [KILN_SSA_F32] =
          {[KILN_SSA_I32] = X86_VCVTTPS2DQ, X86_VCVTTPS2QQ, [KILN_SSA_F64] = X86_VCVTPS2PD},
      [KILN_SSA_F64] = {[KILN_SSA_I32] = X86_VCVTTPD2DQ, X86_VCVTTPD2QQ, X86_VCVTPD2PS},
      [KILN_SSA_MASK32] = {[KILN_SSA_MASK64] = X86_VPMOVSXDQ},
  };
  kiln_ssa_type_t from = type_of(m, x), to = type_of(m, v);
  int bytes = (int)kiln_max(register_bytes(from), register_bytes(to)), source = in_vector(m, x);
  x86_form_t form =
      m->insts[v].op == KILN_SSA_ZERO_EXTEND ? X86_VPMOVZXDQ : forms[from.kind][to.kind];
  if (to.lanes == 1 && kiln_ssa_is_float(from) && kiln_ssa_is_float(to)) {
    emit3(m, by_lane(X86_VCVTSS2SD, from), bytes, kiln_define(m, v), source, x86_register(source));
  } else if (form) {
    emit2(m, form, bytes, kiln_define(m, v), x86_register(source));
  } else {
    narrow_lanes(m, v, source, bytes);
  }
}

static void convert_to_general(kiln_machine_t *m, kiln_ssa_t v, kiln_ssa_t x) {
  kiln_ssa_type_t from = type_of(m, x), to = type_of(m, v);
  if (kiln_ssa_is_float(from)) {
    x86_operand_t source = vector_operand(m, x);
    emit2(m, by_lane(X86_VCVTTSS2SI, from), lane_bytes(to), kiln_define(m, v), source);
    return;
  }
  x86_operand_t source = general_operand(m, x);
  bool extends_sign = m->insts[v].op == KILN_SSA_CONVERT && to.kind == KILN_SSA_I64;
  emit2(m, extends_sign ? X86_MOVSXD : X86_MOV, 4, kiln_define(m, v), source);
}

static void convert_from_general(kiln_machine_t *m, kiln_ssa_t v, kiln_ssa_t x) {
  x86_operand_t source = general_operand(m, x);
  int result = kiln_define(m, v);
  // The instruction keeps the upper lanes, and would wait for whatever wrote them.
  kiln_x86_zero(m, result);
  emit3(m, by_lane(X86_VCVTSI2SS, type_of(m, v)), lane_bytes(type_of(m, x)), result, result,
        source);
}

void kiln_x86_select_cast(kiln_machine_t *m, kiln_ssa_t v) {
  const kiln_ssa_inst_t *inst = &m->insts[v];
  kiln_ssa_t x = inst->operands[0];
  kiln_class_t register_class = kiln_class_of(m, v);
  bool is_lane_op = kiln_class_of(m, x) == KILN_CLASS_VECTOR &&
                    kiln_x86_is_native(has_avx512(m), inst, type_of(m, x), NULL);
  if (inst->op == KILN_SSA_BITCAST || register_class == KILN_CLASS_MASK ||
      inst->type.kind == type_of(m, x).kind) {
    kiln_define_in(m, v, kiln_x86_writable(m, x, register_class));
  } else if (register_class == KILN_CLASS_GENERAL) {
    convert_to_general(m, v, x);
  } else if (is_lane_op) {
    convert_lanes(m, v, x);
  } else {
    convert_from_general(m, v, x);
  }
}

// SSA modules as text, for dumps and tests, and their verifier. Failures go to the module's arena.
//
//   data 0000803f
//   function "double" stack 0
//     %1 = parameter i64 #1
//     %2 = load i32x4 u8 %1 _ _ *1 #16
//     %3 = add i32x4 %2 %2
//     store i32x4 %1 _ _ %3 *1
//   end
//
// After the op come its type, condition or format, operands, scale and imm, as far as it has them.
#ifndef KILN_SSA_TEXT_H
#define KILN_SSA_TEXT_H

#include "base/text.h"
#include "ssa/ssa.h"

enum { KILN_SSA_DETAIL_COUNT = 6 };
// Null where the detail has no name, or needs none.
const char *kiln_ssa_detail_name(kiln_ssa_op_t op, int detail);

void kiln_ssa_print(kiln_text_t *text, const kiln_ssa_module_t *module);
kiln_ssa_module_t *kiln_ssa_parse(kiln_arena_t *arena, const kiln_target_t *target,
                                  const char *text);
void kiln_ssa_verify(const kiln_ssa_module_t *module);

#endif

#include <inttypes.h>

#include "ssa/internal.h"
#include "ssa/text.h"

enum { DATA_BYTES_PER_LINE = 32 };

const char *kiln_ssa_detail_name(kiln_ssa_op_t op, int detail) {
  static const char *const conditions[KILN_SSA_DETAIL_COUNT] = {"eq", "ne",  "lt",
                                                                "le", "ult", "ule"};
  static const char *const formats[KILN_SSA_DETAIL_COUNT] = {NULL, "s8", "u8", "s16", "u16"};
  return (op == KILN_SSA_COMPARE ? conditions : formats)[detail];
}

static void print_inst(kiln_text_t *text, const kiln_ssa_inst_t *inst, size_t position) {
  if (kiln_ssa_has_result(inst)) kiln_text_printf(text, "%%%zu = ", position);
  kiln_text_printf(text, "%s", kiln_ssa_op_info[inst->op].name);
  if (inst->type.kind) kiln_text_printf(text, " %s", kiln_ssa_kind_name(inst->type.kind));
  if (inst->type.lanes > 1) kiln_text_printf(text, "x%d", inst->type.lanes);
  const char *detail = kiln_ssa_detail_name(inst->op, inst->detail);
  if (detail) kiln_text_printf(text, " %s", detail);
  for (int i = 0; i < kiln_ssa_op_info[inst->op].operand_count; i++) {
    if (inst->operands[i]) {
      kiln_text_printf(text, " %%%" PRIu32, inst->operands[i]);
    } else {
      kiln_text_printf(text, " _");
    }
  }
  if (inst->scale) kiln_text_printf(text, " *%d", inst->scale);
  if (inst->op == KILN_SSA_CONSTANT && !kiln_ssa_is_integer(inst->type)) {
    kiln_text_printf(text, " #0x%" PRIx64, (uint64_t)inst->imm);
  } else if (inst->imm || inst->op == KILN_SSA_CONSTANT) {
    kiln_text_printf(text, " #%" PRId64, inst->imm);
  }
  kiln_text_printf(text, "\n");
}

static void print_function(kiln_text_t *text, const kiln_ssa_function_t *function) {
  kiln_text_printf(text, "function \"%s\" stack %" PRId64 "\n", function->name,
                   function->stack_bytes);
  int depth = 1;
  for (size_t i = 1; i < function->inst_count; i++) {
    kiln_ssa_op_t op = function->insts[i].op;
    depth -= op == KILN_SSA_END_LOOP || op == KILN_SSA_ELSE || op == KILN_SSA_END_IF;
    kiln_text_printf(text, "%*s", 2 * depth, "");
    print_inst(text, &function->insts[i], i);
    depth += op == KILN_SSA_LOOP || op == KILN_SSA_ELSE || op == KILN_SSA_IF;
  }
  kiln_text_printf(text, "end\n");
}

void kiln_ssa_print(kiln_text_t *text, const kiln_ssa_module_t *module) {
  for (size_t i = 0; i < module->data_bytes; i++) {
    bool ends_line = (i + 1) % DATA_BYTES_PER_LINE == 0 || i + 1 == module->data_bytes;
    kiln_text_printf(text, "%s%02x%s", i % DATA_BYTES_PER_LINE ? "" : "data ", module->data[i],
                     ends_line ? "\n" : "");
  }
  for (size_t i = 0; i < module->functions.count; i++) {
    print_function(text, &module->functions.items[i]);
  }
}

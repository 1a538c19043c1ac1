// Replays finished SSA through the builder.
#include "ssa/builder.h"
#include "support/random_ssa.h"

typedef struct replay_t {
  kiln_ssa_builder_t *b;
  const kiln_ssa_module_t *module;
  const kiln_ssa_function_t *function;
  const uint32_t *function_numbers;
  kiln_ssa_t *values;  // the builder's, by position
  kiln_ssa_t stack;
  KILN_LIST(size_t) loops;
} replay_t;

// The builder's values for one operand of each phi after `marker`.
static kiln_ssa_t *phi_operands(const replay_t *r, size_t marker, int operand, size_t *out_count) {
  const kiln_ssa_inst_t *phis = &r->function->insts[marker + 1];
  size_t count = 0;
  while (marker + 1 + count < r->function->inst_count && phis[count].op == KILN_SSA_PHI) count++;
  kiln_ssa_t *values = KILN_NEW(kiln_ssa_scratch(r->b), kiln_ssa_t, count);
  for (size_t i = 0; i < count; i++) values[i] = r->values[phis[i].operands[operand]];
  *out_count = count;
  return values;
}

static void replay_control(replay_t *r, size_t position) {
  const kiln_ssa_inst_t *inst = &r->function->insts[position];
  size_t count;
  kiln_ssa_t *firsts = phi_operands(r, position, 0, &count);
  switch (inst->op) {
    case KILN_SSA_LOOP:
      KILN_PUSH(kiln_ssa_scratch(r->b), &r->loops, position);
      kiln_ssa_begin_loop(r->b, count, firsts);
      for (size_t i = 0; i < count; i++) r->values[position + 1 + i] = firsts[i];
      break;
    case KILN_SSA_EXIT_IF:
      kiln_ssa_exit_if(r->b, r->values[inst->operands[0]]);
      break;
    case KILN_SSA_END_LOOP:
      KILN_CHECK(kiln_ssa_scratch(r->b), r->loops.count > 0);
      kiln_ssa_end_loop(r->b, phi_operands(r, r->loops.items[--r->loops.count], 1, &count));
      break;
    case KILN_SSA_IF:
      kiln_ssa_begin_if(r->b, r->values[inst->operands[0]], inst->imm);
      break;
    case KILN_SSA_ELSE:
      kiln_ssa_begin_else(r->b);
      break;
    default: {
      const kiln_ssa_t *seconds = phi_operands(r, position, 1, &count);
      kiln_ssa_end_if(r->b, count, firsts, seconds, &r->values[position + 1]);
    }
  }
}

static kiln_ssa_t replay_effect(const replay_t *r, const kiln_ssa_inst_t *inst,
                                const kiln_ssa_t *x) {
  kiln_ssa_op_t base_op = r->function->insts[inst->operands[KILN_SSA_BASE]].op;
  kiln_ssa_address_t address = {
      .base = x[KILN_SSA_BASE],
      .index = x[KILN_SSA_INDEX],
      .scale = inst->scale,
      .offset = inst->imm,
      .mask = x[KILN_SSA_MASK],
      .format = inst->detail,
      .is_invariant = base_op == KILN_SSA_DATA || base_op == KILN_SSA_PARAMETER};
  if (inst->op == KILN_SSA_LOAD) return kiln_ssa_load(r->b, inst->type, address);
  if (inst->op == KILN_SSA_CALL) return kiln_ssa_call(r->b, x[0], 4, &x[1]);
  if (inst->op == KILN_SSA_STORE) kiln_ssa_store(r->b, address, x[KILN_SSA_STORED]);
  if (inst->op == KILN_SSA_PREFETCH) kiln_ssa_prefetch(r->b, address);
  if (inst->op == KILN_SSA_FAIL_IF) kiln_ssa_fail_if(r->b, x[0]);
  return KILN_SSA_NONE;
}

static kiln_ssa_t replay_pure(const replay_t *r, const kiln_ssa_inst_t *inst, const kiln_ssa_t *x) {
  kiln_ssa_builder_t *b = r->b;
  kiln_ssa_type_t type = inst->type;
  switch (inst->op) {
    case KILN_SSA_PARAMETER:
      return kiln_ssa_parameter(b, (int)inst->imm);
    case KILN_SSA_CONSTANT:
      if (!kiln_ssa_is_mask(type)) {
        return kiln_ssa_splat(b, kiln_ssa_int(b, type.kind, inst->imm), type.lanes);
      }
      return kiln_ssa_mask(b, type.lanes, (uint64_t)inst->imm);
    case KILN_SSA_LANE_INDEX:
      return kiln_ssa_lane_index(b, type, inst->imm);
    case KILN_SSA_STACK:
      return kiln_ssa_binary_int(b, KILN_SSA_ADD, r->stack, inst->imm);
    case KILN_SSA_DATA:
      return kiln_ssa_data(b, r->module->data + inst->imm,
                           r->module->data_bytes - (size_t)inst->imm);
    case KILN_SSA_FUNCTION:
      return kiln_ssa_function(b, r->function_numbers[inst->imm]);
    case KILN_SSA_COMPARE:
      return kiln_ssa_compare(b, inst->detail, x[0], x[1]);
    case KILN_SSA_CONVERT:
    case KILN_SSA_ZERO_EXTEND:
    case KILN_SSA_BITCAST:
      return kiln_ssa_cast(b, inst->op, type.kind, x[0]);
    case KILN_SSA_SPLAT:
      return kiln_ssa_splat(b, x[0], type.lanes);
    case KILN_SSA_EXTRACT:
    case KILN_SSA_INSERT:
    case KILN_SSA_EXCHANGE:
    case KILN_SSA_PERMUTE:
    case KILN_SSA_WEAVE_LOW:
    case KILN_SSA_WEAVE_HIGH:
      return kiln_ssa_shuffle(b, inst->op, x[0], x[1], inst->imm);
    default:
      return x[1] ? kiln_ssa_ternary(b, inst->op, x[0], x[1], x[2])
                  : kiln_ssa_unary(b, inst->op, x[0]);
  }
}

static void replay_inst(replay_t *r, size_t position) {
  const kiln_ssa_inst_t *inst = &r->function->insts[position];
  unsigned traits = kiln_ssa_op_info[inst->op].traits;
  kiln_ssa_t operands[KILN_SSA_MAX_OPERANDS];
  for (int i = 0; i < KILN_SSA_MAX_OPERANDS; i++) operands[i] = r->values[inst->operands[i]];
  if (traits & KILN_SSA_CONTROL) {
    replay_control(r, position);
  } else if (inst->op != KILN_SSA_PHI) {
    r->values[position] = (traits & KILN_SSA_PURE ? replay_pure : replay_effect)(r, inst, operands);
  }
}

kiln_ssa_module_t *kiln_ssa_rebuild(const kiln_ssa_module_t *module, uint32_t *out_entry) {
  kiln_ssa_module_t *built = kiln_ssa_module_create(module->arena, module->target);
  uint32_t *numbers = KILN_NEW(module->arena, uint32_t, module->functions.count);
  for (size_t i = 0; i < module->functions.count; i++) {
    const kiln_ssa_function_t *function = &module->functions.items[i];
    replay_t r = {.b = kiln_ssa_begin_function(built, function->name),
                  .module = module,
                  .function = function,
                  .function_numbers = numbers};
    r.values = KILN_NEW(kiln_ssa_scratch(r.b), kiln_ssa_t, function->inst_count);
    r.stack = kiln_ssa_stack(r.b, function->stack_bytes);
    for (size_t position = 1; position < function->inst_count; position++)
      replay_inst(&r, position);
    *out_entry = numbers[i] = kiln_ssa_end_function(r.b);
  }
  return built;
}

// The two ends of a function's construction. The last drops dead code and numbers what is left.
#include <string.h>

#include "ssa/internal.h"

enum { PARAMETER_COUNT = KILN_SSA_END + 1 };

kiln_ssa_builder_t *kiln_ssa_begin_function(kiln_ssa_module_t *module, const char *name) {
  kiln_arena_t *arena = kiln_arena_scratch(module->arena);
  kiln_ssa_builder_t *b = KILN_NEW(arena, kiln_ssa_builder_t, 1);
  b->module = module;
  b->arena = arena;
  b->function = (kiln_ssa_function_t){.name = name};
  KILN_PUSH(arena, &b->nodes, (kiln_ssa_node_t){0});
  KILN_PUSH(arena, &b->scopes, (kiln_ssa_scope_t){0});
  KILN_PUSH(arena, &b->levels, (kiln_ssa_level_t){0});
  // Parameters come first, while their registers still hold them.
  for (int i = 0; i < PARAMETER_COUNT; i++) {
    kiln_ssa_append(
        b, &(kiln_ssa_inst_t){.op = KILN_SSA_PARAMETER, .type = {KILN_SSA_I64, 1}, .imm = i});
  }
  return b;
}

kiln_ssa_t kiln_ssa_parameter(kiln_ssa_builder_t *b, int number) {
  KILN_CHECK(b->arena, number >= 0 && number < PARAMETER_COUNT);
  return (kiln_ssa_t)number + 1;
}

typedef struct liveness_t {
  bool *is_live;
  kiln_ssa_t *pending;
  size_t pending_count;
} liveness_t;

static void mark(liveness_t *liveness, kiln_ssa_t x) {
  if (liveness->is_live[x]) return;
  liveness->is_live[x] = true;
  liveness->pending[liveness->pending_count++] = x;
}

static kiln_ssa_t opener_of(const kiln_ssa_builder_t *b, kiln_ssa_t x) {
  return b->scopes.items[b->nodes.items[x].scope].opener;
}

// A phi whose value never changes.
static bool is_copy(const kiln_ssa_inst_t *inst) {
  return inst->op == KILN_SSA_PHI && inst->operands[0] == inst->operands[1];
}

// Effects are live, as is what a live instruction uses, and the loop or IF that it is in.
static const bool *find_live(const kiln_ssa_builder_t *b) {
  liveness_t liveness = {KILN_NEW(b->arena, bool, b->nodes.count),
                         KILN_NEW(b->arena, kiln_ssa_t, b->nodes.count), 0};
  liveness.is_live[KILN_SSA_NONE] = true;
  for (kiln_ssa_t root = b->levels.items[0].first; root; root = b->nodes.items[root].next) {
    if (kiln_ssa_op_info[inst_of(b, root)->op].traits & KILN_SSA_EFFECT) mark(&liveness, root);
    while (liveness.pending_count) {
      kiln_ssa_t x = liveness.pending[--liveness.pending_count];
      const kiln_ssa_inst_t *inst = inst_of(b, x);
      for (int i = 0; i < KILN_SSA_MAX_OPERANDS; i++) mark(&liveness, inst->operands[i]);
      if (!is_copy(inst)) mark(&liveness, opener_of(b, x));
    }
  }
  return liveness.is_live;
}

static bool is_kept(const kiln_ssa_builder_t *b, const bool *is_live, kiln_ssa_t x) {
  kiln_ssa_op_t op = inst_of(b, x)->op;
  bool goes_with_opener = op == KILN_SSA_ELSE || op == KILN_SSA_END_IF || op == KILN_SSA_END_LOOP;
  return is_live[goes_with_opener ? opener_of(b, x) : x];
}

// Gives each live node its position, and returns the nodes that become instructions, in order.
static const kiln_ssa_t *order_live_nodes(kiln_ssa_builder_t *b, kiln_ssa_t *out_positions) {
  const bool *is_live = find_live(b);
  kiln_ssa_t *order = KILN_NEW(b->arena, kiln_ssa_t, b->nodes.count);
  kiln_ssa_t count = 1;
  for (kiln_ssa_t x = b->levels.items[0].first; x; x = b->nodes.items[x].next) {
    const kiln_ssa_inst_t *inst = inst_of(b, x);
    if (is_copy(inst)) {
      out_positions[x] = out_positions[inst->operands[0]];
    } else if (is_kept(b, is_live, x)) {
      out_positions[x] = count;
      order[count++] = x;
    }
  }
  b->function.inst_count = count;
  return order;
}

uint32_t kiln_ssa_end_function(kiln_ssa_builder_t *b) {
  KILN_CHECK(b->arena, b->constructs.count == 0);
  kiln_ssa_t *positions = KILN_NEW(b->arena, kiln_ssa_t, b->nodes.count);
  const kiln_ssa_t *order = order_live_nodes(b, positions);
  kiln_ssa_inst_t *insts = KILN_NEW(b->module->arena, kiln_ssa_inst_t, b->function.inst_count);
  for (size_t i = 1; i < b->function.inst_count; i++) {
    const kiln_ssa_inst_t *inst = inst_of(b, order[i]);
    insts[i] = *inst;
    memset(insts[i].operands, 0, sizeof insts[i].operands);
    for (int k = kiln_ssa_op_info[inst->op].operand_count; k-- > 0;) {
      insts[i].operands[k] = positions[inst->operands[k]];
    }
  }
  b->function.insts = insts;
  uint32_t number = kiln_ssa_module_add(b->module, b->function);
  kiln_arena_clear(b->arena);
  return number;
}

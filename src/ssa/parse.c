#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ssa/internal.h"
#include "ssa/text.h"

typedef struct parser_t {
  kiln_arena_t *arena;
  const char *at;
  int line;
} parser_t;

static _Noreturn void fail(const parser_t *p, const char *expected) {
  kiln_arena_fail(p->arena, KILN_INVALID_ARGUMENT, "SSA line %d: expected %s", p->line, expected);
}

static bool accept(parser_t *p, const char *token) {
  p->at += strspn(p->at, " ");
  size_t length = strlen(token);
  if (strncmp(p->at, token, length) != 0) return false;
  p->at += length;
  return true;
}

static bool accept_word(parser_t *p, const char *word) {
  const char *start = p->at;
  if (word && accept(p, word) && strchr(" \n", *p->at)) return true;
  p->at = start;
  return false;
}

static void expect(parser_t *p, const char *token) {
  if (!accept(p, token)) fail(p, token);
}

static void skip_empty_lines(parser_t *p) {
  while (accept(p, "\n")) p->line++;
}

static void end_line(parser_t *p) {
  int line = p->line;
  skip_empty_lines(p);
  if (p->line == line && *p->at) fail(p, "the end of the line");
}

static int64_t parse_number(parser_t *p) {
  char *end;
  int64_t number = (int64_t)strtoull(p->at, &end, 0);
  if (end == p->at) fail(p, "a number");
  p->at = end;
  return number;
}

static kiln_ssa_op_t parse_op(parser_t *p) {
  for (int op = 0; op < KILN_SSA_OP_COUNT; op++) {
    if (accept_word(p, kiln_ssa_op_info[op].name)) return op;
  }
  fail(p, "an op");
}

static kiln_ssa_type_t parse_type(parser_t *p) {
  for (int kind = KILN_SSA_I32; kind <= KILN_SSA_MASK64; kind++) {
    if (!accept(p, kiln_ssa_kind_name(kind))) continue;
    return (kiln_ssa_type_t){kind, accept(p, "x") ? (uint8_t)parse_number(p) : 1};
  }
  return (kiln_ssa_type_t){0};
}

// Leaves labels as the operands.
static kiln_ssa_inst_t parse_inst(parser_t *p) {
  kiln_ssa_inst_t inst = {.op = parse_op(p)};
  inst.type = parse_type(p);
  for (int detail = 0; detail < KILN_SSA_DETAIL_COUNT; detail++) {
    if (accept_word(p, kiln_ssa_detail_name(inst.op, detail))) inst.detail = (uint8_t)detail;
  }
  for (int i = 0; i < kiln_ssa_op_info[inst.op].operand_count; i++) {
    if (!accept(p, "_") && accept(p, "%")) inst.operands[i] = (kiln_ssa_t)parse_number(p);
  }
  if (accept(p, "*")) inst.scale = (uint8_t)parse_number(p);
  if (accept(p, "#")) inst.imm = parse_number(p);
  end_line(p);
  return inst;
}

static void resolve_labels(const parser_t *p, const kiln_table_t *positions,
                           kiln_ssa_inst_t *inst) {
  for (int i = 0; i < KILN_SSA_MAX_OPERANDS; i++) {
    if (!inst->operands[i]) continue;
    const kiln_ssa_t *position = kiln_table_find(positions, inst->operands[i], NULL, NULL);
    if (!position) fail(p, "every operand of the function above to be defined");
    inst->operands[i] = *position;
  }
}

static kiln_ssa_function_t parse_function(parser_t *p) {
  expect(p, "function");
  expect(p, "\"");
  int name_length = (int)strcspn(p->at, "\"\n");
  kiln_ssa_function_t function = {.name = kiln_arena_format(p->arena, "%.*s", name_length, p->at)};
  p->at += name_length;
  expect(p, "\"");
  if (accept_word(p, "stack")) function.stack_bytes = parse_number(p);
  end_line(p);

  KILN_LIST(kiln_ssa_inst_t) insts = {0};
  kiln_table_t positions = {0};
  KILN_PUSH(p->arena, &insts, (kiln_ssa_inst_t){0});
  while (!accept_word(p, "end")) {
    if (accept(p, "%")) {
      kiln_ssa_t position = (kiln_ssa_t)insts.count;
      kiln_table_insert(p->arena, &positions, (uint64_t)parse_number(p),
                        KILN_COPY(p->arena, kiln_ssa_t, &position, 1));
      expect(p, "=");
    }
    KILN_PUSH(p->arena, &insts, parse_inst(p));
  }
  for (size_t i = 0; i < insts.count; i++) resolve_labels(p, &positions, &insts.items[i]);
  end_line(p);
  function.insts = insts.items;
  function.inst_count = insts.count;
  return function;
}

static void parse_data(parser_t *p, kiln_text_t *data) {
  p->at += strspn(p->at, " ");
  for (size_t left = strspn(p->at, "0123456789abcdef"); left >= 2; left -= 2, p->at += 2) {
    uint8_t byte = (uint8_t)strtoul((char[]){p->at[0], p->at[1], 0}, NULL, 16);
    kiln_text_append(data, &byte, 1);
  }
  end_line(p);
}

kiln_ssa_module_t *kiln_ssa_parse(kiln_arena_t *arena, const kiln_target_t *target,
                                  const char *text) {
  parser_t p = {arena, text, 1};
  kiln_ssa_module_t *module = kiln_ssa_module_create(arena, target);
  kiln_text_t data = {.arena = arena};
  skip_empty_lines(&p);
  while (accept_word(&p, "data")) parse_data(&p, &data);
  kiln_ssa_module_add_data(module, data.data, data.size);
  while (*p.at) KILN_PUSH(arena, &module->functions, parse_function(&p));
  return module;
}

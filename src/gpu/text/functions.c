#include "gpu/text/functions.h"

#include <inttypes.h>
#include <string.h>

#include "gpu/text/scalar_code.h"

static bool is_native(const kiln_ssa_inst_t *inst, kiln_ssa_type_t source,
                      const kiln_ssa_inst_t *const *operands) {
  (void)inst, (void)source, (void)operands;
  return true;
}

void kiln_gpu_functions_init(kiln_gpu_functions_t *functions, kiln_arena_t *arena) {
  static const kiln_target_t scalars = {.name = "gpu", .vector_bytes = 16, .is_native = is_native};
  *functions = (kiln_gpu_functions_t){.module = kiln_ssa_module_create(arena, &scalars),
                                      .text.arena = arena};
}

void kiln_gpu_functions_print(const kiln_gpu_functions_t *functions, kiln_text_t *text) {
  kiln_gpu_print_tables(text, functions->module);
  kiln_text_printf(text, "%s", kiln_text_string(&functions->text));
}

const char *kiln_gpu_register_type(kiln_dtype_t dtype) {
  return kiln_gpu_kind_type(kiln_lower_kind(dtype));
}

const char *kiln_gpu_memory_type(kiln_dtype_t dtype) {
  return kiln_dtype_name(dtype == KILN_PRED ? KILN_U8 : dtype);
}

const char *kiln_gpu_constant(kiln_arena_t *arena, kiln_dtype_t dtype, uint64_t bits) {
  int64_t value = kiln_is_float(dtype) ? (int64_t)bits : kiln_bits_to_int(dtype, bits);
  return kiln_gpu_kind_constant(arena, kiln_lower_kind(dtype), value);
}

static kiln_ssa_address_t slot(kiln_ssa_builder_t *b, size_t number) {
  return (kiln_ssa_address_t){.base = kiln_ssa_parameter(b, KILN_SSA_BUFFERS),
                              .scale = 1,
                              .offset = KILN_GPU_SLOT_BYTES * (int64_t)number};
}

static kiln_ssa_t take_parameter(kiln_ssa_builder_t *b, size_t number, kiln_dtype_t dtype,
                                 kiln_text_t *list) {
  kiln_text_printf(list, "%s%s x%zu", number ? ", " : "", kiln_gpu_register_type(dtype), number);
  kiln_ssa_type_t type = {(uint8_t)(dtype == KILN_PRED ? KILN_SSA_I32 : kiln_lower_kind(dtype)), 1};
  kiln_ssa_t x = kiln_ssa_load(b, type, slot(b, number));
  if (dtype != KILN_PRED) return x;
  return kiln_ssa_compare(b, KILN_SSA_NE, x, kiln_ssa_int(b, KILN_SSA_I32, 0));
}

static uint32_t end_function(kiln_ssa_builder_t *b, size_t parameter_count, kiln_dtype_t dtype,
                             kiln_ssa_t result) {
  if (dtype == KILN_PRED) {
    result = kiln_ssa_select(b, result, kiln_ssa_int(b, KILN_SSA_I32, 1),
                             kiln_ssa_int(b, KILN_SSA_I32, 0));
  }
  kiln_ssa_store(b, slot(b, parameter_count), result);
  return kiln_ssa_end_function(b);
}

static bool has_name(const void *item, const void *key) { return strcmp(item, key) == 0; }

// Whether the name is new, which it is no longer.
static bool take_name(kiln_gpu_functions_t *f, char *name) {
  uint64_t hash = kiln_hash_bytes(0, name, strlen(name));
  if (kiln_table_find(&f->names, hash, has_name, name)) return false;
  kiln_table_insert(f->text.arena, &f->names, hash, name);
  return true;
}

static void print(kiln_gpu_functions_t *f, const char *name, kiln_dtype_t dtype,
                  const kiln_text_t *parameters, uint32_t number) {
  kiln_text_printf(&f->text, "FUNCTION %s %s(%s) {\n", kiln_gpu_register_type(dtype), name,
                   kiln_text_string(parameters));
  kiln_gpu_print_scalar_code(&f->text, &f->module->functions.items[number]);
  kiln_text_printf(&f->text, "}\n\n");
}

// A power with a constant exponent is often a product or a root.
static bool has_fixed_exponent(const kiln_expr_t *expr) {
  return expr->op == KILN_OP_POWER && expr->operands[1]->kind == KILN_EXPR_CONSTANT;
}

static char *pointwise_name(kiln_arena_t *arena, const kiln_expr_t *expr, kiln_dtype_t source) {
  static const char *const directions[] = {"eq", "ne", "ge", "gt", "le", "lt"};
  bool compares = expr->op == KILN_OP_COMPARE;
  kiln_text_t name = {.arena = arena};
  kiln_text_printf(&name, "%s_%s",
                   compares ? directions[expr->direction] : kiln_op_info[expr->op].name,
                   kiln_dtype_name(source));
  if (source != expr->dtype && !compares) {
    kiln_text_printf(&name, "_to_%s", kiln_dtype_name(expr->dtype));
  }
  if (has_fixed_exponent(expr)) kiln_text_printf(&name, "_%" PRIx64, expr->operands[1]->bits);
  return name.data;
}

const char *kiln_gpu_pointwise_function(kiln_gpu_functions_t *functions, const kiln_expr_t *expr) {
  kiln_pointwise_t pointwise = {expr->op, expr->dtype,
                                expr->operands[expr->operand_count - 1]->dtype, expr->direction};
  char *name = pointwise_name(functions->text.arena, expr, pointwise.source);
  if (!take_name(functions, name)) return name;
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(functions->module, name);
  kiln_text_t parameters = {.arena = functions->text.arena};
  kiln_ssa_t operands[3] = {0};
  for (size_t i = 0; i < expr->operand_count; i++) {
    operands[i] = take_parameter(b, i, expr->operands[i]->dtype, &parameters);
  }
  if (has_fixed_exponent(expr)) {
    operands[1] = kiln_lower_constant(b, pointwise.source, expr->operands[1]->bits);
  }
  kiln_ssa_t result = kiln_lower_pointwise(b, pointwise, operands);
  print(functions, name, expr->dtype, &parameters,
        end_function(b, expr->operand_count, expr->dtype, result));
  return name;
}

const char *kiln_gpu_region_function(kiln_gpu_functions_t *functions, const kiln_region_t *region) {
  kiln_arena_t *arena = functions->text.arena;
  kiln_ssa_builder_t *b = kiln_ssa_begin_function(functions->module, "region");
  size_t count = region->parameters.count;
  kiln_text_t parameters = {.arena = arena};
  kiln_ssa_t *operands = KILN_NEW(arena, kiln_ssa_t, count), result;
  for (size_t i = 0; i < count; i++) {
    operands[i] = take_parameter(b, i, region->parameters.items[i]->type.dtype, &parameters);
  }
  kiln_lower_scalar_region(b, region, operands, &result);
  kiln_dtype_t dtype = region->results.items[0]->type.dtype;
  uint32_t number = end_function(b, count, dtype, result);
  // Equal code has one number, but its unused parameters may differ.
  char *name = kiln_arena_format(arena, "region%" PRIu32 "_%" PRIx32, number,
                                 (uint32_t)kiln_hash_bytes(0, parameters.data, parameters.size));
  if (take_name(functions, name)) print(functions, name, dtype, &parameters, number);
  return name;
}

#include "lower/linear/matrices.h"

#include "lower/pointwise.h"

enum { MAX_POINTERS = 4, MAX_LANES = 16, MIN_CHUNK_CYCLES = 8000 };

void kiln_linear_run(kiln_caller_t *caller, kiln_linear_t *l, const kiln_ssa_t *pointers,
                     int64_t task_count, int64_t cycles, void (*emit)(const kiln_linear_t *l)) {
  if (task_count == 1 && l->is_unrolled) {  // a call would cost as much as the work
    l->b = caller->b;
    l->pointers = pointers;
    l->task = kiln_ssa_i64(l->b, 0);
    emit(l);
    return;
  }
  kiln_linear_t callee = *l;
  kiln_ssa_builder_t *b = callee.b = kiln_begin_callee(caller, kiln_op_info[l->node->op].name);
  size_t count = l->node->operand_count + l->node->result_count;
  kiln_ssa_t passed[MAX_POINTERS];
  for (size_t i = 0; i < count; i++) passed[i] = kiln_lower_buffer(b, i);
  callee.pointers = passed;
  callee.task = kiln_ssa_begin_for(b, kiln_ssa_parameter(b, KILN_SSA_BEGIN),
                                   kiln_ssa_parameter(b, KILN_SSA_END), 1, 0, NULL);
  emit(&callee);
  kiln_ssa_end_for(b, NULL);
  kiln_call_function(caller, kiln_ssa_end_function(b), task_count,
                     kiln_divide_up(MIN_CHUNK_CYCLES, cycles), count, pointers);
}

kiln_ssa_type_t kiln_linear_type(const kiln_caller_t *caller, const kiln_node_t *node,
                                 int64_t count) {
  kiln_ssa_kind_t kind = kiln_lower_kind(node->results->type.dtype);
  int lanes = kiln_ssa_module_of(caller->b)->target->vector_bytes / kiln_ssa_lane_bytes(kind);
  while (lanes > count) lanes /= 2;
  return (kiln_ssa_type_t){(uint8_t)kind, (uint8_t)lanes};
}

kiln_ssa_t kiln_linear_first(const kiln_linear_t *l, kiln_ssa_t number, int64_t count) {
  kiln_ssa_t first = kiln_ssa_binary_int(l->b, KILN_SSA_MULTIPLY, number, l->type.lanes);
  return kiln_ssa_binary_int(l->b, KILN_SSA_MIN, first, count - l->type.lanes);
}

kiln_ssa_t kiln_linear_advance(const kiln_linear_t *l, kiln_ssa_t base, kiln_ssa_t index,
                               int64_t step_bytes) {
  return kiln_ssa_binary(l->b, KILN_SSA_ADD, base,
                         kiln_ssa_binary_int(l->b, KILN_SSA_MULTIPLY, index, step_bytes));
}

kiln_range_t kiln_range_begin(const kiln_linear_t *l, kiln_ssa_t begin, kiln_ssa_t end) {
  kiln_range_t range = {.index = begin};
  range.is_guarded =
      !kiln_ssa_is_constant(l->b, begin, &range.at) || !kiln_ssa_is_constant(l->b, end, &range.end);
  range.is_unrolled = !range.is_guarded && (l->is_unrolled || range.end - range.at <= 1);
  range.is_open = !range.is_unrolled || range.at < range.end;
  if (range.is_guarded) {
    kiln_ssa_begin_if(l->b, kiln_ssa_compare(l->b, KILN_SSA_LT, begin, end), false);
  }
  if (!range.is_unrolled) range.index = kiln_ssa_begin_for(l->b, begin, end, 1, 0, NULL);
  return range;
}

void kiln_range_next(const kiln_linear_t *l, kiln_range_t *range) {
  if (range->is_unrolled) {
    range->index = kiln_ssa_i64(l->b, ++range->at);
    range->is_open = range->at < range->end;
    return;
  }
  kiln_ssa_end_for(l->b, NULL);
  if (range->is_guarded) kiln_ssa_end_if(l->b, 0, NULL, NULL, NULL);
  range->is_open = false;
}

static int64_t entry_bytes(kiln_ssa_type_t type) {
  return (int64_t)kiln_ssa_lane_bytes(type.kind) * type.lanes;
}

kiln_matrix_t kiln_matrix_temporary(const kiln_linear_t *l, kiln_ssa_type_t type, int64_t rows,
                                    int64_t columns) {
  kiln_matrix_t m = {.l = l,
                     .type = type,
                     .row_bytes = columns * entry_bytes(type),
                     .column_bytes = entry_bytes(type)};
  if (l->is_unrolled) {
    m.values = KILN_NEW(kiln_ssa_scratch(l->b), kiln_ssa_t, (size_t)(rows * columns));
  } else {
    m.base = kiln_ssa_stack(l->b, rows * m.row_bytes);
  }
  return m;
}

static void move_origin(kiln_matrix_t *m, kiln_ssa_t index, int64_t step_bytes) {
  int64_t known;
  if (kiln_ssa_is_constant(m->l->b, index, &known)) {
    m->offset_bytes += known * step_bytes;
  } else {
    m->base = kiln_linear_advance(m->l, m->base, index, step_bytes);
  }
}

kiln_matrix_t kiln_matrix_from(kiln_matrix_t m, kiln_ssa_t row, kiln_ssa_t column) {
  move_origin(&m, row, m.row_bytes);
  move_origin(&m, column, m.column_bytes);
  return m;
}

kiln_matrix_t kiln_matrix_transposed(kiln_matrix_t m) {
  int64_t row_bytes = m.row_bytes;
  m.row_bytes = m.column_bytes;
  m.column_bytes = row_bytes;
  return m;
}

static kiln_ssa_address_t origin(kiln_matrix_t m) {
  return (kiln_ssa_address_t){.base = m.base, .scale = 1, .offset = m.offset_bytes};
}

kiln_ssa_t kiln_matrix_get(kiln_matrix_t m, kiln_ssa_t row, kiln_ssa_t column) {
  m = kiln_matrix_from(m, row, column);
  if (m.values) return m.values[m.offset_bytes / entry_bytes(m.type)];
  return kiln_ssa_load(m.l->b, m.type, origin(m));
}

void kiln_matrix_set(kiln_matrix_t m, kiln_ssa_t row, kiln_ssa_t column, kiln_ssa_t value) {
  m = kiln_matrix_from(m, row, column);
  value = kiln_ssa_splat(m.l->b, value, m.type.lanes);
  if (m.values) {
    m.values[m.offset_bytes / entry_bytes(m.type)] = value;
  } else {
    kiln_ssa_store(m.l->b, origin(m), value);
  }
}

void kiln_matrix_move_entry(kiln_matrix_t m, kiln_move_t direction, kiln_matrix_t other,
                            kiln_ssa_t row) {
  kiln_ssa_t zero = kiln_ssa_i64(m.l->b, 0);
  kiln_ssa_t value = kiln_matrix_get(direction == KILN_MOVE_IN ? other : m, row, zero);
  kiln_matrix_set(direction == KILN_MOVE_IN ? m : other, row, zero, value);
}

// These move `count` entries from the start of `m`, and as many numbers from that of each line.
static void load_square(kiln_matrix_t m, kiln_ssa_address_t lines, int64_t line_bytes, int count) {
  kiln_ssa_builder_t *b = m.l->b;
  kiln_ssa_t vectors[MAX_LANES] = {0};
  for (int i = 0; i < m.type.lanes; i++, lines.offset += line_bytes) {
    vectors[i] = kiln_ssa_load(b, m.type, lines);
  }
  kiln_ssa_transpose(b, m.type.lanes, vectors);
  for (int i = 0; i < count; i++) {
    kiln_matrix_set(m, kiln_ssa_i64(b, 0), kiln_ssa_i64(b, i), vectors[i]);
  }
}

static void store_square(kiln_matrix_t m, kiln_ssa_address_t lines, int64_t line_bytes, int count) {
  kiln_ssa_builder_t *b = m.l->b;
  kiln_ssa_t vectors[MAX_LANES] = {0};
  for (int i = 0; i < m.type.lanes; i++) {
    kiln_ssa_t column = kiln_ssa_i64(b, kiln_min(i, count - 1));
    vectors[i] = kiln_matrix_get(m, kiln_ssa_i64(b, 0), column);
  }
  kiln_ssa_transpose(b, m.type.lanes, vectors);
  for (int i = 0; i < m.type.lanes; i++, lines.offset += line_bytes) {
    kiln_ssa_store(b, lines, vectors[i]);
  }
}

void kiln_matrix_move_lines(kiln_matrix_t m, kiln_move_t direction, kiln_ssa_t buffer,
                            kiln_ssa_t first, int64_t length) {
  kiln_ssa_builder_t *b = m.l->b;
  kiln_ssa_t zero = kiln_ssa_i64(b, 0);
  int lanes = m.type.lanes;
  int64_t number_bytes = kiln_ssa_lane_bytes(m.type.kind), line_bytes = length * number_bytes;
  // Each of its vectors starts at one number of a line.
  kiln_matrix_t lines = {m.l, m.type, kiln_linear_advance(m.l, buffer, first, line_bytes),
                         .column_bytes = number_bytes};
  if (length == 1) {
    kiln_matrix_move_entry(m, direction, lines, zero);
    return;
  }
  int count = (int)kiln_min(length, lanes);
  KILN_EACH(m.l, square, zero, kiln_ssa_i64(b, kiln_divide_up(length, lanes))) {
    kiln_ssa_t start = count < lanes ? zero : kiln_linear_first(m.l, square.index, length);
    kiln_ssa_address_t address = origin(kiln_matrix_from(lines, zero, start));
    if (count < lanes) address.mask = kiln_ssa_mask(b, lanes, (UINT64_C(1) << count) - 1);
    (direction == KILN_MOVE_IN ? load_square : store_square)(kiln_matrix_from(m, zero, start),
                                                             address, line_bytes, count);
  }
}

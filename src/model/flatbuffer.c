#include "model/flatbuffer.h"

#include <string.h>

// A table starts with the distance back to its list of fields. That holds its own size, the
// table's, and then each field's offset in the table, or 0.
enum { LIST_ITEM_BYTES = 2, LIST_HEAD_BYTES = 4 };

static void require(kiln_flat_table_t at, bool is_inside) {
  if (!is_inside) {
    kiln_arena_fail(at.arena, KILN_INVALID_ARGUMENT,
                    "the exported program is cut short or damaged");
  }
}

static bool holds(kiln_bytes_t buffer, size_t position, size_t size_bytes) {
  return position <= buffer.size && size_bytes <= buffer.size - position;
}

// Both targets are little-endian, as the format is.
static uint64_t load(kiln_bytes_t buffer, size_t position, size_t size_bytes) {
  uint64_t value = 0;
  memcpy(&value, (const char *)buffer.data + position, size_bytes);
  return value;
}

static uint64_t read_number(kiln_flat_table_t at, size_t size_bytes) {
  require(at, holds(at.buffer, at.position, size_bytes));
  return load(at.buffer, at.position, size_bytes);
}

static kiln_flat_table_t moved(kiln_flat_table_t at, size_t distance) {
  at.position += distance;
  return at;
}

static kiln_flat_table_t follow(kiln_flat_table_t at) {
  return moved(at, read_number(at, KILN_FLAT_OFFSET));
}

static size_t list_position(size_t table, uint64_t distance) {
  return table - (size_t)(int32_t)(uint32_t)distance;
}

bool kiln_flat_has_root(kiln_bytes_t buffer) {
  if (!holds(buffer, 0, KILN_FLAT_OFFSET)) return false;
  size_t root = load(buffer, 0, KILN_FLAT_OFFSET);
  if (!root || root % KILN_FLAT_OFFSET || !holds(buffer, root, KILN_FLAT_OFFSET)) return false;
  size_t list = list_position(root, load(buffer, root, KILN_FLAT_OFFSET));
  return list != root && holds(buffer, list, LIST_HEAD_BYTES);
}

kiln_flat_table_t kiln_flat_root(kiln_arena_t *arena, kiln_bytes_t buffer) {
  return follow((kiln_flat_table_t){arena, buffer, 0});
}

static size_t field_offset(kiln_flat_table_t table, int field) {
  kiln_flat_table_t list = table;
  list.position = list_position(table.position, read_number(table, KILN_FLAT_OFFSET));
  size_t item = LIST_HEAD_BYTES + (size_t)field * LIST_ITEM_BYTES;
  if (item >= read_number(list, LIST_ITEM_BYTES)) return 0;
  return read_number(moved(list, item), LIST_ITEM_BYTES);
}

uint64_t kiln_flat_number(kiln_flat_table_t table, int field, size_t size_bytes) {
  size_t offset = field_offset(table, field);
  return offset ? read_number(moved(table, offset), size_bytes) : 0;
}

static kiln_flat_vector_t read_vector(kiln_flat_table_t at, size_t item_bytes) {
  kiln_flat_vector_t vector = {moved(at, KILN_FLAT_OFFSET), read_number(at, KILN_FLAT_OFFSET),
                               item_bytes};
  require(at, holds(at.buffer, vector.first.position, vector.count * item_bytes));
  return vector;
}

kiln_flat_vector_t kiln_flat_vector(kiln_flat_table_t table, int field, size_t item_bytes) {
  size_t offset = field_offset(table, field);
  if (!offset) return (kiln_flat_vector_t){table, 0, item_bytes};
  return read_vector(follow(moved(table, offset)), item_bytes);
}

static kiln_flat_table_t item_at(kiln_flat_vector_t vector, size_t index) {
  require(vector.first, index < vector.count);
  return moved(vector.first, index * vector.item_bytes);
}

uint64_t kiln_flat_number_at(kiln_flat_vector_t vector, size_t index) {
  return read_number(item_at(vector, index), vector.item_bytes);
}

kiln_flat_table_t kiln_flat_table_at(kiln_flat_vector_t vector, size_t index) {
  return follow(item_at(vector, index));
}

kiln_bytes_t kiln_flat_string_at(kiln_flat_vector_t vector, size_t index) {
  return kiln_flat_bytes(read_vector(kiln_flat_table_at(vector, index), 1));
}

kiln_bytes_t kiln_flat_bytes(kiln_flat_vector_t vector) {
  return (kiln_bytes_t){vector.count * vector.item_bytes,
                        (const char *)vector.first.buffer.data + vector.first.position};
}

// Reads FlatBuffers in place. Every offset is checked, and a bad one fails on the arena.
#ifndef KILN_MODEL_FLATBUFFER_H
#define KILN_MODEL_FLATBUFFER_H

#include "graph/graph.h"

typedef struct kiln_flat_table_t {
  kiln_arena_t *arena;
  kiln_bytes_t buffer;
  size_t position;
} kiln_flat_table_t;

// A vector or a string. An absent one is empty.
typedef struct kiln_flat_vector_t {
  kiln_flat_table_t first;  // the position of its first item
  size_t count, item_bytes;
} kiln_flat_vector_t;

// The size of an item that is a table or a string.
enum { KILN_FLAT_OFFSET = 4 };

// Whether the bytes start as a flatbuffer must. The format has no mark of its own.
bool kiln_flat_has_root(kiln_bytes_t buffer);
kiln_flat_table_t kiln_flat_root(kiln_arena_t *arena, kiln_bytes_t buffer);

// Fields go by their number in the schema. An absent number is 0.
uint64_t kiln_flat_number(kiln_flat_table_t table, int field, size_t size_bytes);
kiln_flat_vector_t kiln_flat_vector(kiln_flat_table_t table, int field, size_t item_bytes);

uint64_t kiln_flat_number_at(kiln_flat_vector_t vector, size_t index);
kiln_flat_table_t kiln_flat_table_at(kiln_flat_vector_t vector, size_t index);
kiln_bytes_t kiln_flat_string_at(kiln_flat_vector_t vector, size_t index);
kiln_bytes_t kiln_flat_bytes(kiln_flat_vector_t vector);

#endif

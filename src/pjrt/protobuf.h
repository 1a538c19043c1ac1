// The wire format of protocol buffers, in which PJRT passes options, shardings and traces.
#ifndef KILN_PJRT_PROTOBUF_H
#define KILN_PJRT_PROTOBUF_H

#include "base/text.h"
#include "graph/graph.h"

typedef struct kiln_proto_field_t {
  uint64_t number;
  kiln_bytes_t bytes;  // a varint's too, so a packed list and a single number read alike
} kiln_proto_field_t;

// Takes from the front of the message. Damage is a failure on the arena.
kiln_proto_field_t kiln_proto_take_field(kiln_arena_t *arena, kiln_bytes_t *message);
// A field that is absent reads as empty, or as 0.
kiln_bytes_t kiln_proto_find(kiln_arena_t *arena, kiln_bytes_t message, uint64_t number);
uint64_t kiln_proto_find_number(kiln_arena_t *arena, kiln_bytes_t message, uint64_t number);

// Each appends one field.
void kiln_proto_put_number(kiln_text_t *message, int number, int64_t value);
void kiln_proto_put_list(kiln_text_t *message, int number, kiln_ints_t values);
void kiln_proto_put_string(kiln_text_t *message, int number, const char *text);
void kiln_proto_put_message(kiln_text_t *message, int number, const kiln_text_t *inner);

#endif

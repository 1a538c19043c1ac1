#include "pjrt/protobuf.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };

static _Noreturn void fail(kiln_arena_t *arena) {
  kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "the compile options are damaged");
}

static kiln_bytes_t take_bytes(kiln_arena_t *arena, kiln_bytes_t *input, uint64_t size) {
  kiln_bytes_t bytes;
  if (!kiln_bytes_take(input, size, &bytes)) fail(arena);
  return bytes;
}

static uint64_t take_number(kiln_arena_t *arena, kiln_bytes_t *input) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    uint8_t byte = *(const uint8_t *)take_bytes(arena, input, 1).data;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  fail(arena);
}

// Takes a length off the message, if the field has one.
static uint64_t field_size(kiln_arena_t *arena, kiln_bytes_t *message, uint64_t wire_type) {
  kiln_bytes_t rest = *message;
  switch (wire_type) {
    case WIRE_VARINT:
      take_number(arena, &rest);
      return message->size - rest.size;
    case WIRE_BYTES:
      return take_number(arena, message);
    case WIRE_64_BITS:
      return 8;
    case WIRE_32_BITS:
      return 4;
    default:
      fail(arena);
  }
}

kiln_proto_field_t kiln_proto_take_field(kiln_arena_t *arena, kiln_bytes_t *message) {
  uint64_t tag = take_number(arena, message);
  uint64_t size = field_size(arena, message, tag & 7);
  return (kiln_proto_field_t){tag >> 3, take_bytes(arena, message, size)};
}

kiln_bytes_t kiln_proto_find(kiln_arena_t *arena, kiln_bytes_t message, uint64_t number) {
  kiln_bytes_t found = {0};
  while (message.size > 0) {
    kiln_proto_field_t field = kiln_proto_take_field(arena, &message);
    if (field.number == number) found = field.bytes;
  }
  return found;
}

uint64_t kiln_proto_find_number(kiln_arena_t *arena, kiln_bytes_t message, uint64_t number) {
  kiln_bytes_t bytes = kiln_proto_find(arena, message, number);
  return bytes.size > 0 ? take_number(arena, &bytes) : 0;
}

static void put_varint(kiln_text_t *message, uint64_t value) {
  do {
    uint8_t byte = (uint8_t)(value < 0x80 ? value : value | 0x80);
    kiln_text_append(message, &byte, 1);
  } while (value >>= 7);
}

void kiln_proto_put_number(kiln_text_t *message, int number, int64_t value) {
  put_varint(message, (uint64_t)number << 3 | WIRE_VARINT);
  put_varint(message, (uint64_t)value);
}

void kiln_proto_put_list(kiln_text_t *message, int number, kiln_ints_t values) {
  kiln_text_t packed = {.arena = message->arena};
  for (size_t i = 0; i < values.count; i++) put_varint(&packed, (uint64_t)values.items[i]);
  kiln_proto_put_message(message, number, &packed);
}

static void put_bytes(kiln_text_t *message, int number, const char *data, size_t size_bytes) {
  put_varint(message, (uint64_t)number << 3 | WIRE_BYTES);
  put_varint(message, size_bytes);
  kiln_text_append(message, data, size_bytes);
}

void kiln_proto_put_string(kiln_text_t *message, int number, const char *text) {
  put_bytes(message, number, text, strlen(text));
}

void kiln_proto_put_message(kiln_text_t *message, int number, const kiln_text_t *inner) {
  put_bytes(message, number, kiln_text_string(inner), inner->size);
}

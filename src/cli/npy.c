// A file is a mark, a version, the size of a header, the header, and the elements. The header is a
// Python dictionary, as in {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#include "cli/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "graph/text.h"
#include "graph/verify.h"

static const char mark[] = "\x93NUMPY";
enum { MARK_BYTES = sizeof mark - 1, VERSION_BYTES = 2, HEADER_ALIGNMENT = 64 };

// The first row that fits counts, both ways. ml_dtypes describes f8e5m2 as a float of one byte.
static const struct {
  const char *code;
  kiln_dtype_t dtype;
} codes[] = {{"b1", KILN_PRED}, {"i1", KILN_S8},    {"i2", KILN_S16}, {"i4", KILN_S32},
             {"i8", KILN_S64},  {"u1", KILN_U8},    {"u2", KILN_U16}, {"u4", KILN_U32},
             {"u8", KILN_U64},  {"f2", KILN_F16},   {"f4", KILN_F32}, {"f8", KILN_F64},
             {"c8", KILN_C64},  {"c16", KILN_C128}, {"V1", KILN_U8},  {"V2", KILN_U16},
             {"f1", KILN_U8}};

typedef struct header_t {
  kiln_arena_t *arena;
  const char *at;  // a zero byte ends the text
  kiln_npy_t array;
  bool is_big_endian, is_fortran;
} header_t;

static _Noreturn void fail(kiln_arena_t *arena, const char *reason) {
  kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "%s", reason);
}

static void require(const header_t *h, bool holds) {
  if (!holds) fail(h->arena, "the header of the .npy file is damaged");
}

static bool accept(header_t *h, const char *word) {
  h->at += strspn(h->at, " \t\r\n");
  if (strncmp(h->at, word, strlen(word)) != 0) return false;
  h->at += strlen(word);
  return true;
}

static const char *read_string(header_t *h) {
  require(h, accept(h, "'") || accept(h, "\""));
  const char *start = h->at, *end = strchr(start, start[-1]);
  require(h, end);
  h->at = end + 1;
  return kiln_arena_format(h->arena, "%.*s", (int)kiln_min(end - start, 64), start);
}

static void read_dtype(header_t *h) {
  if (accept(h, "[")) fail(h->arena, "the array holds records, where numbers are expected");
  const char *descr = read_string(h);
  const char *code = descr + (*descr && strchr("<>|=", *descr));
  for (size_t i = 0; i < KILN_COUNTOF(codes); i++) {
    if (strcmp(code, codes[i].code) != 0) continue;
    h->array.type.dtype = codes[i].dtype;
    h->array.is_opaque = *code == 'V' || strcmp(code, "f1") == 0;
    h->is_big_endian = *descr == '>';
    return;
  }
  kiln_arena_fail(h->arena, KILN_INVALID_ARGUMENT,
                  "the array holds NumPy's '%s', which is not one of JAX's number types", descr);
}

static void read_order(header_t *h) {
  h->is_fortran = accept(h, "True");
  require(h, h->is_fortran || accept(h, "False"));
}

static void read_shape(header_t *h) {
  int64_t *dims = KILN_NEW(h->arena, int64_t, KILN_MAX_RANK);
  size_t rank = 0;
  require(h, accept(h, "("));
  while (!accept(h, ")")) {
    require(h, rank < KILN_MAX_RANK && *h->at >= '0' && *h->at <= '9');
    char *end;
    dims[rank++] = strtoll(h->at, &end, 10);
    h->at = end + (*end == 'L');  // Python 2's long
    require(h, accept(h, ",") || *h->at == ')');
  }
  h->array.type.dims = (kiln_ints_t){rank, dims};
}

static void read_dictionary(header_t *h) {
  static const struct {
    const char *key;
    void (*read)(header_t *h);
  } fields[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};
  unsigned seen = 0;
  require(h, accept(h, "{"));
  while (!accept(h, "}")) {
    const char *key = read_string(h);
    size_t i = 0;
    while (i < KILN_COUNTOF(fields) && strcmp(key, fields[i].key) != 0) i++;
    require(h, i < KILN_COUNTOF(fields) && !(seen >> i & 1) && accept(h, ":"));
    seen |= 1U << i;
    fields[i].read(h);
    require(h, accept(h, ",") || *h->at == '}');
  }
  require(h, seen + 1 == 1U << KILN_COUNTOF(fields));
}

// Takes all but the elements off `rest`.
static header_t read_header(kiln_arena_t *arena, kiln_bytes_t *rest) {
  kiln_bytes_t start, length, text;
  if (rest->size >= 2 && memcmp(rest->data, "PK", 2) == 0) {
    fail(arena, "this is a zip archive, such as .npz; save each array with numpy.save");
  }
  if (!kiln_bytes_take(rest, MARK_BYTES + VERSION_BYTES, &start) ||
      memcmp(start.data, mark, MARK_BYTES) != 0) {
    fail(arena, "this is not a .npy file");
  }
  const uint8_t *version = (const uint8_t *)start.data + MARK_BYTES;
  if (version[0] < 1 || version[0] > 3 || version[1]) {
    kiln_arena_fail(arena, KILN_INVALID_ARGUMENT,
                    "the .npy file has version %d.%d, and Kiln knows 1.0, 2.0 and 3.0", version[0],
                    version[1]);
  }
  header_t h = {.arena = arena};
  uint32_t text_bytes = 0;
  require(&h,
          kiln_bytes_take(rest, version[0] == 1 ? sizeof(uint16_t) : sizeof text_bytes, &length));
  memcpy(&text_bytes, length.data, length.size);
  require(&h, kiln_bytes_take(rest, text_bytes, &text));
  h.at = memcpy(KILN_NEW(arena, char, text.size + 1), text.data, text.size);
  read_dictionary(&h);
  return h;
}

static void copy_from_columns(kiln_type_t type, const char *source, char *out_rows) {
  int64_t bytes = kiln_dtype_bytes(type.dtype), index[KILN_MAX_RANK] = {0}, strides[KILN_MAX_RANK];
  const int64_t *dims = type.dims.items;
  for (size_t d = 0; d < type.dims.count; d++)
    strides[d] = d ? strides[d - 1] * dims[d - 1] : bytes;
  int64_t from = 0;
  for (int64_t to = 0, end = kiln_type_bytes(type); to < end; to += bytes) {
    memcpy(out_rows + to, source + from, (size_t)bytes);
    for (size_t d = type.dims.count; d-- > 0;) {
      from += strides[d];
      if (++index[d] < dims[d]) break;
      from -= strides[d] * dims[d];
      index[d] = 0;
    }
  }
}

static void swap_bytes(char *data, size_t size_bytes, size_t word_bytes) {
  for (char *word = data; word < data + size_bytes; word += word_bytes) {
    for (char *low = word, *high = word + word_bytes - 1; low < high; low++, high--) {
      char byte = *low;
      *low = *high;
      *high = byte;
    }
  }
}

static const void *arrange(const header_t *h, kiln_bytes_t stored) {
  kiln_type_t type = h->array.type;
  size_t word_bytes = (size_t)kiln_dtype_bytes(kiln_dtype_part(type.dtype));
  bool is_aligned = (uintptr_t)stored.data % word_bytes == 0;
  if (is_aligned && !h->is_fortran && !h->is_big_endian && type.dtype != KILN_PRED)
    return stored.data;
  char *data = KILN_COPY(h->arena, char, stored.data, stored.size);
  if (h->is_fortran) copy_from_columns(type, stored.data, data);
  if (h->is_big_endian) swap_bytes(data, stored.size, word_bytes);
  // To NumPy, any byte but 0 is true.
  for (size_t i = 0; type.dtype == KILN_PRED && i < stored.size; i++) data[i] = data[i] != 0;
  return data;
}

kiln_npy_t kiln_npy_read(kiln_arena_t *arena, kiln_bytes_t bytes) {
  header_t h = read_header(arena, &bytes);
  const char *problem = kiln_type_problem(h.array.type);
  if (!problem && (int64_t)bytes.size != kiln_type_bytes(h.array.type)) {
    problem = kiln_arena_format(arena, "takes %" PRId64 " bytes, but the file holds %zu for it",
                                kiln_type_bytes(h.array.type), bytes.size);
  }
  if (problem) {
    kiln_text_t text = {.arena = arena};
    kiln_type_print(&text, h.array.type);
    kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "the array %s %s", text.data, problem);
  }
  h.array.data = arrange(&h, bytes);
  return h.array;
}

static const char *code_of(kiln_dtype_t dtype) {
  for (size_t i = 0; i < KILN_COUNTOF(codes); i++) {
    if (codes[i].dtype == dtype) return codes[i].code;
  }
  return kiln_dtype_bytes(dtype) == 1 ? "V1" : "V2";
}

bool kiln_npy_is_opaque(kiln_dtype_t dtype) { return *code_of(dtype) == 'V'; }

// The longest header, of 64 dimensions, is far within the first version's 64 KiB.
kiln_bytes_t kiln_npy_header(kiln_arena_t *arena, kiln_type_t type) {
  enum { PREFIX_BYTES = MARK_BYTES + VERSION_BYTES + sizeof(uint16_t) };
  kiln_text_t text = {.arena = arena};
  kiln_text_append(&text, mark, MARK_BYTES);
  kiln_text_append(&text, (uint8_t[]){1, 0, 0, 0}, PREFIX_BYTES - MARK_BYTES);
  kiln_text_printf(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   kiln_dtype_bytes(type.dtype) == 1 ? '|' : '<', code_of(type.dtype));
  for (size_t d = 0; d < type.dims.count; d++) {
    kiln_text_printf(&text, "%s%" PRId64, d ? ", " : "", type.dims.items[d]);
  }
  kiln_text_printf(&text, "%s), }", type.dims.count == 1 ? "," : "");
  kiln_text_printf(&text, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - text.size % HEADER_ALIGNMENT), "");
  uint16_t text_bytes = (uint16_t)(text.size - PREFIX_BYTES);
  memcpy(text.data + MARK_BYTES + VERSION_BYTES, &text_bytes, sizeof text_bytes);
  return (kiln_bytes_t){text.size, text.data};
}

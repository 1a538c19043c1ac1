#include "machine/arm/encode.h"

#include <string.h>

enum { WORD_BYTES = 4, CONDITIONAL_REACH_BYTES = 1 << 20, ADD_IMMEDIATE_BITS = 12 };

static const uint32_t opcode_words[KILN_ARM_OPCODE_COUNT] = {
#define X(id, word, text) [KILN_ARM_##id] = (word),
    KILN_ARM_OPCODES(X)
#undef X
};

void kiln_arm_emit(kiln_emitter_t *e, kiln_arm_opcode_t opcode, uint32_t variant, int d, int n,
                   int m) {
  uint32_t word = (opcode_words[opcode] + variant) | kiln_arm_field(m) << 16 |
                  kiln_arm_field(n) << 5 | kiln_arm_field(d);
  kiln_emit_bytes(e, &word, sizeof word);
}

static uint32_t width(bool is_wide) { return is_wide ? KILN_ARM_WIDE : 0; }
static uint64_t magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

// Twelve bits, which may be shifted by twelve.
bool kiln_arm_is_add_immediate(int64_t value) {
  return (magnitude(value) & ~(uint64_t)0xfff) == 0 ||
         (magnitude(value) & ~(uint64_t)0xfff000) == 0;
}

static uint32_t add_immediate_fields(int64_t value) {
  uint32_t bits = (uint32_t)magnitude(value);
  return bits >> ADD_IMMEDIATE_BITS ? 1U << 22 | bits >> ADD_IMMEDIATE_BITS << 10 : bits << 10;
}

static uint64_t rotate_right(uint64_t x, int count) {
  return x >> (count & 63) | x << (-count & 63);
}

// The value must repeat an element of 2 to 64 bits that is one rotated run of ones.
bool kiln_arm_logical_immediate(int64_t value, bool is_wide, uint32_t *out_variant) {
  uint64_t bits = is_wide ? (uint64_t)value : (uint32_t)value * (uint64_t)0x100000001;
  if (bits == 0 || bits == UINT64_MAX) return false;
  int size = 2;
  while (rotate_right(bits, size) != bits) size *= 2;
  uint64_t run_starts = bits & ~rotate_right(bits, -1);
  if (kiln_count_ones(run_starts) != 64 / size) return false;
  uint32_t ones = (uint32_t)(kiln_count_ones(bits) * size / 64);
  uint32_t rotation = (uint32_t)(-kiln_trailing_zeros(run_starts) & (size - 1));
  uint32_t size_and_ones = ((uint32_t)(-2 * size) | (ones - 1)) & 63;
  *out_variant =
      width(is_wide) | (uint32_t)(size == 64) << 22 | rotation << 16 | size_and_ones << 10;
  return true;
}

void kiln_arm_move(kiln_emitter_t *e, int to, int from) {
  if (to < KILN_ARM_FIRST_VECTOR) {
    kiln_arm_emit(e, KILN_ARM_ORR, KILN_ARM_WIDE, to, KILN_ARM_ZERO, from);
  } else {
    kiln_arm_emit(e, KILN_ARM_V_ORR, KILN_ARM_Q, to, from, from);
  }
}

static uint32_t halfword_fields(uint64_t bits, int halfword) {
  return (uint32_t)halfword << 21 | (uint32_t)(bits >> 16 * halfword & 0xffff) << 5;
}

// A bit for each halfword that is not zero.
static unsigned find_halfwords(uint64_t bits, bool is_wide) {
  unsigned found = 0;
  for (int i = 0; i < (is_wide ? 4 : 2); i++)
    found |= (unsigned)(uint16_t)(bits >> 16 * i) ? 1U << i : 0;
  return found;
}

// Starts from zeros or from ones, whichever leaves fewer halfwords to fill in.
void kiln_arm_move_immediate(kiln_emitter_t *e, int to, int64_t value, bool is_wide) {
  uint64_t bits = (uint64_t)value;
  bool is_inverted = kiln_count_ones(find_halfwords(~bits, is_wide)) <
                     kiln_count_ones(find_halfwords(bits, is_wide));
  uint64_t start = is_inverted ? ~bits : bits;
  unsigned rest = find_halfwords(start, is_wide);
  uint32_t variant;
  if (kiln_count_ones(rest) > 1 && kiln_arm_logical_immediate(value, is_wide, &variant)) {
    kiln_arm_emit(e, KILN_ARM_ORR_IMM, variant, to, KILN_ARM_ZERO, 0);
    return;
  }
  variant = width(is_wide) | halfword_fields(start, rest ? kiln_trailing_zeros(rest) : 0);
  kiln_arm_emit(e, is_inverted ? KILN_ARM_MOVN : KILN_ARM_MOVZ, variant, to, 0, 0);
  for (rest &= rest - 1; rest; rest &= rest - 1) {
    variant = width(is_wide) | halfword_fields(bits, kiln_trailing_zeros(rest));
    kiln_arm_emit(e, KILN_ARM_MOVK, variant, to, 0, 0);
  }
}

void kiln_arm_add_immediate(kiln_emitter_t *e, int to, int from, int64_t value, bool is_wide) {
  if (kiln_arm_is_add_immediate(value)) {
    kiln_arm_emit(e, value < 0 ? KILN_ARM_SUB_IMM : KILN_ARM_ADD_IMM,
                  width(is_wide) | add_immediate_fields(value), to, from, 0);
  } else {
    kiln_arm_move_immediate(e, KILN_ARM_SCRATCH, value, true);
    kiln_arm_emit(e, KILN_ARM_ADD_UXTX, 0, to, from, KILN_ARM_SCRATCH);
  }
}

void kiln_arm_compare_immediate(kiln_emitter_t *e, int reg, int64_t value, bool is_wide) {
  kiln_arm_emit(e, value < 0 ? KILN_ARM_ADDS_IMM : KILN_ARM_SUBS_IMM,
                width(is_wide) | add_immediate_fields(value), KILN_ARM_ZERO, reg, 0);
}

// A shift is a move of a bit field.
void kiln_arm_shift_immediate(kiln_emitter_t *e, kiln_arm_opcode_t opcode, int to, int from,
                              int count, bool is_wide) {
  int last = is_wide ? 63 : 31;
  int rotation = opcode == KILN_ARM_LSL ? -count & last : count;
  int top = opcode == KILN_ARM_LSL ? last - count : last;
  uint32_t variant =
      (is_wide ? KILN_ARM_WIDE | 1U << 22 : 0) | (uint32_t)(rotation << 16 | top << 10);
  kiln_arm_emit(e, opcode == KILN_ARM_ASR ? KILN_ARM_SBFM : KILN_ARM_UBFM, variant, to, from, 0);
}

// ADR takes the low half of the distance, and MOVZ the high half. ADRP would tie the image to the
// start of a page.
void kiln_arm_symbol_address(kiln_emitter_t *e, int to, kiln_symbol_t symbol, uint32_t target) {
  kiln_emit_reference(e, 0, symbol, target);
  kiln_arm_emit(e, KILN_ARM_ADR, 0, to, 0, 0);
  kiln_arm_emit(e, KILN_ARM_MOVZ, halfword_fields(0, 1), KILN_ARM_SCRATCH, 0, 0);
  kiln_arm_emit(e, KILN_ARM_ADD_SXTW, 0, to, to, KILN_ARM_SCRATCH);
}

static void add_index(kiln_emitter_t *e, kiln_arm_address_t *address) {
  if (address->index < 0) return;
  bool is_stack = address->base == KILN_ARM_SP;
  kiln_arm_emit(e, is_stack ? KILN_ARM_ADD_UXTX : KILN_ARM_ADD,
                width(!is_stack) | (uint32_t)address->shift << 10, KILN_ARM_ADDRESS, address->base,
                address->index);
  address->base = KILN_ARM_ADDRESS;
}

int kiln_arm_resolve(kiln_emitter_t *e, kiln_arm_address_t address) {
  add_index(e, &address);
  if (!address.offset) return address.base;
  kiln_arm_add_immediate(e, KILN_ARM_ADDRESS, address.base, address.offset, true);
  return KILN_ARM_ADDRESS;
}

void kiln_arm_access(kiln_emitter_t *e, kiln_arm_opcode_t opcode, int reg,
                     kiln_arm_address_t address) {
  enum { SCALED_OFFSET = 1 << 24, REGISTER_OFFSET = 0x206800, SCALED_REGISTER = 1 << 12 };
  bool is_quad = opcode == KILN_ARM_V_LDUR_128 || opcode == KILN_ARM_V_STUR_128;
  int size_log2 = is_quad ? 4 : (int)(opcode_words[opcode] >> 30);
  int64_t offset = address.offset;
  if (address.index >= 0 && !offset && (!address.shift || address.shift == size_log2)) {
    uint32_t variant = REGISTER_OFFSET | (address.shift ? SCALED_REGISTER : 0);
    kiln_arm_emit(e, opcode, variant, reg, address.base, address.index);
    return;
  }
  add_index(e, &address);
  if (offset >= 0 && offset % (1 << size_log2) == 0 && offset >> size_log2 < 4096) {
    uint32_t variant = SCALED_OFFSET | (uint32_t)(offset >> size_log2) << 10;
    kiln_arm_emit(e, opcode, variant, reg, address.base, 0);
  } else if (offset >= -256 && offset < 256) {
    kiln_arm_emit(e, opcode, (uint32_t)(offset & 0x1ff) << 12, reg, address.base, 0);
  } else {
    kiln_arm_move_immediate(e, KILN_ARM_SCRATCH, offset, true);
    kiln_arm_emit(e, opcode, REGISTER_OFFSET, reg, address.base, KILN_ARM_SCRATCH);
  }
}

static uint32_t read_word(const uint8_t *at) {
  uint32_t word;
  memcpy(&word, at, sizeof word);
  return word;
}

static void write_word(uint8_t *at, uint32_t word) { memcpy(at, &word, sizeof word); }

static uint32_t words_away(int64_t distance, int bits) {
  return (uint32_t)(distance / WORD_BYTES) & ((1U << bits) - 1);
}

int kiln_arm_branch_bytes(int condition, int64_t distance) {
  bool is_near = condition == KILN_ALWAYS || magnitude(distance) < CONDITIONAL_REACH_BYTES;
  return is_near ? WORD_BYTES : 2 * WORD_BYTES;
}

void kiln_arm_write_branch(uint8_t *at, int size_bytes, int condition, int64_t distance) {
  if (size_bytes > WORD_BYTES) {
    kiln_arm_write_branch(at, WORD_BYTES, condition ^ 1, size_bytes);
    kiln_arm_write_branch(at + WORD_BYTES, WORD_BYTES, KILN_ALWAYS, distance - WORD_BYTES);
  } else if (condition == KILN_ALWAYS) {
    write_word(at, opcode_words[KILN_ARM_B] | words_away(distance, 26));
  } else {
    write_word(at,
               opcode_words[KILN_ARM_B_COND] | words_away(distance, 19) << 5 | (uint32_t)condition);
  }
}

void kiln_arm_write_padding(uint8_t *at, int size_bytes) {
  for (int i = 0; i < size_bytes; i += WORD_BYTES) write_word(at + i, opcode_words[KILN_ARM_NOP]);
}

void kiln_arm_write_reference(uint8_t *at, int64_t distance) {
  uint32_t word = read_word(at);
  if (word == opcode_words[KILN_ARM_BL]) {
    write_word(at, word | words_away(distance, 26));
    return;
  }
  uint32_t low = (uint16_t)distance;
  write_word(at, word | (low & 3) << 29 | low >> 2 << 5);
  write_word(at + WORD_BYTES, read_word(at + WORD_BYTES) | halfword_fields((uint64_t)distance, 1));
}

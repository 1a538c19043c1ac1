// Encodes A64 instructions, and the short sequences that stand in for operands out of their range.
#ifndef KILN_MACHINE_ARM_ENCODE_H
#define KILN_MACHINE_ARM_ENCODE_H

#include "machine/arm/opcodes.h"
#include "machine/emitter.h"

// x0 to x30 have their own numbers. The vector registers follow from v16 on and around, so that v8
// to v15, which a function must save, are handed out last.
enum {
  KILN_ARM_ADDRESS = 16,  // scratch, for addresses and within one instruction's sequence
  KILN_ARM_SCRATCH = 17,  // scratch, for the sequences below
  KILN_ARM_POOL = 28,     // the address of the constant pool
  KILN_ARM_FRAME = 29,
  KILN_ARM_LINK = 30,
  KILN_ARM_SP = 31,
  KILN_ARM_ZERO = 31,
  KILN_ARM_FIRST_VECTOR = 32,
  KILN_ARM_V8 = 56,
};

typedef enum kiln_arm_condition_t {
  KILN_ARM_EQ = 0,
  KILN_ARM_NE = 1,
  KILN_ARM_HS = 2,
  KILN_ARM_LO = 3,
  KILN_ARM_MI = 4,
  KILN_ARM_HI = 8,
  KILN_ARM_LS = 9,
  KILN_ARM_GE = 10,
  KILN_ARM_LT = 11,
  KILN_ARM_GT = 12,
  KILN_ARM_LE = 13,
} kiln_arm_condition_t;

// Bits that vary an opcode.
#define KILN_ARM_WIDE ((uint32_t)1 << 31)
#define KILN_ARM_Q ((uint32_t)1 << 30)
#define KILN_ARM_DOUBLE ((uint32_t)1 << 22)

static inline uint32_t kiln_arm_field(int reg) {
  return (uint32_t)(reg < KILN_ARM_FIRST_VECTOR ? reg : reg + 16) & 31;
}

// Adds `variant` to the opcode's word. A register that it lacks is 0.
void kiln_arm_emit(kiln_emitter_t *e, kiln_arm_opcode_t opcode, uint32_t variant, int d, int n,
                   int m);

// Whether ADD or SUB can hold the value.
bool kiln_arm_is_add_immediate(int64_t value);
// The fields with which AND, ORR and EOR hold the value, if they can.
bool kiln_arm_logical_immediate(int64_t value, bool is_wide, uint32_t *out_variant);

// None of these changes the flags but the comparison.
void kiln_arm_move(kiln_emitter_t *e, int to, int from);
void kiln_arm_move_immediate(kiln_emitter_t *e, int to, int64_t value, bool is_wide);
// Both registers may be SP.
void kiln_arm_add_immediate(kiln_emitter_t *e, int to, int from, int64_t value, bool is_wide);
// For a value that ADD or SUB can hold.
void kiln_arm_compare_immediate(kiln_emitter_t *e, int reg, int64_t value, bool is_wide);
// `opcode` is LSL, LSR or ASR.
void kiln_arm_shift_immediate(kiln_emitter_t *e, kiln_arm_opcode_t opcode, int to, int from,
                              int count, bool is_wide);
void kiln_arm_symbol_address(kiln_emitter_t *e, int to, kiln_symbol_t symbol, uint32_t target);

// base + (index << shift) + offset. The base may be SP, and the index negative for none.
typedef struct kiln_arm_address_t {
  int base, index, shift;
  int64_t offset;
} kiln_arm_address_t;

// `opcode` is one of the forms with an unscaled offset.
void kiln_arm_access(kiln_emitter_t *e, kiln_arm_opcode_t opcode, int reg,
                     kiln_arm_address_t address);
// Returns a register with the whole address.
int kiln_arm_resolve(kiln_emitter_t *e, kiln_arm_address_t address);

// The members of a kiln_linkage_t.
int kiln_arm_branch_bytes(int condition, int64_t distance);
void kiln_arm_write_branch(uint8_t *at, int size_bytes, int condition, int64_t distance);
void kiln_arm_write_padding(uint8_t *at, int size_bytes);
void kiln_arm_write_reference(uint8_t *at, int64_t distance);

#endif

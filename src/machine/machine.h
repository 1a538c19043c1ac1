// From SSA to machine code.
#ifndef KILN_MACHINE_MACHINE_H
#define KILN_MACHINE_MACHINE_H

#include "base/options.h"
#include "ssa/ssa.h"

typedef struct kiln_code_range_t {
  size_t offset, size_bytes;
  int64_t stack_bytes;  // at most, with the functions that it calls or hands to routines
} kiln_code_range_t;

// Code, then read-only data. It holds no absolute address, and runs at any multiple of 64.
typedef struct kiln_image_t {
  const uint8_t *bytes;
  size_t size_bytes;
  const kiln_code_range_t *functions;  // by number
} kiln_image_t;

// Every build can generate code for every target.
const kiln_target_t *kiln_target_for(kiln_isa_t isa);
// The image lives in the module's arena.
kiln_image_t kiln_assemble(const kiln_ssa_module_t *module);

#endif

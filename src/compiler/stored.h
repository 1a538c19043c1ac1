// Executables as bytes, for ahead-of-time compilation and JAX's persistent cache.
//
// Format version 1. Numbers are 64 bits wide and little-endian:
//   "KILNEXEC", the version, a checksum of all that follows, and four sections, each its size and
//   then its bytes: StableHLO bytecode, the caller's options, the compiler's identity, and code.
//
// Only a compiler of the same identity reads the code section, whose layout is that build's own
// affair. Any other compiles the StableHLO again, as all do if the section is empty. The checksum
// finds damage, not tampering: stored bytes hold machine code, and must be trusted like a library.
#ifndef KILN_COMPILER_STORED_H
#define KILN_COMPILER_STORED_H

#include "compiler/executable.h"

typedef struct kiln_stored_t {
  kiln_bytes_t bytecode, caller_options, identity, code;
} kiln_stored_t;

// For an executable that came from bytecode. The caller frees *out_data.
KILN_MUST_USE kiln_status_t kiln_executable_store(const kiln_executable_t *executable,
                                                  kiln_bytes_t caller_options, void **out_data,
                                                  size_t *out_size_bytes);

uint64_t kiln_stored_checksum(kiln_bytes_t bytes);
// Checks the version and the checksum. The sections borrow from `bytes`.
KILN_MUST_USE kiln_status_t kiln_stored_parse(kiln_bytes_t bytes, kiln_stored_t *out_stored);
// Whether loading will use the stored code.
bool kiln_stored_code_fits(const kiln_stored_t *stored, const kiln_options_t *options);
KILN_MUST_USE kiln_status_t kiln_stored_load(const kiln_stored_t *stored,
                                             const kiln_options_t *options,
                                             kiln_executable_t **out_executable);

#endif

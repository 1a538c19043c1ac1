// What the fuzz targets share. A target aborts when Kiln does anything but work or refuse.
#ifndef KILN_TESTS_FUZZ_H
#define KILN_TESTS_FUZZ_H

#include "compiler/executable.h"

// Each file in targets/ defines it. libFuzzer calls it, or replay.c does.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void kiln_fuzz_require(bool condition, const char *what);
// Frees the status, which must not report a bug, and returns whether it is a success.
bool kiln_fuzz_accept(kiln_status_t status);
// Calls `work` with an arena of its own, and accepts the outcome.
bool kiln_fuzz_with_arena(void (*work)(kiln_arena_t *, kiln_bytes_t), kiln_bytes_t input);

// With verification on, and a target that the size of the input chooses.
kiln_options_t kiln_fuzz_options(size_t input_bytes);
// Runs the executable if it is small, and releases it.
void kiln_fuzz_run_and_release(kiln_executable_t *executable, const kiln_options_t *options);

#endif

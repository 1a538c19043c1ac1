// What profilers need of an executable.
//
// Ordinary code never looks at a clock. For a recording, the program is compiled again into a twin,
// which has the same kernels, constants and buffers, and times its sections.
#ifndef KILN_COMPILER_PROFILED_H
#define KILN_COMPILER_PROFILED_H

#include "compiler/executable.h"
#include "compiler/generate.h"
#include "profile/recording.h"
#include "runtime/code.h"

// Does nothing if there is one already. `graph` is what the executable was compiled from, on whose
// arena this works, or null to read its bytecode. Any thread may call.
KILN_MUST_USE kiln_status_t kiln_make_twin(kiln_executable_t *executable,
                                           const kiln_graph_t *graph);
void kiln_drop_twin(kiln_executable_t *executable);

// During a recording, begins a record, and has the run use the twin if there is one. Otherwise
// null.
kiln_record_t *kiln_record_run(const kiln_executable_t *executable, kiln_context_t *context,
                               kiln_function_t *entry);

// The first tells perf of mapped code, if the options ask for it. The second frees the code.
KILN_MUST_USE kiln_status_t kiln_announce_code(const kiln_options_t *options,
                                               const kiln_generated_t *generated,
                                               const kiln_code_memory_t *code);
void kiln_retire_code(const kiln_options_t *options, kiln_code_memory_t *code);

#endif

// The subcommands of `kiln`. Each gets the arguments from its own name on, and prints its results.
// A failure is printed by the caller, and makes the exit status 1, or 2 for bad arguments.
#ifndef KILN_CLI_COMMANDS_H
#define KILN_CLI_COMMANDS_H

#include "base/status.h"

// Columns: name, summary.
// clang-format off
#define KILN_COMMANDS(X) \
  X(run, "run a program that jax.export saved, on .npy files") \
  X(bench, "time the loading, the compilation and the runs of such a program") \
  X(explain, "list the kernels of such a program, slowest first") \
  X(driver, "verify and time network primitives, from MIOpenDriver's lines") \
  X(gemm, "verify and time matrix products, beside other libraries") \
  X(collectives, "verify and time collectives, with the flags of nccl-tests") \
  X(tune, "search for the fastest kernels, and store them for all programs to use") \
  X(info, "show the CPU, the target, the threads and the optional libraries")
// clang-format on

#define X(name, summary) KILN_MUST_USE kiln_status_t kiln_command_##name(int argc, char **argv);
KILN_COMMANDS(X)
#undef X

#endif

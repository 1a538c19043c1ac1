// Custom calls for the commands that run saved programs, from the user's shared libraries.
#ifndef KILN_CLI_HANDLERS_H
#define KILN_CLI_HANDLERS_H

#include "base/arena.h"
#include "cli/flags.h"

#define KILN_HANDLERS_FLAG \
  { "handlers", .help = "XLA FFI handlers for custom calls, as NAME=LIBRARY:SYMBOL,..." }

// Registers those that the flag lists, if any. Failures go to `arena`.
void kiln_register_handlers(kiln_arena_t *arena, const kiln_flag_t *flag);

#endif

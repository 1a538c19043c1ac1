// Keeps deep work off the small stacks that some of the host's threads and coroutines have.
// Work that may not fit goes to one of Kiln's threads, while the caller waits.
#ifndef KILN_RUNTIME_STACK_H
#define KILN_RUNTIME_STACK_H

#include "base/arena.h"
#include "runtime/context.h"

// Both take the size of the deepest chain of generated frames. The first refuses one that even
// Kiln's own threads have no room for.
KILN_MUST_USE kiln_status_t kiln_check_frames(int64_t frame_bytes);
// Gives `entry` itself if any stack will do, or else a function that stands in for it on `context`.
kiln_function_t kiln_guard_entry(kiln_function_t entry, int64_t frame_bytes, bool has_custom_calls,
                                 kiln_context_t *context);

// kiln_arena_run, for work that recurses as deeply as a program may nest.
KILN_MUST_USE kiln_status_t kiln_arena_run_deep(kiln_arena_t *arena, void (*work)(void *),
                                                void *argument);

#endif

// A saved program's arguments, from the words of a command line. Failures go to `arena`.
#ifndef KILN_CLI_ARGUMENTS_H
#define KILN_CLI_ARGUMENTS_H

#include "model/saved.h"

typedef struct kiln_arguments_t {
  size_t count;
  kiln_type_t *types;  // for kiln_saved_graph
  const void **data;
} kiln_arguments_t;

// Each word names a .npy file.
kiln_arguments_t kiln_read_arguments(kiln_arena_t *arena, const kiln_saved_t *saved, size_t count,
                                     char *const *words);
// For measurements. A word may also be a shape, such as 32x784 or `scalar`, and there may be no
// words if no size is open. Such arguments get values from 0 to 1.
kiln_arguments_t kiln_read_or_invent_arguments(kiln_arena_t *arena, const kiln_saved_t *saved,
                                               size_t count, char *const *words);

// Room for an array, aligned as JAX aligns one.
void *kiln_allocate_array(kiln_arena_t *arena, int64_t size_bytes);

#endif

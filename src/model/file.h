// Reading the files that the user names. Contents live in `arena`. Failures go there, and name the
// file.
#ifndef KILN_MODEL_FILE_H
#define KILN_MODEL_FILE_H

#include "model/saved.h"

// A zero byte follows the contents, which are aligned to 16 bytes.
kiln_bytes_t kiln_read_file(kiln_arena_t *arena, const char *path);
// Calls work(argument), and starts the message of a failure with `path`.
void kiln_work_on_file(kiln_arena_t *arena, const char *path, void (*work)(void *), void *argument);

const kiln_saved_t *kiln_saved_load(kiln_arena_t *arena, const char *path);

#endif

#include "model/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/memory.h"

static _Noreturn void fail(kiln_arena_t *arena, const char *path, const char *reason) {
  kiln_arena_fail(arena, KILN_INVALID_ARGUMENT, "cannot read %s: %s", path, reason);
}

kiln_bytes_t kiln_read_file(kiln_arena_t *arena, const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0) fail(arena, path, strerror(errno));
  if (!S_ISREG(facts.st_mode)) fail(arena, path, "it is not a file");
  kiln_status_t status = kiln_memory_check_fits(facts.st_size);
  if (status) kiln_arena_unwind(arena, status);
  char *data = KILN_NEW(arena, char, (size_t)facts.st_size + 1);
  FILE *file = fopen(path, "rbe");
  if (!file) fail(arena, path, strerror(errno));
  size_t size_bytes = fread(data, 1, (size_t)facts.st_size, file);
  int error = ferror(file) ? errno : 0;
  fclose(file);
  if (error) fail(arena, path, strerror(error));
  return (kiln_bytes_t){size_bytes, data};
}

void kiln_work_on_file(kiln_arena_t *arena, const char *path, void (*work)(void *),
                       void *argument) {
  kiln_status_t status = kiln_arena_run(arena, work, argument);
  if (!status) return;
  kiln_status_t named =
      kiln_errorf(kiln_status_code(status), "%s: %s", path, kiln_status_message(status));
  kiln_status_free(status);
  kiln_arena_unwind(arena, named);
}

typedef struct loading_t {
  kiln_arena_t *arena;
  kiln_bytes_t bytes;
  const kiln_saved_t *saved;
} loading_t;

static void read_saved(void *argument) {
  loading_t *l = argument;
  l->saved = kiln_saved_read(l->arena, l->bytes);
}

const kiln_saved_t *kiln_saved_load(kiln_arena_t *arena, const char *path) {
  loading_t loading = {.arena = arena, .bytes = kiln_read_file(arena, path)};
  kiln_work_on_file(arena, path, read_saved, &loading);
  return loading.saved;
}

#include "cli/handlers.h"

#include <dlfcn.h>
#include <string.h>

#include "kiln/custom_call.h"

// The library stays loaded. A file in the current folder needs no "./".
static kiln_status_t add_handler(kiln_arena_t *arena, const char *name, const char *file,
                                 const char *symbol) {
  const char *path = strchr(file, '/') ? file : kiln_arena_format(arena, "./%s", file);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void *address = library ? dlsym(library, symbol) : NULL;
  if (!address) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "cannot load the handler of %s: %s", name, dlerror());
  }
  void (*handler)(void);
  memcpy(&handler, &address, sizeof handler);
  return kiln_register_ffi_handler(name, handler);
}

void kiln_register_handlers(kiln_arena_t *arena, const kiln_flag_t *flag) {
  char *rest = flag->value ? kiln_arena_format(arena, "%s", flag->value) : NULL;
  while (rest) {
    char *file = strsep(&rest, ","), *name = strsep(&file, "=");
    char *colon = file ? strrchr(file, ':') : NULL;
    if (!colon) kiln_arena_unwind(arena, kiln_flag_error(flag, "NAME=LIBRARY:SYMBOL"));
    *colon = 0;
    kiln_status_t status = add_handler(arena, name, file, colon + 1);
    if (status) kiln_arena_unwind(arena, status);
  }
}

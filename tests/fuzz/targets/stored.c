// Stored executables. They are loaded and stored again, but never run: their code is trusted.
#include "compiler/stored.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/identity.h"
#include "fuzz.h"
#include "routines/ffi/registry.h"

enum { CHECKSUM_AT = 16, BODY_AT = 24 };

static void do_nothing(void *result, void *const *operands) {
  (void)result;
  (void)operands;
}

static void check_loaded(const kiln_executable_t *executable) {
  const kiln_executable_info_t *info = kiln_executable_info(executable);
  kiln_fuzz_require(info->slab_bytes >= 0, "the slab has a size");
  for (size_t i = 0; i < info->result_count; i++) {
    int64_t shared = kiln_executable_result_parameter(executable, i);
    kiln_fuzz_require(shared >= -1 && shared < (int64_t)info->parameter_count,
                      "a result shares a parameter that exists");
  }
  void *data;
  size_t size;
  if (kiln_fuzz_accept(kiln_executable_store(executable, (kiln_bytes_t){0}, &data, &size))) {
    free(data);
  }
}

// The checksum and the identity are put right, or nothing would get past them.
static void load(kiln_arena_t *arena, kiln_bytes_t input) {
  char *data = KILN_COPY(arena, char, input.data, input.size);
  if (input.size >= BODY_AT) {
    uint64_t sum = kiln_stored_checksum((kiln_bytes_t){input.size - BODY_AT, data + BODY_AT});
    memcpy(data + CHECKSUM_AT, &sum, sizeof sum);
  }
  kiln_stored_t stored;
  if (!kiln_fuzz_accept(kiln_stored_parse((kiln_bytes_t){input.size, data}, &stored))) return;
  kiln_options_t options = kiln_fuzz_options(0);
  kiln_identity_t identity = kiln_identity(&options);
  stored.identity = (kiln_bytes_t){strlen(identity.text), identity.text};
  kiln_executable_t *executable;
  if (!kiln_fuzz_accept(kiln_stored_load(&stored, &options, &executable))) return;
  check_loaded(executable);
  kiln_executable_release(executable);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static bool has_target;
  if (!has_target) {
    has_target = kiln_fuzz_accept(kiln_ffi_register_target(
        (kiln_ffi_string_t){"fuzzed", 6}, &(kiln_ffi_target_t){.untyped = do_nothing}));
  }
  kiln_fuzz_with_arena(load, (kiln_bytes_t){size, data});
  return 0;
}

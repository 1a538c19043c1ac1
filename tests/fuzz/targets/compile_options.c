// XLA's CompileOptions, which JAX sends with each program.
#include "pjrt/compile_options.h"

#include "fuzz.h"

static void read_options(kiln_arena_t *arena, kiln_bytes_t input) {
  int64_t device_count;
  kiln_ints_t ids = kiln_pjrt_read_compile_options(arena, input, &device_count);
  kiln_fuzz_require(device_count >= 1 && (!ids.count || (int64_t)ids.count == device_count),
                    "each device has an id, or none has");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  kiln_fuzz_with_arena(read_options, (kiln_bytes_t){size, data});
  return 0;
}

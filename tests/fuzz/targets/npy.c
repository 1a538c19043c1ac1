// NumPy's files. What is read must read the same after Kiln has written it.
#include "cli/npy.h"

#include <string.h>

#include "fuzz.h"

static void read_twice(kiln_arena_t *arena, kiln_bytes_t input) {
  kiln_npy_t first = kiln_npy_read(arena, input);
  size_t size_bytes = (size_t)kiln_type_bytes(first.type);
  kiln_bytes_t header = kiln_npy_header(arena, first.type);
  kiln_text_t file = {.arena = arena};
  kiln_text_append(&file, header.data, header.size);
  kiln_text_append(&file, first.data, size_bytes);
  kiln_npy_t second = kiln_npy_read(arena, (kiln_bytes_t){file.size, file.data});
  kiln_fuzz_require(kiln_type_equal(first.type, second.type) &&
                        (!size_bytes || memcmp(first.data, second.data, size_bytes) == 0),
                    "an array survives being written");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  kiln_fuzz_with_arena(read_twice, (kiln_bytes_t){size, data});
  return 0;
}

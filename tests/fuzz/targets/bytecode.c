// StableHLO bytecode, through the reader, the partitioner and the whole compiler.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  kiln_options_t options = kiln_fuzz_options(size);
  kiln_executable_t *executable;
  if (kiln_fuzz_accept(kiln_compile_bytecode((kiln_bytes_t){size, data}, &options, &executable))) {
    kiln_fuzz_run_and_release(executable, &options);
  }
  return 0;
}

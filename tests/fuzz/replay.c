// Stands in for libFuzzer: gives a target each file that is named.
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fuzz.h"

int main(int count, char **paths) {
  kiln_fuzz_require(count > 1, "there are files to replay");
  for (int i = 1; i < count; i++) {
    fprintf(stderr, "%s\n", paths[i]);
    struct stat facts = {0};
    FILE *file = fopen(paths[i], "rb");
    kiln_fuzz_require(file && fstat(fileno(file), &facts) == 0, "the file opens");
    uint8_t *data = malloc(kiln_max(facts.st_size, 1));
    LLVMFuzzerTestOneInput(data, fread(data, 1, facts.st_size, file));
    free(data);
    fclose(file);
  }
  return 0;
}

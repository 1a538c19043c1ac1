// What jax.export saves, through the C API, with symbolic sizes that the size of the input chooses.
#include "kiln/model.h"

#include <stdlib.h>

#include "fuzz.h"

static void compile(const kiln_model_t *model, int64_t symbolic_size) {
  const kiln_model_info_t *info = kiln_model_info(model);
  kiln_shape_t *shapes = calloc(info->argument_count + 1, sizeof *shapes);
  int64_t(*dims)[KILN_MAX_RANK] = calloc(info->argument_count + 1, sizeof *dims);
  for (size_t i = 0; i < info->argument_count; i++) {
    shapes[i] = info->arguments[i].shape;
    kiln_fuzz_require(shapes[i].rank <= KILN_MAX_RANK, "the rank is within the limit");
    for (int d = 0; d < shapes[i].rank; d++) {
      dims[i][d] = shapes[i].dims[d] == KILN_SYMBOLIC ? symbolic_size : shapes[i].dims[d];
    }
    shapes[i].dims = dims[i];
  }
  kiln_compiled_t *compiled;
  kiln_fuzz_accept(kiln_model_compile(model, info->argument_count, shapes, &compiled));
  kiln_compiled_destroy(compiled);
  free(dims);
  free(shapes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int64_t sizes[] = {4, 1, 6, 0, 4, 33, 12, INT64_C(1) << 31};
  kiln_model_t *model;
  if (!kiln_fuzz_accept(kiln_model_create(data, size, &model))) return 0;
  compile(model, sizes[size / 4 % KILN_COUNTOF(sizes)]);
  kiln_model_destroy(model);
  return 0;
}

// The saved programs in programs/, which its serialize.py writes.
#ifndef KILN_TESTS_MODEL_PROGRAMS_H
#define KILN_TESTS_MODEL_PROGRAMS_H

#include <string.h>

#include "kiln/model.h"
#include "support/test.h"

static inline const char *program_path(kiln_arena_t *arena, const char *name) {
  return kiln_test_path(arena, kiln_arena_format(arena, "model/programs/%s.bin", name));
}

#define FLOATS(...) \
  ((kiln_shape_t){KILN_F32, KILN_COUNTOF(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}})

// The model is gone by the time that the result runs.
static inline kiln_status_t compile_program(kiln_arena_t *arena, const char *name, size_t count,
                                            const kiln_shape_t *shapes,
                                            kiln_compiled_t **out_compiled) {
  kiln_model_t *model;
  kiln_expect_ok(kiln_model_load(program_path(arena, name), &model));
  kiln_status_t status = kiln_model_compile(model, count, shapes, out_compiled);
  kiln_model_destroy(model);
  return status;
}

#endif

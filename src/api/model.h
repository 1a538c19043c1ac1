// The inside of a model, and what models and their compiled forms share.
#ifndef KILN_API_MODEL_H
#define KILN_API_MODEL_H

#include "kiln/model.h"
#include "model/saved.h"

struct kiln_model_t {
  kiln_arena_t arena;  // holds the rest, and the file's bytes
  const kiln_saved_t *saved;
  kiln_model_info_t info;
};

// Copies all that it needs into `arena`, on which it fails.
kiln_model_info_t kiln_describe_saved(kiln_arena_t *arena, const kiln_saved_t *saved);

#endif

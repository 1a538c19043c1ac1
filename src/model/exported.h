// The flatbuffer that `jax.export.Exported.serialize` writes around StableHLO bytecode.
#ifndef KILN_MODEL_EXPORTED_H
#define KILN_MODEL_EXPORTED_H

#include "model/saved.h"

// Arguments and results have no names yet. Fails on `arena`, also for what cannot run on one CPU.
kiln_saved_t kiln_exported_read(kiln_arena_t *arena, kiln_bytes_t bytes);

#endif

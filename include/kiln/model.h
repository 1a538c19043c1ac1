// Runs programs that JAX has saved, without Python. docs/serving.md is the manual.
//
// A model is a loaded file. Compiling it for the shapes of its arguments gives machine code, which
// runs on the caller's arrays. Neither object ever changes, so any number of threads may use one
// at once. Arguments and results are the leaves of JAX's trees, in the order of jax.tree.leaves.
#ifndef KILN_MODEL_H
#define KILN_MODEL_H

#include <stddef.h>
#include <stdint.h>

#include "kiln/dtype.h"
#include "kiln/status.h"

// A size that depends on the arguments.
enum { KILN_SYMBOLIC = -1 };

// The type of a dense, row-major array. A random key is its u32 words, in one more dimension.
typedef struct kiln_shape_t {
  kiln_dtype_t dtype;
  int32_t rank;
  const int64_t *dims;
} kiln_shape_t;

// Of an argument or a result.
typedef struct kiln_array_info_t {
  kiln_shape_t shape;
  int64_t size_bytes;  // KILN_SYMBOLIC if a dimension is
  const char *name;    // as JAX calls it, such as "params['w']"; empty if the file does not say
  const char *text;    // of the shape, such as "f32[batch,784]"
} kiln_array_info_t;

// It lives as long as the object that gave it. Later releases may add fields at the end.
typedef struct kiln_model_info_t {
  const char *name;
  size_t argument_count, result_count;
  const kiln_array_info_t *arguments, *results;
} kiln_model_info_t;

typedef struct kiln_model_t kiln_model_t;
typedef struct kiln_compiled_t kiln_compiled_t;

// Both take what jax.export's `serialize` wrote, or StableHLO bytecode. The second copies the
// bytes. *out_model is null on failure.
KILN_API kiln_status_t kiln_model_load(const char *path, kiln_model_t **out_model);
KILN_API kiln_status_t kiln_model_create(const void *bytes, size_t size_bytes,
                                         kiln_model_t **out_model);
// Accepts null. What was compiled from the model stays valid.
KILN_API void kiln_model_destroy(kiln_model_t *model);
// Null for null.
KILN_API const kiln_model_info_t *kiln_model_info(const kiln_model_t *model);

// Binds symbolic sizes to those of `arguments`, which may be null if the model has none.
// *out_compiled is null on failure.
KILN_API kiln_status_t kiln_model_compile(const kiln_model_t *model, size_t argument_count,
                                          const kiln_shape_t *arguments,
                                          kiln_compiled_t **out_compiled);
// Accepts null. No run may be in progress.
KILN_API void kiln_compiled_destroy(kiln_compiled_t *compiled);
// No size is symbolic here. Null for null.
KILN_API const kiln_model_info_t *kiln_compiled_info(const kiln_compiled_t *compiled);

// Takes a pointer for each argument and each result, aligned as an element is; that of an empty
// array may be null. Arguments are only read, and a result must overlap no other array. Working
// memory is kept from earlier runs, so that later ones allocate nothing.
KILN_API kiln_status_t kiln_compiled_run(const kiln_compiled_t *compiled,
                                         const void *const *arguments, void *const *results);

#endif

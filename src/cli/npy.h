// NumPy's .npy files, versions 1 to 3. Failures go to `arena`.
#ifndef KILN_CLI_NPY_H
#define KILN_CLI_NPY_H

#include "base/text.h"
#include "graph/graph.h"

typedef struct kiln_npy_t {
  kiln_type_t type;
  // NumPy does not know bf16 and the other narrow types, and saves only their width. The type is
  // then u8 or u16.
  bool is_opaque;
  const void *data;  // row-major, aligned, and in this machine's byte order
} kiln_npy_t;

// The result may borrow from `bytes`.
kiln_npy_t kiln_npy_read(kiln_arena_t *arena, kiln_bytes_t bytes);
// What comes before the row-major elements in a file.
kiln_bytes_t kiln_npy_header(kiln_arena_t *arena, kiln_type_t type);
// Whether a file holds elements of this type as opaque ones.
bool kiln_npy_is_opaque(kiln_dtype_t dtype);

#endif

// The programs that `kiln tune` takes.
#ifndef KILN_CLI_FILES_H
#define KILN_CLI_FILES_H

#include "model/file.h"

// A program that jax.export saved with fixed shapes, StableHLO bytecode, or a graph as KILN_DUMP
// writes it. Failures go to `arena`, and name the file.
kiln_graph_t *kiln_read_program(kiln_arena_t *arena, const char *path);

#endif

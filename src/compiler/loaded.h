// The inside of an executable, for the files of this folder.
#ifndef KILN_COMPILER_LOADED_H
#define KILN_COMPILER_LOADED_H

#include "compiler/call_sites.h"
#include "compiler/executable.h"
#include "compiler/generate.h"
#include "gpu/module.h"
#include "runtime/code.h"

struct kiln_executable_t {
  atomic_int references;
  kiln_arena_t arena;  // holds what `info` and `result_parameters` point to
  kiln_executable_info_t info;
  kiln_options_t options;
  const int64_t *result_parameters;
  kiln_code_memory_t code;
  size_t entry_offset;
  int64_t frame_bytes;            // of the deepest chain of generated functions
  kiln_gpu_module_t *gpu_module;  // in place of the code, for a GPU
  void *constants;
  kiln_bytes_t call_site_description;  // in the arena
  kiln_call_sites_t call_sites;
  double cycles;
  // How long the latest launch took, or before any, a guess. It only steers scheduling.
  _Atomic(int64_t) expected_ns;
  _Atomic(struct kiln_twin_t *) twin;  // set at most once; see compiler/profiled.h
};

// Machine code, with its custom calls as plain data.
typedef struct kiln_loadable_t {
  kiln_generated_t generated;
  kiln_bytes_t call_site_description;
  bool calls_host;
} kiln_loadable_t;

// Where the machine code for a graph comes from. Failures go to the graph's arena.
typedef kiln_loadable_t (*kiln_code_source_t)(const kiln_graph_t *graph,
                                              const kiln_options_t *options, const void *argument);

// Reads `bytecode`, and loads the code that `source` gives for it.
KILN_MUST_USE kiln_status_t kiln_executable_create(kiln_bytes_t bytecode,
                                                   const kiln_options_t *options,
                                                   kiln_code_source_t source, const void *argument,
                                                   kiln_executable_t **out_executable);

#endif

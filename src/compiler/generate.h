// The pipeline from a graph to machine code: passes, schedule, lowering and assembly.
#ifndef KILN_COMPILER_GENERATE_H
#define KILN_COMPILER_GENERATE_H

#include "gpu/program.h"
#include "machine/machine.h"
#include "schedule/sections.h"

// Bytes that belong at an offset from the context's `constants`.
typedef struct kiln_placed_constant_t {
  int64_t offset;
  kiln_bytes_t bytes;
} kiln_placed_constant_t;

// The entry function takes pointers to the parameters and then the results, dense and row-major,
// and one task. It needs no alignment beyond that of an element. Results overlap nothing, except
// that where result_parameters[i] is not -1, result i and that parameter must be the same memory.
// Other parameters are only read.
typedef struct kiln_generated_t {
  kiln_image_t image;
  const kiln_ssa_module_t *module;  // for the names of the functions
  uint32_t entry;
  kiln_gpu_program_t gpu_program;  // in place of the three above, for a GPU
  kiln_sections_t sections;        // only if it is profiled, on a CPU
  const int64_t *result_parameters;
  int64_t slab_bytes;  // aligned to 64, as the constants are
  int64_t constant_bytes;
  size_t constant_count;
  const kiln_placed_constant_t *constants;
  size_t call_site_count;
  const kiln_node_t *const *call_sites;  // custom calls, for loading to bind
  // Estimates for one run, with each loop's body counted once.
  double flops, transcendentals, bytes_accessed;
  // Rough time on one core; infinite if a loop's trip count is unknown or there are custom calls.
  double cycles;
} kiln_generated_t;

// The result lives in the graph's arena, to which failures go. With a dump folder in the options,
// it writes each stage there.
kiln_generated_t kiln_generate(const kiln_graph_t *graph, const kiln_options_t *options);

#endif

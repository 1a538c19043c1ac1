// What this process knows of its CPU and of the KILN_ environment variables, read once.
#ifndef KILN_BASE_OPTIONS_H
#define KILN_BASE_OPTIONS_H

#include "base/features.h"
#include "base/status.h"

typedef enum kiln_isa_t { KILN_ISA_AVX2, KILN_ISA_AVX512, KILN_ISA_NEON } kiln_isa_t;
enum { KILN_ISA_COUNT = KILN_ISA_NEON + 1 };

const char *kiln_isa_name(kiln_isa_t isa);
// Whether this CPU and its operating system can run the target's code.
bool kiln_isa_runs_here(kiln_isa_t isa);

typedef struct kiln_chooser_t kiln_chooser_t;

// What a GPU leaves to its maker's libraries: large problems, none, or all that they take.
typedef enum kiln_library_use_t { KILN_USE_LARGE, KILN_USE_OFF, KILN_USE_ALL } kiln_library_use_t;

typedef struct kiln_options_t {
  struct kiln_gpu_t *gpu;   // where programs run; null for the CPU
  kiln_isa_t isa;           // KILN_ISA, or the best that runs here
  int thread_count;         // KILN_NUM_THREADS, or what affinity and cgroup quotas allow
  unsigned features;        // of base/features.h
  bool keep_subnormals;     // KILN_SUBNORMALS=keep
  const char *dump_folder;  // KILN_DUMP, or null
  bool verify;              // check each IR after each stage; on in debug builds
  bool writes_perf_map;     // KILN_PERF_MAP=1
  bool is_timed;            // the code reports to the context's stopwatch
  int64_t l1_bytes, l2_bytes, l3_bytes;  // data caches: one core's, and all of the last level
  kiln_chooser_t *chooser;               // null but in a search; see tune/choose.h
  kiln_library_use_t gpu_libraries;      // KILN_GPU_LIBRARIES
  bool allows_tf32;                      // KILN_TF32=on
} kiln_options_t;

// Instructions that sum the products of narrow numbers: of signed bytes, of unsigned with signed
// ones (and of s16), and of bf16.
typedef enum kiln_dots_t { KILN_S8_DOTS, KILN_MIXED_DOTS, KILN_BF16_DOTS } kiln_dots_t;
bool kiln_has_dots(const kiln_options_t *options, kiln_dots_t dots);

// Fails on a CPU that Kiln has no target for, and on a variable with a bad value.
KILN_MUST_USE kiln_status_t kiln_options_from_environment(kiln_options_t *out_options);

#endif

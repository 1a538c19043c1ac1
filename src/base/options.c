#include "base/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

enum { MAX_THREADS = 1024 };

const char *kiln_isa_name(kiln_isa_t isa) {
  static const char *const names[KILN_ISA_COUNT] = {"avx2", "avx512", "neon"};
  return names[isa];
}

bool kiln_isa_runs_here(kiln_isa_t isa) {
#if defined(__x86_64__)
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
              __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
              kiln_cpu_features() & KILN_F16C;
  bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return (isa == KILN_ISA_AVX2 && avx2) || (isa == KILN_ISA_AVX512 && avx512);
#elif defined(__aarch64__)
  return isa == KILN_ISA_NEON;
#else
  (void)isa;
  return false;
#endif
}

bool kiln_has_dots(const kiln_options_t *options, kiln_dots_t dots) {
  static const unsigned needs[][KILN_ISA_COUNT] = {
      [KILN_S8_DOTS] = {[KILN_ISA_NEON] = KILN_NEON_DOT},
      [KILN_MIXED_DOTS] = {[KILN_ISA_AVX2] = KILN_AVX_VNNI, [KILN_ISA_AVX512] = KILN_AVX512_VNNI},
      [KILN_BF16_DOTS] = {[KILN_ISA_AVX512] = KILN_AVX512_BF16, [KILN_ISA_NEON] = KILN_NEON_BF16},
  };
  for (int isa = 0; isa < KILN_ISA_COUNT; isa++) {
    bool counts = isa == (int)options->isa || options->features & KILN_EMULATED_DOTS;
    if (counts && options->features & needs[dots][isa]) return true;
  }
  return false;
}

static kiln_status_t choose_isa(kiln_isa_t *out_isa) {
  static const kiln_isa_t best_first[] = {KILN_ISA_AVX512, KILN_ISA_AVX2, KILN_ISA_NEON};
  const char *wanted = kiln_system_variable("KILN_ISA");
  for (size_t i = 0; i < KILN_COUNTOF(best_first); i++) {
    kiln_isa_t isa = best_first[i];
    if (wanted ? strcmp(wanted, kiln_isa_name(isa)) != 0 : !kiln_isa_runs_here(isa)) continue;
    if (!kiln_isa_runs_here(isa)) {
      return kiln_errorf(KILN_FAILED_PRECONDITION, "KILN_ISA is %s, which this CPU lacks", wanted);
    }
    *out_isa = isa;
    return KILN_OK;
  }
  if (wanted) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "KILN_ISA is '%s'; expected avx2, avx512 or neon",
                       wanted);
  }
  return kiln_errorf(KILN_FAILED_PRECONDITION,
                     "Kiln cannot run on this CPU: it needs x86-64 with AVX2, FMA, F16C and BMI2 "
                     "(Haswell, Zen or later), or aarch64");
}

static kiln_status_t choose_threads(int *out_count) {
  const char *text = kiln_system_variable("KILN_NUM_THREADS");
  if (!text) {
    *out_count = (int)kiln_min(kiln_system_cores(), MAX_THREADS);
    return KILN_OK;
  }
  char *rest;
  long count = strtol(text, &rest, 10);
  if (*rest || count < 1 || count > MAX_THREADS) {
    return kiln_errorf(KILN_INVALID_ARGUMENT,
                       "KILN_NUM_THREADS is '%s'; expected a whole number from 1 to %d", text,
                       MAX_THREADS);
  }
  *out_count = (int)count;
  return KILN_OK;
}

// `words` end with null, and the first is the default.
static kiln_status_t choose_word(const char *name, const char *const *words, const char *expected,
                                 int *out_position) {
  const char *text = kiln_system_variable(name);
  for (*out_position = 0; words[*out_position]; ++*out_position) {
    if (!text || strcmp(text, words[*out_position]) == 0) return KILN_OK;
  }
  return kiln_errorf(KILN_INVALID_ARGUMENT, "%s is '%s'; expected %s", name, text, expected);
}

static kiln_status_t choose_modes(kiln_options_t *options) {
  int subnormals, libraries, tf32;
  KILN_TRY(choose_word("KILN_SUBNORMALS", (const char *[]){"flush", "keep", NULL}, "keep or flush",
                       &subnormals));
  KILN_TRY(choose_word("KILN_GPU_LIBRARIES", (const char *[]){"large", "off", "all", NULL},
                       "large, off or all", &libraries));
  KILN_TRY(choose_word("KILN_TF32", (const char *[]){"off", "on", NULL}, "on or off", &tf32));
  options->keep_subnormals = subnormals;
  options->gpu_libraries = (kiln_library_use_t)libraries;
  options->allows_tf32 = tf32;
  return KILN_OK;
}

// sysconf comes second: on AMD it adds up last levels that no one core can reach, and on Arm it
// knows nothing.
static int64_t cache_bytes(int level, int name, int64_t typical_kib) {
  int64_t size_bytes = kiln_system_cache_bytes(level);
  if (size_bytes <= 0) size_bytes = sysconf(name);
  return size_bytes > 0 ? size_bytes : typical_kib * 1024;
}

kiln_status_t kiln_options_from_environment(kiln_options_t *out_options) {
  const char *perf_map = kiln_system_variable("KILN_PERF_MAP");
  kiln_options_t options = {
      .features = kiln_cpu_features(),
      .dump_folder = kiln_system_variable("KILN_DUMP"),
      .writes_perf_map = perf_map && strcmp(perf_map, "0") != 0,
      .l1_bytes = cache_bytes(1, _SC_LEVEL1_DCACHE_SIZE, 32),
      .l2_bytes = cache_bytes(2, _SC_LEVEL2_CACHE_SIZE, 512),
      .l3_bytes = cache_bytes(3, _SC_LEVEL3_CACHE_SIZE, 8192),
  };
#ifndef NDEBUG
  options.verify = true;
#endif
  KILN_TRY(choose_modes(&options));
  KILN_TRY(choose_isa(&options.isa));
  KILN_TRY(choose_threads(&options.thread_count));
  *out_options = options;
  return KILN_OK;
}

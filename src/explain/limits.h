// The rates that this machine sustains when nothing else is in the way, for the target and the
// threads of some options. The pool must have those threads.
#ifndef KILN_EXPLAIN_LIMITS_H
#define KILN_EXPLAIN_LIMITS_H

#include "base/options.h"

enum { KILN_LEVEL_COUNT = 4 };

// A cache, or last of all the memory.
typedef struct kiln_level_t {
  const char *name;
  double capacity_bytes;    // for all the threads together
  double bytes_per_second;  // read
} kiln_level_t;

typedef struct kiln_limits_t {
  double f32_flops;  // per second; every target has half of it in f64
  kiln_level_t levels[KILN_LEVEL_COUNT];
  bool was_busy;  // other processes took much of the cores, so the rates are too low
} kiln_limits_t;

// The first finds only `f32_flops`. The second takes a few tenths of a second.
KILN_MUST_USE kiln_status_t kiln_measure_peak(const kiln_options_t *options, double *out_flops);
KILN_MUST_USE kiln_status_t kiln_measure_limits(const kiln_options_t *options,
                                                kiln_limits_t *out_limits);

#endif

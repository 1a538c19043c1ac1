// Divides a program into the sections that profilers name and time: a kernel, a product or a
// routine, or small steps that are not worth a look at the clock each. A loop of only small steps
// is one section, whose trips are counted instead.
#ifndef KILN_SCHEDULE_SECTIONS_H
#define KILN_SCHEDULE_SECTIONS_H

#include "base/options.h"
#include "kernel/program.h"

static inline bool kiln_is_profiled(const kiln_options_t *options) {
  return options->is_timed || options->writes_perf_map;
}

typedef struct kiln_section_t {
  size_t number;
  kiln_block_t steps;
  const kiln_step_t *chief;  // the costliest
  // An outer section is a loop or a case whose steps are in sections of their own.
  bool is_outer;
  const struct kiln_section_t *parent;  // the outer section around it, or null
  size_t first_function;                // lowering sets it; those before belong to other sections
} kiln_section_t;

// Of a loop or a case inside a section. The first is for the body, or there is one for each branch.
// Those of inner steps follow, up to `end`.
typedef struct kiln_counters_t {
  size_t first, end;
} kiln_counters_t;

typedef struct kiln_sections_t {
  const kiln_program_t *program;
  KILN_LIST(kiln_section_t *) list;  // by number: in the program's order, outer ones first
  size_t counter_count;
} kiln_sections_t;

// Sets `section` and `counters` in the steps. The result lives in the program's arena.
kiln_sections_t kiln_find_sections(const kiln_program_t *program);

#endif

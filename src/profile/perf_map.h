// Names generated functions for Linux's perf, which looks for them in /tmp/perf-PID.map.
#ifndef KILN_PROFILE_PERF_MAP_H
#define KILN_PROFILE_PERF_MAP_H

#include "machine/machine.h"
#include "profile/catalog.h"

typedef struct kiln_mapped_code_t {
  const uint8_t *base;
  const kiln_ssa_module_t *module;
  const kiln_code_range_t *functions;
  uint32_t entry;
  const kiln_sections_t *sections;
  const kiln_catalog_t *catalog;
} kiln_mapped_code_t;

// Appends, since other code generators in the process share the file. It cannot take names back.
KILN_MUST_USE kiln_status_t kiln_perf_map_add(const kiln_mapped_code_t *code);

#endif

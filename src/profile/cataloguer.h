// What the files that make a catalog share.
#ifndef KILN_PROFILE_CATALOGUER_H
#define KILN_PROFILE_CATALOGUER_H

#include "profile/catalog.h"

typedef struct kiln_cataloguer_t {
  kiln_catalog_t *catalog;
  kiln_arena_t *arena;    // the catalog's
  kiln_arena_t *scratch;  // cleared after each section
  const kiln_sections_t *sections;
  const kiln_options_t *options;
  // By the id of a buffer of the program: the first section that reads it, or null.
  const kiln_section_t **first_readers;
  double cold_reach_bytes;  // of the whole program
} kiln_cataloguer_t;

// Visits the steps of an inner section, those of its tasks too.
void kiln_section_visit(const kiln_section_t *section,
                        void (*visit)(void *state, kiln_step_t *step), void *state);
kiln_source_t kiln_source_of(kiln_arena_t *arena, const kiln_node_t *node);

// The size of the arguments, constants and results that a block uses.
double kiln_cold_reach(kiln_arena_t *scratch, const kiln_block_t *block);

// Sets the `inputs` of all listings, and `first_readers`.
void kiln_list_flow(kiln_cataloguer_t *c);
// Each fills in its part of one listing.
void kiln_list_names(const kiln_cataloguer_t *c, const kiln_section_t *section);
void kiln_list_effort(const kiln_cataloguer_t *c, const kiln_section_t *section);
void kiln_list_notes(const kiln_cataloguer_t *c, const kiln_section_t *section);

static inline kiln_listing_t *kiln_listing_of(const kiln_cataloguer_t *c,
                                              const kiln_section_t *section) {
  return &c->catalog->listings[section->number];
}

#endif

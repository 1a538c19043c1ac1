// What a user is told of a compiled program: a listing for each section (schedule/sections.h), with
// its name, source, work and inputs. It outlives the compilation, and never changes.
//
// All text is valid UTF-8 without control characters, whatever the program held.
#ifndef KILN_PROFILE_CATALOG_H
#define KILN_PROFILE_CATALOG_H

#include <stdatomic.h>

#include "schedule/sections.h"

// An op of the user's program.
typedef struct kiln_source_t {
  const char *path;  // as "jit(f)/layer/dot_general"
  const char *op;    // its last part
  const char *file;  // empty if unknown
  int line;
} kiln_source_t;

typedef struct kiln_effort_t {
  double flops;
  double f32_flops;   // those in f32 that would take as long at the machine's peak
  double bytes;       // read and written, each once, apart from what stays within a tile
  double cold_bytes;  // those of them in the program's arguments, constants and results
} kiln_effort_t;

static inline void kiln_effort_add(kiln_effort_t *total, kiln_effort_t part, double times) {
  total->flops += times * part.flops;
  total->f32_flops += times * part.f32_flops;
  total->bytes += times * part.bytes;
  total->cold_bytes += times * part.cold_bytes;
}

enum { KILN_NO_PARENT = -1 };

typedef struct kiln_listing_t {
  const char *name;  // its scope and its chief ops, as "layer/dot_general+tanh"
  const char *form;  // how it runs, and on what shape
  kiln_source_t source;
  KILN_LIST(kiln_source_t) ops;   // in the program's order; the first few dozen
  KILN_LIST(const char *) notes;  // why a copy or a slow form remained
  KILN_LIST(size_t) inputs;       // the earlier listings whose results it reads
  bool is_outer;
  int64_t parent;
  bool is_opaque;        // its time is another library's, or is spent waiting
  kiln_effort_t effort;  // of a call, without what its counters stand for
  size_t first_counter, counter_count;
  double footprint_bytes;  // the memory that a call touches, however often
  // The size of the arguments, constants and results that the innermost loop uses, or the program.
  double cold_reach_bytes;
} kiln_listing_t;

typedef struct kiln_catalog_t {
  atomic_int references;
  kiln_arena_t arena;
  const char *name;
  size_t count, counter_count;
  kiln_listing_t *listings;        // by section
  kiln_effort_t *counter_efforts;  // of one count
} kiln_catalog_t;

// The program and the sections are those that were lowered with `options`.
KILN_MUST_USE kiln_status_t kiln_catalog_create(const kiln_sections_t *sections,
                                                const kiln_options_t *options,
                                                kiln_catalog_t **out_catalog);
kiln_catalog_t *kiln_catalog_retain(kiln_catalog_t *catalog);
// Accepts null.
void kiln_catalog_release(kiln_catalog_t *catalog);

// The name, and the file without its folders, as "layer/tanh (model.py:12)".
const char *kiln_listing_title(kiln_arena_t *arena, const kiln_listing_t *listing);
// As "model.py:12", or empty.
const char *kiln_source_place(kiln_arena_t *arena, kiln_source_t source);
// A copy in which '?' stands for each control character, and each byte that is not UTF-8.
char *kiln_plain_text(kiln_arena_t *arena, const char *text);

#endif

#include <stdlib.h>

#include "profile/cataloguer.h"

typedef struct visitor_t {
  void (*visit)(void *state, kiln_step_t *step);
  void *state;
} visitor_t;

static void visit_with_tasks(void *state, kiln_step_t *step) {
  const visitor_t *visitor = state;
  if (step->body) kiln_block_visit(&step->body->block, visit_with_tasks, state);
  visitor->visit(visitor->state, step);
}

void kiln_section_visit(const kiln_section_t *section,
                        void (*visit)(void *state, kiln_step_t *step), void *state) {
  kiln_block_visit(&section->steps, visit_with_tasks, &(visitor_t){visit, state});
}

static void fill(void *argument) {
  kiln_cataloguer_t *c = argument;
  kiln_catalog_t *catalog = c->catalog;
  const kiln_program_t *program = c->sections->program;
  catalog->name = kiln_plain_text(c->arena, program->name ? program->name : "main");
  catalog->count = c->sections->list.count;
  catalog->counter_count = c->sections->counter_count;
  catalog->listings = KILN_NEW(c->arena, kiln_listing_t, catalog->count);
  catalog->counter_efforts = KILN_NEW(c->arena, kiln_effort_t, catalog->counter_count);
  c->scratch = kiln_arena_scratch(c->arena);
  c->cold_reach_bytes = kiln_cold_reach(c->scratch, &program->block);
  kiln_list_flow(c);
  for (size_t i = 0; i < catalog->count; i++) {
    const kiln_section_t *section = c->sections->list.items[i];
    catalog->listings[i].is_outer = section->is_outer;
    catalog->listings[i].parent =
        section->parent ? (int64_t)section->parent->number : KILN_NO_PARENT;
    kiln_list_names(c, section);
    kiln_list_effort(c, section);
    kiln_list_notes(c, section);
    kiln_arena_clear(c->scratch);
  }
}

kiln_status_t kiln_catalog_create(const kiln_sections_t *sections, const kiln_options_t *options,
                                  kiln_catalog_t **out_catalog) {
  kiln_catalog_t *catalog = *out_catalog = malloc(sizeof *catalog);
  if (!catalog) return kiln_out_of_memory();
  *catalog = (kiln_catalog_t){.references = 1};
  kiln_arena_init(&catalog->arena);
  kiln_cataloguer_t c = {catalog, &catalog->arena, .sections = sections, .options = options};
  kiln_status_t status = kiln_arena_run(&catalog->arena, fill, &c);
  if (status) {
    kiln_catalog_release(catalog);
    *out_catalog = NULL;
  }
  return status;
}

kiln_catalog_t *kiln_catalog_retain(kiln_catalog_t *catalog) {
  atomic_fetch_add(&catalog->references, 1);
  return catalog;
}

void kiln_catalog_release(kiln_catalog_t *catalog) {
  if (!catalog || atomic_fetch_sub(&catalog->references, 1) > 1) return;
  kiln_arena_deinit(&catalog->arena);
  free(catalog);
}

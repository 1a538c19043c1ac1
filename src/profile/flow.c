// Which sections read what others wrote. What goes round a loop to an earlier section is left out.
#include "profile/cataloguer.h"

// Of one buffer's storage. Several sections may each write a part, as for a concatenation.
typedef struct writers_t {
  KILN_LIST(size_t) sections;
  size_t last_reader;  // counting from 1
} writers_t;

typedef struct follower_t {
  kiln_cataloguer_t *c;
  writers_t *writers;   // by buffer id
  size_t *last_joined;  // by section: the latest that took it as an input, counting from 1
  const kiln_section_t *section;
  kiln_access_list_t accesses;
} follower_t;

static void follow_read(follower_t *f, writers_t *writers) {
  size_t own = f->section->number;
  if (writers->last_reader == own + 1) return;
  writers->last_reader = own + 1;
  kiln_listing_t *listing = kiln_listing_of(f->c, f->section);
  for (size_t i = 0; i < writers->sections.count; i++) {
    size_t writer = writers->sections.items[i];
    if (writer == own || f->last_joined[writer] == own + 1) continue;
    f->last_joined[writer] = own + 1;
    KILN_PUSH(f->c->arena, &listing->inputs, writer);
  }
}

static void follow_write(follower_t *f, writers_t *writers) {
  enum { MAX_WRITERS = 16 };
  size_t own = f->section->number, count = writers->sections.count;
  if (count && writers->sections.items[count - 1] == own) return;
  // A write that follows a read begins a new value.
  if (writers->last_reader || count == MAX_WRITERS) writers->sections.count = 0;
  writers->last_reader = 0;
  KILN_PUSH(f->c->scratch, &writers->sections, own);
}

static void follow(void *state, kiln_step_t *step) {
  follower_t *f = state;
  kiln_step_accesses(f->c->scratch, step, &f->accesses);
  for (size_t i = 0; i < f->accesses.count; i++) {
    const kiln_access_t *access = &f->accesses.items[i];
    writers_t *writers = &f->writers[access->buffer->storage->id];
    const kiln_section_t **reader = &f->c->first_readers[access->buffer->id];
    if (!access->is_write && !*reader) *reader = f->section;
    // An update keeps the rest of what was there.
    bool is_update = access->is_write && access->index && access->index->facts.is_dynamic;
    if (!access->is_write || is_update) follow_read(f, writers);
    if (access->is_write) follow_write(f, writers);
  }
}

void kiln_list_flow(kiln_cataloguer_t *c) {
  size_t count = c->sections->list.count, buffer_count = c->sections->program->buffers.count;
  c->first_readers = KILN_NEW(c->arena, const kiln_section_t *, buffer_count);
  follower_t f = {.c = c,
                  .writers = KILN_NEW(c->scratch, writers_t, buffer_count),
                  .last_joined = KILN_NEW(c->scratch, size_t, count)};
  for (size_t i = 0; i < count; i++) {
    f.section = c->sections->list.items[i];
    if (!f.section->is_outer) kiln_block_visit(&f.section->steps, follow, &f);
  }
}

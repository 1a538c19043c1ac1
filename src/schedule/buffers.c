// Buffer planning. The two ends of a copy share storage if they are never alive together, which is
// how updates, loops and results come to work in place. Then each temporary gets an offset.
//
// Invariants:
//   1. Buffers that are alive together share no bytes, except in a step that reads one only where,
//      or before, it writes the other.
//   2. Parameters that were not donated, and constants, are never written.
#include "schedule/lifetimes.h"
#include "schedule/schedule.h"
#include "schedule/slab.h"

typedef struct planner_t {
  kiln_program_t *program;
  kiln_arena_t *scratch;
  kiln_lifetimes_t lifetimes;  // a storage's spans cover all the buffers that share it
  kiln_access_list_t accesses;
} planner_t;

static kiln_buffer_t *storage_of(kiln_buffer_t *buffer) {
  while (buffer->storage != buffer) buffer = buffer->storage = buffer->storage->storage;
  return buffer;
}

static bool reads_in_time(const kiln_kernel_t *kernel, const kiln_access_t *read,
                          const kiln_access_t *write, bool is_read_first) {
  if (!read->index || !write->index) return false;
  if (read->stage != write->stage) {
    if (!write->stage) return true;  // a step's scalars come before its epilogue
    int64_t tiles = kernel->tile_count;
    return is_read_first && kiln_access_tile_limit(read) % tiles == 0 &&
           kiln_access_tile_limit(write) % tiles == 0;
  }
  // The same element, and no point but this one writes it.
  return kiln_dtype_bytes(read->dtype) == kiln_dtype_bytes(write->dtype) &&
         kiln_index_equal(read->index, write->index) && !write->index->facts.is_dynamic;
}

// Whether a step that is the last to read `old` may put `new` in the same memory.
static bool may_overwrite(planner_t *p, const kiln_step_t *step, const kiln_buffer_t *old,
                          const kiln_buffer_t *new) {
  if (!step || (step->kind != KILN_STEP_KERNEL && !step->epilogue)) return false;
  kiln_step_accesses(p->scratch, step, &p->accesses);
  const kiln_access_t *accesses = p->accesses.items;
  for (size_t w = 0; w < p->accesses.count; w++) {
    if (!accesses[w].is_write || storage_of(accesses[w].buffer) != new) continue;
    for (size_t r = 0; r < p->accesses.count; r++) {
      if (storage_of(accesses[r].buffer) != old) continue;
      if (!reads_in_time(&step->kernel, &accesses[r], &accesses[w], r < w)) return false;
    }
  }
  return true;
}

// Whether span `a` of `old` ends in the step in which span `b` of `new` begins, and may.
static bool hands_over(planner_t *p, const kiln_buffer_t *old, kiln_span_t a,
                       const kiln_buffer_t *new, kiln_span_t b) {
  return a.end == b.begin + 1 && b.begin % 2 == 0 && b.end > a.end &&
         may_overwrite(p, p->lifetimes.steps.items[b.begin / 2].step, old, new);
}

static bool interfere(planner_t *p, const kiln_buffer_t *x, const kiln_buffer_t *y) {
  const kiln_spans_t *xs = &p->lifetimes.spans[x->id], *ys = &p->lifetimes.spans[y->id];
  for (size_t i = 0, j = 0; i < xs->count && j < ys->count;) {
    kiln_span_t a = xs->items[i], b = ys->items[j];
    if (a.begin < b.end && b.begin < a.end && !hands_over(p, x, a, y, b) &&
        !hands_over(p, y, b, x, a)) {
      return true;
    }
    i += a.end < b.end;
    j += a.end >= b.end;
  }
  return false;
}

static bool may_share(const kiln_buffer_t *buffer) {
  return !buffer->is_read_only && !buffer->in_registers && !buffer->stays_in_slab &&
         buffer->home != KILN_IN_TILE && buffer->home != KILN_IN_TASK;
}

static void try_share(planner_t *p, const kiln_kernel_t *copy) {
  const kiln_store_t *store = copy->stages.items[0]->stores.items;
  kiln_buffer_t *x = storage_of(store->buffer), *y = storage_of(store->value->buffer);
  if (x == y || !may_share(x) || !may_share(y)) return;
  if ((x->home == KILN_IN_TABLE && y->home == KILN_IN_TABLE) || interfere(p, x, y)) return;
  kiln_buffer_t *kept = y->home == KILN_IN_TABLE ? y : x, *gone = kept == x ? y : x;
  kiln_spans_t *spans = &p->lifetimes.spans[kept->id];
  const kiln_spans_t *more = &p->lifetimes.spans[gone->id];
  for (size_t i = 0; i < more->count; i++) KILN_PUSH(p->scratch, spans, more->items[i]);
  kiln_spans_normalize(spans);
  gone->storage = kept;
}

// Copies in inner loops go first, since one that is shared can rule out another.
static void share_storage(planner_t *p) {
  int deepest = 0;
  for (size_t i = 0; i < p->lifetimes.steps.count; i++) {
    deepest = (int)kiln_max(deepest, p->lifetimes.steps.items[i].loop_depth);
  }
  for (int depth = deepest; depth >= 0; depth--) {
    for (size_t i = 0; i < p->lifetimes.steps.count; i++) {
      const kiln_timed_step_t *timed = &p->lifetimes.steps.items[i];
      if (timed->step && timed->step->kernel.is_copy && timed->loop_depth == depth) {
        try_share(p, &timed->step->kernel);
      }
    }
  }
}

static void drop_needless_steps(kiln_block_t *block) {
  size_t kept = 0;
  for (size_t i = 0; i < block->count; i++) {
    kiln_step_t *step = block->items[i];
    for (size_t j = 0; j < step->block_count; j++) drop_needless_steps(&step->blocks[j]);
    const kiln_store_t *copy =
        step->kernel.is_copy ? step->kernel.stages.items[0]->stores.items : NULL;
    bool is_needless = step->kind == KILN_STEP_FENCE ||
                       (copy && storage_of(copy->buffer) == storage_of(copy->value->buffer));
    if (!is_needless) block->items[kept++] = step;
  }
  block->count = kept;
}

void kiln_plan_buffers(kiln_program_t *program, kiln_arena_t *scratch) {
  planner_t p = {program, scratch, kiln_find_lifetimes(scratch, program), {0}};
  share_storage(&p);
  drop_needless_steps(&program->block);
  kiln_lay_out_buffers(program, &p.lifetimes, scratch);
  for (size_t i = 0; i < program->buffers.count; i++) {
    kiln_buffer_t *buffer = program->buffers.items[i];
    buffer->storage = storage_of(buffer);
    buffer->home = buffer->storage->home;
    buffer->place = buffer->storage->place;
  }
}

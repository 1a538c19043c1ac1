#include "schedule/sections.h"

// Reading the clock takes about 100 cycles.
enum { MIN_TIMED_CYCLES = 300, MAX_TRIVIAL_CYCLES = 100 };

static bool is_control(const kiln_step_t *step) {
  return step->kind == KILN_STEP_WHILE || step->kind == KILN_STEP_CASE;
}

static bool is_small(const kiln_step_t *step) {
  return step->kind == KILN_STEP_KERNEL && step->is_inline &&
         step->kernel.cycles < MIN_TIMED_CYCLES;
}

static bool is_outer(const kiln_step_t *step) {
  for (size_t i = 0; is_control(step) && i < step->block_count; i++) {
    for (size_t j = 0; j < step->blocks[i].count; j++) {
      const kiln_step_t *inner = step->blocks[i].items[j];
      if (is_control(inner) ? is_outer(inner) : !is_small(inner)) return true;
    }
  }
  return false;
}

static void add_counters(kiln_sections_t *s, const kiln_block_t *block) {
  for (size_t i = 0; i < block->count; i++) {
    kiln_step_t *step = block->items[i];
    kiln_counters_t counters = {.first = s->counter_count};
    if (is_control(step)) s->counter_count += step->kind == KILN_STEP_CASE ? step->block_count : 1;
    for (size_t j = 0; j < step->block_count; j++) add_counters(s, &step->blocks[j]);
    if (step->body) add_counters(s, &step->body->block);
    counters.end = s->counter_count;
    if (is_control(step)) {
      step->counters = KILN_COPY(s->program->pool.arena, kiln_counters_t, &counters, 1);
    }
  }
}

static kiln_section_t *add_section(kiln_sections_t *s, const kiln_section_t *parent,
                                   kiln_step_t **first, kiln_step_t **end,
                                   const kiln_step_t *chief) {
  kiln_section_t *section = KILN_NEW(s->program->pool.arena, kiln_section_t, 1);
  size_t count = (size_t)(end - first);
  *section = (kiln_section_t){
      s->list.count, {first, count, count}, chief, is_outer(chief), .parent = parent};
  KILN_PUSH(s->program->pool.arena, &s->list, section);
  if (!section->is_outer) add_counters(s, &section->steps);
  return (*first)->section = section;
}

typedef struct small_steps_t {
  kiln_step_t **end;
  const kiln_step_t *costliest;  // null if there are none
  bool are_trivial;
} small_steps_t;

static small_steps_t take_small_steps(kiln_step_t **first, kiln_step_t **end) {
  small_steps_t small = {.end = first};
  double cycles = 0;
  for (; small.end < end && is_small(*small.end); small.end++) {
    const kiln_step_t *step = *small.end;
    cycles += step->kernel.cycles;
    if (!small.costliest || step->kernel.cycles > small.costliest->kernel.cycles) {
      small.costliest = step;
    }
  }
  small.are_trivial = cycles <= MAX_TRIVIAL_CYCLES;
  return small;
}

// Trivial steps, such as a loop's counter, go with a neighbour. Inside an outer section, those that
// have none are left to its time.
static void divide(kiln_sections_t *s, const kiln_block_t *block, const kiln_section_t *parent) {
  if (!block->count) return;
  kiln_step_t **end = block->items + block->count;
  kiln_section_t *previous = NULL;
  for (kiln_step_t **first = block->items; first < end;) {
    small_steps_t small = take_small_steps(first, end);
    if (small.costliest && (!small.are_trivial || small.end == end || is_outer(*small.end))) {
      if (small.are_trivial && previous) {
        previous->steps.capacity = previous->steps.count += (size_t)(small.end - first);
      } else if (!small.are_trivial || !parent) {
        add_section(s, parent, first, small.end, small.costliest);
      }
      first = small.end;
    }
    if (small.end == end) return;
    const kiln_step_t *chief = *small.end;
    kiln_section_t *section = add_section(s, parent, first, small.end + 1, chief);
    for (size_t i = 0; section->is_outer && i < chief->block_count; i++) {
      divide(s, &chief->blocks[i], section);
    }
    previous = section->is_outer ? NULL : section;
    first = small.end + 1;
  }
}

kiln_sections_t kiln_find_sections(const kiln_program_t *program) {
  kiln_sections_t sections = {.program = program};
  divide(&sections, &program->block, NULL);
  return sections;
}

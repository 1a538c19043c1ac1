// Says why a copy or a slow general form remained, from the decisions that the steps show.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lower/sort_keys.h"
#include "machine/machine.h"
#include "profile/cataloguer.h"
#include "schedule/schedule.h"
#include "tune/nest.h"

enum {
  MAX_NOTES = 6,
  // Anything smaller is not worth the user's attention.
  MIN_POINTS = 256,
  MAX_DWARFING = 32,  // by the largest stage of its kernel
  MIN_LONE_CYCLES = 8 * KILN_MIN_THREADED_CYCLES,
};

typedef struct noter_t {
  const kiln_cataloguer_t *c;
  const kiln_section_t *section;
  int vector_bytes;
} noter_t;

static KILN_PRINTF(2, 3) void note(const noter_t *n, const char *format, ...) {
  kiln_listing_t *listing = kiln_listing_of(n->c, n->section);
  kiln_text_t text = {.arena = n->c->scratch};
  va_list arguments;
  va_start(arguments, format);
  kiln_text_vprintf(&text, format, arguments);
  va_end(arguments);
  for (size_t i = 0; i < listing->notes.count; i++) {
    if (strcmp(listing->notes.items[i], text.data) == 0) return;
  }
  if (listing->notes.count == MAX_NOTES) return;
  KILN_PUSH(n->c->arena, &listing->notes, kiln_plain_text(n->c->arena, text.data));
}

static const char *op_of(const noter_t *n, const kiln_node_t *node) {
  return kiln_source_of(n->c->scratch, node).op;
}

static bool has_op(const kiln_node_t *node, kiln_op_t op) { return node && node->op == op; }

static const char *copy_purpose(const noter_t *n, const kiln_node_t *user) {
  if (!user) return "a result needs memory of its own";
  if (user->op == KILN_OP_WHILE) return "the loop overwrites its carry";
  if (user->op == KILN_OP_CASE) return "all branches leave their result in one place";
  return kiln_arena_format(n->c->scratch, "%s overwrites its operand", op_of(n, user));
}

// These are the cases in which schedule/buffers.c cannot let the two ends share memory.
static void note_copy(const noter_t *n, const kiln_stage_t *stage) {
  const kiln_store_t *store = stage->stores.items;
  const kiln_buffer_t *from = store->value->buffer->storage, *to = store->buffer->storage;
  const char *purpose = copy_purpose(n, stage->origin);
  if (from->home == KILN_IN_CONSTANTS) {
    note(n, "copy: %s, and this value is a constant", purpose);
  } else if (from->home == KILN_IN_TABLE && from->is_read_only) {
    note(n, "copy: %s, and input array %" PRId64 " is not donated (see donate_argnums)", purpose,
         from->place);
  } else if (from->home == KILN_IN_TABLE && to->home == KILN_IN_TABLE) {
    note(n, "copy: %s, and this value lies in another result or donated array", purpose);
  } else {
    note(n, "copy: %s, and the old value is still needed after the new one is begun", purpose);
  }
}

// Whether it picks between the pieces of a pad or a concatenation.
static bool is_border_test(const kiln_expr_t *expr) {
  if (expr->kind == KILN_EXPR_WITHIN) return true;
  return expr->kind == KILN_EXPR_POINTWISE && expr->op == KILN_OP_AND &&
         is_border_test(expr->operands[0]) && is_border_test(expr->operands[1]);
}

static bool only_moves(const kiln_stage_t *stage) {
  const kiln_node_t *origin = stage->origin;
  if (!origin || origin->op == KILN_OP_GATHER) return false;
  bool has_load = false;
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *expr = stage->exprs.items[i];
    has_load |= expr->kind == KILN_EXPR_LOAD && expr->variables;
    if (expr->kind != KILN_EXPR_POINTWISE || !expr->variables) continue;
    if (!is_border_test(expr->op == KILN_OP_SELECT ? expr->operands[0] : expr)) return false;
  }
  return has_load && (kiln_op_is(origin->op, KILN_VIEW) || origin->op == KILN_OP_PAD ||
                      origin->op == KILN_OP_CONCATENATE || origin->op == KILN_OP_WHILE);
}

// A buffer that nothing reads shares the memory of what it was copied to.
static const char *reason_to_store(const noter_t *n, const kiln_buffer_t *buffer) {
  const kiln_section_t *reader = n->c->first_readers[buffer->id];
  if (!reader) {
    bool is_outermost = !n->section->parent && !n->section->chief->block_count;
    return is_outermost && buffer->storage->home == KILN_IN_TABLE
               ? "it is a result, or the start of one"
               : "a loop, a branch or an update takes it";
  }
  const kiln_step_t *next = reader->chief;
  if (next->kind == KILN_STEP_ROUTINE) {
    return kiln_arena_format(n->c->scratch, "%s takes only dense arrays",
                             next->body ? "attention" : op_of(n, next->node));
  }
  if (next->product) return "the matrix product cannot read it fast in place";
  if (reader->parent != n->section->parent || (next->block_count && reader != n->section)) {
    return "a loop or a branch reads it";
  }
  return "reading it in place would cost more";
}

static void note_move(const noter_t *n, const kiln_stage_t *stage) {
  const kiln_buffer_t *buffer = stage->stores.items[0].buffer;
  if (stage->origin->op == KILN_OP_WHILE) {
    note(n, "copy: weights are packed once, for the products in the loop");
  } else if (buffer->home != KILN_IN_TILE) {
    note(n, "copy: the %s is stored, since %s", kiln_op_info[stage->origin->op].name,
         reason_to_store(n, buffer));
  }
}

static bool has_ordered_loop(const kiln_stage_t *stage) {
  for (size_t i = 0; i < stage->loops.count; i++) {
    if (stage->loops.items[i].is_ordered) return true;
  }
  return false;
}

static void note_scalar_code(const noter_t *n, const kiln_stage_t *stage) {
  if (!has_ordered_loop(stage)) {
    note(n, "scalar code: its accesses are so scattered that vectors would be slower");
  } else if (has_op(stage->origin, KILN_OP_SCATTER)) {
    note(n, "scalar code: indices may repeat, so updates go one by one (see unique_indices)");
  } else if (has_op(stage->origin, KILN_OP_CUMULATIVE)) {
    note(n, "scalar code: each total waits for the one before, and there are too few rows");
  } else {
    note(n, "scalar code: the function of this reduction is not known to allow another order");
  }
}

static void note_access(const noter_t *n, const kiln_nest_t *nest, const kiln_index_t *index,
                        kiln_dtype_t dtype, const char *verb) {
  if (!(index->facts.variables & kiln_variable_bit(nest->vector_number))) return;
  int lanes = n->vector_bytes / (int)kiln_max(4, kiln_dtype_bytes(dtype));
  int64_t stride;
  if (!kiln_index_stride(index, nest->vector_number, &stride)) {
    note(n, "lane by lane: it %s at places that %s", verb,
         index->facts.is_dynamic ? "depend on the data" : "follow no single stride");
  } else if (llabs(stride) > 1 && !kiln_is_small_stride(stride, lanes)) {
    note(n, "lane by lane: it %s elements that lie %lld apart", verb, llabs(stride));
  }
}

static void note_lanes(const noter_t *n, const kiln_stage_t *stage, const kiln_nest_t *nest) {
  for (size_t i = 0; i < stage->exprs.count; i++) {
    const kiln_expr_t *load = stage->exprs.items[i];
    if (load->kind != KILN_EXPR_LOAD || kiln_is_transposed_load(nest, load)) continue;
    note_access(n, nest, load->index, load->dtype, "reads");
  }
  for (size_t i = 0; i < stage->stores.count; i++) {
    const kiln_store_t *store = &stage->stores.items[i];
    if (store->previous && kiln_is_transposed_load(nest, store->previous)) continue;
    note_access(n, nest, store->index, store->value->dtype, "writes");
  }
}

static double all_points(const kiln_stage_t *stage) {
  return (double)kiln_stage_points(stage, false) * (double)kiln_stage_points(stage, true);
}

static void note_stage(const noter_t *n, const kiln_kernel_t *kernel, const kiln_stage_t *stage) {
  // What tasks copy is a block in their cache.
  bool is_in_task = n->section->chief->body;
  if (kernel->is_copy && !is_in_task) note_copy(n, stage);
  if (!kernel->is_copy && !is_in_task && only_moves(stage)) note_move(n, stage);
  if (has_op(stage->origin, KILN_OP_DOT) && stage->carried.count &&
      kiln_stage_points(stage, false) > 1 && !is_in_task) {
    note(n, "general form: these matrices are too small or too narrow in type for register tiles");
  }
  int64_t extents[KILN_MAX_LOOPS];
  kiln_nest_t nest;
  kiln_stage_tile_extents(stage, kernel->tile_count, extents);
  kiln_choose_nest(stage, extents, n->vector_bytes, &nest);
  if (nest.vector_number >= 0) {
    note_lanes(n, stage, &nest);
  } else if (nest.loop_count) {
    note_scalar_code(n, stage);
  }
}

static void note_routine(const noter_t *n, const kiln_node_t *node) {
  if (node->op == KILN_OP_CUSTOM_CALL) {
    kiln_bytes_t target = kiln_node_bytes(node, KILN_ATTR_TARGET);
    note(n, "not Kiln's code: it calls the handler %.*s", (int)target.size,
         target.size ? (const char *)target.data : "");
  } else if (node->op == KILN_OP_SORT) {
    const kiln_ssa_module_t *module =
        kiln_ssa_module_create(n->c->scratch, kiln_target_for(n->c->options->isa));
    if (kiln_find_sort_keys(module, node->regions[0]).count) return;
    note(n, "general form: the comparison is not one of keys, so it is called for each pair");
  }
}

static void note_step(void *state, kiln_step_t *step) {
  const noter_t *n = state;
  const kiln_kernel_t *kernel = &step->kernel;
  if (step->kind == KILN_STEP_ROUTINE) note_routine(n, step->node);
  if (step->kind != KILN_STEP_KERNEL) return;
  double least = MIN_POINTS;
  for (size_t i = 0; i < kernel->stages.count; i++) {
    least = fmax(least, all_points(kernel->stages.items[i]) / MAX_DWARFING);
  }
  for (size_t i = 0; i < kernel->stages.count; i++) {
    if (all_points(kernel->stages.items[i]) >= least)
      note_stage(n, kernel, kernel->stages.items[i]);
  }
  if (step == n->section->chief && kernel->tile_count == 1 && kernel->cycles >= MIN_LONE_CYCLES &&
      n->c->options->thread_count > 1) {
    note(n, "one thread: its outer loop %s",
         has_ordered_loop(kernel->stages.items[0]) ? "must run in order" : "has no useful cut");
  }
}

// The passes write some ops as loops, which then bear those ops' names.
static void note_expansion(const noter_t *n, const kiln_step_t *loop) {
  const char *op = op_of(n, loop->node);
  if (strcmp(op, "while") == 0 || strcmp(op, "scan") == 0) return;
  note(n, "general form: %s has no single kernel for this case, and runs as a loop", op);
}

void kiln_list_notes(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  noter_t n = {c, section, kiln_target_for(c->options->isa)->vector_bytes};
  if (section->is_outer) return;
  for (const kiln_section_t *s = section; s; s = s->parent) {
    if (has_op(s->chief->node, KILN_OP_WHILE)) note_expansion(&n, s->chief);
  }
  kiln_section_visit(section, note_step, &n);
}

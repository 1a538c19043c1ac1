// Names a section after the user's ops, and says in what form it runs.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/elements.h"
#include "profile/cataloguer.h"
#include "tune/nest.h"

enum { MAX_LISTED_OPS = 40, MAX_NAMED_OPS = 5, MAX_PATH_BYTES = 1000, MAX_INLINED_CALLS = 32 };

static const char *after_last(const char *text, char separator) {
  const char *last = strrchr(text, separator);
  return last ? last + 1 : text;
}

static void put_path(kiln_text_t *text, const kiln_location_t *location, int depth) {
  if (!location || depth == MAX_INLINED_CALLS) return;
  put_path(text, location->call, depth + 1);
  if (!location->name) return;
  kiln_text_printf(text, "%s%.*s", text->size ? "/" : "", MAX_PATH_BYTES, location->name);
}

kiln_source_t kiln_source_of(kiln_arena_t *arena, const kiln_node_t *node) {
  const kiln_location_t *location = node ? node->location : NULL;
  kiln_text_t path = {.arena = arena};
  put_path(&path, location, 0);
  if (!location || !location->name) {
    kiln_text_printf(&path, "%s%s", path.size ? "/" : "",
                     node ? kiln_op_info[node->op].name : "copy");
  }
  const char *plain = kiln_plain_text(arena, kiln_text_string(&path));
  bool has_file = location && location->file;
  return (kiln_source_t){plain, after_last(plain, '/'),
                         has_file ? kiln_plain_text(arena, location->file) : "",
                         has_file ? location->line : 0};
}

static kiln_source_t copy_source(kiln_arena_t *arena, kiln_source_t source) {
  const char *path = kiln_arena_format(arena, "%s", source.path);
  return (kiln_source_t){path, path + (source.op - source.path),
                         kiln_arena_format(arena, "%s", source.file), source.line};
}

static double stage_weight(const kiln_stage_t *stage) {
  return (double)kiln_stage_points(stage, false) * (double)kiln_stage_points(stage, true) *
         (double)(kiln_stage_work(stage) + 1);
}

// The op that names a step; null for the copy of a result.
static const kiln_node_t *origin_of(const kiln_step_t *step) {
  if (step->node) return step->node;
  const kiln_stage_t *heaviest = step->kernel.stages.items[0];
  for (size_t i = 1; i < step->kernel.stages.count; i++) {
    const kiln_stage_t *stage = step->kernel.stages.items[i];
    if (stage_weight(stage) > stage_weight(heaviest)) heaviest = stage;
  }
  return heaviest->origin;
}

typedef struct collector_t {
  kiln_arena_t *arena;
  kiln_fused_ops_t nodes;
} collector_t;

static void add_node(collector_t *c, const kiln_node_t *node) {
  if (node && node->op != KILN_OP_CONSTANT) KILN_PUSH(c->arena, &c->nodes, node);
}

static void add_stage(collector_t *c, const kiln_stage_t *stage) {
  if (!stage || !stage->fused) return;
  add_node(c, stage->origin);
  for (size_t i = 0; i < stage->fused->count; i++) add_node(c, stage->fused->items[i]);
}

static void collect(void *state, kiln_step_t *step) {
  // The passes made these, and gave them the place of some op inside.
  bool is_made_up = step->body || step->kind == KILN_STEP_WHILE || step->kind == KILN_STEP_CASE;
  if (!is_made_up) add_node(state, step->node);
  for (size_t i = 0; i < step->kernel.stages.count; i++) {
    add_stage(state, step->kernel.stages.items[i]);
  }
  add_stage(state, step->sources[0]);
  add_stage(state, step->sources[1]);
  add_stage(state, step->epilogue);
}

static int compare_ids(const void *a, const void *b) {
  const kiln_node_t *const *x = a, *const *y = b;
  return ((*x)->id > (*y)->id) - ((*x)->id < (*y)->id);
}

static kiln_fused_ops_t find_nodes(kiln_arena_t *arena, const kiln_section_t *section,
                                   bool only_of_chief) {
  collector_t c = {.arena = arena};
  kiln_step_t *chief = (kiln_step_t *)section->chief;
  kiln_section_t part = {.steps = only_of_chief ? (kiln_block_t){&chief, 1, 1} : section->steps};
  if (!section->is_outer) kiln_section_visit(&part, collect, &c);
  if (c.nodes.count) qsort(c.nodes.items, c.nodes.count, sizeof *c.nodes.items, compare_ids);
  return c.nodes;
}

static bool is_listed(const kiln_listing_t *listing, kiln_source_t source) {
  for (size_t i = 0; i < listing->ops.count; i++) {
    kiln_source_t other = listing->ops.items[i];
    if (other.line == source.line && strcmp(other.path, source.path) == 0) return true;
  }
  return false;
}

static void list_ops(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  kiln_listing_t *listing = kiln_listing_of(c, section);
  kiln_fused_ops_t nodes = find_nodes(c->scratch, section, false);
  for (size_t i = 0; i < nodes.count && listing->ops.count < MAX_LISTED_OPS; i++) {
    if (i && nodes.items[i] == nodes.items[i - 1]) continue;
    kiln_source_t source = kiln_source_of(c->scratch, nodes.items[i]);
    if (!is_listed(listing, source)) {
      KILN_PUSH(c->arena, &listing->ops, copy_source(c->arena, source));
    }
  }
}

// Without the program's own name, and the parts that JAX adds to every loop.
static void put_scope(kiln_text_t *name, kiln_source_t source) {
  static const char *const noise[] = {"closed_call/", "body/"};
  for (const char *part = source.path, *end; part < source.op; part = end) {
    end = strchr(part, '/') + 1;
    bool is_noise = part == source.path && strncmp(part, "jit(", strlen("jit(")) == 0;
    for (size_t i = 0; i < KILN_COUNTOF(noise); i++) {
      is_noise |= strncmp(part, noise[i], strlen(noise[i])) == 0;
    }
    if (!is_noise) kiln_text_append(name, part, (size_t)(end - part));
  }
}

static bool only_indexes(const kiln_node_t *node) {
  return (kiln_op_is(node->op, KILN_VIEW) && node->op != KILN_OP_GATHER) ||
         node->op == KILN_OP_IOTA || node->op == KILN_OP_CONVERT;
}

// The origin is always among the ops of a name, however many come before it.
static void put_ops(kiln_text_t *name, kiln_fused_ops_t nodes, const kiln_node_t *origin) {
  const char *own = kiln_source_of(name->arena, origin).op, *named[MAX_NAMED_OPS];
  size_t count = 0;
  bool has_own = false, has_more = false;
  for (size_t i = 0; i < nodes.count && !(has_own && has_more); i++) {
    if (nodes.items[i] != origin && only_indexes(nodes.items[i])) continue;
    const char *op = kiln_source_of(name->arena, nodes.items[i]).op;
    size_t known = 0;
    while (known < count && strcmp(named[known], op) != 0) known++;
    if (known < count) continue;
    bool is_own = strcmp(op, own) == 0;
    has_own |= is_own;
    if (count + !has_own < MAX_NAMED_OPS) {
      named[count++] = op;
    } else {
      has_more = true;
    }
  }
  if (!has_own) named[count++] = own;
  for (size_t i = 0; i < count; i++) kiln_text_printf(name, "%s%s", i ? "+" : "", named[i]);
  if (has_more) kiln_text_printf(name, "+...");
}

// The kernels that pack weights before a loop have it as their origin.
static bool is_copy(const kiln_step_t *step) {
  const kiln_node_t *origin = origin_of(step);
  return step->kernel.is_copy || (!step->node && origin && origin->op == KILN_OP_WHILE);
}

static const char *choose_name(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  const kiln_step_t *chief = section->chief;
  const kiln_node_t *origin = origin_of(chief);
  kiln_source_t source = kiln_listing_of(c, section)->source;
  kiln_text_t name = {.arena = c->scratch};
  put_scope(&name, source);
  if (is_copy(chief) && origin) {
    kiln_text_printf(&name, "copy for %s", source.op);
  } else if (chief->node && kiln_op_is(chief->node->op, KILN_COLLECTIVE)) {
    // The partitioner's collectives bear the names of the ops that need them.
    kiln_text_printf(&name, "%s of %s", kiln_op_info[chief->node->op].name, source.op);
  } else if (chief->body) {
    kiln_text_printf(&name, "attention");
  } else if (chief->block_count) {
    kiln_text_printf(&name, "%s", source.op);
  } else {
    put_ops(&name, find_nodes(c->scratch, section, true), origin);
  }
  return kiln_arena_format(c->arena, "%s", kiln_text_string(&name));
}

static void put_type(kiln_text_t *text, kiln_type_t type) {
  kiln_text_printf(text, " %s[", kiln_dtype_name(type.dtype));
  for (size_t i = 0; i < type.dims.count; i++) {
    kiln_text_printf(text, "%s%" PRId64, i ? "," : "", type.dims.items[i]);
  }
  kiln_text_printf(text, "]");
}

static void put_product(kiln_text_t *text, const kiln_step_t *step) {
  const kiln_product_t *p = step->product;
  kiln_text_printf(text, "matrix product %s, ", kiln_dtype_name(p->dtype));
  if (kiln_gemm_batch_size(p) > 1)
    kiln_text_printf(text, "%" PRId64 " of ", kiln_gemm_batch_size(p));
  kiln_text_printf(text, "%" PRId64 " x %" PRId64 " x %" PRId64, p->m, p->n,
                   kiln_term_count(step->node));
}

static const char *describe_form(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  const kiln_step_t *chief = section->chief;
  const kiln_node_t *origin = origin_of(chief);
  kiln_text_t form = {.arena = c->scratch};
  if (chief->kind == KILN_STEP_WHILE) return section->is_outer ? "loop" : "loop of small ops";
  if (chief->kind == KILN_STEP_CASE) return section->is_outer ? "branch" : "branch of small ops";
  if (chief->kind == KILN_STEP_BATCH) return "loop, in slices of its batch";
  if (chief->body) return "products and softmax in blocks";
  if (is_copy(chief)) return "copy";
  if (chief->product) {
    put_product(&form, chief);
  } else {
    kiln_text_printf(&form, "%s", chief->node ? kiln_op_info[chief->node->op].name : "kernel");
    if (origin && origin->result_count) put_type(&form, origin->results->type);
  }
  return kiln_arena_format(c->arena, "%s", kiln_text_string(&form));
}

void kiln_list_names(const kiln_cataloguer_t *c, const kiln_section_t *section) {
  kiln_listing_t *listing = kiln_listing_of(c, section);
  listing->source = copy_source(c->arena, kiln_source_of(c->scratch, origin_of(section->chief)));
  list_ops(c, section);
  for (size_t i = listing->ops.count; !*listing->source.file && i-- > 0;) {
    listing->source.file = listing->ops.items[i].file;
    listing->source.line = listing->ops.items[i].line;
  }
  listing->name = choose_name(c, section);
  listing->form = describe_form(c, section);
}

const char *kiln_source_place(kiln_arena_t *arena, kiln_source_t source) {
  if (!*source.file) return "";
  return kiln_arena_format(arena, "%s:%d", after_last(source.file, '/'), source.line);
}

const char *kiln_listing_title(kiln_arena_t *arena, const kiln_listing_t *listing) {
  const char *place = kiln_source_place(arena, listing->source);
  return *place ? kiln_arena_format(arena, "%s (%s)", listing->name, place) : listing->name;
}

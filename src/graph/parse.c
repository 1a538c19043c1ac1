#include <string.h>

#include "base/table.h"
#include "graph/builder.h"
#include "graph/call_config.h"
#include "graph/defaults.h"
#include "graph/lexer.h"
#include "graph/text.h"
#include "graph/verify.h"

typedef struct binding_t {
  const char *name;
  kiln_value_t *value;
} binding_t;

typedef struct hidden_t {
  binding_t *binding;
  kiln_value_t *value;
} hidden_t;

typedef KILN_LIST(kiln_port_t) port_list_t;

typedef struct parser_t {
  kiln_arena_t *arena;
  kiln_lexer_t *lexer;
  kiln_builder_t b;
  kiln_table_t bindings;
  KILN_LIST(hidden_t) hidden;          // what names meant before, restored when a region ends
  KILN_LIST(kiln_node_t *) unlocated;  // located at their line of text until they are verified
  int depth;
} parser_t;

typedef struct statement_t {
  KILN_LIST(const char *) names;
  KILN_LIST(kiln_type_t) types;
  kiln_op_t op;
  kiln_value_list_t operands;
  kiln_attr_list_t attrs;
  KILN_LIST(kiln_region_t *) regions;
} statement_t;

static bool has_name(const void *binding, const void *name) {
  return strcmp(((const binding_t *)binding)->name, name) == 0;
}

static binding_t *find_binding(parser_t *p, const char *name) {
  uint64_t hash = kiln_hash_bytes(0, name, strlen(name));
  binding_t *binding = kiln_table_find(&p->bindings, hash, has_name, name);
  if (!binding) {
    binding = KILN_NEW(p->arena, binding_t, 1);
    binding->name = name;
    kiln_table_insert(p->arena, &p->bindings, hash, binding);
  }
  return binding;
}

static void define(parser_t *p, const char *name, kiln_value_t *value) {
  binding_t *binding = find_binding(p, name);
  KILN_PUSH(p->arena, &p->hidden, (hidden_t){binding, binding->value});
  binding->value = value;
}

static kiln_value_t *parse_use(parser_t *p) {
  const binding_t *binding = find_binding(p, kiln_lex_word(p->lexer));
  if (!binding->value) kiln_lex_fail(p->lexer, "unknown value %s", binding->name);
  return binding->value;
}

static kiln_type_t parse_type(parser_t *p) {
  kiln_dtype_t dtype = kiln_lex_dtype(p->lexer);
  return (kiln_type_t){dtype, kiln_lex_ints(p->lexer)};
}

static kiln_bytes_t parse_elements(parser_t *p, kiln_dtype_t dtype, char close) {
  kiln_text_t bytes = {.arena = p->arena};
  while (kiln_lex_more(p->lexer, bytes.size, close)) kiln_lex_element(p->lexer, dtype, &bytes);
  return (kiln_bytes_t){bytes.size, bytes.data};
}

static kiln_config_entry_t parse_config(parser_t *p, int depth) {
  if (depth > KILN_CONFIG_MAX_DEPTH + 1) kiln_lex_fail(p->lexer, "dictionaries nest too deeply");
  if (kiln_lex_peek(p->lexer) == '"') {
    return (kiln_config_entry_t){.kind = KILN_CONFIG_STRING, .value = kiln_lex_string(p->lexer)};
  }
  if (kiln_lex_accept(p->lexer, '{')) {
    KILN_LIST(kiln_config_entry_t) entries = {0};
    while (kiln_lex_more(p->lexer, entries.count, '}')) {
      kiln_bytes_t name = kiln_lex_string(p->lexer);
      kiln_lex_expect(p->lexer, ':');
      kiln_config_entry_t entry = parse_config(p, depth + 1);
      entry.name = name;
      KILN_PUSH(p->arena, &entries, entry);
    }
    kiln_bytes_t value = kiln_config_write_dictionary(p->arena, entries.count, entries.items);
    return (kiln_config_entry_t){.kind = KILN_CONFIG_DICTIONARY, .value = value};
  }
  kiln_dtype_t dtype = kiln_lex_dtype(p->lexer);
  if (kiln_lex_accept(p->lexer, '[')) {
    return (kiln_config_entry_t){KILN_CONFIG_ARRAY, dtype, .value = parse_elements(p, dtype, ']')};
  }
  kiln_text_t element = {.arena = p->arena};
  kiln_lex_element(p->lexer, dtype, &element);
  return (kiln_config_entry_t){KILN_CONFIG_SCALAR, dtype, .value = {element.size, element.data}};
}

static int64_t parse_word_or_int(parser_t *p, kiln_key_t key) {
  for (int64_t value = 0; kiln_attr_word(key, value); value++) {
    if (kiln_lex_accept_word(p->lexer, kiln_attr_word(key, value))) return value;
  }
  return kiln_lex_int(p->lexer);
}

static kiln_attr_t parse_attr(parser_t *p) {
  kiln_key_t key = 0;
  while (!kiln_lex_accept_word(p->lexer, kiln_key_info[key].name)) {
    if (++key == KILN_ATTR_COUNT) kiln_lex_fail(p->lexer, "expected an attribute");
  }
  kiln_lex_expect(p->lexer, '=');
  if (key == KILN_ATTR_CONFIG) {
    kiln_config_entry_t root = parse_config(p, 1);
    return kiln_attr_bytes(key, kiln_config_write(p->arena, root.kind, root.value));
  }
  if (kiln_key_info[key].holds_bytes) return kiln_attr_bytes(key, kiln_lex_string(p->lexer));
  if (kiln_lex_peek(p->lexer) == '[') return kiln_attr_ints(key, kiln_lex_ints(p->lexer));
  int64_t value = parse_word_or_int(p, key);
  return kiln_attr_ints(key, (kiln_ints_t){1, KILN_COPY(p->arena, int64_t, &value, 1)});
}

static kiln_port_t parse_port(parser_t *p) {
  kiln_port_t port = {.aliased_result = -1};
  if (!kiln_lex_accept(p->lexer, '{')) return port;
  for (size_t i = 0; kiln_lex_more(p->lexer, i, '}'); i++) {
    if (kiln_lex_accept_word(p->lexer, "donated")) {
      port.is_donated = true;
    } else if (kiln_lex_accept_word(p->lexer, "alias") && kiln_lex_accept(p->lexer, '=')) {
      port.aliased_result = kiln_lex_int(p->lexer);
    } else if (kiln_lex_accept_word(p->lexer, "memory") && kiln_lex_accept(p->lexer, '=')) {
      port.memory_kind = kiln_lex_string(p->lexer).data;
    } else {
      kiln_lex_fail(p->lexer, "expected donated, alias or memory");
    }
  }
  return port;
}

static kiln_op_t find_op(parser_t *p, const char *name) {
  for (int op = 0; op < KILN_OP_COUNT; op++) {
    if (strcmp(kiln_op_info[op].name, name) == 0) return op;
  }
  kiln_lex_fail(p->lexer, "unknown op %s", name);
}

// Reads up to the parenthesis after the op's name.
static void parse_head(parser_t *p, statement_t *s) {
  const char *word = kiln_lex_word(p->lexer);
  for (bool is_result = kiln_lex_peek(p->lexer) != '('; is_result; word = kiln_lex_word(p->lexer)) {
    KILN_PUSH(p->arena, &s->names, word);
    if (kiln_lex_accept(p->lexer, ':')) KILN_PUSH(p->arena, &s->types, parse_type(p));
    is_result = kiln_lex_more(p->lexer, 1, '=');
  }
  s->op = find_op(p, word);
  kiln_lex_expect(p->lexer, '(');
}

static void parse_arguments(parser_t *p, statement_t *s) {
  if (s->op == KILN_OP_CONSTANT && s->types.count) {
    kiln_bytes_t value = parse_elements(p, s->types.items[0].dtype, ')');
    KILN_PUSH(p->arena, &s->attrs, kiln_attr_bytes(KILN_ATTR_VALUE, value));
    return;
  }
  if (s->op == KILN_OP_CONSTANT) kiln_lex_fail(p->lexer, "a constant needs a type");
  while (kiln_lex_more(p->lexer, s->operands.count, ')')) {
    KILN_PUSH(p->arena, &s->operands, parse_use(p));
  }
  if (kiln_lex_accept(p->lexer, '{')) {
    while (kiln_lex_more(p->lexer, s->attrs.count, '}')) {
      KILN_PUSH(p->arena, &s->attrs, parse_attr(p));
    }
  }
  if (s->operands.count) {
    kiln_add_default_attrs(p->arena, s->op, kiln_value_rank(s->operands.items[0]), &s->attrs);
  }
}

static void infer_types(parser_t *p, statement_t *s) {
  if (s->op == KILN_OP_WHILE || s->op == KILN_OP_BARRIER) {
    for (size_t i = 0; i < s->operands.count; i++) {
      KILN_PUSH(p->arena, &s->types, s->operands.items[i]->type);
    }
  } else if (kiln_op_is(s->op, KILN_POINTWISE) && s->operands.count) {
    kiln_type_t type = s->operands.items[s->operands.count - 1]->type;
    type.dtype = kiln_pointwise_dtype(s->op, type.dtype);
    KILN_PUSH(p->arena, &s->types, type);
  }
}

static const char *parse_optional_string(parser_t *p) {
  kiln_bytes_t string = kiln_lex_string(p->lexer);
  kiln_lex_expect(p->lexer, ',');
  return string.size ? string.data : NULL;
}

static void parse_location(parser_t *p, kiln_node_t *node, int text_line) {
  kiln_location_t *location = KILN_NEW(p->arena, kiln_location_t, 1);
  node->location = location;
  if (!kiln_lex_accept(p->lexer, '@')) {
    *location = (kiln_location_t){.file = "text", .line = text_line};
    KILN_PUSH(p->arena, &p->unlocated, node);
    return;
  }
  kiln_lex_expect(p->lexer, '(');
  location->name = parse_optional_string(p);
  location->file = parse_optional_string(p);
  location->line = (int)kiln_lex_int(p->lexer);
  kiln_lex_expect(p->lexer, ')');
}

static kiln_region_t *parse_region(parser_t *p);

// After the opening parenthesis: a whole region, or an op's name that stands for one.
static kiln_region_t *parse_node_region(parser_t *p, const statement_t *s) {
  kiln_lexer_t start = *p->lexer;
  if (kiln_lex_peek(p->lexer) != ')' && s->operands.count) {
    const char *word = kiln_lex_word(p->lexer);
    if (kiln_lex_accept(p->lexer, ')')) {
      return kiln_build_combiner(&p->b, find_op(p, word), s->operands.items[0]->type.dtype);
    }
  }
  *p->lexer = start;
  return parse_region(p);
}

static void parse_node(parser_t *p) {
  int line = p->lexer->line;
  statement_t s = {0};
  parse_head(p, &s);
  parse_arguments(p, &s);
  if (!s.types.count) infer_types(p, &s);
  if (s.types.count != s.names.count) kiln_lex_fail(p->lexer, "each result needs a name and type");
  while (kiln_lex_accept(p->lexer, '(')) KILN_PUSH(p->arena, &s.regions, parse_node_region(p, &s));
  kiln_node_spec_t spec = {s.op,          s.operands.count, s.types.count, s.regions.count,
                           s.attrs.count, s.operands.items, s.types.items, s.regions.items,
                           s.attrs.items};
  kiln_node_t *node = kiln_build_raw(&p->b, &spec);
  parse_location(p, node, line);
  for (size_t i = 0; i < s.names.count; i++) define(p, s.names.items[i], &node->results[i]);
}

static void parse_parameters(parser_t *p, bool is_entry) {
  port_list_t ports = {0};
  for (size_t i = 0; kiln_lex_more(p->lexer, i, ')'); i++) {
    const char *name = kiln_lex_word(p->lexer);
    kiln_lex_expect(p->lexer, ':');
    define(p, name, kiln_add_parameter(&p->b, parse_type(p)));
    if (is_entry) KILN_PUSH(p->arena, &ports, parse_port(p));
  }
  if (is_entry) p->b.graph->parameter_ports = ports.items;
}

static kiln_region_t *parse_results(parser_t *p, bool is_entry) {
  kiln_value_list_t results = {0};
  port_list_t ports = {0};
  while (kiln_lex_more(p->lexer, results.count, '}')) {
    KILN_PUSH(p->arena, &results, parse_use(p));
    if (is_entry) KILN_PUSH(p->arena, &ports, parse_port(p));
  }
  if (is_entry) p->b.graph->result_ports = ports.items;
  return kiln_end_region(&p->b, results.count, results.items);
}

static kiln_region_t *parse_region(parser_t *p) {
  if (++p->depth > KILN_MAX_NESTING) kiln_lex_fail(p->lexer, KILN_TOO_DEEP, KILN_MAX_NESTING);
  size_t outer_names = p->hidden.count;
  bool is_entry = !p->b.graph->functions.count;
  kiln_begin_region(&p->b);
  parse_parameters(p, is_entry);
  kiln_lex_expect(p->lexer, '{');
  while (!kiln_lex_accept_word(p->lexer, "return")) parse_node(p);
  kiln_region_t *region = parse_results(p, is_entry);
  while (p->hidden.count > outer_names) {
    hidden_t hidden = p->hidden.items[--p->hidden.count];
    hidden.binding->value = hidden.value;
  }
  p->depth--;
  return region;
}

// The builder cannot know the effects of a callee that follows its caller. Returns whether the
// region turned out to have more.
static bool spread_effects(const kiln_graph_t *graph, kiln_region_t *region) {
  bool changed = false;
  for (size_t i = 0; i < region->nodes.count; i++) {
    kiln_node_t *node = region->nodes.items[i];
    for (size_t r = 0; r < node->region_count; r++) {
      changed |= spread_effects(graph, node->regions[r]);
    }
    if (!node->has_effects && kiln_node_finds_effects(graph, node)) {
      changed = node->has_effects = region->has_effects = true;
    }
  }
  return changed;
}

kiln_graph_t *kiln_graph_parse(kiln_arena_t *arena, const char *text, size_t size_bytes) {
  kiln_text_t source = {.arena = arena};
  kiln_text_append(&source, text, size_bytes);
  kiln_lexer_t lexer = {arena, source.data, 1};
  kiln_graph_t *graph = kiln_graph_create(arena, "main");
  parser_t p = {.arena = arena, .lexer = &lexer, .b = {.graph = graph}};
  do {
    if (!kiln_lex_accept_word(&lexer, "func")) kiln_lex_fail(&lexer, "expected func");
    if (kiln_lex_peek(&lexer) != '(') {
      const char *name = kiln_lex_string(&lexer).data;
      if (!graph->functions.count) graph->name = name;
    }
    kiln_lex_expect(&lexer, '(');
    parse_region(&p);
  } while (kiln_lex_peek(&lexer));

  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = graph->functions.count; i-- > 0;) {
      changed |= spread_effects(graph, graph->functions.items[i]);
    }
  }
  kiln_graph_verify(graph);
  for (size_t i = 0; i < p.unlocated.count; i++) p.unlocated.items[i]->location = NULL;
  return graph;
}

// How error messages name types, nodes and source lines.
#include <inttypes.h>

#include "graph/text.h"

void kiln_type_print(kiln_text_t *text, kiln_type_t type) {
  kiln_text_printf(text, "%s[", kiln_dtype_name(type.dtype));
  for (size_t i = 0; i < type.dims.count; i++) {
    kiln_text_printf(text, "%s%" PRId64, i ? "," : "", type.dims.items[i]);
  }
  kiln_text_printf(text, "]");
}

// A loop may carry thousands of values, which would bury the message.
enum { MAX_TYPES_SHOWN = 8 };

static void print_signature(kiln_text_t *text, const kiln_node_t *node) {
  kiln_text_printf(text, "%s(", kiln_op_info[node->op].name);
  for (size_t i = 0; i < node->operand_count && i < MAX_TYPES_SHOWN; i++) {
    if (i) kiln_text_printf(text, ", ");
    kiln_type_print(text, node->operands[i]->type);
  }
  kiln_text_printf(text, "%s)", node->operand_count > MAX_TYPES_SHOWN ? ", ..." : "");
  for (size_t i = 0; i < node->result_count && i < MAX_TYPES_SHOWN; i++) {
    kiln_text_printf(text, "%s", i ? ", " : " -> ");
    kiln_type_print(text, node->results[i].type);
  }
  kiln_text_printf(text, "%s: ", node->result_count > MAX_TYPES_SHOWN ? ", ..." : "");
}

void kiln_location_print(kiln_text_t *text, const kiln_location_t *location) {
  if (!location) return;
  if (location->name) kiln_text_printf(text, ", in %s", location->name);
  if (location->file) kiln_text_printf(text, ", at %s:%d", location->file, location->line);
}

void kiln_node_fail(kiln_arena_t *arena, const kiln_node_t *node, kiln_code_t code,
                    const char *format, ...) {
  kiln_text_t text = {.arena = arena};
  print_signature(&text, node);
  va_list arguments;
  va_start(arguments, format);
  kiln_text_vprintf(&text, format, arguments);
  va_end(arguments);
  kiln_location_print(&text, node->location);
  kiln_arena_fail(arena, code, "%s", kiln_text_string(&text));
}

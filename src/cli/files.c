#include "cli/files.h"

#include "graph/text.h"
#include "stablehlo/reader.h"

typedef struct reading_t {
  kiln_arena_t *arena;
  kiln_bytes_t bytes;
  kiln_graph_t *graph;
} reading_t;

// Plain bytecode is read as the plugin reads it, so it may be for several devices.
static void parse(void *argument) {
  reading_t *r = argument;
  if (kiln_is_bytecode(r->bytes)) {
    r->graph = kiln_stablehlo_read(r->arena, r->bytes);
  } else if (kiln_is_saved_program(r->bytes)) {
    r->graph = kiln_saved_graph(r->arena, kiln_saved_read(r->arena, r->bytes), 0, NULL);
  } else {
    r->graph = kiln_graph_parse(r->arena, r->bytes.data, r->bytes.size);
  }
}

kiln_graph_t *kiln_read_program(kiln_arena_t *arena, const char *path) {
  reading_t reading = {.arena = arena, .bytes = kiln_read_file(arena, path)};
  kiln_work_on_file(arena, path, parse, &reading);
  return reading.graph;
}

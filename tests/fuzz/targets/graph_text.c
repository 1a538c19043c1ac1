// Graph text: what parses must print as text that parses to the same, and then compile.
#include <string.h>

#include "fuzz.h"
#include "graph/text.h"

static kiln_bytes_t print(const kiln_graph_t *graph) {
  kiln_text_t text = {.arena = graph->arena};
  kiln_graph_print(&text, graph);
  return (kiln_bytes_t){text.size, text.data};
}

static void print_again(kiln_arena_t *arena, kiln_bytes_t first) {
  kiln_bytes_t second = print(kiln_graph_parse(arena, first.data, first.size));
  kiln_fuzz_require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0,
                    "a print parses to the same graph");
}

static void parse_and_compile(kiln_arena_t *arena, kiln_bytes_t input) {
  const kiln_graph_t *graph = kiln_graph_parse(arena, input.data, input.size);
  kiln_fuzz_require(kiln_fuzz_with_arena(print_again, print(graph)), "a print parses");
  kiln_options_t options = kiln_fuzz_options(input.size);
  kiln_executable_t *executable;
  if (kiln_fuzz_accept(kiln_compile_graph(graph, &options, &executable))) {
    kiln_fuzz_run_and_release(executable, &options);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  kiln_fuzz_with_arena(parse_and_compile, (kiln_bytes_t){size, data});
  return 0;
}

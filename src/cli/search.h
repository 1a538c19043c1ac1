// Tuning: times the candidates of every choice that a program's compilation makes.
#ifndef KILN_CLI_SEARCH_H
#define KILN_CLI_SEARCH_H

#include "base/options.h"
#include "graph/graph.h"

// Searches for about `seconds` in all, with a progress bar on a terminal, and prints a line for
// each problem. Winners serve this process at once, and go to the database one at a time, so an
// interrupted search keeps what it has found. If the database cannot take them, that is an error
// before the search if `must_store`, and otherwise a warning.
//
// The programs run on random arguments, so they should have no control flow. They are only read.
KILN_MUST_USE kiln_status_t kiln_search(const kiln_graph_t *const *programs, size_t count,
                                        const kiln_options_t *options, double seconds,
                                        bool must_store);

#endif

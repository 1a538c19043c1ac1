// What `kiln run` and `kiln bench` share: a saved program, made ready through the public API.
#ifndef KILN_CLI_SERVING_H
#define KILN_CLI_SERVING_H

#include "cli/arguments.h"
#include "cli/flags.h"
#include "kiln/model.h"

typedef struct kiln_serving_t kiln_serving_t;
struct kiln_serving_t {
  // Set by the command.
  const char *usage;
  kiln_flag_t *flags;
  size_t flag_count;
  bool invents_arguments;
  void (*work)(kiln_serving_t *serving);  // fails on the arena

  kiln_arena_t arena;
  char **words;  // the program's path, and then its arguments
  size_t word_count;
  kiln_model_t *model;
  kiln_compiled_t *compiled;
  kiln_arguments_t arguments;
  void **results;
  double load_seconds, compile_seconds;
};

// Reads the command line, and calls `work`.
KILN_MUST_USE kiln_status_t kiln_serve(kiln_serving_t *serving, int argc, char **argv);
// For `work`: loads and compiles the program, reads the arguments, and makes room for the results.
void kiln_serving_prepare(kiln_serving_t *serving);
// A kiln_work_t, which runs the program once.
KILN_MUST_USE kiln_status_t kiln_serving_run(void *serving);
// Fails on the arena, if `status` is a failure.
void kiln_serving_check(kiln_serving_t *serving, kiln_status_t status);

#endif

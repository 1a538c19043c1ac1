#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_RUN_BYTES = 1 << 20, MOST_RUN_FLOPS = 1 << 22 };

void kiln_fuzz_require(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "failed: %s\n", what);
  abort();
}

bool kiln_fuzz_accept(kiln_status_t status) {
  kiln_code_t code = kiln_status_code(status);
  kiln_fuzz_require(code != KILN_INTERNAL, kiln_status_message(status));
  kiln_status_free(status);
  return code == KILN_SUCCESS;
}

typedef struct attempt_t {
  kiln_arena_t arena;
  void (*work)(kiln_arena_t *, kiln_bytes_t);
  kiln_bytes_t input;
} attempt_t;

static void try_work(void *argument) {
  attempt_t *attempt = argument;
  attempt->work(&attempt->arena, attempt->input);
}

bool kiln_fuzz_with_arena(void (*work)(kiln_arena_t *, kiln_bytes_t), kiln_bytes_t input) {
  attempt_t attempt = {.work = work, .input = input};
  kiln_arena_init(&attempt.arena);
  kiln_status_t status = kiln_arena_run(&attempt.arena, try_work, &attempt);
  kiln_arena_deinit(&attempt.arena);
  return kiln_fuzz_accept(status);
}

kiln_options_t kiln_fuzz_options(size_t input_bytes) {
  kiln_options_t options;
  kiln_fuzz_require(!kiln_options_from_environment(&options), "the KILN_ variables are good");
  kiln_isa_t isa = (kiln_isa_t)(input_bytes % KILN_ISA_COUNT);
  if (isa != options.isa) options.features = 0;
  options.isa = isa;
  options.thread_count = 1;
  options.verify = true;
  return options;
}

static bool is_small(const kiln_executable_info_t *info) {
  return info->parameter_bytes + info->result_bytes + info->slab_bytes < MOST_RUN_BYTES &&
         info->flops + info->bytes_accessed < MOST_RUN_FLOPS;
}

// On zeros. It is cancelled from the start, which ends long loops.
static void run(const kiln_executable_t *executable) {
  static const atomic_int cancelled = 1;
  const kiln_executable_info_t *info = kiln_executable_info(executable);
  void **buffers = calloc(info->parameter_count + info->result_count + 1, sizeof *buffers);
  void **results = buffers + info->parameter_count;
  for (size_t i = 0; i < info->parameter_count; i++) {
    buffers[i] = calloc(1, info->parameters[i].size_bytes);
  }
  for (size_t i = 0; i < info->result_count; i++) {
    int64_t shared = kiln_executable_result_parameter(executable, i);
    results[i] = shared < 0 ? malloc(info->results[i].size_bytes) : buffers[shared];
  }
  kiln_fuzz_accept(
      kiln_executable_run(executable, buffers, &(kiln_run_options_t){.cancel = &cancelled}));
  for (size_t i = 0; i < info->result_count; i++) {
    if (kiln_executable_result_parameter(executable, i) < 0) free(results[i]);
  }
  for (size_t i = 0; i < info->parameter_count; i++) free(buffers[i]);
  free(buffers);
}

void kiln_fuzz_run_and_release(kiln_executable_t *executable, const kiln_options_t *options) {
  const kiln_executable_info_t *info = kiln_executable_info(executable);
  if (kiln_isa_runs_here(options->isa) && info->device_count == 1 && is_small(info)) {
    run(executable);
  }
  kiln_executable_release(executable);
}

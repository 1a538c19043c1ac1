// What `as_text` shows of a compiled program.
#include <string.h>

#include "passes/optimize.h"
#include "pjrt/client.h"
#include "pjrt/program.h"
#include "pjrt/values.h"
#include "stablehlo/outline.h"
#include "stablehlo/reader.h"

typedef struct outlining_t {
  const kiln_pjrt_program_t *program;
  kiln_text_t text;
} outlining_t;

static void outline(void *argument) {
  outlining_t *o = argument;
  const kiln_graph_t *whole = kiln_stablehlo_read(o->text.arena, o->program->info->bytecode);
  kiln_graph_t *part = kiln_partition(whole).graph;
  kiln_stablehlo_outline(&o->text, kiln_optimize(part, &o->program->client->options, NULL));
}

static kiln_status_t hand_out(kiln_bytes_t mlir, kiln_pjrt_code_t *code) {
  if (code->data && code->size < mlir.size) {
    return kiln_errorf(KILN_INVALID_ARGUMENT, "a program of %zu bytes does not fit in %zu",
                       mlir.size, code->size);
  }
  if (code->data) memcpy(code->data, mlir.data, mlir.size);
  code->size = mlir.size;
  code->format = kiln_pjrt_string("mlir");
  return KILN_OK;
}

// JAX reads only XLA's forms, so `as_text` gets the program as it came. Of a sharded one, users
// want to see the shards and the collectives, so it gets an outline of what each device runs.
kiln_status_t kiln_pjrt_program_code(kiln_pjrt_program_code_t *call) {
  const kiln_executable_info_t *info = call->program->info;
  if (info->device_count == 1) return hand_out(info->bytecode, call->out_code);
  kiln_arena_t arena;
  kiln_arena_init(&arena);
  outlining_t o = {call->program, {.arena = &arena}};
  kiln_status_t status = kiln_arena_run(&arena, outline, &o);
  if (!status) status = hand_out((kiln_bytes_t){o.text.size, o.text.data}, call->out_code);
  kiln_arena_deinit(&arena);
  return status;
}

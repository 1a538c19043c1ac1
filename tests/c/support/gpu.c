#include "support/gpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/executable.h"
#include "compiler/generate.h"
#include "graph/text.h"
#include "support/optimized.h"
#include "support/test.h"

enum { MARGIN_BYTES = 256, JUNK = 0xdb };

kiln_gpu_t *kiln_test_gpu(void) {
  const char *name = getenv("KILN_TEST_GPU");
#ifdef __SANITIZE_ADDRESS__
  if (!name) return NULL;  // drivers and their compilers leak
#endif
  const kiln_gpu_driver_t *driver;
  kiln_gpu_t *gpu = NULL;
  kiln_expect_ok(kiln_gpu_find_driver(name ? name : "opencl", &driver));
  kiln_status_t status = kiln_gpu_acquire(driver, 0, &gpu);
  if (name || kiln_status_code(status) != KILN_UNAVAILABLE) kiln_expect_ok(status);
  if (!gpu) kiln_status_free(status);
  return gpu;
}

bool kiln_test_has_gpu(void) {
  if (getenv("KILN_TEST_GPU")) return true;
  fflush(NULL);
  int status;
  pid_t child = fork();
  if (child == 0) _exit(!kiln_test_gpu());
  assert_int_equal(waitpid(child, &status, 0), child);
  return !WIFEXITED(status) || WEXITSTATUS(status) != 1;
}

static void check(kiln_arena_t *arena, kiln_status_t status) {
  if (status) kiln_arena_unwind(arena, status);
}

// The bytes, or junk, and then a margin of junk.
static char *padded(kiln_arena_t *arena, const void *data, int64_t size_bytes) {
  char *bytes = KILN_NEW(arena, char, (size_t)size_bytes + MARGIN_BYTES);
  memset(bytes, JUNK, (size_t)size_bytes + MARGIN_BYTES);
  return data ? memcpy(bytes, data, (size_t)size_bytes) : bytes;
}

void *const *kiln_test_run_on_gpu(kiln_arena_t *arena, const kiln_graph_t *graph,
                                  kiln_options_t options, const void *const *parameters) {
  kiln_gpu_t *gpu = options.gpu = kiln_test_gpu();
  kiln_executable_t *executable;
  check(arena, kiln_compile_graph(graph, &options, &executable));
  const kiln_executable_info_t *info = kiln_executable_info(executable);
  size_t first_result = info->parameter_count, count = first_result + info->result_count;
  void **memories = KILN_NEW(arena, void *, count), **after = KILN_NEW(arena, void *, count);
  char **before = KILN_NEW(arena, char *, count);
  int64_t *sizes = KILN_NEW(arena, int64_t, count);
  for (size_t i = 0; i < count; i++) {
    bool is_result = i >= first_result;
    sizes[i] =
        is_result ? info->results[i - first_result].size_bytes : info->parameters[i].size_bytes;
    before[i] = padded(arena, is_result ? NULL : parameters[i], sizes[i]);
    int64_t shared =
        is_result ? kiln_executable_result_parameter(executable, i - first_result) : -1;
    if (shared >= 0) {
      memories[i] = memories[shared];
      before[shared] = NULL;
      continue;
    }
    check(arena, kiln_gpu_allocate(gpu, sizes[i] + MARGIN_BYTES, &memories[i]));
    check(arena, kiln_gpu_write(gpu, before[i], sizes[i] + MARGIN_BYTES, memories[i], 0));
  }
  check(arena, kiln_executable_run(executable, memories, NULL));
  kiln_executable_release(executable);
  for (size_t i = 0; i < count; i++) {
    if (!before[i]) continue;
    char *bytes = after[i] = padded(arena, NULL, sizes[i]);
    check(arena, kiln_gpu_read(gpu, memories[i], 0, sizes[i] + MARGIN_BYTES, bytes));
    kiln_gpu_free(gpu, memories[i], sizes[i] + MARGIN_BYTES);
    int64_t start = i < first_result ? 0 : sizes[i];
    KILN_CHECK(arena, memcmp(bytes + start, before[i] + start,
                             (size_t)(sizes[i] + MARGIN_BYTES - start)) == 0);
  }
  return after + first_result;
}

static double number_at(kiln_dtype_t dtype, const char *element) {
  uint64_t bits = kiln_bits_load(dtype, element);
  return kiln_is_float(dtype) ? kiln_bits_to_double(dtype, bits)
                              : (double)kiln_bits_to_int(dtype, bits);
}

size_t kiln_test_count_commands(const kiln_gpu_program_t *program, kiln_gpu_command_kind_t kind) {
  size_t count = 0;
  for (size_t i = 0; i < program->commands.count; i++) {
    count += program->commands.items[i].kind == kind;
  }
  return count;
}

void kiln_test_compare_on_gpu(kiln_arena_t *arena, const kiln_graph_t *graph,
                              kiln_options_t options, double tolerance) {
  const void *const *inputs = kiln_test_small_inputs(arena, &(kiln_random_t){1}, graph);
  void *const *want = kiln_test_evaluate(arena, graph, inputs);
  void *const *got = kiln_test_run_on_gpu(arena, graph, options, inputs);
  const kiln_value_list_t *results = &kiln_graph_entry(graph)->results;
  for (size_t i = 0; i < results->count; i++) {
    kiln_dtype_t part = kiln_dtype_part(results->items[i]->type.dtype);
    for (int64_t at = 0; at < kiln_type_bytes(results->items[i]->type);
         at += kiln_dtype_bytes(part)) {
      double x = number_at(part, (char *)got[i] + at), y = number_at(part, (char *)want[i] + at);
      if (x == y || fabs(x - y) <= tolerance) continue;
      kiln_text_t text = {.arena = arena};
      kiln_graph_print(&text, graph);
      fail_msg("%s\ngives %g for %g at byte %d of result %zu", text.data, x, y, (int)at, i);
    }
  }
}

kiln_gpu_program_t kiln_test_gpu_program(const kiln_graph_t *graph, kiln_options_t options) {
  kiln_graph_t marked = *graph;
  marked.is_for_gpu = true;
  options.gpu = kiln_test_gpu();
  options.dump_folder = NULL;
  return kiln_generate(&marked, &options).gpu_program;
}

// Runs of a compiled model allocate nothing, and the rest survives a refused allocation.
#include "api/process.h"
#include "model/programs.h"
#include "runtime/pool.h"
#include "support/allocations.h"

// Of `run_count` runs after the first, on a matrix of that side.
static int count_allocations(kiln_arena_t *arena, int thread_count, int64_t side, int run_count) {
  kiln_options_t options;
  kiln_expect_ok(kiln_process_options(&options));
  kiln_pool_set_threads(thread_count);
  kiln_compiled_t *compiled;
  kiln_refuse_requests(0, 0);
  kiln_expect_ok(compile_program(arena, "routines", 1, &FLOATS(side, side), &compiled));
  assert_true(kiln_request_count() > 0);

  float *a = KILN_NEW(arena, float, (size_t)(side * side));
  for (int64_t i = 0; i < side; i++) a[i * side + (i + 1) % side] = 2;
  const kiln_model_info_t *info = kiln_compiled_info(compiled);
  void **results = KILN_NEW(arena, void *, info->result_count);
  for (size_t i = 0; i < info->result_count; i++) {
    results[i] = KILN_NEW(arena, char, (size_t)info->results[i].size_bytes);
  }
  kiln_expect_ok(kiln_compiled_run(compiled, (const void *[]){a}, results));
  kiln_refuse_requests(0, 0);
  for (int i = 0; i < run_count; i++) {
    kiln_expect_ok(kiln_compiled_run(compiled, (const void *[]){a}, results));
  }
  int count = (int)kiln_request_count();
  const float *square = results[0], *identity = results[3];
  for (int64_t i = 0; i < side * side; i++) {
    assert_true(square[i] == (i % side == (i / side + 2) % side ? 4 : 0));
    assert_true(identity[i] == (i % side == i / side));
  }
  kiln_compiled_destroy(compiled);
  return count;
}

KILN_TEST(later_runs_allocate_nothing) { assert_int_equal(count_allocations(arena, 1, 40, 20), 0); }

// Beyond 2 MiB, working memory comes from the process's cache rather than the thread's.
KILN_TEST(nor_do_large_ones) { assert_int_equal(count_allocations(arena, 1, 530, 1), 0); }

// A worker's buffers grow to the largest task that it has met, and it may meet one late.
KILN_TEST(workers_allocate_only_until_their_buffers_fit) {
  assert_in_range(count_allocations(arena, 2, 160, 50), 0, 10);
}

static kiln_status_t load_and_compile(const char *path) {
  kiln_model_t *model;
  kiln_compiled_t *compiled;
  KILN_TRY(kiln_model_load(path, &model));
  kiln_status_t status =
      kiln_model_compile(model, 2, (kiln_shape_t[]){FLOATS(3, 2), FLOATS(5, 3)}, &compiled);
  kiln_model_destroy(model);
  kiln_compiled_destroy(compiled);
  return status;
}

KILN_TEST(each_refused_allocation_is_an_error_and_leaks_nothing) {
  const char *path = program_path(arena, "affine");
  kiln_expect_ok(load_and_compile(path));
  kiln_refuse_requests(0, 0);
  kiln_expect_ok(load_and_compile(path));
  int64_t request_count = kiln_request_count();
  assert_true(request_count > 0);
  kiln_holdings_t before = kiln_holdings();
  for (int64_t i = 0; i < request_count; i++) {
    kiln_refuse_requests(i, i + 1);
    kiln_status_t status = load_and_compile(path);
    kiln_refuse_requests(0, 0);
    kiln_expect_error(status, KILN_RESOURCE_EXHAUSTED, "");
    assert_int_equal(kiln_holdings().blocks, before.blocks);
    assert_int_equal(kiln_holdings().mapped_bytes, before.mapped_bytes);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_refused_allocation_is_an_error_and_leaks_nothing),
      cmocka_unit_test(later_runs_allocate_nothing),
      cmocka_unit_test(nor_do_large_ones),
      cmocka_unit_test(workers_allocate_only_until_their_buffers_fit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

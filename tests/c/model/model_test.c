// The public API for saved programs. KILN_TEST_CORRUPTIONS sets how many damaged files it reads.
#include <pthread.h>

#include "kiln/custom_call.h"
#include "model/file.h"
#include "model/programs.h"

static const float weights[3][2] = {{1, 0}, {0, 1}, {2, -1}};

static kiln_compiled_t *compile_affine(kiln_arena_t *arena, int64_t batch) {
  kiln_compiled_t *compiled;
  const kiln_shape_t shapes[] = {FLOATS(3, 2), FLOATS(batch, 3)};
  kiln_expect_ok(compile_program(arena, "affine", 2, shapes, &compiled));
  return compiled;
}

// Whole numbers keep every sum exact. `x` has room for the argument, and `y` for the result.
static bool affine_is_right(const kiln_compiled_t *compiled, int seed, float *x, float *y) {
  int64_t batch = kiln_compiled_info(compiled)->arguments[1].shape.dims[0];
  float sums[2];
  for (int64_t i = 0; i < 3 * batch; i++) x[i] = (float)((seed + i) % 11);
  kiln_status_t status =
      kiln_compiled_run(compiled, (const void *[]){weights, x}, (void *[]){sums, y});
  bool is_right = !status;
  kiln_status_free(status);
  for (int j = 0; is_right && j < 2; j++) {
    for (int64_t i = 0; i < batch; i++) {
      float expected = (float)i;
      for (int k = 0; k < 3; k++) expected += x[3 * i + k] * weights[k][j];
      is_right &= y[2 * i + j] == expected;
      sums[j] -= expected;
    }
    is_right &= sums[j] == 0;
  }
  return is_right;
}

KILN_TEST(a_model_describes_its_arrays) {
  kiln_bytes_t bytes = kiln_read_file(arena, program_path(arena, "affine"));
  kiln_model_t *model;
  kiln_expect_ok(kiln_model_create(bytes.data, bytes.size, &model));
  memset((void *)bytes.data, 0, bytes.size);
  const kiln_model_info_t *info = kiln_model_info(model);
  assert_string_equal(info->name, "affine");
  assert_true(info->argument_count == 2 && info->result_count == 2);
  assert_string_equal(info->arguments[0].name, "w");
  assert_int_equal(info->arguments[0].size_bytes, sizeof weights);
  assert_string_equal(info->arguments[1].text, "f32[batch,3]");
  assert_true(info->arguments[1].shape.dims[0] == KILN_SYMBOLIC);
  assert_true(info->results[1].size_bytes == KILN_SYMBOLIC);

  kiln_compiled_t *compiled;
  kiln_expect_ok(
      kiln_model_compile(model, 2, (kiln_shape_t[]){FLOATS(3, 2), FLOATS(5, 3)}, &compiled));
  kiln_model_destroy(model);
  const kiln_array_info_t *y = &kiln_compiled_info(compiled)->results[1];
  assert_string_equal(y->name, "result['y']");
  assert_string_equal(y->text, "f32[5,2]");
  assert_true(y->shape.dtype == KILN_F32 && y->shape.rank == 2 && y->size_bytes == 40);
  kiln_compiled_destroy(compiled);
}

KILN_TEST(runs_stay_inside_the_callers_arrays) {
  for (int64_t batch = 1; batch < 2000; batch = 3 * batch + 1) {
    kiln_compiled_t *compiled = compile_affine(arena, batch);
    assert_true(affine_is_right(compiled, 0, kiln_test_guarded((size_t)batch * 3 * sizeof(float)),
                                kiln_test_guarded((size_t)batch * 2 * sizeof(float))));
    kiln_compiled_destroy(compiled);
  }
}

enum { THREAD_COUNT = 4, SHARED_BATCH = 500 };

typedef struct client_t {
  const kiln_model_t *model;
  const kiln_compiled_t *shared;
  int number;
  bool is_right;
} client_t;

static void *serve(void *argument) {
  client_t *client = argument;
  float x[3 * SHARED_BATCH], y[2 * SHARED_BATCH];
  kiln_compiled_t *own;
  const kiln_shape_t shapes[] = {FLOATS(3, 2), FLOATS(client->number + 1, 3)};
  kiln_status_free(kiln_model_compile(client->model, 2, shapes, &own));
  client->is_right = own && affine_is_right(own, 0, x, y);
  kiln_compiled_destroy(own);
  for (int i = 0; i < 200; i++) {
    client->is_right &= affine_is_right(client->shared, client->number + i, x, y);
  }
  return NULL;
}

KILN_TEST(threads_share_models_and_compiled_ones) {
  kiln_model_t *model;
  kiln_expect_ok(kiln_model_load(program_path(arena, "affine"), &model));
  kiln_compiled_t *shared = compile_affine(arena, SHARED_BATCH);
  pthread_t threads[THREAD_COUNT];
  client_t clients[THREAD_COUNT];
  for (int i = 0; i < THREAD_COUNT; i++) {
    clients[i] = (client_t){model, shared, .number = i};
    assert_int_equal(pthread_create(&threads[i], NULL, serve, &clients[i]), 0);
  }
  for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREAD_COUNT; i++) assert_true(clients[i].is_right);
  kiln_compiled_destroy(shared);
  kiln_model_destroy(model);
}

static void expect_refusal(kiln_arena_t *arena, kiln_shape_t x, const char *words) {
  kiln_compiled_t *compiled;
  kiln_status_t status =
      compile_program(arena, "affine", 2, (kiln_shape_t[]){FLOATS(3, 2), x}, &compiled);
  kiln_expect_error(status, KILN_INVALID_ARGUMENT, words);
  assert_null(compiled);
}

KILN_TEST(bad_shapes_are_named) {
  expect_refusal(arena, FLOATS(4, 2), "argument 1 (x) should be f32[batch,3], but it is f32[4,2]");
  expect_refusal(arena, FLOATS(3), "but it is f32[3]");
  expect_refusal(arena, FLOATS(KILN_SYMBOLIC, 3), "which has a negative dimension");
  expect_refusal(arena, FLOATS(INT64_MAX, 3), "which is too large");
  expect_refusal(arena, FLOATS(0, 3), "Expected value >= 1 for dimension variable 'batch'");
  expect_refusal(arena, (kiln_shape_t){KILN_F32, -1, NULL}, "argument 1 has a rank out of range");
  expect_refusal(arena, (kiln_shape_t){KILN_F32, 2, NULL}, "argument 1 has null for its dims");
  expect_refusal(arena, (kiln_shape_t){KILN_TOKEN, 0, NULL}, "argument 1 has no element type");
  kiln_compiled_t *compiled;
  kiln_expect_error(compile_program(arena, "affine", 1, &FLOATS(3, 2), &compiled),
                    KILN_INVALID_ARGUMENT, "takes 2 arguments, but got 1");
  kiln_expect_error(compile_program(arena, "affine", 0, NULL, &compiled), KILN_INVALID_ARGUMENT,
                    "the arguments' shapes are needed");
}

KILN_TEST(null_pointers_are_errors) {
  const kiln_code_t bad = KILN_INVALID_ARGUMENT;
  kiln_model_t *model;
  kiln_compiled_t *compiled;
  kiln_expect_error(kiln_model_load(NULL, &model), bad, "is null");
  kiln_expect_error(kiln_model_create("", 0, NULL), bad, "out_model is null");
  kiln_expect_error(kiln_model_create("", 0, &model), bad, "neither a program");
  kiln_expect_error(kiln_model_compile(NULL, 0, NULL, &compiled), bad, "the model is null");
  kiln_expect_error(kiln_compiled_run(NULL, NULL, NULL), bad, "is null");
  kiln_expect_error(kiln_register_custom_call("a", NULL, NULL), bad, "a name and a function");
  assert_true(!kiln_model_info(NULL) && !kiln_compiled_info(NULL));
  compiled = compile_affine(arena, 1);
  float sums[2];
  const void *arguments[] = {weights, weights};
  kiln_expect_error(kiln_compiled_run(compiled, NULL, NULL), bad, "argument 0 is null");
  kiln_expect_error(kiln_compiled_run(compiled, arguments, (void *[]){sums, NULL}), bad,
                    "result 1 is null");
  kiln_compiled_destroy(compiled);
}

// The attributes are factor, label and offsets.
static const char *scale(const kiln_call_t *call) {
  const kiln_call_attribute_t *a = call->attributes;
  if (call->operand_count != 1 || call->result_count != 1 || call->attribute_count != 3 ||
      strcmp(a[0].name, "factor") != 0 || a[0].dtype != KILN_F32 || strcmp(a[1].data, "abc") != 0 ||
      a[2].dtype != KILN_S32 || a[2].count != 2 || call->results->shape.dtype != KILN_F32) {
    return "the call is not as expected";
  }
  const float *x = call->operands->data;
  for (int64_t i = 0; i < call->operands->shape.dims[0]; i++) {
    if (x[i] < 0) return call->user_data;
    ((float *)call->results->data)[i] =
        x[i] * *(const float *)a[0].data + (float)((const int32_t *)a[2].data)[i % 2];
  }
  return NULL;
}

KILN_TEST(a_custom_call_is_refused_by_name_until_it_is_registered) {
  kiln_compiled_t *compiled;
  kiln_expect_error(compile_program(arena, "custom", 1, &FLOATS(3), &compiled), KILN_NOT_FOUND,
                    "No FFI handler registered for scale");
  static char complaint[] = "x is negative";
  kiln_expect_ok(kiln_register_custom_call("scale", scale, complaint));
  kiln_expect_ok(compile_program(arena, "custom", 1, &FLOATS(3), &compiled));
  float x[] = {1, 2, 3}, y[3];
  kiln_expect_ok(kiln_compiled_run(compiled, (const void *[]){x}, (void *[]){y}));
  assert_true(y[0] == 14 && y[1] == 27 && y[2] == 20);
  x[1] = -1;
  kiln_expect_error(kiln_compiled_run(compiled, (const void *[]){x}, (void *[]){y}), KILN_UNKNOWN,
                    "the custom call scale failed: x is negative");
  kiln_compiled_destroy(compiled);
}

typedef struct attempt_t {
  kiln_arena_t arena;
  kiln_bytes_t bytes;
} attempt_t;

static void make_graph(void *argument) {
  attempt_t *a = argument;
  const kiln_saved_t *saved = kiln_saved_read(&a->arena, a->bytes);
  kiln_type_t *types = KILN_NEW(&a->arena, kiln_type_t, saved->arguments.count);
  for (size_t i = 0; i < saved->arguments.count; i++) {
    types[i] = saved->arguments.items[i].type;
    int64_t *dims = KILN_COPY(&a->arena, int64_t, types[i].dims.items, types[i].dims.count);
    for (size_t d = 0; d < types[i].dims.count; d++) dims[d] = dims[d] < 0 ? 40 : dims[d];
    types[i].dims.items = dims;
  }
  kiln_saved_graph(&a->arena, saved, saved->arguments.count, types);
}

static kiln_code_t try_graph(kiln_bytes_t bytes) {
  attempt_t attempt = {.bytes = bytes};
  kiln_arena_init(&attempt.arena);
  kiln_status_t status = kiln_arena_run(&attempt.arena, make_graph, &attempt);
  kiln_arena_deinit(&attempt.arena);
  kiln_code_t code = kiln_status_code(status);
  kiln_status_free(status);
  return code;
}

KILN_TEST(damage_gives_a_sound_graph_or_a_plain_error) {
  static const char *const names[] = {"affine", "custom", "routines"};
  for (size_t i = 0; i < KILN_COUNTOF(names); i++) {
    kiln_bytes_t whole = kiln_read_file(arena, program_path(arena, names[i]));
    uint8_t *copy = kiln_test_guarded(whole.size);
    assert_int_equal(try_graph(whole), KILN_SUCCESS);
    for (size_t size = 0; size < whole.size - 8; size += 5) {
      kiln_bytes_t part = {size, memcpy(copy + whole.size - size, whole.data, size)};
      assert_int_equal(try_graph(part), KILN_INVALID_ARGUMENT);
    }
    for (int64_t seed = kiln_test_setting("KILN_TEST_CORRUPTIONS", 1000); seed > 0; seed--) {
      kiln_random_t random = {(uint64_t)seed};
      memcpy(copy, whole.data, whole.size);
      uint8_t *byte = &copy[kiln_random_int(&random, 0, (int64_t)whole.size - 1)];
      *byte += (uint8_t)(seed % 2 ? kiln_random_int(&random, 1, 255)
                                  : 2 * kiln_random_int(&random, -3, 3));
      kiln_code_t code = try_graph((kiln_bytes_t){whole.size, copy});
      if (code == KILN_INTERNAL || code == KILN_RESOURCE_EXHAUSTED) {
        fail_msg("seed %d of %s gives code %d", (int)seed, names[i], code);
      }
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_model_describes_its_arrays),
      cmocka_unit_test(runs_stay_inside_the_callers_arrays),
      cmocka_unit_test(threads_share_models_and_compiled_ones),
      cmocka_unit_test(bad_shapes_are_named),
      cmocka_unit_test(null_pointers_are_errors),
      cmocka_unit_test(a_custom_call_is_refused_by_name_until_it_is_registered),
      cmocka_unit_test(damage_gives_a_sound_graph_or_a_plain_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

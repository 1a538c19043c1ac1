#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/gemm/verify.h"
#include "support/gpu.h"
#include "support/test.h"

static char folder[] = "/tmp/kiln-gemm-XXXXXX";

static kiln_status_t profile(kiln_arena_t *arena, const char *line) {
  KILN_LIST(char *) words = {0};
  char *rest = kiln_arena_format(arena, "gemm %s", line);
  while (rest) KILN_PUSH(arena, &words, strsep(&rest, " "));
  return kiln_command_gemm((int)words.count, words.items);
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  fputs(text, file);
  fclose(file);
}

// Removes the file.
static char *take_file(kiln_arena_t *arena, const char *path) {
  enum { MOST_BYTES = 1 << 16 };
  char *text = KILN_NEW(arena, char, MOST_BYTES);
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  assert_true(fread(text, 1, MOST_BYTES - 1, file) > 0);
  fclose(file);
  unlink(path);
  return text;
}

static int count_of(const char *text, const char *part) {
  int count = 0;
  for (; (text = strstr(text, part)); text++) count++;
  return count;
}

KILN_TEST(every_combination_is_verified_and_listed) {
  kiln_expect_ok(profile(arena,
                         "--m=3:11:8 --n=19 --k=37 --batch_count=2 --A=f32:*,cf32,bf16,s8 "
                         "--C=*:col --alpha=2 --beta=0,-3 --profiling-enabled=false "
                         "--output=all"));
  const char *csv = take_file(arena, "all.gemm.csv");
  assert_int_equal(count_of(csv, ",passed,"), 2 * 5 * 2);
  assert_int_equal(count_of(csv, "\n"), 1 + 2 * 5 * 2);
  assert_int_equal(count_of(csv, ",11,19,37,s8:row,s8:row,s32:column,2,-3,2,"), 1);
}

KILN_TEST(the_peers_that_are_present_verify) {
  kiln_expect_ok(profile(arena,
                         "--m=1,9 --n=1,20 --k=33 --batch_count=2 --A=f32:*,f64,cf64 "
                         "--B=*:* --providers=all --profiling-enabled=0 --output=peers"));
  const char *csv = take_file(arena, "peers.gemm.csv");
  assert_int_equal(count_of(csv, ",kiln,gemm,,passed,"), 32);
  int count = count_of(csv, ",openblas,gemm,,passed,");
  if (!count) print_message("OpenBLAS is absent, so it is not tested\n");
  assert_true(count == 0 || count == 32);
}

KILN_TEST(a_gpu_has_providers_of_its_own) {
  if (!kiln_test_gpu()) skip();
  const char *device = kiln_test_gpu()->driver->name;
  kiln_expect_ok(profile(
      arena,
      kiln_arena_format(arena,
                        "--device=%s --m=40 --n=24 --k=32 --A=bf16,s8 --beta=2 --providers=all "
                        "--profiling-iterations=1 --output=gpu",
                        device)));
  const char *csv = take_file(arena, "gpu.gemm.csv");
  assert_int_equal(count_of(csv, ",kiln,gemm,,passed,"), 2);
  assert_int_equal(count_of(csv, ",cublas,gemm,,passed,"), strcmp(device, "cuda") == 0);
}

KILN_TEST(a_file_of_shapes_is_timed_and_its_text_stays_text) {
  write_file("shapes", "# two\n--m=4 --name==1+\"x\",y\n\n --m=8 --split_k_slices=3  # more\n");
  for (int i = 0; i < 2; i++) {
    kiln_expect_ok(profile(arena,
                           "--shapes=shapes --n=5 --k=10 --profiling-iterations=4 "
                           "--tags=host:@a --output=timed.csv --append=true"));
  }
  unlink("shapes");
  const char *csv = take_file(arena, "timed.gemm.csv");
  assert_int_equal(count_of(csv, "host,Problem,Provider,"), 1);
  assert_int_equal(count_of(csv, "\n'@a,1,kiln,gemm,\"'=1+\"\"x\"\",y\",passed,success,4,5,10,"),
                   2);
  // Bytes, FLOPs and their ratio; then milliseconds, GB/s and GFLOP/s.
  char *rest = strstr(csv, ",680,800,1.17647,");
  assert_non_null(rest);
  double milliseconds = strtod(rest + strlen(",680,800,1.17647,"), &rest);
  double bandwidth = strtod(rest + 1, &rest), rate = strtod(rest + 1, &rest);
  assert_true(fabs(bandwidth * milliseconds * 1e6 - 680) < 0.1);
  assert_true(fabs(rate * milliseconds * 1e6 - 800) < 0.1);
}

KILN_TEST(bad_input_is_named) {
  static const char *const cases[][2] = {
      {"--cta_m=128", "unknown flag '--cta_m=128'"},
      {"--m=0", "--m is '0'"},
      {"--n=8:4", "--n is '8:4'"},
      {"--k=1:2:3:4", "--k is '1:2:3:4'"},
      {"--k=4,", "--k is '4,'"},
      {"--m=1:1099511627776", "more than 100000 problems"},
      {"--m=1:99 --n=1:99 --k=1:99", "more than 100000 problems"},
      {"--A=tf32", "--A is 'tf32'"},
      {"--B=f32:diagonal", "the layout row"},
      {"--alpha=nan", "--alpha is 'nan'"},
      {"--providers=kiln,cublas", "--providers is 'kiln,cublas'"},
      {"--operation=conv2d", "--operation is 'conv2d'"},
      {"--shapes=absent", "cannot read absent"},
      {"--shapes=bad", "bad, line 2: --m is 'x'"},
  };
  write_file("bad", "--m=1\n--m=x\n");
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    kiln_expect_error(profile(arena, cases[i][0]), KILN_INVALID_ARGUMENT, cases[i][1]);
  }
  unlink("bad");
  kiln_expect_error(profile(arena, "--m=1099511627776 --k=1099511627776"), KILN_RESOURCE_EXHAUSTED,
                    "more memory");
  kiln_expect_error(profile(arena, "--m=1 --output=absent/x"), KILN_UNKNOWN, "cannot write");
}

static int64_t spoilt_index;
static float spoiler;

static kiln_status_t run_and_spoil(void *argument) {
  const kiln_provider_call_t *call = argument;
  KILN_TRY(kiln_gemm_by_kiln.run(argument));
  ((float *)call->operands[KILN_C])[spoilt_index] += spoiler;
  return KILN_OK;
}

static kiln_status_t verify_spoilt(kiln_arena_t *arena, const char *side, bool is_whole) {
  kiln_flag_t flags[KILN_PROBLEM_FLAG_COUNT];
  memcpy(flags, kiln_problem_flags, sizeof flags);
  for (int i = 0; i < 3; i++) flags[i].value = side;
  kiln_provider_call_t call = {.problem = kiln_gemm_list_problems(arena, flags, NULL).items};
  for (int i = 0; i < KILN_OPERAND_COUNT; i++) {
    call.operands[i] = KILN_NEW(arena, char, (size_t)kiln_problem_bytes(call.problem, i));
  }
  kiln_expect_ok(kiln_gemm_by_kiln.prepare(&call));
  kiln_gemm_data_t data = {.is_whole = is_whole};
  kiln_gemm_fill_inputs(&call, data);
  kiln_status_t status =
      kiln_gemm_verify(&(kiln_gemm_provider_t){.run = run_and_spoil}, &call, data);
  kiln_gemm_by_kiln.release(call.state);
  return status;
}

KILN_TEST(one_wrong_element_fails) {
  spoilt_index = 3 * 20 + 7, spoiler = 0;
  kiln_expect_ok(verify_spoilt(arena, "20", false));
  spoiler = 1e-4F;
  kiln_expect_error(verify_spoilt(arena, "20", false), KILN_INTERNAL, "row 3, column 7");
  spoiler = 1e-5F;
  kiln_expect_error(verify_spoilt(arena, "20", true), KILN_INTERNAL, "within 0");
  // Of a large product, corners are sampled, and a NaN is found anywhere.
  spoilt_index = 150 * 150 - 1, spoiler = 1;
  kiln_expect_error(verify_spoilt(arena, "150", true), KILN_INTERNAL, "row 149, column 149");
  spoilt_index = 1234, spoiler = NAN;
  kiln_expect_error(verify_spoilt(arena, "150", true), KILN_INTERNAL, "NaN");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_combination_is_verified_and_listed),
      cmocka_unit_test(the_peers_that_are_present_verify),
      cmocka_unit_test(a_gpu_has_providers_of_its_own),
      cmocka_unit_test(a_file_of_shapes_is_timed_and_its_text_stays_text),
      cmocka_unit_test(bad_input_is_named),
      cmocka_unit_test(one_wrong_element_fails),
  };
  if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  rmdir(folder);
  return failures;
}

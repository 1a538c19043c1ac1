#include <math.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/driver/session.h"
#include "support/gpu.h"
#include "support/test.h"

static kiln_status_t drive(kiln_arena_t *arena, const char *line) {
  KILN_LIST(char *) words = {0};
  char *rest = kiln_arena_format(arena, "driver %s", line);
  while (rest) KILN_PUSH(arena, &words, strsep(&rest, " "));
  return kiln_command_driver((int)words.count, words.items);
}

static const char *const lines[] = {
    "conv -n 2 -c 4 -H 9 -W 7 -k 6 -p 1 -q 2 -u 2 -l 2 -g 2 -b 1 -t 1 -S 0",
    "convfp16 -n 2 -c 3 -H 8 -W 8 -k 5 -z same -I NHWC -f NHWC --out_layout NHWC",
    "convbfp16 -n 1 -c 4 -H 5 -W 4 -k 2 -m trans -u 2 -v 3 -X 2 -p 1 -g 2 -b 1",
    "convfp64 --spatial_dim 3 -n 1 -c 2 --in_d 4 -H 5 -W 6 -k 3 --fil_d 2 --pad_d 1 -# 2 -I NDHWC",
    "convint8 -n 1 -c 8 -H 6 -W 6 -k 4 -F 1 -b 1",
    "conv -_ 1 -n 3 -c 2 -W 11 -k 2 -v 4 -q 5 -F 6 --precision highest",
    "bnorm -n 3 -c 4 -H 5 -W 6 -m 1 -F 1 -s 1 -r 1 -i 3 -t 1",
    "bnormfp16fp32 -n 4 -c 3 -H 5 -W 2 -m 1 --forw 0 -b 1 -s 1 --layout NHWC",
    "bnormbfp16 -n 5 -c 2 -D 2 -H 3 -W 3 -F 1 -b 1 -A 1.0 -B 0.",
    "bnormfp64 -n 1 -c 2 -H 3 -W 3 -F 2 -r 1 -b 1",
    "layernorm -X 3x4x5x6",
    "layernormfp16 -X 3x40x5 -o 1 -m 1 -F 0",
    "pool -M 0 --input 2x3x7x6,126x42x6x1 -y 3 -x 2 -p 1 -v 2 -m max -F 0 -t 1",
    "poolbfp16 -W 2x3x12x12,432x144x1x12",
    "poolfp16 -W 2x3x7x6,NHWC -m avg -z same -u 2",
    "poolfp64 -W 1x2x4x5x6 -Z 2 -o 1 -s 2 -m avg_in -F 2",
    "dropout -d 9,31,7 -p 0.2 -l 7 -m -1",
    "dropoutfp16 -d 100 -e 1",
    "softmax -n 2 -c 7 -H 3 -W 5",
    "softmaxfp16 -n 2 -c 7 -H 3 -W 5 -m 0 -a 2 -F 2",
    "gemm -m 33 -n 17 -k 20 -b 2 -u 1 -A 0.3 -B -2 -V 1 -t 1",
    "gemmint8 -m 9 -n 30 -k 41 -v 1 -C 1 -A 2 -V 1",
};

KILN_TEST(every_op_verifies) {
  for (size_t i = 0; i < KILN_COUNTOF(lines); i++) kiln_expect_ok(drive(arena, lines[i]));
  for (int mode = 0; mode < 10; mode++) {
    kiln_expect_ok(drive(
        arena, kiln_arena_format(arena, "activ -n 2 -H 5 -W 7 -A 0.7 -B 1.3 -G 2.5 -m %d", mode)));
  }
}

// OpenCL takes seconds to compile each, so only CUDA has them all.
KILN_TEST(ops_verify_on_a_gpu) {
  if (!kiln_test_gpu()) skip();
  const char *device = kiln_test_gpu()->driver->name;
  for (size_t i = 0; i < KILN_COUNTOF(lines); i += strcmp(device, "cuda") == 0 ? 1 : 10) {
    kiln_expect_ok(drive(arena, kiln_arena_format(arena, "%s --device %s", lines[i], device)));
  }
}

KILN_TEST(rounding_fails_a_tolerance_of_zero) {
  static const char *const ops[] = {
      "conv -n 1 -k 2", "bnorm -n 3",      "layernorm -X 3x9 -o 1", "gemm -m 3 -V 1",
      "softmax -n 1",   "activ -n 1 -m 1", "dropout -d 99 -p 0.3",  "pool -W 1x1x9x9 -m avg"};
  for (size_t i = 0; i < KILN_COUNTOF(ops); i++) {
    kiln_expect_error(drive(arena, kiln_arena_format(arena, "%s --tolerance 0", ops[i])),
                      KILN_INTERNAL, "verification failed");
  }
}

KILN_TEST(one_wrong_or_unwritten_element_fails) {
  kiln_driver_t s = {arena, .tolerance = -1, .title = "Test"};
  kiln_array_t shape = {.rank = 1, .dims = {10000}};
  kiln_driver_tensor_t *t = kiln_driver_tensor(&s, shape, KILN_F32, KILN_INPUT);
  const double *wanted = kiln_driver_copy(&s, t);
  kiln_driver_expect(&s, NULL, t, wanted, 0);
  assert_int_equal(s.failures, 0);
  ((float *)t->data)[77] += 1e-3F;
  kiln_driver_expect(&s, NULL, t, wanted, 0);
  ((float *)t->data)[77] = NAN;
  kiln_driver_expect(&s, NULL, t, wanted, 0);
  assert_int_equal(s.failures, 2);
  kiln_driver_deinit(&s);
}

KILN_TEST(bad_lines_are_refused) {
  static const char *const cases[][2] = {
      {"lrn", "no op 'lrn'"},
      {"poolint8", "no op 'poolint8'"},
      {"conv --nothing 1", "unknown flag '--nothing'"},
      {"conv -n", "needs a value"},
      {"conv --device cuda:", "expected cpu, cuda or opencl"},
      {"conv -n 0", "--batchsize (-n) is '0'"},
      {"conv -H 2", "spans 3 does not fit a height of 2"},
      {"conv -g 2", "a divisor"},
      {"conv -m trans -Y 1", "from 0 to 0"},
      {"conv -m trans -p 40", "does not fit"},
      {"conv -I NHWW", "the letters of 'NCHW'"},
      {"conv -r 1", "expected 0"},
      {"pool -W 1x1x4x", "positive sizes"},
      {"pool -W 4x4", "3 to 5 dimensions"},
      {"pool -W 1x1x4x4 -p 3", "only padding"},
      {"pool -W 1x1x4x4 -O 1x1x3x3", "expected [1, 1, 2, 2]"},
      {"pool -W 1x1x4x4 -D 1x1x5x4", "the sizes of the input"},
      {"dropout -d 4,,4", "positive sizes"},
      {"dropout -p 2", "rate is 2"},
      {"layernorm -X 4x4", "--normalized_dim (-o) is '3'"},
      {"activ -m 10", "from 0 to 9"},
  };
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    kiln_expect_error(drive(arena, cases[i][0]), KILN_INVALID_ARGUMENT, cases[i][1]);
  }
}

KILN_TEST(sizes_past_memory_are_refused) {
  static const char *const cases[] = {
      "gemm -m 2000000 -n 2000000 -k 1", "dropout -d 99999999,99999999,99999999",
      "bnorm -n 2147483647 -c 2147483647 -H 2147483647 -W 2147483647 -L NHWC",
      "conv -n 100000 -c 1000 -H 1000 -W 1000",
      "conv -m trans -H 2147483647 -u 2147483647 -y 2147483647 -l 2147483647"};
  for (size_t i = 0; i < KILN_COUNTOF(cases); i++) {
    kiln_expect_error(drive(arena, cases[i]), KILN_RESOURCE_EXHAUSTED, "Out of memory");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_op_verifies),
      cmocka_unit_test(ops_verify_on_a_gpu),
      cmocka_unit_test(rounding_fails_a_tolerance_of_zero),
      cmocka_unit_test(one_wrong_or_unwritten_element_fails),
      cmocka_unit_test(bad_lines_are_refused),
      cmocka_unit_test(sizes_past_memory_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

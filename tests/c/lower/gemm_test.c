// Small integers keep every partial sum exact, so any order of summation must match a plain loop.
// Operands end at guard pages, and their gaps hold NaN.
#include "lower/gemm.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "machine/machine.h"
#include "runtime/code.h"
#include "runtime/pool.h"
#include "support/chooser.h"
#include "support/test.h"

typedef enum layout_t { BY_ROWS, BY_COLUMNS, SCATTERED, REVERSED, REPEATED, LAYOUT_COUNT } layout_t;

typedef struct case_t {
  int64_t m, n, k;
  layout_t a, b;
  int64_t gap;  // between rows or columns
  int64_t batch[2];
  bool shares_b, has_fractions;
  kiln_dtype_t dtype;
  kiln_options_t options;
} case_t;

typedef struct operand_t {
  kiln_matrix_t matrix;
  int64_t rows, columns, element_count, origin;
  char *memory;
} operand_t;

static int64_t offset_of(const operand_t *x, int64_t batch, int64_t row, int64_t column) {
  return x->origin + batch * x->matrix.batch_strides[1] + row * x->matrix.row_stride +
         column * x->matrix.column_stride;
}

static double get(const case_t *c, const operand_t *x, int64_t offset) {
  return c->dtype == KILN_F32 ? ((float *)x->memory)[offset] : ((double *)x->memory)[offset];
}

static void put(const case_t *c, const operand_t *x, int64_t offset, double value) {
  if (c->dtype == KILN_F32) {
    ((float *)x->memory)[offset] = (float)value;
  } else {
    ((double *)x->memory)[offset] = value;
  }
}

static int64_t batch_size(const case_t *c) { return c->batch[0] * c->batch[1]; }

static operand_t allocate(const case_t *c, int64_t rows, int64_t columns, layout_t layout,
                          bool is_shared) {
  const int64_t strides[LAYOUT_COUNT][2] = {[BY_ROWS] = {columns + c->gap, 1},
                                            [BY_COLUMNS] = {1, rows + c->gap},
                                            [SCATTERED] = {2 * columns + c->gap, 2},
                                            [REVERSED] = {-columns - c->gap, 1},
                                            [REPEATED] = {0, 1}};
  operand_t x = {{.row_stride = strides[layout][0], .column_stride = strides[layout][1]},
                 .rows = rows,
                 .columns = columns};
  int64_t down = (rows - 1) * x.matrix.row_stride;
  int64_t span = imaxabs(down) + (columns - 1) * x.matrix.column_stride + 1;
  x.origin = kiln_max(-down, 0);
  x.matrix.batch_strides[1] = is_shared ? 0 : span + c->gap;
  x.matrix.batch_strides[0] = x.matrix.batch_strides[1] * c->batch[1];
  x.element_count = span + (batch_size(c) - 1) * x.matrix.batch_strides[1];
  x.memory = kiln_test_guarded((size_t)(x.element_count * kiln_dtype_bytes(c->dtype)));
  for (int64_t i = 0; i < x.element_count; i++) put(c, &x, i, NAN);
  return x;
}

static void fill(const case_t *c, const operand_t *x, kiln_random_t *random) {
  for (int64_t batch = 0; batch < batch_size(c); batch++) {
    for (int64_t i = 0; i < x->rows * x->columns; i++) {
      put(c, x, offset_of(x, batch, i / x->columns, i % x->columns),
          c->has_fractions ? kiln_random_unit(random) : (double)kiln_random_int(random, -4, 4));
    }
  }
}

static void multiply(kiln_arena_t *arena, const case_t *c, const operand_t x[3]) {
  const kiln_product_t product = {.dtype = c->dtype,
                                  .m = c->m,
                                  .n = c->n,
                                  .k = c->k,
                                  .batch_rank = 2,
                                  .batch_dims = {c->batch[0], c->batch[1]},
                                  .a = x[0].matrix,
                                  .b = x[1].matrix,
                                  .c = x[2].matrix};
  kiln_ssa_module_t *module = kiln_ssa_module_create(arena, kiln_target_for(c->options.isa));
  kiln_caller_t caller = {.b = kiln_ssa_begin_function(module, "main"), .options = &c->options};
  kiln_ssa_t pointers[3];
  void *buffers[3];
  for (size_t i = 0; i < 3; i++) {
    pointers[i] = kiln_lower_buffer(caller.b, i);
    buffers[i] = x[i].memory + x[i].origin * kiln_dtype_bytes(c->dtype);
  }
  kiln_lower_product(&caller, &product, NULL, pointers);
  uint32_t entry = kiln_ssa_end_function(caller.b);
  kiln_image_t image = kiln_assemble(module);
  kiln_code_memory_t code;
  kiln_expect_ok(kiln_code_map(image.bytes, image.size_bytes, &code));
  kiln_pool_set_threads(c->options.thread_count);
  kiln_context_t context = {.routines = kiln_routines};
  kiln_status_t status =
      kiln_code_function(&code, image.functions[entry].offset)(&context, buffers, 0, 1);
  kiln_code_unmap(&code);
  kiln_expect_ok(status);
}

static void run(kiln_arena_t *arena, const case_t *c, operand_t out_operands[3]) {
  kiln_random_t random = {1};
  out_operands[0] = allocate(c, c->m, c->k, c->a, false);
  out_operands[1] = allocate(c, c->k, c->n, c->b, c->shares_b);
  out_operands[2] = allocate(c, c->m, c->n, BY_ROWS, false);
  fill(c, &out_operands[0], &random);
  fill(c, &out_operands[1], &random);
  multiply(arena, c, out_operands);
}

static double expected(const case_t *c, const operand_t x[3], int64_t offset) {
  int64_t batch = offset / x[2].matrix.batch_strides[1];
  offset %= x[2].matrix.batch_strides[1];
  int64_t row = offset / x[2].matrix.row_stride, column = offset % x[2].matrix.row_stride;
  if (column >= c->n) return NAN;
  double sum = 0;
  int64_t in_a = offset_of(&x[0], batch, row, 0), in_b = offset_of(&x[1], batch, 0, column);
  for (int64_t i = 0; i < c->k; i++) {
    sum += get(c, &x[0], in_a + i * x[0].matrix.column_stride) *
           get(c, &x[1], in_b + i * x[1].matrix.row_stride);
  }
  return sum;
}

static case_t current;

static void compare(const case_t *c, const operand_t *got, const double *want, int candidate) {
  for (int64_t i = 0; i < got->element_count; i++) {
    double value = get(c, got, i);
    put(c, got, i, NAN);
    if (value == want[i] || (isnan(value) && isnan(want[i]))) continue;
    fail_msg("%s %s, %" PRId64 "x%" PRId64 "x%" PRId64
             ", layouts %d %d, candidate %d: element %" PRId64 " is %g, not %g",
             kiln_isa_name(c->options.isa), kiln_dtype_name(c->dtype), c->m, c->k, c->n, c->a, c->b,
             candidate, i, value, want[i]);
  }
}

// First the cost model's choice, and then some of the others, which tuning may pick.
static void check_current(kiln_arena_t *arena) {
  case_t c = current;
  operand_t x[3];
  run(arena, &c, x);
  double *want = KILN_NEW(arena, double, (size_t)x[2].element_count);
  for (int64_t i = 0; i < x[2].element_count; i++) want[i] = expected(&c, x, i);
  compare(&c, &x[2], want, -1);
  uint64_t stride = (uint64_t)kiln_test_setting("KILN_TEST_EVERY", 7);
  kiln_test_chooser_t chooser = kiln_test_chooser((uint64_t)(c.m + c.n + c.k + c.dtype) % stride);
  c.options.chooser = &chooser.chooser;
  do {
    multiply(arena, &c, x);
    compare(&c, &x[2], want, (int)(chooser.number % chooser.count));
  } while ((chooser.number += stride) < chooser.count);
}

static void check_thread_counts(kiln_arena_t *arena) {
  case_t c = current;
  c.has_fractions = true;
  operand_t alone[3], shared[3];
  c.options.thread_count = 1;
  run(arena, &c, alone);
  c.options.thread_count = 7;
  run(arena, &c, shared);
  assert_memory_equal(alone[2].memory, shared[2].memory,
                      (size_t)(alone[2].element_count * kiln_dtype_bytes(c.dtype)));
}

// Caches this small make small products take the paths of large ones.
static void on_each_target(void (*check)(kiln_arena_t *), case_t c) {
  c.options = (kiln_options_t){
      .thread_count = 3, .verify = true, .l1_bytes = 2048, .l2_bytes = 65536, .l3_bytes = 1 << 20};
  for (int i = 0; i < 2; i++) c.batch[i] = kiln_max(c.batch[i], 1);
  for (c.options.isa = 0; (int)c.options.isa < KILN_ISA_COUNT; c.options.isa++) {
    for (int is_double = 0; is_double < 2 && kiln_isa_runs_here(c.options.isa); is_double++) {
      c.dtype = is_double ? KILN_F64 : KILN_F32;
      current = c;
      kiln_test_with_arena(check);
    }
  }
}

static void every_edge_of_a_tile_is_exact(void **state) {
  (void)state;
  for (int64_t n = 1; n <= 67; n++) {
    for (layout_t b = BY_ROWS; b <= BY_COLUMNS; b++) {
      on_each_target(check_current,
                     (case_t){.m = 1 + n % 9, .n = n, .k = 100 - n, .b = b, .gap = 1});
      on_each_target(check_current,
                     (case_t){.m = 17 + n % 8, .n = n, .k = 68 - n, .a = !b, .b = b});
    }
  }
}

// Blocked, streamed, sliced, and narrow on either side.
static const int64_t shapes[][3] = {{101, 70, 530}, {1, 1100, 200}, {3, 301, 420},  {13, 270, 70},
                                    {5, 7, 9001},   {18, 19, 2100}, {150, 1, 300},  {130, 3, 600},
                                    {1, 1, 70001},  {90, 80, 1},    {21, 1540, 40}, {7, 3, 997},
                                    {3, 226, 7},    {259, 67, 132}, {1, 700, 14}};

static void on_each_shape(void (*check)(kiln_arena_t *)) {
  for (size_t i = 0; i < 4 * KILN_COUNTOF(shapes); i++) {
    const int64_t *shape = shapes[i / 4];
    on_each_target(
        check, (case_t){.m = shape[0], .n = shape[1], .k = shape[2], .a = i & 1, .b = i >> 1 & 1});
  }
}

static void large_shapes_are_exact(void **state) {
  (void)state;
  on_each_shape(check_current);
}

static void the_number_of_threads_changes_no_bit(void **state) {
  (void)state;
  on_each_shape(check_thread_counts);
}

static void random_strides_and_batches_are_exact(void **state) {
  (void)state;
  kiln_random_t random = {(uint64_t)kiln_test_setting("KILN_TEST_SEED", 1)};
  for (int64_t left = kiln_test_setting("KILN_TEST_CASES", 150); left > 0;) {
    case_t c = {0};
    int64_t *sizes[] = {&c.m, &c.n, &c.k};
    for (int i = 0; i < 3; i++) {
      *sizes[i] = kiln_random_int(&random, 1, INT64_C(1) << kiln_random_int(&random, 0, 11));
    }
    for (int i = 0; i < 2; i++) c.batch[i] = kiln_random_int(&random, -1, 3);
    c.a = (layout_t)(kiln_random_int(&random, 0, LAYOUT_COUNT + 1) % LAYOUT_COUNT);
    c.b = (layout_t)(kiln_random_int(&random, 0, LAYOUT_COUNT + 1) % LAYOUT_COUNT);
    c.gap = kiln_random_int(&random, 0, 2);
    c.shares_b = kiln_random_int(&random, 0, 3) == 0;
    if (c.m * c.n * c.k > 500000) continue;
    on_each_target(check_current, c);
    left--;
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_edge_of_a_tile_is_exact),
      cmocka_unit_test(large_shapes_are_exact),
      cmocka_unit_test(the_number_of_threads_changes_no_bit),
      cmocka_unit_test(random_strides_and_batches_are_exact),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

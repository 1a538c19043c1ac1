// Every operation and route, over every kind of link, against values that each rank works out
// alone.
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "comm/reducing.h"
#include "comm/request.h"
#include "support/ranks.h"
#include "support/test.h"

// Either side of a slot, of the switches between routes, and of the rings' capacity.
static const size_t counts[] = {0, 1, 9, 1023, 8193, 100003};

// Two buffers that hold a part for each rank, and one element that nothing may touch.
typedef struct bench_t {
  kiln_comm_t *comm;
  int rank, size;
  size_t count;
  uint32_t *input, *output;
  bool is_in_place;
} bench_t;

enum { UNTOUCHED = 0x5a5a5a5a };

static uint32_t value(int rank, size_t i) { return (rank + 1) * 2654435761U + i * (2 * rank + 3); }

static uint32_t sum(int size, size_t i) {
  uint32_t total = 0;
  for (int rank = 0; rank < size; rank++) total += value(rank, i);
  return total;
}

// Fills the input and gives it. In place it lies in the output, from element `offset` on.
static const uint32_t *fill(const bench_t *bench, size_t count, size_t offset) {
  memset(bench->output, 0x5a, (bench->size * bench->count + 1) * sizeof(uint32_t));
  uint32_t *input = bench->is_in_place ? bench->output + offset : bench->input;
  for (size_t i = 0; i < count; i++) input[i] = value(bench->rank, i);
  return input;
}

static kiln_status_t check_sums(const bench_t *bench) {
  for (size_t i = 0; i < bench->count; i++) KILN_REQUIRE(bench->output[i] == sum(bench->size, i));
  KILN_REQUIRE(bench->output[bench->count] == UNTOUCHED);
  return KILN_OK;
}

// Part r holds rank r's input, from element `first` on.
static kiln_status_t check_parts(const bench_t *bench, size_t first) {
  const uint32_t *output = bench->output;
  for (int rank = 0; rank < bench->size; rank++) {
    for (size_t i = 0; i < bench->count; i++) KILN_REQUIRE(*output++ == value(rank, first + i));
  }
  KILN_REQUIRE(*output == UNTOUCHED);
  return KILN_OK;
}

static kiln_status_t try_routes(const bench_t *b) {
  for (int route = 0; route <= KILN_ROUTE_TWO_LEVELS && b->size > 1; route++) {
    kiln_buffers_t data = {(const char *)fill(b, b->count, 0), (char *)b->output, 4 * b->count};
    KILN_TRY(kiln_collective_begin(&(kiln_request_t){.comm = b->comm}));
    kiln_all_reduce_by(route, b->comm, data, &(kiln_combiner_t){KILN_U32, KILN_COMM_SUM, 1});
    KILN_TRY(kiln_collective_end(b->comm->all.member));
    KILN_TRY(check_sums(b));
  }
  return KILN_OK;
}

static kiln_status_t try_reductions(const bench_t *b) {
  size_t count = b->count, own = b->rank * count;
  int root = b->size / 2;
  KILN_TRY(
      kiln_comm_all_reduce(b->comm, fill(b, count, 0), b->output, count, KILN_U32, KILN_COMM_SUM));
  KILN_TRY(check_sums(b));

  KILN_TRY(kiln_comm_reduce(b->comm, fill(b, count, 0), b->rank == root ? b->output : NULL, count,
                            KILN_U32, KILN_COMM_SUM, root));
  if (b->rank == root) KILN_TRY(check_sums(b));

  uint32_t *part = b->output + own;
  KILN_TRY(kiln_comm_reduce_scatter(b->comm, fill(b, b->size * count, 0), part, count, KILN_U32,
                                    KILN_COMM_AVERAGE));
  for (size_t i = 0; i < count; i++) KILN_REQUIRE(part[i] == sum(b->size, own + i) / b->size);
  KILN_REQUIRE(b->is_in_place || part[count] == UNTOUCHED);
  return KILN_OK;
}

static kiln_status_t try_moves(const bench_t *b) {
  size_t count = b->count, own = b->rank * count;
  int root = b->size / 2;
  const uint32_t *input = fill(b, count, 0);
  KILN_TRY(kiln_comm_broadcast(b->comm, b->rank == root ? input : NULL, b->output, count, KILN_U32,
                               root));
  for (size_t i = 0; i < count; i++) KILN_REQUIRE(b->output[i] == value(root, i));

  KILN_TRY(kiln_comm_all_gather(b->comm, fill(b, count, own), b->output, count, KILN_U32));
  KILN_TRY(check_parts(b, 0));

  KILN_TRY(kiln_comm_gather(b->comm, fill(b, count, own), b->output, count, KILN_U32, root));
  if (b->rank == root) KILN_TRY(check_parts(b, 0));

  KILN_TRY(kiln_comm_all_to_all(b->comm, fill(b, b->size * count, 0), b->output, count, KILN_U32));
  KILN_TRY(check_parts(b, own));

  uint32_t *part = b->output + own;
  KILN_TRY(kiln_comm_scatter(b->comm, fill(b, b->size * count, 0), part, count, KILN_U32, root));
  for (size_t i = 0; i < count; i++) KILN_REQUIRE(part[i] == value(root, own + i));
  return kiln_comm_barrier(b->comm);
}

// An all-to-all by hand, each part in two messages, with the receives first.
static kiln_status_t try_pairs(const bench_t *b) {
  bench_t apart = *b;
  apart.is_in_place = false;
  const uint32_t *input = fill(&apart, b->size * b->count, 0);
  size_t edges[] = {0, b->count / 3, b->count};
  kiln_comm_group_start();
  for (int i = 0; i < 4 * b->size; i++) {
    int peer = i / 2 % b->size;
    size_t offset = peer * b->count + edges[i % 2], count = edges[i % 2 + 1] - edges[i % 2];
    KILN_TRY(i < 2 * b->size ? kiln_comm_receive(b->comm, b->output + offset, count, KILN_U32, peer)
                             : kiln_comm_send(b->comm, input + offset, count, KILN_U32, peer));
  }
  KILN_TRY(kiln_comm_group_end());
  return check_parts(b, b->rank * b->count);
}

static kiln_status_t try_everything(kiln_comm_t *comm, size_t most_count) {
  bench_t bench = {.comm = comm, .rank = kiln_comm_rank(comm), .size = kiln_comm_size(comm)};
  bench.input = malloc(2 * (bench.size * most_count + 1) * sizeof(uint32_t));
  bench.output = bench.input + bench.size * most_count + 1;
  kiln_status_t status = KILN_OK;
  for (size_t i = 0; !status && i < 2 * KILN_COUNTOF(counts) && counts[i / 2] <= most_count; i++) {
    bench.count = counts[i / 2];
    bench.is_in_place = (i + (i > 4 ? 0 : bench.rank)) % 2;  // ranks need not agree on it
    status = try_routes(&bench);
    if (!status) status = try_reductions(&bench);
    if (!status) status = try_moves(&bench);
    if (!status) status = try_pairs(&bench);
  }
  free(bench.input);
  return status;
}

static kiln_status_t whole_job(kiln_test_job_t *job, kiln_comm_t *comm) {
  const char *own = job->layout + 3 * kiln_comm_rank(comm), *other = job->layout;
  for (int rank = 0; rank < job->size; rank++, other += 3) {
    const char *expected = other == own         ? "self"
                           : other[0] != own[0] ? (job->network ? job->network : "sockets")
                           : other[1] != own[1] ? "shared memory"
                                                : "threads";
    KILN_REQUIRE(strcmp(kiln_comm_transport(comm, rank), expected) == 0);
  }
  return try_everything(comm, job->size <= 5 && !kiln_test_is_brief() ? 100003 : 8193);
}

static void pass_all(const char *network, const char *const *layouts) {
  for (; *layouts; layouts++) {
    if (kiln_test_is_brief() && strlen(*layouts) > strlen("a0 a0 a0 a0")) continue;
    kiln_test_pass_job(&(kiln_test_job_t){*layouts, network, .body = whole_job});
  }
}

KILN_TEST(between_threads) {
  pass_all(NULL, (const char *[]){"a0", "a0 a0", "a0 a0 a0", "a0 a0 a0 a0 a0 a0 a0", NULL});
}

KILN_TEST(between_processes) {
  pass_all(NULL, (const char *[]){"a0 a1", "a0 a1 a2", "a0 a1 a0 a1",
                                  "a0 a1 a2 a3 a0 a1 a2 a3 a0 a1 a2 a3 a0 a1 a2 a3 a4", NULL});
}

KILN_TEST(between_hosts) {
  pass_all(NULL, (const char *[]){"a0 b1", "a0 b1 c2", "a0 b1 a2 b1 a0", "a0 a0 b0 c1",
                                  "a0 b0 c0 d0 e0 f0 g0 h0 i0 j0 j0", NULL});
}

KILN_TEST(through_libfabric) {
  if (!kiln_test_has_fabric()) skip();
  pass_all("libfabric", (const char *[]){"a0 b1", "a0 b1 c1 a0", NULL});
}

static kiln_status_t split_and_subset(kiln_test_job_t *job, kiln_comm_t *comm) {
  int rank = kiln_comm_rank(comm), last = job->size - 1;
  kiln_comm_t *half, *view, *inner;
  KILN_TRY(kiln_comm_split(comm, rank == last ? -1 : rank % 2, -rank, &half));
  KILN_REQUIRE((half == NULL) == (rank == last));
  if (half) {
    KILN_REQUIRE(kiln_comm_size(half) == last / 2 && kiln_comm_rank(half) == (last - 1 - rank) / 2);
    KILN_TRY(try_everything(half, 1023));
  }
  KILN_TRY(kiln_comm_barrier(comm));
  kiln_comm_abort(half, NULL);  // which leaves the parent alone
  kiln_comm_destroy(half);
  if (rank != 1 && rank != 2) {
    KILN_TRY(kiln_comm_subset(comm, (int[]){4, 0, 3}, 3, &view));
    KILN_REQUIRE(kiln_comm_rank(view) == (rank == 4 ? 0 : rank == 0 ? 1 : 2));
    KILN_TRY(try_everything(view, 8193));
    KILN_TRY(kiln_comm_split(view, 0, 0, &inner));
    KILN_TRY(try_everything(inner, 9));
    kiln_comm_destroy(inner);
    kiln_comm_destroy(view);
  }
  return try_everything(comm, 9);
}

KILN_TEST(splits_and_subsets) {
  const char *layouts[] = {"a0 a0 a0 a0 a0", "a0 a1 a0 a2 a1", "a0 b1 c2 a0 b3"};
  for (size_t i = 0; i < KILN_COUNTOF(layouts); i++) {
    kiln_test_pass_job(&(kiln_test_job_t){layouts[i], .body = split_and_subset});
  }
}

// Sums that round, with NaNs of many patterns among them.
static kiln_status_t digest_sums(kiln_test_job_t *job, kiln_comm_t *comm) {
  enum { COUNT = 150001 };
  int rank = kiln_comm_rank(comm);
  uint32_t *bits = malloc(COUNT * sizeof *bits);
  kiln_random_t random = {rank};
  kiln_status_t status = KILN_OK;
  for (size_t count = 1; !status && count <= COUNT; count = count * 10 + 5000 * (count > 100)) {
    for (size_t i = 0; i < count; i++) {
      bits[i] = (kiln_random_bits(&random) & 0x81ffffff) | (i % 7 == 3 ? 0x7fc00000 : 0x3e000000);
    }
    status = kiln_comm_all_reduce(comm, bits, bits, count, KILN_F32, KILN_COMM_SUM);
    job->results[rank].digest = kiln_hash_bytes(job->results[rank].digest, bits, 4 * count);
  }
  free(bits);
  return status;
}

KILN_TEST(every_rank_and_run_gets_the_same_bits) {
  // Pairs that have the same hosts, and so the same order of sums.
  const char *layouts[] = {"a0 a0 a0",       "a0 a1 a2",       "a0 b1 c2 d0 e1",
                           "e0 d0 c0 b0 a0", "a0 b1 a2 b1 a0", "b0 a0 b0 a0 b0"};
  uint64_t expected = 0;
  for (size_t i = 0; i < KILN_COUNTOF(layouts); i++) {
    const kiln_test_job_t *job =
        kiln_test_pass_job(&(kiln_test_job_t){layouts[i], .body = digest_sums});
    if (i % 2 == 0) expected = job->results[0].digest;
    for (int rank = 0; rank < job->size; rank++) {
      assert_int_equal(job->results[rank].digest, expected);
    }
  }
}

// 256 + 1 is 256 in bf16, so a sum that rounded at each step would lose the ones.
static kiln_status_t sum_narrow_floats(kiln_test_job_t *job, kiln_comm_t *comm) {
  enum { COUNT = 20000 };
  uint16_t input[5 * COUNT], output[COUNT];
  int rank = kiln_comm_rank(comm);
  for (size_t i = 0; i < KILN_COUNTOF(input); i++) {
    input[i] = kiln_bits_from_double(KILN_BF16, (int)i % job->size == rank ? 256 : 1);
  }
  for (size_t count = 5; count <= COUNT; count *= 4000) {
    KILN_TRY(kiln_comm_all_reduce(comm, input, output, count, KILN_BF16, KILN_COMM_SUM));
    for (size_t i = 0; i < count; i++)
      KILN_REQUIRE(kiln_bits_to_double(KILN_BF16, output[i]) == 260);
    KILN_TRY(kiln_comm_reduce_scatter(comm, input, output, count, KILN_BF16, KILN_COMM_AVERAGE));
    for (size_t i = 0; i < count; i++)
      KILN_REQUIRE(kiln_bits_to_double(KILN_BF16, output[i]) == 52);
    KILN_TRY(kiln_comm_all_reduce(comm, input, output, count, KILN_BF16, KILN_COMM_AVERAGE));
    for (size_t i = 0; i < count; i++)
      KILN_REQUIRE(kiln_bits_to_double(KILN_BF16, output[i]) == 52);
  }
  return KILN_OK;
}

KILN_TEST(narrow_floats_round_once) {
  const char *layouts[] = {"a0 a0 a0 a0 a0", "a0 b0 c0 d0 e0", "a0 a0 b0 b0 c0"};
  for (size_t i = 0; i < KILN_COUNTOF(layouts); i++) {
    kiln_test_pass_job(&(kiln_test_job_t){layouts[i], .body = sum_narrow_floats});
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(between_threads),
      cmocka_unit_test(between_processes),
      cmocka_unit_test(between_hosts),
      cmocka_unit_test(through_libfabric),
      cmocka_unit_test(splits_and_subsets),
      cmocka_unit_test(every_rank_and_run_gets_the_same_bits),
      cmocka_unit_test(narrow_floats_round_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

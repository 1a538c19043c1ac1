// Runs a job's ranks as threads of child processes, over loopback.
#ifndef KILN_TESTS_RANKS_H
#define KILN_TESTS_RANKS_H

#include <stdatomic.h>

#include "base/status.h"
#include "kiln/comm.h"

enum { KILN_TEST_MOST_RANKS = 24 };

typedef struct kiln_test_job_t kiln_test_job_t;

// It lives in memory that all the processes share.
struct kiln_test_job_t {
  // A letter for the host and a digit or capital for the process of each rank, as in "a0 a0 a1 b2".
  const char *layout;
  const char *network;  // for KILN_COMM_NETWORK; by default, sockets
  int64_t timeout_ms;   // by default, a minute
  // Runs in each rank's thread before it joins, when the id is there. It may be null.
  void (*prepare)(kiln_test_job_t *job, int rank);
  kiln_status_t (*body)(kiln_test_job_t *job, kiln_comm_t *comm);
  int variant;  // these two are the test's own
  atomic_int stage;

  int size;
  kiln_comm_id_t id;
  atomic_bool has_id;
  struct {
    atomic_bool has_returned;
    kiln_code_t code;
    char message[600];
    uint64_t digest;  // the test's own
  } results[KILN_TEST_MOST_RANKS];
};

// The result is valid until the next call.
const kiln_test_job_t *kiln_test_run_job(const kiln_test_job_t *plan);
// The same, and expects every rank to succeed.
const kiln_test_job_t *kiln_test_pass_job(const kiln_test_job_t *plan);
void kiln_expect_rank_error(const kiln_test_job_t *job, int rank, kiln_code_t code,
                            const char *message_part);

void kiln_test_await_stage(kiln_test_job_t *job, int stage);
// Says why not, if it is not.
bool kiln_test_has_fabric(void);

// For bodies, which cannot use cmocka.
#define KILN_REQUIRE(condition)                                                               \
  do {                                                                                        \
    if (!(condition)) return kiln_errorf(KILN_INTERNAL, "line %d: %s", __LINE__, #condition); \
  } while (0)

#endif

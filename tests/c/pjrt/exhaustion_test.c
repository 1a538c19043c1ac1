// The plugin's whole round, from a program's bytes to its result, while memory runs out and when it
// is repeated. KILN_TEST_CYCLES sets the number of repeats.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pjrt/program.h"
#include "pjrt/values.h"
#include "support/allocations.h"
#include "support/test.h"

// On ones, each program gives SIDE in every element.
enum { SIDE = 130, MOST_DEVICES = 2, PJRT_F32 = 11, MOST_REQUESTS = 1 << 20 };

typedef struct job_t {
  kiln_bytes_t bytecode;
  size_t device_count;
  kiln_pjrt_client_t *client;
  kiln_pjrt_program_t *compiled, *loaded;
  kiln_pjrt_buffer_t *inputs[MOST_DEVICES], *outputs[MOST_DEVICES];
} job_t;

static job_t job_for(kiln_arena_t *arena, const char *name, size_t device_count) {
  const char *path = kiln_arena_format(arena, "stablehlo/programs/%s-1.17.0.mlirbc", name);
  return (job_t){.bytecode = kiln_test_read(arena, path), .device_count = device_count};
}

static kiln_status_t create_client(job_t *job) {
  kiln_pjrt_value_t count = {.name = kiln_pjrt_string("device_count"),
                             .type = KILN_PJRT_INT,
                             .as_int = (int64_t)job->device_count};
  kiln_pjrt_client_create_t call = {.options = &count, .option_count = 1};
  KILN_TRY(kiln_pjrt_client_create(&call));
  job->client = call.out_client;
  return KILN_OK;
}

static void destroy_client(job_t *job) {
  kiln_pjrt_client_destroy_t call = {.client = job->client};
  if (job->client) kiln_status_free(kiln_pjrt_client_destroy(&call));
  job->client = NULL;
}

static kiln_status_t compile_store_and_load(job_t *job) {
  char options[] = {0x1a, 2, 0x28, (char)job->device_count};  // the number of partitions
  kiln_pjrt_code_t code = {.data = (char *)job->bytecode.data,
                           .size = job->bytecode.size,
                           .format = kiln_pjrt_string("mlir")};
  kiln_pjrt_program_compile_t compile = {
      .client = job->client, .code = &code, .options = {options, sizeof options}};
  KILN_TRY(kiln_pjrt_program_compile(&compile));
  kiln_pjrt_program_store_t store = {.program = job->compiled = compile.out_program};
  KILN_TRY(kiln_pjrt_program_store(&store));
  kiln_pjrt_program_load_t load = {.client = job->client, .stored = store.out_stored.bytes};
  kiln_status_t status = kiln_pjrt_program_load(&load);
  job->loaded = load.out_program;
  store.out_stored.free_handle(store.out_stored.handle);
  return status;
}

static kiln_status_t execute(job_t *job, float *ones) {
  kiln_ints_t dims = job->loaded->info->parameters->type.dims;
  for (size_t d = 0; d < job->device_count; d++) {
    kiln_pjrt_buffer_from_host_t put = {.client = job->client,
                                        .data = ones,
                                        .type = PJRT_F32,
                                        .dims = {dims.items, dims.count},
                                        .device = job->loaded->local_devices[d]};
    KILN_TRY(kiln_pjrt_buffer_from_host(&put));
    job->inputs[d] = put.out_buffer;
  }
  kiln_pjrt_buffer_t *outputs[MOST_DEVICES] = {0};
  kiln_pjrt_execute_t call = {
      .program = job->loaded,
      .parameters = (kiln_pjrt_buffer_t *const *[]){&job->inputs[0], &job->inputs[1]},
      .device_count = job->device_count,
      .parameter_count = 1,
      .out_results = (kiln_pjrt_buffer_t * *[]){&outputs[0], &outputs[1]}};
  KILN_TRY(kiln_pjrt_execute(&call));
  memcpy(job->outputs, outputs, sizeof outputs);
  return KILN_OK;
}

static kiln_status_t compute(job_t *job) {
  static float data[SIDE * SIDE];
  for (size_t i = 0; i < KILN_COUNTOF(data); i++) data[i] = 1;
  KILN_TRY(compile_store_and_load(job));
  KILN_TRY(execute(job, data));
  kiln_pjrt_buffer_to_host_t get = {
      .buffer = job->outputs[0], .out_data = data, .size_bytes = sizeof data};
  KILN_TRY(kiln_pjrt_buffer_to_host(&get));
  for (int64_t i = 0; i < kiln_type_elements(job->loaded->info->results->type); i++) {
    if (data[i] != SIDE) return kiln_errorf(KILN_INTERNAL, "an element is %g", data[i]);
  }
  return KILN_OK;
}

static kiln_status_t cycle(job_t job) {
  kiln_status_t status = compute(&job);
  kiln_pjrt_buffer_t *buffers[] = {job.inputs[0], job.inputs[1], job.outputs[0], job.outputs[1]};
  for (size_t i = 0; i < KILN_COUNTOF(buffers); i++) {
    kiln_pjrt_buffer_destroy_t call = {.buffer = buffers[i]};
    if (call.buffer) kiln_status_free(kiln_pjrt_buffer_destroy(&call));
  }
  kiln_pjrt_program_t *programs[] = {job.compiled, job.loaded};
  for (size_t i = 0; i < KILN_COUNTOF(programs); i++) {
    kiln_pjrt_program_release_t call = {.program = programs[i]};
    if (call.program) kiln_status_free(kiln_pjrt_program_release(&call));
  }
  return status;
}

// ---- Refusals. Each trial is a process of its own, so that it meets every cache empty. ----

typedef struct trial_t {
  job_t job;
  int64_t first, end;
  bool notes_callers;
  // What it finds.
  int64_t request_count;
  kiln_code_t code, next_code;
  kiln_holdings_t holdings;
  const void *callers[MOST_REQUESTS];
} trial_t;

static kiln_code_t try_cycle(job_t *job) {
  kiln_status_t status = job->client ? KILN_OK : create_client(job);
  if (!status) status = cycle(*job);
  kiln_code_t code = kiln_status_code(status);
  kiln_status_free(status);
  return code;
}

static void *fail_and_go_on(void *argument) {
  trial_t *trial = argument;
  job_t job = trial->job;
  kiln_note_callers(trial->callers, trial->notes_callers ? MOST_REQUESTS : 0);
  kiln_refuse_requests(trial->first, trial->end);
  trial->code = try_cycle(&job);
  trial->request_count = kiln_request_count();
  kiln_note_callers(NULL, 0);
  kiln_refuse_requests(0, 0);
  trial->next_code = try_cycle(&job);
  destroy_client(&job);
  return NULL;
}

// A thread gives its scratch memory back only when it ends.
static void conduct(trial_t *trial, int64_t first, int64_t end) {
  trial->first = first;
  trial->end = end;
  pid_t child = fork();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);  // cmocka's handler would go on with the tests
    pthread_t thread;
    if (pthread_create(&thread, NULL, fail_and_go_on, trial)) _exit(1);
    pthread_join(thread, NULL);
    trial->holdings = kiln_holdings();
    _exit(0);
  }
  int outcome = -1;
  waitpid(child, &outcome, 0);
  if (outcome) fail_msg("refusing request %d ends the process with %#x", (int)first, outcome);
}

// Under AddressSanitizer each of an arena's countless allocations is a request, so there only the
// first few from each place are tried, and a sample of the rest.
static bool is_worth_trying(const trial_t *trial, int64_t number) {
#ifdef __SANITIZE_ADDRESS__
  int earlier = 0;
  for (int64_t i = 0; i < number && earlier < 2; i++) {
    earlier += trial->callers[i] == trial->callers[number];
  }
  return earlier < 2 || number % 499 == 0;
#else
  return trial->callers[number] != NULL;
#endif
}

static void refuse_each_request(job_t job) {
  trial_t *trial =
      mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  trial->job = job;
  trial->notes_callers = true;
  conduct(trial, 0, 0);
  trial->notes_callers = false;
  assert_int_equal(trial->code, KILN_SUCCESS);
  kiln_holdings_t caches = trial->holdings;
  int64_t count = trial->request_count, failures = 0;
  assert_in_range(count, 1, MOST_REQUESTS);
  for (int64_t number = 0; number < count; number++) {
    for (int is_lasting = 0; is_lasting < 2 && is_worth_trying(trial, number); is_lasting++) {
      conduct(trial, number, is_lasting ? INT64_MAX : number + 1);
      failures += trial->code != KILN_SUCCESS;
      if ((trial->code != KILN_SUCCESS && trial->code != KILN_RESOURCE_EXHAUSTED) ||
          trial->next_code != KILN_SUCCESS || trial->holdings.blocks != caches.blocks ||
          trial->holdings.mapped_bytes != caches.mapped_bytes) {
        fail_msg("refusing request %d%s: codes %d and then %d; %d blocks and %d bytes leak",
                 (int)number, is_lasting ? " and all after it" : "", trial->code, trial->next_code,
                 (int)(trial->holdings.blocks - caches.blocks),
                 (int)(trial->holdings.mapped_bytes - caches.mapped_bytes));
      }
    }
  }
  print_message("%d requests; %d trials ended in an error\n", (int)count, (int)failures);
  assert_true(failures > 50);
  munmap(trial, sizeof *trial);
}

KILN_TEST(each_refusal_gives_an_error_and_leaks_nothing) {
  refuse_each_request(job_for(arena, "workout", 1));
  refuse_each_request(job_for(arena, "exchange", 2));
}

// ---- Repeats ----

static kiln_holdings_t holdings_after(job_t job, int64_t cycles) {
  kiln_expect_ok(create_client(&job));
  for (int64_t i = 0; i < cycles; i++) kiln_expect_ok(cycle(job));
  job.bytecode.size--;
  kiln_expect_error(cycle(job), KILN_INVALID_ARGUMENT, "damaged");
  kiln_holdings_t holdings = kiln_holdings();
  destroy_client(&job);
  return holdings;
}

// It counts while the client lives, which could otherwise hide what grows with each program.
KILN_TEST(cycles_leave_memory_and_mapped_code_flat) {
  job_t job = job_for(arena, "exchange", 2);
  kiln_holdings_t few = holdings_after(job, 2);
  kiln_holdings_t many = holdings_after(job, kiln_test_setting("KILN_TEST_CYCLES", 200));
  assert_int_equal(many.blocks, few.blocks);
  assert_int_equal(many.mapped_bytes, few.mapped_bytes);
}

int main(void) {
  // Which of several threads keeps scratch memory is a matter of chance.
  setenv("KILN_NUM_THREADS", "1", true);
  setenv("KILN_TUNING_DB", "off", true);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_refusal_gives_an_error_and_leaks_nothing),
      cmocka_unit_test(cycles_leave_memory_and_mapped_code_flat),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

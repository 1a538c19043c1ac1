#include "api/process.h"

#include <pthread.h>

#include "runtime/pool.h"

static kiln_options_t process_options;
static kiln_status_t options_failure;

static void read_options(void) {
  options_failure = kiln_options_from_environment(&process_options);
  if (!options_failure) kiln_pool_set_threads(process_options.thread_count);
}

kiln_status_t kiln_process_options(kiln_options_t *out_options) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_options);
  if (options_failure) return kiln_status_clone(options_failure);
  *out_options = process_options;
  out_options->thread_count = kiln_pool_threads();
  return KILN_OK;
}

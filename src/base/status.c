#include "base/status.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

struct kiln_error_t {
  kiln_code_t code;
  const char *message;  // follows the struct in its allocation
};

static struct kiln_error_t out_of_memory = {KILN_RESOURCE_EXHAUSTED, "out of memory"};

kiln_status_t kiln_out_of_memory(void) { return &out_of_memory; }

kiln_status_t kiln_verrorf(kiln_code_t code, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  struct kiln_error_t *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
  if (!error) return kiln_out_of_memory();
  char *message = (char *)(error + 1);
  vsnprintf(message, (size_t)length + 1, format, arguments);
  *error = (struct kiln_error_t){code, message};
  return error;
}

kiln_status_t kiln_errorf(kiln_code_t code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  kiln_status_t status = kiln_verrorf(code, format, arguments);
  va_end(arguments);
  return status;
}

kiln_code_t kiln_status_code(kiln_status_t status) { return status ? status->code : KILN_SUCCESS; }

const char *kiln_status_message(kiln_status_t status) { return status ? status->message : ""; }

kiln_status_t kiln_status_clone(kiln_status_t status) {
  return status ? kiln_errorf(status->code, "%s", status->message) : KILN_OK;
}

void kiln_status_free(kiln_status_t status) {
  if (status != &out_of_memory) free(status);
}

bool kiln_warn_once(_Atomic bool *has_warned, kiln_status_t status) {
  if (!status) return false;
  if (!atomic_exchange(has_warned, true)) {
    fprintf(stderr, "kiln: warning: %s. Kiln goes on without it.\n", kiln_status_message(status));
  }
  kiln_status_free(status);
  return true;
}

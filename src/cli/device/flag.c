#include "cli/device/flag.h"

#include <stdlib.h>
#include <string.h>

#include "gpu/device.h"

enum { MAX_DIGITS = 4 };

// The ordinal after a driver's name, or -1. The CUTLASS profiler numbers CUDA's devices alone.
static int ordinal_in(const char *text, const kiln_gpu_driver_t *driver) {
  size_t length = strlen(driver->name);
  if (strncmp(text, driver->name, length) == 0) {
    if (text[length] != ':') return text[length] ? -1 : 0;
    text += length + 1;
  } else if (driver != &kiln_cuda_driver) {
    return -1;
  }
  size_t digits = strspn(text, "0123456789");
  return digits && digits <= MAX_DIGITS && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
}

kiln_status_t kiln_device_options(const kiln_flag_t *flag, kiln_options_t *out_options) {
  KILN_TRY(kiln_options_from_environment(out_options));
  if (strcmp(flag->value, "cpu") == 0) return KILN_OK;
  for (const kiln_gpu_driver_t *const *driver = kiln_gpu_drivers; *driver; driver++) {
    int ordinal = ordinal_in(flag->value, *driver);
    if (ordinal >= 0) return kiln_gpu_acquire(*driver, ordinal, &out_options->gpu);
  }
  return kiln_flag_error(flag,
                         "cpu, cuda or opencl, the last two perhaps with a number, as cuda:1");
}

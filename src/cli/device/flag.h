// The flag --device, which says where a command's kernels run.
#ifndef KILN_CLI_DEVICE_FLAG_H
#define KILN_CLI_DEVICE_FLAG_H

#include "base/options.h"
#include "cli/flags.h"

#define KILN_DEVICE_FLAG \
  { "device", .value = "cpu", .help = "cpu, cuda or opencl; cuda:1, or just 1, is the second card" }

// The environment's options, with the flag's device open.
KILN_MUST_USE kiln_status_t kiln_device_options(const kiln_flag_t *flag,
                                                kiln_options_t *out_options);

#endif

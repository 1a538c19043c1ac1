// The settings that all of libkiln's compilations share. Thread-safe.
#ifndef KILN_API_PROCESS_H
#define KILN_API_PROCESS_H

#include "base/options.h"

// The first call reads the environment and sizes the pool.
KILN_MUST_USE kiln_status_t kiln_process_options(kiln_options_t *out_options);

#endif

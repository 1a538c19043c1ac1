// How the processes of a job find each other, through JAX's coordination service.
#ifndef KILN_PJRT_PROCESSES_H
#define KILN_PJRT_PROCESSES_H

#include "devices/cluster.h"
#include "pjrt/abi.h"

// Process 0 makes the options' id and publishes it; the others wait for it.
KILN_MUST_USE kiln_status_t kiln_pjrt_share_id(const kiln_pjrt_store_t *store, int timeout_ms,
                                               kiln_cluster_options_t *options);

#endif

// What a rank takes from its configuration and the KILN_COMM_ variables, and knows of its process.
#ifndef KILN_COMM_SETTINGS_H
#define KILN_COMM_SETTINGS_H

#include "base/status.h"
#include "kiln/comm.h"
#include "runtime/threads.h"

enum { KILN_MOST_RANKS = 1 << 16 };

// Times are in nanoseconds.
#define KILN_MILLISECOND INT64_C(1000000)
#define KILN_SECOND (1000 * KILN_MILLISECOND)
#define KILN_FOR_EVER (INT64_MAX / 8)

typedef enum kiln_network_t {
  KILN_NETWORK_FABRIC,
  KILN_NETWORK_SOCKETS,
  KILN_NETWORK_ANY,
} kiln_network_t;

typedef struct kiln_comm_settings_t {
  int64_t timeout;
  kiln_network_t network;
  uint64_t host, process;  // equal for ranks that share one
  char label[112];         // what messages call the rank
} kiln_comm_settings_t;

// `is_alone` says that the job has one process, which labels then leave out.
KILN_MUST_USE kiln_status_t kiln_comm_settings_read(const kiln_comm_config_t *config, int rank,
                                                    bool is_alone,
                                                    kiln_comm_settings_t *out_settings);
// The interfaces that the user allows, or null.
const char *kiln_comm_interface_pattern(void);

KILN_MUST_USE kiln_status_t kiln_comm_random(void *out_bytes, size_t size_bytes);

// A line on stderr, about something that costs only speed.
void kiln_comm_warn(const char *format, ...) KILN_PRINTF(1, 2);

#endif

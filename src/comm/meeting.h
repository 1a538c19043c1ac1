// Where a job's ranks find each other. Each hands in its card, and when all have, gets all of them.
// It then stays connected until it has reached its peers, so that a failure meanwhile gets to all.
#ifndef KILN_COMM_MEETING_H
#define KILN_COMM_MEETING_H

#include "comm/wire.h"

// Listens at `address`, fills in its port, and serves on a thread that ends by itself: when the
// ranks have left, when one fails, or when none has come within `timeout`.
KILN_MUST_USE kiln_status_t kiln_meeting_open(kiln_address_t *address,
                                              const uint8_t secret[KILN_SECRET_BYTES],
                                              int64_t timeout);
// The same with a random secret. The ticket leads to it.
KILN_MUST_USE kiln_status_t kiln_meeting_open_fresh(kiln_address_t address, int64_t timeout,
                                                    kiln_ticket_t *out_ticket);

#endif

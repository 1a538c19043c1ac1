// What jax_kiln.explain calls: it starts a recording, runs the user's function, and finishes.
#ifndef KILN_PJRT_EXPLAIN_H
#define KILN_PJRT_EXPLAIN_H

#include "base/portability.h"

// Takes a copy of one text. A call that fails gives only the message, and returns false.
typedef void (*kiln_pjrt_receive_t)(const char *text);

KILN_EXPORT bool kiln_plugin_start_explaining(kiln_pjrt_receive_t receive);
// Gives the table, the JSON and the page. With a null `receive`, it only stops the recording.
KILN_EXPORT bool kiln_plugin_finish_explaining(kiln_pjrt_receive_t receive);

#endif

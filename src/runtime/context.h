// The calling convention of generated code. Code holds no absolute address: all that belongs to one
// process or one execution comes through the context.
#ifndef KILN_RUNTIME_CONTEXT_H
#define KILN_RUNTIME_CONTEXT_H

#include <stdatomic.h>

#include "base/status.h"
#include "runtime/float_mode.h"

typedef struct kiln_context_t kiln_context_t;
typedef struct kiln_peers_t kiln_peers_t;  // routines/collective.h

// A generated function does the tasks from `begin` up to `end`, of which there is at least one.
typedef kiln_status_t (*kiln_function_t)(kiln_context_t *context, void *const *buffers,
                                         int64_t begin, int64_t end);
// C that generated code calls. The descriptor is plain data, stored with the code.
typedef kiln_status_t (*kiln_routine_t)(kiln_context_t *context, const void *descriptor,
                                        void *const *buffers);

struct kiln_context_t {
  const kiln_routine_t *routines;  // by kiln_routine_id_t
  const uint8_t *constants;
  uint8_t *slab;
  const atomic_int *cancel;             // long loops stop once it is not zero
  int32_t device_id;                    // among those of the process
  int32_t device_index;                 // among those of the program
  kiln_peers_t *peers;                  // null without collectives
  void *const *call_sites;              // what loading bound for each custom call, by its number
  void *user_data;                      // of this execution, for custom calls; may be null
  kiln_float_mode_t caller_float_mode;  // in which custom calls run
  int64_t run_id;                       // zero until a custom call asks for it
  struct kiln_stopwatch_t *stopwatch;   // for timed code; see routines/stopwatch.h
  kiln_function_t deep_entry;           // with the next, for runtime/stack.h
  int64_t stack_bytes;
};

#endif

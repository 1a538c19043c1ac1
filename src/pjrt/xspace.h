// A recording as the protocol buffer that JAX's profiler merges into its trace.
#ifndef KILN_PJRT_XSPACE_H
#define KILN_PJRT_XSPACE_H

#include "profile/recording.h"

// Each run is an event, around those of its loops and kernels. The result lives in the arena.
kiln_bytes_t kiln_pjrt_write_xspace(kiln_arena_t *arena, const kiln_recording_t *recording);

#endif

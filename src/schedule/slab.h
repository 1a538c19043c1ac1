// Gives each temporary an offset in the slab, and each constant one among the constants.
#ifndef KILN_SCHEDULE_SLAB_H
#define KILN_SCHEDULE_SLAB_H

#include "schedule/lifetimes.h"

// Places only the buffers that stand for their storage, whose spans must cover all that share it.
void kiln_lay_out_buffers(kiln_program_t *program, const kiln_lifetimes_t *lifetimes,
                          kiln_arena_t *scratch);

#endif

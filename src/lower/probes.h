// What timed code does besides its work: it tells the stopwatch where each section begins, and how
// often the loops and branches inside one have run. Other code gets none of it.
#ifndef KILN_LOWER_PROBES_H
#define KILN_LOWER_PROBES_H

#include "lower/frame.h"

void kiln_lower_probes_before(kiln_frame_t *frame, const kiln_step_t *step);
void kiln_lower_probes_after(kiln_frame_t *frame, const kiln_step_t *step);
// At the start of a loop's body, which is branch 0, or of a case's branch.
void kiln_lower_count(kiln_frame_t *frame, const kiln_step_t *step, size_t branch);

#endif

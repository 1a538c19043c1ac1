// Runs variants of one program on the same random arguments, to compare their results and times.
#ifndef KILN_CLI_TRIAL_H
#define KILN_CLI_TRIAL_H

#include "compiler/executable.h"

typedef struct kiln_trial_t kiln_trial_t;

// The results of `first` become the expected ones. `gpu` is the one that it was compiled for, or
// null. Destroy *out_trial after a failure too.
KILN_MUST_USE kiln_status_t kiln_trial_create(const kiln_executable_t *first,
                                              struct kiln_gpu_t *gpu, kiln_trial_t **out_trial);
void kiln_trial_destroy(kiln_trial_t *trial);

// One run, which fails if the results differ from the expected ones by more than rounding.
KILN_MUST_USE kiln_status_t kiln_trial_verify(kiln_trial_t *trial, const kiln_executable_t *variant,
                                              double *out_seconds);
// The best time of the runs that fit in `seconds`.
KILN_MUST_USE kiln_status_t kiln_trial_time(kiln_trial_t *trial, const kiln_executable_t *variant,
                                            double seconds, double *out_best_seconds);

#endif

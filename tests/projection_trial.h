/* A projector at work on zero-mean noise, and its error against the definitions, evaluated in float64. The tests and
 * the benchmark share it. */
#pragma once

#include "kernels/tomo/projector.h"

typedef struct {
    sheaf_device *device;
    sheaf_projection projection;
    sheaf_projector *projector;
    int64_t input_count, output_count;
    float *host_input;
    float *input, *output; /* on the device; the output starts as NaN */
} projection_trial;

/* The projection's angles must outlive the trial. */
sheaf_status projection_trial_begin(projection_trial *trial, sheaf_device *device, const sheaf_projection *projection);
sheaf_status projection_trial_run(projection_trial *trial);

/* The relative L2 error over about `samples` outputs, or all if there are fewer. NaN if any output is not finite. */
sheaf_status projection_trial_error(projection_trial *trial, int64_t samples, double *error);
void projection_trial_end(projection_trial *trial);

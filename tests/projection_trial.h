/* A projector at work on zero-mean noise, and its error against the definitions. The tests and the benchmark share it.
 */
#pragma once

#include "kernels/tomo/cone.h"

typedef struct {
    sheaf_device *device;
    sheaf_cone_projection projection; /* with no slices in its heights, a projection of slices */
    sheaf_projector *projector;       /* one of these two */
    sheaf_cone *cone;
    const char *kernel;
    int64_t input_count, output_count;

    float *input, *output; /* on the device; the output starts as NaN */
} projection_trial;

/* The projection's angles must outlive the trial. */
sheaf_status projection_trial_begin(projection_trial *trial, sheaf_device *device,
                                    const sheaf_cone_projection *projection);
sheaf_status projection_trial_run(projection_trial *trial);

/* The relative L2 error over `samples` outputs, or all if there are fewer. NaN if any output near one is not finite. */
sheaf_status projection_trial_error(projection_trial *trial, int64_t samples, double *error);
void projection_trial_end(projection_trial *trial);

/* An element of the input. */
float projection_noise(int64_t index);

/* One output by the definitions of docs/tomography.md, in float64 and in physical coordinates. */
double projection_definition(const sheaf_cone_projection *projection, int64_t index);

/* A point process on a device, ready to move. The tests and the benchmark share it. */
#pragma once

#include "jobs/lgcp/dynamics.h"

typedef struct {
    lgcp_options options;
    lgcp_model model;
    sheaf_worker worker;
    lgcp_dynamics dynamics;
    double position[HMC_MOST_SCALARS], momentum[HMC_MOST_SCALARS], variances[HMC_MOST_SCALARS];
} lgcp_trial;

/* From the arguments of sheaf lgcp, to where the first chain starts. */
sheaf_status lgcp_trial_begin(lgcp_trial *trial, sheaf_device *device, int count, char **arguments);
void lgcp_trial_end(lgcp_trial *trial);

/* The model as the sampler's target. A step is a kick by the likelihood and the scalars' priors, and then the exact
 * flow of the fields' prior while the scalars drift. A team divides the studies, and all its ranks hold the same state,
 * so every call is collective. */
#pragma once

#include "jobs/lgcp/sampler.h"
#include "jobs/lgcp/workspace.h"

typedef struct {
    double log_posterior, field_energy; /* the second is half the squares of the white noise */
    double expected[LGCP_MOST_COLUMNS]; /* the sum of z Lambda over the studies, for each column */
} lgcp_level;

typedef struct {
    const lgcp_model *model;
    sheaf_worker worker;
    lgcp_workspace space;
    sheaf_routine step;
    uint64_t seed;
    int64_t chain;
    lgcp_level level, proposed;
    double point_slopes[HMC_MOST_SCALARS]; /* of the points' term, by the coefficients that are not fields' */
    bool symmetric[HMC_MOST_SCALARS];
} lgcp_dynamics;

sheaf_status lgcp_dynamics_begin(lgcp_dynamics *dynamics, const lgcp_model *model, const sheaf_worker *worker,
                                 uint64_t seed);
void lgcp_dynamics_end(lgcp_dynamics *dynamics);

/* Fills the resting spectra with the first white noise of its chain. */
sheaf_status lgcp_dynamics_draw_start(lgcp_dynamics *dynamics);

/* Goes to the resting spectra and these scalars. */
sheaf_status lgcp_dynamics_place(lgcp_dynamics *dynamics, const double *position);

/* From where it is, with the fields' momenta as they are. */
sheaf_status lgcp_dynamics_move(lgcp_dynamics *dynamics, const hmc_path *path, double energies[2]);

hmc_target lgcp_dynamics_target(lgcp_dynamics *dynamics);

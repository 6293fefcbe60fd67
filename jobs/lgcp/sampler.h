/* Hamiltonian Monte Carlo that tunes its own step and masses. It knows its target only as some scalars, and a way to
 * follow a path; whatever else the target holds has a mass of 1. */
#pragma once

#include "kernels/device/random.h"
#include "src/status.h"

typedef struct {
    double step;
    int steps;
    uint32_t iteration;
    const double *variances;     /* the inverse masses */
    double *position, *momentum; /* at the start, and on return at the end */
} hmc_path;

typedef struct {
    void *self;
    int scalars;
    const bool *symmetric; /* those whose sign means nothing */
    /* Draws any momenta of its own, and gives the energy at the start and at the end. */
    sheaf_status (*follow)(void *self, const hmc_path *path, double energies[2]);
    /* Stays at the end of that path, or else goes back to `position`. */
    sheaf_status (*settle)(void *self, bool accepted, const double *position);
} hmc_target;

typedef struct {
    int64_t warmup;
    double trajectory, acceptance;
} hmc_settings;

/* A chain is one block of doubles, so that it can be stored. */
typedef struct {
    double iteration;
    double log_step, adaptations, settled_log_step;
    double window_draws;
    double arrays[]; /* position, variances, and the window's means and squared deviations */
} hmc_chain;

typedef struct {
    double energy, diverging, acceptance, step, steps;
} hmc_outcome;

enum { HMC_MOST_SCALARS = 256 };

int64_t hmc_chain_doubles(int scalars);

/* The caller has put the position and the variances, 0 for a fixed scalar, into a zeroed chain. */
void hmc_begin(hmc_chain *chain);

/* `stream` is the chain's own. */
sheaf_status hmc_iterate(const hmc_settings *settings, const hmc_target *target, sheaf_random stream, hmc_chain *chain,
                         hmc_outcome *outcome);

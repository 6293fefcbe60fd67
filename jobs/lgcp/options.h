/* The options of lgcp and simulate-points. */
#pragma once

#include "src/options.h"

enum { LGCP_MOST_COLUMNS = 64, LGCP_MOST_STUDIES = 1000000, LGCP_MOST_POINTS = 10000000, LGCP_MOST_REGIONS = 4096 };

enum { LGCP_MNI, LGCP_TALAIRACH, LGCP_CELLS };
enum { LGCP_AUTO, LGCP_YES, LGCP_NO };
enum { LGCP_UNIFORM, LGCP_LOG_UNIFORM };

typedef struct {
    const char *mask, *rasters, *studies, *publications, *regions, *extend;
    sheaf_numbers window, cell_size, grid, torus, rho, phi;
    const char *spatial, *global, *standardize, *fix, *start;
    int space, effects, range_prior, split;
    double snap, kappa, exponent, beta_sd, sigma_sd;
    bool prior_only;

    int64_t chains, warmup, draws, field_draws;
    double trajectory, acceptance;

    int64_t study_count, most_points;
} lgcp_options;

extern const sheaf_option lgcp_model_options[], lgcp_fit_options[], lgcp_simulation_options[];

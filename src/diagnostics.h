/* What Markov chains say of one scalar, and how far to trust it (Vehtari et al. 2021, doi:10.1214/20-BA1221). */
#pragma once

#include "src/status.h"

enum {
    SHEAF_MEAN,
    SHEAF_SD,
    SHEAF_LOWER,
    SHEAF_MEDIAN,
    SHEAF_UPPER,
    SHEAF_R_HAT,
    SHEAF_BULK_ESS,
    SHEAF_TAIL_ESS,
    SHEAF_STATISTICS
};

extern const char *const sheaf_statistic_names[SHEAF_STATISTICS];

/* `values` is [chain][draw], with `stride` from one to the next. The interval is the central 95%. R-hat and the
 * effective sample sizes are rank-normalised, on split chains; they are NaN for a constant, or for under 8 draws. */
sheaf_status sheaf_diagnose(const double *values, int chains, int draws, int stride,
                            double statistics[SHEAF_STATISTICS]);

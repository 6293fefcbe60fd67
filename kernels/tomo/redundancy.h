/* A scan sees some lines more often than others. These weights make each count once. */
#pragma once

#include "kernels/tomo/angles.h"
#include "kernels/tomo/geometry.h"

/* In degrees. */
typedef struct {
    sheaf_arc arc;  /* that is used: a fan leaves out stray views beyond a complete short scan */
    bool full_turn; /* or nearly */
    double needed;  /* the least arc that sees every line: 180 and the fan's angle */
    double missing; /* in wedges: of the half turn in a parallel beam, and otherwise within the arc */
} sheaf_coverage;

sheaf_status sheaf_coverage_of(const sheaf_geometry *geometry, sheaf_coverage *coverage);

/* `views` is [view], in radians. `*rays` is [view][bin], for the caller to free, or NULL if they would all be 1. */
sheaf_status sheaf_redundancy_weights(const sheaf_geometry *geometry, bool offset_axis, int threads, double *views,
                                      float **rays);

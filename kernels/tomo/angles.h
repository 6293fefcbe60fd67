/* What a list of angles covers. Angles are degrees, in any order. */
#pragma once

#include "src/status.h"

typedef struct {
    double start;  /* the first angle after the widest gap on the circle */
    double extent; /* from there, including the last view's step */
} sheaf_arc;

sheaf_status sheaf_angles_arc(const double *angles, int views, sheaf_arc *arc);

/* Each view's part of the half turn, in radians: half the gap between its neighbours, with opposite views counted as
 * the same. A missing wedge counts as an ordinary gap, since two views cannot stand for it; `*missing` is the degrees
 * so left out. The weights sum to pi. */
sheaf_status sheaf_angles_weights(const double *angles, int views, float *weights, double *missing);

/* What a list of angles covers. Angles are degrees, in any order. */
#pragma once

#include "src/status.h"

typedef struct {
    double angle, gap; /* to the next */
    int view;
} sheaf_spoke;

/* Sorts the views around a circle of `period`. The caller frees `*spokes`. */
sheaf_status sheaf_angles_sort(const double *angles, int views, double period, sheaf_spoke **spokes);

typedef struct {
    double start;  /* the first angle after the widest gap on the circle */
    double extent; /* from there, including the last view's step */
    double step;   /* between distinct angles, on average */
} sheaf_arc;

sheaf_status sheaf_angles_arc(const double *angles, int views, sheaf_arc *arc);

typedef struct {
    double missing;    /* in all of them */
    sheaf_arc longest; /* that has none */
} sheaf_wedges;

/* Each view's part of a circle of `period`, in radians: half the gap between its neighbours. A missing wedge counts as
 * an ordinary gap, since two views cannot stand for it. */
sheaf_status sheaf_angles_parts(const double *angles, int views, double period, double *parts, sheaf_wedges *wedges);

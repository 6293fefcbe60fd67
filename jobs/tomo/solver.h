/* The iterative solvers, for every geometry and split. Their loops neither allocate nor wait for the device. */
#pragma once

#include "jobs/tomo/system.h"
#include "mpi/checkpoint.h"

typedef struct {
    sheaf_cone_projection scan;
    bool cone;
    int method, iterations;
    double lower, upper, relaxation, strength;
    bool circle, gradient_3d;
} tomo_problem;

typedef struct tomo_solver tomo_solver;

/* Adds to the work memory, and names the kernel. */
sheaf_status tomo_solver_measure(const tomo_problem *problem, const sheaf_worker *worker, sheaf_needs *needs);
sheaf_status tomo_solver_create(const tomo_problem *problem, const sheaf_worker *worker, tomo_solver **solver);
void tomo_solver_destroy(tomo_solver *solver);

/* Where the caller puts the rank's line integrals before each run, [view][row][bin]. */
float *tomo_solver_rays(const tomo_solver *solver);

/* Collective. Sets out to find the rank's `slices` from x = 0. `residuals` is |p - A x| before the first iteration and
 * after each: for each slice or, in a cone or with a 3D gradient, for all together. */
sheaf_status tomo_solver_start(tomo_solver *solver, int slices, float *x, double *residuals);

/* Collective. Goes on from `done` iterations to `end`. The results are ready after the problem's last. */
sheaf_status tomo_solver_iterate(tomo_solver *solver, int done, int end);

/* Good until the next iteration. */
sheaf_snapshot tomo_solver_snapshot(const tomo_solver *solver);

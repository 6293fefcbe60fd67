/* The eigenvalues of the correlation exp(-rho d^delta / 100) on a torus, in float64 on the host. They are real and even
 * along every axis, so an octant holds them all. Axes are x, y and z. */
#pragma once

#include "kernels/lgcp/state.h"

typedef struct {
    int size[3]; /* even, or 1 */
    double spacing[3];
    double exponent;
} sheaf_torus;

int64_t sheaf_torus_cells(const sheaf_torus *torus);
int64_t sheaf_torus_octant(const sheaf_torus *torus);

/* The distance at which the correlation falls to `level`. */
double sheaf_correlation_reach(double rho, double exponent, double level);

/* Fills [z][y][x] of the octant, and unless it is NULL the same of their derivatives by log rho. */
sheaf_status sheaf_spectrum(const sheaf_torus *torus, double rho, double *values, double *slopes);

/* How much any correlation changes, at most, when negative eigenvalues are raised to 0. */
sheaf_status sheaf_spectrum_deficit(const sheaf_torus *torus, double rho, double *deficit);

sheaf_nodes sheaf_nodes_between(double lowest_rho, double highest_rho);

/* Fills [node][octant] with the root of each eigenvalue over that of the cell count, and its rise to the next node at
 * its own slope. */
sheaf_status sheaf_spectrum_table(const sheaf_torus *torus, sheaf_nodes nodes, int threads, sheaf_pair *table);

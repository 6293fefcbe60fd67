#include "kernels/lgcp/spectrum.h"

#include <stdlib.h>

/* In log rho. Cubic interpolation then errs by under 1e-6. */
static const double NODE_STEP = 0.055;

int64_t sheaf_torus_cells(const sheaf_torus *torus)
{
    return (int64_t)torus->size[0] * torus->size[1] * torus->size[2];
}

int64_t sheaf_torus_octant(const sheaf_torus *torus)
{
    return (int64_t)(torus->size[0] / 2 + 1) * (torus->size[1] / 2 + 1) * (torus->size[2] / 2 + 1);
}

double sheaf_correlation_reach(double rho, double exponent, double level)
{
    return pow(-100 * log(level) / rho, 1 / exponent);
}

/* The lag or frequency of an index of the octant along an axis. */
static int64_t lag_of(const sheaf_torus *torus, int64_t index, int axis)
{
    for (int faster = 0; faster < axis; faster++)
        index /= torus->size[faster] / 2 + 1;
    return index % (torus->size[axis] / 2 + 1);
}

sheaf_status sheaf_spectrum(const sheaf_torus *torus, double rho, double *values, double *slopes)
{
    const int lengths[] = {torus->size[2] / 2 + 1, torus->size[1] / 2 + 1, torus->size[0] / 2 + 1};
    for (int64_t index = 0; index < sheaf_torus_octant(torus); index++) {
        double squared = 0;
        for (int axis = 0; axis < 3; axis++)
            squared += pow((double)lag_of(torus, index, axis) * torus->spacing[axis], 2);
        const double decay = rho * pow(squared, torus->exponent / 2) / 100;
        values[index] = exp(-fmin(decay, 100)); /* subnormal numbers are slow */
        if (slopes)
            slopes[index] = -decay * values[index];
    }
    SHEAF_CHECK(sheaf_even_transform(lengths, values));
    return slopes ? sheaf_even_transform(lengths, slopes) : SHEAF_OK;
}

sheaf_status sheaf_spectrum_deficit(const sheaf_torus *torus, double rho, double *deficit)
{
    double *values = NULL;
    SHEAF_CHECK(SHEAF_NEW(&values, sheaf_torus_octant(torus)));
    const sheaf_status status = sheaf_spectrum(torus, rho, values, NULL);
    *deficit = 0;
    for (int64_t index = 0; index < sheaf_torus_octant(torus); index++) {
        double missing = fmax(-values[index], 0);
        for (int axis = 0; axis < 3 && missing > 0; axis++)
            missing *= 2 * lag_of(torus, index, axis) % torus->size[axis] ? 2 : 1; /* for its mirror image */
        *deficit += missing / (double)sheaf_torus_cells(torus);
    }
    free(values);
    return status;
}

sheaf_nodes sheaf_nodes_between(double lowest_rho, double highest_rho)
{
    const double span = fmax(log(highest_rho / lowest_rho), NODE_STEP), steps = ceil(span / NODE_STEP);
    return (sheaf_nodes){(int)steps + 1, log(lowest_rho), span / steps};
}

static sheaf_status tabulate(const sheaf_torus *torus, double rho, double step, sheaf_pair *row)
{
    const int64_t count = sheaf_torus_octant(torus);
    const double unit = sqrt((double)sheaf_torus_cells(torus));
    double *values = NULL;
    SHEAF_CHECK(SHEAF_NEW(&values, 2 * count));
    const sheaf_status status = sheaf_spectrum(torus, rho, values, values + count);
    for (int64_t index = 0; index < count; index++) {
        const double root = sqrt(fmax(values[index], 0)), rise = step * values[count + index];
        /* Where an eigenvalue is about to cross 0, its root has no useful slope. */
        row[index] =
            (sheaf_pair){(float)(root / unit), 10 * values[index] > fabs(rise) ? (float)(rise / (2 * root * unit)) : 0};
    }
    free(values);
    return status;
}

sheaf_status sheaf_spectrum_table(const sheaf_torus *torus, sheaf_nodes nodes, int threads, sheaf_pair *table)
{
    sheaf_outcome outcome = {SHEAF_OK};
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int node = 0; node < nodes.count; node++) {
        const sheaf_status status =
            tabulate(torus, exp(nodes.first + node * nodes.step), nodes.step, table + node * sheaf_torus_octant(torus));
#pragma omp critical
        sheaf_outcome_keep(&outcome, status);
    }
    return sheaf_outcome_raise(&outcome);
}

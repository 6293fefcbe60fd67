/* Chooses the periodic grid on which the fields are drawn. */
#include "jobs/lgcp/model.h"

enum { MOST_CELLS = 1 << 29, MOST_NODES = 400 };

/* Of any correlation. */
static const double TOLERANCE = 2e-4;

static void find_rho_hull(const lgcp_model *model, double hull[2])
{
    const sheaf_range range = lgcp_parameters_of(model, LGCP_RHO);
    hull[0] = INFINITY, hull[1] = 0;
    for (const lgcp_parameter *parameter = model->parameters + range.first;
         parameter < model->parameters + range.first + range.count; parameter++) {
        hull[0] = fmin(hull[0], exp(parameter->fixed ? parameter->start : parameter->scalar.lower));
        hull[1] = fmax(hull[1], exp(parameter->fixed ? parameter->start : parameter->scalar.upper));
    }
}

static sheaf_status check_scale(const lgcp_model *model, const double hull[2])
{
    const lgcp_domain *domain = &model->domain;
    const double shortest = lgcp_phi_of(model, hull[1]), longest = lgcp_phi_of(model, hull[0]);
    double cell = INFINITY, side = 0;
    for (int axis = 0; axis < domain->dimensions; axis++)
        cell = fmin(cell, domain->spacing[axis]), side = fmax(side, domain->box[axis] * domain->spacing[axis]);
    if (longest < cell / 4 || shortest > 2 * side)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "the range phi runs from %.3g to %.3g, but a cell is %.3g wide and the mask %.3g; give --phi "
                          "in the mask's unit",
                          shortest, longest, cell, side);
    if (model->nodes.count > MOST_NODES)
        return sheaf_fail(SHEAF_BAD_INPUT, "the range phi runs from %.3g to %.3g; narrow it with --phi", shortest,
                          longest);
    return SHEAF_OK;
}

/* Far enough around that no two cells of the box are within `reach` the other way, and that the correlation has died
 * out halfway. */
static sheaf_status size_torus(const lgcp_options *options, double reach, lgcp_model *model)
{
    const lgcp_domain *domain = &model->domain;
    double cells = model->design.fields;
    for (int axis = 0; axis < domain->dimensions; axis++) {
        const double margin = reach / domain->spacing[axis];
        const double least = options->torus.count ? options->torus.values[domain->dimensions - 1 - axis]
                                                  : ceil(fmax(domain->box[axis] - 1 + margin, 2 * margin));
        cells *= least;
        if (cells > MOST_CELLS)
            return sheaf_fail(
                SHEAF_BAD_INPUT,
                "the fields would have more than %d cells on their torus; take larger cells, or a shorter --phi",
                MOST_CELLS);
        model->torus.size[axis] = options->torus.count ? (int)least : sheaf_fft_length((int)fmax(least, 2));
        if (model->torus.size[axis] % 2 || model->torus.size[axis] < domain->box[axis])
            return sheaf_fail(SHEAF_BAD_INPUT, "--torus has %.0f along %c; it must be even, and at least the mask's %d",
                              least, 'x' + axis, domain->box[axis]);
    }
    return SHEAF_OK;
}

/* Where cells of the box are closer the other way round. */
static double wrapped_correlation(const lgcp_model *model, double rho)
{
    const lgcp_domain *domain = &model->domain;
    double worst = 0;
    for (int axis = 0; axis < domain->dimensions; axis++) {
        const int gap = model->torus.size[axis] - domain->box[axis] + 1;
        if (gap < domain->box[axis] - 1)
            worst = fmax(worst, exp(-rho * pow(gap * domain->spacing[axis], model->torus.exponent) / 100));
    }
    return worst;
}

sheaf_status lgcp_fit_torus(const lgcp_options *options, const sheaf_log *log, lgcp_model *model)
{
    sheaf_torus *torus = &model->torus;
    double hull[2], deficit = INFINITY;
    *torus = (sheaf_torus){{2, 2, 1}, .exponent = torus->exponent};
    memcpy(torus->spacing, model->domain.spacing, sizeof torus->spacing);
    if (model->design.fields == 0)
        return SHEAF_OK;
    if (options->torus.count && options->torus.count != model->domain.dimensions)
        return sheaf_fail(SHEAF_BAD_INPUT, "--torus has %d sizes, and the mask %d dimensions", options->torus.count,
                          model->domain.dimensions);
    find_rho_hull(model, hull);
    model->nodes = sheaf_nodes_between(hull[0], hull[1]);
    SHEAF_CHECK(check_scale(model, hull));
    double reach = sheaf_correlation_reach(hull[0], torus->exponent, TOLERANCE);
    do {
        SHEAF_CHECK(size_torus(options, reach, model));
        SHEAF_CHECK(sheaf_spectrum_deficit(torus, hull[0], &deficit));
        reach *= 1.15;
    } while (deficit > TOLERANCE && !options->torus.count);
    const double error = wrapped_correlation(model, hull[0]) + deficit;
    sheaf_set_message(torus->size[2] > 1 ? "a torus of %3$d x %2$d x %1$d" : "a torus of %2$d x %1$d", torus->size[0],
                      torus->size[1], torus->size[2]);
    sheaf_say(log, error > 10 * TOLERANCE ? SHEAF_WARNING : SHEAF_NOTE,
              "%s keeps correlations within %.1e for phi from %.3g to %.3g%s", sheaf_message(), error,
              lgcp_phi_of(model, hull[1]), lgcp_phi_of(model, hull[0]),
              deficit > 1e-9 ? ", with negative eigenvalues raised to 0" : "");
    return SHEAF_OK;
}

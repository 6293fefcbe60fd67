/* The table that a finished run prints, and its warnings. */
#include "jobs/lgcp/fit.h"

#include <stdlib.h>

static const double MOST_R_HAT = 1.01, LEAST_ESS = 400, EDGE = 0.02;

static void print_table(const lgcp_fit *fit, const double *summary, const sheaf_log *log)
{
    const sheaf_names *names = &fit->scalar_names;
    int width = 0;
    for (int index = 0; index < names->count; index++)
        width = (int)sheaf_max(width, (int64_t)strlen(names->items[index]));
    sheaf_say(log, SHEAF_ANSWER, "%*s %10s %10s %10s %10s %6s %8s %8s", width, "", "mean", "sd", "2.5%", "97.5%",
              "r_hat", "ess_bulk", "ess_tail");
    for (int64_t index = 0; index < names->count; index++) {
        const double *row = summary + index * SHEAF_STATISTICS;
        if (row[SHEAF_SD] == 0)
            sheaf_say(log, SHEAF_ANSWER, "%-*s %10.5g %10s", width, names->items[index], row[SHEAF_MEAN], "constant");
        else
            sheaf_say(log, SHEAF_ANSWER, "%-*s %10.5g %10.3g %10.5g %10.5g %6.3f %8.0f %8.0f", width,
                      names->items[index], row[SHEAF_MEAN], row[SHEAF_SD], row[SHEAF_LOWER], row[SHEAF_UPPER],
                      row[SHEAF_R_HAT], row[SHEAF_BULK_ESS], row[SHEAF_TAIL_ESS]);
    }
}

static sheaf_status warn_of_divergences(const lgcp_fit *fit, const sheaf_log *log)
{
    const sheaf_array *array = fit->traces[1][LGCP_VARIABLES + LGCP_DIVERGING];
    int8_t *diverging = NULL;
    long long count = 0;
    const sheaf_status status = sheaf_array_read_whole(array, (void **)&diverging);
    for (int64_t draw = 0; status == SHEAF_OK && draw < sheaf_array_bytes(array); draw++)
        count += diverging[draw];
    if (count > 0)
        sheaf_say(log, SHEAF_WARNING,
                  "%lld of %lld draws diverged, so the result may be biased; try a higher --acceptance, such as 0.9",
                  count, (long long)sheaf_array_bytes(array));
    free(diverging);
    return status;
}

/* A free scalar that has no R-hat is the worst of all. */
static void warn_of_mixing(const lgcp_fit *fit, const double *summary, const sheaf_log *log)
{
    const char *slowest = NULL, *least_agreed = NULL;
    double ess = LEAST_ESS, r_hat = MOST_R_HAT;
    for (int64_t index = 0; index < fit->scalar_names.count; index++) {
        const double *row = summary + index * SHEAF_STATISTICS, own = fmin(row[SHEAF_BULK_ESS], row[SHEAF_TAIL_ESS]);
        const bool stuck = isnan(own) && index < fit->model.parameter_count && !fit->model.parameters[index].fixed;
        if (stuck || own < ess)
            ess = stuck ? 0 : own, slowest = fit->scalar_names.items[index];
        if (row[SHEAF_R_HAT] >= r_hat)
            r_hat = row[SHEAF_R_HAT], least_agreed = fit->scalar_names.items[index];
    }
    if (least_agreed)
        sheaf_say(log, SHEAF_WARNING, "the chains do not agree on %s: R-hat is %.3f, and should be under %g; %s",
                  least_agreed, r_hat, MOST_R_HAT,
                  r_hat < 1.1 ? "--extend lengthens the run" : "try a longer --warmup");
    if (slowest)
        sheaf_say(
            log, SHEAF_WARNING,
            "the draws of %s are worth %.0f independent ones, and its interval needs %g; --extend lengthens the run",
            slowest, ess, LEAST_ESS);
}

/* The draws are piled against a bound if they lie as thick there as the prior's would. */
static void warn_of_range(const lgcp_fit *fit, int field, const double *scalars, const double *summary,
                          const sheaf_log *messages)
{
    const lgcp_model *model = &fit->model;
    const int64_t index = lgcp_scalars_of(model, LGCP_RHO).first + field,
                  draws = fit->options.chains * fit->options.draws;
    const sheaf_scalar *prior = &model->parameters[index].scalar;
    const double bounds[] = {exp(prior->lower), exp(prior->upper)},
                 phi = lgcp_phi_of(model, summary[index * SHEAF_STATISTICS + SHEAF_MEDIAN]);
    double cell = 0, near[2] = {0};
    for (int64_t draw = 0; draw < draws && !model->parameters[index].fixed && !model->prior_only; draw++) {
        const double rho = scalars[draw * fit->scalar_names.count + index];
        const double place = prior->slope > 0 ? (rho - bounds[0]) / (bounds[1] - bounds[0])
                                              : (log(rho) - prior->lower) / (prior->upper - prior->lower);
        near[0] += place<EDGE, near[1] += place> 1 - EDGE;
    }
    const int side = near[1] > near[0];
    if (near[side] > EDGE * (double)draws)
        sheaf_say(messages, SHEAF_WARNING,
                  "%s piles up at its bound of %.3g, where phi is %.3g; the data would allow a %s range than --rho or "
                  "--phi does",
                  fit->scalar_names.items[index], bounds[side], lgcp_phi_of(model, bounds[side]),
                  side ? "shorter" : "longer");
    for (int axis = 0; axis < model->domain.dimensions; axis++)
        cell = fmax(cell, model->domain.spacing[axis]);
    if (phi < cell)
        sheaf_say(messages, SHEAF_WARNING, "phi.%s is %.3g, less than a cell of %.3g; smaller cells would resolve it",
                  model->design.names.items[field], phi, cell);
}

sheaf_status lgcp_finish(void *state, sheaf_job *job)
{
    sheaf_status status = SHEAF_OK;
    const lgcp_fit *fit = state;
    const sheaf_log *log = sheaf_job_log(job);
    double *scalars = NULL, *summary = NULL;
    SHEAF_TRY(lgcp_read_scalars(fit, &scalars));
    SHEAF_TRY(sheaf_array_read_whole(fit->summary, (void **)&summary));
    if (!sheaf_job_request(job)->controls.quiet)
        print_table(fit, summary, log);
    SHEAF_TRY(warn_of_divergences(fit, log));
    warn_of_mixing(fit, summary, log);
    for (int field = 0; field < fit->model.design.fields; field++)
        warn_of_range(fit, field, scalars, summary, log);
    if (sheaf_job_request(job)->controls.export)
        status = lgcp_export(fit, scalars, summary, job);
done:
    free(scalars);
    free(summary);
    return status;
}

/* sheaf recon */
#include "jobs/tomo/methods.h"
#include "jobs/tomo/tomo.h"

/* With --offset-axis auto, the axis counts as offset beyond this part of the detector's width from its middle. */
static const double LEAST_OFFSET = 0.1;

sheaf_ramp_settings tomo_ramp_settings(const tomo *state)
{
    const tomo_options *options = &state->options;
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    const bool far_out = fabs(geometry->center - (geometry->bins - 1) / 2.0) > LEAST_OFFSET * geometry->bins;
    return (sheaf_ramp_settings){geometry, tomo_is_cone(state) ? &state->scan.heights : NULL,
                                 (sheaf_window)options->window, options->zero_padding,
                                 state->coverage.full_turn && (options->offset_axis == TOMO_YES ||
                                                               (options->offset_axis == TOMO_AUTO && far_out))};
}

static sheaf_status check_arc(const tomo *state, const sheaf_log *log)
{
    const tomo_options *options = &state->options;
    const sheaf_coverage *coverage = &state->coverage;
    const char *name = state->data.dataset->name.text;
    if (coverage->arc.extent == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has every view at %g degrees; give --angles or --arc", name,
                          state->angles[0]);
    if (tomo_is_cone(state) && options->pitch != 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is a helix of pitch %g; filtered back-projection needs a circle", name,
                          options->pitch);
    if (options->offset_axis == TOMO_YES && !coverage->full_turn)
        return sheaf_fail(SHEAF_BAD_INPUT, "an offset axis needs a full turn, and %s covers %.4g degrees", name,
                          coverage->arc.extent);
    if (options->geometry != TOMO_PARALLEL && !coverage->full_turn && options->center == SHEAF_AUTOMATIC)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "%s covers %.4g degrees, and finding the axis of a fan or a cone takes a full turn; give "
                          "--center (the middle column is %g)",
                          name, coverage->arc.extent, (state->scan.flat.geometry.bins - 1) / 2.0);
    if (options->geometry != TOMO_PARALLEL && !coverage->full_turn &&
        coverage->arc.extent - coverage->missing < coverage->needed - 0.01) {
        sheaf_set_message(
            "%s covers %.5g degrees, too short an arc: filtered back-projection needs 180 and the fan's angle, %.5g",
            name, coverage->arc.extent - coverage->missing, coverage->needed);
        if (!options->partial_arc)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s; --partial-arc goes ahead anyway", sheaf_message());
        sheaf_say(log, SHEAF_WARNING, "%s", sheaf_message());
    }
    const int last = state->scan.flat.geometry.bins - 1;
    if (!coverage->full_turn && options->center != SHEAF_AUTOMATIC && fabs(options->center - last / 2.0) > last / 4.0)
        sheaf_say(log, SHEAF_WARNING,
                  "the axis is near an edge of the detector, and %.4g degrees are not the full turn that would make up "
                  "for it: values are wrong if the sample reaches more than %.4g columns from the axis",
                  coverage->arc.extent, fmax(fmin(options->center, last - options->center), 0));
    if (coverage->missing > 0.01)
        sheaf_say(log, SHEAF_WARNING,
                  "the views miss %.3g of %.4g degrees; edges that run in those directions will be lost",
                  coverage->missing, options->geometry == TOMO_PARALLEL ? 180 : coverage->arc.extent);
    return SHEAF_OK;
}

static sheaf_status plan_center(tomo *state, sheaf_job *job)
{
    const double *center = &state->options.center;
    const bool searching = *center == SHEAF_AUTOMATIC;
    if (!searching && tomo_ramp_settings(state).offset_axis)
        sheaf_say(sheaf_job_log(job), SHEAF_NOTE,
                  "the axis is offset, so opposite views are blended into a wider field");
    state->center = sheaf_layout_array(sheaf_job_layout(job), (sheaf_array){.path = "/center",
                                                                            .type = SHEAF_FLOAT64,
                                                                            .shape = {1, {1}},
                                                                            .values = searching ? NULL : center});
    sheaf_layout_text(sheaf_job_layout(job), "/center", "units", "pixel");
    return searching ? tomo_add_center_search(state, job) : SHEAF_OK;
}

static sheaf_status plan(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    sheaf_path units;
    state->filters = true;
    state->scan.flat.footprint = SHEAF_FILTERED;
    SHEAF_CHECK(tomo_open_projections(state, job));

    SHEAF_CHECK(tomo_resolve_geometry(state, job, tomo_recon_options));
    SHEAF_CHECK(tomo_open_flats(state, job));
    SHEAF_CHECK(check_arc(state, sheaf_job_log(job)));
    SHEAF_CHECK(tomo_divide(state));
    SHEAF_CHECK(tomo_add_reordering(state, job));
    SHEAF_CHECK(plan_center(state, job));
    SHEAF_CHECK(sheaf_path_format(&units, "1/%s", tomo_length_unit(state).text));
    return tomo_add_slabs(state, job, units.text);
}

const sheaf_method sheaf_recon_method = {
    .name = "recon",
    .state_size = sizeof(tomo),
    .tables = {tomo_recon_options, tomo_projection_input_options, tomo_geometry_options, tomo_work_options},
    .plan = plan,
    .finish = tomo_finish,
    .release = tomo_release,
};

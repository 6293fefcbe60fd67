/* sheaf recon */
#include "jobs/tomo/methods.h"
#include "jobs/tomo/tomo.h"
#include "kernels/tomo/angles.h"

static sheaf_status weigh_views(tomo *state, sheaf_job *job)
{
    const sheaf_geometry *geometry = &state->projection.geometry;
    double missing = 0;
    sheaf_arc arc;
    SHEAF_CHECK(sheaf_angles_arc(geometry->angles, geometry->views, &arc));
    if (arc.extent == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has every view at %g degrees; give --angles or --arc",
                          state->data.dataset->name.text, geometry->angles[0]);
    SHEAF_CHECK(SHEAF_NEW(&state->weights, geometry->views));
    SHEAF_CHECK(sheaf_angles_weights(geometry->angles, geometry->views, state->weights, &missing));
    if (missing > 0)
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "the views miss %.3g of 180 degrees; edges that run in those directions will be lost", missing);
    /* The ramp is over the bin size, and the interpolating projector multiplies by the voxel's area over it. */
    for (int view = 0; view < geometry->views; view++)
        state->weights[view] = (float)(state->weights[view] / (geometry->voxel_x * geometry->voxel_y));
    return SHEAF_OK;
}

static sheaf_status plan_center(tomo *state, sheaf_job *job)
{
    const double *center = &state->options.center;
    const bool searching = *center == SHEAF_AUTOMATIC;
    const int last = state->projection.geometry.bins - 1;
    if (!searching && (*center < -0.5 || *center > last + 0.5))
        return sheaf_fail(SHEAF_BAD_INPUT, "--center %g is off the detector, whose columns are 0 to %d", *center, last);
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
    state->projection.footprint = SHEAF_INTERPOLATING;
    SHEAF_CHECK(tomo_open_projections(state, job));
    SHEAF_CHECK(tomo_resolve_angles(state, job));
    SHEAF_CHECK(tomo_resolve_geometry(state, tomo_recon_options));
    SHEAF_CHECK(tomo_open_flats(state, job));
    SHEAF_CHECK(weigh_views(state, job));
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

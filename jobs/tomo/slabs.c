/* The main phase of project, backproject and recon: a slab of slices is corrected, perhaps filtered, and projected one
 * way or the other. A team divides the views among its ranks. */
#include "jobs/tomo/tomo.h"

enum { RESULT, REPAIRS };

static sheaf_range own_views(const tomo *state, const sheaf_worker *worker)
{
    return sheaf_share(state->projection.geometry.views, TOMO_VIEW_STEP, worker->rank, worker->size);
}

static sheaf_projection own_projection(const tomo *state, const sheaf_worker *worker)
{
    const sheaf_range views = own_views(state, worker);
    sheaf_projection projection = state->projection;
    projection.geometry.angles += views.first;
    projection.geometry.views = (int)views.count;
    projection.capacity = (int)worker->capacity;
    return projection;
}

static sheaf_ramp_settings own_ramp(const tomo *state, const sheaf_worker *worker)
{
    const sheaf_range views = own_views(state, worker);
    return (sheaf_ramp_settings){(int)views.count, state->projection.geometry.bins, (sheaf_window)state->options.window,
                                 state->options.zero_padding, state->weights + views.first};
}

static sheaf_slab result_slab(const tomo *state, int64_t slices)
{
    const sheaf_geometry *geometry = &state->projection.geometry;
    return state->projection.forward ? sheaf_sinogram_slab((int)slices, geometry->views, geometry->bins)
                                     : sheaf_image_slab((int)slices, geometry->rows, geometry->columns);
}

/* The elements in each of a rank's buffers. */
typedef struct {
    int64_t corrected, responses, unrounded;
} buffer_sizes;

static buffer_sizes size_buffers(const tomo *state, const sheaf_worker *worker)
{
    const sheaf_geometry *geometry = &state->projection.geometry;
    const int64_t per_slice = state->projection.forward ? (int64_t)geometry->rows * geometry->columns
                                                        : own_views(state, worker).count * geometry->bins;
    return (buffer_sizes){
        .corrected = worker->capacity * per_slice,
        .responses = worker->capacity * geometry->bins,
        .unrounded =
            state->result->type == SHEAF_FLOAT16 ? sheaf_slab_elements(result_slab(state, worker->capacity)) : 0,
    };
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    const sheaf_projection projection = own_projection(state, worker);
    const buffer_sizes sizes = size_buffers(state, worker);
    SHEAF_CHECK(sheaf_projector_estimate(worker->device, &projection, &needs->work_bytes, &needs->kernel));
    needs->work_bytes += (sizes.corrected + sizes.unrounded) * (int64_t)sizeof(float) +
                         sizes.responses * (int64_t)sizeof(sheaf_response);
    if (state->weights) {
        const sheaf_ramp_settings ramp = own_ramp(state, worker);
        needs->work_bytes += sheaf_ramp_bytes(&ramp);
    }
    needs->input_bytes = tomo_piece_bytes(state, worker->capacity, own_views(state, worker));
    needs->load_bytes = tomo_piece_load_bytes(state, worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status begin(void *job_state, const sheaf_worker *worker)
{
    tomo *state = job_state;
    const sheaf_projection projection = own_projection(state, worker);
    const buffer_sizes sizes = size_buffers(state, worker);
    SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->corrected, sizes.corrected));
    SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->responses, sizes.responses));
    if (sizes.unrounded)
        SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->unrounded, sizes.unrounded));
    if (state->weights) {
        const sheaf_ramp_settings ramp = own_ramp(state, worker);
        SHEAF_CHECK(sheaf_ramp_create(worker->device, &ramp, &state->ramp));
    }
    return sheaf_projector_create(worker->device, &projection, &state->projector);
}

static void end(void *job_state, const sheaf_worker *worker)
{
    tomo *state = job_state;
    sheaf_projector_destroy(state->projector);
    sheaf_ramp_destroy(state->ramp);
    worker->device->ops->release(state->corrected);
    worker->device->ops->release(state->responses);
    worker->device->ops->release(state->unrounded);
}

static sheaf_status load(void *state, const sheaf_worker *worker, sheaf_range slices, void *input)
{
    return tomo_piece_load(state, slices, own_views(state, worker), input, worker->device->threads);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, sheaf_range slices, const void *input,
                            void *const *results)
{
    tomo *state = job_state;
    const int count = (int)slices.count;
    const sheaf_range views = own_views(state, worker);
    const sheaf_slab slab = result_slab(state, count);
    float *values = state->unrounded ? state->unrounded : results[RESULT];
    SHEAF_CHECK(tomo_piece_correct(state, worker->device, count, views, input, state->responses, state->corrected,
                                   results[REPAIRS]));
    if (state->ramp)
        SHEAF_CHECK(sheaf_ramp_apply(state->ramp, state->corrected, count));
    if (state->projection.forward) {
        SHEAF_CHECK(
            sheaf_projector_apply(state->projector, state->corrected, values + views.first * slab.line_stride, count));
        SHEAF_CHECK(sheaf_team_gather(worker->team, values, slab.line_stride * (int64_t)sizeof *values, slab.lines,
                                      TOMO_VIEW_STEP));
    } else {
        SHEAF_CHECK(sheaf_projector_apply(state->projector, state->corrected, values, count));
        SHEAF_CHECK(sheaf_team_sum(worker->team, values, SHEAF_FLOAT32, sheaf_slab_elements(slab)));
        SHEAF_CHECK(sheaf_team_sum(worker->team, results[REPAIRS], SHEAF_INT64, slices.count * SHEAF_TALLIES));
    }
    if (!state->unrounded)
        return SHEAF_OK;
    return sheaf_tomo_ops_for(worker->device)->narrow(worker->device, values, slab, results[RESULT], results[REPAIRS]);
}

sheaf_status tomo_add_slabs(tomo *state, sheaf_job *job, const char *units)
{
    const sheaf_geometry *geometry = &state->projection.geometry;
    const bool forward = state->projection.forward;
    const int64_t slices = state->slices.count;
    const sheaf_array result = {
        .type = (sheaf_type)state->options.output_type,
        .shape = forward ? (sheaf_shape){3, {geometry->views, slices, geometry->bins}}
                         : (sheaf_shape){3, {slices, geometry->rows, geometry->columns}},
        .place = forward ? SHEAF_IN_STORE : SHEAF_AS_OUTPUT,
    };
    tomo_declare_result(state, job, result, units);
    tomo_record_geometry(state, job);
    state->repairs = sheaf_layout_array(
        sheaf_job_layout(job),
        (sheaf_array){.path = "/repairs", .type = SHEAF_INT64, .shape = {2, {slices, SHEAF_TALLIES}}});
    sheaf_layout_text(sheaf_job_layout(job), "/repairs", "columns", "repaired, floored, saturated");
    return sheaf_job_add_phase(job,
                               &(sheaf_phase){
                                   .name = "slabs",
                                   .items_name = "slices",
                                   .items = slices,
                                   .grain = TOMO_SLAB_SLICES,
                                   .cpu_piece = SHEAF_CPU_LANES,
                                   .split = "angles",
                                   .split_asked = state->options.split,
                                   .results = {[RESULT] = {state->result, forward}, [REPAIRS] = {state->repairs, 0}},
                                   .measure = measure,
                                   .begin = begin,
                                   .load = load,
                                   .compute = compute,
                                   .end = end,
                               });
}

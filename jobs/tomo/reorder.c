/* Detectors compress each frame whole, and a slab needs a few rows of every frame. Rather than decompress the scan once
 * for each slab, this phase does so once, into a scratch file. */
#include "jobs/tomo/tomo.h"

enum { LEAST_UNIT_VIEWS = 64, LEAST_SLABS = 3 };

static sheaf_box frames_of(const tomo *state, sheaf_range views)
{
    return sheaf_box_narrow(sheaf_box_narrow(sheaf_box_whole(state->data.shape), 0, views), 1, state->slices);
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    needs->input_bytes = tomo_stack_bytes(&state->data, frames_of(state, (sheaf_range){0, worker->capacity}));
    needs->load_bytes = tomo_stack_read_bytes(&state->data, worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status load(void *job_state, const sheaf_worker *worker, sheaf_range views, void *input)
{
    const tomo *state = job_state;
    return tomo_stack_read(&state->data, frames_of(state, views), input, worker->device->threads);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, sheaf_range views, const void *input,
                            void *const *results)
{
    const tomo *state = job_state;
    return worker->device->ops->copy(worker->device, results[0], input,
                                     tomo_stack_bytes(&state->data, frames_of(state, views)));
}

sheaf_status tomo_add_reordering(tomo *state, sheaf_job *job)
{
    const sheaf_dataset *data = state->data.dataset;
    const int64_t views = state->data.shape.size[0];
    if (!data->compressed || data->chunk.rank != 3 ||
        sheaf_ceil_div(sheaf_min(data->chunk.size[1], state->slices.count), TOMO_SLAB_SLICES) < LEAST_SLABS)
        return SHEAF_OK;
    state->reordered = sheaf_layout_array(sheaf_job_layout(job),
                                          (sheaf_array){.path = "frames",
                                                        .type = data->type,
                                                        .shape = {3, {views, state->slices.count, data->shape.size[2]}},
                                                        .place = SHEAF_IN_SCRATCH});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "reorder",
                                        .items_name = "views",
                                        .items = views,
                                        .grain = sheaf_round_up(LEAST_UNIT_VIEWS, data->chunk.size[0]),
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{state->reordered, 0}},
                                        .measure = measure,
                                        .load = load,
                                        .compute = compute,
                                    });
}

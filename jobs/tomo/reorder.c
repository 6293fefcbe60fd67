/* Detectors compress each frame whole, and a slab needs a few rows of every frame. Rather than decompress the scan once
 * for each slab, this phase does so once, into a scratch file. The same goes for a cone's bands of a volume. */
#include "jobs/tomo/tomo.h"

enum { LEAST_UNIT_VIEWS = 64, LEAST_SLABS = 3 };

static sheaf_box frames_of(const tomo *state, sheaf_range views)
{
    return sheaf_box_narrow(state->selection, 0, views);
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    needs->input_bytes = tomo_stack_bytes(&state->data, frames_of(state, (sheaf_range){0, worker->capacity}));
    needs->load_bytes = tomo_stack_read_bytes(&state->data, worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status load(void *job_state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                         int64_t *bytes)
{
    (void)bytes;
    const tomo *state = job_state;
    return tomo_stack_read(&state->data, 0, frames_of(state, part->items), input, worker->device->threads);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    const tomo *state = job_state;
    return worker->device->ops->copy(worker->device, results[0], input,
                                     tomo_stack_bytes(&state->data, frames_of(state, part->items)));
}

sheaf_status tomo_add_reordering(tomo *state, sheaf_job *job)
{
    const sheaf_dataset *data = state->data.dataset;
    const int64_t views = state->data.shape.size[0];
    const int64_t rows = state->selection.count[1];
    const bool forward = state->scan.flat.forward;
    if ((forward && !tomo_is_cone(state)) || !data->compressed || data->chunk.rank != 3 ||
        sheaf_ceil_div(sheaf_min(data->chunk.size[1], rows), TOMO_SLAB_SLICES) < LEAST_SLABS)
        return SHEAF_OK;
    state->reordered =
        sheaf_layout_array(sheaf_job_layout(job), (sheaf_array){.path = "frames",
                                                                .type = data->type,
                                                                .shape = {3, {views, rows, data->shape.size[2]}},
                                                                .place = SHEAF_IN_SCRATCH});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "reorder",
                                        .items_name = forward ? "slices" : "views",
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

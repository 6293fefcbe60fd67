#include "mpi/reordering.h"

enum { LEAST_UNIT_FRAMES = 64, LEAST_SLABS = 3 };

static sheaf_box frames_box(const sheaf_reordering *reordering, sheaf_range frames)
{
    return sheaf_box_narrow(reordering->box, 0, frames);
}

static int64_t frames_bytes(const sheaf_reordering *reordering, int64_t frames)
{
    return sheaf_box_elements(frames_box(reordering, (sheaf_range){0, frames})) *
           sheaf_type_size(reordering->dataset->type);
}

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const sheaf_reordering *reordering = state;
    needs->input_bytes = frames_bytes(reordering, worker->capacity);
    needs->load_bytes = sheaf_dataset_read_bytes(reordering->dataset, worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    (void)bytes;
    const sheaf_reordering *reordering = state;
    return reordering->read(reordering->source, frames_box(reordering, part->items), input, worker->device->threads);
}

static sheaf_status copy(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                         void *const *results)
{
    return worker->device->ops->copy(worker->device, results[0], input, frames_bytes(state, part->items.count));
}

sheaf_status sheaf_reordering_add(sheaf_reordering *reordering, sheaf_job *job, const char *items_name,
                                  int64_t slab_rows)
{
    const sheaf_dataset *data = reordering->dataset;
    const int64_t *count = reordering->box.count;
    if (!data->compressed || data->chunk.rank != 3 ||
        sheaf_ceil_div(sheaf_min(data->chunk.size[1], count[1]), slab_rows) < LEAST_SLABS)
        return SHEAF_OK;
    reordering->scratch =
        sheaf_layout_array(sheaf_job_layout(job),
                           (sheaf_array){"frames", data->type, {3, {count[0], count[1], count[2]}}, SHEAF_IN_SCRATCH});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "reorder",
                                        .items_name = items_name,
                                        .items = count[0],
                                        .grain = sheaf_round_up(LEAST_UNIT_FRAMES, data->chunk.size[0]),
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{reordering->scratch, 0}},
                                        .state = reordering,
                                        .measure = measure,
                                        .load = load,
                                        .compute = copy,
                                    });
}

sheaf_status sheaf_reordering_read(const sheaf_reordering *reordering, sheaf_box box, void *values, int threads)
{
    if (!reordering->scratch)
        return reordering->read(reordering->source, box, values, threads);
    box.first[1] -= reordering->box.first[1];
    box.first[2] -= reordering->box.first[2];
    return sheaf_array_read(reordering->scratch, box, values, threads);
}

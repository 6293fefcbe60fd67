/* uint16 output. With no --output-range the volume goes to a scratch file first, with each slice's extremes. One more
 * phase then finds the range, and another rounds the volume into it. */
#include "jobs/tomo/tomo.h"
#include "kernels/tomo/finishing.h"

void tomo_declare_scaling(tomo *state, sheaf_job *job)
{
    sheaf_layout *layout = sheaf_job_layout(job);
    const bool given = state->options.output_range.count;
    memcpy(state->range, state->options.output_range.values, sizeof state->range);
    state->stored_range = sheaf_layout_array(layout, (sheaf_array){.path = "/data_range",
                                                                   .type = SHEAF_FLOAT64,
                                                                   .shape = {1, {2}},
                                                                   .values = given ? state->range : NULL});
    sheaf_layout_text(layout, "/data", "scale",
                      "value = data_range[0] + data * (data_range[1] - data_range[0]) / 65535");
    if (given)
        return;
    sheaf_shape shape = state->result->shape;
    state->arrays[TOMO_VALUES] = sheaf_layout_array(
        layout, (sheaf_array){.path = "volume", .type = SHEAF_FLOAT32, .shape = shape, .place = SHEAF_IN_SCRATCH});
    shape.size[--shape.rank - 1] = 2;
    state->arrays[TOMO_EXTREMES] =
        sheaf_layout_array(layout, (sheaf_array){.path = "/extremes", .type = SHEAF_FLOAT64, .shape = shape});
}

static sheaf_status measure_extremes(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    (void)worker;
    needs->input_bytes = sheaf_array_bytes(((const tomo *)state)->arrays[TOMO_EXTREMES]);
    return SHEAF_OK;
}

static sheaf_status load_extremes(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                                  int64_t *bytes)
{
    (void)part, (void)bytes;
    const sheaf_array *extremes = ((const tomo *)state)->arrays[TOMO_EXTREMES];
    return sheaf_array_read(extremes, sheaf_box_whole(extremes->shape), input, worker->device->threads);
}

static sheaf_status find_range(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                               void *const *results)
{
    (void)worker, (void)part;
    const double *extremes = input;
    double *range = results[0];
    range[0] = range[1] = extremes[0];
    for (int64_t index = 0; index < sheaf_shape_elements(((const tomo *)state)->arrays[TOMO_EXTREMES]->shape); index++)
        range[0] = fmin(range[0], extremes[index]), range[1] = fmax(range[1], extremes[index]);
    if (range[0] == range[1])
        range[1] += fmax(fabs(range[1]), 1);
    return SHEAF_OK;
}

static sheaf_status fetch_range(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    SHEAF_CHECK(sheaf_job_fetch(job, state->stored_range, state->range));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "0 to 65535 stand for --output-range %.9g,%.9g (/data_range)",
              state->range[0], state->range[1]);
    return SHEAF_OK;
}

static sheaf_status measure_slices(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    needs->input_bytes =
        sheaf_box_elements(tomo_output_box(state, (sheaf_range){0, worker->capacity})) * (int64_t)sizeof(float);
    return SHEAF_OK;
}

static sheaf_status load_slices(void *job_state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                                int64_t *bytes)
{
    (void)bytes;
    const tomo *state = job_state;
    const sheaf_box box = tomo_output_box(state, part->items);
    return sheaf_array_read(state->arrays[TOMO_VALUES],
                            state->source.data.members ? sheaf_box_stack(part->members, box) : box, input,
                            worker->device->threads);
}

static sheaf_status round_slices(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                                 void *const *results)
{
    const tomo *state = job_state;
    const sheaf_finishing work = {(float *)input, tomo_output_slab(state, tomo_output_box(state, part->items)),
                                  .low = state->range[0], .high = state->range[1], .narrowed = results[0]};
    return sheaf_round_to_uint16(worker->device, &work, sheaf_slab_extent(work.slab));
}

sheaf_status tomo_add_scaling(tomo *state, sheaf_job *job)
{
    const sheaf_shape shape = state->result->shape;
    SHEAF_CHECK(sheaf_job_add_phase(job, &(sheaf_phase){
                                             .name = "range",
                                             .items_name = "ranges",
                                             .items = 1,
                                             .grain = 1,
                                             .on_host = true,
                                             .essential = true,
                                             .results = {{state->stored_range, SHEAF_NO_AXIS}},
                                             .measure = measure_extremes,
                                             .load = load_extremes,
                                             .compute = find_range,
                                             .conclude = fetch_range,
                                         }));
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "rounding",
                                        .items_name = "slices",
                                        .items = shape.size[shape.rank - 3],
                                        .grain = TOMO_SLAB_SLICES,
                                        .members = state->source.data.members,
                                        .member_grain = 1,
                                        .cpu_piece = 8,
                                        .on_host = true,
                                        .results = {{state->result, 0}},
                                        .measure = measure_slices,
                                        .load = load_slices,
                                        .compute = round_slices,
                                    });
}

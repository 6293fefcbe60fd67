/* The main phase of project, backproject and recon: a part of the input is corrected, perhaps filtered, and projected
 * one way or the other. A team divides the views among its ranks. */
#include "jobs/tomo/tomo.h"

enum { RESULT, REPAIRS };

static sheaf_cone_projection own_projection(const tomo *state, const sheaf_worker *worker)
{
    const tomo_reading largest = tomo_largest_reading(state, worker);
    sheaf_cone_projection own = state->scan;
    sheaf_geometry *geometry = &own.flat.geometry;
    if (state->filters) {
        const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
        *geometry = sheaf_ramp_output(&ramp);
    }
    own.largest_input = (sheaf_shape){
        3, {largest.box.count[0], largest.box.count[1], own.flat.forward ? geometry->columns : geometry->bins}};
    own.flat.batch = own.flat.capacity = (int)largest.members.count;
    if (!tomo_is_cone(state)) {
        const sheaf_box views = tomo_own_views(worker, (sheaf_box){1, {0}, {geometry->views}});
        geometry->angles += views.first[0];
        geometry->views = (int)views.count[0];
        own.flat.batch = own.heights.slices;
        own.flat.capacity = (int)worker->capacity;
    }
    return own;
}

/* The elements in each of a rank's buffers. */
typedef struct {
    int64_t responses, corrected, widened, unrounded;
} buffer_sizes;

static buffer_sizes size_buffers(const tomo *state, const sheaf_worker *worker)
{
    const tomo_reading largest = tomo_largest_reading(state, worker);
    const int64_t members = largest.members.count,
                  outputs = sheaf_box_elements(tomo_output_box(state, (sheaf_range){0, worker->capacity}));
    return (buffer_sizes){
        .responses = state->flats.dataset ? largest.box.count[1] * largest.box.count[2] : 0,
        .corrected = members * sheaf_box_elements(largest.box),
        .widened = state->filters && tomo_ramp_settings(state).offset_axis
                       ? members * sheaf_shape_elements(own_projection(state, worker).largest_input)
                       : 0,
        .unrounded = state->result->type == SHEAF_FLOAT16 ? members * outputs : 0,
    };
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    const tomo_reading largest = tomo_largest_reading(state, worker);
    const sheaf_cone_projection projection = own_projection(state, worker);
    const buffer_sizes sizes = size_buffers(state, worker);
    if (tomo_is_cone(state))
        needs->work_bytes = sheaf_cone_estimate(worker->device, &projection, &needs->kernel);
    else
        SHEAF_CHECK(sheaf_projector_estimate(worker->device, &projection.flat, &needs->work_bytes, &needs->kernel));
    needs->work_bytes += (sizes.corrected + sizes.widened + sizes.unrounded) * (int64_t)sizeof(float) +
                         sizes.responses * (int64_t)sizeof(sheaf_response);
    if (state->filters) {
        const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
        needs->work_bytes += sheaf_ramp_bytes(&ramp);
    }
    needs->input_bytes = tomo_reading_bytes(state, &largest);
    needs->load_bytes = tomo_reading_load_bytes(state, worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status begin(void *job_state, const sheaf_worker *worker)
{
    tomo *state = job_state;
    const sheaf_cone_projection projection = own_projection(state, worker);
    const buffer_sizes sizes = size_buffers(state, worker);
    SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->responses, sizes.responses));
    SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->corrected, sizes.corrected));
    if (sizes.widened)
        SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->widened, sizes.widened));
    if (sizes.unrounded)
        SHEAF_CHECK(SHEAF_DEVICE_NEW(worker->device, &state->unrounded, sizes.unrounded));
    if (state->filters) {
        const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
        SHEAF_CHECK(sheaf_ramp_create(worker->device, &ramp, &state->ramp));
    }
    return tomo_is_cone(state) ? sheaf_cone_create(worker->device, &projection, &state->cone)
                               : sheaf_projector_create(worker->device, &projection.flat, &state->projector);
}

static void end(void *job_state, const sheaf_worker *worker)
{
    tomo *state = job_state;
    sheaf_projector_destroy(state->projector);
    sheaf_cone_destroy(state->cone);
    sheaf_ramp_destroy(state->ramp);
    worker->device->ops->release(state->responses);
    worker->device->ops->release(state->corrected);
    worker->device->ops->release(state->widened);
    worker->device->ops->release(state->unrounded);
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    const tomo_reading reading = tomo_reading_for(state, worker, part);
    *bytes = tomo_reading_bytes(state, &reading);
    return tomo_reading_load(state, &reading, input, worker->device->threads);
}

/* Leaves the projector's input, a `*box` of each member, in the widened buffer if there is one and else in the
 * corrected. */
static sheaf_status prepare(tomo *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            int64_t *repairs, sheaf_box *box)
{
    const tomo_reading reading = tomo_reading_for(state, worker, part);
    *box = reading.box;
    if (state->widened)
        box->count[2] = own_projection(state, worker).flat.geometry.bins;
    for (int member = 0; member < part->members.count; member++) {
        float *corrected = state->corrected + member * sheaf_box_elements(reading.box);
        const sheaf_tallies tallies =
            tomo_reading_tallies(state, part, &reading, repairs + member * part->items.count * SHEAF_TALLIES);
        SHEAF_CHECK(
            tomo_reading_correct(state, worker->device, &reading, member, input, state->responses, corrected, tallies));
        if (state->ramp)
            SHEAF_CHECK(sheaf_ramp_apply(
                state->ramp, corrected, state->widened ? state->widened + member * sheaf_box_elements(*box) : corrected,
                sheaf_box_range(box, 0), sheaf_box_range(box, 1)));
    }
    return SHEAF_OK;
}

static sheaf_status project(tomo *state, const sheaf_worker *worker, const sheaf_part *part, sheaf_box input,
                            float *values)
{
    const bool forward = state->scan.flat.forward;
    const float *prepared = state->widened ? state->widened : state->corrected;
    const sheaf_box whole = tomo_output_box(state, part->items);
    const sheaf_box own = forward ? tomo_own_views(worker, whole) : whole;
    values += sheaf_box_offset(own, whole);
    if (!state->cone)
        return sheaf_projector_apply(state->projector, prepared, values, (int)part->items.count);
    const sheaf_cone_part cone_part = {forward ? input : own, forward ? own : input, (int)part->members.count,
                                       sheaf_box_elements(whole), part->pass > 0};
    return sheaf_cone_apply(state->cone, &cone_part, prepared, values);
}

/* Joins the team's shares of one member, and makes of them what the file takes. */
static sheaf_status complete(const tomo *state, const sheaf_worker *worker, const sheaf_part *part, int64_t member,
                             void *const *results)
{
    const sheaf_box box = tomo_output_box(state, part->items);
    const int64_t count = sheaf_box_elements(box);
    const sheaf_tallies tallies = {(int64_t *)results[REPAIRS] + member * part->items.count * SHEAF_TALLIES,
                                   SHEAF_TALLIES};
    float *values = (state->unrounded ? state->unrounded : (float *)results[RESULT]) + member * count;
    if (state->scan.flat.forward) {
        SHEAF_CHECK(sheaf_team_gather(worker->team, values, count / box.count[0] * (int64_t)sizeof *values,
                                      box.count[0], TOMO_VIEW_STEP));
        SHEAF_CHECK(tomo_add_noise(state, worker->device, part->members.first + member, box, values, tallies));
    } else {
        SHEAF_CHECK(sheaf_team_sum(worker->team, values, SHEAF_FLOAT32, count));
        SHEAF_CHECK(sheaf_team_sum(worker->team, tallies.counts, SHEAF_INT64, part->items.count * SHEAF_TALLIES));
    }
    if (!state->unrounded)
        return SHEAF_OK;
    return sheaf_tomo_ops_for(worker->device)
        ->narrow(worker->device, values, tomo_output_slab(state, box), (uint16_t *)results[RESULT] + member * count,
                 tallies);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    tomo *state = job_state;
    sheaf_box prepared;
    if (part->pass == 0)
        SHEAF_CHECK(worker->device->ops->clear(worker->device, results[REPAIRS],
                                               part->members.count * part->items.count * SHEAF_TALLIES *
                                                   (int64_t)sizeof(int64_t)));
    SHEAF_CHECK(prepare(state, worker, part, input, results[REPAIRS], &prepared));
    SHEAF_CHECK(project(state, worker, part, prepared, state->unrounded ? state->unrounded : results[RESULT]));
    for (int64_t member = 0; member < part->members.count && part->pass + 1 == part->passes; member++)
        SHEAF_CHECK(complete(state, worker, part, member, results));
    return SHEAF_OK;
}

sheaf_status tomo_add_slabs(tomo *state, sheaf_job *job, const char *units)
{
    const tomo_division *division = &state->division;
    const bool cone = tomo_is_cone(state);
    tomo_declare_result(state, job, units);
    tomo_declare_repairs(state, job);
    tomo_record_geometry(state, job);
    return sheaf_job_add_phase(
        job, &(sheaf_phase){
                 .name = "slabs",
                 .items_name = cone && state->scan.flat.forward ? "views" : "slices",
                 .items = division->items,
                 .grain = division->grain,
                 .members = state->data.members,
                 .member_grain = division->member_grain,
                 .cpu_piece = cone ? 0 : SHEAF_CPU_LANES,
                 .split = "angles",
                 .split_asked = state->options.split,
                 .results = {[RESULT] = {state->result, division->axis}, [REPAIRS] = {state->repairs, 0}},
                 .measure = measure,
                 .begin = begin,
                 .count_passes = cone ? tomo_count_passes : NULL,
                 .load = load,
                 .compute = compute,
                 .end = end,
             });
}

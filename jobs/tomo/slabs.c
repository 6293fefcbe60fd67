/* The main phase of project, backproject and filtered back-projection: a part of the input is corrected, perhaps
 * filtered, and projected one way or the other. A team divides the views among its ranks. */
#include "jobs/tomo/tomo.h"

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

static sheaf_status take_memory(const tomo *state, const sheaf_worker *worker, tomo_tools *tools)
{
    const tomo_reading largest = tomo_largest_reading(state, worker);
    SHEAF_POOL_NEW(&tools->pool, &tools->corrected, largest.members.count * sheaf_box_elements(largest.box));
    if (state->filters && tomo_ramp_settings(state).offset_axis)
        SHEAF_POOL_NEW(&tools->pool, &tools->widened,
                       largest.members.count * sheaf_shape_elements(own_projection(state, worker).largest_input));
    tomo_take_finishing(state, worker, tools);
    return tools->pool.status;
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    const tomo_reading largest = tomo_largest_reading(state, worker);
    const sheaf_cone_projection projection = own_projection(state, worker);
    tomo_tools tools = {0};
    if (tomo_is_cone(state))
        needs->work_bytes = sheaf_cone_estimate(worker->device, &projection, &needs->kernel);
    else
        SHEAF_CHECK(sheaf_projector_estimate(worker->device, &projection.flat, &needs->work_bytes, &needs->kernel));
    take_memory(state, worker, &tools);
    needs->work_bytes += tools.pool.bytes;
    if (state->filters) {
        const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
        needs->work_bytes += sheaf_ramp_bytes(&ramp);
    }
    tomo_reading_measure(&largest, worker->device, needs);
    return SHEAF_OK;
}

static sheaf_status begin(void *job_state, const sheaf_worker *worker)
{
    tomo *state = job_state;
    tomo_tools *tools = &state->tools;
    const tomo_reading largest = tomo_largest_reading(state, worker);
    const sheaf_cone_projection projection = own_projection(state, worker);
    tools->pool.device = worker->device;
    SHEAF_CHECK(take_memory(state, worker, tools));
    SHEAF_CHECK(tomo_preparer_begin(&tools->preparer, worker->device, &largest));
    if (state->filters) {
        const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
        SHEAF_CHECK(sheaf_ramp_create(worker->device, &ramp, &tools->ramp));
    }
    return tomo_is_cone(state) ? sheaf_cone_create(worker->device, &projection, &tools->cone)
                               : sheaf_projector_create(worker->device, &projection.flat, &tools->projector);
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    const tomo_reading reading = tomo_reading_for(state, worker, part);
    return tomo_reading_load(&reading, input, worker->device->threads, bytes);
}

/* Leaves the projector's input, a `*box` of each member, in the widened buffer if there is one and else in the
 * corrected. */
static sheaf_status prepare(tomo *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            int64_t *repairs, sheaf_box *box)
{
    tomo_tools *tools = &state->tools;
    const tomo_reading reading = tomo_reading_for(state, worker, part);
    *box = reading.box;
    if (tools->widened)
        box->count[2] = own_projection(state, worker).flat.geometry.bins;
    for (int member = 0; member < part->members.count; member++) {
        float *corrected = tools->corrected + member * sheaf_box_elements(reading.box);
        const sheaf_tallies tallies =
            tomo_reading_tallies(state, part, &reading, repairs + member * part->items.count * SHEAF_TALLIES);
        SHEAF_CHECK(tomo_prepare(&tools->preparer, &reading, member, input, corrected, tallies));
        if (tools->ramp)
            SHEAF_CHECK(sheaf_ramp_apply(
                tools->ramp, corrected, tools->widened ? tools->widened + member * sheaf_box_elements(*box) : corrected,
                sheaf_box_range(box, 0), sheaf_box_range(box, 1)));
    }
    return SHEAF_OK;
}

static sheaf_status project(tomo *state, const sheaf_worker *worker, const sheaf_part *part, sheaf_box input,
                            float *values)
{
    const tomo_tools *tools = &state->tools;
    const bool forward = state->scan.flat.forward;
    const float *prepared = tools->widened ? tools->widened : tools->corrected;
    const sheaf_box whole = tomo_output_box(state, part->items);
    const sheaf_box own = forward ? tomo_own_views(worker, whole) : whole;
    values += sheaf_box_offset(own, whole);
    if (!tools->cone)
        return sheaf_projector_apply(tools->projector, prepared, values, (int)part->items.count);
    const sheaf_cone_part cone_part = {forward ? input : own, forward ? own : input, (int)part->members.count,
                                       sheaf_box_elements(whole), part->pass > 0};
    return sheaf_cone_apply(tools->cone, &cone_part, prepared, values);
}

/* Joins the team's shares of one member, and makes of them what the file takes. */
static sheaf_status complete(const tomo *state, const sheaf_worker *worker, const sheaf_part *part, int64_t member,
                             void *const *results)
{
    const sheaf_box box = tomo_output_box(state, part->items);
    const int64_t count = sheaf_box_elements(box);
    int64_t *counts = (int64_t *)results[TOMO_REPAIRS] + member * part->items.count * SHEAF_TALLIES;
    float *values = tomo_values(state, results) + member * count;
    if (state->scan.flat.forward) {
        SHEAF_CHECK(sheaf_team_gather(worker->team, values, count / box.count[0] * (int64_t)sizeof *values,
                                      box.count[0], TOMO_VIEW_STEP));
        SHEAF_CHECK(tomo_add_noise(state, worker->device, part->members.first + member, box, values,
                                   sheaf_tallies_in(counts, SHEAF_TALLIES)));
    } else {
        SHEAF_CHECK(sheaf_team_sum(worker->team, values, SHEAF_FLOAT32, count));
        SHEAF_CHECK(sheaf_team_sum(worker->team, counts, SHEAF_INT64, part->items.count * SHEAF_TALLIES));
    }
    return tomo_finish_values(state, worker->device, part, member, results);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    tomo *state = job_state;
    sheaf_box prepared;
    SHEAF_CHECK(tomo_clear_tallies(worker->device, part, results[TOMO_REPAIRS]));
    SHEAF_CHECK(prepare(state, worker, part, input, results[TOMO_REPAIRS], &prepared));
    SHEAF_CHECK(project(state, worker, part, prepared, tomo_values(state, results)));
    for (int64_t member = 0; member < part->members.count && part->pass + 1 == part->passes; member++)
        SHEAF_CHECK(complete(state, worker, part, member, results));
    return SHEAF_OK;
}

sheaf_phase tomo_slab_phase(const tomo *state)
{
    const tomo_division *division = &state->division;
    const bool cone = tomo_is_cone(state);
    return (sheaf_phase){
        .name = "slabs",
        .items_name = cone && state->scan.flat.forward ? "views" : "slices",
        .items = division->items,
        .grain = division->grain,
        .members = state->source.data.members,
        .member_grain = division->member_grain,
        .cpu_piece = cone ? 0 : SHEAF_CPU_LANES,
        .splits = {[SHEAF_SPLIT_WORK] = "angles"},
        .split_asked = (sheaf_split)state->options.split,
        .measure = measure,
        .begin = begin,
        .count_passes = cone ? tomo_count_passes : NULL,
        .load = load,
        .compute = compute,
        .end = tomo_drop_tools,
    };
}

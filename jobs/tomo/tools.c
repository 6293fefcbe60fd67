/* What the main phases share: their memory, and the way from their values to the file. */
#include "jobs/tomo/tomo.h"
#include "kernels/tomo/finishing.h"

void tomo_take_finishing(const tomo *state, const sheaf_worker *worker, tomo_tools *tools)
{
    const int64_t members = sheaf_clamp(state->source.data.members, 1, state->division.member_grain);
    const sheaf_box box = tomo_output_box(state, (sheaf_range){0, worker->capacity});
    if (state->arrays[TOMO_VALUES]->type != SHEAF_FLOAT32)
        SHEAF_POOL_NEW(&tools->pool, &tools->unrounded, members * sheaf_box_elements(box));
    if (state->arrays[TOMO_EXTREMES]) {
        SHEAF_POOL_NEW(&tools->pool, &tools->totals.planes, box.count[0]);
        SHEAF_POOL_NEW(&tools->pool, &tools->totals.lines, box.count[0] * box.count[1]);
    }
}

float *tomo_values(const tomo *state, void *const *results)
{
    return state->tools.unrounded ? state->tools.unrounded : results[TOMO_VALUES];
}

sheaf_status tomo_clear_tallies(sheaf_device *device, const sheaf_part *part, int64_t *counts)
{
    const int64_t count = part->members.count * part->items.count * SHEAF_TALLIES;
    return part->pass == 0 ? device->ops->clear(device, counts, count * (int64_t)sizeof *counts) : SHEAF_OK;
}

static sheaf_status find_extremes(const tomo *state, sheaf_device *device, sheaf_finishing work, double *extremes)
{
    work.extremes = extremes;
    work.peaks = state->tools.totals.planes;
    for (work.side = 0; work.side < 2; work.side++) {
        SHEAF_CHECK(sheaf_find_peaks(device, &work, sheaf_slab_extent(work.slab), state->tools.totals));
        SHEAF_CHECK(sheaf_keep_peaks(device, &work, (sheaf_extent){1, 1, work.slab.slices}));
    }
    return SHEAF_OK;
}

sheaf_status tomo_finish_values(const tomo *state, sheaf_device *device, const sheaf_part *part, int64_t member,
                                void *const *results)
{
    const sheaf_slab slab = tomo_output_slab(state, tomo_output_box(state, part->items));
    const int64_t first = member * sheaf_slab_elements(slab), first_item = member * part->items.count;
    const sheaf_finishing work = {
        .values = tomo_values(state, results) + first,
        .slab = slab,
        .circle = sheaf_circle_in(&state->scan.flat.geometry),
        .low = state->range[0],
        .high = state->range[1],
        .narrowed = (uint16_t *)results[TOMO_VALUES] + first,
        .tallies = sheaf_tallies_in((int64_t *)results[TOMO_REPAIRS] + first_item * SHEAF_TALLIES, SHEAF_TALLIES)};
    if (state->options.circle && state->filters)
        SHEAF_CHECK(sheaf_keep_circle(device, &work, sheaf_slab_extent(slab)));
    if (results[TOMO_EXTREMES])
        return find_extremes(state, device, work, (double *)results[TOMO_EXTREMES] + 2 * first_item);
    if (!state->tools.unrounded)
        return SHEAF_OK;
    return (state->result->type == SHEAF_UINT16 ? sheaf_round_to_uint16
                                                : sheaf_round_to_float16)(device, &work, sheaf_slab_extent(slab));
}

void tomo_drop_tools(void *state, const sheaf_worker *worker)
{
    (void)worker;
    tomo_tools *tools = &((tomo *)state)->tools;
    tomo_solver_destroy(tools->solver);
    sheaf_projector_destroy(tools->projector);
    sheaf_cone_destroy(tools->cone);
    sheaf_ramp_destroy(tools->ramp);
    tomo_preparer_end(&tools->preparer);
    sheaf_pool_release(&tools->pool);
    *tools = (tomo_tools){0};
}

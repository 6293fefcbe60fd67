/* Which part of the input makes which part of the output. In a parallel beam or a fan, a slab of slices comes from the
 * same rows of every view. A cone's units are runs of views going forward, and slabs going back. Their input comes in
 * passes, as bands of the volume's rows or as runs of views, and holds only the heights that the unit can meet. */
#include "jobs/tomo/tomo.h"

enum { PASS_VOXELS = 1 << 24 };

/* Every unit reads the volume anew, so it takes enough views that this costs little beside writing them. */
static int64_t views_per_unit(const sheaf_cone_projection *scan)
{
    const sheaf_geometry *geometry = &scan->flat.geometry;
    const int64_t voxels = (int64_t)scan->heights.slices * geometry->rows * geometry->columns;
    const int64_t wanted = sheaf_clamp(voxels / 4 / scan->heights.rows / geometry->bins, 32, 4096);
    return sheaf_ceil_div(geometry->views, sheaf_ceil_div(geometry->views, wanted));
}

static sheaf_range unit_items(const tomo_division *division, int64_t unit)
{
    return sheaf_range_overlap((sheaf_range){unit * division->grain, division->grain},
                               (sheaf_range){0, division->items});
}

/* The pass that holds a line. Lines are repaired in pairs, so a last one is never left on its own. */
static sheaf_range pass_of(int64_t line, int64_t pass_lines, sheaf_range all)
{
    const int64_t end = all.first + all.count,
                  first = sheaf_max(sheaf_min(line, end - 2) / pass_lines * pass_lines, all.first);
    return (sheaf_range){first, end - first <= pass_lines + 1 ? end - first : pass_lines};
}

static sheaf_box find_reach(const tomo *state, sheaf_range items)
{
    const sheaf_cone_projection *scan = &state->scan;
    const sheaf_box whole = state->source.selection;
    sheaf_range heights = {0}, views = {0};
    if (scan->flat.forward) {
        for (int64_t view = items.first; view < items.first + items.count; view++)
            heights = sheaf_range_hull(heights, sheaf_cone_slices_met(scan, (int)view));
        return sheaf_box_narrow(whole, 0, heights);
    }
    for (int view = 0; view < scan->flat.geometry.views; view++) {
        const sheaf_range rows = sheaf_cone_rows_met(scan, view, items);
        heights = sheaf_range_hull(heights, rows);
        if (rows.count > 0)
            views = sheaf_range_hull(views, pass_of(view, TOMO_PASS_VIEWS, sheaf_box_range(&whole, 0)));
    }
    return sheaf_box_narrow(sheaf_box_narrow(whole, 1, heights), 0, views);
}

sheaf_status tomo_divide(tomo *state)
{
    const sheaf_cone_projection *scan = &state->scan;
    const bool forward = scan->flat.forward, together = scan->flat.precision == SHEAF_HALF;
    tomo_division *division = &state->division;
    *division = (tomo_division){forward, scan->heights.slices, TOMO_SLAB_SLICES, 1};
    if (tomo_is_cone(state))
        *division = (tomo_division){0, forward ? scan->flat.geometry.views : scan->heights.slices,
                                    forward ? views_per_unit(scan) : TOMO_SLAB_SLICES,
                                    together ? SHEAF_CONE_TOGETHER : 1, TOMO_PASS_VIEWS};
    if (tomo_is_coupled(state))
        *division = (tomo_division){0, division->items, division->items, 1};
    if (!tomo_is_cone(state) || forward)
        division->rows = sheaf_box_range(&state->source.selection, 1);
    if (!tomo_is_cone(state))
        return SHEAF_OK;
    const int64_t units = sheaf_ceil_div(division->items, division->grain);
    int64_t tallest = 0;
    SHEAF_CHECK(SHEAF_NEW(&division->reaches, units));
    for (int64_t unit = 0; unit < units; unit++) {
        division->reaches[unit] = find_reach(state, unit_items(division, unit));
        tallest = sheaf_max(tallest, division->reaches[unit].count[0]);
        division->rows = sheaf_range_hull(division->rows, sheaf_box_range(division->reaches + unit, 1));
    }
    if (tallest == 0)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "no ray meets the volume, whose middle is at z = %g; check --offset, --source-height and --center-row",
            scan->heights.offset_z);
    if (forward) /* in pairs, as rows are repaired */
        division->pass_lines = 2 * sheaf_clamp(PASS_VOXELS / 2 / tallest / scan->flat.geometry.columns, 16, 64);
    return SHEAF_OK;
}

/* The axis of the input along which its passes lie, and the one along which its heights do. */
static int pass_axis(const tomo *state)
{
    return state->scan.flat.forward;
}

static int height_axis(const tomo *state)
{
    return !state->scan.flat.forward;
}

static const sheaf_box *reach_of(const tomo *state, sheaf_range items)
{
    return &state->division.reaches[items.first / state->division.grain];
}

int tomo_count_passes(const void *job_state, sheaf_range items)
{
    const tomo *state = job_state;
    const sheaf_box *reach = reach_of(state, items);
    return sheaf_box_elements(*reach)
               ? (int)sheaf_ceil_div(sheaf_max(reach->count[pass_axis(state)] - 1, 1), state->division.pass_lines)
               : 1;
}

tomo_reading tomo_reading_of(const tomo *state, sheaf_range members, sheaf_box box, bool calibrates)
{
    return (tomo_reading){&state->source,
                          members,
                          box,
                          calibrates,
                          state->cleaned ? state->cleaned : state->filtered,
                          state->source.rings.method != SHEAF_KEEP_RINGS && !state->cleaned};
}

tomo_reading tomo_reading_for(const tomo *state, const sheaf_worker *worker, const sheaf_part *part)
{
    sheaf_box box = state->source.selection;
    if (tomo_is_cone(state)) {
        box = *reach_of(state, part->items);
        const sheaf_range all = sheaf_box_range(&box, pass_axis(state));
        const int64_t lines = state->division.pass_lines;
        box = sheaf_box_narrow(box, pass_axis(state), pass_of(all.first + part->pass * lines, lines, all));
    } else {
        box = sheaf_box_narrow(box, height_axis(state), part->items);
    }
    return tomo_reading_of(state, part->members, state->scan.flat.forward ? box : tomo_own_views(worker, box),
                           part->pass == 0);
}

static sheaf_box largest_pass(const tomo *state, const sheaf_worker *worker)
{
    const tomo_division *division = &state->division;
    sheaf_box box = state->source.selection;
    int64_t lines = sheaf_min(division->pass_lines + 1, box.count[pass_axis(state)]), tallest = 1;
    for (int64_t unit = 0; unit < sheaf_ceil_div(division->items, division->grain); unit++)
        tallest = sheaf_max(tallest, division->reaches[unit].count[height_axis(state)]);
    if (!state->scan.flat.forward) /* any rank's share of any pass */
        lines = sheaf_min(lines, lines / worker->size + 2 * (int64_t)TOMO_VIEW_STEP);
    box.count[pass_axis(state)] = lines;
    box.count[height_axis(state)] = tallest;
    return box;
}

tomo_reading tomo_largest_reading(const tomo *state, const sheaf_worker *worker)
{
    const sheaf_range members = {0, sheaf_clamp(state->source.data.members, 1, state->division.member_grain)};
    tomo_reading largest = tomo_is_cone(state)
                               ? tomo_reading_of(state, members, largest_pass(state, worker), true)
                               : tomo_reading_for(state, worker, &(sheaf_part){members, {0, worker->capacity}});
    largest.anywhere = true;
    return largest;
}

/* A cone's units read much of the same input. Each counts what the one before did not read, under its first item. */
sheaf_tallies tomo_reading_tallies(const tomo *state, const sheaf_part *part, const tomo_reading *reading,
                                   int64_t *counts)
{
    sheaf_tallies tallies = sheaf_tallies_in(counts, tomo_is_cone(state) ? 0 : SHEAF_TALLIES);
    if (!tomo_is_cone(state))
        return tallies;
    const sheaf_box *box = &reading->box;
    sheaf_range counted = {0};
    if (part->items.first % state->division.grain != 0)
        counted = sheaf_box_range(box, height_axis(state));
    else if (part->items.first > 0 && sheaf_box_elements(sheaf_box_overlap(*box, reach_of(state, part->items)[-1])) > 0)
        counted = sheaf_box_range(reach_of(state, part->items) - 1, height_axis(state));
    tallies.skipped = (sheaf_range){counted.first - box->first[height_axis(state)], counted.count};
    return tallies;
}

sheaf_box tomo_output_box(const tomo *state, sheaf_range items)
{
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    const sheaf_shape whole = state->scan.flat.forward
                                  ? (sheaf_shape){3, {geometry->views, state->scan.heights.rows, geometry->bins}}
                                  : (sheaf_shape){3, {state->scan.heights.slices, geometry->rows, geometry->columns}};
    return sheaf_box_narrow(sheaf_box_whole(whole), state->division.axis, items);
}

sheaf_slab tomo_output_slab(const tomo *state, sheaf_box box)
{
    return state->division.axis ? sheaf_sinogram_slab((int)box.count[1], (int)box.count[0], (int)box.count[2])
                                : sheaf_image_slab((int)box.count[0], (int)box.count[1], (int)box.count[2]);
}

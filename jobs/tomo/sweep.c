/* The main phase of a sweep: each item is the job of slabs.c, for its one slice, about another centre. */
#include "jobs/tomo/tomo.h"

#include <stdlib.h>

enum { MOST_CENTERS = 1000 };

sheaf_status tomo_list_centers(tomo *state)
{
    const sheaf_numbers *sweep = &state->options.sweep;
    const double first = sweep->values[0], last = sweep->values[1], step = sweep->count == 3 ? sweep->values[2] : 0.5;
    if (last < first || step < 0.001)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "--center-sweep takes a first centre, a later one, and a step of at least 0.001");
    const double count = floor((last - first) / step + 1e-6) + 1;
    if (count > MOST_CENTERS)
        return sheaf_fail(SHEAF_BAD_INPUT, "--center-sweep has %.0f centres, and the limit is %d", count, MOST_CENTERS);
    if (state->source.data.members)
        return sheaf_fail(SHEAF_BAD_INPUT, "--center-sweep takes one scan, and %s is a batch",
                          state->source.data.input.dataset->name.text);
    SHEAF_CHECK(tomo_source_check_center(&state->source, "--center-sweep", first));
    SHEAF_CHECK(tomo_source_check_center(&state->source, "--center-sweep", last));
    state->center_count = (int)count;
    SHEAF_CHECK(SHEAF_NEW(&state->centers, state->center_count));
    for (int index = 0; index < state->center_count; index++) /* rounded, so that a short label is exact */
        state->centers[index] = round((first + index * step) * 1e6) / 1e6;
    return SHEAF_OK;
}

static sheaf_part the_slice(const sheaf_part *part)
{
    return (sheaf_part){part->members, {0, 1}, part->pass, part->passes};
}

static int count_passes(const void *state, sheaf_range items)
{
    (void)items;
    return tomo_is_cone(state) ? tomo_count_passes(state, (sheaf_range){0, 1}) : 1;
}

static sheaf_status begin(void *job_state, const sheaf_worker *worker)
{
    (void)worker;
    tomo *state = job_state;
    SHEAF_CHECK(SHEAF_NEW(&state->trial, 1));
    *state->trial = *state;
    return SHEAF_OK;
}

static sheaf_status load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    const sheaf_part slice = the_slice(part);
    return tomo_slab_phase(state).load(state, worker, &slice, input, bytes);
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    tomo *trial = ((tomo *)job_state)->trial;
    const sheaf_phase slabs = tomo_slab_phase(trial);
    const sheaf_part slice = the_slice(part);
    if (part->pass == 0) {
        slabs.end(trial, worker);
        trial->scan.flat.geometry.center = tomo_source_selected(&trial->source, 2, trial->centers[part->items.first]);
        SHEAF_CHECK(slabs.begin(trial, worker));
    }
    return slabs.compute(trial, worker, &slice, input, results);
}

static void end(void *state, const sheaf_worker *worker)
{
    tomo *trial = ((tomo *)state)->trial;
    if (trial)
        tomo_drop_tools(trial, worker);
    free(trial);
}

sheaf_phase tomo_sweep_phase(const tomo *state)
{
    sheaf_phase phase = tomo_slab_phase(state);
    phase.items_name = "centres";
    phase.items = state->center_count;
    phase.grain = 1;
    phase.cpu_piece = 0;
    phase.begin = begin;
    phase.count_passes = count_passes;
    phase.load = load;
    phase.compute = compute;
    phase.end = end;
    return phase;
}

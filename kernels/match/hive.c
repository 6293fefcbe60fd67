/* hive's message passing: from costs to beliefs. */
#include "kernels/match/hive_steps.h"
#include "kernels/match/workspace.h"

sheaf_status sheaf_hive_price(sheaf_matcher *matcher)
{
    const sheaf_messages *work = &matcher->beam.messages;
    SHEAF_CHECK(sheaf_sum_departures(matcher->device, work, sheaf_flat_extent(sheaf_carrier_count(work))));
    return sheaf_join_departures(matcher->device, work,
                                 sheaf_flat_extent(sheaf_runs_of(work->network.arcs) * work->pitch));
}

static sheaf_status put_to_rest(sheaf_device *device, const sheaf_messages *work)
{
    const int64_t vertices = work->network.vertices;
    SHEAF_CHECK(SHEAF_CLEAR(device, work->beliefs, sheaf_belief_count(work)));
    SHEAF_CHECK(SHEAF_CLEAR(device, work->arrived, vertices * SHEAF_SIDES * work->pitch));
    SHEAF_CHECK(SHEAF_CLEAR(device, work->leaving, vertices * work->pitch));
    SHEAF_CHECK(SHEAF_CLEAR(device, work->stirred, sheaf_runs_of(vertices)));
    return SHEAF_CLEAR(device, work->due, sheaf_runs_of(work->network.arcs));
}

static sheaf_status survey(sheaf_device *device, const sheaf_messages *work)
{
    const int64_t runs = sheaf_runs_of(work->network.vertices), columns = sheaf_tally_columns(work);
    SHEAF_CHECK(sheaf_survey(device, work, sheaf_flat_extent(runs * columns)));
    return sheaf_fold_for(device, *work, runs, sheaf_keep_survey, columns);
}

static sheaf_status believe(const sheaf_matcher *matcher, const sheaf_messages *work)
{
    const int64_t believers = sheaf_runs_of(work->network.vertices) * work->motif.pattern.counts[SHEAF_VERTICES];
    SHEAF_CHECK(sheaf_sum_excess(matcher->device, work, sheaf_flat_extent(believers)));
    if (matcher->settings.team.size == 1)
        return SHEAF_OK;
    SHEAF_CHECK(sheaf_matcher_sum(matcher, work->beliefs, sheaf_belief_count(work)));
    return sheaf_stir_believers(matcher->device, work, sheaf_flat_extent(sheaf_belief_count(work)));
}

static sheaf_status send(sheaf_device *device, const sheaf_messages *work)
{
    const int64_t runs = sheaf_runs_of(work->network.vertices);
    SHEAF_CHECK(sheaf_tally_stirred(device, work, sheaf_flat_extent(runs * sheaf_tally_columns(work))));
    SHEAF_CHECK(sheaf_fold_for(device, *work, runs, sheaf_move_floors, work->pitch));
    SHEAF_CHECK(sheaf_wake(device, work, sheaf_flat_extent(runs * SHEAF_SIDES * work->pitch)));
    SHEAF_CHECK(SHEAF_CLEAR(device, work->offering, runs));
    SHEAF_CHECK(sheaf_make_offers(device, work, sheaf_flat_extent(runs * work->pitch)));
    SHEAF_CHECK(sheaf_call_arcs(device, work, sheaf_flat_extent(sheaf_batch_count(work))));
    return sheaf_carry_scores(device, work);
}

/* The opening sends no scores, so the next round needs a survey of its own. Its messages do not enter the beliefs
 * either, so there they lower scores; but that survey leaves out the vertices that they reached. */
sheaf_status sheaf_hive_pass(sheaf_matcher *matcher, int rounds)
{
    sheaf_device *device = matcher->device;
    sheaf_messages *work = &matcher->beam.messages;
    SHEAF_CHECK(put_to_rest(device, work));
    work->side = SHEAF_TARGET;
    for (work->round = SHEAF_OPENING; work->round <= SHEAF_OPENING + rounds; work->round++) {
        SHEAF_CHECK(work->round <= SHEAF_OPENING + 1 ? survey(device, work) : believe(matcher, work));
        SHEAF_CHECK(send(device, work));
    }
    SHEAF_CHECK(believe(matcher, work));
    return sheaf_charge_vertices(device, work, sheaf_flat_extent(sheaf_belief_count(work)));
}

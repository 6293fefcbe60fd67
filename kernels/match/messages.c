/* Message passing, as far as both modes share it. */
#include "kernels/match/arc_steps.h"
#include "kernels/match/belief_steps.h"
#include "kernels/match/workspace.h"

sheaf_status sheaf_messages_price(sheaf_matcher *matcher, const sheaf_pattern *pattern)
{
    const sheaf_match_team *team = &matcher->settings.team;
    sheaf_messages *work = &matcher->beam.messages;
    const sheaf_range own =
        sheaf_share(sheaf_pattern_pitch(pattern->counts[SHEAF_EDGES]), SHEAF_QUAD, team->rank, team->size);
    work->first = (int)own.first;
    work->pitch = (int)own.count;
    SHEAF_CHECK(sheaf_store_vertex_costs(matcher->device, work, sheaf_flat_extent(sheaf_belief_count(work))));
    return work->hive ? sheaf_hive_price(matcher) : sheaf_minsum_price(matcher, pattern);
}

sheaf_status sheaf_fold_for(sheaf_device *device, sheaf_messages work, int64_t runs, sheaf_message_step *step,
                            int64_t count)
{
    for (work.tally_runs = runs; work.tally_runs > 1;) {
        sheaf_tally *spent = work.tallies;
        SHEAF_CHECK(sheaf_fold_tallies(device, &work,
                                       sheaf_flat_extent(sheaf_runs_of(work.tally_runs) * sheaf_tally_columns(&work))));
        work.tally_runs = sheaf_runs_of(work.tally_runs);
        work.tallies = work.folded;
        work.folded = spent;
    }
    return step(device, &work, sheaf_flat_extent(count));
}

sheaf_status sheaf_carry_scores(sheaf_device *device, const sheaf_messages *work)
{
    const sheaf_extent carriers = sheaf_flat_extent(sheaf_carrier_count(work));
    return (work->edge_costs ? sheaf_carry : sheaf_carry_lean)(device, work, carriers);
}

sheaf_status sheaf_messages_pass(sheaf_matcher *matcher)
{
    sheaf_device *device = matcher->device;
    const sheaf_messages *work = &matcher->beam.messages;
    const int count = work->motif.pattern.counts[SHEAF_VERTICES];
    const int rounds = matcher->settings.rounds ? matcher->settings.rounds : count;
    const int64_t runs = sheaf_runs_of(work->network.vertices);
    SHEAF_CHECK(SHEAF_CLEAR(device, work->bounds, SHEAF_SIDES * work->pitch));
    SHEAF_CHECK((work->hive ? sheaf_hive_pass : sheaf_minsum_pass)(matcher, rounds));
    SHEAF_CHECK(sheaf_tally_beliefs(device, work, sheaf_flat_extent(runs * count)));
    return sheaf_fold_for(device, *work, runs, sheaf_normalise_beliefs, sheaf_belief_count(work));
}

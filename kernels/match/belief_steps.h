/* The steps that both modes take: the vertices' costs, the tallies of columns, and the last form of the beliefs. */
#pragma once

#include "kernels/match/messages.h"

SHEAF_MAP(sheaf_store_vertex_costs, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_belief_count(work));
    const sheaf_graph *graph = &work->network.graph;
    const int count = work->motif.pattern.counts[SHEAF_VERTICES];
    const double cost =
        sheaf_exact_cost(graph, &work->motif.pattern, SHEAF_VERTICES, index / count, (int)(index % count));
    work->vertex_costs[index] =
        work->hive ? graph->parts[SHEAF_VERTICES].unit * sqrtf((float)cost) : (float)fmin(cost, (double)SHEAF_DEAREST);
}

SHEAF_INLINED void sheaf_tally_add(sheaf_tally *tally, bool hive, float value, sheaf_log_sum terms)
{
    tally->top = sheaf_greater(tally->top, value);
    if (hive)
        tally->total = sheaf_log_sum_join(tally->total, terms);
}

SHEAF_MAP(sheaf_tally_beliefs, sheaf_messages)
{
    const int count = work->motif.pattern.counts[SHEAF_VERTICES];
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * count);
    const int64_t run = index / count, wanted = index % count;
    sheaf_tally tally = sheaf_tally_empty();
    SHEAF_UNROLLED_BY_8
    for (int64_t vertex = run * SHEAF_RUN; vertex < (run + 1) * SHEAF_RUN; vertex++) {
        const float belief = vertex < work->network.vertices ? work->beliefs[vertex * count + wanted] : -INFINITY;
        sheaf_tally_add(&tally, work->hive, belief, sheaf_log_sum_of(belief, 1));
    }
    work->tallies[(run + 1) * sheaf_tally_columns(work) - count + wanted] = tally;
}

SHEAF_MAP(sheaf_fold_tallies, sheaf_messages)
{
    const int columns = sheaf_tally_columns(work);
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->tally_runs) * columns);
    const int64_t first = index / columns * SHEAF_RUN, end = sheaf_min(first + SHEAF_RUN, work->tally_runs);
    const sheaf_tally *parts = work->tallies + index % columns;
    sheaf_tally tally = sheaf_tally_empty();
    SHEAF_UNROLLED_BY_8
    for (int64_t run = first; run < end; run++) {
        const sheaf_tally part = parts[run * columns];
        sheaf_tally_add(&tally, work->hive, part.top, part.total);
    }
    work->folded[index] = tally;
}

/* To log-probabilities in hive, and otherwise to energies above the least. */
SHEAF_MAP(sheaf_normalise_beliefs, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_belief_count(work));
    const sheaf_tally all =
        work->tallies[(int64_t)SHEAF_SIDES * work->pitch + index % work->motif.pattern.counts[SHEAF_VERTICES]];
    const float belief = work->beliefs[index];
    work->beliefs[index] = work->hive ? belief - all.top - sheaf_logf(all.total.sum) : all.top - belief;
}

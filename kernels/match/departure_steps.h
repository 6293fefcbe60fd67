/* hive's pricing of the arcs, which sums for each vertex the scores of those that leave it. */
#pragma once

#include "kernels/match/runs.h"

/* Leaves in `departures` the sums of each vertex's first run, and the others in `heads`. */
SHEAF_MAP(sheaf_sum_departures, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_carrier_count(work));
    const sheaf_quad_place place = sheaf_quad_place_of(work, index);
    const int64_t start = place.item * SHEAF_RUN, end = sheaf_min(start + SHEAF_RUN, work->network.arcs);
    const int32_t *near = work->network.lists[SHEAF_SOURCE].near,
                  seam = sheaf_seam_at(&work->network, SHEAF_SOURCE, place.item);
    sheaf_log_sum sums[SHEAF_QUAD];
    SHEAF_EACH_LANE (lane)
        sums[lane] = sheaf_log_sum_empty();
    for (int64_t first = start; first < end; first += SHEAF_ARCS_AT_ONCE) {
        const sheaf_arc_batch batch = sheaf_load_arcs(&work->network, SHEAF_SOURCE, first);
        const sheaf_arc_costs costs = sheaf_price_arcs(work, &batch, place.column);
        if (work->edge_costs)
            sheaf_keep_costs(work, &batch, place.column, &costs);
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++) {
            const int64_t vertex = batch.near[step], next = first + step + 1;
            SHEAF_EACH_LANE (lane)
                sums[lane] = sheaf_log_sum_join(sums[lane], sheaf_log_sum_of(-costs.arcs[step].lanes[lane], 1));
            if (next > end || (next < end && near[next] == vertex))
                continue;
            sheaf_log_sum *home =
                vertex == seam ? work->heads + place.item * work->pitch : work->departures + vertex * work->pitch;
            SHEAF_EACH_LANE (lane)
                home[place.column + lane] = sums[lane], sums[lane] = sheaf_log_sum_empty();
        }
    }
}

/* A vertex's second run adds itself and the rest to the first, in order, so that the bits repeat. */
SHEAF_MAP(sheaf_join_departures, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.arcs) * work->pitch);
    const int64_t second = index / work->pitch, column = index % work->pitch;
    const int64_t vertex = sheaf_seam_at(&work->network, SHEAF_SOURCE, second);
    const int32_t *first = work->network.lists[SHEAF_SOURCE].first;
    if (vertex < 0 || first[vertex] / SHEAF_RUN + 1 != second)
        return;
    const int64_t end = sheaf_runs_of(first[vertex + 1]);
    sheaf_log_sum total = work->departures[vertex * work->pitch + column];
    SHEAF_UNROLLED_BY_8
    for (int64_t run = second; run < end; run++)
        total = sheaf_log_sum_join(total, work->heads[run * work->pitch + column]);
    work->departures[vertex * work->pitch + column] = total;
}

SHEAF_INLINED sheaf_log_sum sheaf_departures_of(const sheaf_messages *work, int64_t vertex, int column)
{
    const bool departs = sheaf_set_has(work->network.lists[SHEAF_SOURCE].linked, vertex);
    return departs ? work->departures[vertex * work->pitch + column] : sheaf_log_sum_of(-INFINITY, 1);
}

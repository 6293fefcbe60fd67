/* The steps that carry scores along arcs. */
#pragma once

#include "kernels/match/runs.h"

SHEAF_MAP(sheaf_store_edge_costs, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_quad_count(work, sheaf_batch_count(work)));
    const sheaf_quad_place place = sheaf_quad_place_of(work, index);
    const sheaf_arc_batch batch = sheaf_load_arcs(&work->network, SHEAF_TARGET, place.item * SHEAF_ARCS_AT_ONCE);
    const sheaf_arc_costs costs = sheaf_price_arcs(work, &batch, place.column);
    sheaf_keep_costs(work, &batch, place.column, &costs);
}

/* For minsum. Several threads will raise these; other vertices get plain stores, and those with no arcs keep -inf. */
SHEAF_MAP(sheaf_clear_seams, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_carrier_count(work));
    const sheaf_quad_place place = sheaf_quad_place_of(work, index);
    const int32_t vertex = sheaf_seam_at(&work->network, work->side, place.item);
    if (vertex >= 0 && vertex != sheaf_seam_at(&work->network, work->side, place.item - 1))
        *(sheaf_quad *)(work->arrived + sheaf_message_place(work, vertex, work->side, place.column)) =
            sheaf_quad_of(-INFINITY);
}

/* What arrives in hive is an excess. */
SHEAF_INLINED sheaf_quad sheaf_nothing_arrived(const sheaf_messages *work)
{
    return sheaf_quad_of(work->hive ? 0 : -INFINITY);
}

SHEAF_INLINED bool sheaf_is_due(const sheaf_messages *work, int64_t run)
{
    return !work->hive || work->due[run] == work->round;
}

SHEAF_INLINED void sheaf_deliver(const sheaf_messages *work, int32_t vertex, int column, sheaf_quad best, bool shared)
{
    float *place = work->arrived + sheaf_message_place(work, vertex, work->side, column);
    if (work->hive) {
        if (best.lanes[0] + best.lanes[1] + best.lanes[2] + best.lanes[3] == 0)
            return;
        sheaf_set_add(work->stirred, vertex);
    }
    if (!shared)
        *(sheaf_quad *)place = best;
    else
        SHEAF_EACH_LANE (lane)
            sheaf_raise_to(place + lane, best.lanes[lane]);
}

SHEAF_INLINED void sheaf_carry_run(const sheaf_messages *work, sheaf_quad_place place, bool stored)
{
    if (!sheaf_is_due(work, place.item))
        return;
    const int side = work->side;
    const int64_t start = place.item * SHEAF_RUN;
    const int32_t seam = sheaf_seam_at(&work->network, side, place.item);
    int32_t vertex = work->network.lists[side].near[start];
    sheaf_quad best = sheaf_nothing_arrived(work);
    for (int64_t first = start; first < start + SHEAF_RUN; first += SHEAF_ARCS_AT_ONCE) {
        const sheaf_arc_batch batch = sheaf_load_arcs(&work->network, side, first);
        const sheaf_arc_costs costs =
            stored ? sheaf_fetch_costs(work, &batch, place.column) : sheaf_price_arcs(work, &batch, place.column);
        sheaf_quad sent[SHEAF_ARCS_AT_ONCE];
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
            sent[step] = sheaf_quad_at(sheaf_leaving_at(work, !side, batch.far[step], place.column));
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++) {
            if (batch.near[step] != vertex) {
                sheaf_deliver(work, vertex, place.column, best, vertex == seam);
                vertex = batch.near[step];
                best = sheaf_nothing_arrived(work);
            }
            if (work->hive || batch.far[step] != vertex)
                SHEAF_EACH_LANE (lane)
                    best.lanes[lane] =
                        sheaf_greater(best.lanes[lane], sent[step].lanes[lane] - costs.arcs[step].lanes[lane]);
        }
    }
    sheaf_deliver(work, vertex, place.column, best,
                  vertex == seam || vertex == sheaf_seam_at(&work->network, side, place.item + 1));
}

SHEAF_MAP_BY_LINE(sheaf_carry, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_carrier_count(work));
    sheaf_carry_run(work, sheaf_quad_place_of(work, index), true);
}

/* A kernel of its own, so that its registers do not slow the other. */
SHEAF_MAP(sheaf_carry_lean, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_carrier_count(work));
    sheaf_carry_run(work, sheaf_quad_place_of(work, index), false);
}

/* How steps go over arcs: a thread has a run of them, and four columns. */
#pragma once

#include "kernels/match/messages.h"

typedef struct {
    int64_t item;
    int column;
} sheaf_quad_place;

SHEAF_SHARED int64_t sheaf_quad_count(const sheaf_messages *work, int64_t items)
{
    return items * (work->pitch / SHEAF_QUAD);
}

SHEAF_SHARED int64_t sheaf_carrier_count(const sheaf_messages *work)
{
    return sheaf_quad_count(work, sheaf_runs_of(work->network.arcs));
}

SHEAF_INLINED sheaf_quad_place sheaf_quad_place_of(const sheaf_messages *work, int64_t index)
{
    const int quads = work->pitch / SHEAF_QUAD;
    const sheaf_quad_place place = {index / quads, (int)(index % quads) * SHEAF_QUAD};
    return place;
}

/* Past the last arc, that one is repeated. */
typedef struct {
    int32_t near[SHEAF_ARCS_AT_ONCE], far[SHEAF_ARCS_AT_ONCE], rows[SHEAF_ARCS_AT_ONCE];
} sheaf_arc_batch;

SHEAF_SHARED int64_t sheaf_batch_count(const sheaf_messages *work)
{
    return sheaf_ceil_div(work->network.arcs, SHEAF_ARCS_AT_ONCE);
}

SHEAF_INLINED sheaf_arc_batch sheaf_load_arcs(const sheaf_network *network, int side, int64_t first)
{
    const sheaf_arcs *list = &network->lists[side];
    sheaf_arc_batch batch;
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++) {
        const int32_t arc = (int32_t)sheaf_min(first + step, network->arcs - 1);
        batch.near[step] = list->near[arc];
        batch.far[step] = list->far[arc];
        batch.rows[step] = list->rows ? list->rows[arc] : arc;
    }
    return batch;
}

/* In hive a cost is a plain distance. */
SHEAF_INLINED sheaf_arc_costs sheaf_price_arcs(const sheaf_messages *work, const sheaf_arc_batch *batch, int column)
{
    sheaf_arc_costs costs = sheaf_price_rows(&work->network, &work->motif.pattern, batch->rows, work->first + column);
    if (!work->hive)
        return costs;
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
        SHEAF_EACH_LANE (lane)
            costs.arcs[step].lanes[lane] =
                work->network.graph.parts[SHEAF_EDGES].unit * sqrtf(costs.arcs[step].lanes[lane]);
    return costs;
}

/* A card then keeps its cache for the scores, which are read many times. */
SHEAF_INLINED sheaf_quad sheaf_quad_in_passing(const float *place)
{
#ifdef __CUDA_ARCH__
    const float4 quad = __ldcs((const float4 *)place);
    return {{quad.x, quad.y, quad.z, quad.w}};
#else
    return sheaf_quad_at(place);
#endif
}

SHEAF_INLINED sheaf_arc_costs sheaf_fetch_costs(const sheaf_messages *work, const sheaf_arc_batch *batch, int column)
{
    sheaf_arc_costs costs;
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
        costs.arcs[step] = sheaf_quad_in_passing(work->edge_costs + (int64_t)batch->rows[step] * work->pitch + column);
    return costs;
}

SHEAF_INLINED void sheaf_keep_costs(const sheaf_messages *work, const sheaf_arc_batch *batch, int column,
                                    const sheaf_arc_costs *costs)
{
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
        *(sheaf_quad *)(work->edge_costs + (int64_t)batch->rows[step] * work->pitch + column) = costs->arcs[step];
}

/* The vertex whose arcs lie on both sides of the start of a run, or -1. */
SHEAF_INLINED int32_t sheaf_seam_at(const sheaf_network *network, int side, int64_t run)
{
    const int32_t *near = network->lists[side].near;
    const int64_t arc = run * SHEAF_RUN;
    return arc > 0 && arc < network->arcs && near[arc - 1] == near[arc] ? near[arc] : -1;
}

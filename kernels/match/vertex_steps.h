/* minsum's steps over vertices. */
#pragma once

#include "kernels/match/runs.h"

enum { SHEAF_VERTICES_AT_ONCE = 8, SHEAF_SENDERS_AT_ONCE = 2 };

/* A pattern's loops are part of their vertex's cost. */
typedef struct {
    sheaf_messages messages;
    int vertex, loop; /* of the pattern */
} sheaf_looping;

SHEAF_MAP(sheaf_add_loop_costs, sheaf_looping)
{
    const sheaf_messages *messages = &work->messages;
    const sheaf_pattern *pattern = &messages->motif.pattern;
    SHEAF_FLAT_PLACE(vertex, messages->network.vertices);
    messages->vertex_costs[vertex * pattern->counts[SHEAF_VERTICES] + work->vertex] +=
        (float)sheaf_choose_edge(&messages->network, pattern, (int32_t)vertex, (int32_t)vertex, work->loop).cost;
}

SHEAF_MAP(sheaf_forget_messages, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, work->network.vertices * SHEAF_SIDES * work->pitch / SHEAF_QUAD);
    ((sheaf_quad *)work->arrived)[index] = sheaf_quad_of(-INFINITY);
}

/* Many vertices have no arcs on a side. Nothing arrives in their columns there, and nothing leaves. */
SHEAF_INLINED bool sheaf_needs_columns(uint32_t linked, int bit)
{
    (void)linked, (void)bit;
    return SHEAF_IS_NEEDED(linked >> bit & 1);
}

SHEAF_SHARED int64_t sheaf_believer_count(const sheaf_messages *work)
{
    return sheaf_ceil_div(work->network.vertices, SHEAF_VERTICES_AT_ONCE) * work->motif.pattern.counts[SHEAF_VERTICES];
}

/* A belief is the sum of the messages, less the vertex's cost. */
SHEAF_MAP(sheaf_believe, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_believer_count(work));
    const int count = work->motif.pattern.counts[SHEAF_VERTICES], wanted = (int)(index % count);
    const int64_t first = index / count * SHEAF_VERTICES_AT_ONCE;
    const int last = (int)sheaf_min(work->network.vertices - first, SHEAF_VERTICES_AT_ONCE) - 1;
    float beliefs[SHEAF_VERTICES_AT_ONCE];
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_VERTICES_AT_ONCE; step++)
        beliefs[step] = work->adds_costs && step <= last ? -work->vertex_costs[(first + step) * count + wanted] : 0;
    for (int entry = work->motif.first[wanted]; entry < work->motif.first[wanted + 1]; entry++) {
        const sheaf_incidence end = work->motif.incidences[entry];
        const int column = end.edge - work->first;
        if (column < 0 || column >= work->pitch)
            continue;
        const sheaf_message_bounds bounds = work->bounds[end.side * work->pitch + column];
        const float *arrived = work->arrived + sheaf_message_place(work, first, end.side, column);
        const uint32_t linked = work->network.lists[end.side].linked[first / SHEAF_RUN] >> first % SHEAF_RUN;
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_VERTICES_AT_ONCE; step++) {
            const int row = (step < last ? step : last) * SHEAF_SIDES * work->pitch;
            beliefs[step] += sheaf_bounded(sheaf_needs_columns(linked, step) ? arrived[row] : -INFINITY, bounds);
        }
    }
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_VERTICES_AT_ONCE; step++)
        if (step <= last)
            work->beliefs[(first + step) * count + wanted] = beliefs[step];
}

SHEAF_SHARED int64_t sheaf_sender_count(const sheaf_messages *work)
{
    return sheaf_quad_count(work, sheaf_runs_of(work->network.vertices) * SHEAF_SIDES);
}

/* A thread has a run of vertices, and four columns of one side. */
SHEAF_MAP_BY_LINE(sheaf_send, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_sender_count(work));
    const sheaf_quad_place place = sheaf_quad_place_of(work, index);
    const int64_t run = place.item / SHEAF_SIDES, start = sheaf_message_place(work, run * SHEAF_RUN, 0, 0);
    const int side = (int)(place.item % SHEAF_SIDES), column = side * work->pitch + place.column,
              count = work->motif.pattern.counts[SHEAF_VERTICES],
              last = (int)sheaf_min(work->network.vertices - run * SHEAF_RUN, SHEAF_RUN) - 1;
    const uint32_t linked = work->network.lists[side].linked[run];
    const float *beliefs[SHEAF_QUAD];
    sheaf_message_bounds bounds[SHEAF_QUAD];
    SHEAF_EACH_LANE (lane) {
        beliefs[lane] =
            work->beliefs + run * SHEAF_RUN * count + work->motif.pattern.ends[side][work->first + place.column + lane];
        bounds[lane] = work->bounds[column + lane];
    }
    sheaf_quad tops = sheaf_quad_of(-INFINITY);
    for (int first = 0; first <= last; first += SHEAF_SENDERS_AT_ONCE) {
        sheaf_quad scores[SHEAF_SENDERS_AT_ONCE];
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_SENDERS_AT_ONCE; step++) {
            const int bit = first + step < last ? first + step : last, row = bit * count;
            const sheaf_quad arrived =
                sheaf_needs_columns(linked, bit)
                    ? sheaf_quad_at(work->arrived + start + (bit * SHEAF_SIDES * work->pitch + column))
                    : sheaf_quad_of(-INFINITY);
            SHEAF_EACH_LANE (lane) {
                scores[step].lanes[lane] =
                    work->reweighting * beliefs[lane][row] - sheaf_bounded(arrived.lanes[lane], bounds[lane]);
                tops.lanes[lane] = sheaf_greater(tops.lanes[lane], scores[step].lanes[lane]);
            }
        }
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_SENDERS_AT_ONCE; step++)
            if (first + step <= last && sheaf_needs_columns(linked, first + step))
                *(sheaf_quad *)sheaf_leaving_at(work, side, run * SHEAF_RUN + first + step, place.column) =
                    scores[step];
    }
    SHEAF_EACH_LANE (lane)
        work->tallies[run * sheaf_tally_columns(work) + column + lane] = sheaf_tally_of_top(tops.lanes[lane]);
}

SHEAF_MAP(sheaf_bound_messages, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, (int64_t)SHEAF_SIDES * work->pitch);
    work->bounds[index].floor = -work->motif.pattern.missing_cost;
    work->bounds[index].shift = work->tallies[index < work->pitch ? index + work->pitch : index - work->pitch].top;
}

/* What the steps of message passing share. They work on scores, of which higher is better.
 *
 * Each end of a pattern edge has a column. A vertex's score there is its belief without that column's message, and its
 * arcs carry this to the column of the edge's other end. The message is max(floor, best that arrives - shift), with the
 * column's bounds. */
#pragma once

#include "kernels/match/network.h"

#include <float.h>

/* ln sum exp is peak + ln(sum). */
typedef struct __attribute__((aligned(8))) {
    float peak, sum;
} sheaf_log_sum;

/* Of a column, over some vertices. */
typedef struct __attribute__((aligned(16))) {
    sheaf_log_sum total; /* only in hive */
    float top;
} sheaf_tally;

typedef struct __attribute__((aligned(8))) {
    float floor, shift;
} sheaf_message_bounds;

typedef struct {
    sheaf_network network;
    sheaf_motif motif;
    bool hive;
    int first, pitch; /* this rank's pattern edges, in whole quads */
    int side;         /* of a step over arcs */

    float *vertex_costs, *beliefs; /* [vertex][pattern vertex] */
    float *edge_costs;             /* [row][pitch], or NULL */
    float *leaving;                /* [side][vertex][pitch]: the scores; in hive, the sources' offers */
    float *arrived;                /* [vertex][side][pitch]: the best that its arcs bring */
    sheaf_message_bounds *bounds;  /* [side][pitch] */

    /* [run of vertices][tally column]: those of the scores, and then the beliefs'. */
    sheaf_tally *tallies, *folded;
    int64_t tally_runs;

    /* Only in minsum. */
    bool adds_costs;   /* to the beliefs; one rank of a team does */
    float reweighting; /* of the beliefs */

    /* Only in hive, whose terms hive_steps.h explains. */
    int round;
    sheaf_log_sum *departures; /* [vertex][pitch]: of the scores of the arcs that leave it, if any do */
    sheaf_log_sum *heads;      /* [run of arcs][pitch]: of its first vertex, if that began in an earlier run */
    uint32_t *stirred, *surveyed, *offering; /* sets of vertices */
    sheaf_tally *survey;                     /* [tally column] */
    float *peaks;                            /* [run of vertices][side][pitch]: no unstirred one's arcs carry more */
    int32_t *due;                            /* [run of arcs]: the last round in which it had an offer to carry */
} sheaf_messages;

SHEAF_SHARED int sheaf_tally_columns(const sheaf_messages *work)
{
    return SHEAF_SIDES * work->pitch + work->motif.pattern.counts[SHEAF_VERTICES];
}

SHEAF_SHARED int64_t sheaf_belief_count(const sheaf_messages *work)
{
    return work->network.vertices * work->motif.pattern.counts[SHEAF_VERTICES];
}

SHEAF_INLINED int64_t sheaf_message_place(const sheaf_messages *work, int64_t vertex, int side, int column)
{
    return (vertex * SHEAF_SIDES + side) * work->pitch + column;
}

SHEAF_INLINED float *sheaf_leaving_at(const sheaf_messages *work, int side, int64_t vertex, int column)
{
    return work->leaving + (side * work->network.vertices + vertex) * work->pitch + column;
}

SHEAF_INLINED float sheaf_bounded(float arrived, sheaf_message_bounds bounds)
{
    return sheaf_greater(bounds.floor, arrived - bounds.shift);
}

SHEAF_INLINED sheaf_log_sum sheaf_log_sum_of(float peak, float sum)
{
    const sheaf_log_sum total = {peak, sum};
    return total;
}

SHEAF_INLINED sheaf_log_sum sheaf_log_sum_empty(void)
{
    return sheaf_log_sum_of(-FLT_MAX, 0);
}

SHEAF_INLINED sheaf_log_sum sheaf_log_sum_join(sheaf_log_sum a, sheaf_log_sum b)
{
    const float ratio = sheaf_expf(-fabsf(a.peak - b.peak));
    return a.peak < b.peak ? sheaf_log_sum_of(b.peak, b.sum + ratio * a.sum)
                           : sheaf_log_sum_of(a.peak, a.sum + ratio * b.sum);
}

SHEAF_INLINED float sheaf_log_sum_value(sheaf_log_sum total)
{
    return total.peak + sheaf_logf(total.sum);
}

SHEAF_INLINED sheaf_tally sheaf_tally_of_top(float top)
{
    const sheaf_tally tally = {sheaf_log_sum_empty(), top};
    return tally;
}

SHEAF_INLINED sheaf_tally sheaf_tally_empty(void)
{
    return sheaf_tally_of_top(-INFINITY);
}

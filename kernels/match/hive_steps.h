/* The steps of hive's rounds, which skip whatever cannot change the result.
 *
 * hive's messages are log-probabilities over all arcs, so often few are above their floor. `arrived` keeps only that
 * excess. Floors add the same to all of a column, which its normaliser takes away again, so a belief is the sum of the
 * excesses less the vertex's cost. Until the end, `beliefs` holds just that sum.
 *
 * A vertex with no excess has the same scores in every round: it is at rest. A survey tallies those once, and a round
 * visits only the vertices that were ever stirred, by getting an excess or by giving one. `leaving` holds their offers,
 * and only the runs of arcs that have one to carry are due.
 *
 * hive reads both of its messages at an arc's source. So their normalisers are sums over vertices, of a score and its
 * departures, and the backward message needs no arcs at all: it is the vertex's own score plus its best departure. */
#pragma once

#include "kernels/match/belief_steps.h"
#include "kernels/match/departure_steps.h"

/* The first round. Before it, no run has been due. */
enum { SHEAF_OPENING = 1 };

enum { SHEAF_SUMS_AT_ONCE = 4 };

/* What a tally column is about: an end of a pattern edge, or else the beliefs of a pattern vertex. */
typedef struct {
    bool is_end;
    int side, column; /* of an end */
    int wanted;
} sheaf_topic;

SHEAF_INLINED sheaf_topic sheaf_end_of(const sheaf_messages *work, int side, int column)
{
    const sheaf_topic end = {true, side, column, work->motif.pattern.ends[side][work->first + column]};
    return end;
}

SHEAF_INLINED sheaf_topic sheaf_topic_of(const sheaf_messages *work, int tally_column)
{
    const int side = tally_column >= work->pitch;
    const sheaf_topic beliefs = {false, 0, 0, tally_column - SHEAF_SIDES * work->pitch};
    return beliefs.wanted >= 0 ? beliefs : sheaf_end_of(work, side, tally_column - side * work->pitch);
}

SHEAF_INLINED float sheaf_resting_score(const sheaf_messages *work, int64_t vertex, sheaf_topic topic)
{
    return -work->vertex_costs[vertex * work->motif.pattern.counts[SHEAF_VERTICES] + topic.wanted];
}

/* What a score has above that. */
SHEAF_INLINED float sheaf_lift(const sheaf_messages *work, int64_t vertex, sheaf_topic topic)
{
    return work->beliefs[vertex * work->motif.pattern.counts[SHEAF_VERTICES] + topic.wanted] -
           (topic.is_end ? work->arrived[sheaf_message_place(work, vertex, topic.side, topic.column)] : 0);
}

/* The opening's arcs carry nothing but their costs. */
SHEAF_INLINED float sheaf_sent(const sheaf_messages *work, float score)
{
    return work->round == SHEAF_OPENING ? 0 : score;
}

/* A vertex's part in a normaliser. Its peak is the best that any of its arcs carries. */
SHEAF_INLINED sheaf_log_sum sheaf_terms_of(const sheaf_messages *work, int64_t vertex, sheaf_topic topic, float score)
{
    if (!topic.is_end)
        return sheaf_log_sum_of(score, 1);
    const sheaf_log_sum departures = sheaf_departures_of(work, vertex, topic.column);
    return sheaf_log_sum_of(sheaf_sent(work, score) + departures.peak, departures.sum);
}

/* What an arc must carry from this end to bring any excess to the other. */
SHEAF_INLINED float sheaf_hurdle(const sheaf_messages *work, sheaf_topic topic)
{
    const sheaf_message_bounds bounds = work->bounds[!topic.side * work->pitch + topic.column];
    return bounds.floor + bounds.shift;
}

SHEAF_MAP(sheaf_survey, sheaf_messages)
{
    const int columns = sheaf_tally_columns(work);
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * columns);
    const int64_t run = index / columns;
    const sheaf_topic topic = sheaf_topic_of(work, (int)(index % columns));
    const int last = (int)sheaf_min(work->network.vertices - run * SHEAF_RUN, SHEAF_RUN) - 1;
    const uint32_t resting = ~work->stirred[run] & ~0u >> (SHEAF_RUN - 1 - last);
    sheaf_tally tally = sheaf_tally_empty();
    SHEAF_UNROLLED_BY_8
    for (int step = 0; step < SHEAF_RUN; step++) {
        const int64_t vertex = run * SHEAF_RUN + (step < last ? step : last);
        const float score = sheaf_resting_score(work, vertex, topic);
        const sheaf_log_sum terms = sheaf_terms_of(work, vertex, topic, score);
        const bool counts = resting >> step & 1;
        sheaf_tally_add(&tally, true, counts ? score : -INFINITY,
                        sheaf_log_sum_of(counts ? terms.peak : -INFINITY, terms.sum));
    }
    work->tallies[index] = tally;
    if (topic.is_end)
        work->peaks[sheaf_message_place(work, run, topic.side, topic.column)] = tally.total.peak;
    if (index % columns == 0)
        work->surveyed[run] = resting;
}

SHEAF_MAP(sheaf_keep_survey, sheaf_messages)
{
    SHEAF_FLAT_PLACE(column, sheaf_tally_columns(work));
    work->survey[column] = work->tallies[column];
}

SHEAF_MAP(sheaf_sum_excess, sheaf_messages)
{
    const sheaf_motif *motif = &work->motif;
    const int count = motif->pattern.counts[SHEAF_VERTICES];
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * count);
    const int64_t run = index / count, wanted = index % count;
    for (uint32_t bits = work->stirred[run]; bits;) {
        int64_t vertices[SHEAF_SUMS_AT_ONCE]; /* the last may be repeated */
        float sums[SHEAF_SUMS_AT_ONCE] = {0};
        vertices[0] = sheaf_take_vertex(run, &bits);
        SHEAF_UNROLLED
        for (int step = 1; step < SHEAF_SUMS_AT_ONCE; step++)
            vertices[step] = bits ? sheaf_take_vertex(run, &bits) : vertices[step - 1];
        for (int entry = motif->first[wanted]; entry < motif->first[wanted + 1]; entry++) {
            const sheaf_incidence end = motif->incidences[entry];
            const int column = end.edge - work->first;
            if (column < 0 || column >= work->pitch)
                continue;
            SHEAF_UNROLLED
            for (int step = 0; step < SHEAF_SUMS_AT_ONCE; step++)
                sums[step] += work->arrived[sheaf_message_place(work, vertices[step], end.side, column)];
        }
        SHEAF_UNROLLED
        for (int step = 0; step < SHEAF_SUMS_AT_ONCE; step++)
            work->beliefs[vertices[step] * count + wanted] = sums[step];
    }
}

/* In a team, other ranks have added to the sums. */
SHEAF_MAP(sheaf_stir_believers, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_belief_count(work));
    if (work->beliefs[index] > 0)
        sheaf_set_add(work->stirred, index / work->motif.pattern.counts[SHEAF_VERTICES]);
}

/* Adds what the survey lacks. If that has counted the vertex, its scores can only have risen: nothing is taken away. */
SHEAF_INLINED void sheaf_tally_rise(const sheaf_messages *work, int64_t vertex, sheaf_topic topic, sheaf_tally *tally)
{
    const float lift = sheaf_lift(work, vertex, topic), rise = sheaf_set_has(work->surveyed, vertex) ? lift : INFINITY;
    if (SHEAF_IS_NEEDED(rise > 0)) {
        const float score = sheaf_resting_score(work, vertex, topic) + lift;
        const sheaf_log_sum terms = sheaf_terms_of(work, vertex, topic, score);
        sheaf_tally_add(tally, true, score, sheaf_log_sum_of(terms.peak, terms.sum * (1 - sheaf_expf(-rise))));
    }
}

SHEAF_MAP_BY_LINE(sheaf_tally_stirred, sheaf_messages)
{
    const int columns = sheaf_tally_columns(work);
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * columns);
    const int64_t run = index / columns;
    const sheaf_topic topic = sheaf_topic_of(work, (int)(index % columns));
    sheaf_tally tally = run == 0 ? work->survey[index] : sheaf_tally_empty();
    for (uint32_t bits = work->stirred[run]; bits;)
        sheaf_tally_rise(work, sheaf_take_vertex(run, &bits), topic, &tally);
    work->tallies[index] = tally;
}

/* A floor is the top score at the other end, once that has what scores leave out: the normaliser of its beliefs and the
 * floor of its message. The columns that pad a quad get a hurdle that nothing clears. */
SHEAF_MAP(sheaf_move_floors, sheaf_messages)
{
    SHEAF_FLAT_PLACE(column, work->pitch);
    const sheaf_pattern *pattern = &work->motif.pattern;
    const int64_t edge = work->first + column;
    const float floors[] = {work->bounds[column].floor, work->bounds[work->pitch + column].floor};
    SHEAF_UNROLLED
    for (int64_t side = 0; side < SHEAF_SIDES; side++) {
        const sheaf_tally scores = work->tallies[side * work->pitch + column],
                          beliefs = work->tallies[SHEAF_SIDES * work->pitch + pattern->ends[side][edge]];
        sheaf_message_bounds *bounds = work->bounds + (1 - side) * work->pitch + column;
        bounds->floor = scores.top - beliefs.total.peak - sheaf_logf(beliefs.total.sum) - floors[side];
        bounds->shift = edge < pattern->counts[SHEAF_EDGES] ? sheaf_log_sum_value(scores.total) : INFINITY;
    }
}

/* Stirs the vertices that clear a hurdle even at rest. */
SHEAF_MAP(sheaf_wake, sheaf_messages)
{
    const int columns = SHEAF_SIDES * work->pitch;
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * columns);
    const int64_t run = index / columns;
    const sheaf_topic topic = sheaf_topic_of(work, (int)(index % columns));
    const float hurdle = sheaf_hurdle(work, topic);
    const uint32_t sleepers = work->network.lists[SHEAF_SOURCE].linked[run] & ~sheaf_set_peek(work->stirred, run);
    if (work->peaks[index] <= hurdle || !sleepers)
        return;
    const int last = (int)sheaf_min(work->network.vertices - run * SHEAF_RUN, SHEAF_RUN) - 1;
    uint32_t woken = 0;
    float peak = -INFINITY;
    SHEAF_UNROLLED_BY_8
    for (int step = 0; step < SHEAF_RUN; step++) {
        const int bit = step < last ? step : last;
        const int64_t vertex = run * SHEAF_RUN + bit;
        const float best = sheaf_terms_of(work, vertex, topic, sheaf_resting_score(work, vertex, topic)).peak;
        woken |= (uint32_t)(best > hurdle) << bit;
        peak = best <= hurdle && sleepers >> bit & 1 ? sheaf_greater(peak, best) : peak;
    }
    work->peaks[index] = peak;
    sheaf_set_add_run(work->stirred, run, woken);
}

/* The excess that an arc of no cost would bring from this end. */
SHEAF_INLINED float sheaf_offer(const sheaf_messages *work, int64_t vertex, sheaf_topic end, float hurdle)
{
    return sheaf_sent(work, sheaf_resting_score(work, vertex, end) + sheaf_lift(work, vertex, end)) - hurdle;
}

/* Renews the backward excess, and makes way for the forward one. Returns the forward offer, or 0 if no arc is cheap
 * enough for it. */
SHEAF_INLINED float sheaf_make_offer(const sheaf_messages *work, int64_t vertex, const sheaf_topic ends[SHEAF_SIDES],
                                     const float hurdles[SHEAF_SIDES])
{
    const int column = ends->column;
    const float best = sheaf_departures_of(work, vertex, column).peak,
                forward = sheaf_offer(work, vertex, ends[SHEAF_SOURCE], hurdles[SHEAF_SOURCE]),
                backward = sheaf_offer(work, vertex, ends[SHEAF_TARGET], hurdles[SHEAF_TARGET]);
    work->arrived[sheaf_message_place(work, vertex, SHEAF_SOURCE, column)] = sheaf_greater(backward + best, 0);
    work->arrived[sheaf_message_place(work, vertex, SHEAF_TARGET, column)] = 0;
    return *sheaf_leaving_at(work, SHEAF_SOURCE, vertex, column) = forward + best > 0 ? forward : 0;
}

SHEAF_MAP_BY_LINE(sheaf_make_offers, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * work->pitch);
    const int64_t run = index / work->pitch;
    const int column = (int)(index % work->pitch);
    const sheaf_topic ends[] = {sheaf_end_of(work, SHEAF_SOURCE, column), sheaf_end_of(work, SHEAF_TARGET, column)};
    const float hurdles[] = {sheaf_hurdle(work, ends[SHEAF_SOURCE]), sheaf_hurdle(work, ends[SHEAF_TARGET])};
    uint32_t offering = 0;
    for (uint32_t bits = work->stirred[run]; bits;) {
        const int64_t vertex = sheaf_take_vertex(run, &bits);
        offering |= (uint32_t)(sheaf_make_offer(work, vertex, ends, hurdles) > 0) << vertex % SHEAF_RUN;
    }
    sheaf_set_add_run(work->offering, run, offering);
}

/* Other threads may store the same. */
SHEAF_MAP(sheaf_call_arcs, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_batch_count(work));
    const sheaf_arc_batch batch = sheaf_load_arcs(&work->network, SHEAF_TARGET, index * SHEAF_ARCS_AT_ONCE);
    bool offered = false;
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
        offered |= sheaf_set_has(work->offering, batch.far[step]);
    if (offered)
        work->due[index * SHEAF_ARCS_AT_ONCE / SHEAF_RUN] = work->round;
}

SHEAF_MAP(sheaf_charge_vertices, sheaf_messages)
{
    SHEAF_FLAT_PLACE(index, sheaf_belief_count(work));
    work->beliefs[index] -= work->vertex_costs[index];
}

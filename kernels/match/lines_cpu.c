/* The CPU's lines of message passing. Neighbouring places share a run of arcs or of vertices, so that is walked once,
 * with vectors across their columns. */
#include "kernels/match/arc_steps.h"
#include "kernels/match/hive_steps.h"
#include "kernels/match/vertex_steps.h"

enum { WIDEST = 64 }; /* columns */

static inline void deliver(const sheaf_messages *work, int32_t vertex, sheaf_range columns, sheaf_quad *best,
                           bool shared)
{
    for (int quad = 0; quad < columns.count / SHEAF_QUAD; quad++) {
        sheaf_deliver(work, vertex, (int)columns.first + quad * SHEAF_QUAD, best[quad], shared);
        best[quad] = sheaf_nothing_arrived(work);
    }
}

static inline void carry_run(const sheaf_messages *work, int64_t run, sheaf_range columns)
{
    const sheaf_arcs list = work->network.lists[work->side];
    const int64_t start = run * SHEAF_RUN, end = sheaf_min(start + SHEAF_RUN, work->network.arcs);
    const int32_t seam = sheaf_seam_at(&work->network, work->side, run);
    const float *leaving = sheaf_leaving_at(work, !work->side, 0, (int)columns.first);
    sheaf_quad best[WIDEST / SHEAF_QUAD];
    for (int quad = 0; quad < WIDEST / SHEAF_QUAD; quad++)
        best[quad] = sheaf_nothing_arrived(work);
    for (int64_t arc = start; arc < end; arc++) {
        const int32_t vertex = list.near[arc];
        const float *sent = leaving + (int64_t)list.far[arc] * work->pitch,
                    *costs = work->edge_costs + (list.rows ? list.rows[arc] : arc) * work->pitch + columns.first;
        if (work->hive || list.far[arc] != vertex)
            for (int quad = 0; quad < columns.count / SHEAF_QUAD; quad++)
                SHEAF_EACH_LANE (lane)
                    best[quad].lanes[lane] = sheaf_greater(best[quad].lanes[lane], sent[quad * SHEAF_QUAD + lane] -
                                                                                       costs[quad * SHEAF_QUAD + lane]);
        if (arc + 1 == end || list.near[arc + 1] != vertex)
            deliver(work, vertex, columns, best,
                    vertex == seam || (arc + 1 == end && vertex == sheaf_seam_at(&work->network, work->side, run + 1)));
    }
}

/* Of [run][column], from a place up to the end of its run, or `end`. */
static inline sheaf_range columns_from(const sheaf_messages *work, int64_t place, int64_t end)
{
    const int64_t first = place % work->pitch;
    return (sheaf_range){first, sheaf_min(sheaf_min(work->pitch - first, end - place), WIDEST)};
}

SHEAF_VECTORISED_UNFUSED void sheaf_carry_line(const sheaf_messages *work, sheaf_index at, int quads)
{
    const sheaf_messages own = *work;
    const int64_t start = (int64_t)at.line * quads * SHEAF_QUAD,
                  end = sheaf_min(start + (int64_t)quads * SHEAF_QUAD, sheaf_runs_of(own.network.arcs) * own.pitch);
    for (int64_t place = start; place < end; place += columns_from(&own, place, end).count)
        if (sheaf_is_due(&own, place / own.pitch))
            carry_run(&own, place / own.pitch, columns_from(&own, place, end));
}

static inline void send_run(const sheaf_messages *work, int64_t run, int side, sheaf_range columns)
{
    const sheaf_pattern *pattern = &work->motif.pattern;
    const int32_t *ends = pattern->ends[side] + work->first + columns.first;
    const sheaf_message_bounds *bounds = work->bounds + (int64_t)side * work->pitch + columns.first;
    float tops[WIDEST];
    for (int x = 0; x < WIDEST; x++)
        tops[x] = -INFINITY;
    for (int64_t vertex = run * SHEAF_RUN; vertex < sheaf_min((run + 1) * SHEAF_RUN, work->network.vertices);
         vertex++) {
        const int64_t place = sheaf_message_place(work, vertex, side, (int)columns.first);
        const float *beliefs = work->beliefs + vertex * pattern->counts[SHEAF_VERTICES],
                    *arrived = work->arrived + place;
        float *leaving = sheaf_leaving_at(work, side, vertex, (int)columns.first);
        SHEAF_INDEPENDENT
        for (int x = 0; x < columns.count; x++) {
            leaving[x] = work->reweighting * beliefs[ends[x]] - sheaf_bounded(arrived[x], bounds[x]);
            tops[x] = sheaf_greater(tops[x], leaving[x]);
        }
    }
    for (int x = 0; x < columns.count; x++)
        work->tallies[run * sheaf_tally_columns(work) + (int64_t)side * work->pitch + columns.first + x] =
            sheaf_tally_of_top(tops[x]);
}

SHEAF_VECTORISED_UNFUSED void sheaf_send_line(const sheaf_messages *work, sheaf_index at, int quads)
{
    const sheaf_messages own = *work;
    const int64_t start = (int64_t)at.line * quads * SHEAF_QUAD,
                  end = sheaf_min(start + (int64_t)quads * SHEAF_QUAD, sheaf_sender_count(&own) * SHEAF_QUAD);
    for (int64_t place = start; place < end; place += columns_from(&own, place, end).count)
        send_run(&own, place / own.pitch / SHEAF_SIDES, (int)(place / own.pitch % SHEAF_SIDES),
                 columns_from(&own, place, end));
}

/* Of tally columns that are all ends on one side, or all beliefs. */
static inline void tally_run(const sheaf_messages *work, int64_t run, bool is_end, sheaf_range columns)
{
    const sheaf_topic first = sheaf_topic_of(work, (int)columns.first);
    float peaks[WIDEST], sums[WIDEST], tops[WIDEST];
    for (int x = 0; x < columns.count; x++) {
        const sheaf_tally tally = run == 0 ? work->survey[columns.first + x] : sheaf_tally_empty();
        peaks[x] = tally.total.peak, sums[x] = tally.total.sum, tops[x] = tally.top;
    }
    for (uint32_t bits = work->stirred[run]; bits;) {
        const int64_t vertex = sheaf_take_vertex(run, &bits);
        for (int x = 0; x < columns.count; x++) {
            sheaf_tally tally = {{peaks[x], sums[x]}, tops[x]};
            sheaf_tally_rise(work, vertex,
                             is_end ? sheaf_end_of(work, first.side, first.column + x)
                                    : (sheaf_topic){.wanted = first.wanted + x},
                             &tally);
            peaks[x] = tally.total.peak, sums[x] = tally.total.sum, tops[x] = tally.top;
        }
    }
    for (int x = 0; x < columns.count; x++)
        work->tallies[run * sheaf_tally_columns(work) + columns.first + x] =
            (sheaf_tally){{peaks[x], sums[x]}, tops[x]};
}

SHEAF_VECTORISED_UNFUSED void sheaf_tally_stirred_line(const sheaf_messages *work, sheaf_index at, int columns)
{
    const sheaf_messages own = *work;
    const int64_t row = sheaf_tally_columns(&own), start = (int64_t)at.line * columns,
                  end = sheaf_min(start + columns, sheaf_runs_of(own.network.vertices) * row);
    for (int64_t place = start, count; place < end; place += count) {
        const sheaf_topic first = sheaf_topic_of(&own, (int)(place % row));
        count = sheaf_min(sheaf_min(first.is_end ? own.pitch - first.column : row - place % row, end - place), WIDEST);
        if (first.is_end)
            tally_run(&own, place / row, true, (sheaf_range){place % row, count});
        else
            tally_run(&own, place / row, false, (sheaf_range){place % row, count});
    }
}

static inline void offer_in_run(const sheaf_messages *work, int64_t run, sheaf_range columns)
{
    const int first = (int)columns.first;
    float hurdles[SHEAF_SIDES][WIDEST];
    for (int side = 0; side < SHEAF_SIDES; side++)
        for (int x = 0; x < columns.count; x++)
            hurdles[side][x] = sheaf_hurdle(work, sheaf_end_of(work, side, first + x));
    for (uint32_t bits = work->stirred[run]; bits;) {
        const int64_t vertex = sheaf_take_vertex(run, &bits);
        sheaf_truth offers = false;
        SHEAF_INDEPENDENT
        for (int x = 0; x < columns.count; x++) {
            const sheaf_topic ends[] = {sheaf_end_of(work, SHEAF_SOURCE, first + x),
                                        sheaf_end_of(work, SHEAF_TARGET, first + x)};
            offers |=
                sheaf_make_offer(work, vertex, ends, (float[]){hurdles[SHEAF_SOURCE][x], hurdles[SHEAF_TARGET][x]}) > 0;
        }
        if (offers)
            sheaf_set_add(work->offering, vertex);
    }
}

SHEAF_VECTORISED_UNFUSED void sheaf_make_offers_line(const sheaf_messages *work, sheaf_index at, int columns)
{
    const sheaf_messages own = *work;
    const int64_t start = (int64_t)at.line * columns,
                  end = sheaf_min(start + columns, sheaf_runs_of(own.network.vertices) * own.pitch);
    for (int64_t place = start; place < end; place += columns_from(&own, place, end).count)
        offer_in_run(&own, place / own.pitch, columns_from(&own, place, end));
}

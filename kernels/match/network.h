/* A graph and a pattern on the device, and what it costs to put a part of the one on a part of the other. */
#pragma once

#include "kernels/match/graph.h"
#include "kernels/match/sets.h"

/* The arcs, sorted by their end on one side, which is called near. An arc's row is its place in the list by targets. */
typedef struct {
    int32_t *near, *far;
    int32_t *rows;    /* NULL in that list */
    int32_t *first;   /* [vertex + 1]: where its arcs begin */
    uint32_t *linked; /* the set of vertices that have any */
} sheaf_arcs;

typedef struct {
    sheaf_graph graph;
    int64_t vertices, arcs;
    sheaf_arcs lists[SHEAF_SIDES]; /* one source's arcs are sorted by target */
    int32_t *edges;                /* of each row */
    int32_t *by_degree;            /* the vertices, busiest first */
} sheaf_network;

/* An end of a pattern's edge. */
typedef struct {
    int16_t edge, side;
} sheaf_incidence;

typedef struct {
    sheaf_pattern pattern;             /* its ends are padded to the pitch */
    const sheaf_incidence *incidences; /* grouped by vertex; loops only in hive */
    const int32_t *first;              /* [vertex + 1] */
} sheaf_motif;

/* A vertex costs at most the first, so that float32 holds any sum. One that an earlier match took costs the second. */
#define SHEAF_DEAREST 1e30f
#define SHEAF_BARRED 1e34f

#define SHEAF_EACH_LANE(lane) SHEAF_UNROLLED for (int(lane) = 0; (lane) < SHEAF_QUAD; (lane)++)

SHEAF_INLINED sheaf_quad sheaf_quad_of(float value)
{
    const sheaf_quad quad = {{value, value, value, value}};
    return quad;
}

SHEAF_INLINED sheaf_quad sheaf_quad_at(const float *place)
{
    return *(const sheaf_quad *)place;
}

/* Loads are issued for this many arcs before any is used, and they share those of the pattern. */
enum { SHEAF_ARCS_AT_ONCE = 4 };

/* Of some edges, for four of the pattern's. They may be infinite. */
typedef struct {
    sheaf_quad arcs[SHEAF_ARCS_AT_ONCE];
} sheaf_arc_costs;

SHEAF_INLINED void sheaf_compare_column(const sheaf_pattern *pattern, const float *const own[SHEAF_ARCS_AT_ONCE],
                                        int column, bool numeric, int first, sheaf_arc_costs *costs)
{
    const int place = column * sheaf_pattern_pitch(pattern->counts[SHEAF_EDGES]) + first;
    const sheaf_quad wanted = sheaf_quad_at(pattern->values[SHEAF_EDGES] + place),
                     weights = sheaf_quad_at(pattern->weights[SHEAF_EDGES] + place);
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++)
        SHEAF_EACH_LANE (lane) {
            const float gap = own[step][column] - wanted.lanes[lane], difference = numeric ? gap : (float)(gap != 0);
            costs->arcs[step].lanes[lane] += weights.lanes[lane] * difference * difference;
        }
}

SHEAF_INLINED sheaf_arc_costs sheaf_price_rows(const sheaf_network *network, const sheaf_pattern *pattern,
                                               const int32_t rows[SHEAF_ARCS_AT_ONCE], int first)
{
    const sheaf_features *edges = &network->graph.parts[SHEAF_EDGES];
    const float *own[SHEAF_ARCS_AT_ONCE];
    sheaf_arc_costs costs;
    SHEAF_UNROLLED
    for (int step = 0; step < SHEAF_ARCS_AT_ONCE; step++) {
        own[step] = edges->values + (int64_t)network->edges[rows[step]] * edges->columns;
        costs.arcs[step] = sheaf_quad_of(0);
    }
    for (int column = 0; column < edges->numeric; column++)
        sheaf_compare_column(pattern, own, column, true, first, &costs);
    for (int column = edges->numeric; column < edges->columns; column++)
        sheaf_compare_column(pattern, own, column, false, first, &costs);
    return costs;
}

/* Of one vertex or edge for one of the pattern's, in a type that holds any square. */
SHEAF_INLINED double sheaf_exact_cost(const sheaf_graph *graph, const sheaf_pattern *pattern, int part, int64_t item,
                                      int wanted)
{
    const sheaf_features *features = &graph->parts[part];
    const int pitch = sheaf_pattern_pitch(pattern->counts[part]);
    double cost = 0;
    for (int column = 0; column < features->columns; column++) {
        const double gap = (double)features->values[item * features->columns + column] -
                           pattern->values[part][column * pitch + wanted];
        cost += pattern->weights[part][column * pitch + wanted] * (column < features->numeric ? gap * gap : gap != 0);
    }
    return cost;
}

/* The first place from `low` on, and below `high`, whose value is at least `wanted`. */
SHEAF_INLINED int32_t sheaf_lower_bound(const int32_t *sorted, int32_t low, int32_t high, int64_t wanted)
{
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if (sorted[middle] < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

typedef struct {
    double cost;
    int32_t edge; /* -1 if none costs as little as a missing one */
    bool adjacent;
} sheaf_edge_choice;

/* The cheapest edge from one vertex to another, for one of the pattern's. */
SHEAF_INLINED sheaf_edge_choice sheaf_choose_edge(const sheaf_network *network, const sheaf_pattern *pattern,
                                                  int32_t source, int32_t target, int wanted)
{
    const sheaf_arcs *list = &network->lists[SHEAF_SOURCE];
    const int32_t end = list->first[source + 1];
    sheaf_edge_choice best = {pattern->missing_cost, -1, false};
    for (int32_t arc = sheaf_lower_bound(list->far, list->first[source], end, target);
         arc < end && list->far[arc] == target; arc++) {
        const int32_t edge = network->edges[list->rows[arc]];
        const double cost = sheaf_exact_cost(&network->graph, pattern, SHEAF_EDGES, edge, wanted);
        best.adjacent = true;
        if (cost < best.cost || (cost == best.cost && best.edge < 0))
            best.cost = cost, best.edge = edge;
    }
    return best;
}

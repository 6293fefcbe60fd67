/* The steps between the three sorts that index a graph: arcs by target, those by source, and vertices by degree. */
#pragma once

#include "kernels/match/network.h"

typedef struct {
    sheaf_network network;
    uint32_t *keys, *tags;
} sheaf_indexing;

/* An edge's two arcs are neighbours, so parallel edges keep their order either way. */
SHEAF_INLINED int32_t sheaf_arc_end(const sheaf_graph *graph, uint32_t arc, int side)
{
    return graph->undirected ? graph->ends[side ^ (arc & 1)][arc / 2] : graph->ends[side][arc];
}

SHEAF_MAP(sheaf_index_targets, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(arc, work->network.arcs);
    work->keys[arc] = sheaf_arc_end(&work->network.graph, arc, SHEAF_TARGET);
    work->tags[arc] = arc;
}

SHEAF_MAP(sheaf_index_sources, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(row, work->network.arcs);
    const sheaf_network *network = &work->network;
    const uint32_t arc = work->tags[row];
    const int32_t source = sheaf_arc_end(&network->graph, arc, SHEAF_SOURCE);
    network->lists[SHEAF_TARGET].near[row] = (int32_t)work->keys[row];
    network->lists[SHEAF_TARGET].far[row] = source;
    network->edges[row] = (int32_t)(arc >> network->graph.undirected);
    work->keys[row] = source;
    work->tags[row] = row;
}

SHEAF_MAP(sheaf_index_rows, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(arc, work->network.arcs);
    const sheaf_arcs *lists = work->network.lists;
    lists[SHEAF_SOURCE].near[arc] = (int32_t)work->keys[arc];
    lists[SHEAF_SOURCE].rows[arc] = (int32_t)work->tags[arc];
    lists[SHEAF_SOURCE].far[arc] = lists[SHEAF_TARGET].near[work->tags[arc]];
}

SHEAF_MAP(sheaf_index_firsts, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(vertex, work->network.vertices + 1);
    for (int side = 0; side < SHEAF_SIDES; side++) {
        const sheaf_arcs *list = &work->network.lists[side];
        list->first[vertex] = sheaf_lower_bound(list->near, 0, (int32_t)work->network.arcs, vertex);
    }
}

SHEAF_MAP(sheaf_index_links, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(index, sheaf_runs_of(work->network.vertices) * SHEAF_SIDES);
    const sheaf_arcs *list = &work->network.lists[index % SHEAF_SIDES];
    const int64_t run = index / SHEAF_SIDES;
    const int32_t *first = list->first + run * SHEAF_RUN;
    uint32_t bits = 0;
    for (int step = 0; step < sheaf_min(work->network.vertices - run * SHEAF_RUN, SHEAF_RUN); step++)
        bits |= (uint32_t)(first[step] < first[step + 1]) << step;
    list->linked[run] = bits;
}

/* Higher degrees count as equal. */
enum { SHEAF_DEGREE_BITS = 16 };

SHEAF_MAP(sheaf_index_degrees, sheaf_indexing)
{
    SHEAF_FLAT_PLACE(vertex, work->network.vertices);
    int64_t degree = 0;
    for (int side = 0; side < SHEAF_SIDES; side++)
        degree += work->network.lists[side].first[vertex + 1] - work->network.lists[side].first[vertex];
    work->keys[vertex] = sheaf_max((1 << SHEAF_DEGREE_BITS) - 1 - degree, 0);
    work->tags[vertex] = vertex;
}

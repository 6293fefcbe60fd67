/* A matcher's memory, its index of the graph, and the order of its work. */
#include "kernels/match/index_steps.h"
#include "kernels/match/workspace.h"

#include <stdlib.h>

/* The graph's own arrays serve the CPU as they are. */
static const void *share(sheaf_pool *pool, const void *host, int64_t count)
{
    return pool->device && pool->device->kind == SHEAF_CPU
               ? host
               : sheaf_pool_copy(pool, host, count * (int64_t)sizeof(float));
}

static void take_network(sheaf_pool *pool, const sheaf_graph *graph, sheaf_network *network)
{
    *network = (sheaf_network){*graph, graph->parts[SHEAF_VERTICES].count, sheaf_graph_arcs(graph)};
    for (int part = 0; part < SHEAF_PARTS; part++) {
        sheaf_features *features = &network->graph.parts[part];
        features->values = share(pool, features->values, features->count * features->columns);
    }
    for (int side = 0; side < SHEAF_SIDES; side++) {
        network->graph.ends[side] = share(pool, graph->ends[side], graph->parts[SHEAF_EDGES].count);
        SHEAF_POOL_NEW(pool, &network->lists[side].near, network->arcs);
        SHEAF_POOL_NEW(pool, &network->lists[side].far, network->arcs);
        SHEAF_POOL_NEW(pool, &network->lists[side].first, network->vertices + 1);
        SHEAF_POOL_NEW(pool, &network->lists[side].linked, sheaf_runs_of(network->vertices));
    }
    SHEAF_POOL_NEW(pool, &network->lists[SHEAF_SOURCE].rows, network->arcs);
    SHEAF_POOL_NEW(pool, &network->edges, network->arcs);
    SHEAF_POOL_NEW(pool, &network->by_degree, network->vertices);
}

static void take_motif(sheaf_pool *pool, const sheaf_graph *graph, const int most[SHEAF_PARTS], sheaf_motif *motif)
{
    for (int part = 0; part < SHEAF_PARTS; part++) {
        const int count = graph->parts[part].columns * sheaf_pattern_pitch(most[part]);
        SHEAF_POOL_NEW(pool, &motif->pattern.values[part], count);
        SHEAF_POOL_NEW(pool, &motif->pattern.weights[part], count);
    }
    for (int side = 0; side < SHEAF_SIDES; side++)
        SHEAF_POOL_NEW(pool, &motif->pattern.ends[side], sheaf_pattern_pitch(most[SHEAF_EDGES]));
    SHEAF_POOL_NEW(pool, &motif->incidences, SHEAF_SIDES * most[SHEAF_EDGES]);
    SHEAF_POOL_NEW(pool, &motif->first, most[SHEAF_VERTICES] + 1);
}

static void take_hive(sheaf_pool *pool, const sheaf_match_settings *settings, int64_t pitch, sheaf_messages *messages)
{
    const int64_t vertices = messages->network.vertices, arcs = messages->network.arcs;
    SHEAF_POOL_NEW(pool, &messages->departures, vertices * pitch);
    SHEAF_POOL_NEW(pool, &messages->heads, sheaf_runs_of(arcs) * pitch);
    SHEAF_POOL_NEW(pool, &messages->stirred, sheaf_runs_of(vertices));
    SHEAF_POOL_NEW(pool, &messages->surveyed, sheaf_runs_of(vertices));
    SHEAF_POOL_NEW(pool, &messages->offering, sheaf_runs_of(vertices));
    SHEAF_POOL_NEW(pool, &messages->survey, SHEAF_SIDES * pitch + settings->most[SHEAF_VERTICES]);
    SHEAF_POOL_NEW(pool, &messages->peaks, sheaf_runs_of(vertices) * SHEAF_SIDES * pitch);
    SHEAF_POOL_NEW(pool, &messages->due, sheaf_runs_of(arcs));
}

static void take_messages(sheaf_pool *pool, const sheaf_match_settings *settings, sheaf_messages *messages)
{
    const int64_t vertices = messages->network.vertices, count = settings->most[SHEAF_VERTICES],
                  pitch = sheaf_pattern_pitch((int)sheaf_ceil_div(settings->most[SHEAF_EDGES], settings->team.size));
    messages->hive = settings->hive;
    messages->adds_costs = settings->team.rank == 0;
    SHEAF_POOL_NEW(pool, &messages->vertex_costs, vertices * count);
    SHEAF_POOL_NEW(pool, &messages->beliefs, vertices * count);
    SHEAF_POOL_NEW(pool, &messages->edge_costs, settings->lean ? 0 : messages->network.arcs * pitch);
    SHEAF_POOL_NEW(pool, &messages->leaving, (settings->hive ? 1 : SHEAF_SIDES) * vertices * pitch);
    SHEAF_POOL_NEW(pool, &messages->arrived, vertices * SHEAF_SIDES * pitch);
    SHEAF_POOL_NEW(pool, &messages->bounds, SHEAF_SIDES * pitch);
    SHEAF_POOL_NEW(pool, &messages->tallies, sheaf_runs_of(vertices) * (SHEAF_SIDES * pitch + count));
    SHEAF_POOL_NEW(pool, &messages->folded, sheaf_runs_of(sheaf_runs_of(vertices)) * (SHEAF_SIDES * pitch + count));
    if (settings->hive)
        take_hive(pool, settings, pitch, messages);
}

static int64_t count_picks(const sheaf_match_settings *settings)
{
    return (int64_t)settings->beam * (settings->most[SHEAF_VERTICES] + settings->most[SHEAF_EDGES]);
}

static void take_beam(sheaf_pool *pool, const sheaf_match_settings *settings, sheaf_beam *beam)
{
    const int64_t count = settings->most[SHEAF_VERTICES];
    beam->listed = settings->shortlist;
    SHEAF_POOL_NEW(pool, &beam->shortlists, count * beam->listed);
    SHEAF_POOL_NEW(pool, &beam->gaps, count);
    SHEAF_POOL_NEW(pool, &beam->hints, (int64_t)settings->most[SHEAF_EDGES] * SHEAF_SIDES * beam->listed);
    SHEAF_POOL_NEW(pool, &beam->turns, count);
    SHEAF_POOL_NEW(pool, &beam->slots, settings->beam * count);
    SHEAF_POOL_NEW(pool, &beam->next_slots, settings->beam * count);
    SHEAF_POOL_NEW(pool, &beam->promises, settings->beam);
    SHEAF_POOL_NEW(pool, &beam->picks, count_picks(settings));
    SHEAF_POOL_NEW(pool, &beam->energies, count_picks(settings));
}

static void take_memory(sheaf_matcher *matcher, const sheaf_graph *graph)
{
    const sheaf_match_settings *settings = &matcher->settings;
    sheaf_pool *pool = &matcher->pool;
    sheaf_messages *messages = &matcher->beam.messages;
    take_network(&matcher->graph_pool, graph, &messages->network);
    take_motif(pool, graph, settings->most, &messages->motif);
    take_messages(pool, settings, messages);
    take_beam(pool, settings, &matcher->beam);
    const int64_t candidates = settings->beam +
                               sheaf_min((int64_t)settings->beam * settings->shortlist, SHEAF_CANDIDATES_AT_ONCE),
                  longest = sheaf_max(sheaf_max(messages->network.arcs, messages->network.vertices), candidates);
    for (int copy = 0; copy < 2; copy++) {
        SHEAF_POOL_NEW(pool, &matcher->ranking.keys[copy], longest);
        SHEAF_POOL_NEW(pool, &matcher->ranking.tags[copy], longest);
    }
    matcher->ranking.room = sheaf_pool_take(pool, sheaf_ranking_room(longest));
}

int64_t sheaf_matcher_bytes(const sheaf_graph *graph, const sheaf_match_settings *settings)
{
    sheaf_matcher matcher = {.settings = *settings};
    take_memory(&matcher, graph);
    return matcher.graph_pool.bytes + matcher.pool.bytes;
}

sheaf_status sheaf_matcher_create(sheaf_device *device, const sheaf_graph *graph, const sheaf_match_settings *settings,
                                  sheaf_matcher **matcher)
{
    SHEAF_CHECK(SHEAF_NEW(matcher, 1));
    **matcher = (sheaf_matcher){device, *settings, {device}, {device}};
    SHEAF_CHECK(SHEAF_NEW(&(*matcher)->picks, count_picks(settings)));
    SHEAF_CHECK(SHEAF_NEW(&(*matcher)->energies, count_picks(settings)));
    take_memory(*matcher, graph);
    SHEAF_CHECK((*matcher)->graph_pool.status);
    return (*matcher)->pool.status;
}

void sheaf_matcher_destroy(sheaf_matcher *matcher)
{
    if (!matcher)
        return;
    sheaf_pool_release(&matcher->graph_pool);
    sheaf_pool_release(&matcher->pool);
    free(matcher->picks);
    free(matcher->energies);
    free(matcher);
}

sheaf_status sheaf_matcher_rank(sheaf_matcher *matcher, int64_t count, int bits)
{
    matcher->ranking.count = count;
    matcher->ranking.bits = bits;
    return matcher->device->ops->rank(matcher->device, &matcher->ranking);
}

sheaf_status sheaf_matcher_sum(const sheaf_matcher *matcher, float *values, int64_t count)
{
    const sheaf_match_team *team = &matcher->settings.team;
    return team->size > 1 && count > 0 ? team->sum(team->team, values, count) : SHEAF_OK;
}

static sheaf_status index_by(sheaf_matcher *matcher, __typeof__(&sheaf_index_targets) step, int64_t count)
{
    const sheaf_indexing work = {matcher->beam.messages.network, matcher->ranking.keys[0], matcher->ranking.tags[0]};
    return step(matcher->device, &work, sheaf_flat_extent(count));
}

sheaf_status sheaf_matcher_index(sheaf_matcher *matcher)
{
    const sheaf_network *network = &matcher->beam.messages.network;
    const int bits = 32 - __builtin_clz((unsigned)(network->vertices - 1) | 1);
    SHEAF_CHECK(index_by(matcher, sheaf_index_targets, network->arcs));
    SHEAF_CHECK(sheaf_matcher_rank(matcher, network->arcs, bits));
    SHEAF_CHECK(index_by(matcher, sheaf_index_sources, network->arcs));
    SHEAF_CHECK(sheaf_matcher_rank(matcher, network->arcs, bits));
    SHEAF_CHECK(index_by(matcher, sheaf_index_rows, network->arcs));
    SHEAF_CHECK(index_by(matcher, sheaf_index_firsts, network->vertices + 1));
    SHEAF_CHECK(index_by(matcher, sheaf_index_links, sheaf_runs_of(network->vertices) * SHEAF_SIDES));
    SHEAF_CHECK(index_by(matcher, sheaf_index_degrees, network->vertices));
    SHEAF_CHECK(sheaf_matcher_rank(matcher, network->vertices, SHEAF_DEGREE_BITS));
    return matcher->device->ops->copy(matcher->device, network->by_degree, matcher->ranking.tags[0],
                                      network->vertices * (int64_t)sizeof(int32_t));
}

/* Of elements of four bytes, into an array that the steps only read. */
static sheaf_status upload(sheaf_device *device, const void *target, const void *host, int64_t count)
{
    return count ? device->ops->copy(device, (void *)target, host, count * (int64_t)sizeof(int32_t)) : SHEAF_OK;
}

static sheaf_status upload_pattern(sheaf_matcher *matcher, const sheaf_pattern *pattern)
{
    sheaf_device *device = matcher->device;
    sheaf_messages *messages = &matcher->beam.messages;
    sheaf_motif *motif = &messages->motif;
    const int vertices = pattern->counts[SHEAF_VERTICES], edges = pattern->counts[SHEAF_EDGES];
    sheaf_incidence incidences[SHEAF_SIDES * SHEAF_MOST_PATTERN_EDGES];
    int32_t first[SHEAF_MOST_PATTERN_VERTICES + 1] = {0}, ends[SHEAF_SIDES][SHEAF_MOST_PATTERN_EDGES] = {0};
    for (int vertex = 0, count = 0; vertex < vertices; first[++vertex] = count)
        for (int edge = 0; edge < edges; edge++)
            for (int side = 0; side < SHEAF_SIDES; side++) {
                ends[side][edge] = pattern->ends[side][edge];
                if (ends[side][edge] == vertex && (messages->hive || pattern->ends[!side][edge] != vertex))
                    incidences[count++] = (sheaf_incidence){(int16_t)edge, (int16_t)side};
            }
    motif->pattern.missing_cost = pattern->missing_cost;
    for (int part = 0; part < SHEAF_PARTS; part++) {
        const int count = messages->network.graph.parts[part].columns * sheaf_pattern_pitch(pattern->counts[part]);
        motif->pattern.counts[part] = pattern->counts[part];
        SHEAF_CHECK(upload(device, motif->pattern.values[part], pattern->values[part], count));
        SHEAF_CHECK(upload(device, motif->pattern.weights[part], pattern->weights[part], count));
    }
    for (int side = 0; side < SHEAF_SIDES; side++)
        SHEAF_CHECK(upload(device, motif->pattern.ends[side], ends[side], sheaf_pattern_pitch(edges)));
    SHEAF_CHECK(upload(device, motif->incidences, incidences, first[vertices]));
    return upload(device, motif->first, first, vertices + 1);
}

static sheaf_status bar_last_match(sheaf_matcher *matcher, const sheaf_matches *matches, int64_t count)
{
    SHEAF_CHECK(upload(matcher->device, matcher->beam.picks,
                       matches->picks[SHEAF_VERTICES] + (matches->count - 1) * count, count));
    return sheaf_bar_vertices(matcher->device, &matcher->beam, sheaf_flat_extent(count * count));
}

sheaf_status sheaf_match(sheaf_matcher *matcher, const sheaf_pattern *pattern, float *beliefs, sheaf_matches *matches)
{
    const sheaf_match_settings *settings = &matcher->settings;
    const sheaf_messages *messages = &matcher->beam.messages;
    const int count = pattern->counts[SHEAF_VERTICES];
    SHEAF_CHECK(upload_pattern(matcher, pattern));
    SHEAF_CHECK(sheaf_messages_price(matcher, pattern));
    SHEAF_CHECK(sheaf_messages_pass(matcher));
    SHEAF_CHECK(beliefs ? upload(matcher->device, beliefs, messages->beliefs, messages->network.vertices * count)
                        : SHEAF_OK);
    if (!matches)
        return SHEAF_OK;
    matches->count = 0;
    SHEAF_CHECK(sheaf_matcher_decode(matcher, pattern, settings->disjoint ? 1 : settings->top, matches));
    const int64_t most = settings->disjoint ? sheaf_min(settings->top, messages->network.vertices / count) : 0;
    for (int found = 1; found == matches->count && found < most; found++) {
        SHEAF_CHECK(bar_last_match(matcher, matches, count));
        SHEAF_CHECK(sheaf_messages_pass(matcher));
        SHEAF_CHECK(sheaf_matcher_decode(matcher, pattern, 1, matches));
    }
    return SHEAF_OK;
}

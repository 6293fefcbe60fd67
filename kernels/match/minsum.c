/* minsum's message passing: from costs to beliefs. */
#include "kernels/match/arc_steps.h"
#include "kernels/match/relay.h"
#include "kernels/match/vertex_steps.h"
#include "kernels/match/workspace.h"

/* 1 for a forest, where the beliefs are then exact. Round a cycle, evidence would count again and again. */
static float choose_reweighting(const sheaf_pattern *pattern)
{
    int trees[SHEAF_MOST_PATTERN_VERTICES], links = 0;
    bool cyclic = false;
    for (int vertex = 0; vertex < SHEAF_MOST_PATTERN_VERTICES; vertex++)
        trees[vertex] = vertex;
    for (int edge = 0; edge < pattern->counts[SHEAF_EDGES]; edge++) {
        const int source = pattern->ends[SHEAF_SOURCE][edge], target = pattern->ends[SHEAF_TARGET][edge],
                  joined = trees[source], kept = trees[target];
        links += source != target;
        cyclic |= source != target && joined == kept;
        for (int vertex = 0; vertex < pattern->counts[SHEAF_VERTICES]; vertex++)
            trees[vertex] = trees[vertex] == joined ? kept : trees[vertex];
    }
    return cyclic ? fminf(0.5f, (float)pattern->counts[SHEAF_VERTICES] / (float)(2 * links)) : 1;
}

sheaf_status sheaf_minsum_price(sheaf_matcher *matcher, const sheaf_pattern *pattern)
{
    sheaf_device *device = matcher->device;
    sheaf_messages *work = &matcher->beam.messages;
    const double given = matcher->settings.reweighting;
    work->reweighting = given > 0 ? (float)given : choose_reweighting(pattern);
    if (work->edge_costs)
        SHEAF_CHECK(
            sheaf_store_edge_costs(device, work, sheaf_flat_extent(sheaf_quad_count(work, sheaf_batch_count(work)))));
    for (int edge = 0; edge < pattern->counts[SHEAF_EDGES]; edge++) {
        const sheaf_looping loop = {*work, pattern->ends[SHEAF_SOURCE][edge], edge};
        if (loop.vertex == pattern->ends[SHEAF_TARGET][edge])
            SHEAF_CHECK(sheaf_add_loop_costs(device, &loop, sheaf_flat_extent(work->network.vertices)));
    }
    return SHEAF_OK;
}

static sheaf_status believe(const sheaf_matcher *matcher, const sheaf_messages *work)
{
    SHEAF_CHECK(sheaf_believe(matcher->device, work, sheaf_flat_extent(sheaf_believer_count(work))));
    return sheaf_matcher_sum(matcher, work->beliefs, sheaf_belief_count(work));
}

static sheaf_status relay(const sheaf_matcher *matcher, const sheaf_messages *work)
{
    sheaf_device *device = matcher->device;
    __typeof__(&sheaf_relay_cuda) at_once = SHEAF_IF_CUDA(sheaf_relay_cuda);
    if (at_once && device->kind == SHEAF_CUDA && matcher->settings.team.size == 1 &&
        sheaf_relay_bytes(work) <= SHEAF_MOST_RELAY_BYTES)
        return at_once(device, work);
    SHEAF_CHECK(believe(matcher, work));
    return sheaf_send(device, work, sheaf_flat_extent(sheaf_sender_count(work)));
}

static sheaf_status carry(sheaf_device *device, sheaf_messages *work)
{
    const int64_t runs = sheaf_runs_of(work->network.vertices);
    const sheaf_extent carriers = sheaf_flat_extent(sheaf_carrier_count(work));
    SHEAF_CHECK(sheaf_fold_for(device, *work, runs, sheaf_bound_messages, (int64_t)SHEAF_SIDES * work->pitch));
    for (work->side = 0; work->side < SHEAF_SIDES; work->side++) {
        SHEAF_CHECK(sheaf_clear_seams(device, work, carriers));
        SHEAF_CHECK(sheaf_carry_scores(device, work));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_minsum_pass(sheaf_matcher *matcher, int rounds)
{
    sheaf_messages *work = &matcher->beam.messages;
    const int64_t quads = sheaf_quad_count(work, work->network.vertices * SHEAF_SIDES);
    SHEAF_CHECK(sheaf_forget_messages(matcher->device, work, sheaf_flat_extent(quads)));
    for (int round = 0; round < rounds; round++) {
        SHEAF_CHECK(relay(matcher, work));
        SHEAF_CHECK(carry(matcher->device, work));
    }
    return believe(matcher, work);
}

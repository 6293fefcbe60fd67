/* sheaf_believe and sheaf_send in one kernel, to the same bits. A block keeps a run of vertices in shared memory. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/match/relay.h"
}

namespace
{
constexpr int WARPS = 4, THREADS = WARPS * SHEAF_WARP;

/* A row for each vertex, with a message for each end of a pattern edge and then a belief for each pattern vertex. */
struct tile {
    float *values;
    int pitch, ends, count, vertices;
    int64_t first;

    __device__ float &message(int vertex, int column) const
    {
        return values[vertex * pitch + column];
    }

    __device__ float &belief(int vertex, int wanted) const
    {
        return values[vertex * pitch + ends + wanted];
    }
};

/* A thread has a column. Many vertices have no arcs on a side, so that nothing arrives there, and nothing leaves. */
__device__ void receive(const sheaf_messages &work, const tile &run)
{
    for (int column = threadIdx.x; column < run.ends; column += THREADS) {
        const uint32_t linked = work.network.lists[column >= work.pitch].linked[blockIdx.x];
        const sheaf_message_bounds bounds = work.bounds[column];
        const float *arrived = work.arrived + run.first * run.ends + column;
        float scores[SHEAF_RUN];
#pragma unroll
        for (int vertex = 0; vertex < SHEAF_RUN; vertex++)
            scores[vertex] = linked >> vertex & 1 ? __ldg(arrived + vertex * run.ends) : -INFINITY;
#pragma unroll
        for (int vertex = 0; vertex < SHEAF_RUN; vertex++)
            run.message(vertex, column) = sheaf_bounded(scores[vertex], bounds);
    }
    const float *costs = work.vertex_costs + run.first * run.count;
    for (int wanted = sheaf_lane(); wanted < run.count; wanted += SHEAF_WARP)
#pragma unroll
        for (int step = 0; step < SHEAF_RUN; step += WARPS) {
            const int vertex = step + sheaf_warp();
            run.belief(vertex, wanted) =
                vertex < run.vertices ? -__ldg(costs + vertex * run.count + wanted) : -INFINITY;
        }
}

/* A lane has a vertex. */
__device__ void believe(const sheaf_messages &work, const tile &run)
{
    for (int wanted = sheaf_warp(); wanted < run.count; wanted += WARPS) {
        float belief = run.belief(sheaf_lane(), wanted);
        for (int entry = work.motif.first[wanted]; entry < work.motif.first[wanted + 1]; entry++) {
            const sheaf_incidence end = work.motif.incidences[entry];
            belief += run.message(sheaf_lane(), end.side * work.pitch + end.edge);
        }
        run.belief(sheaf_lane(), wanted) = belief;
    }
}

__device__ void send(const sheaf_messages &work, const tile &run)
{
    for (int column = threadIdx.x; column < run.ends; column += THREADS) {
        const int side = column >= work.pitch, edge = column - side * work.pitch,
                  wanted = work.motif.pattern.ends[side][edge];
        const uint32_t linked = work.network.lists[side].linked[blockIdx.x];
        float *leaving = sheaf_leaving_at(&work, side, run.first, edge), top = -INFINITY;
#pragma unroll
        for (int vertex = 0; vertex < SHEAF_RUN; vertex++) {
            const float score = work.reweighting * run.belief(vertex, wanted) - run.message(vertex, column);
            top = fmaxf(top, score);
            if (linked >> vertex & 1)
                leaving[vertex * work.pitch] = score;
        }
        work.tallies[static_cast<int64_t>(blockIdx.x) * sheaf_tally_columns(&work) + column] = sheaf_tally_of_top(top);
    }
}

__global__ __launch_bounds__(THREADS) void relay_kernel(const __grid_constant__ sheaf_messages work)
{
    extern __shared__ float values[];
    const int64_t first = static_cast<int64_t>(blockIdx.x) * SHEAF_RUN;
    const tile run = {values,
                      sheaf_relay_pitch(&work),
                      SHEAF_SIDES * work.pitch,
                      work.motif.pattern.counts[SHEAF_VERTICES],
                      static_cast<int>(sheaf_min(work.network.vertices - first, SHEAF_RUN)),
                      first};
    receive(work, run);
    __syncthreads();
    believe(work, run);
    __syncthreads();
    send(work, run);
}
} // namespace

sheaf_status sheaf_relay_cuda(sheaf_device *device, const sheaf_messages *work)
{
    relay_kernel<<<sheaf_runs_of(work->network.vertices), THREADS, sheaf_relay_bytes(work), sheaf_stream(device)>>>(
        *work);
    return sheaf_launched("relay messages");
}

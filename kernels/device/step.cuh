/* The macros of step.h in CUDA: kernels, and the launchers that C calls. */
#pragma once

extern "C++" {
#include "kernels/device/cuda.cuh"

/* A block takes a stretch of one line. */
template <typename Work, void (*BODY)(const Work *, sheaf_index)>
__global__ void map_kernel(const __grid_constant__ Work work, sheaf_extent extent, int stretch, unsigned stretches)
{
    const int line = blockIdx.x / stretches, first = blockIdx.x % stretches * stretch;
    sheaf_index at = {line / extent.lines, line % extent.lines, first + static_cast<int>(threadIdx.x)};
    for (; at.column < min(first + stretch, extent.columns); at.column += blockDim.x)
        BODY(&work, at);
}

template <typename Work, void (*BODY)(const Work *, sheaf_index)>
sheaf_status launch_map(sheaf_device *device, const Work *work, sheaf_extent extent, const char *name)
{
    constexpr int ENOUGH_THREADS = 1 << 20, MOST_ROUNDS = 8; /* beyond those, a thread takes several places */
    const int64_t lines = static_cast<int64_t>(extent.planes) * extent.lines;
    if (lines * extent.columns == 0)
        return SHEAF_OK;
    const int rounds = sheaf_clamp(lines * extent.columns / ENOUGH_THREADS, 1, MOST_ROUNDS);
    const int threads =
        sheaf_clamp(sheaf_round_up(sheaf_ceil_div(extent.columns, rounds), SHEAF_WARP), 2 * SHEAF_WARP, SHEAF_BLOCK);
    const unsigned stretches = sheaf_blocks(extent.columns, rounds * threads);
    map_kernel<Work, BODY>
        <<<lines * stretches, threads, 0, sheaf_stream(device)>>>(*work, extent, rounds * threads, stretches);
    return sheaf_launched(name);
}

template <double (*COMBINE)(double, double)>
__device__ double across_warp(double total)
{
    for (int distance = SHEAF_WARP / 2; distance > 0; distance /= 2)
        total = COMBINE(total, __shfl_xor_sync(SHEAF_ALL_LANES, total, distance));
    return total;
}

/* For a block of whole warps, whose first thread gets the total. Before the next call, the block must meet. */
__device__ inline double across_block(double term)
{
    __shared__ double warps[SHEAF_WARP];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    term = across_warp<sheaf_add>(term);
    if (thread % SHEAF_WARP == 0)
        warps[thread / SHEAF_WARP] = term;
    __syncthreads();
    if (thread >= SHEAF_WARP)
        return 0;
    return across_warp<sheaf_add>(thread < blockDim.x * blockDim.y / SHEAF_WARP ? warps[thread] : 0);
}

/* A warp takes a line. */
template <typename Work, double (*BODY)(const Work *, sheaf_index), double (*COMBINE)(double, double)>
__global__ void fold_kernel(const __grid_constant__ Work work, sheaf_extent extent, double total, double *totals)
{
    const int line = sheaf_thread_index() / SHEAF_WARP;
    if (line >= extent.planes * extent.lines)
        return;
    for (sheaf_index at = {line / extent.lines, line % extent.lines, sheaf_lane()}; at.column < extent.columns;
         at.column += SHEAF_WARP)
        total = COMBINE(total, BODY(&work, at));
    total = across_warp<COMBINE>(total);
    if (sheaf_lane() == 0)
        totals[line] = total;
}

/* A block takes a line. */
template <typename Work, double (*BODY)(const Work *, sheaf_index), void (*FINISH)(const Work *, sheaf_index, double)>
__global__ void line_sum_kernel(const __grid_constant__ Work work, sheaf_extent extent)
{
    const int line = blockIdx.x;
    sheaf_index at = {line / extent.lines, line % extent.lines, static_cast<int>(threadIdx.x)};
    double total = 0;
#pragma unroll 4
    for (; at.column < extent.columns; at.column += blockDim.x)
        total += BODY(&work, at);
    total = across_block(total);
    if (threadIdx.x == 0)
        FINISH(&work, {at.plane, at.line, 0}, total);
}

template <typename Work, double (*BODY)(const Work *, sheaf_index), void (*FINISH)(const Work *, sheaf_index, double)>
sheaf_status launch_line_sum(sheaf_device *device, const Work *work, sheaf_extent extent, const char *name)
{
    const int threads = sheaf_clamp(sheaf_round_up(extent.columns, SHEAF_WARP), SHEAF_WARP, SHEAF_BLOCK);
    if (extent.planes * extent.lines > 0)
        line_sum_kernel<Work, BODY, FINISH>
            <<<extent.planes * extent.lines, threads, 0, sheaf_stream(device)>>>(*work, extent);
    return sheaf_launched(name);
}

struct line_totals {
    const double *values;
    int64_t lines;

    __host__ __device__ static double read(const line_totals *work, sheaf_index at)
    {
        return work->values[at.plane * work->lines + at.column];
    }
};

template <typename Work, double (*BODY)(const Work *, sheaf_index), double (*COMBINE)(double, double)>
sheaf_status launch_fold(sheaf_device *device, const Work *work, sheaf_extent extent, sheaf_totals totals, double start,
                         const char *name)
{
    constexpr int WARPS = SHEAF_BLOCK / SHEAF_WARP;
    const cudaStream_t stream = sheaf_stream(device);
    fold_kernel<Work, BODY, COMBINE><<<sheaf_blocks(extent.planes * extent.lines, WARPS), SHEAF_BLOCK, 0, stream>>>(
        *work, extent, start, totals.lines);
    fold_kernel<line_totals, line_totals::read, COMBINE>
        <<<sheaf_blocks(extent.planes, WARPS), SHEAF_BLOCK, 0, stream>>>(
            {totals.lines, extent.lines}, {extent.planes, 1, extent.lines}, start, totals.planes);
    return sheaf_launched(name);
}
}

#define SHEAF_MAP(name, Work)                                                                                          \
    SHEAF_INLINED void name##_at(const Work *work, sheaf_index at);                                                    \
    extern "C" sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent)                   \
    {                                                                                                                  \
        return launch_map<Work, name##_at>(device, work, extent, "run " #name);                                        \
    }                                                                                                                  \
    SHEAF_INLINED void name##_at(const Work *work, sheaf_index at)

#define SHEAF_FOLD(name, Work, combine, start)                                                                         \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at);                                                  \
    extern "C" sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent,                   \
                                        sheaf_totals totals)                                                           \
    {                                                                                                                  \
        return launch_fold<Work, name##_at, combine>(device, work, extent, totals, start, "run " #name);               \
    }                                                                                                                  \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at)

#define SHEAF_LINE_SUM(name, Work, finish)                                                                             \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at);                                                  \
    extern "C" sheaf_status name##_cuda(sheaf_device *device, const Work *work, sheaf_extent extent)                   \
    {                                                                                                                  \
        return launch_line_sum<Work, name##_at, finish>(device, work, extent, "run " #name);                           \
    }                                                                                                                  \
    SHEAF_INLINED double name##_at(const Work *work, sheaf_index at)

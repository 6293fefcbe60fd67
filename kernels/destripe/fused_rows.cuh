/* The rows' half of fused.h. Two real rows are transformed as one complex line. */
#pragma once

#include "kernels/destripe/fused_lines.cuh"

/* About what a thread has of a row: its pixels, and the frequencies from 0 to the middle. */
constexpr int THREAD_PIXELS = line_fft::WIDEST, THREAD_FREQUENCIES = THREAD_PIXELS / 2 + 1;

/* Rows `row` and `row` + 1 of image blockIdx.y, as the real and the imaginary part of a line in shared memory. */
struct row_pair {
    const sheaf_stripe_pass &pass;
    const sheaf_fused_plan &plan;
    const line_fft &fft;
    float2 *line;

    __device__ float2 &at(int x) const
    {
        return line[fft.place(x)];
    }

    __device__ int wrapped(int row) const
    {
        return row + (row < 0 ? pass.rows : 0) - (row >= pass.rows ? pass.rows : 0);
    }

    __device__ int64_t pixels_at(int row) const
    {
        return (static_cast<int64_t>(blockIdx.y) * pass.rows + wrapped(row)) * pass.columns;
    }

    /* The thread's own frequencies of a row are then at SQUARE times their index. */
    __device__ float2 *spectrum_at(float *images, int row) const
    {
        return squares_of(pass, images, blockIdx.y) +
               (row_offset(pass, row) + frequency_offset(sheaf_lane()) - SQUARE * sheaf_lane());
    }

    __device__ __forceinline__ void load_stripes(int row) const
    {
        struct frequency {
            float2 upper, lower;
            sheaf_frequency_places places;
        };
        const float2 *upper = settled(spectrum_at(pass.stripes, wrapped(row) + STRIPES_SHIFT)),
                     *lower = settled(spectrum_at(pass.stripes, wrapped(row + 1) + STRIPES_SHIFT));
        along_line<THREAD_FREQUENCIES>(
            fft.length / 2 + 1,
            [&](int64_t index) {
                return frequency{__ldg(upper + SQUARE * index), __ldg(lower + SQUARE * index), plan.places[index]};
            },
            [&](int, frequency own) {
                line[own.places.own] = {own.upper.x - own.lower.y, own.upper.y + own.lower.x};
                line[own.places.mirror] = {own.upper.x + own.lower.y, own.lower.x - own.upper.y};
            });
        fft.run<true>(line);
    }

    __device__ __forceinline__ void subtract_from_image(int row) const
    {
        const float *upper = settled(pass.images + pixels_at(row)), *lower = settled(pass.images + pixels_at(row + 1));
        along_line<THREAD_PIXELS>(
            pass.columns,
            [&](int x) {
                return float2{__ldg(upper + x), __ldg(lower + x)} - at(x);
            },
            [&](int x, float2 destriped) { at(x) = destriped; });
    }

    __device__ __forceinline__ void store_divergence(int row) const
    {
        for (int x = pass.columns + threadIdx.x; x < fft.length; x += blockDim.x)
            at(x) = {0, 0};
        fft.run<false>(line);
        float2 *upper = spectrum_at(pass.divergence, row), *lower = spectrum_at(pass.divergence, row + 1);
        along_line<THREAD_FREQUENCIES>(
            fft.length / 2 + 1, [&](int index) { return plan.places[index]; },
            [&](int64_t index, sheaf_frequency_places places) {
                const float2 own = line[places.own], mirror = line[places.mirror];
                upper[SQUARE * index] = {0.5f * (own.x + mirror.x), 0.5f * (own.y - mirror.y)};
                lower[SQUARE * index] = {0.5f * (own.y + mirror.y), 0.5f * (mirror.x - own.x)};
            });
    }
};

/* The line comes with the destriped rows `row` + 1 and + 2, and leaves with the divergence of `row` and `row` + 1. For
 * each column, `carried` has the destriped `row` and the q.y above it, and is left ready for the next pair. A pair that
 * leads a strip does only that.
 *
 * A warp goes along its own stretch from left to right, so only at its ends could a neighbour be overwritten too soon.
 */
template <bool MEASURES>
__device__ __forceinline__ void pass_along(const row_pair &pair, float2 *carried, int row, bool leads, sheaf_pair &sums)
{
    constexpr int AT_ONCE = 8;
    const sheaf_stripe_pass &pass = pair.pass;
    const int stretch = (pass.columns + blockDim.x - 1) / blockDim.x * SHEAF_WARP, lane = sheaf_lane();
    const int first = sheaf_warp() * stretch, end = min(first + stretch, pass.columns),
              beyond = end == pass.columns ? 0 : end;
    const float seam = pass.free_boundary ? NAN : 0, right_seam = beyond == 0 ? seam : 0;
    const float lower_seams[2] = {row + 1 == pass.rows ? seam : 0, pair.wrapped(row + 1) + 1 == pass.rows ? seam : 0};
    const bool keeps[2] = {!leads, !leads && row + 1 < pass.rows};
    const int64_t starts[2] = {pair.pixels_at(row + leads), pair.pixels_at(row + 1)};
    const float2 *old_duals[2] = {settled(reinterpret_cast<const float2 *>(pass.dual + starts[0]) + lane),
                                  settled(reinterpret_cast<const float2 *>(pass.dual + starts[1]) + lane)};
    __syncthreads();
    const float2 past_end = {carried[beyond].x + right_seam, pair.at(beyond).x + right_seam};
    __syncthreads();

    float2 across = {0, 0}; /* the lane's latest q.x */
    const auto advance = [&](int x, const float2(&duals)[2]) __attribute__((always_inline))
    {
        const float2 above = carried[x], below = pair.at(x);
        const float2 right = x + 1 < end ? float2{carried[x + 1].x, pair.at(x + 1).x} : past_end;
        const sheaf_pair gradients[2] = {
            {sheaf_or_zero(right.x - above.x), sheaf_or_zero(below.x - above.x + lower_seams[0])},
            {sheaf_or_zero(right.y - below.x), sheaf_or_zero(below.y - below.x + lower_seams[1])}};
        sheaf_pair q[2];
        for (int index = 0; index < 2; index++) {
            sheaf_pair dual = {duals[index].x, duals[index].y};
            q[index] = sheaf_dual_step(&dual, gradients[index], pass.gain, pass.relaxation);
            if (x >= end || !keeps[index])
                continue;
            (pass.next_dual + starts[index])[x] = dual;
            if (MEASURES) {
                const sheaf_pair terms = sheaf_slack_and_length(gradients[index], q[index]);
                sums = {sums.x + terms.x, sums.y + terms.y};
            }
        }
        /* The first lane's neighbour is the last, of the turn before. */
        const float2 given = lane == SHEAF_WARP - 1 ? across : float2{q[0].x, q[1].x};
        const float2 left = {__shfl_sync(SHEAF_ALL_LANES, given.x, lane - 1),
                             __shfl_sync(SHEAF_ALL_LANES, given.y, lane - 1)};
        across = {q[0].x, q[1].x};
        __syncwarp();
        if (x < end) {
            pair.at(x) = {left.x - q[0].x + above.y - q[0].y, left.y - q[1].x + q[0].y - q[1].y};
            carried[x] = {below.y, q[1].y};
        }
    };
#pragma unroll 1
    for (int start = first; start < end; start += AT_ONCE * SHEAF_WARP) {
        float2 duals[AT_ONCE][2] = {};
#pragma unroll
        for (int turn = 0; turn < AT_ONCE; turn++)
            for (int index = 0; index < 2; index++)
                if (start + turn * SHEAF_WARP + lane < end)
                    duals[turn][index] = __ldg(old_duals[index] + start + turn * SHEAF_WARP);
#pragma unroll
        for (int turn = 0; turn < AT_ONCE && start + turn * SHEAF_WARP < end; turn++)
            advance(start + turn * SHEAF_WARP + lane, duals[turn]);
    }
    __syncthreads();
    if (first < end && lane == (end - 1) % SHEAF_WARP)
        pair.at(beyond) = pair.at(beyond) + across;
}

/* The line, what is carried, and the lanes that read past its end. */
static int rows_bytes(const line_fft &fft)
{
    return (fft.place(fft.length) + fft.length + SHEAF_WARP) * sizeof(float2);
}

/* A block walks down a strip, two rows at a time. */
template <bool MEASURES>
__global__ void __launch_bounds__(MOST_THREADS, 2)
    rows_kernel(const __grid_constant__ sheaf_stripe_pass pass, const __grid_constant__ sheaf_fused_plan plan,
                const __grid_constant__ line_fft fft)
{
    extern __shared__ float2 room[];
    if (pass.states[blockIdx.y].stage != SHEAF_SOLVING)
        return;
    const row_pair pair = {pass, plan, fft, room};
    const int top = blockIdx.x * pass.strip_rows, bottom = min(top + pass.strip_rows, pass.rows);
    sheaf_pair sums = {0, 0};
    for (int row = top - 2; row < bottom; row += 2) {
        pair.load_stripes(row + 1);
        pair.subtract_from_image(row + 1);
        pass_along<MEASURES>(pair, room + fft.place(fft.length), row, row < top, sums);
        if (row >= top)
            pair.store_divergence(row);
        __syncthreads();
    }
    if (!MEASURES)
        return;
    sums = {static_cast<float>(across_warp<sheaf_add>(sums.x)), static_cast<float>(across_warp<sheaf_add>(sums.y))};
    if (sheaf_lane() == 0)
        pass.sums[(static_cast<int64_t>(blockIdx.y) * pass.strips + blockIdx.x) * pass.tiles + sheaf_warp()] = sums;
}

static __global__ void __launch_bounds__(MOST_THREADS, 3)
    settle_kernel(const __grid_constant__ sheaf_stripe_pass pass, const __grid_constant__ sheaf_fused_plan plan,
                  const __grid_constant__ line_fft fft)
{
    extern __shared__ float2 room[];
    if (pass.states[blockIdx.y].stage != SHEAF_SETTLING)
        return;
    const row_pair pair = {pass, plan, fft, room};
    const int row = 2 * blockIdx.x;
    pair.load_stripes(row);
    for (int x = threadIdx.x; x < pass.columns; x += blockDim.x) {
        pass.images[pair.pixels_at(row) + x] = pair.at(x).x;
        if (row + 1 < pass.rows)
            pass.images[pair.pixels_at(row + 1) + x] = pair.at(x).y;
    }
}

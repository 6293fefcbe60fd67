/* What the kernels of fused.h share. */
#pragma once

#include "kernels/device/line_fft.cuh"

extern "C" {
#include "kernels/destripe/fused.h"
}

constexpr int SQUARE = SHEAF_FUSED_SQUARE, MOST_THREADS = 256;

/* The stripes lie a row further down than the divergence, since a pass pairs their rows the other way. */
constexpr int STRIPES_SHIFT = 1;

/* A value's place in the squares is the sum of these two. */
__device__ inline int row_offset(const sheaf_stripe_pass &pass, unsigned row)
{
    return row / SQUARE * SQUARE * (pass.pitch / 2) + row % SQUARE * SQUARE;
}

__device__ inline int frequency_offset(unsigned frequency)
{
    return frequency / SQUARE * SQUARE * SQUARE + frequency % SQUARE;
}

__device__ inline float2 *squares_of(const sheaf_stripe_pass &pass, float *images, int image)
{
    return reinterpret_cast<float2 *>(images + image * pass.stride);
}

/* Calls use(index, fetch(index)) for each index of a line, with COUNT fetches of a thread under way at once. A thread's
 * indices are its lane's, modulo a warp. */
template <int COUNT, typename Fetch, typename Use>
__device__ __forceinline__ void along_line(int length, Fetch fetch, Use use)
{
    const auto take = [&](int first, bool whole) __attribute__((always_inline))
    {
        decltype(fetch(0)) fetched[COUNT] = {};
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            if (whole || first < length - index * SHEAF_WARP)
                fetched[index] = fetch(first + index * SHEAF_WARP);
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            if (whole || first < length - index * SHEAF_WARP)
                use(first + index * SHEAF_WARP, fetched[index]);
    };
    int first = sheaf_warp() * SHEAF_WARP * COUNT;
#pragma unroll 1
    for (; first + SHEAF_WARP * COUNT <= length; first += blockDim.x * COUNT)
        take(first + sheaf_lane(), true);
    if (first < length)
        take(first + sheaf_lane(), false);
}

/* The transforms of fused.h. A line is transformed in two passes, with a barrier between them. Value inner * a + b of
 * it becomes frequency c + outer * d: the outer pass takes a to c for each b, and the inner pass b to d for each c. */
#pragma once

#include "kernels/device/line_fft.cuh"
#include "kernels/lgcp/relay.cuh"

#include <type_traits>

extern "C" {
#include "kernels/lgcp/fused.h"
#include "kernels/lgcp/modes.h"
}

constexpr int WIDEST_RADIX = 16;

/* No torus that is chosen has a factor of 11 or 13. */
static __host__ __device__ constexpr bool is_radix(int count)
{
    return count >= 2 && count <= WIDEST_RADIX && count != 11 && count != 13;
}

/* One thread's part of a pass. A line's second pass is given the roots, and multiplies by their powers of `task`. */
template <bool INVERSE, int RADIX, typename Roots, typename Load, typename Store>
__device__ __forceinline__ void butterfly(Roots roots, int task, Load load, Store store)
{
    float2 values[RADIX];
#pragma unroll
    for (int index = 0; index < RADIX; index++)
        values[index] = load(index);
    if constexpr (std::is_pointer_v<Roots>) {
#pragma unroll
        for (int index = 1; index < RADIX; index++)
            values[index] = complex_product(values[index], roots[index * task]);
    }
    dft<RADIX, INVERSE>(values);
#pragma unroll
    for (int index = 0; index < RADIX; index++)
        store(index, values[index]);
}

/* The block shares out `tasks` of each of `lines`, with neighbouring threads on neighbouring lines. Both functions take
 * the line, the task and the index within the radix. */
template <bool INVERSE, int RADIX = WIDEST_RADIX, typename Roots, typename Load, typename Store>
__device__ __forceinline__ void pass(int radix, unsigned tasks, unsigned lines, Roots roots, Load load, Store store)
{
    if constexpr (RADIX > 2)
        if (!is_radix(RADIX) || radix != RADIX)
            return pass<INVERSE, RADIX - 1>(radix, tasks, lines, roots, load, store);
    if constexpr (is_radix(RADIX)) {
#pragma unroll 1
        for (unsigned item = threadIdx.y * blockDim.x + threadIdx.x; item < tasks * lines;
             item += blockDim.x * blockDim.y) {
            const int task = item / lines, line = item % lines;
            butterfly<INVERSE, RADIX>(
                roots, task, [&](int index) { return load(line, task, index); },
                [&](int index, float2 value) { store(line, task, index, value); });
        }
    }
}

template <bool INVERSE>
__device__ void make_roots(int length, float2 *roots)
{
    for (int index = threadIdx.y * blockDim.x + threadIdx.x; index < length; index += blockDim.x * blockDim.y) {
        const float half_turns = 2.f * (2 * index > length ? index - length : index) / length;
        sincospif(INVERSE ? half_turns : -half_turns, &roots[index].y, &roots[index].x);
    }
}

/* So that an index takes one instruction to become an address. */
__device__ inline float2 *settled_modes(sheaf_pair *first)
{
    return const_cast<float2 *>(settled(reinterpret_cast<float2 *>(first)));
}

/* Where the passes leave a frequency, if runs of the inner radix are `pitch` apart. */
__device__ inline int place_of_frequency(const sheaf_radices &axis, int frequency, int pitch)
{
    const int inner_index = frequency * axis.per_outer >> 16;
    return (frequency - inner_index * axis.outer) * pitch + inner_index;
}

__device__ inline int mirrored(int frequency, int length)
{
    return frequency ? length - frequency : 0;
}

/* The shared memory of a block of depth.cu: the roots, and its lines. */
static inline int tile_bytes(int length)
{
    return sizeof(float2) * length * (1 + SHEAF_LGCP_TILE);
}

sheaf_status sheaf_move_along_depth(sheaf_device *device, const sheaf_lgcp *work);
sheaf_status sheaf_colour_along_depth(sheaf_device *device, const sheaf_lgcp *work);
bool sheaf_plan_volume(const sheaf_device *device, const int torus[3], const int box[3], sheaf_lgcp_volume *volume);
sheaf_status sheaf_planes_to_cells(sheaf_device *device, const sheaf_lgcp *work);
sheaf_status sheaf_cells_to_planes(sheaf_device *device, const sheaf_lgcp *work);

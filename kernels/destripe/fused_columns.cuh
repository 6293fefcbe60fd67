/* The columns' half of fused.h. */
#pragma once

#include "kernels/destripe/fused_lines.cuh"

#include <cuda_pipeline_primitives.h>

/* Lines that start this far apart share out the banks when a warp goes across them. */
__host__ __device__ static int line_room(const line_fft &fft)
{
    constexpr int BANKS = 16; /* of float2 */
    return (fft.place(fft.length) + BANKS - 1) / BANKS * BANKS + BANKS / SQUARE;
}

static int columns_bytes(const line_fft &fft)
{
    return SQUARE * line_room(fft) * sizeof(float2);
}

/* A block takes a column of squares, which is a line of the spectra for each threadIdx.y. Blocks that run together
 * take a few neighbouring columns of every image, and so share their powers. */
template <bool FILTERS>
__global__ void __launch_bounds__(MOST_THREADS, 3)
    columns_kernel(const __grid_constant__ sheaf_stripe_pass pass, const __grid_constant__ sheaf_stripe_spectra spectra,
                   const __grid_constant__ line_fft fft)
{
    constexpr int AT_ONCE = 8;
    extern __shared__ float2 room[];
    const int image = blockIdx.y, first = (blockIdx.z * gridDim.x + blockIdx.x) * SQUARE;
    if (first >= spectra.lines || pass.states[image].stage != SHEAF_SOLVING)
        return;

    /* To copy, threads go across the lines. */
    const int thread = threadIdx.y * blockDim.x + threadIdx.x, offset = frequency_offset(first + thread % SQUARE);
    float2 *copied = room + thread % SQUARE * line_room(fft), *line = room + threadIdx.y * line_room(fft);
    const float2 *divergence = settled(squares_of(pass, pass.divergence, image) + offset);
#pragma unroll 4
    for (int row = thread / SQUARE; row < pass.rows; row += blockDim.x)
        __pipeline_memcpy_async(copied + fft.place(row), divergence + row_offset(pass, row), sizeof(float2));
    __pipeline_commit();
    for (int row = pass.rows + threadIdx.x; row < fft.length; row += blockDim.x)
        line[fft.place(row)] = {0, 0};
    __pipeline_wait_prior(0);
    fft.run<false>(line);

    const int own = first + threadIdx.y, count = own < spectra.lines ? fft.length : 0;
    if (!FILTERS) {
        for (int index = threadIdx.x; index < count; index += blockDim.x) {
            const float2 value = line[fft.place(index)];
            spectra.values[sheaf_spectra_at(&spectra, {image, own, index})] = {value.x, value.y};
        }
        return;
    }
    along_line<AT_ONCE>(
        count,
        [&](int index) {
            return sheaf_spectral_terms_at(&spectra, {image, own, index});
        },
        [&](int index, sheaf_spectral_terms terms) {
            float2 &value = line[fft.place(index)];
            const sheaf_pair stripes = sheaf_spectral_step(&spectra, {image, own, index}, terms, {value.x, value.y});
            value = {stripes.x, stripes.y};
        });
    fft.run<true>(line);

    float2 *stripes = squares_of(pass, pass.stripes, image) + offset;
#pragma unroll 4
    for (int row = thread / SQUARE; row < pass.rows + STRIPES_SHIFT; row += blockDim.x)
        stripes[row_offset(pass, row)] = copied[fft.place(max(row - STRIPES_SHIFT, 0))];
}

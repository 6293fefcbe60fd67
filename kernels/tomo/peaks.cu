#include "kernels/tomo/peaks.cuh"

constexpr int WARPS = SHEAF_BLOCK / SHEAF_WARP;

/* A warp takes one line. A maximum does not depend on order, so the atomics keep results repeatable. */
static __global__ void peak_kernel(const float *input, sheaf_slab slab, unsigned *peaks)
{
    __shared__ unsigned block_peak;
    const int slice = blockIdx.y, line = blockIdx.x * WARPS + sheaf_warp();
    if (threadIdx.x == 0)
        block_peak = 0;
    __syncthreads();
    float peak = 0;
    if (line < slab.lines) {
        const float *values = input + sheaf_slab_line(slab, slice, line);
#pragma unroll 8
        for (int column = sheaf_lane(); column < slab.columns; column += SHEAF_WARP)
            peak = fmaxf(peak, fabsf(values[column]));
    }
    for (int distance = SHEAF_WARP / 2; distance > 0; distance /= 2)
        peak = fmaxf(peak, __shfl_xor_sync(SHEAF_ALL_LANES, peak, distance));
    if (sheaf_lane() == 0)
        atomicMax(&block_peak, __float_as_uint(peak));
    __syncthreads();
    if (threadIdx.x == 0)
        atomicMax(peaks + slice, block_peak);
}

sheaf_status slice_peaks::measure(sheaf_device *device, const float *values, sheaf_slab slab, int room) const
{
    SHEAF_CHECK(device->ops->clear(device, bits, room * static_cast<int64_t>(sizeof *bits)));
    peak_kernel<<<dim3(sheaf_blocks(slab.lines, WARPS), slab.slices), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(
        values, slab, bits);
    return sheaf_launched("measure slices");
}

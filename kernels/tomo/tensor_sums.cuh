/* The arithmetic that all the tensor-core kernels share: operands in float16, and sums in float32. */
#pragma once

#include "kernels/tomo/peaks.cuh"

#include <cuda_fp16.h>

extern "C" {
#include "kernels/tomo/projector.h"
}

/* Two values in float16, and what that rounding left of them. */
struct half_pair {
    unsigned high, low;
};

__device__ inline half_pair split_pair(float first, float second)
{
    const __half2 high = __floats2half2_rn(first, second);
    const __half2 low = __floats2half2_rn(first - __low2float(high), second - __high2float(high));
    return {reinterpret_cast<const unsigned &>(high), reinterpret_cast<const unsigned &>(low)};
}

/* Of a cell, for rounding in float32. */
constexpr float SLACK = 1.0f / 1024;

/* Tensor cores truncate as they add, so long sums drift. Full precision moves them to float32 after this many lines. */
constexpr int LINES_PER_FLUSH = 128;

/* A warp's 16 outputs of 64 slices. A lane holds outputs lane / 4 and lane / 4 + 8, and of each eight slices the two
 * from 2 * (lane % 4) on. */
struct tile_sums {
    static constexpr int EIGHTS = SHEAF_TENSOR_LANES / 8;
    float sums[EIGHTS][4] = {};

    /* Moves the sums of this lane's lower (0) or upper (1) output to `target`, or adds them to it. */
    __device__ void flush(int upper, float *target, sheaf_slab slab, slice_peaks peaks, float gain, bool adding)
    {
        int first = blockIdx.z * SHEAF_TENSOR_LANES + sheaf_lane() % 4 * 2;
        asm volatile("" : "+r"(first)); /* or every address is made early, and held through the caller's loop */
        float values[2 * EIGHTS];
#pragma unroll
        for (int index = 0; index < 2 * EIGHTS; index++) {
            float &sum = sums[index / 2][2 * upper + index % 2];
            values[index] = sum * gain * peaks.unscale(first + index / 2 * 8 + index % 2);
            sum = 0;
        }
        if (!target)
            return;
#pragma unroll
        for (int index = 0; index < 2 * EIGHTS; index++) {
            const int slice = first + index / 2 * 8 + index % 2;
            /* Only this thread touches the address, so the order is fixed; the atomic just spares a load. */
            if (slice < slab.slices && adding)
                atomicAdd(target + slice * slab.slice_stride, values[index]);
            else if (slice < slab.slices)
                target[slice * slab.slice_stride] = values[index];
        }
    }
};

/* Before it is rounded to float16, each slice is scaled by a power of two that brings its largest value near the top of
 * that range. */
#pragma once

#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/slab.h"
}

struct slice_peaks {
    unsigned *bits; /* per slice, of its largest magnitude */

    /* Slices up to `room` that the slab lacks count as empty. */
    sheaf_status measure(sheaf_device *device, const float *values, sheaf_slab slab, int room) const;

    __device__ float scale(int slice) const
    {
        return __int_as_float((127 - exponent(slice)) << 23);
    }

    __device__ float unscale(int slice) const
    {
        return __int_as_float((127 + exponent(slice)) << 23);
    }

  private:
    __device__ int exponent(int slice) const
    {
        return max(static_cast<int>(bits[slice] >> 23) - 127 - 14, -126);
    }
};

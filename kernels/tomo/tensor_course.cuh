/* The rays of a bundle, as the forward kernels follow them in float32. */
#pragma once

#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/bundles.h"
}

/* Where a ray is in a line, from the bundle's guide; lines are counted from the bundle's middle one. NaN for a ray that
 * is not the bundle's, which gives it no part in a minimum or maximum. */
struct alignas(8) course {
    float origin, per_line;

    /* `view` is one of the bundle's, or -1. */
    __device__ static course of(const sheaf_bundle &bundle, const sheaf_view *views, int view, int bin, int bins)
    {
        const sheaf_ray ray = sheaf_view_ray(views + max(view, 0), bin);
        const bool belongs = view >= 0 && bin < bins && ray.transposed == bundle.guide.transposed;
        const double per_line = ray.per_line - bundle.guide.per_line;
        const double origin = ray.origin - bundle.guide.origin + (bundle.first_line + bundle.lines / 2) * per_line;
        return {belongs ? static_cast<float>(origin) : NAN, static_cast<float>(per_line)};
    }

    __device__ bool belongs() const
    {
        return !isnan(origin);
    }

    __device__ float at(float line) const
    {
        return origin + line * per_line;
    }
};

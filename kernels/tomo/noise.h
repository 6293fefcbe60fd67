/* What a detector makes of a line integral, for C and CUDA. */
#pragma once

#include "kernels/device/random.h"
#include "kernels/tomo/ops.h"

SHEAF_RANDOM float sheaf_noisy(const sheaf_noise *noise, float integral, int slice, int line, int column, int *tally)
{
    sheaf_random stream = {noise->seed, (uint64_t)(noise->first + sheaf_slab_line(noise->whole, slice, line) + column),
                           0};
    const double read = noise->read_noise > 0 ? noise->read_noise * sheaf_random_normal(&stream) : 0;
    const double count =
        read + sheaf_random_poisson(&stream, fmin(noise->photons * exp(-noise->attenuation * integral), 1e12));
    *tally = count < 1 ? SHEAF_FLOORED : SHEAF_UNTOUCHED;
    return (float)(log(noise->photons / fmax(count, 1.0)) / noise->attenuation);
}

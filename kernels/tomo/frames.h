/* Per-element mathematics on the way into and out of a projector, for C and CUDA. */
#pragma once

#include "kernels/tomo/slab.h"
#include "src/element.h"

/* What is counted for each slice, in an int64 array [slice][SHEAF_TALLIES]. */
enum { SHEAF_REPAIRED, SHEAF_FLOORED, SHEAF_SATURATED, SHEAF_TALLIES, SHEAF_UNTOUCHED = -1 };

#define SHEAF_LEAST_TRANSMISSION 1e-6f
enum { SHEAF_REPAIR_REACH = 32 }; /* columns each way */

/* Values as a file holds them, on the device. */
typedef struct {
    const void *values;
    sheaf_type type;
    sheaf_slab slab;
    const float *flat, *dark; /* means, [slice][column]; either may be NULL */
    bool take_log;
} sheaf_frames;

/* The mean of a pixel's finite values over `frames` frames of `pixels`; NaN if it has none. */
SHEAF_SHARED float sheaf_frames_mean(const void *values, sheaf_type type, int frames, int64_t pixels, int64_t pixel)
{
    double sum = 0;
    int count = 0;
    for (int frame = 0; frame < frames; frame++) {
        const float value = sheaf_element(values, type, frame * pixels + pixel);
        if (isfinite(value))
            sum += value, count++;
    }
    return count ? (float)(sum / count) : NAN;
}

/* Flat- and dark-corrected; not finite if the pixel is of no use. */
SHEAF_SHARED float sheaf_frames_value(const sheaf_frames *frames, int slice, int line, int column)
{
    const float value =
        sheaf_element(frames->values, frames->type, sheaf_slab_line(frames->slab, slice, line) + column);
    if (!frames->flat)
        return value;
    const int64_t pixel = (int64_t)slice * frames->slab.columns + column;
    const float dark = frames->dark ? frames->dark[pixel] : 0, flat = frames->flat[pixel];
    return flat > dark ? (value - dark) / (flat - dark) : NAN;
}

/* Interpolates between the nearest good pixels of the line. Failing that it takes the line's partner (lines pair up
 * as 0 and 1, 2 and 3...), and failing that, empty space. It never looks at another slice or beyond the pair, so the
 * result does not depend on how the work is divided. */
SHEAF_SHARED float sheaf_frames_repair(const sheaf_frames *frames, int slice, int line, int column)
{
    float sum = 0, weight = 0;
    for (int side = -1; side <= 1; side += 2)
        for (int distance = 1; distance <= SHEAF_REPAIR_REACH; distance++) {
            const int neighbour = column + side * distance;
            if (neighbour < 0 || neighbour >= frames->slab.columns)
                break;
            const float value = sheaf_frames_value(frames, slice, line, neighbour);
            if (isfinite(value)) {
                sum += value / (float)(2 * distance), weight += 1 / (float)(2 * distance);
                break;
            }
        }
    if (weight > 0)
        return sum / weight;
    const int partner = (line ^ 1) < frames->slab.lines ? line ^ 1 : (int)sheaf_max(line - 1, 0);
    const float value = sheaf_frames_value(frames, slice, partner, column);
    return isfinite(value) ? value : frames->take_log ? 1.0f : 0.0f;
}

/* The finite value that a projector takes. `*tally` says what had to be done to it. */
SHEAF_SHARED float sheaf_frames_correct(const sheaf_frames *frames, int slice, int line, int column, int *tally)
{
    float value = sheaf_frames_value(frames, slice, line, column);
    *tally = isfinite(value) ? SHEAF_UNTOUCHED : SHEAF_REPAIRED;
    if (*tally == SHEAF_REPAIRED)
        value = sheaf_frames_repair(frames, slice, line, column);
    if (!frames->take_log)
        return value;
    if (value < SHEAF_LEAST_TRANSMISSION) {
        value = SHEAF_LEAST_TRANSMISSION;
        *tally = *tally == SHEAF_UNTOUCHED ? SHEAF_FLOORED : *tally;
    }
    return -logf(value);
}

SHEAF_SHARED uint16_t sheaf_saturate_float16(float value, int *tally)
{
    const bool fits = fabsf(value) <= SHEAF_FLOAT16_MAX;
    *tally = fits ? SHEAF_UNTOUCHED : SHEAF_SATURATED;
    return sheaf_float16_narrow(fits ? value : copysignf(SHEAF_FLOAT16_MAX, value));
}

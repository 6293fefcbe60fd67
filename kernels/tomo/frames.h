/* Per-element mathematics on the way into and out of a projector, for C and CUDA. */
#pragma once

#include "kernels/tomo/slab.h"
#include "src/element.h"

/* What is counted for each slice, in an int64 array [slice][SHEAF_TALLIES]. */
enum { SHEAF_REPAIRED, SHEAF_FLOORED, SHEAF_SATURATED, SHEAF_TALLIES, SHEAF_UNTOUCHED = -1 };

/* Where a slab's slices add theirs. With a stride of 0 they all add to the same. */
typedef struct {
    int64_t *counts;
    int stride;
    sheaf_range skipped; /* slices that have been counted already */
} sheaf_tallies;

SHEAF_SHARED int64_t *sheaf_tally_at(sheaf_tallies tallies, int64_t slice, int tally)
{
    const bool skipped = slice >= tallies.skipped.first && slice < tallies.skipped.first + tallies.skipped.count;
    return tally == SHEAF_UNTOUCHED || skipped ? 0 : tallies.counts + slice * tallies.stride + tally;
}

#define SHEAF_LEAST_TRANSMISSION 1e-6f
enum { SHEAF_REPAIR_REACH = 32 }; /* columns each way */

/* Frames of flats or darks as a file holds them, [frame][slice][column], on the device. There may be none. */
typedef struct {
    const void *values;
    sheaf_type type;
    int frames;
} sheaf_exposures;

typedef struct {
    sheaf_exposures flats, darks;
    int slices, columns;
} sheaf_calibration;

/* What a pixel reads with no beam, and how much more in the open beam: NaN if it is dead. */
typedef struct {
    float dark, span;
} sheaf_response;

/* Values as a file holds them, on the device. */
typedef struct {
    const void *values;
    sheaf_type type;
    sheaf_slab slab;
    const sheaf_response *responses; /* [slice][column], or NULL */
    bool take_log;
} sheaf_frames;

/* The mean of a pixel's finite values: NaN if it has none, but 0 if there are no frames. */
SHEAF_SHARED float sheaf_exposures_mean(sheaf_exposures exposures, int64_t pixels, int64_t pixel, float *deviation)
{
    double sum = 0, squares = 0;
    int count = 0;
    for (int frame = 0; frame < exposures.frames; frame++) {
        const double value = sheaf_element(exposures.values, exposures.type, frame * pixels + pixel);
        if (isfinite(value))
            sum += value, squares += value * value, count++;
    }
    *deviation = count > 1 ? (float)sqrt(fmax(squares - sum * sum / count, 0.0) / (count - 1)) : 0;
    return count ? (float)(sum / count) : exposures.frames ? NAN : 0;
}

/* A pixel is dead if the open beam hardly shows in it, against its own noise or beside its neighbours. */
SHEAF_SHARED sheaf_response sheaf_calibrate(const sheaf_calibration *calibration, int64_t pixel)
{
    const int64_t pixels = (int64_t)calibration->slices * calibration->columns, column = pixel % calibration->columns;
    const int64_t places[3] = {sheaf_max(column - 2, 0), sheaf_min(column + 2, calibration->columns - 1), column};
    float spans[3], dark = 0, noise = 0;
    for (int index = 0; index < 3; index++) {
        const float flat = sheaf_exposures_mean(calibration->flats, pixels, pixel - column + places[index], &noise);
        dark = sheaf_exposures_mean(calibration->darks, pixels, pixel - column + places[index], &noise);
        spans[index] = flat - dark;
    }
    const bool alive = spans[2] > fmaxf(2 * noise, 0.01f * fminf(spans[0], spans[1]));
    const sheaf_response response = {dark, alive ? spans[2] : NAN};
    return response;
}

/* Flat- and dark-corrected; not finite if the pixel is dead. */
SHEAF_SHARED float sheaf_frames_value(const sheaf_frames *frames, int slice, int line, int column)
{
    const float value =
        sheaf_element(frames->values, frames->type, sheaf_slab_line(frames->slab, slice, line) + column);
    if (!frames->responses)
        return value;
    const sheaf_response response = frames->responses[(int64_t)slice * frames->slab.columns + column];
    return (value - response.dark) / response.span;
}

SHEAF_SHARED bool sheaf_frames_usable(const sheaf_frames *frames, float value)
{
    return isfinite(value) && (!frames->take_log || value >= SHEAF_LEAST_TRANSMISSION);
}

/* Interpolates between the nearest usable pixels of the line, or else takes the line's partner (lines pair up as 0 and
 * 1, 2 and 3...), which may be of no use either. A value that is merely too dark could be true, so it needs a close
 * neighbour on each side. This never looks at another slice or beyond the pair, so the result does not depend on how
 * the work is divided. */
SHEAF_SHARED float sheaf_frames_repair(const sheaf_frames *frames, int slice, int line, int column, bool too_dark)
{
    float sum = 0, weight = 0;
    int sides = 0;
    for (int side = -1; side <= 1; side += 2)
        for (int distance = 1; distance <= (too_dark ? 2 : SHEAF_REPAIR_REACH); distance++) {
            const int neighbour = column + side * distance;
            if (neighbour < 0 || neighbour >= frames->slab.columns)
                break;
            const float value = sheaf_frames_value(frames, slice, line, neighbour);
            if (sheaf_frames_usable(frames, value)) {
                sum += value / (float)(2 * distance), weight += 1 / (float)(2 * distance), sides++;
                break;
            }
        }
    if (sides > (too_dark ? 1 : 0))
        return sum / weight;
    const int partner = (line ^ 1) < frames->slab.lines ? line ^ 1 : (int)sheaf_max(line - 1, 0);
    return sheaf_frames_value(frames, slice, partner, column);
}

/* The finite value that a projector takes. `*tally` says what had to be done to it. What cannot be repaired is floored
 * if it was too dark, and is otherwise empty space. */
SHEAF_SHARED float sheaf_frames_correct(const sheaf_frames *frames, int slice, int line, int column, int *tally)
{
    float value = sheaf_frames_value(frames, slice, line, column);
    *tally = SHEAF_UNTOUCHED;
    if (!sheaf_frames_usable(frames, value)) {
        const bool too_dark = isfinite(value);
        value = sheaf_frames_repair(frames, slice, line, column, too_dark);
        const bool repaired = sheaf_frames_usable(frames, value);
        *tally = too_dark && !repaired ? SHEAF_FLOORED : SHEAF_REPAIRED;
        if (!repaired)
            value = too_dark ? SHEAF_LEAST_TRANSMISSION : frames->take_log ? 1.0f : 0.0f;
    }
    return frames->take_log ? -logf(value) : value;
}

SHEAF_SHARED uint16_t sheaf_saturate_float16(float value, int *tally)
{
    const bool fits = fabsf(value) <= SHEAF_FLOAT16_MAX;
    *tally = fits ? SHEAF_UNTOUCHED : SHEAF_SATURATED;
    return sheaf_float16_narrow(fits ? value : copysignf(SHEAF_FLOAT16_MAX, value));
}

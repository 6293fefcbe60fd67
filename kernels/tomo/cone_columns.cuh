/* What one view adds to a column of voxels. Its slices land on the detector at even steps, and if those are of about
 * one row, neighbours need the same rows. Registers cannot be indexed, so a thread takes its slices in runs, each so
 * short that its slice i lands within a row of its row i. The less the step drifts from 1, the longer they can be.
 *
 * `column(row)` gives the cells from that row of the shadow on: cells(i, j) is i rows and j bins further. */
#pragma once

#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/geometry.h"
}

/* Slice i lands at row start + i * step. */
struct ladder {
    float start, step;
};

/* Rows beyond its shadow that a run may read, on either side. */
constexpr int OVERRUN = 1;

/* As `which ? yes : no`, which would choose between the addresses of two structures and so put them in memory. */
template <typename Value>
__device__ Value either(bool which, Value yes, Value no)
{
    if (which)
        return yes;
    return no;
}

/* For any step. */
template <typename Blend, typename Column, int SLICES, int MEMBERS>
__device__ void interpolate_apart(ladder rows, Blend blend, Column column, float (&sums)[SLICES][MEMBERS])
{
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) {
        const float position = __fmaf_rn(slice, rows.step, rows.start);
        const fast_floor row(position);
        const auto cells = column(row);
        const auto lower = blend.level(cells, 0);
        blend.add(sums[slice], lower, blend.toward(lower, blend.level(cells, 1)), position - row.value());
    }
}

/* For a step of at most 1, where a slice needs at most one new row. */
template <typename Blend, typename Column, int SLICES, int MEMBERS>
__device__ void interpolate_close(ladder rows, Blend blend, Column column, float (&sums)[SLICES][MEMBERS])
{
    const fast_floor first(rows.start);
    auto cells = column(first);
    auto upper = blend.level(cells, 1), downward = blend.toward(upper, blend.level(cells, 0));
    float down = 1 - (rows.start - first.value());
    blend.add(sums[0], upper, downward, down);
#pragma unroll
    for (int slice = 1; slice < SLICES; slice++) {
        down -= rows.step;
        const bool passed = down < 0;
        if (passed) {
            down += 1;
            cells.climb(1);
        }
        const auto level = blend.level(cells, 1);
        downward = either(passed, blend.toward(level, upper), downward);
        upper = level;
        blend.add(sums[slice], upper, downward, down);
    }
}

/* For a drift of at most 1 / RUN either way. A run reads one row more than it has slices. These start out drifting
 * towards their own rows; if they have passed them by its end, the next run moves a row along. */
template <int RUN, typename Blend, typename Column, int SLICES, int MEMBERS>
__device__ void interpolate_runs(ladder rows, Blend blend, Column column, float (&sums)[SLICES][MEMBERS])
{
    const float drift = rows.step - 1, before = rows.start - rows.step;
    const bool rising = drift > 0;
    const fast_floor first(before + rising); /* the own row of the slice before the first */
    auto cells = column(first);
    auto below = blend.level(cells, 0);
    float miss = before - first.value();
#pragma unroll
    for (int run = 0; run < SLICES; run += RUN) {
        auto own = blend.level(cells, run + 1), other = own;
        const float last_miss = miss;
#pragma unroll
        for (int slice = run; slice < run + RUN; slice++) {
            const auto above = blend.level(cells, slice + 2);
            miss = __fmaf_rn(slice - run + 1, drift, last_miss);
            other = either(miss > 0, above, below);
            blend.add(sums[slice], own, blend.toward(own, other), fabsf(miss));
            below = own, own = above;
        }
        if ((miss > 0) == rising) {
            below = other;
            miss -= rising ? 1 : -1;
            cells.climb(rising ? 1 : -1);
        }
    }
}

/* In the adjoint a slice takes the rows within a step of where it lands, this many at a time. */
constexpr int TAPS = 3;

/* For any step. */
template <typename Column, int SLICES>
__device__ void gather_apart(ladder rows, float inverse_step, float weight, Column column, float (&sums)[SLICES][1])
{
    for (float skipped = 0; skipped < 2 * rows.step; skipped += TAPS) {
        /* The last term keeps the slices' positions within the loop; hoisted, they would spill from the registers. */
        const float lead = rows.step - 1 - skipped, start = rows.start - rows.step + 1 + 0 * skipped;
#pragma unroll
        for (int slice = 0; slice < SLICES; slice++) {
            const float position = __fmaf_rn(slice, rows.step, start);
            fast_floor row(position);
            const float fraction = position - row.value();
            row.shifted += skipped; /* added before the floor, it could round so that a row is missed */
            const auto cells = column(row);
            float sum = 0;
#pragma unroll
            for (int tap = 0; tap < TAPS; tap++)
                sum += sheaf_hat(fraction + (lead - tap), inverse_step) * cells(tap, 0).value;
            sums[slice][0] += weight * sum;
        }
    }
}

/* For a drift from -1 / RUN to 1 / (RUN + 1), where a slice takes only its own row and the two beside it. The weight
 * must be at most 1. */
template <int RUN, typename Column, int SLICES>
__device__ void gather_runs(ladder rows, float inverse_step, float weight, Column column, float (&sums)[SLICES][1])
{
    const float drift = rows.step - 1, slope = weight * inverse_step, slide = drift * slope;
    const float centered = rows.start + 0.5f * (RUN - 1) * drift + 0.5f; /* so that a run's middle misses least */
#pragma unroll
    for (int run = 0; run < SLICES; run += RUN) {
        const fast_floor row(__fmaf_rn(run, rows.step, centered));
        const auto cells = column(row);
        const float miss = __fmaf_rn(run, rows.step, rows.start - row.value());
        const float below = weight - slope - miss * slope, above = weight - slope + miss * slope;
#pragma unroll
        for (int index = 0; index < RUN; index++) {
            const auto moved = [&](float value, float rate) { return index ? __fmaf_rn(index, rate, value) : value; };
            float &sum = sums[run + index][0];
            sum += __saturatef(moved(below, -slide)) * cells(index - 1, 0).value;
            sum += __saturatef(weight - fabsf(moved(miss, drift)) * slope) * cells(index, 0).value;
            sum += __saturatef(moved(above, slide)) * cells(index + 1, 0).value;
        }
    }
}

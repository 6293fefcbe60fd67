/* A step of the deformable stage. Velocities are in the finest voxels, so that their lengths are true. */
#pragma once

#include "kernels/register/blur.h"
#include "kernels/register/pairing.h"

#include <assert.h>

typedef struct {
    sheaf_pairing pairing;
    float *velocity[3];
    /* An adaptive step divides by the root of this running mean of the squared force, plus `calm`. NULL for a plain
     * one. */
    float *energy;
    float renewal, calm; /* the first is the newest force's part of that mean */
    float step, floor;   /* the longest velocity, if that is above `floor`, becomes `step` */
    const sheaf_score *score;
    sheaf_bounds moving_bounds; /* of the pairing's moving image */
} sheaf_flow;

SHEAF_INLINED float sheaf_over_root(float numerator, float square, float added)
{
#ifdef __CUDA_ARCH__
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(square) : "f"(square));
#else
    square = sqrtf(square);
#endif
    return numerator * sheaf_inverse(square + added);
}

SHEAF_INLINED void sheaf_forces_at(const sheaf_flow *work, const sheaf_surroundings *warped, const float *pull,
                                   float *values)
{
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        values[axis] = sheaf_force(*pull, sheaf_value_at_step(warped, 0, warped->before[axis]),
                                   sheaf_value_at_step(warped, 0, warped->after[axis])) *
                       work->pairing.aspect[axis];
}

SHEAF_INLINED void sheaf_accelerate(const sheaf_flow *work, sheaf_site site, const float *old_energy,
                                    const float *force, sheaf_score *score)
{
    const float square = force[0] * force[0] + force[1] * force[1] + force[2] * force[2];
    const float energy = work->renewal < 1 ? sheaf_between(*old_energy, square, work->renewal) : square,
                adapted = sheaf_over_root(1, energy, work->calm), gain = work->energy ? adapted : 1;
    if (work->energy)
        work->energy[site.index] = energy;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        work->velocity[axis][site.index] = gain * force[axis];
    const uint32_t length = sheaf_float_bits(gain * gain * square);
    score->peak = length > score->peak ? length : score->peak;
}

/* A plain step has no energy, and is handed what is in the cache anyway. */
SHEAF_BLUR(sheaf_flow_fluid, sheaf_flow, 3, sheaf_forces_at, (work->pairing.warped), (work->pairing.pull),
           sheaf_accelerate, (work->energy ? work->energy : work->pairing.pull))

/* d + u(x + d) */
SHEAF_INLINED void sheaf_composed_at(const sheaf_flow *work, const sheaf_surroundings *field, const float *velocity,
                                     float *values)
{
    const float peak = sheaf_score_peak(work->score);
    const float scale = sheaf_over_root(work->step, sheaf_greater(peak, work->floor * work->floor), 0);
    float step[3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        step[axis] = scale * work->pairing.aspect[axis] * velocity[axis];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        values[axis] = step[axis] + sheaf_value_beside(field, axis, step);
}

/* The field's tails would become subnormal, which is slow on a CPU. */
SHEAF_INLINED float sheaf_without_tail(float displacement)
{
#ifdef __CUDA_ARCH__
    return displacement;
#else
    return fabsf(displacement) < 1e-20f ? 0 : displacement;
#endif
}

static_assert((int)SHEAF_SAMPLE <= (int)SHEAF_MOST_GATHERED, "a blur holds a sample for its sink");

SHEAF_INLINED void sheaf_sample_displaced(const sheaf_flow *work, sheaf_site site, const float *displacement,
                                          float *sample)
{
    sheaf_sample_moving(&work->pairing, &work->moving_bounds, site, displacement, sample);
}

SHEAF_INLINED void sheaf_move(const sheaf_flow *work, sheaf_site site, const float *sample, const float *displacement,
                              sheaf_score *score)
{
    (void)score;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        work->pairing.spare[axis][site.index] = sheaf_without_tail(displacement[axis]);
    work->pairing.warped[site.index] = sheaf_sample_value(&work->pairing, sample);
}

/* Leaves the new field in the spare arrays, and warps by it. */
SHEAF_GATHERING_BLUR(sheaf_flow_elastic, sheaf_flow, 3, sheaf_composed_at,
                     (work->pairing.field[0], work->pairing.field[1], work->pairing.field[2]),
                     (work->velocity[0], work->velocity[1], work->velocity[2]), sheaf_move, (), sheaf_sample_displaced)

typedef struct {
    sheaf_pairing pairing;
    float centre[3];
} sheaf_leverage;

/* Plane 4i + j is the force along axis i, times the distance from the centre along axis j, or for j = 3 alone. */
SHEAF_SUM_BY_LINE(sheaf_force_moments, sheaf_leverage)
{
    const int *size = work->pairing.size, axis = at.plane / 4, arm = at.plane % 4;
    const sheaf_site site = sheaf_site_in_line(size, at);
    const float force = axis == 0   ? sheaf_force_at(&work->pairing, site, 0)
                        : axis == 1 ? sheaf_force_at(&work->pairing, site, 1)
                                    : sheaf_force_at(&work->pairing, site, 2);
    const int place = arm == 0 ? site.along[0] : arm == 1 ? site.along[1] : site.along[2];
    return arm < 3 ? force * ((float)place - work->centre[arm]) : force;
}

/* Two images at one level of their pyramids, and the map between them.
 *
 * Intensities lie in [0, 1]. A voxel that does not count (it is masked, or falls outside the moving image) has its sign
 * bit set and keeps its intensity, so that a mask makes no edge and costs no memory traffic. */
#pragma once

#include "kernels/register/site.h"

typedef struct {
    int size[3], moving_size[3];
    float to_moving[3][4]; /* from index to index */
    float aspect[3];       /* the finest spacing over each axis's */
    bool moving_masked;
    const float *fixed, *moving;
    float *warped;
    float *pull;     /* the metric's derivative by each warped value, times the count of voxels */
    float *field[3]; /* in voxels; NULL for none */
    float *spare[3];
} sheaf_pairing;

SHEAF_INLINED bool sheaf_both_count(float fixed, float warped)
{
    return !signbit(fixed) && !signbit(warped);
}

/* The floats of a sample of the moving image: its cell's corners and weights, and 1 if it is inside or else -1. */
enum { SHEAF_SAMPLE_WEIGHTS = 8, SHEAF_SAMPLE_SIGN = 11, SHEAF_SAMPLE };

/* The bounds are the moving image's. */
SHEAF_INLINED void sheaf_sample_moving(const sheaf_pairing *pairing, const sheaf_bounds *bounds, sheaf_site site,
                                       const float displacement[3], float sample[SHEAF_SAMPLE])
{
    const float x = (float)site.along[0] + displacement[0], y = (float)site.along[1] + displacement[1],
                z = (float)site.along[2] + displacement[2];
    float position[3];
    sheaf_truth inside = true;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const float *row = pairing->to_moving[axis];
        position[axis] = row[0] * x + (row[1] * y + (row[2] * z + row[3]));
        inside &= position[axis] >= -0.5f && position[axis] <= bounds->ends[axis];
    }
    const sheaf_cell cell = sheaf_cell_within(bounds, position);
    sheaf_cell_corners(&cell, pairing->moving, sample);
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        sample[SHEAF_SAMPLE_WEIGHTS + axis] = cell.weights[axis];
    sample[SHEAF_SAMPLE_SIGN] = inside ? 1 : -1;
}

SHEAF_INLINED float sheaf_sample_value(const sheaf_pairing *pairing, const float sample[SHEAF_SAMPLE])
{
    const float *weights = sample + SHEAF_SAMPLE_WEIGHTS;
    float corners[8], sign = sample[SHEAF_SAMPLE_SIGN];
    (void)pairing; /* on the CPU */
    if (SHEAF_IS_NEEDED(pairing->moving_masked))
        sign = sign > 0 ? sheaf_nearest(sample, weights) : sign;
    SHEAF_UNROLLED
    for (int corner = 0; corner < 8; corner++)
        corners[corner] = fabsf(sample[corner]);
    return copysignf(sheaf_trilinear(corners, weights), sign);
}

SHEAF_INLINED float sheaf_moving_at(const sheaf_pairing *pairing, sheaf_site site, const float displacement[3])
{
    const sheaf_bounds bounds = sheaf_bounds_of(pairing->moving_size);
    float sample[SHEAF_SAMPLE];
    sheaf_sample_moving(pairing, &bounds, site, displacement, sample);
    return sheaf_sample_value(pairing, sample);
}

/* The metric's derivative by a move of one voxel along an axis, from the warped values on either side. */
SHEAF_INLINED float sheaf_force(float pull, float before, float after)
{
    return 0.5f * pull * (fabsf(after) - fabsf(before));
}

SHEAF_INLINED float sheaf_force_at(const sheaf_pairing *pairing, sheaf_site site, int axis)
{
    return sheaf_force(sheaf_fetch(pairing->pull, site.index),
                       sheaf_fetch(pairing->warped, sheaf_neighbour(pairing->size, site, axis, false)),
                       sheaf_fetch(pairing->warped, sheaf_neighbour(pairing->size, site, axis, true)));
}

SHEAF_MAP_BY_LINE(sheaf_pairing_warp, sheaf_pairing)
{
    const sheaf_site site = sheaf_site_at(work->size, at);
    float displacement[3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        displacement[axis] = work->field[0] ? work->field[axis][site.index] : 0;
    work->warped[site.index] = sheaf_moving_at(work, site, displacement);
}

/* What is done to a displacement field between iterations, and after them. */
#pragma once

#include "kernels/register/blur.h"

/* Below this Jacobian a place counts as about to fold. */
#define SHEAF_LEAST_JACOBIAN 0.02f

typedef struct {
    int size[3];
    float *field[3], *spare[3]; /* in voxels */
    float *jacobian;
    int coarse_size[3];   /* of the field, while it is refined */
    float to_world[3][3]; /* from voxels to lengths */
    float *results[2][3]; /* the field and its inverse in those: the same arrays, in either order */
} sheaf_field;

/* Into the spare arrays. */
SHEAF_MAP(sheaf_field_refine, sheaf_field)
{
    const sheaf_site site = sheaf_site_at(work->size, at);
    float ratios[3], position[3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        ratios[axis] = (float)work->size[axis] / (float)work->coarse_size[axis];
        position[axis] = ((float)site.along[axis] + 0.5f) / ratios[axis] - 0.5f;
    }
    const sheaf_cell cell = sheaf_cell_around(work->coarse_size, position);
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        work->spare[axis][site.index] = ratios[axis] * sheaf_cell_value(&cell, work->field[axis]);
}

SHEAF_INLINED float sheaf_triple_product(const float a[3], const float b[3], const float c[3])
{
    return a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
}

/* Fills in the Jacobian, by central differences and one-sided ones at the border. Returns its negative. */
SHEAF_MAXIMUM(sheaf_field_jacobian, sheaf_field)
{
    const sheaf_site site = sheaf_site_in_line(work->size, at);
    float columns[3][3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const int before = sheaf_neighbour(work->size, site, axis, false),
                  after = sheaf_neighbour(work->size, site, axis, true);
        const float scale = before != site.index && after != site.index ? 0.5f : 1;
        SHEAF_UNROLLED
        for (int part = 0; part < 3; part++)
            columns[axis][part] =
                (part == axis ? 1.f : 0.f) + scale * (work->field[part][after] - work->field[part][before]);
    }
    return -(work->jacobian[site.index] = sheaf_triple_product(columns[0], columns[1], columns[2]));
}

SHEAF_SUM(sheaf_field_folds, sheaf_field)
{
    return work->jacobian[sheaf_site_in_line(work->size, at).index] <= 0;
}

SHEAF_INLINED void sheaf_folding_at(const sheaf_field *work, const sheaf_surroundings *around, const float *here,
                                    float *values)
{
    (void)work, (void)around;
    values[0] = here[0], values[1] = here[1], values[2] = here[2];
    values[3] = here[3] < SHEAF_LEAST_JACOBIAN ? 1 : 0;
}

/* Under a Gaussian of one voxel, a lone fold weighs 1/16 at its own place. */
SHEAF_INLINED void sheaf_ease(const sheaf_field *work, sheaf_site site, const float *field, const float *smooth,
                              sheaf_score *score)
{
    (void)score;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        work->spare[axis][site.index] = sheaf_between(field[axis], smooth[axis], sheaf_lesser(16 * smooth[3], 1));
}

/* Smooths the field round its folds, into the spare arrays. */
SHEAF_BLUR(sheaf_field_unfold, sheaf_field, 4, sheaf_folding_at, (),
           (work->field[0], work->field[1], work->field[2], work->jacobian), sheaf_ease,
           (work->field[0], work->field[1], work->field[2]))

/* An estimate d of the inverse field at a voxel y. */
typedef struct {
    float offset[3];
    float residual[3], square; /* d + u(y + d), and its squared length */
} sheaf_preimage;

SHEAF_INLINED sheaf_cell sheaf_cell_of_offset(const sheaf_field *work, sheaf_site site, const float offset[3],
                                              bool inside[3])
{
    float position[3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        position[axis] = (float)site.along[axis] + offset[axis];
        inside[axis] = position[axis] >= 0 && position[axis] <= (float)(work->size[axis] - 1);
    }
    return sheaf_cell_around(work->size, position);
}

/* At d less `length` times `step`. */
SHEAF_INLINED sheaf_preimage sheaf_preimage_after(const sheaf_field *work, sheaf_site site, const sheaf_preimage *from,
                                                  const float step[3], float length)
{
    sheaf_preimage next = {{0}};
    bool inside[3];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        next.offset[axis] = from->offset[axis] - length * step[axis];
    const sheaf_cell cell = sheaf_cell_of_offset(work, site, next.offset, inside);
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        next.residual[axis] = next.offset[axis] + sheaf_cell_value(&cell, work->field[axis]);
        next.square += next.residual[axis] * next.residual[axis];
    }
    return next;
}

/* With the interpolant's own derivatives. Not finite where those are singular. */
SHEAF_INLINED void sheaf_newton_step(const sheaf_field *work, sheaf_site site, const sheaf_preimage *guess,
                                     float step[3])
{
    bool inside[3];
    const sheaf_cell cell = sheaf_cell_of_offset(work, site, guess->offset, inside);
    float columns[3][3], corners[8];
    SHEAF_UNROLLED
    for (int part = 0; part < 3; part++) {
        sheaf_cell_corners(&cell, work->field[part], corners);
        SHEAF_UNROLLED
        for (int axis = 0; axis < 3; axis++) {
            float rises[8];
            SHEAF_UNROLLED
            for (int corner = 0; corner < 8; corner++)
                rises[corner] = corners[corner | 1 << axis] - corners[corner & ~(1 << axis)];
            columns[axis][part] =
                (part == axis ? 1.f : 0.f) + (inside[axis] ? sheaf_trilinear(rises, cell.weights) : 0);
        }
    }
    const float determinant = sheaf_triple_product(columns[0], columns[1], columns[2]);
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++)
        step[axis] =
            sheaf_triple_product(guess->residual, columns[(axis + 1) % 3], columns[(axis + 2) % 3]) / determinant;
}

/* Into the spare arrays: damped steps to come near, and then Newton's. Returns the squared residual in lengths. */
SHEAF_MAXIMUM(sheaf_field_invert, sheaf_field)
{
    enum { DAMPED = 10, MOST = 60, HALVINGS = 6 };
    const float damping = 0.3f, enough = 1e-4f;
    const sheaf_site site = sheaf_site_in_line(work->size, at);
    sheaf_preimage guess = {{0}};
    guess = sheaf_preimage_after(work, site, &guess, guess.residual, 0);
    sheaf_preimage best = guess;
    for (int round = 0; round < MOST && guess.square > enough * enough; round++) {
        sheaf_preimage next = guess;
        float step[3] = {0};
        if (round >= DAMPED || guess.square < 0.01f)
            sheaf_newton_step(work, site, &guess, step);
        const float square = step[0] * step[0] + step[1] * step[1] + step[2] * step[2];
        for (int halving = 0; halving < HALVINGS && square > 0 && isfinite(square) && next.square >= guess.square;
             halving++)
            next = sheaf_preimage_after(work, site, &guess, step,
                                        sheaf_lesser(1 / sqrtf(square), 1) / (float)(1 << halving));
        guess = next.square < guess.square ? next : sheaf_preimage_after(work, site, &guess, guess.residual, damping);
        best = guess.square < best.square ? guess : best;
    }
    float square = 0;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const float *row = work->to_world[axis],
                    miss = row[0] * best.residual[0] + row[1] * best.residual[1] + row[2] * best.residual[2];
        work->spare[axis][site.index] = best.offset[axis];
        square += miss * miss;
    }
    return square;
}

SHEAF_MAP(sheaf_field_deliver, sheaf_field)
{
    const int index = sheaf_site_at(work->size, at).index;
    const float both[2][3] = {{work->field[0][index], work->field[1][index], work->field[2][index]},
                              {work->spare[0][index], work->spare[1][index], work->spare[2][index]}};
    SHEAF_UNROLLED
    for (int which = 0; which < 2; which++)
        SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const float *row = work->to_world[axis], *own = both[which];
        work->results[which][axis][index] = row[0] * own[0] + row[1] * own[1] + row[2] * own[2];
    }
}

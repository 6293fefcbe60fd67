/* The vector algebra of the iterative solvers, each update fused with the sum that follows it. Steps run over a rank's
 * voxels or its rays. A problem is one slice, or all of them together; its scalars stay on the device, in float64. */
#pragma once

#include "kernels/tomo/circle.h"
#include "kernels/tomo/slab.h"

/* Values with their layout. Weights that every slice shares have a slice stride of 0. */
typedef struct {
    float *values;
    sheaf_slab slab;
} sheaf_grid;

typedef struct {
    sheaf_slab voxels, rays;
    sheaf_range counted; /* the rows of rays that no other rank adds to a sum */
    int problem_stride;  /* 1 if each slice is a problem, and otherwise 0 */
    sheaf_circle circle;
    float lower, upper, relaxation, strength;
    float voxels_per_length;

    float *x;
    float *returned;  /* what was projected back */
    float *measured;  /* p; in CGLS it becomes the residual */
    float *projected; /* what was projected, and then what is to be projected back */
    sheaf_grid ray_weights, voxel_weights;

    float *direction;
    double *gradient_norm, *last_gradient_norm, *curvature, *descent; /* squared norms; <Ad, Ad> and <r, Ad> */

    float *dual;
    float *slopes[3]; /* x, y and z, which may be NULL; that has a slice before its first */
    bool continues;   /* another rank holds the next slice, which follows the last of `returned` */
} sheaf_iterate;

SHEAF_SHARED float *sheaf_grid_at(sheaf_grid grid, sheaf_index at)
{
    return grid.values + sheaf_slab_at(grid.slab, at);
}

SHEAF_SHARED double sheaf_ray_term(const sheaf_iterate *work, sheaf_index at, float a, float b)
{
    return sheaf_range_has(work->counted, at.plane) ? (double)a * b : 0;
}

SHEAF_SHARED float sheaf_ratio_at(const sheaf_iterate *work, sheaf_index at, const double *above, const double *below)
{
    const int problem = at.plane * work->problem_stride;
    return below[problem] > 0 ? (float)(above[problem] / below[problem]) : 0;
}

SHEAF_SHARED float sheaf_constrain(const sheaf_iterate *work, sheaf_index at, float value)
{
    return sheaf_circle_has(work->circle, at) ? sheaf_lesser(sheaf_greater(value, work->lower), work->upper) : 0;
}

typedef struct {
    sheaf_grid array;
    sheaf_circle circle;
    float number;
} sheaf_weighing;

SHEAF_MAP(sheaf_fill_circle, sheaf_weighing)
{
    *sheaf_grid_at(work->array, at) = sheaf_circle_has(work->circle, at) ? work->number : 0;
}

/* Of sums in voxel lengths, after adding the number. Below a thousandth they are mostly rounding. */
SHEAF_MAP(sheaf_invert, sheaf_weighing)
{
    float *sum = sheaf_grid_at(work->array, at);
    *sum = *sum + work->number > 0 ? 1 / sheaf_greater(*sum + work->number, 1e-3f) : 0;
}

SHEAF_MAP(sheaf_restore_unit, sheaf_iterate)
{
    float *x = work->x + sheaf_slab_at(work->voxels, at);
    *x = sheaf_constrain(work, at, *x * work->voxels_per_length);
}

/* Also keeps it within the circle. */
SHEAF_SUM(sheaf_measure_gradient, sheaf_iterate)
{
    float *gradient = work->returned + sheaf_slab_at(work->voxels, at);
    if (!sheaf_circle_has(work->circle, at))
        *gradient = 0;
    return (double)*gradient * *gradient;
}

/* The power iteration. Its last norm is |A|^2, and Landweber's weights are one over that. */
SHEAF_MAP(sheaf_normalise, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    const float inverse = *work->gradient_norm > 0 ? 1 / sqrtf((float)*work->gradient_norm) : 0;
    work->x[index] = work->returned[index] * inverse;
    *sheaf_grid_at(work->voxel_weights, at) = inverse;
}

/* SIRT and Landweber: x += Wc A' Wr (p - A x). */
SHEAF_SUM(sheaf_weigh_residual, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->rays, at);
    const float residual = work->measured[index] - work->projected[index];
    work->projected[index] = work->ray_weights.values ? *sheaf_grid_at(work->ray_weights, at) * residual : residual;
    return sheaf_ray_term(work, at, residual, residual);
}

SHEAF_MAP(sheaf_descend, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    const float step = work->relaxation * *sheaf_grid_at(work->voxel_weights, at) * work->returned[index];
    work->x[index] = sheaf_constrain(work, at, work->x[index] + step);
}

/* CGLS. */
SHEAF_MAP(sheaf_turn_direction, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    work->direction[index] =
        work->returned[index] +
        sheaf_ratio_at(work, at, work->gradient_norm, work->last_gradient_norm) * work->direction[index];
}

SHEAF_SUM(sheaf_measure_curvature, sheaf_iterate)
{
    const float projected = work->projected[sheaf_slab_at(work->rays, at)];
    return sheaf_ray_term(work, at, projected, projected);
}

/* In exact arithmetic this is the gradient's norm. Taken so, the residual cannot grow, however A' is rounded. */
SHEAF_SUM(sheaf_measure_descent, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->rays, at);
    return sheaf_ray_term(work, at, work->measured[index], work->projected[index]);
}

SHEAF_MAP(sheaf_advance, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    work->x[index] += sheaf_ratio_at(work, at, work->descent, work->curvature) * work->direction[index];
}

SHEAF_SUM(sheaf_reduce_residual, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->rays, at);
    const float residual =
        work->measured[index] - sheaf_ratio_at(work, at, work->descent, work->curvature) * work->projected[index];
    work->measured[index] = residual;
    return sheaf_ray_term(work, at, residual, residual);
}

/* Total variation, by the primal-dual method of Pock and Chambolle (2011, doi:10.1109/ICCV.2011.6126441). Its step
 * y = (y + Wr (A (2 x' - x) - p)) / (1 + Wr) is taken with x' projected alone, which gives the true residual: `dual`
 * holds y - Wr (A x - p). */
SHEAF_SUM(sheaf_update_dual, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->rays, at);
    const float weight = *sheaf_grid_at(work->ray_weights, at), excess = work->projected[index] - work->measured[index];
    const float y = (work->dual[index] + 2 * weight * excess) / (1 + weight);
    work->projected[index] = y;
    work->dual[index] = y - weight * excess;
    return sheaf_ray_term(work, at, excess, excess);
}

/* For y = 0 and x = 0. */
SHEAF_MAP(sheaf_start_dual, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->rays, at);
    work->dual[index] = *sheaf_grid_at(work->ray_weights, at) * work->measured[index];
}

/* Leaves 2 x' - x in `returned`. */
SHEAF_MAP(sheaf_update_primal, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    float force = work->returned[index] - work->slopes[0][index] - work->slopes[1][index];
    force += at.column > 0 ? work->slopes[0][index - 1] : 0;
    force += at.line > 0 ? work->slopes[1][index - work->voxels.line_stride] : 0;
    if (work->slopes[2])
        force += work->slopes[2][index - work->voxels.slice_stride] - work->slopes[2][index];
    const float old = work->x[index],
                fresh = sheaf_constrain(work, at, old - *sheaf_grid_at(work->voxel_weights, at) * force);
    work->x[index] = fresh;
    work->returned[index] = 2 * fresh - old;
}

SHEAF_MAP(sheaf_update_slopes, sheaf_iterate)
{
    const int64_t index = sheaf_slab_at(work->voxels, at);
    const float *here = work->returned + index;
    const bool above = work->slopes[2] && (at.plane + 1 < work->voxels.slices || work->continues);
    const float x = at.column + 1 < work->voxels.columns ? work->slopes[0][index] + (here[1] - *here) / 2 : 0;
    const float y =
        at.line + 1 < work->voxels.lines ? work->slopes[1][index] + (here[work->voxels.line_stride] - *here) / 2 : 0;
    const float z = above ? work->slopes[2][index] + (here[work->voxels.slice_stride] - *here) / 2 : 0;
    const float length = sqrtf(x * x + y * y + z * z), shrink = length > work->strength ? work->strength / length : 1;
    work->slopes[0][index] = x * shrink;
    work->slopes[1][index] = y * shrink;
    if (above)
        work->slopes[2][index] = z * shrink;
}

/* Scalars, over {1, 1, count}. */
typedef struct {
    const double *from;
    double *to;
    int64_t stride; /* of `to` */
} sheaf_scalars;

SHEAF_SUM(sheaf_add_scalars, sheaf_scalars)
{
    return work->from[at.column];
}

SHEAF_MAP(sheaf_spread_scalars, sheaf_scalars)
{
    work->to[at.column * work->stride] = work->from[at.column];
}

SHEAF_MAP(sheaf_root_scalars, sheaf_scalars)
{
    work->to[at.column] = sqrt(work->from[at.column]);
}

/* Where slabs of a cone share rays, each rank lays its own into a stretch of all rows, over which the team sums. */
typedef struct {
    sheaf_grid own, shared;
    int first_row; /* of the own, among the shared */
} sheaf_seam;

SHEAF_MAP(sheaf_lay_rays, sheaf_seam)
{
    const sheaf_index own = {at.plane - work->first_row, at.line, at.column};
    *sheaf_grid_at(work->shared, at) =
        own.plane >= 0 && own.plane < work->own.slab.slices ? *sheaf_grid_at(work->own, own) : 0;
}

SHEAF_MAP(sheaf_take_rays, sheaf_seam)
{
    const sheaf_index shared = {at.plane + work->first_row, at.line, at.column};
    *sheaf_grid_at(work->own, at) = *sheaf_grid_at(work->shared, shared);
}

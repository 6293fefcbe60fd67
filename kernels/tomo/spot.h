/* The entries of a view as a voxel sees them, for the kernels that go back. They are made in float32, so voxels are
 * counted from the first of a small block and bins from near where that lands. */
#pragma once

#include "kernels/tomo/geometry.h"

/* A kernel is compiled once for each, so that it does only the arithmetic that it must. */
typedef enum { SHEAF_PARALLEL_SPOT, SHEAF_JOSEPH_SPOT, SHEAF_INTERPOLATING_SPOT, SHEAF_FILTERED_SPOT } sheaf_spot_kind;

SHEAF_SHARED sheaf_spot_kind sheaf_spot_kind_of(const sheaf_geometry *geometry, sheaf_footprint footprint)
{
    return sheaf_geometry_diverges(geometry) ? (sheaf_spot_kind)(SHEAF_JOSEPH_SPOT + footprint) : SHEAF_PARALLEL_SPOT;
}

typedef struct {
    float origin, per_row, per_column;
} sheaf_small_linear;

typedef struct __attribute__((aligned(16))) {
    sheaf_small_linear landing;
    float inverse_width;
    sheaf_small_linear depth;
    int first_bin; /* from which it counts */
} sheaf_local_view;

typedef struct {
    float position, reach; /* in bins */
    float depth, nearness; /* one is the inverse of the other */
} sheaf_spot;

SHEAF_SHARED sheaf_small_linear sheaf_linear_from(sheaf_linear function, int row, int column)
{
    const sheaf_small_linear small = {(float)sheaf_linear_at(function, row, column), (float)function.per_row,
                                      (float)function.per_column};
    return small;
}

SHEAF_SHARED float sheaf_small_at(sheaf_small_linear function, float row, float column)
{
    return function.origin + column * function.per_column + row * function.per_row;
}

SHEAF_SHARED sheaf_local_view sheaf_view_from(const sheaf_view *view, int row, int column, int first_bin)
{
    const sheaf_local_view local = {sheaf_linear_from(sheaf_view_miss(view, first_bin), row, column),
                                    sheaf_inverse(view->width), sheaf_linear_from(view->depth, row, column), first_bin};
    return local;
}

/* The voxel must be one of the slice's. */
SHEAF_SHARED sheaf_local_view sheaf_view_near(sheaf_spot_kind kind, const sheaf_view *view, int row, int column)
{
    const float nearness =
        kind == SHEAF_PARALLEL_SPOT ? 1 : sheaf_inverse((float)sheaf_linear_at(view->depth, row, column));
    return sheaf_view_from(view, row, column,
                           sheaf_position_of(sheaf_linear_at(view->landing, row, column) * nearness).cell);
}

SHEAF_SHARED sheaf_spot sheaf_spot_of(sheaf_spot_kind kind, const sheaf_local_view *view, float row, float column)
{
    const float depth = kind == SHEAF_PARALLEL_SPOT ? 1 : sheaf_small_at(view->depth, row, column);
    const float nearness = kind == SHEAF_PARALLEL_SPOT ? 1 : sheaf_inverse(depth);
    const sheaf_spot spot = {sheaf_small_at(view->landing, row, column) * nearness,
                             kind <= SHEAF_JOSEPH_SPOT ? sheaf_inverse(view->inverse_width) * nearness : 1, depth,
                             nearness};
    return spot;
}

SHEAF_SHARED float sheaf_ray_width(const sheaf_local_view *view, float bin)
{
    const float down = fabsf(view->landing.per_row - bin * view->depth.per_row);
    const float across = fabsf(view->landing.per_column - bin * view->depth.per_column);
#ifdef __CUDA_ARCH__
    return fmaxf(down, across);
#else
    return down > across ? down : across; /* fmaxf would not vectorise */
#endif
}

/* The voxel's entry for a bin, without the ray's gain. */
SHEAF_SHARED float sheaf_spot_weight(sheaf_spot_kind kind, const sheaf_local_view *view, sheaf_spot spot, float bin)
{
    const float distance = spot.position - bin;
    if (kind == SHEAF_PARALLEL_SPOT)
        return sheaf_hat(distance, view->inverse_width);
    if (kind != SHEAF_JOSEPH_SPOT)
        return sheaf_hat(distance, 1) * (kind == SHEAF_FILTERED_SPOT ? spot.nearness * spot.nearness : spot.nearness);
    return sheaf_hat(distance * spot.depth, sheaf_inverse(sheaf_ray_width(view, bin)));
}

/* A fan's Joseph spot has the reach of the detector's widest ray. This is about that of the voxel's own. */
SHEAF_SHARED float sheaf_spot_own_reach(const sheaf_local_view *view, sheaf_spot spot)
{
    const float step = fmaxf(fabsf(view->depth.per_row), fabsf(view->depth.per_column));
    return sheaf_ray_width(view, spot.position) * sheaf_inverse(spot.depth - step);
}

/* The largest circle in a slice. */
#pragma once

#include "kernels/device/step.h"
#include "kernels/tomo/geometry.h"

/* All 0, it holds everything. */
typedef struct {
    float row, column;         /* its middle */
    float per_row, per_column; /* in radii */
} sheaf_circle;

static inline sheaf_circle sheaf_circle_in(const sheaf_geometry *geometry)
{
    const double radius = fmin(geometry->rows * geometry->voxel_y, geometry->columns * geometry->voxel_x) / 2;
    const sheaf_circle circle = {(float)(geometry->rows - 1) / 2, (float)(geometry->columns - 1) / 2,
                                 (float)(geometry->voxel_y / radius), (float)(geometry->voxel_x / radius)};
    return circle;
}

SHEAF_SHARED bool sheaf_circle_has(sheaf_circle circle, sheaf_index at)
{
    const float down = ((float)at.line - circle.row) * circle.per_row,
                across = ((float)at.column - circle.column) * circle.per_column;
    return down * down + across * across <= 1;
}

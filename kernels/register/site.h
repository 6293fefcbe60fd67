/* Voxels, and interpolation between them. Sizes and positions are x, y, z. */
#pragma once

#include "kernels/device/step.h"

typedef struct {
    int along[3];
    int index;
} sheaf_site;

SHEAF_SHARED sheaf_extent sheaf_extent_of(const int size[3])
{
    const sheaf_extent extent = {size[2], size[1], size[0]};
    return extent;
}

SHEAF_INLINED sheaf_site sheaf_site_of(const int size[3], int x, int y, int z)
{
    const sheaf_site site = {{x, y, z}, (z * size[1] + y) * size[0] + x};
    return site;
}

SHEAF_INLINED sheaf_site sheaf_site_at(const int size[3], sheaf_index at)
{
    return sheaf_site_of(size, at.column, at.line, at.plane);
}

/* For a sum, whose lines run through all of z. */
SHEAF_INLINED sheaf_site sheaf_site_in_line(const int size[3], sheaf_index at)
{
    return sheaf_site_of(size, at.column, at.line % size[1], at.line / size[1]);
}

SHEAF_INLINED int sheaf_stride(const int size[3], int axis)
{
    return axis == 0 ? 1 : axis == 1 ? size[0] : size[0] * size[1];
}

/* For what the running kernel does not write: a card may then load it ahead of earlier stores. */
SHEAF_INLINED float sheaf_fetch(const float *values, int index)
{
#ifdef __CUDA_ARCH__
    return __ldg(values + index);
#else
    return values[index];
#endif
}

/* The index of the next voxel along an axis, or of the one before; at the border, its own. */
SHEAF_INLINED int sheaf_neighbour(const int size[3], sheaf_site site, int axis, bool next)
{
    const int stride = sheaf_stride(size, axis);
    return site.index + (next ? site.along[axis] + 1 < size[axis] ? stride : 0 : site.along[axis] > 0 ? -stride : 0);
}

/* The eight voxels round a position. Beyond the border, the border's values go on. */
typedef struct {
    int first, steps[3];
    float weights[3]; /* of the step along each axis */
} sheaf_cell;

SHEAF_INLINED sheaf_cell sheaf_cell_around(const int size[3], const float position[3])
{
    sheaf_cell cell = {0};
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const float within = sheaf_lesser(sheaf_greater(position[axis], 0), (float)(size[axis] - 1));
        const int below = (int)within;
        cell.first += below * sheaf_stride(size, axis);
        cell.steps[axis] = below + 1 < size[axis] ? sheaf_stride(size, axis) : 0;
        cell.weights[axis] = within - (float)below;
    }
    return cell;
}

SHEAF_INLINED float sheaf_within_unit(float value)
{
#ifdef __CUDA_ARCH__
    return __saturatef(value);
#else
    return sheaf_lesser(sheaf_greater(value, 0), 1);
#endif
}

/* What follows from a lattice's size, for a kernel that would otherwise work it out again and again. */
typedef struct {
    int strides[3], steps[3];     /* the same, but a flat axis has no step */
    float last_cells[3], ends[3]; /* where the last cell starts, and where the last voxel ends */
} sheaf_bounds;

SHEAF_SHARED sheaf_bounds sheaf_bounds_of(const int size[3])
{
    sheaf_bounds bounds = {{1, size[0], size[0] * size[1]}};
    for (int axis = 0; axis < 3; axis++) {
        bounds.steps[axis] = size[axis] > 1 ? bounds.strides[axis] : 0;
        bounds.last_cells[axis] = size[axis] > 1 ? (float)(size[axis] - 2) : 0;
        bounds.ends[axis] = (float)size[axis] - 0.5f;
    }
    return bounds;
}

/* A quicker cell, whose steps do not depend on the position. At the far border a weight is then 1, so values must be
 * finite, and come out rounded. */
SHEAF_INLINED sheaf_cell sheaf_cell_within(const sheaf_bounds *bounds, const float position[3])
{
    sheaf_cell cell = {0};
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        const int below = (int)sheaf_lesser(sheaf_greater(position[axis], 0), bounds->last_cells[axis]);
        cell.first += axis == 0 ? below : below * bounds->strides[axis];
        cell.steps[axis] = bounds->steps[axis];
        cell.weights[axis] = sheaf_within_unit(position[axis] - (float)below);
    }
    return cell;
}

SHEAF_INLINED void sheaf_cell_corners(const sheaf_cell *cell, const float *values, float corners[8])
{
    SHEAF_UNROLLED
    for (int corner = 0; corner < 8; corner++)
        corners[corner] =
            sheaf_fetch(values, cell->first + (corner & 4 ? cell->steps[2] : 0) + (corner & 2 ? cell->steps[1] : 0) +
                                    (corner & 1 ? cell->steps[0] : 0));
}

SHEAF_INLINED float sheaf_between(float from, float to, float part)
{
    return from + part * (to - from);
}

SHEAF_INLINED float sheaf_trilinear(const float corners[8], const float weights[3])
{
    float lines[4];
    SHEAF_UNROLLED
    for (int64_t line = 0; line < 4; line++)
        lines[line] = sheaf_between(corners[2 * line], corners[2 * line + 1], weights[0]);
    return sheaf_between(sheaf_between(lines[0], lines[1], weights[1]), sheaf_between(lines[2], lines[3], weights[1]),
                         weights[2]);
}

SHEAF_INLINED float sheaf_cell_value(const sheaf_cell *cell, const float *values)
{
    float corners[8];
    sheaf_cell_corners(cell, values, corners);
    return sheaf_trilinear(corners, cell->weights);
}

/* The corner that is nearest to the position. */
SHEAF_INLINED float sheaf_nearest(const float corners[8], const float weights[3])
{
    float lines[4];
    SHEAF_UNROLLED
    for (int64_t line = 0; line < 4; line++)
        lines[line] = weights[0] >= 0.5f ? corners[2 * line + 1] : corners[2 * line];
    const float below = weights[1] >= 0.5f ? lines[1] : lines[0], above = weights[1] >= 0.5f ? lines[3] : lines[2];
    return weights[2] >= 0.5f ? above : below;
}

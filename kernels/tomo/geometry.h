/* Parallel-beam geometry, in the conventions of docs/tomography.md, and the form in which kernels take it. */
#pragma once

#include "src/numeric.h"

typedef struct {
    int rows, columns; /* of a slice */
    double voxel_y, voxel_x;
    double offset_y, offset_x;
    bool y_up; /* whether y grows with the row index */
    int bins;
    double bin_size;
    double center; /* the bin on the rotation axis */
    int views;
    const double *angles; /* degrees */
} sheaf_geometry;

/* One view of a projector's matrix. Voxel (row, column) lands at bin position
 *     t = origin + row * per_row + column * per_column
 * and its entry for bin k is gain * hat((k - t) / width). */
typedef struct {
    double origin, per_row, per_column;
    float width, gain;
} sheaf_view;

typedef enum {
    SHEAF_JOSEPH,       /* the matrix of `project` */
    SHEAF_INTERPOLATING /* linear interpolation between bins, scaled so as to approximate it */
} sheaf_footprint;

sheaf_view sheaf_geometry_view(const sheaf_geometry *geometry, sheaf_footprint footprint, int view);

/* The same entries of a Joseph view, seen from its rays. They cross lines, which are the image's rows or, if
 * `transposed`, its columns. The ray of a bin meets a line at voxel position
 *     x = origin + bin * per_bin + line * per_line
 * and its entry for voxel i of that line is gain * hat(i - x). */
typedef struct {
    double origin, per_bin, per_line;
    float gain;
    int transposed;
} sheaf_rays;

SHEAF_SHARED sheaf_rays sheaf_view_rays(sheaf_view view)
{
    const int transposed = fabs(view.per_row) > fabs(view.per_column);
    const double along = transposed ? view.per_row : view.per_column;
    const double across = transposed ? view.per_column : view.per_row;
    const sheaf_rays rays = {-view.origin / along, 1 / along, -across / along, view.gain, transposed};
    return rays;
}

/* The lines, of `lines` with `length` voxels each, in which the rays of some bins can meet a voxel. */
SHEAF_SHARED sheaf_range sheaf_rays_lines(sheaf_rays rays, int first_bin, int bins, int lines, int length)
{
    const double start = rays.origin + first_bin * rays.per_bin, span = (bins - 1) * rays.per_bin;
    const double slope = fabs(rays.per_line) < 1e-12 ? 1e-12 : rays.per_line;
    const double enter = (-2 - start - fmax(span, 0.0)) / slope, leave = (length + 1 - start - fmin(span, 0.0)) / slope;
    const double first = fmin(fmax(ceil(fmin(enter, leave)), 0.0), (double)lines);
    const double end = fmin(fmax(floor(fmax(enter, leave)) + 1, first), (double)lines);
    const sheaf_range range = {(int64_t)first, (int64_t)(end - first)};
    return range;
}

SHEAF_SHARED float sheaf_hat(float distance, float inverse_width)
{
    const float height = 1 - fabsf(distance) * inverse_width;
#ifdef __CUDA_ARCH__
    return __saturatef(height); /* free: it folds into the multiply-add */
#else
    return height > 0 ? height : 0;
#endif
}

/* A position held as a whole cell and a float32 remainder, which keeps its precision far from the origin. */
typedef struct {
    int cell;
    float rest;
} sheaf_position;

SHEAF_SHARED sheaf_position sheaf_position_of(double position)
{
    const double cell = floor(position), far = 1 << 30;
    const sheaf_position split = {(int)(cell < -far ? -far : cell > far ? far : cell), (float)(position - cell)};
    return split;
}

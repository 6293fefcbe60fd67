/* A scan's geometry within a slice, in the conventions of docs/tomography.md, and the form in which kernels take it. */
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
    const double *angles;                      /* degrees */
    double source_distance, detector_distance; /* from the axis; both are 0 in a parallel beam */
} sheaf_geometry;

typedef enum {
    SHEAF_JOSEPH,        /* the matrix of `project` */
    SHEAF_INTERPOLATING, /* linear interpolation between bins, scaled so as to approximate it */
    SHEAF_FILTERED       /* the same, weighted for filtered back-projection */
} sheaf_footprint;

/* A linear function of a voxel's row and column. */
typedef struct {
    double origin, per_row, per_column;
} sheaf_linear;

/* One view of a projector's matrix. A voxel lands at the bin position landing / depth, where depth is its distance from
 * the source along the beam, over that of the axis. In a parallel beam the depth is 1. */
typedef struct {
    sheaf_linear landing, depth;
    float width; /* at a depth of 1, a voxel meets the rays within this many bins of where it lands */
    float voxel_y, voxel_x;
    float gain; /* of every entry; 0 for Joseph's, where each ray has its own */
} sheaf_view;

sheaf_view sheaf_geometry_view(const sheaf_geometry *geometry, sheaf_footprint footprint, int view);

/* The size of a bin where its ray passes the axis. */
double sheaf_geometry_spacing(const sheaf_geometry *geometry);

/* The least depth within `margin` voxels of the slice's own. */
double sheaf_view_nearest(const sheaf_geometry *geometry, const sheaf_view *view, double margin);

/* Every kernel counts on the source staying more than this many voxels from those of the slice. */
enum { SHEAF_SOURCE_CLEARANCE = 2 };

SHEAF_SHARED bool sheaf_geometry_diverges(const sheaf_geometry *geometry)
{
    return geometry->source_distance > 0;
}

SHEAF_SHARED double sheaf_linear_at(sheaf_linear function, double row, double column)
{
    return function.origin + row * function.per_row + column * function.per_column;
}

/* Zero along the ray of a bin. Also the landing, if bins are counted from that one. */
SHEAF_SHARED sheaf_linear sheaf_view_miss(const sheaf_view *view, double bin)
{
    const sheaf_linear miss = {view->landing.origin - bin * view->depth.origin,
                               view->landing.per_row - bin * view->depth.per_row,
                               view->landing.per_column - bin * view->depth.per_column};
    return miss;
}

/* What multiplies all the entries of a ray. For Joseph's that is its length from one line to the next. */
SHEAF_SHARED float sheaf_view_gain(const sheaf_view *view, int bin)
{
    if (view->gain > 0)
        return view->gain;
    const sheaf_linear miss = sheaf_view_miss(view, bin);
    const float down = fabsf((float)miss.per_row), across = fabsf((float)miss.per_column);
    return down > across ? hypotf(across / down * view->voxel_y, view->voxel_x)
                         : hypotf(view->voxel_y, down / across * view->voxel_x);
}

/* A ray of Joseph's method crosses lines, which are the slice's rows or, if `transposed`, its columns. It meets a line
 * at the voxel position x = origin + line * per_line, and its entry for voxel i there is its gain times hat(i - x). */
typedef struct {
    double origin, per_line;
    bool transposed;
} sheaf_ray;

/* A tie goes to the rows, whatever the rounding. */
SHEAF_SHARED bool sheaf_miss_is_transposed(sheaf_linear miss)
{
    return fabs(miss.per_row) > fabs(miss.per_column) * (1 + 1e-9);
}

SHEAF_SHARED sheaf_ray sheaf_view_ray(const sheaf_view *view, int bin)
{
    const sheaf_linear miss = sheaf_view_miss(view, bin);
    const bool transposed = sheaf_miss_is_transposed(miss);
    const double inverse = -1 / (transposed ? miss.per_row : miss.per_column);
    const sheaf_ray ray = {miss.origin * inverse, (transposed ? miss.per_column : miss.per_row) * inverse, transposed};
    return ray;
}

/* Those of some indices i at which origin + i * slope lies from `low` to `high`. */
SHEAF_SHARED sheaf_range sheaf_indices_within(sheaf_range indices, double origin, double slope, double low, double high)
{
    const double inverse = 1 / (fabs(slope) < 1e-12 ? 1e-12 : slope), limit = (double)(indices.first + indices.count);
    const double enter = (low - origin) * inverse, leave = (high - origin) * inverse;
    const double first = fmin(fmax(ceil(fmin(enter, leave)), (double)indices.first), limit);
    const double end = fmin(fmax(floor(fmax(enter, leave)) + 1, first), limit);
    const sheaf_range range = {(int64_t)first, (int64_t)(end - first)};
    return range;
}

/* The lines, of `lines` with `length` voxels each, in which a ray can meet a voxel. */
SHEAF_SHARED sheaf_range sheaf_ray_lines(sheaf_ray ray, int lines, int length)
{
    const sheaf_range all = {0, lines};
    return sheaf_indices_within(all, ray.origin, ray.per_line, -1, length);
}

SHEAF_SHARED float sheaf_hat(float distance, float inverse_width)
{
    const float height = 1 - fabsf(distance) * inverse_width;
#ifdef __CUDA_ARCH__
    return __saturatef(height); /* free: it folds into the multiply-add. It also turns NaN into 0. */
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
    const double cell = floor(position), far = 1 << 29;
    const sheaf_position split = {(int)(cell < -far ? -far : cell > far ? far : cell), (float)(position - cell)};
    return split;
}

#include "kernels/tomo/geometry.h"

/* Exact at multiples of 90 degrees, where views must be plain row and column sums. */
static void direction(double degrees, double *cosine, double *sine)
{
    int quadrant = 0;
    const double rest = remquo(degrees, 90, &quadrant) * SHEAF_RADIANS_PER_DEGREE;
    const double turning[4] = {cos(rest), -sin(rest), -cos(rest), sin(rest)};
    *cosine = turning[quadrant & 3];
    *sine = turning[(quadrant + 3) & 3];
}

sheaf_view sheaf_geometry_view(const sheaf_geometry *geometry, sheaf_footprint footprint, int view)
{
    double cosine = 0, sine = 0;
    direction(geometry->angles[view], &cosine, &sine);
    const double per_column = geometry->voxel_x * cosine / geometry->bin_size;
    const double per_row = (geometry->y_up ? 1 : -1) * geometry->voxel_y * sine / geometry->bin_size;
    const double middle =
        geometry->center + (geometry->offset_x * cosine + geometry->offset_y * sine) / geometry->bin_size;
    const double width = footprint == SHEAF_JOSEPH ? fmax(fabs(per_column), fabs(per_row)) : 1;
    return (sheaf_view){
        .origin = middle - per_row * (geometry->rows - 1) / 2 - per_column * (geometry->columns - 1) / 2,
        .per_row = per_row,
        .per_column = per_column,
        .width = (float)width,
        .gain = (float)(geometry->voxel_x * geometry->voxel_y / (width * geometry->bin_size)),
    };
}

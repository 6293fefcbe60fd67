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

double sheaf_geometry_spacing(const sheaf_geometry *geometry)
{
    return sheaf_geometry_diverges(geometry) ? geometry->bin_size * geometry->source_distance /
                                                   (geometry->source_distance + geometry->detector_distance)
                                             : geometry->bin_size;
}

/* The function constant + x * per_x + y * per_y of a voxel's position. */
static sheaf_linear over_voxels(const sheaf_geometry *geometry, double constant, double per_x, double per_y)
{
    const double per_row = (geometry->y_up ? 1 : -1) * geometry->voxel_y * per_y,
                 per_column = geometry->voxel_x * per_x;
    const double middle = constant + geometry->offset_x * per_x + geometry->offset_y * per_y;
    return (sheaf_linear){middle - per_row * (geometry->rows - 1) / 2 - per_column * (geometry->columns - 1) / 2,
                          per_row, per_column};
}

sheaf_view sheaf_geometry_view(const sheaf_geometry *geometry, sheaf_footprint footprint, int number)
{
    const double spacing = sheaf_geometry_spacing(geometry);
    const double spread = sheaf_geometry_diverges(geometry) ? 1 / geometry->source_distance : 0;
    double cosine = 0, sine = 0;
    direction(geometry->angles[number], &cosine, &sine);
    sheaf_view view = {.landing = over_voxels(geometry, 0, cosine / spacing, sine / spacing),
                       .depth = over_voxels(geometry, 1, -sine * spread, cosine * spread),
                       .voxel_y = (float)geometry->voxel_y,
                       .voxel_x = (float)geometry->voxel_x};
    view.landing = sheaf_view_miss(&view, -geometry->center);
    if (footprint != SHEAF_JOSEPH) {
        view.width = 1;
        view.gain = footprint == SHEAF_FILTERED ? 1 : (float)(geometry->voxel_x * geometry->voxel_y / spacing);
        return view;
    }
    for (int end = 0; end < 2; end++) {
        const sheaf_linear miss = sheaf_view_miss(&view, end * (geometry->bins - 1));
        view.width = fmaxf(view.width, (float)fmax(fabs(miss.per_row), fabs(miss.per_column)));
    }
    return view;
}

double sheaf_view_nearest(const sheaf_geometry *geometry, const sheaf_view *view, double margin)
{
    return sheaf_linear_at(view->depth, view->depth.per_row > 0 ? -margin : geometry->rows - 1 + margin,
                           view->depth.per_column > 0 ? -margin : geometry->columns - 1 + margin);
}

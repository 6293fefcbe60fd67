#include "kernels/tomo/redundancy.h"

#include <stdlib.h>

/* The degrees that a full turn may lack. */
static const double LARGEST_LACK = 20;

/* From the central ray, in radians. A ray at (t, g) comes back as the one at (t + pi + 2g, -g). */
static double fan_angle(const sheaf_geometry *geometry, int bin)
{
    return sheaf_geometry_diverges(geometry)
               ? -atan((bin - geometry->center) * sheaf_geometry_spacing(geometry) / geometry->source_distance)
               : 0;
}

sheaf_status sheaf_coverage_of(const sheaf_geometry *geometry, sheaf_coverage *coverage)
{
    sheaf_status status = SHEAF_OK;
    double *parts = NULL;
    sheaf_wedges wedges;
    SHEAF_TRY(SHEAF_NEW(&parts, geometry->views));
    SHEAF_TRY(sheaf_angles_arc(geometry->angles, geometry->views, &coverage->arc));
    SHEAF_TRY(sheaf_angles_parts(geometry->angles, geometry->views, 360, parts, &wedges));
    coverage->full_turn = wedges.missing <= LARGEST_LACK && coverage->arc.extent > 270;
    coverage->needed =
        180 + 2 * fmax(fan_angle(geometry, 0), -fan_angle(geometry, geometry->bins - 1)) / SHEAF_RADIANS_PER_DEGREE;
    coverage->missing = fmax(wedges.missing - (360 - coverage->arc.extent), 0);
    if (!sheaf_geometry_diverges(geometry)) {
        SHEAF_TRY(sheaf_angles_parts(geometry->angles, geometry->views, 180, parts, &wedges));
        coverage->missing = wedges.missing;
    } else if (!coverage->full_turn && coverage->missing > 0.01 && wedges.longest.extent >= coverage->needed) {
        coverage->arc = wedges.longest;
        coverage->missing = 0;
    }
done:
    free(parts);
    return status;
}

/* From 0 to 1 as x goes from 0 to 2, so that values at x and 2 - x sum to 1. */
static double rise(double x)
{
    return pow(sin(M_PI_4 * fmin(fmax(x, 0), 2)), 2);
}

/* Parker's weight at `turned` radians into an arc of pi + 2 * spare. Any arc beyond the fan's own goes to make it
 * gentler. */
static double short_scan_weight(double turned, double fan, double spare)
{
    return turned < 2 * (spare - fan) ? rise(turned / (spare - fan))
           : turned > M_PI - 2 * fan  ? rise((M_PI + 2 * spare - turned) / (spare + fan))
                                      : 1;
}

/* Blends the two sightings of the lines near the axis, and doubles the rest. */
static double offset_axis_weight(const sheaf_geometry *geometry, int bin)
{
    const double left = geometry->center, right = geometry->bins - 1 - left;
    return 2 * rise(1 + (left < right ? 1 : -1) * (bin - geometry->center) / fmax(fmin(left, right), 0.5));
}

sheaf_status sheaf_redundancy_weights(const sheaf_geometry *geometry, bool offset_axis, int threads, double *views,
                                      float **rays)
{
    sheaf_coverage coverage;
    sheaf_wedges wedges;
    double total = 0;
    SHEAF_CHECK(sheaf_coverage_of(geometry, &coverage));
    const bool fan = sheaf_geometry_diverges(geometry);
    SHEAF_CHECK(sheaf_angles_parts(geometry->angles, geometry->views, fan || offset_axis ? 360 : 180, views, &wedges));
    const bool short_scan = fan && !offset_axis && (!coverage.full_turn || wedges.missing > 0);
    for (int view = 0; view < geometry->views; view++)
        total += views[view];
    const double arc = coverage.arc.extent * SHEAF_RADIANS_PER_DEGREE;
    for (int view = 0; view < geometry->views && !short_scan; view++)
        views[view] *= M_PI / total;
    *rays = NULL;
    if (!short_scan && !offset_axis)
        return SHEAF_OK;
    SHEAF_CHECK(SHEAF_NEW(rays, (int64_t)geometry->views * geometry->bins));
#pragma omp parallel for num_threads(threads)
    for (int64_t view = 0; view < geometry->views; view++) {
        const double degrees = geometry->angles[view] - coverage.arc.start + coverage.arc.step / 2;
        const double turned = (degrees - 360 * floor(degrees / 360)) * SHEAF_RADIANS_PER_DEGREE;
        for (int bin = 0; bin < geometry->bins; bin++)
            (*rays)[view * geometry->bins + bin] =
                (float)(short_scan ? short_scan_weight(turned, fan_angle(geometry, bin), (arc - M_PI) / 2)
                                   : offset_axis_weight(geometry, bin));
    }
    return SHEAF_OK;
}

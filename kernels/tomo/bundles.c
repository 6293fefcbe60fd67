#include "kernels/tomo/bundles.h"

#include "kernels/tomo/angles.h"

#include <stdlib.h>

/* Views join a bundle until its window would be about this many voxels. */
static const double WANTED_WINDOW = 160;

/* With fewer views to a bundle than this, on average, the float32 kernel is faster. */
static const int LEAST_VIEWS[] = {[SHEAF_HALF] = 4, [SHEAF_SPLIT] = 6, [SHEAF_FULL] = 9};

/* The degrees that a bundle's views may span. A ray turns with its view, and so moves most at the farthest corner. */
static double widest_turn(const sheaf_geometry *geometry)
{
    const double radius = hypot(fabs(geometry->offset_y) + geometry->rows * geometry->voxel_y / 2,
                                fabs(geometry->offset_x) + geometry->columns * geometry->voxel_x / 2);
    const double far_depth = sheaf_geometry_diverges(geometry) ? 1 + radius / geometry->source_distance : 1;
    const double room = WANTED_WINDOW / hypot(1 / geometry->voxel_y, 1 / geometry->voxel_x) -
                        SHEAF_BUNDLE_BINS * sheaf_geometry_spacing(geometry) * far_depth;
    return fmin(room / radius / SHEAF_RADIANS_PER_DEGREE, 30);
}

/* The outermost of a view's rays in a bundle. Returns how many it wrote, or -1 if the rays turn so far that they do not
 * all lie between two. */
static int find_edges(const sheaf_view *view, int first, int last, bool transposed, sheaf_ray edges[2])
{
    const sheaf_linear a = sheaf_view_miss(view, first), b = sheaf_view_miss(view, last);
    const bool first_transposed = sheaf_miss_is_transposed(a);
    if (first_transposed == sheaf_miss_is_transposed(b)) {
        if ((first_transposed ? a.per_row * b.per_row : a.per_column * b.per_column) < 0)
            return -1;
        if (first_transposed != transposed)
            return 0;
    }
    while (sheaf_miss_is_transposed(sheaf_view_miss(view, first)) != transposed)
        first++;
    while (sheaf_miss_is_transposed(sheaf_view_miss(view, last)) != transposed)
        last--;
    edges[0] = sheaf_view_ray(view, first);
    edges[1] = sheaf_view_ray(view, last);
    return 2;
}

/* Completes a bundle that has its views and bins. Returns its window: 0 if it has no rays, or infinite. */
static double trace_bundle(const sheaf_geometry *geometry, const sheaf_view *views, bool transposed,
                           sheaf_bundle *bundle)
{
    const int last_bin = (int)sheaf_min(bundle->first_bin + SHEAF_BUNDLE_BINS, geometry->bins) - 1;
    const int length = transposed ? geometry->rows : geometry->columns;
    const sheaf_range all = {0, transposed ? geometry->columns : geometry->rows};
    sheaf_ray edges[2 * SHEAF_BUNDLE_VIEWS];
    int count = 0;
    for (int slot = 0; slot < SHEAF_BUNDLE_VIEWS && bundle->views[slot] >= 0; slot++) {
        const int found =
            find_edges(&views[bundle->views[slot]], bundle->first_bin, last_bin, transposed, edges + count);
        if (found < 0)
            return INFINITY;
        count += found;
    }
    if (count == 0)
        return 0;
    sheaf_range past_start = {0}, before_end = {0};
    for (const sheaf_ray *edge = edges; edge < edges + count; edge++) {
        past_start =
            sheaf_range_hull(past_start, sheaf_indices_within(all, edge->origin, edge->per_line, -1, INFINITY));
        before_end =
            sheaf_range_hull(before_end, sheaf_indices_within(all, edge->origin, edge->per_line, -INFINITY, length));
    }
    const sheaf_range lines = sheaf_range_overlap(past_start, before_end);
    bundle->guide = edges[count / 2];
    bundle->first_line = (int)lines.first;
    bundle->lines = (int)lines.count;
    double window = 1;
    for (int end = 0; end < 2 && lines.count > 0; end++) { /* the width is convex, so largest at an end */
        const int line = bundle->first_line + end * (bundle->lines - 1);
        double lowest = INFINITY, highest = -INFINITY;
        for (const sheaf_ray *edge = edges; edge < edges + count; edge++) {
            lowest = fmin(lowest, edge->origin + line * edge->per_line);
            highest = fmax(highest, edge->origin + line * edge->per_line);
        }
        window = fmax(window, fmin(highest - lowest, length));
    }
    return window;
}

/* Takes views from the front of `sorted`, and returns how many. */
static int take_views(const sheaf_spoke *sorted, int left, double turn, sheaf_bundle *bundle)
{
    int taken = 1;
    while (taken < sheaf_min(left, SHEAF_BUNDLE_VIEWS) && sorted[taken].angle - sorted[0].angle <= turn)
        taken++;
    for (int slot = 0; slot < SHEAF_BUNDLE_VIEWS; slot++)
        bundle->views[slot] = slot < taken ? sorted[slot].view : -1;
    return taken;
}

sheaf_status sheaf_bundle_rays(const sheaf_projection *projection, const sheaf_view *views, sheaf_bundles *result)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_geometry *geometry = &projection->geometry;
    const double turn = widest_turn(geometry);
    sheaf_spoke *sorted = NULL;
    sheaf_bundle next = {0};
    int64_t groups = 0;
    int count = 0;
    double window = 0;
    *result = (sheaf_bundles){0};
    SHEAF_TRY(sheaf_angles_sort(geometry->angles, geometry->views, 360, &sorted));
    for (int placed = 0; placed < geometry->views; groups++)
        placed += take_views(sorted + placed, geometry->views - placed, turn, &next);
    if (turn < 0 || geometry->views < LEAST_VIEWS[projection->precision] * groups)
        goto done;
    SHEAF_TRY(SHEAF_NEW(&result->bundles, 2 * groups * sheaf_ceil_div(geometry->bins, SHEAF_BUNDLE_BINS)));
    for (int placed = 0; placed < geometry->views;) {
        placed += take_views(sorted + placed, geometry->views - placed, turn, &next);
        for (int transposed = 0; transposed < 2; transposed++)
            for (next.first_bin = 0; next.first_bin < geometry->bins; next.first_bin += SHEAF_BUNDLE_BINS) {
                const double own = trace_bundle(geometry, views, transposed, &next);
                window = fmax(window, own);
                if (own > 0)
                    result->bundles[count++] = next;
            }
    }
    if (isfinite(window))
        *result = (sheaf_bundles){result->bundles, count, (int)ceil(window)};
done:
    free(sorted);
    return status;
}

#include "kernels/tomo/bundles.h"

#include <stdlib.h>

/* Interpolation takes two voxels; the rest is for rounding in float32. */
static const double FOOTPRINT = 2 + 1.0 / 64;

/* Views can share a bundle only if they cross the same lines and count their bins the same way. */
static int family(const sheaf_rays *rays)
{
    return 2 * rays->transposed + (rays->per_bin < 0);
}

static int by_direction(const void *left, const void *right)
{
    const sheaf_bundle_slot *a = left, *b = right;
    if (family(&a->rays) != family(&b->rays))
        return family(&a->rays) - family(&b->rays);
    if (a->rays.per_line != b->rays.per_line)
        return a->rays.per_line < b->rays.per_line ? -1 : 1;
    return a->view - b->view;
}

/* How far along a line the ray of a bin in `other` can be from that bin's ray in `rays`, where the latter is in the
 * image. The distance is linear in the line and the position, so it is largest at a corner. */
static double drift(const sheaf_geometry *geometry, const sheaf_rays *rays, const sheaf_rays *other)
{
    const int lines = rays->transposed ? geometry->columns : geometry->rows;
    const int length = rays->transposed ? geometry->rows : geometry->columns;
    double largest = 0;
    for (int corner = 0; corner < 4; corner++) {
        const double line = corner & 1 ? lines - 1 : 0, position = corner & 2 ? length : -1;
        const double bin = (position - rays->origin - line * rays->per_line) / rays->per_bin;
        largest = fmax(largest, fabs(other->origin + bin * other->per_bin + line * other->per_line - position));
    }
    return largest;
}

/* The voxels of a line that `bins` neighbouring bins of two views can span. */
static double span(const sheaf_geometry *geometry, const sheaf_rays *a, const sheaf_rays *b, int bins)
{
    if (family(a) != family(b))
        return INFINITY;
    return (bins - 1) * fmax(fabs(a->per_bin), fabs(b->per_bin)) + fmax(drift(geometry, a, b), drift(geometry, b, a)) +
           FOOTPRINT;
}

static sheaf_bundle_slot empty_after(const sheaf_bundle_slot *slot)
{
    return (sheaf_bundle_slot){slot->rays, -1};
}

/* Fills a bundle from the front of `sorted`, and returns how many views that took. */
static int fill_bundle(const sheaf_geometry *geometry, const sheaf_bundle_slot *sorted, int left,
                       sheaf_bundle_slot *bundle, int *window)
{
    int taken = 0, slot = 0;
    while (taken < left && slot < SHEAF_BUNDLE_VIEWS) {
        const sheaf_rays *next = &sorted[taken].rays;
        if (slot % 2 && span(geometry, &bundle[slot - 1].rays, next, SHEAF_PAIR_BINS) > SHEAF_PAIR_WINDOW) {
            bundle[slot] = empty_after(&bundle[slot - 1]);
            slot++;
            continue;
        }
        double widest = 0;
        for (int member = 0; member <= taken; member++)
            widest = fmax(widest, span(geometry, &sorted[member].rays, next, SHEAF_BUNDLE_BINS));
        if (widest > SHEAF_BUNDLE_WINDOW)
            break;
        *window = (int)sheaf_max(*window, (int64_t)ceil(widest));
        bundle[slot++] = sorted[taken++];
    }
    for (; slot < SHEAF_BUNDLE_VIEWS; slot++)
        bundle[slot] = empty_after(&bundle[slot - 1]);
    return taken;
}

sheaf_status sheaf_bundle_views(const sheaf_geometry *geometry, const sheaf_view *views, sheaf_bundles *bundles)
{
    sheaf_status status = SHEAF_OK;
    sheaf_bundle_slot *sorted = NULL;
    *bundles = (sheaf_bundles){.window = SHEAF_PAIR_WINDOW};
    SHEAF_TRY(SHEAF_NEW(&sorted, geometry->views));
    for (int view = 0; view < geometry->views; view++) {
        sorted[view] = (sheaf_bundle_slot){sheaf_view_rays(views[view]), view};
        if (span(geometry, &sorted[view].rays, &sorted[view].rays, SHEAF_PAIR_BINS) > SHEAF_PAIR_WINDOW)
            goto done;
    }
    qsort(sorted, (size_t)geometry->views, sizeof *sorted, by_direction);
    SHEAF_TRY(SHEAF_NEW(&bundles->slots, geometry->views * SHEAF_BUNDLE_VIEWS));
    for (int placed = 0; placed < geometry->views; bundles->count++)
        placed += fill_bundle(geometry, sorted + placed, geometry->views - placed,
                              bundles->slots + (int64_t)bundles->count * SHEAF_BUNDLE_VIEWS, &bundles->window);
done:
    free(sorted);
    return status;
}

/* Sorts the rays of a forward projection into bundles that stay close together across the whole slice, so that a block
 * of the tensor-core kernel can serve a bundle from one window of each line. */
#pragma once

#include "kernels/tomo/projector.h"

enum { SHEAF_BUNDLE_VIEWS = 16, SHEAF_BUNDLE_BINS = 32 };

/* Those rays of some neighbouring bins and views that cross the same kind of line as `guide`. */
typedef struct {
    sheaf_ray guide;               /* one of them */
    int views[SHEAF_BUNDLE_VIEWS]; /* in order of angle, and then -1 */
    int first_bin;
    int first_line, lines; /* in which any meets a voxel */
} sheaf_bundle;

typedef struct {
    sheaf_bundle *bundles; /* for the caller to free */
    int count;             /* 0 if the rays are too far apart for bundles to pay */
    int window;            /* the most voxels of a line that lie between the rays of a bundle */
} sheaf_bundles;

sheaf_status sheaf_bundle_rays(const sheaf_projection *projection, const sheaf_view *views, sheaf_bundles *bundles);

/* Sorts the views of a forward projection into bundles whose rays stay close together across the whole image, so
 * that a block of the tensor-core kernel can serve them all from one window of each line. */
#pragma once

#include "kernels/tomo/projector.h"

enum {
    SHEAF_BUNDLE_VIEWS = 16,
    SHEAF_BUNDLE_BINS = 32,    /* a block takes this many bins of each view */
    SHEAF_BUNDLE_WINDOW = 112, /* the most voxels of a line that they may meet */
    SHEAF_PAIR_BINS = 8,       /* a tile takes this many bins of slots 2i and 2i + 1 */
    SHEAF_PAIR_WINDOW = 16,    /* the most voxels of a line that they may meet */
};

typedef struct {
    sheaf_rays rays; /* an empty slot repeats the one before it */
    int view;        /* -1 if empty */
} sheaf_bundle_slot;

typedef struct {
    sheaf_bundle_slot *slots; /* [count][SHEAF_BUNDLE_VIEWS], for the caller to free */
    int count;                /* 0 if some view's own rays are too far apart */
    int window;               /* the most voxels of a line that a block does meet */
} sheaf_bundles;

sheaf_status sheaf_bundle_views(const sheaf_geometry *geometry, const sheaf_view *views, sheaf_bundles *bundles);

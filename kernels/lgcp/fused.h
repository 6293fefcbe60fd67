/* A card's own way through a step on a volume. Its transforms do the work on the modes and on the cells while they hold
 * them, and skip the rows and planes beyond the mask. The spectra hold only the transforms within the mask's planes.
 * Other tori, planes and the CPU take the steps of spectral_steps.h and likelihood_steps.h, which leave the same
 * results. */
#pragma once

#include "kernels/lgcp/state.h"

/* A block transforms so many neighbouring lines along z. */
enum { SHEAF_LGCP_TILE = 32 };

/* One block can weigh the studies if all that it works on fits in so much shared memory. */
enum { SHEAF_LGCP_STUDY_ROOM = 48 << 10 };

static inline int64_t sheaf_study_bytes(const sheaf_lgcp *work)
{
    const int64_t of_studies = (int64_t)work->studies * (work->columns + 5) + work->publications + 2,
                  of_groups = 2 * ((int64_t)work->groups + work->links) + 1;
    return (of_studies + of_groups) * (int64_t)sizeof(double) + work->columns * (int64_t)sizeof(sheaf_scalar);
}

typedef struct {
    /* Fills in the volume but for its arrays. False unless each side is a product of two radices, and a plane fits
     * in the card's shared memory. */
    bool (*plan)(const sheaf_device *device, const int torus[3], const int box[3], sheaf_lgcp_volume *volume);

    sheaf_status (*find_fields)(sheaf_device *device, const sheaf_lgcp *work);    /* from q to g */
    sheaf_status (*integrate)(sheaf_device *device, const sheaf_lgcp *work);      /* to the exponents and S */
    sheaf_status (*weigh_studies)(sheaf_device *device, const sheaf_lgcp *work);  /* to W, in one block */
    sheaf_status (*find_residuals)(sheaf_device *device, const sheaf_lgcp *work); /* and does not lay them */
    /* Within the planes. It also makes the fields' cell terms. */
    sheaf_status (*transform_residuals)(sheaf_device *device, const sheaf_lgcp *work);
    sheaf_status (*move)(sheaf_device *device, const sheaf_lgcp *work); /* the fields, and then the scalars */
} sheaf_lgcp_fused_ops;

extern const sheaf_lgcp_fused_ops sheaf_lgcp_fused;

/* Where a cell lies among the floats of a block's plane. Two real rows make one complex row, and each run of the inner
 * radix is padded to an odd length, for the banks' sake. */
static inline int sheaf_volume_place(const sheaf_lgcp_volume *volume, int x, int y)
{
    const int inner = volume->axes[0].inner;
    return 2 * (y % volume->pairs * volume->pair_pitch + x / inner * (inner | 1) + x % inner) + y / volume->pairs;
}

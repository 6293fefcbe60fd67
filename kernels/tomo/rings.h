/* Removes the stripes of sinograms, which would become rings (Vo et al. 2018, doi:10.1364/OE.26.028396, or
 * kernels/destripe). A sinogram's
 * result depends on no other. */
#pragma once

#include "kernels/tomo/slab.h"

typedef enum { SHEAF_KEEP_RINGS, SHEAF_SORT_RINGS, SHEAF_ALL_RINGS, SHEAF_VSNR_RINGS } sheaf_ring_method;

enum { SHEAF_WIDEST_RING = 201 };

typedef struct {
    sheaf_ring_method method;
    int width, large_width; /* of the medians; odd */
    double contrast;        /* how far a dead or a large stripe stands out */
    double strength;        /* of VSNR, where 1 is usual */
} sheaf_ring_settings;

typedef struct sheaf_rings sheaf_rings;

int64_t sheaf_rings_bytes(const sheaf_device *device, const sheaf_ring_settings *settings, sheaf_slab largest);
sheaf_status sheaf_rings_create(sheaf_device *device, const sheaf_ring_settings *settings, sheaf_slab largest,
                                sheaf_rings **rings);
void sheaf_rings_destroy(sheaf_rings *rings);

/* In place, on line integrals. */
sheaf_status sheaf_rings_apply(sheaf_rings *rings, float *values, sheaf_slab slab);

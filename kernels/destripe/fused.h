/* An iteration with whole transforms, in two visits to a card's memory. Between them the stripes and the divergence are
 * transformed along the rows only.
 *
 *     rows:     transform the stripes back, make the pass of pass.h, and transform the divergence
 *     columns:  transform the divergence, take the step of spectra.h, and transform the stripes back
 *
 * Frequencies stay in the order that suits the transforms, and the spectra are transposed. */
#pragma once

#include "kernels/destripe/spectra.h"

/* Those lie in squares of this many rows and frequencies, each a line of the cache, so that they can be read both ways.
 * An image's squares have room for one more row than it has. */
enum { SHEAF_FUSED_SQUARE = 4 };

/* Where a row's transform leaves a frequency, and its negative. */
typedef struct __attribute__((aligned(4))) {
    uint16_t own, mirror;
} sheaf_frequency_places;

typedef struct {
    int rows, columns; /* of the grid */
    int strip_rows, tiles;
    const sheaf_frequency_places *places;
} sheaf_fused_plan;

typedef struct {
    /* False if the grid's lengths do not suit the transforms, or the card's shared memory. */
    bool (*plan)(const sheaf_device *device, const sheaf_stripe_grid *grid, int batch, sheaf_fused_plan *plan);
    /* Makes the places, and gives the frequency of each line of the spectra and of each column. The lines start with 0
     * and end with the highest. */
    sheaf_status (*arrange)(sheaf_fused_plan *plan, sheaf_pool *pool, int *along_x, int *along_y);

    sheaf_status (*pass)(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass);
    /* Puts the stripes in the place of each image that is done. */
    sheaf_status (*settle)(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass);
    /* From the divergence, `filter` makes the next stripes. `analyse` makes the spectra's values, for the gap. */
    sheaf_status (*filter)(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass,
                           const sheaf_stripe_spectra *spectra);
    sheaf_status (*analyse)(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass,
                            const sheaf_stripe_spectra *spectra);
} sheaf_fused_ops;

extern const sheaf_fused_ops sheaf_fused_cuda;

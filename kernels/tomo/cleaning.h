/* From frames as a file holds them to line integrals: correction, zingers, Paganin's filter, binning and the log. */
#pragma once

#include "kernels/tomo/frames.h"

/* Pairs are of a pixel's height and its width. */
typedef struct {
    double zinger_threshold; /* 0 to keep them */
    int zinger_width;
    double decay[2]; /* of Paganin's filter, in pixels; 0 for none */
    int bin[2];
} sheaf_cleaning;

typedef struct sheaf_cleaner sheaf_cleaner;

/* How many rows beyond a pixel its result depends on. */
int sheaf_cleaning_margin(const sheaf_cleaning *cleaning);

/* `largest` is a sinogram slab. Paganin's filter takes no other size of frame. */
int64_t sheaf_cleaner_bytes(const sheaf_device *device, const sheaf_cleaning *cleaning, sheaf_slab largest);
sheaf_status sheaf_cleaner_create(sheaf_device *device, const sheaf_cleaning *cleaning, sheaf_slab largest,
                                  sheaf_cleaner **cleaner);
void sheaf_cleaner_destroy(sheaf_cleaner *cleaner);

/* Makes a dense slab of `rows`, which come from the slices of the frames that follow a margin. */
sheaf_status sheaf_cleaner_apply(sheaf_cleaner *cleaner, const sheaf_frames *frames, int margin, int rows,
                                 float *output, sheaf_tallies tallies);

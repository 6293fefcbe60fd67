/* Long stripes that run down the image hold only the lowest frequencies along y, so within a strip of rows they are a
 * polynomial of low degree. A pass then reads and writes a few coefficients for each strip and column, and a small
 * matrix takes those to and from the cosines and sines of the band. */
#pragma once

#include "kernels/destripe/model.h"

typedef struct {
    int frequencies; /* 0 if the band is too wide to pay */
    int strip_rows, strips;
    float *basis;     /* [strip_rows + 1][term], orthonormal */
    float *synthesis; /* [strip][term][frequency][cosine, sine] */
    float *analysis;  /* its transpose */
} sheaf_band;

sheaf_status sheaf_band_find(const sheaf_stripe_grid *grid, float *const powers[SHEAF_POWERS], sheaf_band *band);
void sheaf_band_release(sheaf_band *band);

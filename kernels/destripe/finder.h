/* Finds the direction, length and strength of stripes in a few images, on the host. Straight stripes are a ridge in the
 * spectrum of the clipped gradient's divergence, which for a scene is nearly flat. */
#pragma once

#include "kernels/destripe/model.h"
#include "kernels/device/device.h"

enum { SHEAF_FINDER_LEAST_SIDE = 32, SHEAF_MOST_RIDGES = 3 };

/* A ridge that scores less is taken for part of the scene. */
#define SHEAF_LEAST_STRIPE_SCORE 5.0

typedef struct {
    double angle;    /* of a Gabor filter that is thin in x; from -90 to 90 */
    double score;    /* its height over the spectrum's median; 0 if there is no such ridge */
    double length;   /* the stripes' sigma, in pixels */
    double contrast; /* like the score, but at the low frequencies where stripes and scene compete */
    double skirt;    /* the sigma of shorter stripes among those, if they are patchy or wavy; or 0 */
} sheaf_ridge;

typedef struct sheaf_stripe_finder sheaf_stripe_finder;

int64_t sheaf_stripe_finder_bytes(int rows, int columns);
sheaf_status sheaf_stripe_finder_create(sheaf_device *host, int rows, int columns, sheaf_stripe_finder **finder);
void sheaf_stripe_finder_destroy(sheaf_stripe_finder *finder);

/* NaN is a missing pixel. `*roughness` is the median length of the gradients that are not 0, or 0 if all are. */
sheaf_status sheaf_stripe_finder_add(sheaf_stripe_finder *finder, const float *image, double *roughness);

/* Highest first. */
void sheaf_stripe_finder_conclude(sheaf_stripe_finder *finder, sheaf_ridge ridges[SHEAF_MOST_RIDGES]);

/* A Gabor filter; there is none if the level is 0. */
typedef struct {
    double level, width, length, angle;
} sheaf_stripe_choice;

/* For the ridge and for its skirt, in images whose roughness is this part of what levels are relative to. */
void sheaf_stripe_choose(sheaf_ridge ridge, double roughness, sheaf_stripe_choice choices[2]);

/* Removes the stripes of stored images or volumes: the solver, with the scaling that goes before and after it. */
#pragma once

#include "kernels/destripe/image_steps.h"
#include "kernels/destripe/solver.h"

/* What a fixed penalty is relative to. With the range, the result is also stretched to fill it. */
typedef enum { SHEAF_UNSCALED, SHEAF_BY_MAXIMUM, SHEAF_BY_RANGE } sheaf_image_scaling;

typedef struct {
    sheaf_stripe_model model;
    sheaf_stripe_rule rule;
    sheaf_stripe_reading reading; /* whose dead pixels are on the host */
    sheaf_image_scaling scaling;
    bool by_roughness; /* levels are relative to the mean length of an image's gradient, and not to its rms */
    double penalty;    /* infinite for the inverse of each image's roughness */
    int batch;         /* on a card, whose bits may depend on it */
} sheaf_destripe_settings;

/* What users get unless they say otherwise; it lacks the shape and the filters. */
extern const sheaf_destripe_settings sheaf_destripe_defaults;

typedef struct {
    int64_t start;
    double reference; /* that levels are relative to; 0 for the image's own */
    bool kept;        /* as it is */
    bool missing;     /* its result is then NaN, or 0 */
    int64_t refused;  /* this and the rest are results. With refused pixels it is missing too. */
    int iterations;
    double gap, energy;
} sheaf_striped_image;

typedef struct sheaf_destriper sheaf_destriper;

/* The images of a batch that keeps a card busy. */
int sheaf_destriper_batch(const int shape[3]);

/* At most, on the device. */
int64_t sheaf_destriper_bytes(const sheaf_device *device, const sheaf_destripe_settings *settings);

sheaf_status sheaf_destriper_create(sheaf_device *device, const sheaf_destripe_settings *settings,
                                    sheaf_destriper **destriper);
void sheaf_destriper_destroy(sheaf_destriper *destriper);

/* The arrays are on the device, and `images` on the host. */
sheaf_status sheaf_destripe(sheaf_destriper *destriper, const sheaf_stripe_arrays *arrays, sheaf_striped_image *images,
                            int64_t count);

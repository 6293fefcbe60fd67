/* The filter of filtered back-projection. */
#pragma once

#include "kernels/device/device.h"

typedef enum { SHEAF_RAMP, SHEAF_SHEPP_LOGAN, SHEAF_COSINE, SHEAF_HAMMING, SHEAF_HANN } sheaf_window;

typedef struct {
    int views, bins;
    sheaf_window window;
    bool zero_padding;
    const float *weights; /* host, [view]: each filtered view is multiplied by its own */
} sheaf_ramp_settings;

typedef struct sheaf_ramp sheaf_ramp;

/* At most what creating it allocates on the device. */
int64_t sheaf_ramp_bytes(const sheaf_ramp_settings *settings);

sheaf_status sheaf_ramp_create(sheaf_device *device, const sheaf_ramp_settings *settings, sheaf_ramp **ramp);
void sheaf_ramp_destroy(sheaf_ramp *ramp);

/* Filters [view][slice][bin] in place, for a bin size of 1. */
sheaf_status sheaf_ramp_apply(sheaf_ramp *ramp, float *sinograms, int slices);

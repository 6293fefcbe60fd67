/* The weights and the filter of filtered back-projection, in a parallel beam, a fan or a circular cone. */
#pragma once

#include "kernels/tomo/cone.h"

typedef enum { SHEAF_RAMP, SHEAF_SHEPP_LOGAN, SHEAF_COSINE, SHEAF_HAMMING, SHEAF_HANN } sheaf_window;

typedef struct {
    const sheaf_geometry *geometry;
    const sheaf_heights *heights; /* NULL but for a cone */
    sheaf_window window;
    bool zero_padding;
    bool offset_axis; /* a full turn, in which the detector sees little more than half of the sample at a time */
} sheaf_ramp_settings;

typedef struct sheaf_ramp sheaf_ramp;

/* The geometry of what it puts out. With an offset axis the detector is widened to reach as far on both sides. */
sheaf_geometry sheaf_ramp_output(const sheaf_ramp_settings *settings);

/* At most what creating it allocates on the device. */
int64_t sheaf_ramp_bytes(const sheaf_ramp_settings *settings);

sheaf_status sheaf_ramp_create(sheaf_device *device, const sheaf_ramp_settings *settings, sheaf_ramp **ramp);
void sheaf_ramp_destroy(sheaf_ramp *ramp);

/* Filters some views and rows, [view][row][bin], for a SHEAF_FILTERED projector. The first view is even. `output` may
 * be `input` unless the axis is offset. */
sheaf_status sheaf_ramp_apply(sheaf_ramp *ramp, const float *input, float *output, sheaf_range views, sheaf_range rows);

/* Tomography's element-wise operations, on device memory. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/tomo/frames.h"
#include "kernels/tomo/ramp_rows.h"

typedef struct {
    double photons, attenuation, read_noise;
    uint64_t seed;
    int64_t first;    /* the index in the whole scan of a slab's first value, */
    sheaf_slab whole; /* and the strides there */
} sheaf_noise;

typedef struct {
    sheaf_status (*calibrate)(sheaf_device *device, const sheaf_calibration *calibration, sheaf_response *responses);
    /* These three keep the slab's layout, and add to `tallies`. */
    sheaf_status (*correct)(sheaf_device *device, const sheaf_frames *frames, float *corrected, sheaf_tallies tallies);
    sheaf_status (*add_noise)(sheaf_device *device, const sheaf_noise *noise, float *values, sheaf_slab slab,
                              sheaf_tallies tallies);
    sheaf_status (*narrow)(sheaf_device *device, const float *values, sheaf_slab slab, uint16_t *halves,
                           sheaf_tallies tallies);

    /* The steps of the ramp filter before, between and after its transforms. */
    sheaf_status (*pad_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
    sheaf_status (*shape_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
    sheaf_status (*crop_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
} sheaf_tomo_ops;

extern const sheaf_tomo_ops sheaf_tomo_cpu, sheaf_tomo_cuda;

const sheaf_tomo_ops *sheaf_tomo_ops_for(const sheaf_device *device);

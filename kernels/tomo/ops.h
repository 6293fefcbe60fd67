/* Tomography's element-wise operations, on device memory. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/tomo/frames.h"
#include "kernels/tomo/ramp_rows.h"

typedef struct {
    sheaf_status (*calibrate)(sheaf_device *device, const sheaf_calibration *calibration, sheaf_response *responses);
    /* These two keep the slab's layout, and add to `tallies`. */
    sheaf_status (*correct)(sheaf_device *device, const sheaf_frames *frames, float *corrected, int64_t *tallies);
    sheaf_status (*narrow)(sheaf_device *device, const float *values, sheaf_slab slab, uint16_t *halves,
                           int64_t *tallies);

    /* The steps of the ramp filter before, between and after its transforms. */
    sheaf_status (*pad_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
    sheaf_status (*shape_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
    sheaf_status (*crop_rows)(sheaf_device *device, const sheaf_ramp_rows *rows);
} sheaf_tomo_ops;

extern const sheaf_tomo_ops sheaf_tomo_cpu, sheaf_tomo_cuda;

const sheaf_tomo_ops *sheaf_tomo_ops_for(const sheaf_device *device);

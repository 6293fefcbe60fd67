/* Finds the rotation axis of a parallel-beam scan or of a full turn of a fan, on the CPU, so that every device gets the
 * same answer. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/tomo/geometry.h"

/* What the search needs of a scan. */
enum { SHEAF_CENTER_LEAST_BINS = 16, SHEAF_CENTER_LEAST_VIEWS = 16, SHEAF_CENTER_LEAST_ARC = 170 };

#define SHEAF_CENTER_SURE_CONTRAST 0.1

int64_t sheaf_center_bytes(int views, int bins);

typedef struct {
    double center;   /* a bin index, in steps of a quarter */
    double contrast; /* from 0 to 1: how much better it fits than axes nearby */
    double opposite; /* the axis by just the two views that are most nearly opposite; NaN for a fan, which has none */
} sheaf_axis;

/* `sinogram` is [view][bin] of line integrals. */
sheaf_status sheaf_center_find(sheaf_device *cpu, const float *sinogram, const sheaf_geometry *geometry,
                               sheaf_axis *axis);

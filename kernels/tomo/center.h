/* Finds the rotation axis of a parallel-beam scan or of a full turn of a fan, on the CPU, so that every device gets the
 * same answer. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/tomo/geometry.h"

/* What the search needs of a scan. */
enum { SHEAF_CENTER_LEAST_BINS = 16, SHEAF_CENTER_LEAST_VIEWS = 16, SHEAF_CENTER_LEAST_ARC = 170 };

#define SHEAF_CENTER_SURE_CONTRAST 0.1

int64_t sheaf_center_bytes(int views, int bins);

/* `sinogram` is [view][bin] of line integrals. `*center` is a bin index, in steps of a quarter.
 * `*contrast`, from 0 to 1, is how much better it fits than axes nearby. */
sheaf_status sheaf_center_find(sheaf_device *cpu, const float *sinogram, const sheaf_geometry *geometry, double *center,
                               double *contrast);

/* What the benchmarks share. */
#pragma once

#include "kernels/device/device.h"

/* The first card, or else the CPU. Prints which. */
sheaf_status bench_open_device(sheaf_device **device);

/* The median of five warm rounds, for one call of `work`. */
sheaf_status bench_median_seconds(sheaf_device *device, sheaf_status (*work)(void *argument), void *argument,
                                  double *median);

/* Prints the message of a failure, closes the device, and returns the program's exit status. */
int bench_close(sheaf_device *device, sheaf_status status);

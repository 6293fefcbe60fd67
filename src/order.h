/* Order statistics of small samples. */
#pragma once

#include <stdint.h>

void sheaf_sort_floats(float *values, int64_t count);

/* The upper of the middle values, of at least one. It sorts them. */
float sheaf_median_of(float *values, int64_t count);

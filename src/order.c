#include "src/order.h"

#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

void sheaf_sort_floats(float *values, int64_t count)
{
    qsort(values, (size_t)count, sizeof *values, by_value);
}

float sheaf_median_of(float *values, int64_t count)
{
    sheaf_sort_floats(values, count);
    return values[count / 2];
}

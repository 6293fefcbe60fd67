/* A radix sort, a byte at a time: qsort is not stable, and far slower. */
#include "kernels/device/backends.h"
#include "src/element.h"

enum { DIGITS = 256, PASSES = 4 };

static int digit_of(float key, int pass)
{
    const uint32_t bits = sheaf_float_bits(key + 0.0f); /* which makes -0 equal 0 */
    return (int)((bits >> 31 ? ~bits : bits | 1u << 31) >> 8 * pass & (DIGITS - 1));
}

static void sort_run(const sheaf_sorting *sorting, int64_t first)
{
    for (int pass = 0; pass < PASSES; pass++) {
        const float *keys = sorting->keys[pass % 2] + first;
        int places[DIGITS + 1] = {0};
        for (int index = 0; index < sorting->length; index++)
            places[digit_of(keys[index], pass) + 1]++;
        for (int digit = 0; digit < DIGITS; digit++)
            places[digit + 1] += places[digit];
        for (int index = 0; index < sorting->length; index++) {
            const int64_t place = first + places[digit_of(keys[index], pass)]++;
            sorting->keys[1 - pass % 2][place] = keys[index];
            sorting->tags[1 - pass % 2][place] = sorting->tags[pass % 2][first + index];
        }
    }
}

sheaf_status sheaf_cpu_sort(sheaf_device *device, sheaf_sorting *sorting)
{
#pragma omp parallel for num_threads(device->threads)
    for (int64_t run = 0; run < sorting->runs; run++)
        sort_run(sorting, run * sorting->length);
    return SHEAF_OK;
}

/* The matrices here are small, and a BLAS library's bits would depend on its threads. */
#include "kernels/device/backends.h"
#include "kernels/device/cpu.h"
#include "src/numeric.h"

#include <string.h>

enum { TILE = 128 };

static inline void multiply_row(const sheaf_product *product, const float *weights, const float *factor, float *result,
                                int columns)
{
    float sums[TILE] = {0};
    for (int64_t inner = 0; inner < product->inner; inner++)
        for (int column = 0; column < columns; column++)
            sums[column] += weights[inner] * factor[inner * product->factor_pitch + column];
    memcpy(result, sums, (size_t)columns * sizeof *sums);
}

SHEAF_VECTORISED static void multiply_tile(const sheaf_product *product, int64_t member, int first)
{
    const float *factor = product->factor + member * product->inner * product->factor_pitch + first;
    for (int64_t row = 0; row < product->rows; row++) {
        const float *weights = product->matrix + row * product->inner;
        float *result = product->result + (member * product->rows + row) * product->result_pitch + first;
        if (product->columns - first >= TILE) /* a constant width keeps the sums in registers */
            multiply_row(product, weights, factor, result, TILE);
        else
            multiply_row(product, weights, factor, result, product->columns - first);
    }
}

sheaf_status sheaf_cpu_multiply(sheaf_device *device, const sheaf_product *product)
{
#pragma omp parallel for collapse(2) num_threads(device->threads)
    for (int member = 0; member < product->count; member++)
        for (int first = 0; first < product->columns; first += TILE)
            multiply_tile(product, member, first);
    return SHEAF_OK;
}

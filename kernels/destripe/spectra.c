#include "kernels/destripe/spectra.h"

#include <stdlib.h>

static sheaf_status copy_power(const sheaf_stripe_spectra *spectra, const sheaf_stripe_grid *grid, const int *order,
                               const float *power, sheaf_pool *pool, const float **copy)
{
    const int64_t count = (int64_t)spectra->lines * spectra->columns, half = grid->size[2] / 2 + 1;
    const int64_t line_step = spectra->transposed ? 1 : half, column_step = spectra->transposed ? half : 1;
    float *ordered = NULL;
    SHEAF_CHECK(spectra->paired || spectra->transposed ? SHEAF_NEW(&ordered, count) : SHEAF_OK);
    for (int64_t line = 0; ordered && line < spectra->lines; line++)
        for (int column = 0; column < spectra->columns; column++)
            ordered[line * spectra->columns + column] =
                power[order[line] * line_step + order[spectra->lines + column] * column_step];
    SHEAF_POOL_COPY(pool, copy, ordered ? ordered : power, count);
    free(ordered);
    return pool->status;
}

static double response_at(const sheaf_stripe_grid *grid, bool along_x, int frequency)
{
    if (along_x)
        return sheaf_difference_response(grid, 2, frequency);
    return sheaf_difference_response(grid, 0, frequency / grid->size[1]) +
           sheaf_difference_response(grid, 1, frequency % grid->size[1]);
}

sheaf_status sheaf_spectra_fill(sheaf_stripe_spectra *spectra, const sheaf_stripe_grid *grid, const int *order,
                                float *const powers[SHEAF_POWERS], sheaf_pool *pool)
{
    float *responses = NULL;
    for (int part = 0; part < SHEAF_POWERS && powers[part]; part++)
        SHEAF_CHECK(copy_power(spectra, grid, order, powers[part], pool, &spectra->powers[part]));
    SHEAF_CHECK(SHEAF_NEW(&responses, spectra->lines + spectra->columns));
    for (int index = 0; index < spectra->lines + spectra->columns; index++)
        responses[index] = (float)response_at(grid, (index < spectra->lines) == spectra->transposed, order[index]);
    SHEAF_POOL_COPY(pool, &spectra->line_responses, responses, spectra->lines);
    SHEAF_POOL_COPY(pool, &spectra->column_responses, responses + spectra->lines, spectra->columns);
    free(responses);
    return pool->status;
}

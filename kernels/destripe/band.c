#include "kernels/destripe/band.h"

#include "kernels/destripe/pass.h"

#include <stdlib.h>

enum { TERMS = SHEAF_STRIP_TERMS, FEWEST_ROWS = 16, MOST_PRODUCTS = 160 }; /* the last for each pixel */

/* What is left out of a frequency, times the most that it can add to an image, as a part of the image's strength. */
static const double TOLERANCE = 1e-5;

/* A kernel's strength is not known before the images are, so it counts as a filter of this level. */
static const double KERNEL_LEVEL = 100;

/* For each frequency along y from 0 to the middle, the most that it can add, over its sign and all those along x. */
static sheaf_status weigh(const sheaf_stripe_grid *grid, const float *power, bool fixed, double *weights)
{
    const int rows = grid->size[1], half = grid->size[2] / 2 + 1;
    double *along = NULL, *own = NULL, largest = 0;
    SHEAF_CHECK(SHEAF_NEW(&along, half + rows / 2 + 1));
    own = along + half;
    for (int x = 0; x < half; x++)
        along[x] = sheaf_difference_response(grid, 2, x);
    for (int y = 0; y < rows; y++) {
        const double down = sheaf_difference_response(grid, 1, y);
        double *weight = &own[sheaf_min(y, rows - y)];
        for (int x = 0; x < half; x++, power++)
            *weight = *power > 0 ? fmax(*weight, *power * sqrt(along[x] + down)) : *weight;
        largest = fmax(largest, *weight);
    }
    for (int y = 0; y <= rows / 2 && largest > 0; y++)
        weights[y] += own[y] * (fixed ? KERNEL_LEVEL / largest : 1);
    free(along);
    return SHEAF_OK;
}

/* The first Legendre coefficient that a strip lacks, of a wave that turns by twice `phase` along it. */
static double polynomial_error(double phase)
{
    double error = 1;
    for (int term = 1; term <= TERMS; term++)
        error *= phase / (2 * term - 1);
    return fmin(error, 1);
}

/* However strong the filter, a wave takes no more from the image than it holds: a tenth of its strength at most. */
static bool strips_suffice(const sheaf_stripe_grid *grid, const double *weights, int frequencies, int rows)
{
    for (int frequency = 0; frequency < frequencies; frequency++)
        if (fmin(weights[frequency], 0.1) * polynomial_error(M_PI * frequency * rows / grid->size[1]) > TOLERANCE)
            return false;
    return true;
}

static void choose(const sheaf_stripe_grid *grid, const double *weights, sheaf_band *band)
{
    int frequencies = grid->size[1] / 2 + 1, rows = SHEAF_MOST_STRIP_ROWS;
    while (frequencies > 1 && weights[frequencies - 1] < TOLERANCE)
        frequencies--;
    while (rows >= FEWEST_ROWS && !strips_suffice(grid, weights, frequencies, rows))
        rows -= SHEAF_ROWS_AT_ONCE;
    if (rows < FEWEST_ROWS || 4 * frequencies > grid->size[1] || 2 * frequencies * TERMS > MOST_PRODUCTS * rows)
        return;
    band->frequencies = frequencies;
    band->strips = (int)sheaf_ceil_div(grid->image[1], rows);
    band->strip_rows =
        (int)sheaf_max(sheaf_round_up(sheaf_ceil_div(grid->image[1], band->strips), SHEAF_ROWS_AT_ONCE), FEWEST_ROWS);
    band->strips = (int)sheaf_ceil_div(grid->image[1], band->strip_rows);
}

/* Gram's polynomials, by their recurrence. */
static void fill_basis(int points, double basis[][TERMS])
{
    for (int point = 0; point < points; point++) {
        double before = 0, value = 1 / sqrt(points), link = 0;
        for (int term = 1; term <= TERMS; term++) {
            const double next_link = term * sqrt((double)(points * points - term * term) / (16 * term * term - 4));
            const double next = ((point - (points - 1) / 2.0) * value - link * before) / next_link;
            basis[point][term - 1] = before = value;
            value = next;
            link = next_link;
        }
    }
}

static sheaf_status fill_matrices(const sheaf_stripe_grid *grid, sheaf_band *band)
{
    const int points = band->strip_rows + 1;
    const int64_t waves = 2 * (int64_t)band->frequencies, terms = (int64_t)band->strips * TERMS;
    double basis[SHEAF_MOST_STRIP_ROWS + 1][TERMS] = {0};
    SHEAF_CHECK(SHEAF_NEW(&band->basis, points * TERMS));
    SHEAF_CHECK(SHEAF_NEW(&band->synthesis, terms * waves));
    SHEAF_CHECK(SHEAF_NEW(&band->analysis, terms * waves));
    fill_basis(points, basis);
    for (int index = 0; index < points * TERMS; index++)
        band->basis[index] = (float)basis[index / TERMS][index % TERMS];
    for (int64_t first = 0; first < terms; first += TERMS)
        for (int64_t wave = 0; wave < waves; wave++) {
            const int64_t frequency = wave / 2, top = first / TERMS * band->strip_rows;
            double sums[TERMS] = {0};
            for (int point = 0; point < points; point++) {
                const double value =
                    (wave % 2 ? sin : cos)(2 * M_PI * (double)(frequency * (top + point)) / grid->size[1]);
                for (int term = 0; term < TERMS; term++)
                    sums[term] += basis[point][term] * value;
            }
            for (int64_t term = first; term < first + TERMS; term++)
                band->synthesis[term * waves + wave] = band->analysis[wave * terms + term] = (float)sums[term - first];
        }
    return SHEAF_OK;
}

sheaf_status sheaf_band_find(const sheaf_stripe_grid *grid, float *const powers[SHEAF_POWERS], sheaf_band *band)
{
    sheaf_status status = SHEAF_OK;
    double *weights = NULL;
    if (grid->size[0] > 1)
        return SHEAF_OK;
    SHEAF_TRY(SHEAF_NEW(&weights, grid->size[1] / 2 + 1));
    for (int part = 0; part < SHEAF_POWERS && powers[part]; part++)
        SHEAF_TRY(weigh(grid, powers[part], part == SHEAF_FIXED_POWER, weights));
    choose(grid, weights, band);
    if (band->frequencies > 0)
        status = fill_matrices(grid, band);
done:
    free(weights);
    return status;
}

void sheaf_band_release(sheaf_band *band)
{
    free(band->basis);
    free(band->synthesis);
    free(band->analysis);
}

#include "kernels/destripe/finder.h"

#include "kernels/destripe/pass.h"
#include "src/order.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_SIDE = 2048, RADII = 256, ANGLES = 1800, SAMPLES = 100003, LEAST_PARTING = 5 };

/* In cycles a pixel. */
static const double LEAST_RADIUS = 0.05, MOST_RADIUS = 0.4;

static const double HIGHEST_SCORE = 1e3;

struct sheaf_stripe_finder {
    sheaf_device *host;
    int rows, columns;     /* of the images */
    int window[2];         /* the part of them, in the middle, that is looked at */
    sheaf_fft_shape shape; /* which holds that */
    sheaf_fft *fft;
    float *values, *spectrum, *sample, *tapers[2];
    double means[RADII], scores[ANGLES], median;
};

static sheaf_stripe_finder outline(int rows, int columns)
{
    const int window[] = {(int)sheaf_min(rows, LARGEST_SIDE), (int)sheaf_min(columns, LARGEST_SIDE)};
    return (sheaf_stripe_finder){NULL,
                                 rows,
                                 columns,
                                 {window[0], window[1]},
                                 {1, 2, {sheaf_fft_length(window[0]), sheaf_fft_length(window[1])}, true}};
}

int64_t sheaf_stripe_finder_bytes(int rows, int columns)
{
    const sheaf_stripe_finder finder = outline(rows, columns);
    return (sheaf_fft_floats(&finder.shape) * 3 / 2 + SAMPLES) * (int64_t)sizeof(float);
}

sheaf_status sheaf_stripe_finder_create(sheaf_device *host, int rows, int columns, sheaf_stripe_finder **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_stripe_finder *finder = *result;
    *finder = outline(rows, columns);
    finder->host = host;
    SHEAF_CHECK(SHEAF_DEVICE_NEW(host, &finder->values, sheaf_fft_floats(&finder->shape)));
    SHEAF_CHECK(SHEAF_NEW(&finder->spectrum, sheaf_fft_floats(&finder->shape) / 2));
    SHEAF_CHECK(SHEAF_NEW(&finder->sample, SAMPLES));
    for (int axis = 0; axis < 2; axis++) {
        SHEAF_CHECK(SHEAF_NEW(&finder->tapers[axis], finder->window[axis]));
        for (int index = 0; index < finder->window[axis]; index++)
            finder->tapers[axis][index] = (float)pow(sin(M_PI * index / (finder->window[axis] - 1)), 2);
    }
    return host->ops->fft_create(host, &finder->shape, finder->values, &finder->fft);
}

void sheaf_stripe_finder_destroy(sheaf_stripe_finder *finder)
{
    if (!finder)
        return;
    finder->host->ops->fft_destroy(finder->fft);
    finder->host->ops->release(finder->values);
    free(finder->spectrum);
    free(finder->sample);
    free(finder->tapers[0]);
    free(finder->tapers[1]);
    free(finder);
}

static sheaf_pair gradient_at(const sheaf_stripe_finder *finder, const float *pixel)
{
    return (sheaf_pair){sheaf_or_zero(pixel[1] - *pixel), sheaf_or_zero(pixel[finder->columns] - *pixel)};
}

static sheaf_pair clipped_at(const sheaf_stripe_finder *finder, const float *pixel, float roughness)
{
    const sheaf_pair gradient = gradient_at(finder, pixel), scaled = {gradient.x / roughness, gradient.y / roughness};
    const float shrinkage = sheaf_shrinkage(scaled.x * scaled.x + scaled.y * scaled.y);
    return (sheaf_pair){scaled.x * shrinkage, scaled.y * shrinkage};
}

static float find_roughness(const sheaf_stripe_finder *finder, const float *corner)
{
    const int64_t columns = finder->window[1] - 1, count = (finder->window[0] - 1) * columns,
                  samples = sheaf_min(count, SAMPLES);
    int64_t kept = 0;
    for (int64_t index = 0; index < samples; index++) {
        const int64_t place = index * count / samples;
        const sheaf_pair gradient = gradient_at(finder, corner + place / columns * finder->columns + place % columns);
        finder->sample[kept] = hypotf(gradient.x, gradient.y);
        kept += finder->sample[kept] > 0;
    }
    return kept ? sheaf_median_of(finder->sample, kept) : 0;
}

sheaf_status sheaf_stripe_finder_add(sheaf_stripe_finder *finder, const float *image, double *roughness)
{
    const int *window = finder->window;
    const int64_t floats = sheaf_fft_floats(&finder->shape), pitch = floats / finder->shape.lengths[0];
    const float *corner =
        image + (int64_t)((finder->rows - window[0]) / 2) * finder->columns + (finder->columns - window[1]) / 2;
    const float clip = find_roughness(finder, corner);
    *roughness = clip;
    if (clip == 0)
        return SHEAF_OK;
    memset(finder->values, 0, (size_t)floats * sizeof(float));
#pragma omp parallel for num_threads(finder->host->threads)
    for (int64_t y = 1; y < window[0] - 1; y++)
        for (int x = 1; x < window[1] - 1; x++) {
            const float *pixel = corner + y * finder->columns + x;
            const sheaf_pair own = clipped_at(finder, pixel, clip);
            finder->values[y * pitch + x] = finder->tapers[0][y] * finder->tapers[1][x] *
                                            (clipped_at(finder, pixel - 1, clip).x - own.x +
                                             clipped_at(finder, pixel - finder->columns, clip).y - own.y);
        }
    SHEAF_CHECK(finder->host->ops->fft_run(finder->host, finder->fft, finder->values, false));
    for (int64_t index = 0; index < floats / 2; index++) {
        const float *value = finder->values + 2 * index;
        finder->spectrum[index] += value[0] * value[0] + value[1] * value[1];
    }
    return SHEAF_OK;
}

static double power_at(const sheaf_stripe_finder *finder, double along_x, double along_y)
{
    const int rows = finder->shape.lengths[0], half = finder->shape.lengths[1] / 2 + 1;
    const double x = fmin(fabs(along_x) * finder->shape.lengths[1], half - 1.5),
                 y = ((along_x < 0 ? -along_y : along_y) + 1) * rows;
    const double right = x - floor(x), lower = y - floor(y);
    const float *above = finder->spectrum + (int64_t)y % rows * half + (int)x,
                *below = finder->spectrum + ((int64_t)y + 1) % rows * half + (int)x;
    return (1 - lower) * ((1 - right) * above[0] + right * above[1]) +
           lower * ((1 - right) * below[0] + right * below[1]);
}

static double radius_of(int index)
{
    return LEAST_RADIUS + (MOST_RADIUS - LEAST_RADIUS) * index / (RADII - 1);
}

static double angle_of(int index)
{
    return 180.0 * index / ANGLES - 90;
}

/* Along the line at `angle`, moved sideways by `offset`. */
static double height_at(const sheaf_stripe_finder *finder, double angle, double offset)
{
    const double c = cos(angle * SHEAF_RADIANS_PER_DEGREE), s = sin(angle * SHEAF_RADIANS_PER_DEGREE);
    double sum = 0;
    for (int index = 0; index < RADII; index++)
        sum += power_at(finder, radius_of(index) * c - offset * s, radius_of(index) * s + offset * c) /
               finder->means[index];
    return sum / RADII / finder->median;
}

/* False if the spectrum is empty. */
static bool score_angles(sheaf_stripe_finder *finder)
{
    memset(finder->means, 0, sizeof finder->means);
    for (int angle = 0; angle < ANGLES; angle++) {
        const double c = cos(angle_of(angle) * SHEAF_RADIANS_PER_DEGREE),
                     s = sin(angle_of(angle) * SHEAF_RADIANS_PER_DEGREE);
        for (int index = 0; index < RADII; index++)
            finder->means[index] += power_at(finder, radius_of(index) * c, radius_of(index) * s) / ANGLES;
    }
    for (int index = 0; index < RADII; index++)
        if (!(finder->means[index] > 0))
            return false;
    finder->median = 1;
    for (int angle = 0; angle < ANGLES; angle++)
        finder->sample[angle] = (float)(finder->scores[angle] = height_at(finder, angle_of(angle), 0));
    finder->median = fmax(sheaf_median_of(finder->sample, ANGLES), 1e-30);
    return true;
}

/* The window's length along the stripes. */
static double span_of(const sheaf_stripe_finder *finder, double angle)
{
    return 1 / hypot(cos(angle * SHEAF_RADIANS_PER_DEGREE) / finder->window[0],
                     sin(angle * SHEAF_RADIANS_PER_DEGREE) / finder->window[1]);
}

/* Half the ridge's width at half its height, in cycles a pixel. */
static double find_half_width(const sheaf_stripe_finder *finder, double angle)
{
    const double step = 0.05 / span_of(finder, angle), half = (height_at(finder, angle, 0) + 1) / 2;
    int steps = 1;
    while (steps * step < LEAST_RADIUS &&
           height_at(finder, angle, steps * step) + height_at(finder, angle, -steps * step) > 2 * half)
        steps++;
    return (steps - 0.5) * step;
}

/* A ridge's top is noisy, so this takes the middle of its upper half. An axis is likelier than what cannot be told from
 * it. */
static double refine(const sheaf_stripe_finder *finder, int peak)
{
    const double half = (finder->scores[peak] + finder->median) / 2;
    double moment = 0, mass = 0;
    for (int side = -1; side <= 1; side += 2)
        for (int step = side > 0; step < ANGLES / 4; step++) {
            const double excess = finder->scores[(peak + side * step + ANGLES) % ANGLES] - half;
            if (excess <= 0)
                break;
            moment += side * step * excess;
            mass += excess;
        }
    const double angle = angle_of(peak) + (mass > 0 ? moment / mass * 180 / ANGLES : 0), axis = 90 * round(angle / 90);
    const double found = fabs(angle - axis) * SHEAF_RADIANS_PER_DEGREE * span_of(finder, angle) < 0.5 ? axis : angle;
    return found <= -90 ? found + 180 : found;
}

/* A Gaussian of sigma s gives a half width of sqrt(ln 2) / (2 pi s); the window adds its own, in squares. */
static sheaf_ridge describe(const sheaf_stripe_finder *finder, int peak)
{
    const double angle = refine(finder, peak), span = span_of(finder, angle);
    const double own_square = pow(find_half_width(finder, angle), 2) - pow(0.72 / span, 2);
    return (sheaf_ridge){round(angle * 100) / 100 + 0.0, fmin(finder->scores[peak] / finder->median, HIGHEST_SCORE),
                         fmin(sqrt(M_LN2 / fmax(own_square, 1e-30)) / (2 * M_PI), span)};
}

/* A further ridge rises to twice the lowest score between it and any higher one. */
static bool stands_alone(const sheaf_stripe_finder *finder, int peak)
{
    for (int side = -1; side <= 1; side += 2)
        for (int step = 1; step < ANGLES; step++) {
            const double score = finder->scores[(peak + side * step + ANGLES) % ANGLES];
            if (score > finder->scores[peak] || (score == finder->scores[peak] && step <= peak && side < 0))
                return false;
            if (score < finder->scores[peak] / 2 && step >= LEAST_PARTING)
                break;
        }
    return true;
}

void sheaf_stripe_finder_conclude(sheaf_stripe_finder *finder, sheaf_ridge ridges[SHEAF_MOST_RIDGES])
{
    memset(ridges, 0, SHEAF_MOST_RIDGES * sizeof *ridges);
    if (!score_angles(finder))
        return;
    double ceiling = INFINITY;
    for (int found = 0; found < SHEAF_MOST_RIDGES; found++) {
        int best = -1;
        for (int angle = 0; angle < ANGLES; angle++)
            if (finder->scores[angle] < ceiling && (best < 0 || finder->scores[angle] > finder->scores[best]) &&
                stands_alone(finder, angle))
                best = angle;
        if (best < 0)
            return;
        ridges[found] = describe(finder, best);
        ceiling = finder->scores[best];
    }
}

static double with_two_digits(double value)
{
    const double digit = floor(log10(value)) - 1;
    return digit < 0 ? round(value * pow(10, -digit)) / pow(10, -digit)
                     : round(value / pow(10, digit)) * pow(10, digit);
}

sheaf_stripe_choice sheaf_stripe_choose(sheaf_ridge ridge, double roughness)
{
    return (sheaf_stripe_choice){with_two_digits(2 * roughness * (ridge.score - 1)), 0.5, with_two_digits(ridge.length),
                                 ridge.angle};
}

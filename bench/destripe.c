/* Times an iteration of destripe on float32 images that are already on the device, and checks that their stripes go.
 *
 *     bench_destripe [--small] [WORKLOAD...] */
#include "bench/timing.h"
#include "kernels/destripe/destriper.h"
#include "kernels/device/pool.h"

#include <stdlib.h>

enum { FEW = 20, MANY = 50, MOST_IMAGES = 256 };

/* A pass moves 20 bytes for each pixel. */
static const double H200_BYTES_PER_SECOND = 3.9e12, STRIPES = 0.03;

typedef struct {
    const char *name;
    int count, rows, columns;
    double original, pyvsnr; /* microseconds an iteration */
} workload;

static const workload workloads[] = {{"curtain-2k", 16, 2048, 2048, 364, 870},
                                     {"stack-512", 256, 512, 512, 83, 59},
                                     {"awkward", 16, 2047, 1531, 660, 902},
                                     {"lone-2k", 1, 2048, 2048},
                                     {"large-4k", 4, 4096, 4096}};

typedef struct {
    const char *name;
    sheaf_filter filter;
    bool preset, recorded; /* the peers were timed with this filter */
} variant;

typedef struct {
    sheaf_destriper *destriper;
    sheaf_stripe_arrays arrays;
    sheaf_striped_image images[MOST_IMAGES];
    int count;
} trial;

static double scene_at(int64_t y, int64_t x)
{
    return 0.5 + 0.2 * tanh(5 * sin((double)(x + y) / 40) * sin((double)(x - 2 * y) / 55));
}

/* The differences between its columns have an rms of about 1. */
static double stripe_at(int64_t y, int64_t x, const sheaf_filter *filter)
{
    const double across = (double)x - (double)y * tan(filter->angles[2] * SHEAF_RADIANS_PER_DEGREE);
    return 0.87 * (sin(0.5 * across) + sin(0.9 * across) + sin(1.4 * across));
}

static sheaf_status fill(sheaf_device *device, const workload *work, const sheaf_filter *filter, float *image,
                         float *images)
{
    const int64_t pixels = (int64_t)work->rows * work->columns;
#pragma omp parallel for
    for (int64_t y = 0; y < work->rows; y++)
        for (int64_t x = 0; x < work->columns; x++)
            image[y * work->columns + x] = (float)(scene_at(y, x) + STRIPES * stripe_at(y, x, filter));
    for (int index = 0; index < work->count; index++)
        SHEAF_CHECK(sheaf_device_copy_now(device, images + index * pixels, image, pixels * (int64_t)sizeof *image));
    return SHEAF_OK;
}

/* What is left of the stripes in the last image, by the differences between columns. */
static sheaf_status measure_rest(sheaf_device *device, const workload *work, const float *results, float *image,
                                 double *rest)
{
    const int64_t pixels = (int64_t)work->rows * work->columns;
    double squares = 0;
    SHEAF_CHECK(
        sheaf_device_copy_now(device, image, results + (work->count - 1) * pixels, pixels * (int64_t)sizeof *image));
#pragma omp parallel for reduction(+ : squares)
    for (int64_t y = 0; y < work->rows; y++)
        for (int64_t x = 1, at = y * work->columns + 1; x < work->columns; x++, at++)
            squares += pow(image[at] - image[at - 1] - scene_at(y, x) + scene_at(y, x - 1), 2);
    *rest = sqrt(squares / (double)pixels) / STRIPES;
    return SHEAF_OK;
}

static sheaf_status run(void *argument)
{
    trial *given = argument;
    return sheaf_destripe(given->destriper, &given->arrays, given->images, given->count);
}

static sheaf_status time_runs(sheaf_device *device, const workload *work, const variant *kind, int iterations,
                              trial *given, double *seconds)
{
    sheaf_destripe_settings settings = sheaf_destripe_defaults;
    settings.model =
        (sheaf_stripe_model){{1, work->rows, work->columns}, {1, 1, 1}, !kind->preset, false, 1, {kind->filter}};
    settings.rule = kind->preset ? (sheaf_stripe_rule){iterations, 0, 1}
                                 /* the other checks a gap that it never reaches */
                                 : (sheaf_stripe_rule){iterations, 1e-30, settings.rule.relaxation};
    settings.penalty = kind->preset ? 10 : settings.penalty;
    settings.batch = work->count;
    sheaf_status status = sheaf_destriper_create(device, &settings, &given->destriper);
    if (status == SHEAF_OK)
        status = bench_median_seconds(device, run, given, seconds);
    sheaf_destriper_destroy(given->destriper);
    return status;
}

static sheaf_status measure(sheaf_device *device, const workload *work)
{
    sheaf_status status = SHEAF_OK;
    const variant variants[] = {
        {"an iteration, gabor:30,0.5,80,0, preset", sheaf_flat_gabor(30, 0.5, 80, 0), true, true},
        {"an iteration, gabor:30,0.5,80,0", sheaf_flat_gabor(30, 0.5, 80, 0), false, true},
        {"an iteration, gabor:30,1,30,358, preset", sheaf_flat_gabor(30, 1, 30, 358), true},
        {"an iteration, dirac:0.35, preset", {SHEAF_DIRAC, 0.35}, true},
        {"an iteration, dirac:0.35", {SHEAF_DIRAC, 0.35}, false}};
    const int64_t pixels = (int64_t)work->rows * work->columns;
    sheaf_pool pool = {device};
    float *image = NULL, *inputs = NULL, *results = NULL;
    SHEAF_POOL_NEW(&pool, &inputs, work->count * pixels);
    SHEAF_POOL_NEW(&pool, &results, work->count * pixels);
    trial given = {NULL, {inputs, results, .strides = {0, work->columns, 1}}, .count = work->count};
    for (int index = 0; index < work->count; index++)
        given.images[index].start = index * pixels;
    SHEAF_TRY(pool.status);
    SHEAF_TRY(SHEAF_NEW(&image, pixels));
    for (const variant *kind = variants; kind < variants + SHEAF_COUNT(variants); kind++) {
        double few = 0, many = 0, rest = 0;
        SHEAF_TRY(fill(device, work, &kind->filter, image, inputs));
        SHEAF_TRY(time_runs(device, work, kind, FEW, &given, &few));
        SHEAF_TRY(time_runs(device, work, kind, MANY, &given, &many));
        SHEAF_TRY(measure_rest(device, work, results, image, &rest));
        if (!(rest < 0.7))
            SHEAF_TRY(sheaf_fail(SHEAF_FAILED, "%s: %.0f%% of the stripes are left", work->name, 100 * rest));
        const bench_row row = {
            work->name,
            kind->name,
            1e6 * (many - few) / (MANY - FEW) / work->count,
            "us",
            20e6 * (double)pixels / H200_BYTES_PER_SECOND,
            {{"the original", kind->recorded * work->original}, {"pyvsnr", kind->recorded * work->pyvsnr}}};
        bench_report(&row, "%.3g ms for %d; %.0f%% of the stripes are left", 1e3 * few / work->count, FEW, 100 * rest);
    }
done:
    free(image);
    sheaf_pool_release(&pool);
    return status;
}

int main(int argc, char **argv)
{
    sheaf_device *device = NULL;
    const bench_choice choice = bench_choose(argc, argv);
    sheaf_status status = bench_open_device(&device);
    for (const workload *each = workloads; each < workloads + SHEAF_COUNT(workloads) && status == SHEAF_OK; each++) {
        const workload shrunk = {each->name, (int)sheaf_ceil_div(each->count, 8), each->rows / 8, each->columns / 8};
        if (bench_is_chosen(choice, each->name))
            status = measure(device, choice.small ? &shrunk : each);
    }
    return bench_close(device, status);
}

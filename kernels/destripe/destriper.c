#include "kernels/destripe/destriper.h"

#include "kernels/device/pool.h"

#include <stdlib.h>

enum { BATCH_PIXELS = 1 << 26, LARGEST_BATCH = 1024 };
enum { COUNT, SUM, SQUARES, VARIATION, MOST, NEGATED_LEAST, STATISTICS };

const sheaf_destripe_settings sheaf_destripe_defaults = {
    .model = {.spacing = {1, 1, 1}, .free_boundary = true},
    .rule = {.iterations = 500, .gap = 1e-3, .relaxation = 1.8},
    .reading = {.dead_value = NAN},
    .penalty = INFINITY,
};

struct sheaf_destriper {
    sheaf_device *device;
    sheaf_destripe_settings settings;
    int batch;
    sheaf_pool pool;
    sheaf_stripe_solver *solver; /* NULL with no filter */
    sheaf_stripe_images work;
    sheaf_totals totals;
    double *statistics; /* [statistic][image]; this and the rest are on the host */
    sheaf_image_scale *scales;
    sheaf_stripe_problem *problems;
};

int sheaf_destriper_batch(const int shape[3])
{
    return (int)sheaf_clamp(BATCH_PIXELS / sheaf_voxels(shape), 1, LARGEST_BATCH);
}

/* On the CPU the batch changes no bit, and an image for each thread is enough. */
static sheaf_destriper outline(sheaf_device *device, const sheaf_destripe_settings *settings)
{
    const int batch = device->kind == SHEAF_CUDA ? settings->batch : (int)sheaf_min(settings->batch, device->threads);
    return (sheaf_destriper){device, *settings, batch,
                             .work = {.reading = settings->reading, .grid = sheaf_stripe_grid_of(&settings->model)}};
}

static sheaf_status take_memory(sheaf_destriper *destriper)
{
    sheaf_pool *pool = &destriper->pool;
    sheaf_stripe_images *work = &destriper->work;
    const int64_t batch = destriper->batch;
    const int *shape = work->grid.image;
    SHEAF_POOL_NEW(pool, &work->images, batch * sheaf_voxels(shape));
    SHEAF_POOL_NEW(pool, &work->scales, batch);
    SHEAF_POOL_NEW(pool, &destriper->totals.planes, batch * STATISTICS);
    SHEAF_POOL_NEW(pool, &destriper->totals.lines, batch * shape[0] * shape[1]);
    SHEAF_POOL_COPY(pool, &work->reading.dead, work->reading.dead,
                    work->reading.dead ? (int64_t)shape[1] * shape[2] : 0);
    return pool->status;
}

int64_t sheaf_destriper_bytes(const sheaf_device *device, const sheaf_destripe_settings *settings)
{
    sheaf_destriper destriper = outline((sheaf_device *)device, settings);
    take_memory(&destriper);
    return destriper.pool.bytes + sheaf_stripe_solver_bytes(device, &destriper.work.grid, destriper.batch);
}

sheaf_status sheaf_destriper_create(sheaf_device *device, const sheaf_destripe_settings *settings,
                                    sheaf_destriper **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_destriper *destriper = *result;
    *destriper = outline(device, settings);
    destriper->pool.device = device;
    SHEAF_CHECK(device->ops->allocate_pinned((int64_t)STATISTICS * destriper->batch * (int64_t)sizeof(double),
                                             (void **)&destriper->statistics));
    SHEAF_CHECK(SHEAF_NEW(&destriper->scales, destriper->batch));
    SHEAF_CHECK(SHEAF_NEW(&destriper->problems, destriper->batch));
    SHEAF_CHECK(take_memory(destriper));
    if (settings->model.filter_count == 0)
        return SHEAF_OK;
    return sheaf_stripe_solver_create(device, &settings->model, destriper->batch, &destriper->solver);
}

void sheaf_destriper_destroy(sheaf_destriper *destriper)
{
    if (!destriper)
        return;
    sheaf_stripe_solver_destroy(destriper->solver);
    sheaf_pool_release(&destriper->pool);
    destriper->device->ops->release_pinned(destriper->statistics);
    free(destriper->scales);
    free(destriper->problems);
    free(destriper);
}

static sheaf_totals totals_of(const sheaf_destriper *destriper, int64_t statistic)
{
    return (sheaf_totals){destriper->totals.planes + statistic * destriper->batch, destriper->totals.lines};
}

static double statistic_of(const sheaf_destriper *destriper, int statistic, int image)
{
    return destriper->statistics[statistic * destriper->batch + image];
}

static sheaf_status fetch_statistics(sheaf_destriper *destriper)
{
    return sheaf_device_copy_now(destriper->device, destriper->statistics, destriper->totals.planes,
                                 (int64_t)STATISTICS * destriper->batch * (int64_t)sizeof(double));
}

static sheaf_status copy_scales(sheaf_destriper *destriper, sheaf_image_scale *target, const sheaf_image_scale *source)
{
    return sheaf_device_copy_now(destriper->device, target, source, destriper->batch * (int64_t)sizeof *target);
}

static sheaf_status find_extremes(sheaf_destriper *destriper, __typeof__(sheaf_images_extreme) *find,
                                  sheaf_extent extent)
{
    destriper->work.sign = 1;
    SHEAF_CHECK(find(destriper->device, &destriper->work, extent, totals_of(destriper, MOST)));
    destriper->work.sign = -1;
    return find(destriper->device, &destriper->work, extent, totals_of(destriper, NEGATED_LEAST));
}

static sheaf_status load(sheaf_destriper *destriper, sheaf_extent extent)
{
    sheaf_device *device = destriper->device;
    const sheaf_stripe_images *work = &destriper->work;
    const sheaf_stripe_pixels pixels = {{.images = work->images}, work->grid};
    SHEAF_CHECK(copy_scales(destriper, work->scales, destriper->scales));
    SHEAF_CHECK(sheaf_images_load(device, work, extent));
    SHEAF_CHECK(sheaf_images_count(device, work, extent, totals_of(destriper, COUNT)));
    SHEAF_CHECK(sheaf_images_sum(device, work, extent, totals_of(destriper, SUM)));
    SHEAF_CHECK(sheaf_images_squares(device, work, extent, totals_of(destriper, SQUARES)));
    SHEAF_CHECK(sheaf_total_variation(device, &pixels, extent, totals_of(destriper, VARIATION)));
    if (destriper->settings.scaling != SHEAF_UNSCALED)
        SHEAF_CHECK(find_extremes(destriper, sheaf_images_extreme, extent));
    SHEAF_CHECK(fetch_statistics(destriper));
    return copy_scales(destriper, destriper->scales, work->scales);
}

/* Dividing an image by its unit, as the presets say, comes to dividing the penalty by it. */
static void pose(sheaf_destriper *destriper, int index, const sheaf_striped_image *image)
{
    const sheaf_destripe_settings *settings = &destriper->settings;
    const bool stretches = settings->scaling == SHEAF_BY_RANGE;
    const double count = statistic_of(destriper, COUNT, index), mean = statistic_of(destriper, SUM, index) / count,
                 variation = statistic_of(destriper, VARIATION, index), most = statistic_of(destriper, MOST, index),
                 least = -statistic_of(destriper, NEGATED_LEAST, index), zero = stretches ? least : 0;
    const double unit = settings->scaling == SHEAF_UNSCALED ? 1 : stretches || most == 0 ? most - least : fabs(most);
    const double penalty = isinf(settings->penalty) ? count / variation : settings->penalty / unit;
    const double rms = sqrt(fmax(statistic_of(destriper, SQUARES, index) / count - zero * (2 * mean - zero), 0));
    const double reference = image->reference > 0 ? image->reference : settings->by_roughness ? variation / count : rms;
    sheaf_image_scale *scale = &destriper->scales[index];
    if (image->missing || scale->refused > 0 || image->kept || !destriper->solver || !isnormal((float)penalty) ||
        variation == 0) {
        scale->fate = image->missing || scale->refused > 0 ? SHEAF_IMAGE_MISSING : SHEAF_IMAGE_KEPT;
        return;
    }
    *scale = (sheaf_image_scale){
        image->start, 0,          stretches ? SHEAF_IMAGE_STRETCHED : SHEAF_IMAGE_CLEANED, (float)mean, (float)penalty,
        (float)least, (float)most};
    destriper->problems[index] = (sheaf_stripe_problem){penalty * variation, {penalty * reference, penalty * unit}};
}

static sheaf_status stretch(sheaf_destriper *destriper, sheaf_extent extent)
{
    SHEAF_CHECK(find_extremes(destriper, sheaf_results_extreme, extent));
    SHEAF_CHECK(fetch_statistics(destriper));
    for (int index = 0; index < extent.planes; index++) {
        sheaf_image_scale *scale = &destriper->scales[index];
        const double low = -statistic_of(destriper, NEGATED_LEAST, index), high = statistic_of(destriper, MOST, index);
        scale->low = high > low ? (float)low : scale->least;
        scale->stretch = high > low ? (float)((scale->most - scale->least) / (high - low)) : 1;
    }
    return copy_scales(destriper, destriper->work.scales, destriper->scales);
}

static sheaf_status destripe_batch(sheaf_destriper *destriper, sheaf_striped_image *images, int count)
{
    const sheaf_stripe_images *work = &destriper->work;
    const sheaf_extent extent = {count, work->grid.image[0] * work->grid.image[1], work->grid.image[2]};
    for (int index = 0; index < destriper->batch; index++) {
        destriper->scales[index] = (sheaf_image_scale){index < count ? images[index].start : 0};
        destriper->problems[index] = (sheaf_stripe_problem){0};
    }
    SHEAF_CHECK(load(destriper, extent));
    for (int index = 0; index < count; index++)
        pose(destriper, index, &images[index]);
    SHEAF_CHECK(copy_scales(destriper, work->scales, destriper->scales));
    if (destriper->solver) {
        SHEAF_CHECK(sheaf_images_scale(destriper->device, work, extent));
        SHEAF_CHECK(
            sheaf_stripe_solve(destriper->solver, &destriper->settings.rule, work->images, destriper->problems));
    }
    SHEAF_CHECK(destriper->settings.scaling == SHEAF_BY_RANGE ? stretch(destriper, extent) : SHEAF_OK);
    for (int index = 0; index < count; index++) {
        const sheaf_stripe_problem *problem = &destriper->problems[index];
        sheaf_striped_image *image = &images[index];
        image->refused = image->missing ? 0 : destriper->scales[index].refused;
        image->iterations = problem->iterations;
        image->gap = problem->gap;
        image->energy = problem->iterations ? problem->energy / destriper->scales[index].penalty : NAN;
    }
    SHEAF_CHECK(sheaf_images_store(destriper->device, work, extent));
    return destriper->device->ops->wait(destriper->device);
}

sheaf_status sheaf_destripe(sheaf_destriper *destriper, const sheaf_stripe_arrays *arrays, sheaf_striped_image *images,
                            int64_t count)
{
    destriper->work.arrays = *arrays;
    for (int64_t first = 0; first < count; first += destriper->batch)
        SHEAF_CHECK(destripe_batch(destriper, images + first, (int)sheaf_min(destriper->batch, count - first)));
    return SHEAF_OK;
}

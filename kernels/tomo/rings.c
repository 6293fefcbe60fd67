#include "kernels/tomo/rings.h"

#include "kernels/destripe/destriper.h"
#include "kernels/device/pool.h"
#include "kernels/tomo/ring_steps.h"

#include <stdlib.h>

enum { BATCH_VALUES = 1 << 25, STRETCH = 256, SCORE_STRETCH = 8, VSNR_BATCH = 16 };

/* Times a sinogram's roughness. */
static const double VSNR_LEVEL = 5;

struct sheaf_rings {
    sheaf_device *device;
    sheaf_ring_settings settings;
    int batch;
    sheaf_pool pool;
    sheaf_sorting columns;
    sheaf_stripes work;
    sheaf_totals totals;
    double *peaks;
    sheaf_destriper *destriper; /* which then does it all */
};

static sheaf_status take_memory(sheaf_rings *rings, sheaf_slab slab)
{
    sheaf_pool *pool = &rings->pool;
    slab.slices = 1;
    slab.slices = rings->batch =
        (int)sheaf_clamp(BATCH_VALUES / sheaf_max(sheaf_slab_elements(slab), 1), 1, rings->batch);
    const int64_t stripes = (int64_t)slab.slices * slab.columns;
    for (int side = 0; side < 2; side++) {
        SHEAF_POOL_NEW(pool, &rings->columns.keys[side], sheaf_slab_elements(slab));
        SHEAF_POOL_NEW(pool, &rings->columns.tags[side], sheaf_slab_elements(slab));
        SHEAF_POOL_NEW(pool, &rings->work.ranking.keys[side], stripes);
        SHEAF_POOL_NEW(pool, &rings->work.ranking.tags[side], stripes);
    }
    SHEAF_POOL_NEW(pool, &rings->work.scores, stripes);
    SHEAF_POOL_NEW(pool, &rings->work.usual_scores, stripes);
    SHEAF_POOL_NEW(pool, &rings->work.limits, slab.slices);
    SHEAF_POOL_NEW(pool, &rings->totals.lines, slab.slices * sheaf_max(slab.lines, slab.columns));
    SHEAF_POOL_NEW(pool, &rings->totals.planes, slab.slices);
    SHEAF_POOL_NEW(pool, &rings->peaks, slab.slices);
    return pool->status;
}

/* A ring is the same in every view. */
static sheaf_destripe_settings vsnr_settings(const sheaf_ring_settings *rings, sheaf_slab slab)
{
    sheaf_destripe_settings settings = sheaf_destripe_defaults;
    sheaf_stripe_model *model = &settings.model;
    model->shape[0] = 1, model->shape[1] = (int)sheaf_max(slab.lines, 1), model->shape[2] = slab.columns;
    model->filters[model->filter_count++] = sheaf_flat_gabor(VSNR_LEVEL * rings->strength, 0.1, 1e9, 0);
    settings.by_roughness = true;
    settings.batch = (int)sheaf_min(VSNR_BATCH, sheaf_destriper_batch(model->shape));
    return settings;
}

int64_t sheaf_rings_bytes(const sheaf_device *device, const sheaf_ring_settings *settings, sheaf_slab largest)
{
    const sheaf_destripe_settings vsnr = vsnr_settings(settings, largest);
    if (settings->method == SHEAF_VSNR_RINGS)
        return sheaf_destriper_bytes(device, &vsnr);
    sheaf_rings rings = {.batch = largest.slices};
    take_memory(&rings, largest);
    return rings.pool.bytes;
}

sheaf_status sheaf_rings_create(sheaf_device *device, const sheaf_ring_settings *settings, sheaf_slab largest,
                                sheaf_rings **rings)
{
    SHEAF_CHECK(SHEAF_NEW(rings, 1));
    **rings = (sheaf_rings){device, *settings, largest.slices, {device}};
    const sheaf_destripe_settings vsnr = vsnr_settings(settings, largest);
    return settings->method == SHEAF_VSNR_RINGS ? sheaf_destriper_create(device, &vsnr, &(*rings)->destriper)
                                                : take_memory(*rings, largest);
}

void sheaf_rings_destroy(sheaf_rings *rings)
{
    if (!rings)
        return;
    sheaf_destriper_destroy(rings->destriper);
    sheaf_pool_release(&rings->pool);
    free(rings);
}

static sheaf_extent turned_extent(const sheaf_rings *rings)
{
    return (sheaf_extent){rings->work.slab.slices, rings->work.slab.columns, rings->work.slab.lines};
}

static sheaf_extent score_extent(const sheaf_rings *rings)
{
    return (sheaf_extent){rings->work.slab.slices, 1, rings->work.slab.columns};
}

/* Across the detector's columns, of `across` values each. */
static sheaf_status median(const sheaf_rings *rings, const float *input, float *output, int across, int width)
{
    const sheaf_median work = {input,  output, rings->work.slab.columns,
                               across, width,  across > 1 ? STRETCH : SCORE_STRETCH};
    const sheaf_extent extent = {rings->work.slab.slices, (int)sheaf_ceil_div(work.length, work.stretch), across};
    return (width <= 21   ? sheaf_median_within_21
            : width <= 61 ? sheaf_median_within_61
                          : sheaf_median_of_any_width)(rings->device, &work, extent);
}

static void follow_columns(sheaf_rings *rings)
{
    rings->work.turned = rings->columns.keys[0];
    rings->work.smooth = rings->columns.keys[1];
    rings->work.views = rings->columns.tags[0];
}

static sheaf_status score(const sheaf_rings *rings, __typeof__(sheaf_stripes_trimmed) *sum, float *values,
                          float *scores)
{
    sheaf_stripes work = rings->work;
    work.turned = values;
    work.scores = scores;
    SHEAF_CHECK(sum(rings->device, &work, turned_extent(rings), rings->totals));
    return sheaf_stripes_keep_sums(rings->device, &work, score_extent(rings));
}

/* From the scores and the usual ones. */
static sheaf_status flag_stripes(sheaf_rings *rings)
{
    SHEAF_CHECK(sheaf_stripes_compare(rings->device, &rings->work, score_extent(rings)));
    SHEAF_CHECK(rings->device->ops->sort(rings->device, &rings->work.ranking));
    return sheaf_stripes_set_limits(rings->device, &rings->work, (sheaf_extent){1, 1, rings->work.slab.slices});
}

static sheaf_status remove_dead(sheaf_rings *rings)
{
    sheaf_stripes *work = &rings->work;
    SHEAF_CHECK(score(rings, sheaf_stripes_roughness, work->turned, work->scores));
    SHEAF_CHECK(median(rings, work->scores, work->usual_scores, 1, rings->settings.large_width));
    SHEAF_CHECK(flag_stripes(rings));
    SHEAF_CHECK(sheaf_stripes_count_dead(rings->device, work, score_extent(rings), rings->totals));
    return sheaf_stripes_bridge_dead(rings->device, work, turned_extent(rings));
}

static sheaf_status remove_large(sheaf_rings *rings)
{
    sheaf_stripes *work = &rings->work;
    SHEAF_CHECK(median(rings, work->turned, work->smooth, work->slab.lines, rings->settings.large_width));
    SHEAF_CHECK(score(rings, sheaf_stripes_trimmed, work->turned, work->scores));
    SHEAF_CHECK(score(rings, sheaf_stripes_trimmed, work->smooth, work->usual_scores));
    SHEAF_CHECK(flag_stripes(rings));
    return sheaf_stripes_level_large(rings->device, work, turned_extent(rings));
}

static sheaf_status clean_batch(sheaf_rings *rings)
{
    sheaf_device *device = rings->device;
    sheaf_stripes *work = &rings->work;
    const bool all = rings->settings.method == SHEAF_ALL_RINGS;
    follow_columns(rings);
    if (all)
        SHEAF_CHECK(sheaf_stripes_peak(device, work, sheaf_slab_extent(work->slab),
                                       (sheaf_totals){rings->peaks, rings->totals.lines}));
    SHEAF_CHECK(sheaf_stripes_turn(device, work, turned_extent(rings)));
    if (all)
        SHEAF_CHECK(remove_dead(rings));
    SHEAF_CHECK(device->ops->sort(device, &rings->columns));
    follow_columns(rings);
    if (all)
        SHEAF_CHECK(remove_large(rings));
    SHEAF_CHECK(median(rings, work->turned, work->smooth, work->slab.lines, rings->settings.width));
    return sheaf_stripes_return(device, work, turned_extent(rings));
}

static sheaf_status destripe(const sheaf_rings *rings, float *values, sheaf_slab slab)
{
    const sheaf_stripe_arrays arrays = {values, values, NULL, SHEAF_FLOAT32, SHEAF_FLOAT32, {0, slab.line_stride, 1}};
    for (int first = 0; first < slab.slices; first += VSNR_BATCH) {
        sheaf_striped_image sinograms[VSNR_BATCH];
        for (int index = 0; index < VSNR_BATCH; index++)
            sinograms[index] = (sheaf_striped_image){sheaf_slab_line(slab, first + index, 0)};
        SHEAF_CHECK(sheaf_destripe(rings->destriper, &arrays, sinograms, sheaf_min(VSNR_BATCH, slab.slices - first)));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_rings_apply(sheaf_rings *rings, float *values, sheaf_slab slab)
{
    if (rings->destriper)
        return destripe(rings, values, slab);
    sheaf_stripes *work = &rings->work;
    work->slab = slab;
    work->peaks = rings->settings.method == SHEAF_ALL_RINGS ? rings->peaks : NULL;
    work->sums = rings->totals.lines;
    work->flagged = rings->totals.planes;
    work->contrast = (float)rings->settings.contrast;
    work->ranking.length = slab.columns;
    rings->columns.length = slab.lines;
    for (int first = 0; first < slab.slices; first += rings->batch) {
        work->sinograms = values + sheaf_slab_line(slab, first, 0);
        work->ranking.runs = work->slab.slices = (int)sheaf_min(rings->batch, slab.slices - first);
        rings->columns.runs = work->slab.slices * slab.columns;
        SHEAF_CHECK(clean_batch(rings));
    }
    return SHEAF_OK;
}

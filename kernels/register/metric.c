#include "kernels/register/correlation_steps.h"
#include "kernels/register/stages.h"

static sheaf_status correlate(sheaf_registrar *registrar, sheaf_score *score)
{
    const sheaf_pairing *pairing = &registrar->pairing;
    sheaf_blur box = sheaf_registrar_blur(registrar, score);
    for (int axis = 0; axis < 3; axis++)
        sheaf_blur_box(
            &box, axis,
            pairing->size[axis] > 1 ? (int)ceil(registrar->settings.radius * (double)pairing->aspect[axis] - 1e-3) : 0);
    SHEAF_CHECK(sheaf_correlation_measure(registrar->device, pairing, &box));
    return sheaf_correlation_pull(registrar->device, pairing, &box);
}

static void set_bins(sheaf_density *density, int bins)
{
    const double sigma = fmax(bins / 64.0, 1);
    double total = 0;
    density->bins = bins;
    density->reach = (int)ceil(3 * sigma);
    density->padded = bins + 2 * density->reach;
    for (int offset = -density->reach; offset <= density->reach; offset++)
        total += exp(-offset * offset / (2 * sigma * sigma));
    for (int offset = -density->reach; offset <= density->reach; offset++) {
        const double weight = exp(-offset * offset / (2 * sigma * sigma)) / total;
        density->weights[density->reach + offset] = (float)weight;
        density->slopes[density->reach + offset] = (float)(weight * offset / (sigma * sigma));
    }
}

static sheaf_status count(sheaf_device *device, const sheaf_density *density)
{
    const sheaf_pairing *pairing = &density->pairing;
    const int voxels = pairing->size[0] * pairing->size[1] * pairing->size[2], bins = density->bins;
    uint32_t *counts = density->counts;
    __typeof__(&sheaf_density_count_cuda) on_card = SHEAF_IF_CUDA(sheaf_density_count_cuda);
    if (on_card && device->kind == SHEAF_CUDA)
        return on_card(device, density);
#pragma omp parallel for num_threads(device->threads) reduction(+ : counts[:bins * bins]) if (voxels > 16 * bins * bins)
    for (int index = 0; index < voxels; index++) {
        const int bin = sheaf_bin_of(bins, pairing->fixed[index], pairing->warped[index]);
        if (bin >= 0)
            counts[bin]++;
    }
    return SHEAF_OK;
}

static sheaf_status tabulate(sheaf_device *device, const sheaf_density *density)
{
    const int bins = density->bins, padded = density->padded;
    __typeof__(&sheaf_density_tables_cuda) on_card = SHEAF_IF_CUDA(sheaf_density_tables_cuda);
    if (on_card && device->kind == SHEAF_CUDA)
        return on_card(device, density);
    SHEAF_CHECK(sheaf_density_blur_warped(device, density, (sheaf_extent){1, bins, padded}));
    SHEAF_CHECK(sheaf_density_blur_fixed(device, density, (sheaf_extent){1, padded + 1, padded}));
    SHEAF_CHECK(sheaf_density_score(device, density, (sheaf_extent){1, padded, padded}));
    SHEAF_CHECK(sheaf_density_slope(device, density, (sheaf_extent){1, bins, padded}));
    return sheaf_density_tabulate(device, density, (sheaf_extent){1, bins, bins});
}

sheaf_status sheaf_metric_run(sheaf_registrar *registrar, sheaf_metric metric, int bins, sheaf_score *score)
{
    sheaf_device *device = registrar->device;
    sheaf_density *density = &registrar->density;
    const int *size = registrar->pairing.size;
    if (metric == SHEAF_LNCC)
        return correlate(registrar, score);
    if (density->bins != bins)
        set_bins(density, bins);
    density->pairing = registrar->pairing;
    density->bhattacharyya = metric == SHEAF_BHATTACHARYYA;
    density->score = score;
    SHEAF_CHECK(count(device, density));
    SHEAF_CHECK(tabulate(device, density));
    return sheaf_density_pull(device, density,
                              (sheaf_extent){1, (int)sheaf_ceil_div(size[2], SHEAF_PULLED_PLANES), size[0] * size[1]});
}

sheaf_status sheaf_metric_begin(sheaf_registrar *registrar, sheaf_metric metric, int bins)
{
    sheaf_device *device = registrar->device;
    SHEAF_CHECK(device->ops->clear(device, registrar->scores, sizeof(sheaf_score)));
    SHEAF_CHECK(sheaf_pairing_warp(device, &registrar->pairing, sheaf_extent_of(registrar->pairing.size)));
    SHEAF_CHECK(sheaf_metric_run(registrar, metric, bins, registrar->scores));
    return device->ops->copy(device, registrar->host_scores, registrar->scores, sizeof(sheaf_score));
}

sheaf_status sheaf_metric_measure(sheaf_registrar *registrar, sheaf_metric metric, int bins, sheaf_score *score)
{
    SHEAF_CHECK(sheaf_metric_begin(registrar, metric, bins));
    SHEAF_CHECK(registrar->device->ops->wait(registrar->device));
    *score = *registrar->host_scores;
    return SHEAF_OK;
}

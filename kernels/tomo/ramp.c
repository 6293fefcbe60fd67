#include "kernels/tomo/ramp.h"

#include "kernels/tomo/ops.h"

#include <stdlib.h>

/* A batch of this many complex values stays in a card's L2 cache through all five steps. */
enum { BATCH_VALUES = 1 << 21, BATCH_SLICES = 8 };

struct sheaf_ramp {
    sheaf_device *device;
    sheaf_fft *fft;
    int views, bins;
    sheaf_ramp_rows rows;
    float *response, *weights;
};

static int padded_length(int bins)
{
    int length = 64;
    while (length < 2 * bins)
        length *= 2;
    return length;
}

static int batch_rows(const sheaf_ramp_settings *settings)
{
    return (int)sheaf_clamp(BATCH_SLICES * sheaf_ceil_div(settings->views, 2), 1,
                            BATCH_VALUES / padded_length(settings->bins));
}

int64_t sheaf_ramp_bytes(const sheaf_ramp_settings *settings)
{
    const int64_t length = padded_length(settings->bins), batch = 2 * length * batch_rows(settings);
    return (2 * batch + length + settings->views) * (int64_t)sizeof(float); /* the second batch is cuFFT's */
}

/* `frequency` is in cycles per bin, from 0 to 1/2. */
static double window_at(sheaf_window window, double frequency)
{
    const double angle = M_PI * frequency;
    switch (window) {
    case SHEAF_SHEPP_LOGAN:
        return angle > 0 ? sin(angle) / angle : 1;
    case SHEAF_COSINE:
        return cos(angle);
    case SHEAF_HAMMING:
        return 0.54 + 0.46 * cos(2 * angle);
    case SHEAF_HANN:
        return 0.5 + 0.5 * cos(2 * angle);
    default:
        return 1;
    }
}

/* The transform of the band-limited ramp h[0] = 1/4, h[n] = -1/(pi n)^2 for odd n. Sampling |f| instead would shift
 * the image's mean. Near f = 0 the terms all but cancel, so they are summed in float64. */
static sheaf_status make_response(const sheaf_device *device, sheaf_window window, int length, float *response)
{
    double *cosines = NULL;
    SHEAF_CHECK(SHEAF_NEW(&cosines, length));
    for (int index = 0; index < length; index++)
        cosines[index] = cos(2 * M_PI * index / length);
#pragma omp parallel for num_threads(device->threads) if (length > 4096)
    for (int index = 0; index <= length / 2; index++) {
        double sum = 0;
        for (int64_t tap = 1; tap < length / 2; tap += 2)
            sum += cosines[tap * index & (length - 1)] / (double)(tap * tap);
        const double ramp = 0.25 - 2 * sum / (M_PI * M_PI);
        /* The two transforms together multiply by the length. */
        response[index] = response[(length - index) % length] =
            (float)(ramp * window_at(window, (double)index / length) / length);
    }
    free(cosines);
    return SHEAF_OK;
}

sheaf_status sheaf_ramp_create(sheaf_device *device, const sheaf_ramp_settings *settings, sheaf_ramp **result)
{
    sheaf_status status = SHEAF_OK;
    const int length = padded_length(settings->bins), count = batch_rows(settings);
    float *response = NULL;
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_ramp *ramp = *result;
    *ramp = (sheaf_ramp){.device = device, .views = settings->views, .bins = settings->bins};
    SHEAF_TRY(SHEAF_NEW(&response, length));
    SHEAF_TRY(make_response(device, settings->window, length, response));
    SHEAF_TRY(sheaf_device_clone(device, response, length * (int64_t)sizeof(float), (void **)&ramp->response));
    SHEAF_TRY(sheaf_device_clone(device, settings->weights, settings->views * (int64_t)sizeof(float),
                                 (void **)&ramp->weights));
    ramp->rows = (sheaf_ramp_rows){.count = count,
                                   .length = length,
                                   .zero_padding = settings->zero_padding,
                                   .response = ramp->response,
                                   .weights = ramp->weights};
    SHEAF_TRY(SHEAF_DEVICE_NEW(device, &ramp->rows.rows, 2 * length * count));
    SHEAF_TRY(device->ops->fft_create(device, length, count, ramp->rows.rows, &ramp->fft));
done:
    free(response);
    return status;
}

void sheaf_ramp_destroy(sheaf_ramp *ramp)
{
    if (!ramp)
        return;
    const sheaf_device_ops *ops = ramp->device->ops;
    ops->fft_destroy(ramp->fft);
    ops->release(ramp->rows.rows);
    ops->release(ramp->response);
    ops->release(ramp->weights);
    free(ramp);
}

sheaf_status sheaf_ramp_apply(sheaf_ramp *ramp, float *sinograms, int slices)
{
    sheaf_device *device = ramp->device;
    const sheaf_tomo_ops *ops = sheaf_tomo_ops_for(device);
    sheaf_ramp_rows rows = ramp->rows;
    rows.sinograms = sinograms;
    rows.slab = sheaf_sinogram_slab(slices, ramp->views, ramp->bins);
    for (rows.first = 0; rows.first < slices * sheaf_ceil_div(ramp->views, 2); rows.first += rows.count) {
        SHEAF_CHECK(ops->pad_rows(device, &rows));
        SHEAF_CHECK(device->ops->fft_run(device, ramp->fft, rows.rows, false));
        SHEAF_CHECK(ops->shape_rows(device, &rows));
        SHEAF_CHECK(device->ops->fft_run(device, ramp->fft, rows.rows, true));
        SHEAF_CHECK(ops->crop_rows(device, &rows));
    }
    return SHEAF_OK;
}

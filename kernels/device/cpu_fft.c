#include "kernels/device/backends.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>

struct sheaf_fft {
    fftwf_plan plans[2]; /* of one array: forward, inverse */
    sheaf_fft_shape shape;
};

/* FFTW's planner is one per process, and not thread-safe. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

sheaf_status sheaf_fftw_create(sheaf_device *device, const sheaf_fft_shape *shape, float *sample, sheaf_fft **fft)
{
    (void)device;
    SHEAF_CHECK(SHEAF_NEW(fft, 1));
    fftwf_complex *spectrum = (fftwf_complex *)sample;
    fftwf_plan *plans = (*fft)->plans;
    /* Timed planning would pick other algorithms, and so other bits, from run to run. */
    const unsigned flags = FFTW_ESTIMATE | (sheaf_fft_floats(shape) % 16 ? FFTW_UNALIGNED : 0);
    (*fft)->shape = *shape;
    pthread_mutex_lock(&planner);
    if (shape->real) {
        plans[0] = fftwf_plan_dft_r2c(shape->rank, shape->lengths, sample, spectrum, flags);
        plans[1] = fftwf_plan_dft_c2r(shape->rank, shape->lengths, spectrum, sample, flags);
    } else {
        plans[0] = fftwf_plan_dft(shape->rank, shape->lengths, spectrum, spectrum, FFTW_FORWARD, flags);
        plans[1] = fftwf_plan_dft(shape->rank, shape->lengths, spectrum, spectrum, FFTW_BACKWARD, flags);
    }
    pthread_mutex_unlock(&planner);
    if (!plans[0] || !plans[1])
        return sheaf_fail(SHEAF_FAILED, "FFTW cannot plan a transform of length %d", shape->lengths[0]);
    return SHEAF_OK;
}

sheaf_status sheaf_fftw_run(sheaf_device *device, sheaf_fft *fft, float *arrays, bool inverse)
{
#pragma omp parallel for num_threads(device->threads)
    for (int64_t index = 0; index < fft->shape.count; index++) {
        float *values = arrays + index * sheaf_fft_floats(&fft->shape);
        fftwf_complex *spectrum = (fftwf_complex *)values;
        if (!fft->shape.real)
            fftwf_execute_dft(fft->plans[inverse], spectrum, spectrum);
        else if (inverse)
            fftwf_execute_dft_c2r(fft->plans[inverse], spectrum, values);
        else
            fftwf_execute_dft_r2c(fft->plans[inverse], values, spectrum);
    }
    return SHEAF_OK;
}

void sheaf_fftw_destroy(sheaf_fft *fft)
{
    if (!fft)
        return;
    pthread_mutex_lock(&planner);
    fftwf_destroy_plan(fft->plans[0]);
    fftwf_destroy_plan(fft->plans[1]);
    pthread_mutex_unlock(&planner);
    free(fft);
}

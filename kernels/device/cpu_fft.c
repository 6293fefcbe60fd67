#include "kernels/device/backends.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>

struct sheaf_fft {
    fftwf_plan plans[2]; /* forward, inverse */
    sheaf_fft_shape shape;
    int together; /* the arrays of a plan */
};

/* FFTW's planner is one per process, and not thread-safe. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

/* Neighbours among interleaved arrays share cache lines and vector registers. */
static int arrays_together(const sheaf_fft_shape *shape)
{
    int together = shape->interleaved ? 64 : 1;
    while (shape->count % together != 0)
        together--;
    return together;
}

sheaf_status sheaf_fftw_create(sheaf_device *device, const sheaf_fft_shape *shape, float *sample, sheaf_fft **fft)
{
    (void)device;
    SHEAF_CHECK(SHEAF_NEW(fft, 1));
    fftwf_complex *spectrum = (fftwf_complex *)sample;
    fftwf_plan *plans = (*fft)->plans;
    /* Timed planning would pick other algorithms, and so other bits, from run to run. */
    const unsigned flags = FFTW_ESTIMATE | (sheaf_fft_floats(shape) % 16 || shape->interleaved ? FFTW_UNALIGNED : 0);
    (*fft)->shape = *shape;
    (*fft)->together = arrays_together(shape);
    pthread_mutex_lock(&planner);
    if (shape->real) {
        plans[0] = fftwf_plan_dft_r2c(shape->rank, shape->lengths, sample, spectrum, flags);
        plans[1] = fftwf_plan_dft_c2r(shape->rank, shape->lengths, spectrum, sample, flags);
    } else {
        const int stride = shape->interleaved ? shape->count : 1;
        for (int inverse = 0; inverse < 2; inverse++)
            plans[inverse] =
                fftwf_plan_many_dft(shape->rank, shape->lengths, (*fft)->together, spectrum, NULL, stride, 1, spectrum,
                                    NULL, stride, 1, inverse ? FFTW_BACKWARD : FFTW_FORWARD, flags);
    }
    pthread_mutex_unlock(&planner);
    if (!plans[0] || !plans[1])
        return sheaf_fail(SHEAF_FAILED, "FFTW cannot plan a transform of length %d", shape->lengths[0]);
    return SHEAF_OK;
}

sheaf_status sheaf_fftw_run(sheaf_device *device, sheaf_fft *fft, float *arrays, bool inverse)
{
#pragma omp parallel for num_threads(device->threads) if (fft->shape.count > fft->together)
    for (int64_t index = 0; index < fft->shape.count; index += fft->together) {
        float *values = arrays + index * (fft->shape.interleaved ? 2 : sheaf_fft_floats(&fft->shape));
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

/* Called with the planner locked. */
static sheaf_status run_once(fftw_plan plan, const int lengths[3])
{
    pthread_mutex_unlock(&planner);
    if (!plan)
        return sheaf_fail(SHEAF_FAILED, "FFTW cannot plan a transform of %d x %d x %d", lengths[0], lengths[1],
                          lengths[2]);
    fftw_execute(plan);
    pthread_mutex_lock(&planner);
    fftw_destroy_plan(plan);
    pthread_mutex_unlock(&planner);
    return SHEAF_OK;
}

sheaf_status sheaf_real_transform(const int lengths[3], double *values)
{
    pthread_mutex_lock(&planner);
    return run_once(fftw_plan_dft_r2c(3, lengths, values, (fftw_complex *)values, FFTW_ESTIMATE | FFTW_UNALIGNED),
                    lengths);
}

sheaf_status sheaf_even_transform(const int lengths[3], double *values)
{
    const fftw_r2r_kind kinds[] = {FFTW_REDFT00, FFTW_REDFT00, FFTW_REDFT00};
    int longer[3], rank = 0;
    for (int axis = 0; axis < 3; axis++)
        if (lengths[axis] > 1)
            longer[rank++] = lengths[axis];
    pthread_mutex_lock(&planner);
    return run_once(fftw_plan_r2r(rank, longer, values, values, kinds, FFTW_ESTIMATE | FFTW_UNALIGNED), lengths);
}

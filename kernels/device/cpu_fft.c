#include "kernels/device/backends.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdlib.h>

struct sheaf_fft {
    fftwf_plan plans[2]; /* of one row: forward, inverse */
    int length, rows;
};

/* FFTW's planner is one per process, and not thread-safe. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

sheaf_status sheaf_fftw_create(sheaf_device *device, int length, int rows, float *sample, sheaf_fft **fft)
{
    (void)device;
    SHEAF_CHECK(SHEAF_NEW(fft, 1));
    fftwf_complex *row = (fftwf_complex *)sample;
    /* Timed planning would pick other algorithms, and so other bits, from run to run. */
    const unsigned flags = FFTW_ESTIMATE | (length % 8 ? FFTW_UNALIGNED : 0);
    pthread_mutex_lock(&planner);
    **fft = (sheaf_fft){{fftwf_plan_dft_1d(length, row, row, FFTW_FORWARD, flags),
                         fftwf_plan_dft_1d(length, row, row, FFTW_BACKWARD, flags)},
                        length,
                        rows};
    pthread_mutex_unlock(&planner);
    if (!(*fft)->plans[0] || !(*fft)->plans[1])
        return sheaf_fail(SHEAF_FAILED, "FFTW cannot plan a transform of length %d", length);
    return SHEAF_OK;
}

sheaf_status sheaf_fftw_run(sheaf_device *device, sheaf_fft *fft, float *rows, bool inverse)
{
#pragma omp parallel for num_threads(device->threads)
    for (int64_t index = 0; index < fft->rows; index++) {
        fftwf_complex *row = (fftwf_complex *)rows + index * fft->length;
        fftwf_execute_dft(fft->plans[inverse], row, row);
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

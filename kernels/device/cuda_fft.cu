#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/device/backends.h"
}

#include <cstdlib>
#include <cufft.h>

struct sheaf_fft {
    cufftHandle plan;
    bool planned;
};

static sheaf_status check(cufftResult result, const char *action)
{
    if (result == CUFFT_SUCCESS)
        return SHEAF_OK;
    return sheaf_fail(SHEAF_FAILED, "cuFFT failed to %s: %s %d", action,
                      result == CUFFT_ALLOC_FAILED ? "out of device memory, error" : "error", result);
}

sheaf_status sheaf_cufft_create(sheaf_device *device, int length, int rows, float *, sheaf_fft **fft)
{
    SHEAF_CHECK(SHEAF_NEW(fft, 1));
    SHEAF_CHECK(check(cufftPlan1d(&(*fft)->plan, length, CUFFT_C2C, rows), "plan"));
    (*fft)->planned = true;
    return check(cufftSetStream((*fft)->plan, sheaf_stream(device)), "take a stream");
}

sheaf_status sheaf_cufft_run(sheaf_device *, sheaf_fft *fft, float *rows, bool inverse)
{
    auto *values = reinterpret_cast<cufftComplex *>(rows);
    return check(cufftExecC2C(fft->plan, values, values, inverse ? CUFFT_INVERSE : CUFFT_FORWARD), "transform");
}

void sheaf_cufft_destroy(sheaf_fft *fft)
{
    if (fft && fft->planned)
        cufftDestroy(fft->plan);
    free(fft);
}

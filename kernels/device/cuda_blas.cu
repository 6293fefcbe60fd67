#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/device/backends.h"
}

#include <cublas_v2.h>

static sheaf_status check(cublasStatus_t result, const char *action)
{
    return result == CUBLAS_STATUS_SUCCESS
               ? SHEAF_OK
               : sheaf_fail(SHEAF_FAILED, "cuBLAS failed to %s: %s", action, cublasGetStatusString(result));
}

/* Starting takes long enough that jobs with no product should not wait for it. */
static sheaf_status start(sheaf_device *device)
{
    cublasHandle_t handle;
    SHEAF_CHECK(check(cublasCreate(&handle), "start"));
    device->blas = handle;
    return check(cublasSetStream(handle, sheaf_stream(device)), "take a stream");
}

/* To cuBLAS, whose columns come first, each array is its own transpose. */
sheaf_status sheaf_cublas_multiply(sheaf_device *device, const sheaf_product *product)
{
    const float one = 1, zero = 0;
    SHEAF_CHECK(device->blas ? SHEAF_OK : start(device));
    return check(cublasSgemmStridedBatched(static_cast<cublasHandle_t>(device->blas), CUBLAS_OP_N, CUBLAS_OP_N,
                                           product->columns, product->rows, product->inner, &one, product->factor,
                                           product->factor_pitch, int64_t{product->inner} * product->factor_pitch,
                                           product->matrix, product->inner, 0, &zero, product->result,
                                           product->result_pitch, int64_t{product->rows} * product->result_pitch,
                                           product->count),
                 "multiply");
}

void sheaf_cublas_close(sheaf_device *device)
{
    if (device->blas)
        cublasDestroy(static_cast<cublasHandle_t>(device->blas));
}

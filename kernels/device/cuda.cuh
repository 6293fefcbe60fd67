/* For CUDA kernels and their launchers. */
#pragma once

#include <cuda_runtime.h>

extern "C" {
#include "kernels/device/device.h"
#include "src/numeric.h"
}

constexpr int SHEAF_WARP = 32, SHEAF_BLOCK = 256;
constexpr unsigned SHEAF_ALL_LANES = ~0u;

inline sheaf_status sheaf_cuda_check(cudaError_t error, const char *action)
{
    if (error == cudaSuccess)
        return SHEAF_OK;
    cudaGetLastError(); /* or the next launch would report it again */
    return sheaf_fail(SHEAF_FAILED, "CUDA failed to %s: %s", action, cudaGetErrorString(error));
}

inline sheaf_status sheaf_launched(const char *action)
{
    return sheaf_cuda_check(cudaGetLastError(), action);
}

inline cudaStream_t sheaf_stream(const sheaf_device *device)
{
    return static_cast<cudaStream_t>(device->stream);
}

inline unsigned sheaf_blocks(int64_t count, int64_t per_block = SHEAF_BLOCK)
{
    return static_cast<unsigned>(sheaf_max(1, sheaf_ceil_div(count, per_block)));
}

__device__ inline int64_t sheaf_thread_index()
{
    return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int sheaf_lane()
{
    return threadIdx.x % SHEAF_WARP;
}

__device__ inline int sheaf_warp()
{
    return threadIdx.x / SHEAF_WARP;
}

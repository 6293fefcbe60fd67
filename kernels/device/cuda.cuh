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

inline int sheaf_processors(const sheaf_device *device)
{
    int count = 1;
    cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device->ordinal);
    return count;
}

/* The most bytes of shared memory that a block can ask for. */
inline int sheaf_shared_limit(const sheaf_device *device)
{
    int bytes = 0;
    cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device->ordinal);
    return bytes;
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

/* The same pointer to global memory, but the compiler cannot see what it is made of. Otherwise it takes the address
 * apart, and adds the parts up again for every load. */
template <typename Type>
__device__ const Type *settled(const Type *pointer)
{
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
}

/* The floor of a number below 2^22, as an integer and as a float, with no conversion instruction: those run at a
 * quarter of the rate. Adding 1.5 * 2^23 leaves it in the low bits. */
struct fast_floor {
    static constexpr float SHIFT = 0x1.8p23f;
    float shifted;

    __device__ explicit fast_floor(float value)
    {
        shifted = __fadd_rd(value, SHIFT);
    }

    __device__ float value() const
    {
        return shifted - SHIFT;
    }

    __device__ int index() const
    {
        return __float_as_int(shifted) - __float_as_int(SHIFT);
    }

    /* base + index() * step is at(offset(base, step), step), which takes one instruction. */
    __device__ static unsigned offset(unsigned base, unsigned step)
    {
        return base - __float_as_uint(SHIFT) * step;
    }

    __device__ unsigned at(unsigned offset, unsigned step) const
    {
        return offset + __float_as_uint(shifted) * step;
    }
};

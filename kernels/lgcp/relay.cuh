/* Kernels so short that the gaps between them count. From Hopper on, each may start before the one ahead has ended. */
#pragma once

extern "C" {
#include "kernels/device/step.h"
}

/* Every thread calls this before it writes to global memory, or reads what a kernel may have written. */
__device__ inline void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

/* The next one's blocks may then take what room is left, and get ready. Otherwise they start as this one's end. */
__device__ inline void admit_next_kernel()
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

template <typename Work>
sheaf_status launch_in_relay(sheaf_device *device, void (*kernel)(Work), dim3 blocks, dim3 threads, int shared_bytes,
                             const Work *work, const char *action)
{
    constexpr bool GRAPHS_CAN_RECORD_IT = CUDART_VERSION >= 12030;
    cudaFuncAttributes compiled;
    SHEAF_CHECK(sheaf_cuda_check(cudaFuncGetAttributes(&compiled, kernel), action));
    if (shared_bytes > compiled.maxDynamicSharedSizeBytes)
        SHEAF_CHECK(sheaf_cuda_check(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), action));
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t launch = {blocks,
                                       threads,
                                       static_cast<size_t>(shared_bytes),
                                       sheaf_stream(device),
                                       &early,
                                       GRAPHS_CAN_RECORD_IT && compiled.ptxVersion >= 90};
    return sheaf_cuda_check(cudaLaunchKernelEx(&launch, kernel, *work), action);
}

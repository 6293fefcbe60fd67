/* Streams windows of cells through shared memory. A block works through batches of STEPS lines, and needs one window
 * from each line. The ring holds several batches, each in a stage with two barriers: `full` when its windows have
 * arrived, `spent` when every warp has used them. Warps take turns to refill a stage, and otherwise never wait for one
 * another. Needs Ampere; Hopper copies a window with one instruction. */
#pragma once

#include "kernels/tomo/tensor_cells.cuh"

constexpr int MAX_STAGES = 8;

/* Lets a block of `kernel` have all the shared memory there is, and says how much that leaves for windows. None if the
 * kernel has no barriers, as when it was built empty for an older card. */
template <typename Kernel>
sheaf_status reserve_windows(const sheaf_device *device, Kernel kernel, int *bytes)
{
    cudaFuncAttributes attributes;
    SHEAF_CHECK(sheaf_cuda_check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel"));
    const int limit = sheaf_shared_limit(device) - static_cast<int>(attributes.sharedSizeBytes);
    *bytes = attributes.sharedSizeBytes > 0 ? limit : 0;
    return sheaf_cuda_check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit),
                            "reserve shared memory");
}

/* How many stages of `stage_bytes` a block of `kernel` can have. */
template <typename Kernel>
sheaf_status count_stages(const sheaf_device *device, Kernel kernel, int stage_bytes, int *stages)
{
    int bytes = 0;
    SHEAF_CHECK(reserve_windows(device, kernel, &bytes));
    *stages = static_cast<int>(sheaf_min(bytes / stage_bytes, MAX_STAGES));
    return SHEAF_OK;
}

#if __CUDA_ARCH__ >= 800

/* Older toolkits know only copies that may reach another block, which some later cards make by a system call. */
#if CUDART_VERSION >= 12080
#define RING_SPACE "shared::cta"
#else
#define RING_SPACE "shared::cluster"
#endif

struct ring_barrier {
    uint64_t state;

    __device__ unsigned address() const
    {
        return static_cast<unsigned>(__cvta_generic_to_shared(&state));
    }

    __device__ void init(int arrivals)
    {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
    }

    __device__ void arrive()
    {
        asm volatile("{ .reg .b64 token; mbarrier.arrive.shared.b64 token, [%0]; }" ::"r"(address()) : "memory");
    }

#if __CUDA_ARCH__ >= 900
    /* Arrives once `bytes` have been copied to shared memory. */
    __device__ void arrive_with(unsigned target, const char *source, int bytes)
    {
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
        asm volatile("cp.async.bulk." RING_SPACE
                     ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(target),
                     "l"(source), "r"(bytes), "r"(address())
                     : "memory");
    }
#endif

    __device__ void wait(int parity)
    {
#if __CUDA_ARCH__ >= 900
#define RING_WAIT "mbarrier.try_wait"
#else
#define RING_WAIT "mbarrier.test_wait"
#endif
        for (unsigned passed = 0; !passed;)
            asm volatile("{ .reg .pred p; " RING_WAIT ".parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(passed)
                         : "r"(address()), "r"(parity)
                         : "memory");
#undef RING_WAIT
    }
};

template <int CELL_BYTES, int STEPS, int WARPS>
class window_ring
{
  public:
    /* The whole block makes it together. */
    __device__ window_ring(int window, int stages) : window_bytes(window * CELL_BYTES), stages(stages)
    {
        extern __shared__ uint4 windows[];
        __shared__ ring_barrier barriers[2][MAX_STAGES];
        base = static_cast<unsigned>(__cvta_generic_to_shared(windows));
        full = barriers[0];
        spent = barriers[1];
        /* Tiles read past what was fetched, with zero weights; but zero times a leftover NaN is NaN. */
        for (int index = threadIdx.x; index < stages * STEPS * window_bytes / 16; index += blockDim.x)
            windows[index] = make_uint4(0, 0, 0, 0);
        if (threadIdx.x < stages) {
            full[threadIdx.x].init(STEPS);
            spent[threadIdx.x].init(WARPS);
        }
#if __CUDA_ARCH__ >= 900
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
        __syncthreads();
    }

    __device__ unsigned window_address(int stage, int step) const
    {
        return base + (stage * STEPS + step) * window_bytes;
    }

    /* A whole warp calls this from `fill`; lane s names the window of step s. What the warp has written to shared
     * memory becomes visible along with the windows. */
    __device__ void fetch(int stage, const char *source, int cells)
    {
        const int lane = sheaf_lane(), bytes = cells * CELL_BYTES;
#if __CUDA_ARCH__ >= 900
        __syncwarp();
        if (lane < STEPS)
            full[stage].arrive_with(window_address(stage, lane), source, bytes);
#else
        for (int step = 0; step < STEPS; step++) {
            const uint64_t from = __shfl_sync(SHEAF_ALL_LANES, reinterpret_cast<uint64_t>(source), step);
            const int end = __shfl_sync(SHEAF_ALL_LANES, bytes, step);
            for (int offset = lane * 16; offset < end; offset += SHEAF_WARP * 16)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(window_address(stage, step) + offset),
                             "l"(from + offset)
                             : "memory");
        }
        asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(full[stage].address()) : "memory");
        __syncwarp();
        if (lane < STEPS)
            full[stage].arrive();
#endif
    }

    /* Calls fill(batch, stage) on one warp and later use(batch, stage) on all, for every batch in order. */
    template <typename Fill, typename Use>
    __device__ void run(int batches, Fill fill, Use use)
    {
        static_assert(WARPS >= MAX_STAGES, "each stage has a warp for its first fill");
        const int warp = sheaf_warp();
        /* Refilling a stage that was used a little earlier spares the wait for the slowest warp. */
        const int lag = (stages - 1) / 2;
        if (warp < min(stages, batches))
            fill(warp, warp);
        for (int batch = 0, stage = 0, parity = 0; batch < batches; batch++) {
            full[stage].wait(parity);
            __syncwarp();
            use(batch, stage);
            __syncwarp();
            if (sheaf_lane() == 0)
                spent[stage].arrive();
            const int next = batch - lag + stages;
            if (batch % WARPS == warp && batch >= lag && next < batches) {
                const bool wrapped = stage < lag;
                const int old = stage - lag + (wrapped ? stages : 0);
                spent[old].wait(parity ^ wrapped);
                __syncwarp();
                fill(next, old);
            }
            if (++stage == stages)
                stage = 0, parity ^= 1;
        }
    }

  private:
    unsigned base;
    int window_bytes, stages;
    ring_barrier *full, *spent;
};

#endif

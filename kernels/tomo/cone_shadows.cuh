/* Brings a block's shadows on the detector to shared memory. One warp does that, while the others sum. */
#pragma once

#include "kernels/device/cuda.cuh"

#include <cudaTypedefs.h>

template <typename Cell>
struct packed_views {
    static constexpr int CHUNK = 16 / sizeof(Cell); /* cells in one copy; rows and cutouts start at a multiple */

    CUtensorMap map; /* for Hopper's copy engine */
    Cell *cells;
    int views, rows, pitch;

    __device__ Cell *at(int number, int row, int column) const
    {
        return cells + (static_cast<int64_t>(number) * rows + row) * pitch + column;
    }

    __device__ bool has(int row, int column) const
    {
        return static_cast<unsigned>(row) < rows && static_cast<unsigned>(column) < pitch;
    }
};

/* A part of a packed view. Where it overhangs the view, it holds zeros. */
struct cutout {
    int first_row, rows, first_column, columns;
    int number;
};

/* The cells of a stage, from one on. */
template <typename Cell, int PITCH>
struct staged_cells {
    static constexpr int ROW_BYTES = PITCH * sizeof(Cell);
    unsigned address;

    __device__ Cell operator()(int row, int column) const
    {
        return static_cast<const Cell *>(__cvta_shared_to_generic(address))[row * PITCH + column];
    }

    __device__ void climb(int rows)
    {
        address += rows * ROW_BYTES;
    }
};

/* Two stages of HEIGHT rows of PITCH cells. A whole warp makes this and fills them, first stage 0 and then in turn. */
template <typename Cell, int HEIGHT, int PITCH>
class shadow_stages
{
    static constexpr int BAND = 8; /* rows that the copy engine takes at a time */
    static constexpr int ROW_BYTES = PITCH * sizeof(Cell), BAND_BYTES = BAND * ROW_BYTES;
    static_assert(HEIGHT % BAND == 0 && BAND_BYTES % 128 == 0, "the copy engine writes whole, aligned bands");

  public:
    static constexpr int BYTES = 2 * HEIGHT * ROW_BYTES; /* of dynamic shared memory */

    /* Fills in the map, on a card that can use it. */
    static sheaf_status describe(const sheaf_device *device, packed_views<Cell> *packed)
    {
        int generation = 0;
        SHEAF_CHECK(
            sheaf_cuda_check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, device->ordinal),
                             "describe a card"));
        if (generation != 9)
            return SHEAF_OK;
        void *encode = nullptr;
#if CUDART_VERSION >= 12050
        const cudaError_t error =
            cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
#else
        const cudaError_t error = cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &encode, cudaEnableDefault);
#endif
        SHEAF_CHECK(sheaf_cuda_check(error, "find the copy engine"));
        const cuuint64_t pitch = packed->pitch, rows = packed->rows, views = packed->views;
        const cuuint64_t sizes[] = {pitch, rows, views},
                         strides[] = {pitch * sizeof(Cell), rows * pitch * sizeof(Cell)};
        const cuuint32_t band[] = {PITCH, BAND, 1}, steps[] = {1, 1, 1};
        if (!encode ||
            reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(encode)(
                &packed->map, sizeof(Cell) == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64, 3,
                packed->cells, sizes, strides, band, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
            return sheaf_fail(SHEAF_FAILED, "CUDA failed to describe the views to the copy engine");
        return SHEAF_OK;
    }

    __device__ static unsigned address(int stage)
    {
        extern __shared__ __align__(128) char stages[];
        return __cvta_generic_to_shared(stages) + stage * HEIGHT * ROW_BYTES;
    }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __device__ shadow_stages()
    {
        if (is_elected())
            asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(barrier())
                         : "memory");
        __syncwarp();
    }

    /* Returns when the cutout has arrived. */
    __device__ void fill(int stage, const packed_views<Cell> &packed, const cutout cut) const
    {
        const unsigned bands = (cut.rows + BAND - 1u) / BAND;
        if (is_elected()) {
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier()), "r"(bands * BAND_BYTES)
                         : "memory");
#pragma unroll 1
            for (int band = 0; band < bands; band++)
                asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                             "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(address(stage) + band * BAND_BYTES),
                             "l"(&packed.map), "r"(cut.first_column), "r"(cut.first_row + band * BAND), "r"(cut.number),
                             "r"(barrier())
                             : "memory");
        }
        __syncwarp();
        for (unsigned arrived = 0; !arrived;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                         : "=r"(arrived)
                         : "r"(barrier()), "r"(stage)
                         : "memory");
    }

  private:
    __device__ static unsigned barrier()
    {
        __shared__ uint64_t state;
        return __cvta_generic_to_shared(&state);
    }

    /* True in one lane. Told so, the compiler does not loop over the lanes to give the copy engine its orders. */
    __device__ static bool is_elected()
    {
        unsigned elected;
        asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
        return elected;
    }
#else
    __device__ void fill(int stage, const packed_views<Cell> &packed, const cutout cut) const
    {
        constexpr int CHUNK = packed_views<Cell>::CHUNK;
        static_assert(PITCH <= SHEAF_WARP * CHUNK, "a warp copies whole rows");
        if (cut.rows == 0)
            return;
        const int chunks = (cut.columns + CHUNK - 1) / CHUNK, at_once = SHEAF_WARP / chunks;
        const int line = sheaf_lane() / chunks, across = sheaf_lane() % chunks * CHUNK;
        const int column = cut.first_column + across, end = line < at_once ? cut.first_row + cut.rows : cut.first_row;
        const Cell *source = settled(packed.at(cut.number, cut.first_row + line, column));
        unsigned target = address(stage) + line * ROW_BYTES + across * sizeof(Cell);
#if __CUDA_ARCH__ >= 800
#pragma unroll 8
        for (int row = cut.first_row + line; row < end; row += at_once) {
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                         "r"(packed.has(row, column) ? 16 : 0)
                         : "memory");
            source += at_once * packed.pitch;
            target += at_once * ROW_BYTES;
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
#else
        constexpr int GROUP = 8; /* these are read before any is written, so that the waits overlap */
        for (int first = cut.first_row + line; first < end; first += GROUP * at_once) {
            uint4 held[GROUP];
#pragma unroll
            for (int index = 0, row = first; index < GROUP; index++, row += at_once, source += at_once * packed.pitch)
                held[index] = row < end && packed.has(row, column) ? *reinterpret_cast<const uint4 *>(source) : uint4{};
#pragma unroll
            for (int index = 0, row = first; index < GROUP; index++, row += at_once, target += at_once * ROW_BYTES)
                if (row < end)
                    *static_cast<uint4 *>(__cvta_shared_to_generic(target)) = held[index];
        }
#endif
    }
#endif
};

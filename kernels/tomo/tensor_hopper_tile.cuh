/* The product at the heart of Hopper's kernels: 64 outputs x 32 rows of sparse weights, in the registers of a team of
 * four warps, times 32 rows x 64 slices of data in shared memory. A row is one part of a cell. Products run while the
 * team goes on, and exist only in code built for sm_90a. */
#pragma once

#include "kernels/tomo/tensor_pack.cuh"

constexpr int PRODUCT_ROWS = 32, TEAM_WARPS = 4;

/* The tensor cores read rows with their pieces shuffled, in a pattern that follows the address and repeats after this
 * many rows. They are stored so in global memory too, and copied as they are. */
constexpr int SWIZZLE_ROWS = 8, SWIZZLE_BYTES = SWIZZLE_ROWS * PART_BYTES;

__device__ inline void store_piece(char *rows, int64_t row, int piece, uint4 values)
{
    reinterpret_cast<uint4 *>(rows + row * PART_BYTES)[piece ^ (row & (SWIZZLE_ROWS - 1))] = values;
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* The half of a matrix descriptor that varies, for the rows from an address in shared memory on. */
__device__ inline unsigned row_descriptor(unsigned address)
{
    return address / 16 | SWIZZLE_BYTES / 16 << 16;
}

constexpr unsigned DESCRIPTOR_PER_PRODUCT = PRODUCT_ROWS * PART_BYTES / 16;

__device__ inline void begin_products()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void end_products()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ inline void await_products()
{
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

struct sparse_tile : tile_sums {
    /* Starts a product. The `pattern` that counts is that of the first (0) or last (1) two lanes of each quad. */
    template <int PATTERN_LANES>
    __device__ void add(const unsigned (&weights)[4], unsigned pattern, unsigned descriptor)
    {
        constexpr uint64_t SWIZZLED = uint64_t{1} << 62 | uint64_t{SWIZZLE_BYTES / 16} << 32;
#define EIGHT(index) "+f"(sums[index][0]), "+f"(sums[index][1]), "+f"(sums[index][2]), "+f"(sums[index][3])
        asm volatile("wgmma.mma_async.sp.sync.aligned.m64n64k32.f32.f16.f16 "
                     "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
                     "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
                     "{%32, %33, %34, %35}, %36, %37, %38, 1, 1, 1, 1;"
                     : EIGHT(0), EIGHT(1), EIGHT(2), EIGHT(3), EIGHT(4), EIGHT(5), EIGHT(6), EIGHT(7)
                     : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "l"(SWIZZLED | descriptor),
                       "r"(pattern), "n"(PATTERN_LANES));
#undef EIGHT
    }

    /* Keeps the compiler from moving other uses of the sums in among the products. */
    __device__ void settle()
    {
#pragma unroll
        for (float(&eight)[4] : sums)
            asm volatile("" : "+f"(eight[0]), "+f"(eight[1]), "+f"(eight[2]), "+f"(eight[3])::"memory");
    }
};

#endif

/* The product at the heart of Ampere's kernels: 16 outputs x 16 cells of weights, made in registers, times
 * 16 cells x 64 slices of data in shared memory. In mma.m16n8k16's layout a lane holds outputs lane / 4 and
 * lane / 4 + 8, and of each eight cells or slices the two from 2 * (lane % 4) on. */
#pragma once

#include "kernels/tomo/tensor_cells.cuh"
#include "kernels/tomo/tensor_sums.cuh"

/* A lane's weights, as [cells 0-7 or 8-15][outputs 0-7 or 8-15]. */
using tile_weights = half_pair[2][2];

/* A lane gives the address of cell `lane % 16`, plus this. */
__device__ inline unsigned lane_slice_offset()
{
    return sheaf_lane() / 16 * 16;
}

/* The cells of a window that a tile needs: `products` runs of them, from `offset` bytes into it. */
struct alignas(8) tile_cells {
    float shift; /* relates them to the positions that weights are made from */
    uint16_t offset, products;
};

/* A shift that makes every weight 0. */
constexpr float FAR = 1e9f;

constexpr int TILES = 2; /* of a warp. A block has one for each lane, so that a warp can place them all at once. */
constexpr int TILE_WARPS = SHEAF_WARP / TILES;

struct alignas(16) warp_cells {
    tile_cells tiles[TILES];
};

/* The window of a line, and this lane's tile in it. */
struct placed_window {
    int first_cell, cells;
    tile_cells tile;

    /* The tile has weights in the cells from `first` to `last`, which may reach beyond the line's `length`. A product
     * takes RUN cells; where it runs over the line's end it must find the zeros of the margin. */
    template <int RUN, int CELL_BYTES>
    __device__ static placed_window around(int first, int last, int length, float shift_of_first_cell)
    {
#if __CUDA_ARCH__ >= 800
        const int products = first <= min(last, length - 1) ? (min(last, length - 1) - first) / RUN + 1 : 0;
        const int lowest = __reduce_min_sync(SHEAF_ALL_LANES, products ? first : length);
        const int reached = first + products * RUN;
        const int end = __reduce_max_sync(SHEAF_ALL_LANES, !products ? 0 : reached > length ? reached : last + 1);
        return {lowest,
                max(end - lowest, 1),
                {products ? shift_of_first_cell : FAR,
                 static_cast<uint16_t>(products ? (first - lowest) * CELL_BYTES : 0), static_cast<uint16_t>(products)}};
#else
        return {};
#endif
    }
};

template <sheaf_precision PRECISION>
struct tile : tile_sums {
    __device__ void add(const tile_weights &weights, unsigned address)
    {
        const unsigned high[4] = {weights[0][0].high, weights[0][1].high, weights[1][0].high, weights[1][1].high};
        const unsigned low[4] = {weights[0][0].low, weights[0][1].low, weights[1][0].low, weights[1][1].low};
        unsigned data[EIGHTS][2];
        load(data, address);
        multiply(high, data);
        if (PRECISION == SHEAF_FULL)
            multiply(low, data);
        if (PRECISION != SHEAF_HALF) {
            load(data, address + PART_BYTES);
            multiply(high, data);
        }
    }

  private:
    __device__ static void load(unsigned (&data)[EIGHTS][2], unsigned address)
    {
#pragma unroll
        for (int eight = 0; eight < EIGHTS; eight += 2)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(data[eight][0]), "=r"(data[eight][1]), "=r"(data[eight + 1][0]),
                           "=r"(data[eight + 1][1])
                         : "r"(address + eight * 16));
    }

    __device__ void multiply(const unsigned (&weights)[4], const unsigned (&data)[EIGHTS][2])
    {
#pragma unroll
        for (int eight = 0; eight < EIGHTS; eight++)
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(sums[eight][0]), "+f"(sums[eight][1]), "+f"(sums[eight][2]), "+f"(sums[eight][3])
                : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(data[eight][0]),
                  "r"(data[eight][1]));
    }
};

/* Offsets into a window must fit tile_cells. */
constexpr int widest_window(sheaf_precision precision)
{
    return UINT16_MAX / cell_bytes(precision);
}

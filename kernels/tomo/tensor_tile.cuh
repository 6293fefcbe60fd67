/* The product at the heart of both tensor-core kernels: 16 outputs x 16 cells of weights, made in registers, times
 * 16 cells x 64 slices of data in shared memory. In mma.m16n8k16's layout a lane holds outputs lane / 4 and
 * lane / 4 + 8, and of each eight cells or slices the two from 2 * (lane % 4) on. */
#pragma once

#include "kernels/tomo/tensor_cells.cuh"

#include <cuda_fp16.h>

/* Two values in float16, and what that rounding left of them. */
struct half_pair {
    unsigned high, low;
};

__device__ inline half_pair split_pair(float first, float second)
{
    const __half2 high = __floats2half2_rn(first, second);
    const __half2 low = __floats2half2_rn(first - __low2float(high), second - __high2float(high));
    return {reinterpret_cast<const unsigned &>(high), reinterpret_cast<const unsigned &>(low)};
}

/* The floor of a small positive number, as an integer and as a float, with no conversion instruction: those run at a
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

    __device__ unsigned index() const
    {
        return __float_as_uint(shifted) - __float_as_uint(SHIFT);
    }
};

/* A lane's weights, as [cells 0-7 or 8-15][outputs 0-7 or 8-15]. */
using tile_weights = half_pair[2][2];

/* A lane gives the address of cell `lane % 16`, plus this. */
__device__ inline unsigned lane_slice_offset()
{
    return sheaf_lane() / 16 * 16;
}

template <sheaf_precision PRECISION>
struct tile {
    static constexpr int EIGHTS = SHEAF_TENSOR_LANES / 8;
    float sums[EIGHTS][4] = {};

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

    /* Moves the sums of this lane's lower (0) or upper (1) output to `target`, or adds them to it. */
    __device__ void flush(int upper, float *target, sheaf_slab slab, const tensor_cells &input, float gain, bool adding)
    {
#pragma unroll
        for (int index = 0; index < 2 * EIGHTS; index++) {
            const int slice = blockIdx.z * SHEAF_TENSOR_LANES + index / 2 * 8 + sheaf_lane() % 4 * 2 + index % 2;
            float &sum = sums[index / 2][2 * upper + index % 2];
            if (target && slice < slab.slices) {
                const float value = sum * gain * power_of_two(input.exponent(slice));
                /* Only this thread touches the address, so the order is fixed; the atomic just spares a load. */
                if (adding)
                    atomicAdd(target + slice * slab.slice_stride, value);
                else
                    target[slice * slab.slice_stride] = value;
            }
            sum = 0;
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

/* Tensor cores truncate as they add, so long sums drift. Full precision moves them to float32 after this many lines. */
constexpr int LINES_PER_FLUSH = 128;

/* An output meets only two neighbouring cells of a line. So its weights are sparse as the tensor cores want them, two
 * in each group of four rows, which doubles their rate. The four lanes of a quad share two outputs, a lower and an
 * upper. One lane makes their weights, and each then takes what falls in its own groups. */
#pragma once

#include "kernels/tomo/tensor_sums.cuh"

constexpr int GROUP_ROWS = 4, QUAD = 4;

/* A position at which every weight is 0. */
constexpr float NOWHERE = 0x1p15f;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* Where an output meets a line: `fraction` past a cell. Positions count from the first cell of a tile's first product.
 * As in fast_floor, sums that are rounded down leave whole numbers in their low bits. */
struct crossing {
    float fraction;
    unsigned groups;  /* in the low half: the group of the cell, plus that of the next */
    unsigned pattern; /* in every four bits: the two cells' places in a group, or 0 and 3 if they are in two */

    __device__ explicit crossing(float position)
    {
        constexpr float ONES = 0x1.8p23f, FOURS = 0x1.4p25f; /* what a float32 of that size counts in */
        const float next_cell = __fadd_rd(position, ONES + 1);
        fraction = position - (next_cell - (ONES + 1));
        groups = __float_as_uint(__fadd_rd(next_cell, __fadd_rd(position, FOURS)));
        /* A byte for each place of the next cell. threadIdx.y is 0, but a constant would be loaded anew each time. */
        const unsigned patterns = 0xee9944cc + threadIdx.y;
        asm("prmt.b32.rc8 %0, %1, 0, %2;" : "=r"(pattern) : "r"(patterns), "r"(__float_as_uint(next_cell)));
    }
};

/* `groups` and `pattern` have a half for each output. */
struct quad_weights {
    half_pair pairs[2];
    unsigned groups, pattern;

    /* weigh(fraction) gives the weights of a crossing's cell and the next. */
    template <typename Weigh>
    __device__ static quad_weights at(float lower_position, float upper_position, Weigh weigh)
    {
        constexpr unsigned LOW_HALVES = 0x5410;
        const crossing lower(lower_position), upper(upper_position);
        return {{weigh(lower.fraction), weigh(upper.fraction)},
                __byte_perm(lower.groups, upper.groups, LOW_HALVES),
                __byte_perm(lower.pattern, upper.pattern, LOW_HALVES)};
    }

    /* Those that a lane of this quad holds, but for the pattern. */
    template <sheaf_precision PRECISION>
    __device__ quad_weights from(int lane) const
    {
        const auto take = [&](unsigned value) { return __shfl_sync(SHEAF_ALL_LANES, value, lane, QUAD); };
        const auto take_pair = [&](half_pair pair) {
            return half_pair{take(pair.high), PRECISION == SHEAF_FULL ? take(pair.low) : 0};
        };
        return {{take_pair(pairs[0]), take_pair(pairs[1])}, take(groups)};
    }
};

/* What lies in a product's groups of rows lane % 4 and lane % 4 + 4. */
template <sheaf_precision PRECISION>
struct lane_weights {
    unsigned high[4], low[4];

    /* Those rows hold the groups of cells `first` and `second`. A group gets both of an output's weights, or either, or
     * none. One shift serves all four cases, since a shift by 64 or more gives 0. */
    __device__ lane_weights(const quad_weights &quad, int first, int second)
    {
#pragma unroll
        for (int index = 0; index < 4; index++) {
            const int upper = index % 2, group = index < 2 ? first : second;
            const int bits = __dp2a_lo(static_cast<int>(quad.groups), 16 << 8 * upper, 32 - 32 * group);
            high[index] = shifted_in(quad.pairs[upper].high, bits);
            low[index] = PRECISION == SHEAF_FULL ? shifted_in(quad.pairs[upper].low, bits) : 0;
        }
    }

  private:
    /* Volatile, so as not to be put off until the products have begun. */
    __device__ static unsigned shifted_in(uint64_t pair, int bits)
    {
        asm volatile("shl.b64 %0, %0, %1;" : "+l"(pair) : "r"(bits));
        return pair >> 32;
    }
};

#endif

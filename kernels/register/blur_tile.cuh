/* A block's part of one plane of a blur: how its threads share it out, and filter it in shared memory. */
#pragma once

/* Each thread finishes a few voxels of one column. */
constexpr int BLUR_COLUMNS = SHEAF_WARP, BLUR_OWN_ROWS = 2, BLUR_WARPS = SHEAF_BLOCK / SHEAF_WARP,
              BLUR_ROWS = BLUR_OWN_ROWS * BLUR_WARPS;

/* The same value, which the assembler must now keep in a register. Otherwise it works it out again for every plane. */
__device__ inline int kept(int value)
{
    return __shfl_sync(SHEAF_ALL_LANES, value, sheaf_lane());
}

/* Into shared memory. */
template <typename Type>
__device__ Type *kept(Type *cell)
{
    return static_cast<Type *>(__cvta_shared_to_generic(kept(static_cast<int>(__cvta_generic_to_shared(cell)))));
}

/* A place is counted from the corner of the block's tile. */
__device__ inline int2 place_in_lattice(int2 place)
{
    return make_int2(blockIdx.x * BLUR_COLUMNS + place.x, blockIdx.y * BLUR_ROWS + place.y);
}

__device__ inline sheaf_site nearest_site(const int size[3], int2 place, int z)
{
    const int2 wanted = place_in_lattice(place);
    return sheaf_site_of(size, min(max(wanted.x, 0), size[0] - 1), min(max(wanted.y, 0), size[1] - 1), z);
}

/* Deals out a tile and its margin in rounds. The side margins come last, so that other warps take aligned runs. */
template <int MARGIN>
struct blur_rounds {
    static constexpr int WIDTH = BLUR_COLUMNS + 2 * MARGIN, HEIGHT = BLUR_ROWS + 2 * MARGIN, PLACES = WIDTH * HEIGHT,
                         COUNT = (PLACES + SHEAF_BLOCK - 1) / SHEAF_BLOCK;

    /* Spare threads repeat the last one. */
    __device__ static int2 place(int round)
    {
        constexpr unsigned MIDDLE = BLUR_COLUMNS * HEIGHT;
        const unsigned number = round * SHEAF_BLOCK + threadIdx.x, side = min(number, PLACES - 1) - MIDDLE,
                       column = side % (2 * MARGIN);
        const int2 in_middle = {sheaf_lane(), round * BLUR_WARPS + sheaf_warp() - MARGIN},
                   at_side =
                       make_int2(column - MARGIN + (column < MARGIN ? 0 : BLUR_COLUMNS), side / (2 * MARGIN) - MARGIN);
        return (round + 1) * SHEAF_BLOCK <= MIDDLE || number < MIDDLE ? in_middle : at_side;
    }

    /* A branch keeps rounds from overlapping, so only one that is less than half full gets it. */
    __device__ static bool is_spare(int round)
    {
        const int first = round * SHEAF_BLOCK;
        return first + SHEAF_BLOCK / 2 > PLACES && first + threadIdx.x >= PLACES;
    }
};

template <int CHANNELS, int RADIUS>
struct blur_tile {
    static constexpr int HEIGHT = BLUR_ROWS + 2 * RADIUS, LINES = CHANNELS * HEIGHT,
                         QUADS = (BLUR_COLUMNS + 2 * RADIUS) / 4 + 1, OWN_QUADS = BLUR_COLUMNS / 4;
    float4 drawn[LINES][QUADS], across[LINES][OWN_QUADS];

    /* In the first channel. */
    __device__ float *cell(int2 place)
    {
        return reinterpret_cast<float *>(drawn[place.y + RADIUS]) + place.x + RADIUS;
    }

    /* One that no filter uses. */
    __device__ float *idle_cell()
    {
        return &drawn[0][QUADS - 1].w;
    }

    __device__ static void draw(float *cell, const float (&values)[CHANNELS])
    {
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++)
            cell[channel * HEIGHT * QUADS * 4] = values[channel];
    }
};

/* A thread's share of filtering a tile. The weights at distance 0 must be 1. */
template <int CHANNELS, int RADIUS>
struct blur_filter {
    using Tile = blur_tile<CHANNELS, RADIUS>;
    const float4 *drawn;
    float4 *across;
    const float *column;

    __device__ explicit blur_filter(Tile &tile)
        : drawn(kept(&tile.drawn[threadIdx.x / Tile::OWN_QUADS][threadIdx.x % Tile::OWN_QUADS])),
          across(kept(*tile.across + threadIdx.x)),
          column(kept(reinterpret_cast<float *>(tile.across[sheaf_warp() * BLUR_OWN_ROWS]) + sheaf_lane()))
    {
    }

    __device__ static float weigh(const float *weights, const float *values)
    {
        float sum = values[RADIUS];
#pragma unroll
        for (int distance = 1; distance <= RADIUS; distance++)
            sum += weights[distance] * (values[RADIUS - distance] + values[RADIUS + distance]);
        return sum;
    }

    /* It makes four values at a time from wide loads. The stores come last, or each round would wait for the one
     * before. */
    __device__ void along_x(const float *weights) const
    {
        constexpr int READ = (2 * RADIUS + 3) / 4 + 1, MADE = Tile::LINES * Tile::OWN_QUADS,
                      ROUNDS = (MADE + SHEAF_BLOCK - 1) / SHEAF_BLOCK, LINES_AT_ONCE = SHEAF_BLOCK / Tile::OWN_QUADS;
        const int rounds = (ROUNDS - 1) * SHEAF_BLOCK + threadIdx.x < MADE ? ROUNDS : ROUNDS - 1;
        float4 results[ROUNDS];
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) {
            if (round >= rounds)
                break;
            float4 quads[READ];
#pragma unroll
            for (int index = 0; index < READ; index++)
                quads[index] = drawn[round * LINES_AT_ONCE * Tile::QUADS + index];
            const float *values = reinterpret_cast<const float *>(quads);
            results[round] = {weigh(weights, values), weigh(weights, values + 1), weigh(weights, values + 2),
                              weigh(weights, values + 3)};
        }
#pragma unroll
        for (int round = 0; round < ROUNDS; round++)
            if (round < rounds)
                across[round * SHEAF_BLOCK] = results[round];
    }

    __device__ void along_y(const float *weights, float (&plane)[BLUR_OWN_ROWS][CHANNELS]) const
    {
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++) {
            float values[BLUR_OWN_ROWS + 2 * RADIUS];
#pragma unroll
            for (int row = 0; row < BLUR_OWN_ROWS + 2 * RADIUS; row++)
                values[row] = column[(channel * Tile::HEIGHT + row) * BLUR_COLUMNS];
#pragma unroll
            for (int row = 0; row < BLUR_OWN_ROWS; row++)
                plane[row][channel] = weigh(weights, values + row);
        }
    }
};

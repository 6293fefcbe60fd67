/* The source's side of a blur on a card. What it reads is sent for a plane ahead, and waits in registers. */
#pragma once

#include "kernels/register/blur_tile.cuh"

template <int LENGTH>
struct blur_arrays {
    static constexpr int COUNT = LENGTH;
    const float *each[SHEAF_MOST_LISTED];

    __device__ void load(unsigned index, float *values) const
    {
#pragma unroll
        for (int array = 0; array != COUNT; array++)
            values[array] = each[array][index];
    }
};

/* A thread's values of some arrays, in a tile and its margin. */
template <int MARGIN>
struct blur_held {
    using Rounds = blur_rounds<MARGIN>;
    unsigned indices[Rounds::COUNT];
    float values[Rounds::COUNT][SHEAF_MOST_LISTED];

    __device__ blur_held(const int size[3], int z)
    {
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++)
            indices[round] = nearest_site(size, Rounds::place(round), z).index;
    }

    /* From so many voxels further on. */
    template <int COUNT>
    __device__ void load(const blur_arrays<COUNT> &arrays, int step)
    {
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++)
            arrays.load(indices[round] += step, values[round]);
    }
};

/* Three planes of the arrays that a source reads round its site, in shared memory, and a fourth on its way. */
template <int ARRAYS, int RADIUS>
struct blur_ring {
    using Rounds = blur_rounds<RADIUS + 1>;
    /* Planes start in the same bank, so that threads which step to different ones do not collide. */
    static constexpr int PLANE = (ARRAYS * Rounds::PLACES + SHEAF_WARP - 1) / SHEAF_WARP * SHEAF_WARP,
                         BYTES = 3 * PLANE * sizeof(float);
    blur_held<RADIUS + 1> coming;
    float *cells[Rounds::COUNT];
    int before = 0, middle = PLANE, after = 2 * PLANE;

    /* In the first plane of the first array. */
    __device__ static float *cell(float *room, int2 place)
    {
        return room + (place.y + RADIUS + 1) * Rounds::WIDTH + place.x + RADIUS + 1;
    }

    __device__ blur_ring(float *room, const int size[3], int z) : coming(size, z)
    {
#pragma unroll
        for (int round = 0; round < Rounds::COUNT && ARRAYS > 0; round++)
            cells[round] = kept(cell(room, Rounds::place(round)));
    }

    /* The plane that has come takes the place of the oldest. */
    __device__ void turn()
    {
        const int oldest = before;
        before = middle, middle = after, after = oldest;
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++)
#pragma unroll
            for (int array = 0; array != ARRAYS; array++)
                cells[round][after + array * Rounds::PLACES] = coming.values[round][array];
    }

    __device__ sheaf_surroundings around(const float *cell) const
    {
        return {{cell, cell + Rounds::PLACES, cell + 2 * Rounds::PLACES, cell + 3 * Rounds::PLACES},
                middle,
                {-1, -Rounds::WIDTH, before - middle},
                {1, Rounds::WIDTH, after - middle}};
    }
};

/* Every card lets a block have this much shared memory. */
constexpr int BLUR_ROOM = 64 * 1024;

/* A thread's share of drawing the source's values on a tile, one plane after another. */
template <typename Steps, int RADIUS>
struct blur_source {
    using Tile = blur_tile<Steps::CHANNELS, RADIUS>;
    using Rounds = blur_rounds<RADIUS>;
    /* With no room for a ring, the source reads the arrays themselves. */
    static constexpr int RINGED =
        sizeof(Tile) + blur_ring<Steps::Around::COUNT, RADIUS>::BYTES <= BLUR_ROOM ? Steps::Around::COUNT : 0;
    using Ring = blur_ring<RINGED, RADIUS>;
    static constexpr int BYTES = sizeof(Tile) + Ring::BYTES;

    const typename Steps::Reads &reads;
    const int *size;
    int last, last_in_ring;
    Ring ring;
    blur_held<RADIUS> here;
    float *tile_cells[Rounds::COUNT];
    const float *ring_cells[Rounds::COUNT];

    /* The ring follows the tile in memory. */
    __device__ blur_source(const typename Steps::Reads &reads, const sheaf_blur &blur, Tile &tile, int first, int end)
        : reads(reads), size(blur.size), last(kept(end - 1)), last_in_ring(kept(min(end, size[2] - 1))),
          ring(reinterpret_cast<float *>(&tile + 1), size, max(first - 1, 0)), here(size, first)
    {
        here.load(reads.at_source, 0);
        send_for_ring(false);
#pragma unroll
        for (int z = first; z < first + 3; z++) {
            ring.turn();
            send_for_ring(z > 0 && z <= last_in_ring);
        }
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++) {
            const int2 place = Rounds::place(round), wanted = place_in_lattice(place);
            const sheaf_site site = nearest_site(size, place, 0);
            const int2 nearest = {place.x + site.along[0] - wanted.x, place.y + site.along[1] - wanted.y};
            const bool stays_zero = !blur.repeats_border && (nearest.x != place.x || nearest.y != place.y);
            if (stays_zero)
                Tile::draw(tile.cell(place), {});
            tile_cells[round] = kept(stays_zero ? tile.idle_cell() : tile.cell(place));
            if constexpr (RINGED > 0)
                ring_cells[round] = kept(Ring::cell(reinterpret_cast<float *>(&tile + 1), nearest));
        }
    }

    __device__ void send_for_ring(bool goes_on)
    {
        if constexpr (RINGED > 0)
            ring.coming.load(reads.around, goes_on ? reads.area : 0);
    }

    /* Once the whole block has drawn this plane. */
    __device__ void go_on_from(int z)
    {
        ring.turn();
        send_for_ring(z + 3 <= last_in_ring);
        here.load(reads.at_source, z < last ? reads.area : 0);
    }

    __device__ sheaf_surroundings around(int round, int z) const
    {
        if constexpr (RINGED > 0)
            return ring.around(ring_cells[round]);
        const float *const *arrays = reads.around.each;
        sheaf_surroundings whole = {{arrays[0], arrays[1], arrays[2], arrays[3]}};
        sheaf_surround(&whole, size, nearest_site(size, Rounds::place(round), z));
        return whole;
    }

    /* The stores come last, or each round would wait for the one before. */
    __device__ void draw(const typename Steps::Work &work, int z) const
    {
        float values[Rounds::COUNT][Steps::CHANNELS];
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++)
            if (!Rounds::is_spare(round)) {
                const sheaf_surroundings surroundings = around(round, z);
                Steps::source(&work, &surroundings, here.values[round], values[round]);
            }
#pragma unroll
        for (int round = 0; round < Rounds::COUNT; round++)
            if (!Rounds::is_spare(round))
                Tile::draw(tile_cells[round], values[round]);
    }
};

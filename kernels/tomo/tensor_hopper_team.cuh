/* How a team of Hopper's kernels sums its two tiles over the lines of a ring. */
#pragma once

#include "kernels/tomo/tensor_hopper_ring.cuh"
#include "kernels/tomo/tensor_hopper_weights.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A line takes PARTS windows: its high parts, and any low ones. In a window, groups of rows from SIDES runs of cells
 * take turns. The sides have the same weights, unless there are two VIEWS. */
template <sheaf_precision PRECISION, int PARTS, int SIDES, int VIEWS>
class tile_team
{
  public:
    static constexpr int LINES = WINDOWS / PARTS; /* of a stage */

    /* The one of the team's tiles, and of a line's views, whose weights this lane makes. */
    __device__ static int own_tile()
    {
        return sheaf_lane() / VIEWS % TEAM_TILES;
    }

    __device__ static int own_view()
    {
        return sheaf_lane() % VIEWS;
    }

    /* weigh(batch, stage, line) returns this lane's quad_weights. flush(sums, tile, adding) moves a tile's sums out. */
    template <typename Weigh, typename Flush>
    __device__ static void run(team_ring &ring, int batches, Weigh weigh, Flush flush)
    {
        int batch = 0;
        do {
            const bool adding = batch > 0;
            const int end = PRECISION == SHEAF_FULL ? min(batch + LINES_PER_FLUSH / LINES, batches) : batches;
            tile_team own(ring.team);
            for (; batch < end; batch++)
                ring.use_next([&](int stage, const ring_stage &state) {
                    own.add_stage(state, [&](int line) { return weigh(batch, stage, line); });
                });
#pragma unroll
            for (int tile = 0; tile < TEAM_TILES; tile++) {
                own.tiles[tile].settle();
                flush(own.tiles[tile], tile, adding);
            }
        } while (PRECISION == SHEAF_FULL && batch < batches);
    }

  private:
    static constexpr int LINE_LANES = TEAM_TILES * VIEWS, LINES_AT_ONCE = QUAD / LINE_LANES;

    struct line_operands {
        quad_weights quads[TEAM_TILES];
        unsigned pattern; /* the first tile's in the first two lanes of a quad, and the second's in the others */
        uint2 descriptors[PARTS];
    };

    int team;
    sparse_tile tiles[TEAM_TILES];
    quad_weights made[LINES / LINES_AT_ONCE];

    __device__ explicit tile_team(int team) : team(team)
    {
        tiles[0].settle();
        tiles[1].settle();
    }

    template <typename Weigh>
    __device__ void add_stage(const ring_stage &state, Weigh weigh)
    {
        const unsigned own_bits = 0x03030303u << team * TEAM_TILES;
        const bool crowded = state.crowded & own_bits;
        if (!(state.needed & own_bits))
            return;
#pragma unroll
        for (int index = 0; index < LINES / LINES_AT_ONCE; index++)
            made[index] = weigh(index * LINES_AT_ONCE + sheaf_lane() / LINE_LANES % LINES_AT_ONCE);
        add_first_products(state);
        if (!crowded)
            return;
#pragma unroll
        for (int line = 0; line < LINES; line++)
            add_further_products(state, line);
    }

    __device__ line_operands operands_of(const ring_stage &state, int line) const
    {
        const quad_weights &own = made[line / LINES_AT_ONCE];
        const int first_lane = line % LINES_AT_ONCE * LINE_LANES;
        line_operands operands;
#pragma unroll
        for (int tile = 0; tile < TEAM_TILES; tile++)
            operands.quads[tile] = own.template from<PRECISION>(first_lane + tile * VIEWS + own_view());
        if (VIEWS == 1) {
            operands.pattern = __shfl_sync(SHEAF_ALL_LANES, own.pattern, first_lane + sheaf_lane() % QUAD / 2, QUAD);
        } else {
            const unsigned own_groups = own_view() ? 0xf0f0f0f0 : 0x0f0f0f0f;
            operands.pattern =
                (own.pattern & own_groups) | (__shfl_xor_sync(SHEAF_ALL_LANES, own.pattern, 1) & ~own_groups);
        }
#pragma unroll
        for (int part = 0; part < PARTS; part++)
            operands.descriptors[part] = reinterpret_cast<const uint2 &>(state.descriptors[line * PARTS + part][team]);
        return operands;
    }

    __device__ static lane_weights<PRECISION> share_of(const quad_weights &quad, int product)
    {
        const int first = (product * (PRODUCT_ROWS / GROUP_ROWS) + sheaf_lane() % QUAD) / SIDES;
        return {quad, first, first + QUAD / SIDES};
    }

    template <int TILE>
    __device__ void multiply(const line_operands &operands, const lane_weights<PRECISION> &weights, int product)
    {
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            const uint2 firsts = operands.descriptors[part];
            const unsigned descriptor = (TILE ? firsts.y : firsts.x) + product * DESCRIPTOR_PER_PRODUCT;
            tiles[TILE].template add<TILE>(weights.high, operands.pattern, descriptor);
            if (PRECISION == SHEAF_FULL && part == 0)
                tiles[TILE].template add<TILE>(weights.low, operands.pattern, descriptor);
        }
    }

    /* Most tiles have one product in a line. While those run, the next line's operands arrive. */
    __device__ void add_first_products(const ring_stage &state)
    {
        line_operands operands = operands_of(state, 0);
#pragma unroll
        for (int line = 0; line < LINES; line++) {
            const lane_weights<PRECISION> weights[] = {share_of(operands.quads[0], 0), share_of(operands.quads[1], 0)};
            begin_products();
            multiply<0>(operands, weights[0], 0);
            multiply<1>(operands, weights[1], 0);
            end_products();
            if (line + 1 < LINES)
                operands = operands_of(state, line + 1);
            await_products();
        }
    }

    __device__ void add_further_products(const ring_stage &state, int line)
    {
        const uint8_t *products = state.products[line * PARTS] + team * TEAM_TILES;
        if (max(products[0], products[1]) <= 1)
            return;
        const line_operands operands = operands_of(state, line);
        add_products_after_first<0>(operands, products[0]);
        add_products_after_first<1>(operands, products[1]);
    }

    template <int TILE>
    __device__ void add_products_after_first(const line_operands &operands, int products)
    {
#pragma unroll 1
        for (int product = 1; product < products; product++) {
            const lane_weights<PRECISION> weights = share_of(operands.quads[TILE], product);
            begin_products();
            multiply<TILE>(operands, weights, product);
            end_products();
            await_products();
        }
    }
};

#endif

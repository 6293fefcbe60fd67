/* How the tiles of tensor_back.cu find their bins and weights. A block has a `shadows` in shared memory for each stage.
 * One warp calls `place` for the stage's STEPS views, and lane s gets the window of view s. Every warp then calls `add`
 * for each pair of them, with the address that its lanes would give for the windows' first cells. */
#pragma once

#include "kernels/tomo/tensor_tile.cuh"

constexpr int SIDE = 4, TILE_BINS = 8;
constexpr int BLOCK_COLUMNS = 32, BLOCK_ROWS = 16, TILES_ACROSS = BLOCK_COLUMNS / SIDE;

/* Within a block. A lane's voxel in a tile has a second, two rows further. */
struct voxel_place {
    int row, column;

    __device__ static voxel_place of_tile(int tile)
    {
        return {tile / TILES_ACROSS * SIDE, tile % TILES_ACROSS * SIDE};
    }

    __device__ static voxel_place in_tile()
    {
        return {sheaf_lane() / 16, sheaf_lane() / 4 % SIDE};
    }
};

/* The view of a pair whose cell this lane gives the address of. */
__device__ inline int lane_side()
{
    return sheaf_lane() / TILE_BINS % 2;
}

struct window_cells {
    int first, count;
};

/* For a parallel beam whose tiles each touch at most TILE_BINS bins. A tile's first bin is then a linear function,
 * rounded down, which each warp works out for itself. */
struct narrow_shadows {
    static constexpr int STEPS = 4;

    /* The floor of a tile's mark is the first bin of the window that the tile touches. */
    struct alignas(16) {
        float mark; /* of the block's first tile */
        float per_row, per_column, inverse_width;
        float lead; /* from a tile's mark to its first voxel */
    } views[STEPS];

    static bool suits(const sheaf_view &view)
    {
        return (SIDE - 1) * (fabs(view.landing.per_row) + fabs(view.landing.per_column)) + 2 * view.width <=
               TILE_BINS - SLACK;
    }

    template <int CELL_BYTES>
    __device__ window_cells place(const sheaf_view *view, int live_views, sheaf_cell_grid grid, sheaf_slab)
    {
        const float per_row = view->landing.per_row, per_column = view->landing.per_column, width = view->width;
        const float lead = width - 1 - (SIDE - 1) * (fminf(per_row, 0) + fminf(per_column, 0));
        const sheaf_position mark = sheaf_position_of(
            sheaf_linear_at(view->landing, blockIdx.y * BLOCK_ROWS, blockIdx.x * BLOCK_COLUMNS) - lead);
        const float down = (BLOCK_ROWS - SIDE) * per_row, across = (BLOCK_COLUMNS - SIDE) * per_column;
        const int lowest = __float2int_rd(mark.rest + fminf(down, 0) + fminf(across, 0) - SLACK);
        const int highest = __float2int_rd(mark.rest + fmaxf(down, 0) + fmaxf(across, 0) + SLACK);
        if (sheaf_lane() < STEPS)
            views[sheaf_lane()] = {mark.rest - lowest, per_row, per_column, __frcp_rn(width), lead};
        return {sheaf_lane() < live_views ? sheaf_cell_clamp(grid, mark.cell + lowest) : -grid.margin,
                highest - lowest + TILE_BINS};
    }

    template <sheaf_precision PRECISION>
    __device__ void add(tile<PRECISION> (&tiles)[TILES], int step, unsigned address) const
    {
        const voxel_place corner = voxel_place::of_tile(sheaf_warp() * TILES), own = voxel_place::in_tile();
#pragma unroll
        for (int index = 0; index < TILES; index++) {
            tile_weights weights;
            unsigned first[2];
#pragma unroll
            for (int side = 0; side < 2; side++) {
                const auto view = views[step + side];
                const float mark = view.mark + corner.row * view.per_row + corner.column * view.per_column +
                                   index * SIDE * view.per_column;
                const fast_floor bin(mark);
                first[side] = bin.index();
                const float within =
                    view.lead - sheaf_lane() % 4 * 2 + own.row * view.per_row + own.column * view.per_column;
#pragma unroll
                for (int upper = 0; upper < 2; upper++) {
                    const float distance = mark - bin.value() + within + (upper ? 2 * view.per_row : -0.0f);
                    weights[side][upper] = split_pair(sheaf_hat(distance, view.inverse_width),
                                                      sheaf_hat(distance - 1, view.inverse_width));
                }
            }
            tiles[index].add(weights, address + (lane_side() ? first[1] : first[0]) * cell_bytes(PRECISION));
        }
    }
};

/* For magnified voxels, as in a fan. The placing warp finds the bins of every tile, and a tile takes as many products
 * as they need. */
template <sheaf_spot_kind KIND>
struct wide_shadows {
    static constexpr int STEPS = 2;
    sheaf_local_view views[STEPS];
    warp_cells placed[STEPS][TILE_WARPS];

    template <int CELL_BYTES>
    __device__ window_cells place(const sheaf_view *own, int live_views, sheaf_cell_grid grid, sheaf_slab images)
    {
        const int lane = sheaf_lane(), block_row = blockIdx.y * BLOCK_ROWS, block_column = blockIdx.x * BLOCK_COLUMNS;
        const voxel_place tile = voxel_place::of_tile(lane);
        if (lane < STEPS)
            views[lane] = sheaf_view_near(KIND, own, block_row, block_column);
        __syncwarp();
        window_cells window = {};
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const sheaf_local_view view = views[step];
            float lowest = FAR, highest = -FAR;
#pragma unroll
            for (int corner = 0; corner < 4; corner++) {
                const sheaf_spot spot =
                    sheaf_spot_of(KIND, &view, min(tile.row + corner / 2 * (SIDE - 1), images.lines - 1 - block_row),
                                  min(tile.column + corner % 2 * (SIDE - 1), images.columns - 1 - block_column));
                lowest = fminf(lowest, spot.position - spot.reach);
                highest = fmaxf(highest, spot.position + spot.reach);
            }
            const int first = max(view.first_bin + fast_floor(lowest).index() + 1, 0);
            const int last = step < live_views ? view.first_bin + fast_floor(highest + SLACK).index() : -1;
            const auto found =
                placed_window::around<TILE_BINS, CELL_BYTES>(first, last, grid.length, first - view.first_bin);
            placed[step][lane / TILES].tiles[lane % TILES] = found.tile;
            if (lane == step)
                window = {found.first_cell, found.cells};
        }
        return window;
    }

    template <sheaf_precision PRECISION>
    __device__ void add(tile<PRECISION> (&tiles)[TILES], int step, unsigned address) const
    {
        const voxel_place corner = voxel_place::of_tile(sheaf_warp() * TILES), own = voxel_place::in_tile();
        const sheaf_local_view pair[2] = {views[step], views[step + 1]};
        const warp_cells runs[2] = {placed[step][sheaf_warp()], placed[step + 1][sheaf_warp()]};
#pragma unroll
        for (int index = 0; index < TILES; index++)
#pragma unroll 1
            for (int product = 0; product < max(runs[0].tiles[index].products, runs[1].tiles[index].products);
                 product++) {
                tile_weights weights;
                unsigned offsets[2];
#pragma unroll
                for (int side = 0; side < 2; side++) {
                    const tile_cells &cells = runs[side].tiles[index];
                    const bool needed = product < cells.products;
                    const float bin = (needed ? cells.shift : FAR) + (product * TILE_BINS + sheaf_lane() % 4 * 2);
                    offsets[side] = needed ? cells.offset + product * TILE_BINS * cell_bytes(PRECISION) : 0;
#pragma unroll
                    for (int upper = 0; upper < 2; upper++) {
                        const sheaf_spot spot = sheaf_spot_of(KIND, &pair[side], corner.row + own.row + 2 * upper,
                                                              corner.column + own.column + index * SIDE);
                        weights[side][upper] = split_pair(sheaf_spot_weight(KIND, &pair[side], spot, bin),
                                                          sheaf_spot_weight(KIND, &pair[side], spot, bin + 1));
                    }
                }
                tiles[index].add(weights, address + (lane_side() ? offsets[1] : offsets[0]));
            }
    }
};

/* Back-projection on tensor cores. A tile of 4 x 4 voxels touches at most 8 bins of a view, so one product takes its
 * 16 voxels by 8 bins of each of two views. A block holds 32 x 16 voxels of 64 slices, and streams the views. */
#include "kernels/tomo/tensor_tile.cuh"
#include "kernels/tomo/window_ring.cuh"

namespace
{
constexpr int SIDE = 4, TILE_BINS = 8;
constexpr int BLOCK_COLUMNS = 32, BLOCK_ROWS = 16;
constexpr int TILES = 2; /* of a warp, side by side */
constexpr int WARPS = BLOCK_COLUMNS * BLOCK_ROWS / (SIDE * SIDE * TILES);
constexpr int STEPS = 4;            /* views in a stage */
constexpr float SLACK = 1.0f / 256; /* of a bin, for rounding in float32 */

/* How a view lies over a block. The floor of a tile's mark is the first bin of the window that the tile touches. */
struct alignas(16) placing {
    float mark; /* of the block's first tile */
    float per_row, per_column, inverse_width;
    float lead; /* from a tile's mark to its first voxel */
};

template <sheaf_precision PRECISION>
__global__ __launch_bounds__(WARPS *SHEAF_WARP, 1) void back_kernel(tensor_cells input, const sheaf_view *views,
                                                                    int stages, float gain, float *output,
                                                                    sheaf_slab images)
{
#if __CUDA_ARCH__ >= 800
    constexpr int CELL_BYTES = cell_bytes(PRECISION);
    __shared__ placing placings[MAX_STAGES][STEPS];
    const sheaf_cell_grid grid = input.grid(false);
    window_ring<CELL_BYTES, STEPS, WARPS> ring(grid.margin, stages);
    const int lane = sheaf_lane(), block_row = blockIdx.y * BLOCK_ROWS, block_column = blockIdx.x * BLOCK_COLUMNS;

    const auto fill = [&](int batch, int stage) {
        const int wanted = batch * STEPS + lane % STEPS, line = min(wanted, grid.lines - 1);
        const sheaf_view view = views[line];
        const float per_row = view.per_row, per_column = view.per_column;
        const float lead = view.width - 1 - (SIDE - 1) * (fminf(per_row, 0) + fminf(per_column, 0));
        const sheaf_position mark =
            sheaf_position_of(view.origin + block_row * view.per_row + block_column * view.per_column - lead);
        const float down = (BLOCK_ROWS - SIDE) * per_row, across = (BLOCK_COLUMNS - SIDE) * per_column;
        const int lowest = __float2int_rd(mark.rest + fminf(down, 0) + fminf(across, 0) - SLACK);
        const int highest = __float2int_rd(mark.rest + fmaxf(down, 0) + fmaxf(across, 0) + SLACK);
        if (lane < STEPS)
            placings[stage][lane] = {mark.rest - lowest, per_row, per_column, __frcp_rn(view.width), lead};
        const int first = wanted == line ? sheaf_cell_clamp(grid, mark.cell + lowest) : -grid.margin;
        ring.fetch(stage, input.cells + (input.line(false, line) + first) * CELL_BYTES, highest - lowest + TILE_BINS);
    };

    tile<PRECISION> tiles[TILES];
    const int warp_row = sheaf_warp() * TILES * SIDE / BLOCK_COLUMNS * SIDE;
    const int warp_column = sheaf_warp() * TILES * SIDE % BLOCK_COLUMNS;
    const int lane_row = lane / 16, lane_column = lane / 4 % SIDE; /* its other voxel is two rows further */
    const int lane_view = lane / TILE_BINS % 2;                    /* whose cell it gives the address of */
    bool adding = false;

    const auto flush = [&] {
#pragma unroll
        for (int index = 0; index < 2 * TILES; index++) {
            const int row = block_row + warp_row + lane_row + index / TILES * 2;
            const int column = block_column + warp_column + lane_column + index % TILES * SIDE;
            const bool inside = row < images.lines && column < images.columns;
            tiles[index % TILES].flush(index / TILES, inside ? output + row * images.line_stride + column : nullptr,
                                       images, input, gain, adding);
        }
        adding = true;
    };

    const auto use = [&](int batch, int stage) {
        if (PRECISION == SHEAF_FULL && batch > 0 && batch % (LINES_PER_FLUSH / STEPS) == 0)
            flush();
#pragma unroll
        for (int step = 0; step < STEPS; step += 2) {
            const placing pair[2] = {placings[stage][step], placings[stage][step + 1]};
            const unsigned address =
                ring.window_address(stage, step + lane_view) + lane % TILE_BINS * CELL_BYTES + lane_slice_offset();
#pragma unroll
            for (int index = 0; index < TILES; index++) {
                tile_weights weights;
                unsigned first[2];
#pragma unroll
                for (int side = 0; side < 2; side++) {
                    const placing &view = pair[side];
                    const float mark = view.mark + warp_row * view.per_row + warp_column * view.per_column +
                                       index * SIDE * view.per_column;
                    const fast_floor bin(mark);
                    first[side] = bin.index();
                    const float within =
                        view.lead - lane % 4 * 2 + lane_row * view.per_row + lane_column * view.per_column;
#pragma unroll
                    for (int upper = 0; upper < 2; upper++) {
                        const float distance = mark - bin.value() + within + (upper ? 2 * view.per_row : -0.0f);
                        weights[side][upper] = split_pair(sheaf_hat(distance, view.inverse_width),
                                                          sheaf_hat(distance - 1, view.inverse_width));
                    }
                }
                tiles[index].add(weights, address + (lane_view ? first[1] : first[0]) * CELL_BYTES);
            }
        }
    };

    ring.run(sheaf_ceil_div(grid.lines, STEPS), fill, use);
    flush();
#endif
}

constexpr decltype(&back_kernel<SHEAF_HALF>) kernels[] = {back_kernel<SHEAF_HALF>, back_kernel<SHEAF_SPLIT>,
                                                          back_kernel<SHEAF_FULL>};

int stage_bytes(const sheaf_projection *projection, int window)
{
    return STEPS * window * cell_bytes(projection->precision);
}

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    double widest = 0;
    for (int index = 0; index < projection->geometry.views; index++) {
        const sheaf_view &view = views[index];
        const double down = fabs(view.per_row), across = fabs(view.per_column);
        if ((SIDE - 1) * (down + across) + 2 * view.width > TILE_BINS - SLACK)
            return SHEAF_OK;
        widest = fmax(widest, (BLOCK_ROWS - SIDE) * down + (BLOCK_COLUMNS - SIDE) * across);
        result->gain = fmaxf(result->gain, view.gain);
    }
    result->window = static_cast<int>(ceil(widest + 3 * SLACK)) + TILE_BINS;
    result->work_bytes = tensor_cells_bytes(projection, result->window);
    SHEAF_CHECK(
        count_stages(device, kernels[projection->precision], stage_bytes(projection, result->window), &result->stages));
    result->fits = result->stages >= 2;
    return SHEAF_OK;
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    const sheaf_slab images = sheaf_projection_images(projection, slices);
    tensor_cells packed;
    SHEAF_CHECK(tensor_cells_pack(projector, input, slices, &packed));
    const dim3 blocks(sheaf_blocks(images.columns, BLOCK_COLUMNS), sheaf_blocks(images.lines, BLOCK_ROWS),
                      sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    kernels[projection->precision]<<<blocks, WARPS * SHEAF_WARP, plan.stages * stage_bytes(projection, plan.window),
                                     sheaf_stream(projector->device)>>>(packed, projector->views, plan.stages,
                                                                        plan.gain, output, images);
    return sheaf_launched("back-project");
}
} // namespace

const sheaf_projector_kernel sheaf_tensor_back_projector = {"tensor cores", plan, apply};

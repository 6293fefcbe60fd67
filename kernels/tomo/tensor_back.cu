/* Back-projection on Ampere's tensor cores. One product takes a tile of 4 x 4 voxels by 8 bins of each of two views. A
 * block holds 32 x 16 voxels of 64 slices, and streams the views. */
#include "kernels/tomo/tensor_shadows.cuh"
#include "kernels/tomo/window_ring.cuh"

#include <algorithm>

namespace
{
/* Nearer to the source than this, a weight could pass the range of float16. */
constexpr double LEAST_DEPTH = 1.0 / 64;

template <sheaf_precision PRECISION, typename Shadows>
__global__ __launch_bounds__(TILE_WARPS *SHEAF_WARP, 1) void back_kernel(tensor_cells input, const sheaf_view *views,
                                                                         int window, int stages, float gain,
                                                                         float *output, sheaf_slab images)
{
#if __CUDA_ARCH__ >= 800
    constexpr int CELL_BYTES = cell_bytes(PRECISION), STEPS = Shadows::STEPS;
    __shared__ Shadows shadows[MAX_STAGES];
    const sheaf_cell_grid grid = input.grid(false);
    window_ring<CELL_BYTES, STEPS, TILE_WARPS> ring(window, stages);
    tile<PRECISION> tiles[TILES];
    bool adding = false;

    const auto fill = [&](int batch, int stage) {
        const int line = min(batch * STEPS + sheaf_lane() % STEPS, grid.lines - 1);
        const window_cells cells =
            shadows[stage].template place<CELL_BYTES>(views + line, grid.lines - batch * STEPS, grid, images);
        ring.fetch(stage, input.cells + (input.line(false, line) + cells.first) * CELL_BYTES, cells.count);
    };

    const auto flush = [&] {
        const voxel_place corner = voxel_place::of_tile(sheaf_warp() * TILES), own = voxel_place::in_tile();
#pragma unroll
        for (int index = 0; index < 2 * TILES; index++) {
            const int row = blockIdx.y * BLOCK_ROWS + corner.row + own.row + index / TILES * 2;
            const int column = blockIdx.x * BLOCK_COLUMNS + corner.column + own.column + index % TILES * SIDE;
            const bool inside = row < images.lines && column < images.columns;
            tiles[index % TILES].flush(index / TILES, inside ? output + row * images.line_stride + column : nullptr,
                                       images, input.peaks, gain, adding);
        }
        adding = true;
    };

    const auto use = [&](int batch, int stage) {
        if (PRECISION == SHEAF_FULL && batch > 0 && batch % (LINES_PER_FLUSH / STEPS) == 0)
            flush();
#pragma unroll
        for (int step = 0; step < STEPS; step += 2)
            shadows[stage].add(tiles, step,
                               ring.window_address(stage, step + lane_side()) + sheaf_lane() % TILE_BINS * CELL_BYTES +
                                   lane_slice_offset());
    };

    ring.run(sheaf_ceil_div(grid.lines, STEPS), fill, use);
    flush();
#endif
}

struct variant {
    decltype(&back_kernel<SHEAF_HALF, narrow_shadows>) kernels[3];
    int steps;

    int stage_bytes(const sheaf_projection *projection, int window) const
    {
        return steps * window * cell_bytes(projection->precision);
    }
};

template <typename Shadows>
constexpr variant variant_of = {
    {back_kernel<SHEAF_HALF, Shadows>, back_kernel<SHEAF_SPLIT, Shadows>, back_kernel<SHEAF_FULL, Shadows>},
    Shadows::STEPS};

/* Indexed by the kind of spot, or else NARROW. */
constexpr variant variants[] = {variant_of<wide_shadows<SHEAF_PARALLEL_SPOT>>,
                                variant_of<wide_shadows<SHEAF_JOSEPH_SPOT>>,
                                variant_of<wide_shadows<SHEAF_INTERPOLATING_SPOT>>,
                                variant_of<wide_shadows<SHEAF_FILTERED_SPOT>>, variant_of<narrow_shadows>};
constexpr int NARROW = SHEAF_COUNT(variants) - 1;

/* The most bins that a block can touch. How fast voxels move over the detector is bounded in each of some patches of
 * the slice, by their least depth and the outermost of their bins. */
double widest_shadow(const sheaf_geometry *geometry, const sheaf_view *view)
{
    const int patches = sheaf_geometry_diverges(geometry) ? 8 : 1;
    const double nearest = sheaf_view_nearest(geometry, view, 0), reach = view->width / fmin(nearest, 1);
    double widest = 0;
    for (int patch = 0; patch < patches * patches; patch++) {
        double depth = INFINITY, span = 0;
        for (int corner = 0; corner < 4; corner++) {
            const double row = (geometry->rows - 1.0) * (patch / patches + corner / 2) / patches;
            const double column = (geometry->columns - 1.0) * (patch % patches + corner % 2) / patches;
            const double own = sheaf_linear_at(view->depth, row, column),
                         bin = sheaf_linear_at(view->landing, row, column) / own;
            const sheaf_linear miss = sheaf_view_miss(view, std::clamp(bin, -reach, geometry->bins + reach));
            depth = std::min(depth, own);
            span = std::max(span, (BLOCK_ROWS - 1) * fabs(miss.per_row) + (BLOCK_COLUMNS - 1) * fabs(miss.per_column));
        }
        widest = std::max(widest, span / depth + 2 * reach);
    }
    return nearest < LEAST_DEPTH ? INFINITY : widest;
}

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    const sheaf_geometry *geometry = &projection->geometry;
    const bool narrow =
        !sheaf_geometry_diverges(geometry) && std::all_of(views, views + geometry->views, narrow_shadows::suits);
    double widest = 0;
    for (int index = 0; index < geometry->views; index++) {
        widest = fmax(widest, widest_shadow(geometry, views + index));
        result->gain = views[index].gain > 0 ? views[index].gain : hypot(geometry->voxel_y, geometry->voxel_x);
    }
    if (widest + TILE_BINS + 2 > widest_window(projection->precision))
        return SHEAF_OK;
    result->variant = narrow ? NARROW : sheaf_projection_spot(projection);
    result->window = static_cast<int>(ceil(widest)) + TILE_BINS + 1;
    result->work_bytes = tensor_cells_bytes(projection);
    const variant &chosen = variants[result->variant];
    SHEAF_CHECK(count_stages(device, chosen.kernels[projection->precision],
                             chosen.stage_bytes(projection, result->window), &result->stages));
    result->fits = result->stages >= 2;
    return SHEAF_OK;
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    const variant &chosen = variants[plan.variant];
    const sheaf_slab images = sheaf_projection_images(projection, slices);
    tensor_cells packed;
    SHEAF_CHECK(tensor_cells_pack(projector, input, slices, &packed));
    const dim3 blocks(sheaf_blocks(images.columns, BLOCK_COLUMNS), sheaf_blocks(images.lines, BLOCK_ROWS),
                      sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    chosen.kernels[projection->precision]<<<blocks, TILE_WARPS * SHEAF_WARP,
                                            plan.stages * chosen.stage_bytes(projection, plan.window),
                                            sheaf_stream(projector->device)>>>(packed, projector->views, plan.window,
                                                                               plan.stages, plan.gain, output, images);
    return sheaf_launched("back-project");
}
} // namespace

const sheaf_projector_kernel sheaf_ampere_back_projector = {"tensor cores", plan, apply, SHEAF_TENSOR_BATCH};

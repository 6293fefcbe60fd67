/* Forward projection on Ampere's tensor cores. One product takes a tile of 8 bins from each of two neighbouring views
 * across 16 voxels of a line. That is all that the tile meets, unless its rays are far apart. A block holds a bundle of
 * rays for 64 slices, and streams the lines. */
#include "kernels/tomo/tensor_course.cuh"
#include "kernels/tomo/tensor_tile.cuh"
#include "kernels/tomo/window_ring.cuh"

namespace
{
constexpr int TILE_BINS = 8, RUN = 16, TILES_ACROSS = SHEAF_BUNDLE_BINS / TILE_BINS;
static_assert(SHEAF_BUNDLE_VIEWS / 2 * TILES_ACROSS == TILE_WARPS * TILES, "a bundle is a block's tiles");

/* Lines in a stage. */
__host__ __device__ constexpr int steps_for(sheaf_precision precision)
{
    return precision == SHEAF_HALF ? 2 : 1;
}

template <sheaf_precision PRECISION>
__global__ __launch_bounds__(TILE_WARPS *SHEAF_WARP, 1) void forward_kernel(tensor_cells input, const sheaf_view *views,
                                                                            const sheaf_bundle *bundles, int window,
                                                                            int stages, float *output,
                                                                            sheaf_slab sinograms)
{
#if __CUDA_ARCH__ >= 800
    constexpr int CELL_BYTES = cell_bytes(PRECISION), STEPS = steps_for(PRECISION);
    __shared__ course edges[4][SHEAF_WARP]; /* the first and last ray of each view of each tile */
    __shared__ warp_cells placings[MAX_STAGES][STEPS][TILE_WARPS];
    __shared__ sheaf_ray guide;
    const sheaf_bundle &bundle = bundles[blockIdx.x];
    const bool transposed = bundle.guide.transposed;
    const int lane = sheaf_lane(), first_line = bundle.first_line, lines = bundle.lines, middle = lines / 2;
    const sheaf_cell_grid grid = input.grid(transposed);
    const int *pair = bundle.views + sheaf_warp() * TILES / TILES_ACROSS * 2;
    const int lane_bin = bundle.first_bin + sheaf_warp() * TILES % TILES_ACROSS * TILE_BINS + lane / 4;

    course courses[TILES][2];
#pragma unroll
    for (int index = 0; index < 2 * TILES; index++) {
        const int side = index / TILES, bin = lane_bin + index % TILES * TILE_BINS;
        course &own = courses[index % TILES][side];
        own = course::of(bundle, views, pair[side], bin, sinograms.columns);
        const unsigned members = __ballot_sync(SHEAF_ALL_LANES, own.belongs());
        if (lane == max(__ffs(members) - 1, 0))
            edges[2 * side][sheaf_warp() * TILES + index % TILES] = own;
        if (lane == max(31 - __clz(members), 0))
            edges[2 * side + 1][sheaf_warp() * TILES + index % TILES] = own;
        own.origin -= lane % 4 * 2;
    }
    if (threadIdx.x == 0)
        guide = bundle.guide;
    window_ring<CELL_BYTES, STEPS, TILE_WARPS> ring(window, stages);

    const auto fill = [&](int batch, int stage) {
        int first_cell = 0, cells = 0;
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const int line = batch * STEPS + step;
            const sheaf_position start = sheaf_position_of(guide.origin + (first_line + line) * guide.per_line);
            float lowest = 0x1p20f, highest = -0x1p20f;
#pragma unroll
            for (int edge = 0; edge < 4; edge++) {
                const float position = edges[edge][lane].at(line - middle) + start.rest;
                lowest = fminf(lowest, position);
                highest = fmaxf(highest, position);
            }
            const int first = max(start.cell + fast_floor(lowest).index(), 0);
            const int last = line < lines ? start.cell + fast_floor(highest + SLACK).index() + 1 : -1;
            const auto placed =
                placed_window::around<RUN, CELL_BYTES>(first, last, grid.length, start.rest + (start.cell - first));
            placings[stage][step][lane / TILES].tiles[lane % TILES] = placed.tile;
            if (lane == step)
                first_cell = placed.first_cell, cells = placed.cells;
        }
        const int own_line = first_line + min(batch * STEPS + lane % STEPS, lines - 1);
        ring.fetch(stage, input.cells + (input.line(transposed, own_line) + first_cell) * CELL_BYTES, cells);
    };

    tile<PRECISION> tiles[TILES];
    const bool working = __any_sync(SHEAF_ALL_LANES, !isnan(fminf(fminf(courses[0][0].origin, courses[0][1].origin),
                                                                  fminf(courses[1][0].origin, courses[1][1].origin))));
    bool adding = false;

    const auto flush = [&] {
#pragma unroll
        for (int index = 0; index < 2 * TILES; index++) {
            const int side = index / TILES, bin = lane_bin + index % TILES * TILE_BINS;
            const bool belongs = courses[index % TILES][side].belongs();
            tiles[index % TILES].flush(side, belongs ? output + pair[side] * sinograms.line_stride + bin : nullptr,
                                       sinograms, input.peaks, belongs ? sheaf_view_gain(views + pair[side], bin) : 0,
                                       adding);
        }
        adding = true;
    };

    const auto use = [&](int batch, int stage) {
        if (!working)
            return;
        if (PRECISION == SHEAF_FULL && batch > 0 && batch % (LINES_PER_FLUSH / STEPS) == 0)
            flush();
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const warp_cells placed = placings[stage][step][sheaf_warp()];
            const float line = batch * STEPS + step - middle;
            const unsigned address = ring.window_address(stage, step) + lane % RUN * CELL_BYTES + lane_slice_offset();
            const auto add_product = [&](int index, int product) {
                tile_weights weights;
#pragma unroll
                for (int side = 0; side < 2; side++) {
                    const float distance = courses[index][side].at(line) + (placed.tiles[index].shift - product * RUN);
                    weights[0][side] = split_pair(sheaf_hat(distance, 1), sheaf_hat(distance - 1, 1));
                    weights[1][side] = split_pair(sheaf_hat(distance - 8, 1), sheaf_hat(distance - 9, 1));
                }
                tiles[index].add(weights, address + placed.tiles[index].offset + product * RUN * CELL_BYTES);
            };
            /* Most tiles have one product. With no branch between them, those overlap. */
#pragma unroll
            for (int index = 0; index < TILES; index++)
                add_product(index, 0);
            if (max(placed.tiles[0].products, placed.tiles[1].products) > 1) {
#pragma unroll
                for (int index = 0; index < TILES; index++)
#pragma unroll 1
                    for (int product = 1; product < placed.tiles[index].products; product++)
                        add_product(index, product);
            }
        }
    };

    ring.run(sheaf_ceil_div(lines, STEPS), fill, use);
    flush();
#endif
}

constexpr decltype(&forward_kernel<SHEAF_HALF>) kernels[] = {forward_kernel<SHEAF_HALF>, forward_kernel<SHEAF_SPLIT>,
                                                             forward_kernel<SHEAF_FULL>};

int stage_bytes(const sheaf_projection *projection, int window)
{
    return steps_for(projection->precision) * window * cell_bytes(projection->precision);
}

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    sheaf_bundles bundles;
    SHEAF_CHECK(sheaf_bundle_rays(projection, views, &bundles));
    result->table = bundles.bundles;
    result->table_bytes = bundles.count * static_cast<int64_t>(sizeof *bundles.bundles);
    result->blocks = bundles.count;
    result->window = bundles.window + RUN + 2;
    result->work_bytes = tensor_cells_bytes(projection);
    SHEAF_CHECK(
        count_stages(device, kernels[projection->precision], stage_bytes(projection, result->window), &result->stages));
    result->fits = result->stages >= 2 && bundles.count > 0 && result->window <= widest_window(projection->precision);
    return SHEAF_OK;
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    tensor_cells packed;
    SHEAF_CHECK(tensor_cells_pack(projector, input, slices, &packed));
    const dim3 blocks(plan.blocks, 1, sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    kernels[projection
                ->precision]<<<blocks, TILE_WARPS * SHEAF_WARP, plan.stages * stage_bytes(projection, plan.window),
                               sheaf_stream(projector->device)>>>(
        packed, projector->views, static_cast<const sheaf_bundle *>(projector->table), plan.window, plan.stages, output,
        sheaf_projection_sinograms(projection, slices));
    return sheaf_launched("project");
}
} // namespace

const sheaf_projector_kernel sheaf_ampere_forward_projector = {"tensor cores", plan, apply, SHEAF_TENSOR_BATCH};

/* Forward projection on tensor cores. Eight bins of two neighbouring views meet at most 16 voxels of a line, so one
 * product takes those 16 rays across the line. A block holds 32 bins of a bundle of 16 views, for 64 slices, and
 * streams the lines. */
#include "kernels/tomo/tensor_tile.cuh"
#include "kernels/tomo/window_ring.cuh"

extern "C" {
#include "kernels/tomo/bundles.h"
}

namespace
{
constexpr int TILES = 2; /* of a warp: neighbouring bins of one pair */
constexpr int WARPS_PER_PAIR = SHEAF_BUNDLE_BINS / (SHEAF_PAIR_BINS * TILES);
constexpr int WARPS = SHEAF_BUNDLE_VIEWS / 2 * WARPS_PER_PAIR;
[[maybe_unused]] constexpr float SLACK = 1.0f / 256; /* of a voxel, for rounding in float32 */

/* With fewer views to a bundle than this, on average, the float32 kernel is faster. */
constexpr int LEAST_VIEWS = 3;

/* Lines in a stage. */
__host__ __device__ constexpr int steps_for(sheaf_precision precision)
{
    return precision == SHEAF_HALF ? 2 : 1;
}

template <sheaf_precision PRECISION>
__global__ __launch_bounds__(WARPS *SHEAF_WARP, 1) void forward_kernel(tensor_cells input,
                                                                       const sheaf_bundle_slot *slots, int stages,
                                                                       float *output, sheaf_slab sinograms)
{
#if __CUDA_ARCH__ >= 800
    constexpr int CELL_BYTES = cell_bytes(PRECISION), STEPS = steps_for(PRECISION);
    __shared__ sheaf_bundle_slot bundle[SHEAF_BUNDLE_VIEWS];
    /* Where in a line's window the lowest ray of each view's first tile lies. */
    __shared__ __align__(8) float marks[MAX_STAGES][STEPS][SHEAF_BUNDLE_VIEWS];
    if (threadIdx.x < SHEAF_BUNDLE_VIEWS)
        bundle[threadIdx.x] = slots[blockIdx.y * SHEAF_BUNDLE_VIEWS + threadIdx.x];
    window_ring<CELL_BYTES, STEPS, WARPS> ring(input.grids[0].margin, stages);
    const int lane = sheaf_lane(), block_bin = blockIdx.x * SHEAF_BUNDLE_BINS;
    const bool transposed = bundle[0].rays.transposed;
    const int lowest_ray = bundle[0].rays.per_bin < 0 ? SHEAF_PAIR_BINS - 1 : 0;
    const sheaf_cell_grid grid = input.grid(transposed);

    const sheaf_range met =
        sheaf_rays_lines(bundle[lane % SHEAF_BUNDLE_VIEWS].rays, block_bin, SHEAF_BUNDLE_BINS, grid.lines, grid.length);
    const int first_line = __reduce_min_sync(SHEAF_ALL_LANES, met.count ? static_cast<int>(met.first) : grid.lines);
    const int end_line = __reduce_max_sync(SHEAF_ALL_LANES, met.count ? static_cast<int>(met.first + met.count) : 0);

    const auto fill = [&](int batch, int stage) {
        const sheaf_rays rays = bundle[lane % SHEAF_BUNDLE_VIEWS].rays;
        const float per_bin = rays.per_bin, span = (SHEAF_BUNDLE_BINS - 1) * per_bin;
        int64_t source = 0;
        int cells = 0;
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
            const int line = first_line + batch * STEPS + step;
            const sheaf_position start =
                sheaf_position_of(rays.origin + block_bin * rays.per_bin + line * rays.per_line);
            const int lowest =
                __reduce_min_sync(SHEAF_ALL_LANES, start.cell + __float2int_rd(start.rest + fminf(span, 0) - SLACK));
            const int highest =
                __reduce_max_sync(SHEAF_ALL_LANES, start.cell + __float2int_rd(start.rest + fmaxf(span, 0) + SLACK));
            if (lane < SHEAF_BUNDLE_VIEWS)
                marks[stage][step][lane] = (start.cell - lowest) + (start.rest + lowest_ray * per_bin);
            if (lane == step) {
                source = line < grid.lines ? input.line(transposed, line) + sheaf_cell_clamp(grid, lowest) : 0;
                cells = min(highest - lowest + 2, grid.margin);
            }
        }
        ring.fetch(stage, input.cells + source * CELL_BYTES, cells);
    };

    tile<PRECISION> tiles[TILES];
    const int slot = sheaf_warp() / WARPS_PER_PAIR * 2, lane_ray = lane / 4;
    const int warp_bin = sheaf_warp() % WARPS_PER_PAIR * TILES * SHEAF_PAIR_BINS;
    const bool working = bundle[slot].view >= 0;
    const float per_bin[2] = {static_cast<float>(bundle[slot].rays.per_bin),
                              static_cast<float>(bundle[slot + 1].rays.per_bin)};
    const float last_start = grid.margin - SHEAF_PAIR_WINDOW;
    bool adding = false;

    const auto flush = [&] {
#pragma unroll
        for (int index = 0; index < 2 * TILES; index++) {
            const sheaf_bundle_slot &member = bundle[slot + index / TILES];
            const int bin = block_bin + warp_bin + index % TILES * SHEAF_PAIR_BINS + lane_ray;
            const bool inside = member.view >= 0 && bin < sinograms.columns;
            tiles[index % TILES].flush(index / TILES,
                                       inside ? output + member.view * sinograms.line_stride + bin : nullptr, sinograms,
                                       input, member.rays.gain, adding);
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
            const float2 pair = reinterpret_cast<const float2 &>(marks[stage][step][slot]);
            const unsigned address =
                ring.window_address(stage, step) + lane % SHEAF_PAIR_WINDOW * CELL_BYTES + lane_slice_offset();
#pragma unroll
            for (int index = 0; index < TILES; index++) {
                const float bins = warp_bin + index * SHEAF_PAIR_BINS;
                const float mark[2] = {pair.x + bins * per_bin[0], pair.y + bins * per_bin[1]};
                /* Only rays outside the image can lie beyond the window. */
                const fast_floor voxel(fminf(fminf(mark[0], mark[1]), last_start));
                tile_weights weights;
#pragma unroll
                for (int side = 0; side < 2; side++) {
                    const float within = (lane_ray - lowest_ray) * per_bin[side] - lane % 4 * 2;
                    const float distance = mark[side] - voxel.value() + within;
                    weights[0][side] = split_pair(sheaf_hat(distance, 1), sheaf_hat(distance - 1, 1));
                    weights[1][side] = split_pair(sheaf_hat(distance - 8, 1), sheaf_hat(distance - 9, 1));
                }
                tiles[index].add(weights, address + voxel.index() * CELL_BYTES);
            }
        }
    };

    ring.run(sheaf_ceil_div(max(end_line - first_line, 0), STEPS), fill, use);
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
    SHEAF_CHECK(sheaf_bundle_views(&projection->geometry, views, &bundles));
    result->table = bundles.slots;
    result->table_bytes = static_cast<int64_t>(bundles.count) * SHEAF_BUNDLE_VIEWS * sizeof *bundles.slots;
    result->entries = bundles.count;
    result->window = bundles.window;
    result->work_bytes = tensor_cells_bytes(projection, bundles.window);
    SHEAF_CHECK(
        count_stages(device, kernels[projection->precision], stage_bytes(projection, bundles.window), &result->stages));
    result->fits =
        result->stages >= 2 && bundles.count > 0 && projection->geometry.views >= LEAST_VIEWS * bundles.count;
    return SHEAF_OK;
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_projector_plan &plan = projector->plan;
    const sheaf_slab sinograms = sheaf_projection_sinograms(projection, slices);
    tensor_cells packed;
    SHEAF_CHECK(tensor_cells_pack(projector, input, slices, &packed));
    const dim3 blocks(sheaf_blocks(sinograms.columns, SHEAF_BUNDLE_BINS), plan.entries,
                      sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    kernels[projection->precision]<<<blocks, WARPS * SHEAF_WARP, plan.stages * stage_bytes(projection, plan.window),
                                     sheaf_stream(projector->device)>>>(
        packed, static_cast<const sheaf_bundle_slot *>(projector->table), plan.stages, output, sinograms);
    return sheaf_launched("project");
}
} // namespace

const sheaf_projector_kernel sheaf_tensor_forward_projector = {"tensor cores", plan, apply};

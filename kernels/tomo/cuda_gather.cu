/* Projection in float32, one output per thread, through the L1 cache. It fits any geometry and any card, and runs
 * where the tensor-core kernels do not. A cell holds four slices; each four have a plane of cells to themselves, so
 * that neighbouring threads read neighbouring addresses. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/projector_kernel.h"
}

namespace
{
constexpr int MARGIN = 2, QUAD = 4;
constexpr int PLANES = 4;   /* that a thread sums */
constexpr int TILE = 16;    /* a block's voxels, each way */
constexpr int STRETCH = 32; /* lines that a ray crosses between fixes of its position in float64 */

struct planes {
    float4 *cells;
    int64_t pitch;
    sheaf_cell_grid grids[2]; /* as given, and transposed */

    __device__ sheaf_cell_grid grid(bool transposed) const
    {
        return transposed ? grids[1] : grids[0];
    }

    __device__ float4 *line(int plane, bool transposed, int index) const
    {
        return cells + plane * pitch + (transposed ? sheaf_cell_count(grids[0]) : 0) +
               sheaf_cell_line(grid(transposed), index);
    }
};

struct sums {
    float values[PLANES * QUAD] = {};

    __device__ void add(const float4 *cell, int64_t pitch, float weight)
    {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) {
            const float4 quad = __ldg(cell + plane * pitch);
            values[plane * QUAD] += weight * quad.x;
            values[plane * QUAD + 1] += weight * quad.y;
            values[plane * QUAD + 2] += weight * quad.z;
            values[plane * QUAD + 3] += weight * quad.w;
        }
    }

    __device__ void store(float *output, sheaf_slab slab, int line, int column, float gain) const
    {
#pragma unroll
        for (int index = 0; index < PLANES * QUAD; index++) {
            const int slice = blockIdx.z * PLANES * QUAD + index;
            if (slice < slab.slices && line < slab.lines && column < slab.columns)
                output[sheaf_slab_line(slab, slice, line) + column] = gain * values[index];
        }
    }
};

/* `views` is given going back, where each line takes its view's gain. */
__global__ void pack_kernel(const float *input, sheaf_slab slab, const sheaf_view *views, planes packed)
{
    const int column = blockIdx.x * TILE + threadIdx.x % TILE, line = blockIdx.y * TILE + threadIdx.x / TILE;
    if (column >= slab.columns || line >= slab.lines)
        return;
    const float gain = views ? views[line].gain : 1;
    const auto value = [&](int index) {
        const int slice = blockIdx.z * QUAD + index;
        return slice < slab.slices ? gain * input[sheaf_slab_line(slab, slice, line) + column] : 0;
    };
    const float4 quad = make_float4(value(0), value(1), value(2), value(3));
    packed.line(blockIdx.z, false, line)[column] = quad;
    if (!views)
        packed.line(blockIdx.z, true, column)[line] = quad;
}

__global__ __launch_bounds__(SHEAF_BLOCK) void back_kernel(planes packed, const sheaf_view *views, float *output,
                                                           sheaf_slab images)
{
    __shared__ float4 placings[SHEAF_BLOCK]; /* the tile's first voxel, the steps per row and column, the width */
    __shared__ int bases[SHEAF_BLOCK];
    const sheaf_cell_grid grid = packed.grid(false);
    const int row = threadIdx.x / TILE, column = threadIdx.x % TILE;
    sums total;
    for (int first_view = 0; first_view < grid.lines; first_view += SHEAF_BLOCK) {
        const int count = min(SHEAF_BLOCK, grid.lines - first_view);
        __syncthreads();
        if (threadIdx.x < count) {
            const sheaf_view view = views[first_view + threadIdx.x];
            const sheaf_position corner =
                sheaf_position_of(view.origin + blockIdx.y * TILE * view.per_row + blockIdx.x * TILE * view.per_column);
            placings[threadIdx.x] = make_float4(corner.rest, view.per_row, view.per_column, view.width);
            bases[threadIdx.x] = corner.cell;
        }
        __syncthreads();
        for (int index = 0; index < count; index++) {
            const float4 placing = placings[index];
            const float4 *line = packed.line(blockIdx.z * PLANES, false, first_view + index);
            const float position = placing.x + row * placing.y + column * placing.z;
            const float inverse_width = __frcp_rn(placing.w);
            for (float bin = floorf(position - placing.w) + 1; bin < position + placing.w; bin += 2) {
                const float4 *cell = line + sheaf_cell_clamp(grid, bases[index] + static_cast<int>(bin));
                total.add(cell, packed.pitch, sheaf_hat(position - bin, inverse_width));
                total.add(cell + 1, packed.pitch, sheaf_hat(position - bin - 1, inverse_width));
            }
        }
    }
    total.store(output, images, blockIdx.y * TILE + row, blockIdx.x * TILE + column, 1);
}

/* A warp takes neighbouring bins of one view. */
__global__ __launch_bounds__(SHEAF_BLOCK) void forward_kernel(planes packed, const sheaf_view *views, float *output,
                                                              sheaf_slab sinograms)
{
    const int view = blockIdx.y * (SHEAF_BLOCK / SHEAF_WARP) + sheaf_warp(), first_bin = blockIdx.x * SHEAF_WARP;
    if (view >= sinograms.lines)
        return;
    const sheaf_rays rays = sheaf_view_rays(views[view]);
    const sheaf_cell_grid grid = packed.grid(rays.transposed);
    const sheaf_range lines = sheaf_rays_lines(rays, first_bin, SHEAF_WARP, grid.lines, grid.length);
    const int bin = first_bin + sheaf_lane(), end = lines.first + lines.count;
    const float per_line = rays.per_line;
    sums total;
    for (int first_line = lines.first; first_line < end; first_line += STRETCH) {
        const sheaf_position start = sheaf_position_of(rays.origin + bin * rays.per_bin + first_line * rays.per_line);
        const float4 *line = packed.line(blockIdx.z * PLANES, rays.transposed, first_line);
#pragma unroll 2
        for (int index = 0; index < min(STRETCH, end - first_line); index++, line += grid.length + MARGIN) {
            const float position = start.rest + index * per_line, voxel = floorf(position);
            const float4 *cell = line + sheaf_cell_clamp(grid, start.cell + static_cast<int>(voxel));
            total.add(cell, packed.pitch, 1 - (position - voxel));
            total.add(cell + 1, packed.pitch, position - voxel);
        }
    }
    total.store(output, sinograms, view, bin, rays.gain);
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const cudaStream_t stream = sheaf_stream(projector->device);
    const sheaf_slab images = sheaf_projection_images(projection, slices);
    const sheaf_slab sinograms = sheaf_projection_sinograms(projection, slices);
    const sheaf_slab from = projection->forward ? images : sinograms;
    const planes packed = {
        static_cast<float4 *>(projector->work),
        sheaf_projection_cells(projection, MARGIN),
        {sheaf_projection_grid(projection, MARGIN, false), sheaf_projection_grid(projection, MARGIN, true)}};
    const unsigned groups = sheaf_blocks(slices, PLANES * QUAD);

    const dim3 tiles(sheaf_blocks(from.columns, TILE), sheaf_blocks(from.lines, TILE), sheaf_blocks(slices, QUAD));
    pack_kernel<<<tiles, SHEAF_BLOCK, 0, stream>>>(input, from, projection->forward ? nullptr : projector->views,
                                                   packed);
    SHEAF_CHECK(sheaf_launched("repack slices"));
    if (projection->forward) {
        const dim3 blocks(sheaf_blocks(sinograms.columns, SHEAF_WARP),
                          sheaf_blocks(sinograms.lines, SHEAF_BLOCK / SHEAF_WARP), groups);
        forward_kernel<<<blocks, SHEAF_BLOCK, 0, stream>>>(packed, projector->views, output, sinograms);
    } else {
        const dim3 blocks(sheaf_blocks(images.columns, TILE), sheaf_blocks(images.lines, TILE), groups);
        back_kernel<<<blocks, SHEAF_BLOCK, 0, stream>>>(packed, projector->views, output, images);
    }
    return sheaf_launched("project");
}

sheaf_status plan(sheaf_device *, const sheaf_projection *projection, const sheaf_view *, sheaf_projector_plan *result)
{
    result->fits = true;
    result->work_bytes = sheaf_projection_cells(projection, MARGIN) *
                         sheaf_round_up(projection->capacity, PLANES * QUAD) * static_cast<int64_t>(sizeof(float));
    return SHEAF_OK;
}
} // namespace

const sheaf_projector_kernel sheaf_gather_projector = {"CUDA cores", plan, apply};

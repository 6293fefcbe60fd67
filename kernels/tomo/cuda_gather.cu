/* Projection in float32, one output per thread, through the L1 cache. It fits any geometry and any card, and runs for
 * few slices and wherever else the tensor-core kernels do not. A cell holds WIDTH slices and a thread sums PLANES
 * planes of cells, so that neighbouring threads read neighbouring addresses. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/projector_kernel.h"
}

namespace
{
constexpr int TILE = 16; /* a block's voxels, each way */
constexpr int RUN = 16;  /* lines that a ray crosses with no test of bounds */
constexpr int MARGIN = RUN + 2;
constexpr int RAYS = 64; /* of a block */

template <int WIDTH>
struct alignas(4 * WIDTH) cell {
    float slices[WIDTH];
};

template <int WIDTH>
struct planes {
    cell<WIDTH> *cells;
    int64_t pitch;
    sheaf_cell_grid grids[2]; /* as given, and transposed */

    __device__ sheaf_cell_grid grid(bool transposed) const
    {
        return transposed ? grids[1] : grids[0];
    }

    __device__ cell<WIDTH> *line(int plane, bool transposed, int index) const
    {
        return cells + plane * pitch + (transposed ? sheaf_cell_count(grids[0]) : 0) +
               sheaf_cell_line(grid(transposed), index);
    }
};

template <int WIDTH, int PLANES>
struct sums {
    float values[PLANES * WIDTH] = {};

    /* Two neighbouring cells. */
    __device__ void add(const cell<WIDTH> *first, int64_t pitch, float near, float far)
    {
#pragma unroll
        for (int plane = 0; plane < PLANES; plane++) {
            const cell<WIDTH> pair[2] = {first[plane * pitch], first[plane * pitch + 1]};
#pragma unroll
            for (int slice = 0; slice < WIDTH; slice++)
                values[plane * WIDTH + slice] =
                    values[plane * WIDTH + slice] + near * pair[0].slices[slice] + far * pair[1].slices[slice];
        }
    }

    /* Where they miss the line they are taken from the margin after it. */
    __device__ void add_clamped(const cell<WIDTH> *line, int length, int64_t pitch, int first, float near, float far)
    {
        add(settled(line) + min(static_cast<unsigned>(first + 2), static_cast<unsigned>(length + 2)) - 2, pitch, near,
            far);
    }

    __device__ void store(float *output, sheaf_slab slab, int line, int column, float gain) const
    {
#pragma unroll
        for (int index = 0; index < PLANES * WIDTH; index++) {
            const int slice = blockIdx.z * PLANES * WIDTH + index;
            if (slice < slab.slices && line < slab.lines && column < slab.columns)
                output[sheaf_slab_line(slab, slice, line) + column] = gain * values[index];
        }
    }
};

/* `views` is given going back, where each ray takes its gain. */
template <int WIDTH>
__global__ void pack_kernel(const float *input, sheaf_slab slab, const sheaf_view *views, planes<WIDTH> packed)
{
    const int column = blockIdx.x * TILE + threadIdx.x % TILE, line = blockIdx.y * TILE + threadIdx.x / TILE;
    if (column >= slab.columns || line >= slab.lines)
        return;
    const float gain = views ? sheaf_view_gain(views + line, column) : 1;
    cell<WIDTH> values;
#pragma unroll
    for (int index = 0; index < WIDTH; index++) {
        const int slice = blockIdx.z * WIDTH + index;
        values.slices[index] = slice < slab.slices ? gain * input[sheaf_slab_line(slab, slice, line) + column] : 0;
    }
    packed.line(blockIdx.z, false, line)[column] = values;
    if (!views)
        packed.line(blockIdx.z, true, column)[line] = values;
}

/* With few slices, the voxels that a thread sums share the work of placing each view. They are TILE rows apart. */
__host__ __device__ constexpr int voxels_for(int planes)
{
    return planes == 1 ? 2 : 1;
}

template <int WIDTH, int PLANES, sheaf_spot_kind KIND>
__global__ __launch_bounds__(SHEAF_BLOCK) void back_kernel(planes<WIDTH> packed, const sheaf_view *views, float *output,
                                                           sheaf_slab images)
{
    constexpr int VOXELS = voxels_for(PLANES);
    __shared__ sheaf_local_view locals[SHEAF_BLOCK];
    const sheaf_cell_grid grid = packed.grid(false);
    const int block_row = blockIdx.y * VOXELS * TILE, block_column = blockIdx.x * TILE;
    /* A quarter of a warp is 4 x 2 voxels, which read few cells. */
    const int y = block_row + threadIdx.x / 64 * 4 + threadIdx.x / 4 % 4,
              x = block_column + threadIdx.x / 16 % 4 * 4 + threadIdx.x % 4;
    const cell<WIDTH> *line = packed.line(blockIdx.z * PLANES, false, 0);
    sums<WIDTH, PLANES> totals[VOXELS];

    const auto add_view = [&](const sheaf_local_view view, bool wide) {
#pragma unroll
        for (int voxel = 0; voxel < VOXELS; voxel++) {
            const sheaf_spot spot = sheaf_spot_of(KIND, &view, min(y + voxel * TILE, images.lines - 1) - block_row,
                                                  min(x, images.columns - 1) - block_column);
            const float reach =
                KIND == SHEAF_JOSEPH_SPOT ? fminf(sheaf_spot_own_reach(&view, spot), spot.reach) : spot.reach;
            fast_floor bin(wide ? spot.position - reach + 1 : spot.position);
            do {
                totals[voxel].add_clamped(line, grid.length, packed.pitch, view.first_bin + bin.index(),
                                          sheaf_spot_weight(KIND, &view, spot, bin.value()),
                                          sheaf_spot_weight(KIND, &view, spot, bin.value() + 1));
                bin.shifted += 2;
            } while (wide && bin.value() < spot.position + reach);
        }
        line += grid.length + MARGIN;
    };

    for (int first_view = 0; first_view < grid.lines; first_view += SHEAF_BLOCK) {
        const int count = min(SHEAF_BLOCK, grid.lines - first_view);
        const sheaf_view *own = views + first_view + min(static_cast<int>(threadIdx.x), count - 1);
        __syncthreads();
        locals[threadIdx.x] = sheaf_view_near(KIND, own, block_row, block_column);
        if (__syncthreads_or(KIND == SHEAF_JOSEPH_SPOT || own->width > 1)) {
            for (int index = 0; index < count; index++)
                add_view(locals[index], true);
        } else {
#pragma unroll 4
            for (int index = 0; index < count; index++)
                add_view(locals[index], false);
        }
    }
#pragma unroll
    for (int voxel = 0; voxel < VOXELS; voxel++)
        totals[voxel].store(output, images, y + voxel * TILE, x, 1);
}

/* With 32 bits of fraction, which is exact enough to be summed over any number of lines. */
struct fixed_point {
    int64_t bits;

    __device__ explicit fixed_point(double value) : bits(llrint(value * 0x1p32))
    {
    }

    __device__ unsigned whole() const
    {
        unsigned high = bits >> 32;
        asm("" : "+r"(high)); /* or it is widened again to make an address */
        return high;
    }

    __device__ float one_and_fraction() const
    {
        return __uint_as_float(__float_as_uint(1) + (static_cast<unsigned>(bits) >> 9));
    }
};

/* A warp keeps to one line at a time. It takes neighbouring bins of one view or, if views are `paired`, of two. Blocks
 * start from the middle of the detector, so that the short rays come last. */
template <int WIDTH, int PLANES>
__global__ __launch_bounds__(RAYS, 12) void forward_kernel(planes<WIDTH> packed, const sheaf_view *views, float *output,
                                                           sheaf_slab sinograms, bool paired)
{
    const int strip = gridDim.y / 2 + (blockIdx.y % 2 ? ~(blockIdx.y / 2) : blockIdx.y / 2),
              warp = blockIdx.x * (RAYS / SHEAF_WARP) + sheaf_warp();
    const int view = paired ? 2 * warp + sheaf_lane() % 2 : warp, bin = (strip * SHEAF_WARP + sheaf_lane()) >> paired;
    if (view >= sinograms.lines)
        return;
    const sheaf_ray ray = sheaf_view_ray(views + view, bin);
    const sheaf_cell_grid grid = packed.grid(ray.transposed);
    const sheaf_range met = sheaf_ray_lines(ray, grid.lines, grid.length);
    const int first_line = met.first / RUN * RUN;
    const unsigned lines = met.count ? met.first + met.count - first_line : 0;
    /* Positions count cells from the margin before a run's first line. */
    const int64_t pitch = grid.length + MARGIN, per_line = fixed_point(ray.per_line).bits;
    const cell<WIDTH> *run = packed.line(blockIdx.z * PLANES, ray.transposed, first_line) - MARGIN;
    fixed_point start(MARGIN + ray.origin + first_line * ray.per_line);
    sums<WIDTH, PLANES> total;
    for (int line = 0; line < max(packed.grids[0].lines, packed.grids[1].lines); line += RUN) {
        if (static_cast<unsigned>(line - first_line) >= lines)
            continue;
        run = settled(run);
        fixed_point position = start;
#pragma unroll
        for (int index = 0; index < RUN; index++, position.bits += per_line + (pitch << 32))
            total.add(run + position.whole(), packed.pitch, 2 - position.one_and_fraction(),
                      position.one_and_fraction() - 1);
        start.bits += RUN * per_line, run += RUN * pitch;
    }
    total.store(output, sinograms, view, bin, sheaf_view_gain(views + view, bin));
}

/* Going forward, lines of zeros fill the last run. */
sheaf_cell_grid grid_of(const sheaf_projection *projection, bool transposed)
{
    sheaf_cell_grid grid = sheaf_projection_grid(projection, MARGIN, transposed);
    if (projection->forward)
        grid.lines = static_cast<int>(sheaf_round_up(grid.lines, RUN));
    return grid;
}

int64_t plane_cells(const sheaf_projection *projection)
{
    return sheaf_cell_count(grid_of(projection, false)) +
           (projection->forward ? sheaf_cell_count(grid_of(projection, true)) : 0);
}

template <int WIDTH, int PLANES>
sheaf_status launch(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    const cudaStream_t stream = sheaf_stream(projector->device);
    const sheaf_slab images = sheaf_projection_images(projection, slices);
    const sheaf_slab sinograms = sheaf_projection_sinograms(projection, slices);
    const sheaf_slab from = projection->forward ? images : sinograms;
    const planes<WIDTH> packed = {static_cast<cell<WIDTH> *>(projector->work),
                                  plane_cells(projection),
                                  {grid_of(projection, false), grid_of(projection, true)}};
    const unsigned groups = sheaf_blocks(slices, PLANES * WIDTH);

    const dim3 tiles(sheaf_blocks(from.columns, TILE), sheaf_blocks(from.lines, TILE), sheaf_blocks(slices, WIDTH));
    pack_kernel<<<tiles, SHEAF_BLOCK, 0, stream>>>(input, from, projection->forward ? nullptr : projector->views,
                                                   packed);
    SHEAF_CHECK(sheaf_launched("repack slices"));
    if (projection->forward) {
        const bool paired = projector->plan.variant;
        const dim3 blocks(sheaf_blocks(sinograms.lines, RAYS / SHEAF_WARP << paired),
                          sheaf_blocks(sinograms.columns, SHEAF_WARP >> paired), groups);
        forward_kernel<WIDTH, PLANES><<<blocks, RAYS, 0, stream>>>(packed, projector->views, output, sinograms, paired);
    } else {
        constexpr decltype(&back_kernel<WIDTH, PLANES, SHEAF_PARALLEL_SPOT>) kernels[] = {
            back_kernel<WIDTH, PLANES, SHEAF_PARALLEL_SPOT>, back_kernel<WIDTH, PLANES, SHEAF_JOSEPH_SPOT>,
            back_kernel<WIDTH, PLANES, SHEAF_INTERPOLATING_SPOT>, back_kernel<WIDTH, PLANES, SHEAF_FILTERED_SPOT>};
        const dim3 blocks(sheaf_blocks(images.columns, TILE), sheaf_blocks(images.lines, voxels_for(PLANES) * TILE),
                          groups);
        kernels[sheaf_projection_spot(projection)]<<<blocks, SHEAF_BLOCK, 0, stream>>>(packed, projector->views, output,
                                                                                       images);
    }
    return sheaf_launched("project");
}

int slices_per_thread(const sheaf_projection *projection)
{
    return projection->batch <= SHEAF_LONE_SLICES ? 1 : projection->batch <= 12 ? 4 : 16;
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const int together = slices_per_thread(&projector->projection);
    return (together == 1   ? launch<1, 1>
            : together == 4 ? launch<4, 1>
                            : launch<4, 4>)(projector, input, output, slices);
}

/* Whether two views' rays mostly stay within a few voxels, so that a warp of both reads fewer lines of the cache. */
bool suits_pairs(const sheaf_geometry *geometry)
{
    const double quarter = sheaf_max(geometry->rows, geometry->columns) / 4.0;
    int close = 0;
    for (int view = 1; view < geometry->views; view += 2)
        close += fabs(geometry->angles[view] - geometry->angles[view - 1]) * SHEAF_RADIANS_PER_DEGREE * quarter < 4;
    return 4 * close > geometry->views;
}

sheaf_status plan(sheaf_device *, const sheaf_projection *projection, const sheaf_view *, sheaf_projector_plan *result)
{
    result->fits = true;
    result->variant = suits_pairs(&projection->geometry);
    result->work_bytes = plane_cells(projection) * sheaf_round_up(projection->capacity, slices_per_thread(projection)) *
                         static_cast<int64_t>(sizeof(float));
    return SHEAF_OK;
}
} // namespace

const sheaf_projector_kernel sheaf_gather_projector = {"CUDA cores", plan, apply};

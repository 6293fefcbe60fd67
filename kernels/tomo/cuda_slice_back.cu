/* Back-projection of one slice at a time, in float32. With no other slices to share the weights, what counts is the
 * instructions for each. So a tile's shadows in a batch of views are first copied to shared memory, where a voxel finds
 * its bins with no test of bounds. A block's teams share the tile, and take turns at the views. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/projector_kernel.h"
}

namespace
{
constexpr int TILE = 32;  /* voxels, each way */
constexpr int VOXELS = 8; /* of a thread, in one column */
constexpr int TEAMS = 4;
constexpr int MEMBERS = TILE * TILE / VOXELS, THREADS = TEAMS * MEMBERS, ROWS_APART = TILE / VOXELS;
constexpr int PLACED = 256;        /* views that are placed at a time */
constexpr int STAGED = 4096;       /* cells of a batch's windows */
constexpr int FETCHERS = 16;       /* threads that copy one window */
constexpr float SLACK = 1.0f / 64; /* of a bin, for rounding */

/* A voxel meets any number of bins as a Joseph spot, and two as the other kinds. A cell is a bin's value with the
 * inverse of its ray's width in the first case, and with the next bin's value in the second. */
using cell = float2;

/* How a view lies over a tile. Voxels count from the tile's middle. */
struct placing {
    sheaf_local_view view;
    unsigned offset; /* of its window in shared memory, for fast_floor::at */
    float reach;     /* in bins, of any of the voxels */
    int taps;        /* bins that a voxel takes */
    float gain;      /* if the rays share one */
    int first, bins; /* of the window */
};

template <sheaf_spot_kind KIND>
__device__ placing place(const sheaf_view *view, int middle_row, int middle_column, const cell *window)
{
    placing placed = {sheaf_view_near(KIND, view, middle_row, middle_column), 0, 1, 2};
    float low = INFINITY, high = -INFINITY, nearest = INFINITY;
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const sheaf_spot spot =
            sheaf_spot_of(KIND, &placed.view, corner / 2 * (TILE - 1) - TILE / 2, corner % 2 * (TILE - 1) - TILE / 2);
        low = fminf(low, spot.position), high = fmaxf(high, spot.position), nearest = fminf(nearest, spot.depth);
    }
    if (KIND == SHEAF_JOSEPH_SPOT) {
        placed.reach = fminf(view->width / nearest, fmaxf(sheaf_spot_own_reach(&placed.view, {low, 0, nearest}),
                                                          sheaf_spot_own_reach(&placed.view, {high, 0, nearest})));
        placed.taps = __float2int_ru(2 * placed.reach);
    } else {
        placed.gain = sheaf_view_gain(view, 0);
    }
    placed.first = __float2int_rd(low + (1 - placed.reach) - SLACK);
    placed.bins = __float2int_rd(high + (1 - placed.reach) + SLACK) + placed.taps - placed.first;
    placed.offset = fast_floor::offset(__cvta_generic_to_shared(window) - placed.first * sizeof(cell), sizeof(cell));
    return placed;
}

/* `line` is the view's sinogram, of so many `bins`. */
template <sheaf_spot_kind KIND>
__device__ void fetch(const placing &placed, const sheaf_view *view, const float *line, unsigned bins, cell *window)
{
    constexpr int AT_ONCE = 3; /* loads in flight */
    const int count = placed.bins, first_bin = placed.view.first_bin + placed.first;
    for (int start = threadIdx.x % FETCHERS; start < count; start += AT_ONCE * FETCHERS) {
        const float *source = settled(line + (first_bin + start));
        float values[AT_ONCE];
#pragma unroll
        for (int turn = 0; turn < AT_ONCE; turn++)
            values[turn] =
                static_cast<unsigned>(first_bin + start + turn * FETCHERS) < bins ? source[turn * FETCHERS] : 0;
#pragma unroll
        for (int turn = 0; turn < AT_ONCE; turn++) {
            const int index = start + turn * FETCHERS;
            if (index >= count)
                break;
            if (KIND == SHEAF_JOSEPH_SPOT)
                window[index] = {values[turn] * sheaf_view_gain(view, first_bin + index),
                                 sheaf_inverse(sheaf_ray_width(&placed.view, placed.first + index))};
            else
                window[index].x = window[index - 1].y = values[turn] * placed.gain;
        }
    }
}

__device__ cell cell_at(unsigned address)
{
    return *static_cast<const cell *>(__cvta_shared_to_generic(address));
}

/* Along the column of a thread whose first voxel is at `y` and `x`. */
__device__ float at_voxel(sheaf_small_linear function, float y, float x, int voxel)
{
    const float first = sheaf_small_at(function, y, x);
    return voxel ? first + voxel * ROWS_APART * function.per_row : first;
}

template <sheaf_spot_kind KIND>
__device__ void add_view(const placing placed, float y, float x, float (&sums)[VOXELS])
{
    const sheaf_local_view &view = placed.view;
#pragma unroll
    for (int voxel = 0; voxel < VOXELS; voxel++) {
        const float nearness = KIND == SHEAF_PARALLEL_SPOT ? 1 : sheaf_inverse(at_voxel(view.depth, y, x, voxel));
        const float position = at_voxel(view.landing, y, x, voxel) * nearness;
        const fast_floor bin(position);
        const float past = position - bin.value();
        const cell pair = cell_at(bin.at(placed.offset, sizeof(cell)));
        if (KIND == SHEAF_PARALLEL_SPOT)
            sums[voxel] = sums[voxel] + sheaf_hat(past, view.inverse_width) * pair.x +
                          __saturatef(past * view.inverse_width + (1 - view.inverse_width)) * pair.y;
        else
            sums[voxel] +=
                (KIND == SHEAF_FILTERED_SPOT ? nearness * nearness : nearness) * (pair.x + past * (pair.y - pair.x));
    }
}

template <>
__device__ void add_view<SHEAF_JOSEPH_SPOT>(const placing placed, float y, float x, float (&sums)[VOXELS])
{
    float depths[VOXELS], misses[VOXELS];
    unsigned addresses[VOXELS];
#pragma unroll
    for (int voxel = 0; voxel < VOXELS; voxel++) {
        const float landing = at_voxel(placed.view.landing, y, x, voxel);
        depths[voxel] = at_voxel(placed.view.depth, y, x, voxel);
        const fast_floor bin(landing * sheaf_inverse(depths[voxel]) + (1 - placed.reach));
        misses[voxel] = landing - bin.value() * depths[voxel];
        addresses[voxel] = bin.at(placed.offset, sizeof(cell));
    }
#pragma unroll 1
    for (int tap = 0; tap < placed.taps; tap++)
#pragma unroll
        for (int voxel = 0; voxel < VOXELS; voxel++) {
            const cell ray = cell_at(addresses[voxel] + tap * sizeof(cell));
            sums[voxel] += sheaf_hat(misses[voxel] - tap * depths[voxel], ray.y) * ray.x;
        }
}

/* Windows are `pitch` cells apart, and a `batch` of them is staged at a time. */
template <sheaf_spot_kind KIND>
__global__ __launch_bounds__(THREADS, 2) void back_kernel(const float *input, sheaf_slab sinograms,
                                                          const sheaf_view *views, float *output, sheaf_slab images,
                                                          int pitch, int batch)
{
    __shared__ placing placings[PLACED];
    __shared__ union {
        cell windows[STAGED];
        float shares[TEAMS][TILE][TILE];
    } stage;
    const auto window_of = [&](int slot) { return stage.windows + slot * pitch + 1; }; /* after a spare cell */
    /* The last tiles are moved into the slice, since voxels outside it might be behind the source. */
    const int own_row = blockIdx.y * TILE, first_row = min(own_row, images.lines - TILE);
    const int own_column = blockIdx.x * TILE, first_column = min(own_column, images.columns - TILE);
    /* Half a warp is 4 x 4 voxels, which meet few cells. */
    const int team = threadIdx.x / MEMBERS, member = threadIdx.x % MEMBERS;
    const int y = member / 4 % ROWS_APART, x = member / 4 / ROWS_APART * 4 + member % 4;
    float sums[VOXELS] = {};

    for (int first_view = 0; first_view < sinograms.lines; first_view += PLACED) {
        const int count = min(PLACED, sinograms.lines - first_view);
        if (threadIdx.x < count)
            placings[threadIdx.x] = place<KIND>(views + first_view + threadIdx.x, first_row + TILE / 2,
                                                first_column + TILE / 2, window_of(threadIdx.x % batch));
        __syncthreads();
        for (int first = 0; first < count; first += batch) {
            const int end = min(first + batch, count);
            for (int index = first + threadIdx.x / FETCHERS; index < end; index += THREADS / FETCHERS)
                fetch<KIND>(placings[index], views + first_view + index,
                            input + sheaf_slab_line(sinograms, blockIdx.z, first_view + index), sinograms.columns,
                            window_of(index - first));
            __syncthreads();
#pragma unroll 2
            for (int index = first + team; index < end; index += TEAMS)
                add_view<KIND>(placings[index], y - TILE / 2, x - TILE / 2, sums);
            __syncthreads();
        }
    }

#pragma unroll
    for (int voxel = 0; voxel < VOXELS; voxel++)
        stage.shares[team][y + voxel * ROWS_APART][x] = sums[voxel];
    __syncthreads();
    for (int index = threadIdx.x; index < TILE * TILE; index += THREADS) {
        const int row = first_row + index / TILE, column = first_column + index % TILE;
        float total = 0;
        for (const auto &share : stage.shares)
            total += share[index / TILE][index % TILE];
        if (row >= own_row && column >= own_column)
            output[sheaf_slab_line(images, blockIdx.z, row) + column] = total;
    }
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    constexpr decltype(&back_kernel<SHEAF_PARALLEL_SPOT>) kernels[] = {
        back_kernel<SHEAF_PARALLEL_SPOT>, back_kernel<SHEAF_JOSEPH_SPOT>, back_kernel<SHEAF_INTERPOLATING_SPOT>,
        back_kernel<SHEAF_FILTERED_SPOT>};
    const sheaf_projector_plan *plan = &projector->plan;
    const sheaf_slab images = sheaf_projection_images(&projector->projection, slices);
    const dim3 blocks(sheaf_blocks(images.columns, TILE), sheaf_blocks(images.lines, TILE), slices);
    kernels[plan->variant]<<<blocks, THREADS, 0, sheaf_stream(projector->device)>>>(
        input, sheaf_projection_sinograms(&projector->projection, slices), projector->views, output, images,
        plan->window, plan->stages);
    return sheaf_launched("back-project");
}

/* No tile's window on the view has more cells than this, with its spare one. */
double window_bound(const sheaf_geometry *geometry, const sheaf_view *view, sheaf_spot_kind kind)
{
    const double nearest = sheaf_view_nearest(geometry, view, 0);
    double steepest = 0;
    for (int corner = 0; corner < 4; corner++) {
        const int row = corner / 2 * (geometry->rows - 1), column = corner % 2 * (geometry->columns - 1);
        const sheaf_linear miss = sheaf_view_miss(view, sheaf_linear_at(view->landing, row, column) /
                                                            sheaf_linear_at(view->depth, row, column));
        steepest = fmax(steepest, fabs(miss.per_row) + fabs(miss.per_column));
    }
    const double taps = kind == SHEAF_JOSEPH_SPOT ? 2 * view->width / nearest + 1 : 2;
    return ceil((TILE - 1) * steepest / nearest + 4 * SLACK + taps) + 1;
}

sheaf_status plan(sheaf_device *, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    const sheaf_geometry *geometry = &projection->geometry;
    if (projection->forward || projection->batch > SHEAF_LONE_SLICES || geometry->rows < TILE ||
        geometry->columns < TILE)
        return SHEAF_OK;
    sheaf_spot_kind kind = sheaf_projection_spot(projection);
    double window = 1;
    for (int view = 0; view < geometry->views; view++)
        if (views[view].width > 1)
            kind = SHEAF_JOSEPH_SPOT;
    for (int view = 0; view < geometry->views; view++)
        window = fmax(window, window_bound(geometry, views + view, kind));
    result->fits = window <= STAGED / (2 * TEAMS);
    result->variant = kind;
    result->window = static_cast<int>(fmin(window, STAGED));
    for (result->stages = TEAMS; result->stages < PLACED && 2 * result->stages * result->window <= STAGED;)
        result->stages *= 2;
    return SHEAF_OK;
}
} // namespace

const sheaf_projector_kernel sheaf_slice_back_projector = {"CUDA cores", plan, apply};

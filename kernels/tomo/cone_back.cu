/* Cone-beam back-projection. A thread sums a column of voxels, which in each view has one depth and so one pair of
 * detector columns. One more warp finds the block's shadow on the detector, and copies it to shared memory while the
 * view before is summed. A shadow too large for that is read in place. */
#include "kernels/tomo/cone_cells.cuh"
#include "kernels/tomo/cone_columns.cuh"
#include "kernels/tomo/cone_shadows.cuh"

#include <type_traits>

namespace
{
constexpr int SIDE = 16; /* a block's voxels in y and x */
constexpr int COLUMNS = SIDE * SIDE, THREADS = COLUMNS + SHEAF_WARP;

/* The adjoint takes single cells. Interpolation takes sloped ones, or quad ones. */
template <typename Cell>
struct layout {
    static constexpr bool JOSEPH = std::is_same_v<Cell, single_cell>, SLOPED = std::is_same_v<Cell, sloped_cell>;
    static constexpr int LEAD = SLOPED;                         /* packed columns before bin 0, for the rise to it */
    static constexpr int SLICES = Cell::MEMBERS == 1 ? 32 : 16; /* of a block */
    static constexpr int BLOCKS = Cell::MEMBERS == 1 ? 3 : 2;   /* that share a multiprocessor */
    /* Of a shadow in shared memory. The pitch puts the few rows that a warp reads together in different banks. */
    static constexpr int PITCH = sizeof(Cell) == 4 ? 44 : 42, HEIGHT = Cell::MEMBERS == 1 ? 88 : 56;
    using stages = shadow_stages<Cell, HEIGHT, PITCH>;

    static int row_pitch(int64_t bins)
    {
        return sheaf_round_up(LEAD + bins, packed_views<Cell>::CHUNK);
    }
};

/* For the adjoint, per view and bin: what the miss of a ray at a voxel means where it crosses that voxel's line. */
struct alignas(8) crossing {
    float voxels_per_miss, depth_per_miss;
};

/* They follow the cells. */
template <typename Cell>
__device__ crossing *crossings(const packed_views<Cell> &packed, int number)
{
    return reinterpret_cast<crossing *>(packed.at(packed.views, 0, 0)) + static_cast<int64_t>(number) * packed.pitch;
}

constexpr int PACKED_ROWS = 16; /* of a thread */

template <typename Cell>
__global__ void pack_kernel(const __grid_constant__ sheaf_cone_task task,
                            const __grid_constant__ packed_views<Cell> packed)
{
    const sheaf_box &box = task.part.projections;
    const int number = blockIdx.x, column = blockIdx.y * blockDim.x + threadIdx.x, first_row = blockIdx.z * PACKED_ROWS;
    if (column >= packed.pitch)
        return;
    const sheaf_cone_view *view = task.views + box.first[0] + number;
    const sheaf_sheet sheet = sheaf_sheet_of(view, column);
    const int bins = box.count[2];
    Cell cells[PACKED_ROWS];
#pragma unroll
    for (int index = 0; index < PACKED_ROWS; index++) {
        const int row = min(first_row + index, packed.rows - 1);
        const int64_t at = (number * box.count[1] + row) * bins + column;
        if constexpr (layout<Cell>::SLOPED) {
            const float value = column > 0 && column <= bins ? task.input[at - 1] : 0;
            cells[index] = {value, (column < bins ? task.input[at] : 0) - value};
        } else {
            cells[index] = column < bins ? Cell::from(task, at, box.count[0] * box.count[1] * bins) : Cell{};
        }
    }
#pragma unroll
    for (int index = 0; index < PACKED_ROWS; index++) {
        if constexpr (layout<Cell>::JOSEPH)
            cells[index].value *= sheaf_sheet_gain(view, &sheet, box.first[1] + first_row + index);
        if (first_row + index < packed.rows)
            *packed.at(number, first_row + index, column) = cells[index];
    }
    if (layout<Cell>::JOSEPH && blockIdx.z == 0) {
        const sheaf_linear miss = sheaf_view_miss(&view->flat, column), depth = view->flat.depth;
        const double inverse = -1 / (sheet.ray.transposed ? miss.per_row : miss.per_column);
        crossings(packed, number)[column] = {
            static_cast<float>(inverse),
            static_cast<float>(inverse * (sheet.ray.transposed ? depth.per_row : depth.per_column))};
    }
}

/* How a block sums a view. In the adjoint, CLOSE means runs of 1. NONE says that the block does not see the view, or
 * that no views are left. */
enum class route { CLOSE, RUNS_OF_8, RUNS_OF_4, RUNS_OF_2, APART, IN_PLACE, NONE };

/* The quickest that suits the steps of all the block's columns. */
template <bool JOSEPH>
__device__ route staged_route(const sheaf_cone_view *view, sheaf_range ys, sheaf_range xs)
{
    const sheaf_linear depth = view->flat.depth;
    const double down = (ys.count - 1) / 2.0, across = (xs.count - 1) / 2.0, grown = JOSEPH;
    const double middle = sheaf_linear_at(depth, ys.first + down, xs.first + across),
                 spread = fabs(depth.per_row) * (down + grown) + fabs(depth.per_column) * (across + grown);
    const float most_drift = sheaf_inverse(view->rise * (middle - spread)) - 1,
                least_drift = sheaf_inverse(view->rise * (middle + spread)) - 1;
    const auto fits = [&](int run) { return run * least_drift >= -1 && (run + JOSEPH) * most_drift <= 1; };
    if (!JOSEPH && most_drift <= 0)
        return route::CLOSE;
    if (fits(2))
        return fits(8) ? route::RUNS_OF_8 : fits(4) ? route::RUNS_OF_4 : route::RUNS_OF_2;
    return JOSEPH && fits(1) ? route::CLOSE : route::APART;
}

/* A block's first voxel. */
struct corner {
    int slice, y, x;
};

/* How a view lies over a block. Bins are counted from its cutout's first, and rows from OVERRUN above that. The row of
 * a voxel is (height + slice * per_slice) / depth. */
struct placing {
    sheaf_local_view flat;
    sheaf_small_linear height;
    float per_slice;
    unsigned offset; /* of its place in shared memory, for fast_floor::at */
    route way;
    const crossing *line; /* of the adjoint, from its first bin */
    float center_row;
    cutout cut; /* has no rows unless it is staged */
};

/* The offset is that of a stage at address 0. */
template <typename Cell>
__device__ placing place(const sheaf_cone_task &task, const packed_views<Cell> &packed, corner block, int number)
{
    using sizes = layout<Cell>;
    constexpr int ROW_BYTES = sizes::PITCH * sizeof(Cell);
    const sheaf_box &volume = task.part.volume, &box = task.part.projections;
    const sheaf_cone_view *view = task.views + box.first[0] + number;
    const sheaf_range ys = {block.y, sheaf_min(SIDE, volume.count[1] - block.y)},
                      xs = {block.x, sheaf_min(SIDE, volume.count[2] - block.x)};
    const sheaf_shadow shadow = sheaf_cone_shadow(view, task.footprint, {block.slice, sizes::SLICES}, ys, xs);
    const bool seen = sheaf_range_overlap({shadow.first_row, shadow.rows}, sheaf_box_range(&box, 1)).count > 0 &&
                      sheaf_range_overlap({shadow.first_bin, shadow.bins}, sheaf_box_range(&box, 2)).count > 0;
    const int first_column = (shadow.first_bin + sizes::LEAD) & -packed_views<Cell>::CHUNK,
              columns = shadow.first_bin + shadow.bins - first_column;
    /* Interpolation drops what it reads above the shadow. The adjoint multiplies that by 0, so it must be finite. */
    const int rows = OVERRUN + shadow.rows + (sizes::JOSEPH ? TAPS : 0);
    const bool staged = rows + OVERRUN <= sizes::HEIGHT && columns <= sizes::PITCH;
    const double center = view->center_row - shadow.first_row, per_slice = 1 / view->rise;
    const sheaf_linear depth = view->flat.depth;
    const sheaf_linear height = {center * depth.origin + (block.slice - view->source_slice) * per_slice,
                                 center * depth.per_row, center * depth.per_column};
    const route way = staged ? staged_route<sizes::JOSEPH>(view, ys, xs) : route::IN_PLACE;
    return {sheaf_view_from(&view->flat, block.y, block.x, first_column - sizes::LEAD),
            sheaf_linear_from(height, block.y, block.x),
            static_cast<float>(per_slice),
            fast_floor::offset(OVERRUN * ROW_BYTES, ROW_BYTES),
            seen ? way : route::NONE,
            crossings(packed, number) + first_column,
            static_cast<float>(center),
            {static_cast<int>(shadow.first_row - OVERRUN - box.first[1]), staged ? rows : 0, first_column, columns,
             number}};
}

/* As __syncthreads, but warps may call it from different places. */
__device__ void meet()
{
    __syncwarp();
    asm volatile("bar.sync 0;" ::: "memory");
}

/* The last warp's work. The block meets when one stage is full and the other has been summed. */
template <typename Cell>
__device__ void serve_views(const sheaf_cone_task &task, const packed_views<Cell> &packed, corner block,
                            placing (&placings)[2])
{
    const typename layout<Cell>::stages stages{};
    int stage = 0;
    for (int first = 0; first < packed.views; first += SHEAF_WARP) {
        const int number = first + sheaf_lane();
        placing own = place(task, packed, block, min(number, packed.views - 1));
        for (unsigned seen = __ballot_sync(SHEAF_ALL_LANES, number < packed.views && own.way != route::NONE); seen;
             seen &= seen - 1, stage ^= 1) {
            if (sheaf_lane() == __ffs(seen) - 1) {
                own.offset += stages.address(stage);
                placings[stage] = own;
            }
            __syncwarp();
            stages.fill(stage, packed, placings[stage].cut);
            meet();
        }
    }
    placings[stage].way = route::NONE;
    meet();
}

/* These two give, for a bin, the `column` that cone_columns.cuh reads. */
template <typename Cell>
__device__ auto staged_column(const placing &view, int bin)
{
    using cells = staged_cells<Cell, layout<Cell>::PITCH>;
    return
        [offset = view.offset + bin * sizeof(Cell)](fast_floor row) { return cells{row.at(offset, cells::ROW_BYTES)}; };
}

template <typename Cell>
__device__ auto column_in_place(const packed_views<Cell> &packed, const cutout &cut, int bin)
{
    const int first_row = cut.first_row + OVERRUN, column = cut.first_column + bin;
    const Cell *first = settled(packed.at(cut.number, 0, column));
    return [=, &packed](fast_floor from) {
        const int row = first_row + from.index();
        return [=, &packed](int i, int j) {
            return packed.has(row + i, column + j) ? first[static_cast<unsigned>(row + i) * packed.pitch + j] : Cell{};
        };
    };
}

template <typename Cell, int SLICES>
__device__ void interpolate(const packed_views<Cell> &packed, const placing &view, float y, float x,
                            float (&sums)[SLICES][Cell::MEMBERS])
{
    const sheaf_spot spot = sheaf_spot_of(SHEAF_FILTERED_SPOT, &view.flat, y, x);
    const int bin = __float2int_rd(spot.position);
    const typename Cell::blend blend{spot.position - bin, spot.nearness * spot.nearness};
    const ladder rows = {sheaf_small_at(view.height, y, x) * spot.nearness, view.per_slice * spot.nearness};
    const auto column = staged_column<Cell>(view, bin);
    if (view.way == route::CLOSE)
        interpolate_close(rows, blend, column, sums);
    else if (view.way == route::RUNS_OF_8)
        interpolate_runs<8>(rows, blend, column, sums);
    else if (view.way == route::RUNS_OF_4)
        interpolate_runs<4>(rows, blend, column, sums);
    else if (view.way == route::RUNS_OF_2)
        interpolate_runs<2>(rows, blend, column, sums);
    else if (view.way == route::APART)
        interpolate_apart(rows, blend, column, sums);
    else if (view.way == route::IN_PLACE)
        interpolate_apart(rows, blend, column_in_place(packed, view.cut, bin), sums);
}

/* Takes in turn the bins whose rays meet the column. */
template <int SLICES>
__device__ void gather(const packed_views<single_cell> &packed, const placing &view, int bins, float y, float x,
                       float (&sums)[SLICES][1])
{
    if (view.way == route::NONE)
        return;
    const crossing *line = settled(view.line);
    const sheaf_spot spot = sheaf_spot_of(SHEAF_JOSEPH_SPOT, &view.flat, y, x);
    const float height = sheaf_small_at(view.height, y, x), inverse_per_slice = sheaf_inverse(view.per_slice);
    const int end = min(__float2int_ru(spot.position + spot.reach), bins - view.flat.first_bin);
    float weight = 0, deeper = 0;
    const auto meets = [&](int bin) {
        const crossing ray = line[bin];
        const float miss = (spot.position - bin) * spot.depth;
        weight = sheaf_hat(miss * ray.voxels_per_miss, 1), deeper = miss * ray.depth_per_miss;
        return weight > 0;
    };
    int bin = max(__float2int_rd(spot.position - spot.reach) + 1, -view.flat.first_bin);
    while (bin < end && !meets(bin)) /* so that the lanes start together */
        bin++;
    for (bool met = bin < end; met; met = ++bin < end && meets(bin)) {
        const float depth = spot.depth + deeper, nearness = sheaf_inverse(depth),
                    inverse_step = depth * inverse_per_slice;
        const ladder rows = {(height + deeper * view.center_row) * nearness, view.per_slice * nearness};
        const auto column = staged_column<single_cell>(view, bin);
        if (view.way == route::RUNS_OF_8)
            gather_runs<8>(rows, inverse_step, weight, column, sums);
        else if (view.way == route::RUNS_OF_4)
            gather_runs<4>(rows, inverse_step, weight, column, sums);
        else if (view.way == route::RUNS_OF_2)
            gather_runs<2>(rows, inverse_step, weight, column, sums);
        else if (view.way == route::CLOSE)
            gather_runs<1>(rows, inverse_step, weight, column, sums);
        else if (view.way == route::APART)
            gather_apart(rows, inverse_step, weight, column, sums);
        else
            gather_apart(rows, inverse_step, weight, column_in_place(packed, view.cut, bin), sums);
    }
}

/* Those of a column's sums that the task's volume has. */
template <typename Cell, int SLICES>
__device__ void store_column(const sheaf_cone_task &task, int first_slice, int y, int x,
                             const float (&sums)[SLICES][Cell::MEMBERS])
{
    constexpr int GROUP = 8; /* what these hold is read before any is written, so that the waits overlap */
    const sheaf_box &volume = task.part.volume;
    const int64_t plane = volume.count[1] * volume.count[2];
    const unsigned skipped = volume.first[0] - first_slice, slices = volume.count[0];
    const float gain = layout<Cell>::JOSEPH ? 1 : task.views->flat.gain;
#pragma unroll
    for (int member = 0; member < Cell::MEMBERS && member < task.part.members; member++) {
        float *target = task.output + member * task.part.output_stride + sheaf_box_index(&volume, first_slice, y, x);
        const float unscale = Cell::unscale(task, member);
#pragma unroll
        for (int first = 0; first < SLICES; first += GROUP, target += GROUP * plane) {
            const auto has = [&](int index) { return first + index - skipped < slices; };
            float held[GROUP];
#pragma unroll
            for (int index = 0; index < GROUP; index++)
                held[index] = task.part.adding && has(index) ? target[index * plane] : 0;
#pragma unroll
            for (int index = 0; index < GROUP; index++)
                if (has(index))
                    target[index * plane] = __fmul_rn(gain * sums[first + index][member], unscale) + held[index];
        }
    }
}

template <typename Cell>
__global__ __launch_bounds__(THREADS,
                             layout<Cell>::BLOCKS) void back_kernel(const __grid_constant__ sheaf_cone_task task,
                                                                    const __grid_constant__ packed_views<Cell> packed)
{
    constexpr int SLICES = layout<Cell>::SLICES;
    __shared__ placing placings[2];
    const sheaf_box &volume = task.part.volume;
    /* Blocks start at the same slices whatever the task's first, so that a voxel always gets the same bits. */
    const corner block = {static_cast<int>((volume.first[0] / SLICES + blockIdx.z) * SLICES),
                          static_cast<int>(blockIdx.y * SIDE), static_cast<int>(blockIdx.x * SIDE)};
    if (threadIdx.x >= COLUMNS)
        return serve_views(task, packed, block, placings);

    /* A warp is two squares of 4 x 4, whose shadows are small. */
    const int square = threadIdx.x / 16, y = block.y + square / 4 * 4 + threadIdx.x / 4 % 4,
              x = block.x + square % 4 * 4 + threadIdx.x % 4;
    const int last_y = volume.count[1] - 1, last_x = volume.count[2] - 1;
    const float own_y = min(y, last_y) - block.y, own_x = min(x, last_x) - block.x;
    float sums[SLICES][Cell::MEMBERS] = {};
    for (int stage = 0, more = true; more; stage ^= 1) {
        meet();
        const placing &view = placings[stage];
        if constexpr (layout<Cell>::JOSEPH)
            gather(packed, view, task.part.projections.count[2], own_y, own_x, sums);
        else
            interpolate(packed, view, own_y, own_x, sums);
        more = view.way != route::NONE;
    }
    if (y <= last_y && x <= last_x)
        store_column<Cell>(task, block.slice, y, x, sums);
}

template <typename Cell>
sheaf_status launch(sheaf_device *device, const sheaf_cone_task *task)
{
    using sizes = layout<Cell>;
    const sheaf_box &from = task->part.projections, &to = task->part.volume;
    packed_views<Cell> packed = {{},
                                 cone_cells<Cell>(*task),
                                 static_cast<int>(from.count[0]),
                                 static_cast<int>(from.count[1]),
                                 sizes::row_pitch(from.count[2])};
    SHEAF_CHECK(sizes::stages::describe(device, &packed));
    SHEAF_CHECK(Cell::measure(device, task, from));
    const dim3 strips(packed.views, sheaf_blocks(packed.pitch), sheaf_blocks(packed.rows, PACKED_ROWS));
    pack_kernel<<<strips, SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*task, packed);
    SHEAF_CHECK(sheaf_launched("repack views"));
    SHEAF_CHECK(sheaf_cuda_check(
        cudaFuncSetAttribute(back_kernel<Cell>, cudaFuncAttributeMaxDynamicSharedMemorySize, sizes::stages::BYTES),
        "reserve shared memory"));
    const dim3 blocks(sheaf_blocks(to.count[2], SIDE), sheaf_blocks(to.count[1], SIDE),
                      sheaf_blocks(to.first[0] % sizes::SLICES + to.count[0], sizes::SLICES));
    back_kernel<<<blocks, THREADS, sizes::stages::BYTES, sheaf_stream(device)>>>(*task, packed);
    return sheaf_launched("back-project");
}

template <typename Cell>
int64_t packed_bytes(sheaf_shape input)
{
    return input.size[0] * layout<Cell>::row_pitch(input.size[2]) *
           (input.size[1] * sizeof(Cell) + (layout<Cell>::JOSEPH ? sizeof(crossing) : 0));
}

/* What interpolation packs for a kernel of these cells. */
template <typename Cell>
using interpolated = std::conditional_t<Cell::MEMBERS == 1, sloped_cell, Cell>;
} // namespace

template <typename Cell>
int64_t cone_back_bytes(sheaf_footprint footprint, sheaf_shape input)
{
    return (footprint == SHEAF_JOSEPH ? packed_bytes<single_cell> : packed_bytes<interpolated<Cell>>)(input);
}

template <typename Cell>
sheaf_status cone_back(sheaf_device *device, const sheaf_cone_task *task)
{
    return (task->footprint == SHEAF_JOSEPH ? launch<single_cell> : launch<interpolated<Cell>>)(device, task);
}

template int64_t cone_back_bytes<single_cell>(sheaf_footprint, sheaf_shape);
template int64_t cone_back_bytes<quad_cell>(sheaf_footprint, sheaf_shape);
template sheaf_status cone_back<single_cell>(sheaf_device *, const sheaf_cone_task *);
template sheaf_status cone_back<quad_cell>(sheaf_device *, const sheaf_cone_task *);

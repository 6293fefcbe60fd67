/* Cone-beam back-projection. A thread sums a column of voxels, which in each view has one depth and so one pair of
 * detector columns. A block's shadow on the detector is copied to shared memory while the view before is summed. A
 * shadow too large for that is read in place. */
#include "kernels/tomo/cone_cells.cuh"

namespace
{
constexpr int SIDE = 16;   /* a block's voxels in y and x */
constexpr int PLACED = 64; /* views that are placed at a time */
constexpr int TAPS = 3;    /* rows that the adjoint takes at a time */

template <typename Cell>
struct layout {
    static constexpr int SLICES = Cell::MEMBERS == 1 ? 32 : 16; /* of a block */
    static constexpr int CHUNK = 16 / sizeof(Cell);             /* cells in one copy */
    /* Of a shadow in shared memory. The pitch puts the few rows that a warp reads together in different banks. */
    static constexpr int PITCH = Cell::MEMBERS == 1 ? 44 : 42, HEIGHT = Cell::MEMBERS == 1 ? 80 : 48;

    __host__ __device__ static int64_t row_pitch(int64_t bins)
    {
        return sheaf_round_up(bins, CHUNK);
    }
};

/* For the adjoint, per view and bin: what the miss of a ray at a voxel means where it crosses that voxel's line. */
struct alignas(8) crossing {
    float voxels_per_miss, depth_per_miss;
};

template <typename Cell>
__host__ __device__ crossing *crossings(const sheaf_cone_task &task)
{
    const int64_t *size = task.part.projections.count;
    return reinterpret_cast<crossing *>(cone_cells<Cell>(task) + size[0] * size[1] * layout<Cell>::row_pitch(size[2]));
}

constexpr int PACKED_ROWS = 16; /* of a thread */

template <typename Cell, bool JOSEPH>
__global__ void pack_kernel(const __grid_constant__ sheaf_cone_task task)
{
    const sheaf_box &box = task.part.projections;
    const int64_t pitch = layout<Cell>::row_pitch(box.count[2]), number = blockIdx.x;
    const int bin = blockIdx.y * blockDim.x + threadIdx.x;
    if (bin >= pitch)
        return;
    const sheaf_cone_view *view = task.views + box.first[0] + number;
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    for (int row = blockIdx.z * PACKED_ROWS; row < sheaf_min((blockIdx.z + 1) * PACKED_ROWS, box.count[1]); row++) {
        const int64_t line = number * box.count[1] + row;
        Cell cell = bin < box.count[2]
                        ? Cell::from(task, line * box.count[2] + bin, box.count[0] * box.count[1] * box.count[2])
                        : Cell{};
        if constexpr (JOSEPH)
            cell.value *= sheaf_sheet_gain(view, &sheet, box.first[1] + row);
        cone_cells<Cell>(task)[line * pitch + bin] = cell;
    }
    if (JOSEPH && blockIdx.z == 0 && bin < box.count[2]) {
        const sheaf_linear miss = sheaf_view_miss(&view->flat, bin), depth = view->flat.depth;
        const double inverse = -1 / (sheet.ray.transposed ? miss.per_row : miss.per_column);
        crossings<Cell>(task)[number * box.count[2] + bin] = {
            static_cast<float>(inverse),
            static_cast<float>(inverse * (sheet.ray.transposed ? depth.per_row : depth.per_column))};
    }
}

/* How a view lies over a block. Bins and rows are counted from the corner of its shadow. The row of a voxel is
 * (height + slice * per_slice) / depth. */
struct placing {
    sheaf_local_view flat;
    sheaf_small_linear height;
    float per_slice;
    unsigned offset; /* of its place in shared memory, for fast_floor::at */
    float center_row;
    bool seen, staged;
};

/* A shadow, with its rows counted from the task's first. It has no rows unless it is staged. */
struct alignas(16) cutout {
    int first_row, rows, first_bin, bins;
};

template <typename Cell, bool JOSEPH>
__device__ placing place(const sheaf_cone_task &task, const sheaf_cone_view *view, int slice, int y, int x,
                         const Cell *stage, cutout *cut)
{
    const sheaf_box &volume = task.part.volume, &box = task.part.projections;
    const sheaf_shadow shadow =
        sheaf_cone_shadow(view, task.footprint, {slice, layout<Cell>::SLICES},
                          {y, sheaf_min(SIDE, volume.count[1] - y)}, {x, sheaf_min(SIDE, volume.count[2] - x)});
    const bool seen = sheaf_range_overlap({shadow.first_row, shadow.rows}, sheaf_box_range(&box, 1)).count > 0 &&
                      sheaf_range_overlap({shadow.first_bin, shadow.bins}, sheaf_box_range(&box, 2)).count > 0;
    const int first_bin = shadow.first_bin & -layout<Cell>::CHUNK;
    const double center = view->center_row - shadow.first_row;
    const sheaf_linear depth = view->flat.depth;
    const sheaf_linear height = {center * depth.origin + (slice - view->source_slice) / view->rise,
                                 center * depth.per_row, center * depth.per_column};
    const int rows = shadow.rows + (JOSEPH ? TAPS : 0), bins = shadow.first_bin + shadow.bins - first_bin;
    const bool staged = seen && rows <= layout<Cell>::HEIGHT && bins <= layout<Cell>::PITCH;
    *cut = {static_cast<int>(shadow.first_row - box.first[1]), staged ? rows : 0, first_bin, bins};
    return {sheaf_view_from(&view->flat, y, x, first_bin),
            sheaf_linear_from(height, y, x),
            static_cast<float>(1 / view->rise),
            fast_floor::offset(__cvta_generic_to_shared(stage), layout<Cell>::PITCH * sizeof(Cell)),
            static_cast<float>(center),
            seen,
            staged};
}

/* Starts to copy 16 bytes to shared memory, or zeros if they are not `there`. */
__device__ void copy_chunk(unsigned target, const void *source, bool there)
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(there ? 16 : 0)
                 : "memory");
#else
    *static_cast<uint4 *>(__cvta_shared_to_generic(target)) = there ? *static_cast<const uint4 *>(source) : uint4{};
#endif
}

__device__ void await_chunks()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

/* `cells_from(row, bin)(i, j)` is the cell of the shadow at row + i and bin + j. */
template <typename Cell, int SLICES, typename Cells>
__device__ void interpolate(const placing &view, float y, float x, Cells cells_from,
                            float (&sums)[SLICES][Cell::MEMBERS])
{
    const sheaf_spot spot = sheaf_spot_of(SHEAF_FILTERED_SPOT, &view.flat, y, x);
    const int bin = __float2int_rd(spot.position);
    const typename Cell::blend blend(spot.position - bin, spot.nearness * spot.nearness);
    const float start = sheaf_small_at(view.height, y, x) * spot.nearness, step = view.per_slice * spot.nearness;
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) {
        const float position = __fmaf_rn(slice, step, start);
        const fast_floor row(position);
        const auto cell = cells_from(row, bin);
        blend.add(sums[slice], {{cell(0, 0), cell(0, 1)}, {cell(1, 0), cell(1, 1)}}, position - row.value());
    }
}

/* `line` holds the view's crossings, for `bins` bins. */
template <int SLICES, typename Cells>
__device__ void gather(const placing &view, const crossing *line, int bins, float y, float x, Cells cells_from,
                       float (&sums)[SLICES][1])
{
    const sheaf_spot spot = sheaf_spot_of(SHEAF_JOSEPH_SPOT, &view.flat, y, x);
    const float height = sheaf_small_at(view.height, y, x), inverse_per_slice = sheaf_inverse(view.per_slice);
    const auto miss_at = [&](int bin) { return (spot.position - bin) * spot.depth; };
    const auto weight_at = [&](int bin) {
        return sheaf_hat(miss_at(bin) * line[view.flat.first_bin + bin].voxels_per_miss, 1);
    };
    const int end = min(__float2int_ru(spot.position + spot.reach), bins - view.flat.first_bin);
    int bin = max(__float2int_rd(spot.position - spot.reach) + 1, -view.flat.first_bin);
    while (bin < end && weight_at(bin) == 0) /* so that the lanes start together */
        bin++;
    for (; bin < end && weight_at(bin) > 0; bin++) {
        const float weight = weight_at(bin), deeper = miss_at(bin) * line[view.flat.first_bin + bin].depth_per_miss;
        const float depth = spot.depth + deeper, nearness = sheaf_inverse(depth);
        const float step = view.per_slice * nearness, inverse_step = depth * inverse_per_slice;
        const float below =
            (height + deeper * view.center_row) * nearness - step; /* the row of the slice before the first */
        for (float skipped = 1; skipped - 1 < 2 * step; skipped += TAPS) {
            const float start = below + skipped, lead = step - skipped;
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++) {
                const float position = __fmaf_rn(slice, step, start);
                const fast_floor row(position);
                const float fraction = position - row.value();
                const auto cell = cells_from(row, bin);
                float sum = 0;
#pragma unroll
                for (int tap = 0; tap < TAPS; tap++)
                    sum += sheaf_hat(fraction + (lead - tap), inverse_step) * cell(tap, 0).value;
                sums[slice][0] += weight * sum;
            }
        }
    }
}

template <typename Cell, bool JOSEPH>
__global__ __launch_bounds__(SIDE *SIDE,
                             Cell::MEMBERS == 1 ? 3 : 2) void back_kernel(const __grid_constant__ sheaf_cone_task task)
{
    using sizes = layout<Cell>;
    constexpr int ROW_BYTES = sizes::PITCH * sizeof(Cell);
    __shared__ __align__(16) Cell shadows[2][sizes::HEIGHT * sizes::PITCH];
    __shared__ placing placings[PLACED];
    __shared__ cutout cutouts[PLACED];
    const sheaf_box &volume = task.part.volume, &box = task.part.projections;
    const int views = box.count[0], rows = box.count[1], bins = box.count[2], pitch = sizes::row_pitch(bins);
    /* Blocks start at the same slices whatever the task's first, so that a voxel always gets the same bits. */
    const int block_slice = (volume.first[0] / sizes::SLICES + blockIdx.z) * sizes::SLICES;
    const int block_y = blockIdx.y * SIDE, block_x = blockIdx.x * SIDE;
    /* A warp is two squares of 4 x 4, whose shadows are small. */
    const int square = threadIdx.x / 16, y = block_y + square / 4 * 4 + threadIdx.x / 4 % 4,
              x = block_x + square % 4 * 4 + threadIdx.x % 4;
    const float own_y = sheaf_min(y, volume.count[1] - 1) - block_y,
                own_x = sheaf_min(x, volume.count[2] - 1) - block_x;
    float sums[sizes::SLICES][Cell::MEMBERS] = {};

    const auto frame = [&](int number) { return cone_cells<Cell>(task) + static_cast<int64_t>(number) * rows * pitch; };
    const auto inside = [&](int row, int bin) {
        return static_cast<unsigned>(row) < rows && static_cast<unsigned>(bin) < pitch;
    };

    constexpr int CHUNKS = sizes::PITCH / sizes::CHUNK, AT_ONCE = SIDE * SIDE / CHUNKS;
    const int first_line = threadIdx.x < AT_ONCE * CHUNKS ? threadIdx.x / CHUNKS : sizes::HEIGHT,
              column = threadIdx.x % CHUNKS * sizes::CHUNK;
    const unsigned first_target = __cvta_generic_to_shared(&shadows[0][first_line * sizes::PITCH + column]);
    const auto fetch = [&](const cutout cut, int number) {
        const int first_row = cut.first_row + first_line, bin = cut.first_bin + column,
                  end = column < cut.bins ? cut.first_row + cut.rows : cut.first_row;
        const Cell *source = settled(frame(number) + (static_cast<int64_t>(first_row) * pitch + bin));
        unsigned target = first_target + (number & 1) * sizeof shadows[0];
#pragma unroll 1
        for (int row = first_row; row < end; row += AT_ONCE, source += AT_ONCE * pitch, target += AT_ONCE * ROW_BYTES)
            copy_chunk(target, source, inside(row, bin));
    };

    const auto add = [&](const placing &view, int number, auto cells_from) {
        if constexpr (JOSEPH)
            gather(view, crossings<Cell>(task) + static_cast<int64_t>(number) * bins, bins, own_y, own_x, cells_from,
                   sums);
        else
            interpolate<Cell>(view, own_y, own_x, cells_from, sums);
    };

    for (int first = 0; first < views; first += PLACED) {
        const int count = min(PLACED, views - first);
        __syncthreads();
        if (threadIdx.x < count)
            placings[threadIdx.x] =
                place<Cell, JOSEPH>(task, task.views + box.first[0] + first + threadIdx.x, block_slice, block_y,
                                    block_x, shadows[threadIdx.x % 2], cutouts + threadIdx.x);
        __syncthreads();
        fetch(cutouts[0], first);
        for (int index = 0, number = first; index < count; index++, number++) {
            await_chunks();
            if (index + 1 < count)
                fetch(cutouts[index + 1], number + 1);
            const placing view = placings[index];

            if (view.staged)
                add(view, number, [&](fast_floor row, int bin) {
                    const unsigned address = row.at(view.offset + bin * sizeof(Cell), ROW_BYTES);
                    return [=](int i, int j) {
                        return static_cast<const Cell *>(__cvta_shared_to_generic(address))[i * sizes::PITCH + j];
                    };
                });
            else if (view.seen)
                add(view, number, [&](fast_floor row, int bin) {
                    const int l = cutouts[index].first_row + row.index(), k = view.flat.first_bin + bin;
                    const Cell *cell = settled(frame(number) + static_cast<int64_t>(l) * pitch + k);
                    return [=](int i, int j) { return inside(l + i, k + j) ? cell[i * pitch + j] : Cell{}; };
                });
        }
    }

    if (y >= volume.count[1] || x >= volume.count[2])
        return;
    const float gain = JOSEPH ? 1 : task.views->flat.gain;
#pragma unroll
    for (int index = 0; index < sizes::SLICES; index++) {
        const int slice = block_slice + index;
#pragma unroll
        for (int member = 0; member < Cell::MEMBERS; member++)
            if (slice >= volume.first[0] && slice < volume.first[0] + volume.count[0])
                store_sum<Cell>(task, member, sheaf_box_index(&volume, slice, y, x), gain * sums[index][member]);
    }
}

template <typename Cell, bool JOSEPH>
sheaf_status launch(sheaf_device *device, const sheaf_cone_task *task)
{
    constexpr int SLICES = layout<Cell>::SLICES;
    const sheaf_box &from = task->part.projections, &to = task->part.volume;
    SHEAF_CHECK(Cell::measure(device, task, from));
    const dim3 strips(from.count[0], sheaf_blocks(from.count[2]), sheaf_blocks(from.count[1], PACKED_ROWS));
    pack_kernel<Cell, JOSEPH><<<strips, SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*task);
    SHEAF_CHECK(sheaf_launched("repack views"));
    const dim3 blocks(sheaf_blocks(to.count[2], SIDE), sheaf_blocks(to.count[1], SIDE),
                      sheaf_blocks(to.first[0] % SLICES + to.count[0], SLICES));
    back_kernel<Cell, JOSEPH><<<blocks, SIDE * SIDE, 0, sheaf_stream(device)>>>(*task);
    return sheaf_launched("back-project");
}
} // namespace

template <typename Cell>
int64_t cone_back_bytes(sheaf_shape input)
{
    return input.size[0] *
           (input.size[1] * layout<Cell>::row_pitch(input.size[2]) * sizeof(Cell) + input.size[2] * sizeof(crossing));
}

template <typename Cell>
sheaf_status cone_back(sheaf_device *device, const sheaf_cone_task *task)
{
    return (task->footprint == SHEAF_JOSEPH ? launch<single_cell, true> : launch<Cell, false>)(device, task);
}

template int64_t cone_back_bytes<single_cell>(sheaf_shape);
template int64_t cone_back_bytes<quad_cell>(sheaf_shape);
template sheaf_status cone_back<single_cell>(sheaf_device *, const sheaf_cone_task *);
template sheaf_status cone_back<quad_cell>(sheaf_device *, const sheaf_cone_task *);

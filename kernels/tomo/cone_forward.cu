/* Cone-beam forward projection. Half a warp takes some rows of one sheet, so in each line it reads just two columns of
 * voxels. A block's sheets, of neighbouring bins and views, meet much the same voxels. They cross a batch of lines
 * together, while their window on the next is copied to shared memory. A window too large for that is read in place,
 * with the same arithmetic: a ray's bits do not depend on its neighbours. */
#include "kernels/tomo/cone_windows.cuh"

namespace
{
constexpr int LANES = SHEAF_WARP / 2;                   /* of a sheet */
constexpr int SHEET_BITS = 5, SHEETS = 1 << SHEET_BITS; /* of a block */
constexpr int THREADS = SHEETS * LANES;
constexpr int RESIDENT = 2;  /* blocks on a multiprocessor: one sums while the other waits */
constexpr int GROUP = 4;     /* neighbouring views, whose blocks share out SHEETS bins at a time */
constexpr int ABREAST = 8;   /* groups that run at the same time, and so share the L2 cache */
constexpr int STRETCH = 8;   /* batches that a ray crosses between fixes of its position in float64 */
constexpr int PLANNED = 128; /* batches whose windows are found at a time */

/* Of a thread, LANES apart. */
template <typename Cell>
constexpr int ROWS = Cell::MEMBERS == 1 ? 4 : 2;

template <typename Cell>
constexpr int BLOCK_ROWS = (LANES * ROWS<Cell>);

template <typename Cell>
using block_window = window<Cell, BLOCK_ROWS<Cell>>;

/* A thread's rays. Of the two slices between which a ray passes, one is even and one is odd. Half of the lanes that
 * read together take the even one first, and half the odd one. So they share no bank, even where rows are more than a
 * slice apart. To that end, those that are `swapped` count slices from one below the first. */
template <typename Cell>
struct rays {
    using cutout = block_window<Cell>;
    static constexpr int COUNT = ROWS<Cell>;
    /* Adding this rounds to an even number, and leaves half of that in the low bits. */
    static constexpr float SHIFT = 2 * fast_floor::SHIFT;

    /* At the last fix, the column is start's and a height is its shift, less SHIFT, plus its rest. */
    sheaf_position start;
    float shifts[COUNT], rests[COUNT];
    unsigned offset; /* from a window's origin, for fast_floor::at */
    float per_line, slopes[COUNT];
    float sums[COUNT][Cell::MEMBERS] = {};

    __device__ static unsigned swapped()
    {
        return threadIdx.x / (64 / sizeof(Cell)) % 2;
    }

    __device__ static int row_of(int index)
    {
        return index * LANES + threadIdx.x % LANES;
    }

    __device__ explicit rays(const course &sheet) : per_line(sheet.per_line)
    {
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            slopes[index] = sheet.slope(row_of(index));
    }

    __device__ void fix(const course &sheet, double line)
    {
        const double position = sheet.position_at(line),
                     apart = LANES * sheet.rise * (sheet.depth + line * sheet.depth_per_line);
        start.cell = __double2int_rd(position);
        start.rest = position - floor(position);
        offset = fast_floor::offset(start.cell * cutout::COLUMN_BYTES -
                                        (swapped() + 2 * __float_as_uint(SHIFT)) * cutout::CELL_BYTES,
                                    cutout::COLUMN_BYTES);
        double height = sheet.height_at(line, row_of(0)) + swapped();
#pragma unroll
        for (int index = 0; index < COUNT; index++, height += apart) {
            const double even = height + 0x1.8p53 - 0x1.8p53; /* the nearest */
            shifts[index] = SHIFT + static_cast<float>(even);
            rests[index] = height - even;
        }
    }

    /* Adds the batch that starts `steps` lines after the fix. Its cells are `cells_from(line, column)(pair, odd, far)`,
     * where `pair` is SHIFT plus an even slice. A sheet that is not `live` only keeps step with its warp. */
    template <typename Cells>
    __device__ void add(float steps, bool live, Cells cells_from)
    {
        const auto at = [=](int line, float rest, float slope) {
            const float first = __fmaf_rn(steps, slope, rest);
            return line ? __fmaf_rn(line, slope, first) : first;
        };
#pragma unroll
        for (int line = 0; line < LINES; line++) {
            const float position = at(line, start.rest, per_line);
            const fast_floor column(position);
            const float across = position - column.value();
            const auto cell = cells_from(line, column);
#pragma unroll
            for (int row = 0; row < COUNT; row++) {
                const float height = at(line, rests[row], slopes[row]);
                const float nearest = height + shifts[row], below = __fadd_rd(height, shifts[row]);
                const Cell cells[2][2] = {{cell(nearest, 0, 0), cell(nearest, 0, 1)},
                                          {cell(below, 1, 0), cell(below, 1, 1)}};
                const float odd_share = fabsf(height - (nearest - shifts[row]));
                if constexpr (Cell::MEMBERS ==
                              1) { /* with its roundings spelt out, to be the same staged or in place */
                    const float even = __fmaf_rn(across, cells[0][1].value, __fmul_rn(1 - across, cells[0][0].value));
                    const float more =
                        __fmaf_rn(across, cells[1][1].value, __fmaf_rn(1 - across, cells[1][0].value, -even));
                    sums[row][0] = __fmaf_rn(odd_share, more, sums[row][0] + even);
                } else {
                    typename Cell::blend(across, live).add(sums[row], cells, odd_share);
                }
            }
        }
    }

    /* A sheet that is not live may lie outside the window, so it stays at the first cell. */
    __device__ void add_staged(float steps, bool live, unsigned origin, unsigned first_cell)
    {
        const unsigned column_bytes = live ? cutout::COLUMN_BYTES : 0, pair_bytes = live ? 2 * sizeof(Cell) : 0;
        unsigned address = live ? origin + offset : first_cell;
        asm("" : "+r"(address)); /* or its parts are added up anew for each line */
        add(steps, live, [&](int line, fast_floor column) {
            const unsigned near = column.at(address, column_bytes);
            return [=](float pair, int odd, int far) {
                const void *even = __cvta_shared_to_generic(near + __float_as_uint(pair) * pair_bytes);
                return static_cast<const Cell *>(even)[(far * LINES + line) * cutout::HEIGHT + odd];
            };
        });
    }

    __device__ void add_in_place(float steps, bool live, const heading<Cell> &volume, int first_line)
    {
        add(steps, live, [&](int line, fast_floor column) {
            const unsigned near = static_cast<unsigned>(start.cell) + column.index();
            const Cell *columns[] = {volume.column_at(first_line + line, near),
                                     volume.column_at(first_line + line, near + 1)};
            return [=, &volume](float pair, int odd, int far) {
                const unsigned slice = 2 * (__float_as_uint(pair) - __float_as_uint(SHIFT)) + odd - swapped();
                return columns[far][min(slice, volume.slices)];
            };
        });
    }
};

extern __shared__ uint4 stage[];

/* Finds the block's windows on some `batches`, and an empty one after them. This sheet is live in its `own`. */
template <typename Cell>
__device__ const block_window<Cell> *plan_windows(const course &sheet, span own, span batches, int room)
{
    using cutout = block_window<Cell>;
    __shared__ bounds met[PLANNED + 2];
    __shared__ cutout windows[PLANNED + 1];
    if (threadIdx.x < PLANNED + 2)
        met[threadIdx.x] = {span::none(), span::none()};
    __syncthreads();
#pragma unroll 1
    for (int batch = batches.first + threadIdx.x % LANES; batch <= min(own.last, batches.last); batch += LANES)
        if (batch >= own.first)
            sheet.widen(&met[batch - batches.first], batch, BLOCK_ROWS<Cell> - 1);
    __syncthreads();
    if (threadIdx.x <= PLANNED) {
        cutout cut = cutout::on(met[threadIdx.x], __cvta_generic_to_shared(stage), room, threadIdx.x % 2);
        cut.crowded = cut.columns + cutout::on(met[threadIdx.x + 1], 0, room, false).columns > room;
        windows[threadIdx.x] = cut;
    }
    __syncthreads();
    return windows;
}

template <typename Cell>
__device__ void sum_batches(const heading<Cell> &volume, const course &sheet, span own, span batches, int room,
                            rays<Cell> &own_rays)
{
    const auto *cut = plan_windows<Cell>(sheet, own, batches, room);
    cut->fetch(volume, batches.first * LINES);
    for (int batch = batches.first; batch <= batches.last;) {
        const int fixed = batch & -STRETCH, last = min(batches.last, fixed + STRETCH - 1);
        own_rays.fix(sheet, fixed * LINES);
        for (float steps = (batch - fixed) * LINES; batch <= last; batch++, cut++, steps += LINES) {
            const bool live = batch >= own.first && batch <= own.last;
            const auto now = *cut;
            block_window<Cell>::await();
            if (!now.crowded)
                cut[1].fetch(volume, (batch + 1) * LINES);
            /* Cells in float16 are added by the whole warp. */
            if (Cell::MEMBERS == 1 ? live : __any_sync(SHEAF_ALL_LANES, live)) {
                if (now.staged)
                    own_rays.add_staged(steps, live, now.origin, now.address);
                else
                    own_rays.add_in_place(steps, live, volume, batch * LINES);
            }
            if (now.crowded) {
                __syncthreads();
                cut[1].fetch(volume, (batch + 1) * LINES);
            }
        }
    }
}

/* Which sheets a `member` of a group's blocks has. For narrow windows, the closer the views the more of them. */
struct share {
    int first_view, first_bin, bin_bits;

    __device__ share(const sheaf_cone_task &task, int group_view, int group_bin, int member)
    {
        const sheaf_box &volume = task.part.volume, &box = task.part.projections;
        const sheaf_cone_view *views = task.views + box.first[0];
        const sheaf_linear first = views[group_view].flat.landing,
                           second = views[sheaf_min(group_view + 1, box.count[0] - 1)].flat.landing;
        /* The bins by which two views differ, a quarter of the box from the axis. */
        const float apart = hypotf(first.per_row - second.per_row, first.per_column - second.per_column) *
                            max(static_cast<int>(volume.count[1]), static_cast<int>(volume.count[2])) / 4;
        const int view_bits = apart < SHEETS / 8 ? 2 : apart < SHEETS / 2 ? 1 : 0, count = 1 << view_bits;
        bin_bits = SHEET_BITS - view_bits;
        first_view = group_view + (member & -count);
        first_bin = group_bin + ((member & (count - 1)) << bin_bits);
    }

    __device__ int view(int sheet) const
    {
        return first_view + (sheet >> bin_bits);
    }

    __device__ int bin(int sheet) const
    {
        return first_bin + (sheet & ((1 << bin_bits) - 1));
    }
};

template <typename Cell>
struct headings {
    heading<Cell> both[2];
};

/* `places` holds each sheet's view and bin. The output is written along its rows. */
template <typename Cell>
__device__ void store_sums(const sheaf_cone_task &task, const int2 *places, int first_row, const rays<Cell> &own_rays)
{
    const sheaf_box &box = task.part.projections;
    const auto tile = reinterpret_cast<float(*)[BLOCK_ROWS<Cell>][SHEETS + 2]>(stage);
    __syncthreads();
#pragma unroll
    for (int index = 0; index < ROWS<Cell>; index++)
#pragma unroll
        for (int member = 0; member < Cell::MEMBERS; member++)
            tile[member][own_rays.row_of(index)][threadIdx.x / LANES] = own_rays.sums[index][member];
    __syncthreads();
    const int own = threadIdx.x % SHEETS, number = places[own].x, bin = places[own].y;
    if (number >= box.count[0] || bin >= box.count[2])
        return;
    const sheaf_cone_view *view = task.views + box.first[0] + number;
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    for (int row = threadIdx.x / SHEETS; row < sheaf_min(BLOCK_ROWS<Cell>, box.count[1] - first_row); row += LANES) {
        const float gain = sheaf_sheet_gain(view, &sheet, first_row + row);
        for (int member = 0; member < Cell::MEMBERS; member++)
            store_sum<Cell>(task, member, (number * box.count[1] + first_row + row) * box.count[2] + bin,
                            gain > 0 ? gain * tile[member][row][own] : 0);
    }
}

template <typename Cell>
__global__ __launch_bounds__(THREADS, RESIDENT) void forward_kernel(const __grid_constant__ sheaf_cone_task task,
                                                                    const __grid_constant__ headings<Cell> volume,
                                                                    int room)
{
    __shared__ course courses[SHEETS]; /* these two would not stay in registers */
    __shared__ int2 places[SHEETS];
    __shared__ span crossed[2]; /* the block's batches, in each direction */
    const sheaf_box &box = task.part.projections;
    const int group_view = (blockIdx.y * ABREAST + blockIdx.x % ABREAST) * GROUP,
              first_row = blockIdx.z * BLOCK_ROWS<Cell>;
    if (group_view >= box.count[0])
        return;
    const share sheets(task, group_view, blockIdx.x / ABREAST / GROUP * SHEETS, blockIdx.x / ABREAST % GROUP);
    const int own = threadIdx.x / LANES, number = sheets.view(own), bin = sheets.bin(own);
    const sheaf_cone_view *view = task.views + box.first[0] + sheaf_min(number, box.count[0] - 1);
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    const course path = course::of(task.part.volume, view, sheet, first_row);
    const bool transposed = sheet.ray.transposed;
    const span batches = number < box.count[0] && bin < box.count[2]
                             ? path.batches_met(volume.both[transposed], BLOCK_ROWS<Cell> - 1)
                             : span::none();
    if (threadIdx.x < 2)
        crossed[threadIdx.x] = span::none();
    __syncthreads();
    if (threadIdx.x % LANES == 0) {
        courses[own] = path;
        places[own] = {number, bin};
        crossed[transposed].include(batches);
    }
    __syncthreads();

    rays<Cell> own_rays(path);
#pragma unroll 1
    for (int direction = 0; direction < 2; direction++)
        for (int first = crossed[direction].first; first <= crossed[direction].last; first += PLANNED)
            sum_batches(volume.both[direction], courses[own], direction == transposed ? batches : span::none(),
                        {first, min(first + PLANNED - 1, crossed[direction].last)}, room, own_rays);
    store_sums(task, places, first_row, own_rays);
}

/* Gives the stage all the shared memory that the resident blocks leave. */
template <typename Cell>
sheaf_status reserve_stage(const sheaf_device *device, int *bytes)
{
    constexpr int DRIVER_BYTES = 1024; /* of each block */
    cudaFuncAttributes attributes;
    SHEAF_CHECK(sheaf_cuda_check(cudaFuncGetAttributes(&attributes, forward_kernel<Cell>), "load a kernel"));
    SHEAF_CHECK(
        sheaf_cuda_check(cudaDeviceGetAttribute(bytes, cudaDevAttrMaxSharedMemoryPerMultiprocessor, device->ordinal),
                         "describe a card"));
    *bytes = *bytes / RESIDENT - DRIVER_BYTES - static_cast<int>(attributes.sharedSizeBytes);
    return sheaf_cuda_check(
        cudaFuncSetAttribute(forward_kernel<Cell>, cudaFuncAttributeMaxDynamicSharedMemorySize, *bytes),
        "reserve shared memory");
}
} // namespace

template <typename Cell>
int64_t cone_forward_bytes(sheaf_shape input)
{
    const packing<Cell> packed(input.size);
    return packed.rows * packed.columns * packed.slices * sizeof(Cell);
}

template <typename Cell>
sheaf_status cone_forward(sheaf_device *device, const sheaf_cone_task *task)
{
    const packing<Cell> packed(task->part.volume.count);
    SHEAF_CHECK(Cell::measure(device, task, task->part.volume));
    const dim3 tiles(sheaf_blocks(packed.slices, SHEAF_WARP), sheaf_blocks(packed.columns, SHEAF_WARP), packed.rows);
    pack_kernel<Cell><<<tiles, SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*task, packed);
    SHEAF_CHECK(sheaf_launched("repack a volume"));
    int stage_bytes = 0;
    SHEAF_CHECK(reserve_stage<Cell>(device, &stage_bytes));
    const int64_t *to = task->part.projections.count;
    const dim3 blocks(sheaf_blocks(to[2], SHEETS) * GROUP * ABREAST, sheaf_blocks(to[0], ABREAST * GROUP),
                      sheaf_blocks(to[1], BLOCK_ROWS<Cell>));
    forward_kernel<Cell><<<blocks, THREADS, stage_bytes, sheaf_stream(device)>>>(
        *task, {{{*task, false}, {*task, true}}}, stage_bytes / block_window<Cell>::COLUMN_BYTES);
    return sheaf_launched("project");
}

template int64_t cone_forward_bytes<single_cell>(sheaf_shape);
template int64_t cone_forward_bytes<quad_cell>(sheaf_shape);
template sheaf_status cone_forward<single_cell>(sheaf_device *, const sheaf_cone_task *);
template sheaf_status cone_forward<quad_cell>(sheaf_device *, const sheaf_cone_task *);

/* Cone-beam forward projection. A warp takes some rows of one sheet, so in each line it reads just two columns of
 * voxels. Those are packed with z innermost, which serves rays of either direction. */
#include "kernels/tomo/cone_cells.cuh"

namespace
{
constexpr int MARGIN = 2; /* of zeros, on every side */

constexpr int BINS = 8;     /* of a block */
constexpr int ABREAST = 8;  /* neighbouring views that run at the same time, and so share the L2 cache */
constexpr int STRETCH = 32; /* lines that a ray crosses between fixes of its position in float64 */

/* Of a lane, a warp apart. */
template <typename Cell>
constexpr int ROWS = Cell::MEMBERS == 1 ? 4 : 2;

__host__ __device__ int64_t padded(int64_t count)
{
    return count + 2 * MARGIN;
}

/* A block turns 32 columns by 32 slices of one row. */
template <typename Cell>
__global__ void pack_kernel(const __grid_constant__ sheaf_cone_task task)
{
    __shared__ Cell tile[SHEAF_WARP][SHEAF_WARP + 1];
    const int64_t *size = task.part.volume.count;
    const int lane = sheaf_lane(), first_x = blockIdx.y * SHEAF_WARP, first_z = blockIdx.x * SHEAF_WARP;
    const int x = first_x + lane - MARGIN, y = blockIdx.z - MARGIN;
    for (int index = sheaf_warp(); index < SHEAF_WARP; index += SHEAF_BLOCK / SHEAF_WARP) {
        const int z = first_z + index - MARGIN;
        const bool inside = z >= 0 && z < size[0] && y >= 0 && y < size[1] && x >= 0 && x < size[2];
        tile[index][lane] =
            inside ? Cell::from(task, (z * size[1] + y) * size[2] + x, size[0] * size[1] * size[2]) : Cell{};
    }
    __syncthreads();
    for (int index = sheaf_warp(); index < SHEAF_WARP; index += SHEAF_BLOCK / SHEAF_WARP)
        if (first_x + index < padded(size[2]) && first_z + lane < padded(size[0]))
            cone_cells<Cell>(
                task)[(blockIdx.z * padded(size[2]) + first_x + index) * padded(size[0]) + first_z + lane] =
                tile[lane][index];
}

/* The lines in which a sheet's rays, of a warp's rows from `first_row` on, can meet a voxel of the box. */
template <typename Cell>
__device__ sheaf_range lines_met(const sheaf_box &box, const sheaf_cone_view *view, const sheaf_sheet &sheet,
                                 int first_row)
{
    const sheaf_range along = sheaf_box_range(&box, sheet.ray.transposed ? 1 : 2);
    const double down = sheaf_row_climb(view, first_row),
                 up = sheaf_row_climb(view, first_row + ROWS<Cell> * SHEAF_WARP - 1);
    const double source = view->source_slice - box.first[0];
    sheaf_range lines = sheaf_box_range(&box, sheet.ray.transposed ? 2 : 1);
    lines = sheaf_indices_within(lines, sheet.ray.origin - along.first, sheet.ray.per_line, -1, along.count);
    lines = sheaf_indices_within(lines, source + up * sheet.depth, up * sheet.depth_per_line, -1, INFINITY);
    return sheaf_indices_within(lines, source + down * sheet.depth, down * sheet.depth_per_line, -INFINITY,
                                box.count[0]);
}

template <typename Cell>
__device__ void sum_sheet(const sheaf_cone_task &task, const sheaf_cone_view *view, const sheaf_sheet &sheet,
                          int first_row, float (&sums)[ROWS<Cell>][Cell::MEMBERS])
{
    const sheaf_box &box = task.part.volume;
    const sheaf_range lines = lines_met<Cell>(box, view, sheet, first_row);
    const int64_t column_pitch = padded(box.count[0]), row_pitch = column_pitch * padded(box.count[2]);
    const int64_t across = sheet.ray.transposed ? column_pitch : row_pitch,
                  along = sheet.ray.transposed ? row_pitch : column_pitch;
    const Cell *corner = cone_cells<Cell>(task) + (MARGIN - box.first[1]) * row_pitch + MARGIN * column_pitch;
    const unsigned top = box.count[0] + MARGIN; /* rays that miss a column are taken into the margin above it */
    const float per_line = sheet.ray.per_line;
    const int end = lines.first + lines.count;
    for (int first_line = lines.first; first_line < end; first_line += STRETCH) {
        const sheaf_position start = sheaf_position_of(sheet.ray.origin + first_line * sheet.ray.per_line);
        const Cell *line = corner + first_line * across + start.cell * along;
        sheaf_position heights[ROWS<Cell>];
        float slopes[ROWS<Cell>], steps = 0;
#pragma unroll
        for (int row = 0; row < ROWS<Cell>; row++) {
            const double climb = sheaf_row_climb(view, first_row + row * SHEAF_WARP + sheaf_lane());
            heights[row] = sheaf_position_of(view->source_slice - box.first[0] + MARGIN +
                                             climb * (sheet.depth + first_line * sheet.depth_per_line));
            slopes[row] = climb * sheet.depth_per_line;
        }
#pragma unroll 2
        for (int left = min(STRETCH, end - first_line); left > 0; left--, steps++, line += across) {
            const float position = start.rest + steps * per_line;
            const fast_floor voxel(position);
            const typename Cell::blend blend(position - voxel.value(), 1);
            const Cell *near = settled(line + voxel.index() * along), *far = settled(near + along);
#pragma unroll
            for (int row = 0; row < ROWS<Cell>; row++) {
                const float height = heights[row].rest + steps * slopes[row];
                const fast_floor slice(height);
                const unsigned z = min(static_cast<unsigned>(heights[row].cell + slice.index()), top);
                blend.add(sums[row], {{near[z], far[z]}, {(near + z)[1], (far + z)[1]}}, height - slice.value());
            }
        }
    }
}

template <typename Cell>
__global__ __launch_bounds__(BINS *SHEAF_WARP,
                             1024 /
                                 (BINS * SHEAF_WARP)) void forward_kernel(const __grid_constant__ sheaf_cone_task task)
{
    __shared__ float tile[Cell::MEMBERS][ROWS<Cell> * SHEAF_WARP]
                         [BINS + 1]; /* so that the output is written along its rows */
    const sheaf_box &box = task.part.projections;
    const int number = blockIdx.y * ABREAST + blockIdx.x % ABREAST;
    const int first_bin = blockIdx.x / ABREAST * BINS, first_row = blockIdx.z * ROWS<Cell> * SHEAF_WARP;
    if (number >= box.count[0])
        return;
    const sheaf_cone_view *view = task.views + box.first[0] + number;
    const sheaf_sheet sheet = sheaf_sheet_of(view, first_bin + sheaf_warp());
    float sums[ROWS<Cell>][Cell::MEMBERS] = {};
    if (first_bin + sheaf_warp() < box.count[2])
        sum_sheet<Cell>(task, view, sheet, first_row, sums);
#pragma unroll
    for (int row = 0; row < ROWS<Cell>; row++) {
        const int own = row * SHEAF_WARP + sheaf_lane();
        const float gain = sheaf_sheet_gain(view, &sheet, first_row + own);
#pragma unroll
        for (int member = 0; member < Cell::MEMBERS; member++)
            tile[member][own][sheaf_warp()] = gain > 0 ? gain * sums[row][member] : 0;
    }
    __syncthreads();
    for (int index = threadIdx.x; index < ROWS<Cell> * SHEAF_WARP * BINS; index += blockDim.x) {
        const int row = first_row + index / BINS, bin = first_bin + index % BINS;
        for (int member = 0; member < Cell::MEMBERS && row < box.count[1] && bin < box.count[2]; member++)
            store_sum<Cell>(task, member, (number * box.count[1] + row) * box.count[2] + bin,
                            tile[member][index / BINS][index % BINS]);
    }
}
} // namespace

template <typename Cell>
int64_t cone_forward_bytes(sheaf_shape input)
{
    return padded(input.size[0]) * padded(input.size[1]) * padded(input.size[2]) * sizeof(Cell);
}

template <typename Cell>
sheaf_status cone_forward(sheaf_device *device, const sheaf_cone_task *task)
{
    const int64_t *from = task->part.volume.count, *to = task->part.projections.count;
    SHEAF_CHECK(Cell::measure(device, task, task->part.volume));
    const dim3 tiles(sheaf_blocks(padded(from[0]), SHEAF_WARP), sheaf_blocks(padded(from[2]), SHEAF_WARP),
                     padded(from[1]));
    pack_kernel<Cell><<<tiles, SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*task);
    SHEAF_CHECK(sheaf_launched("repack a volume"));
    const dim3 blocks(sheaf_blocks(to[2], BINS) * ABREAST, sheaf_blocks(to[0], ABREAST),
                      sheaf_blocks(to[1], ROWS<Cell> * SHEAF_WARP));
    forward_kernel<Cell><<<blocks, BINS * SHEAF_WARP, 0, sheaf_stream(device)>>>(*task);
    return sheaf_launched("project");
}

template int64_t cone_forward_bytes<single_cell>(sheaf_shape);
template int64_t cone_forward_bytes<quad_cell>(sheaf_shape);
template sheaf_status cone_forward<single_cell>(sheaf_device *, const sheaf_cone_task *);
template sheaf_status cone_forward<quad_cell>(sheaf_device *, const sheaf_cone_task *);

/* The volume as the cone's forward kernel reads it: packed with z innermost, which serves rays of either direction, and
 * copied to shared memory a window at a time. A window is what a block's rays meet in a batch of lines. */
#pragma once

#include "kernels/tomo/cone_cells.cuh"

#include <climits>

namespace
{
constexpr int LINES = 4;    /* of a batch */
constexpr int FETCHERS = 4; /* warps that take turns to copy a window's columns */

template <typename Cell>
constexpr int CHUNK = 16 / sizeof(Cell); /* cells in one copy */

/* Zeros follow each axis. They fill the last batch or chunk, and stand for everything outside the box. */
template <typename Cell>
struct packing {
    int64_t rows, columns, slices;

    explicit packing(const int64_t *size)
        : rows(sheaf_round_up(size[1] + 1, LINES)), columns(sheaf_round_up(size[2] + 1, LINES)),
          slices(sheaf_round_up(size[0], CHUNK<Cell>) + CHUNK<Cell>)
    {
    }
};

/* A block turns 32 columns by 32 slices of one row. */
template <typename Cell>
__global__ void pack_kernel(const __grid_constant__ sheaf_cone_task task, packing<Cell> packed)
{
    __shared__ Cell tile[SHEAF_WARP][SHEAF_WARP + 1];
    const int64_t *size = task.part.volume.count;
    const int lane = sheaf_lane(), first_x = blockIdx.y * SHEAF_WARP, first_z = blockIdx.x * SHEAF_WARP;
    const int x = first_x + lane, y = blockIdx.z;
    for (int index = sheaf_warp(); index < SHEAF_WARP; index += SHEAF_BLOCK / SHEAF_WARP) {
        const int z = first_z + index;
        const bool inside = z < size[0] && y < size[1] && x < size[2];
        tile[index][lane] =
            inside ? Cell::from(task, (z * size[1] + y) * size[2] + x, size[0] * size[1] * size[2]) : Cell{};
    }
    __syncthreads();
    for (int index = sheaf_warp(); index < SHEAF_WARP; index += SHEAF_BLOCK / SHEAF_WARP)
        if (first_x + index < packed.columns && first_z + lane < packed.slices)
            cone_cells<Cell>(task)[(y * packed.columns + first_x + index) * packed.slices + first_z + lane] =
                tile[lane][index];
}

/* The packed box as the sheets of one direction see it: lines, of columns, of slices. */
template <typename Cell>
struct heading {
    const char *cells;
    int64_t line_bytes, column_bytes;
    unsigned lines, columns, slices; /* the last in whole chunks */

    heading(const sheaf_cone_task &task, bool transposed)
    {
        const int64_t *size = task.part.volume.count;
        const packing<Cell> packed(size);
        cells = reinterpret_cast<const char *>(cone_cells<Cell>(task));
        line_bytes = (transposed ? 1 : packed.columns) * packed.slices * sizeof(Cell);
        column_bytes = (transposed ? packed.columns : 1) * packed.slices * sizeof(Cell);
        lines = size[transposed ? 2 : 1], columns = size[transposed ? 1 : 2], slices = packed.slices - CHUNK<Cell>;
    }

    __device__ int64_t to_column(unsigned column) const
    {
        return min(column, columns) * column_bytes;
    }

    __device__ const Cell *column_at(unsigned line, unsigned column) const
    {
        return settled(reinterpret_cast<const Cell *>(cells + line * line_bytes + to_column(column)));
    }
};

/* The least and the greatest of some numbers, which the threads of a block find together. */
struct alignas(8) span {
    int first, last;

    __device__ static span none()
    {
        return {INT_MAX, INT_MIN};
    }

    __device__ void include(span other)
    {
        atomicMin(&first, other.first);
        atomicMax(&last, other.last);
    }
};

/* The positions at which a block's rays cross a batch. They are held in GRAINS to a cell, and a grain more each way
 * allows for rounding in float32. */
struct alignas(16) bounds {
    static constexpr int GRAIN_BITS = 6, GRAINS = 1 << GRAIN_BITS;
    span columns, slices;

    __device__ static int in_grains(double position)
    {
        return __double2int_rd(position * GRAINS);
    }

    __device__ static int first_cell(span positions)
    {
        return (positions.first - 1LL) >> GRAIN_BITS;
    }

    __device__ static int end_cell(span positions)
    {
        return ((positions.last + 1LL) >> GRAIN_BITS) + 2;
    }
};

/* A sheet's course through the task's box, from whose corner it counts. Rows count from the block's first. */
struct course {
    double position, per_line, depth, depth_per_line, source;
    double climb, rise; /* of the first row, and from row to row */

    __device__ static course of(const sheaf_box &box, const sheaf_cone_view *view, const sheaf_sheet &sheet,
                                int first_row)
    {
        const double line = box.first[sheet.ray.transposed ? 2 : 1], column = box.first[sheet.ray.transposed ? 1 : 2];
        return {sheet.ray.origin + line * sheet.ray.per_line - column,
                sheet.ray.per_line,
                sheet.depth + line * sheet.depth_per_line,
                sheet.depth_per_line,
                view->source_slice - box.first[0],
                sheaf_row_climb(view, first_row),
                view->rise};
    }

    __device__ double position_at(double line) const
    {
        return position + line * per_line;
    }

    __device__ double height_at(double line, double row) const
    {
        return source + (climb + row * rise) * (depth + line * depth_per_line);
    }

    __device__ double slope(double row) const
    {
        return (climb + row * rise) * depth_per_line;
    }

    /* The batches in which the rows up to `top` can meet a voxel. */
    template <typename Cell>
    __device__ span batches_met(const heading<Cell> &volume, int top) const
    {
        sheaf_range lines = sheaf_indices_within({0, volume.lines}, position, per_line, -1, volume.columns);
        lines = sheaf_indices_within(lines, height_at(0, top), slope(top), -1, INFINITY);
        lines = sheaf_indices_within(lines, height_at(0, 0), slope(0), -INFINITY, volume.slices);
        const int first = lines.first, last = lines.first + lines.count - 1;
        return lines.count ? span{first / LINES, last / LINES} : span::none();
    }

    __device__ void widen(bounds *met, int batch, int top) const
    {
        const double first = batch * LINES, last = first + (LINES - 1);
        const int positions[] = {bounds::in_grains(position_at(first)), bounds::in_grains(position_at(last))};
        const int heights[] = {bounds::in_grains(height_at(first, 0)), bounds::in_grains(height_at(last, 0)),
                               bounds::in_grains(height_at(first, top)), bounds::in_grains(height_at(last, top))};
        met->columns.include({min(positions[0], positions[1]), max(positions[0], positions[1])});
        met->slices.include({min(min(heights[0], heights[1]), min(heights[2], heights[3])),
                             max(max(heights[0], heights[1]), max(heights[2], heights[3]))});
    }
};

/* In shared memory it is [column][line][slice], with the HEIGHT for so many ROWS that are up to 1.5 slices apart. */
template <typename Cell, int ROWS>
struct alignas(16) window {
    static constexpr int HEIGHT = ROWS * 3 / 2 + 16;
    static constexpr unsigned CELL_BYTES = sizeof(Cell), LINE_BYTES = HEIGHT * CELL_BYTES,
                              COLUMN_BYTES = LINES * LINE_BYTES;
    int first_column, columns, first_slice, slices; /* it has no columns unless it is staged */
    unsigned address, origin;                       /* the second is where the box's corner would be */
    int staged, crowded;                            /* the second if it leaves the next one no room */

    /* Windows take turns at the two ends of a `stage` that has `room` for so many columns. */
    __device__ static window on(bounds met, unsigned stage, int room, bool at_end)
    {
        window cut = {bounds::first_cell(met.columns), 0, bounds::first_cell(met.slices) & -CHUNK<Cell>};
        const int columns = bounds::end_cell(met.columns) - cut.first_column;
        cut.slices = bounds::end_cell(met.slices) - cut.first_slice;
        cut.staged = columns > 0 && columns <= room && cut.slices <= HEIGHT;
        cut.columns = cut.staged ? columns : 0;
        cut.address = stage + (at_end ? room - cut.columns : 0) * COLUMN_BYTES;
        cut.origin = cut.address - cut.first_column * COLUMN_BYTES - cut.first_slice * CELL_BYTES;
        return cut;
    }

    __device__ static void copy_chunk(unsigned target, const void *source)
    {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(source) : "memory");
#else
        *static_cast<uint4 *>(__cvta_shared_to_generic(target)) = *static_cast<const uint4 *>(source);
#endif
    }

    /* Starts to copy it. */
    __device__ void fetch(const heading<Cell> &volume, unsigned first_line) const
    {
        static_assert(HEIGHT <= SHEAF_WARP * CHUNK<Cell>, "a warp copies a line's slices at once");
        if (threadIdx.x >= FETCHERS * SHEAF_WARP)
            return;
        const window cut = *this;
        const int slice = sheaf_lane() * CHUNK<Cell>;
        const char *level = settled(volume.cells + first_line * volume.line_bytes +
                                    min(static_cast<unsigned>(cut.first_slice + slice), volume.slices) * sizeof(Cell));
#pragma unroll 1
        for (int column = sheaf_warp(); slice < cut.slices && column < cut.columns; column += FETCHERS) {
            const unsigned target = cut.address + column * COLUMN_BYTES + slice * CELL_BYTES;
            const char *source = level + volume.to_column(cut.first_column + column);
#pragma unroll
            for (int line = 0; line < LINES; line++, source = settled(source + volume.line_bytes))
                copy_chunk(target + line * LINE_BYTES, source);
        }
    }

    /* The whole block waits for all that it has fetched. */
    __device__ static void await()
    {
#if __CUDA_ARCH__ >= 800
        asm volatile("cp.async.wait_all;" ::: "memory");
#endif
        __syncthreads();
    }
};
} // namespace

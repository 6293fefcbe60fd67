/* Cone-beam projection on the CPU. The input is repacked into upright columns, of voxels or of pixels. A column of the
 * output is then a sum of such columns, each stretched and shifted. */
#include "kernels/device/cpu.h"
#include "kernels/tomo/cone_kernel.h"

#include <string.h>

enum {
    MARGIN = 2,
    RUN = 256, /* outputs of a column that are summed together */
    VECTOR =
        16, /* runs start at a multiple of this and go by whole vectors, so that an output always gets the same bits */
};

/* Packed columns span `heights`, between margins of zeros. */
static float *column_at(const sheaf_cone_task *task, sheaf_range heights, int64_t index)
{
    return (float *)task->work + index * (heights.count + 2 * (int64_t)MARGIN) + MARGIN;
}

static void clear_margins(float *column, int64_t length)
{
    memset(column - MARGIN, 0, MARGIN * sizeof *column);
    memset(column + length, 0, MARGIN * sizeof *column);
}

/* Output i lies at height `origin + i * step`, and takes the column's values within `width` of that. Heights count from
 * the scan's first and not the column's, so that they round alike in any slab. */
static inline void add_column(float *restrict sums, sheaf_range outputs, const float *restrict column,
                              sheaf_range heights, double origin, double step, float width, float weight)
{
    const int bottom = (int)heights.first, length = (int)heights.count,
              lift = (int)(2 * width) + 2; /* so that truncation is the floor */
    const sheaf_range met =
        sheaf_indices_within(outputs, origin, step, bottom - (double)width, bottom + length - 1 + (double)width);
    const float inverse_width = 1 / width;
    for (int skipped = 0; (float)skipped < 2 * width; skipped += 2)
        for (int start = (int)(met.first - met.first % VECTOR); met.count > 0 && start < met.first + met.count;
             start += VECTOR)
#pragma omp simd
            for (int lane = 0; lane < VECTOR; lane++) {
                const int index = start + lane;
                const double position = origin + index * step;
                const int first = (int)(position - width + lift) - lift + 1 + skipped;
                const int raised = first - bottom < -MARGIN ? -MARGIN : first - bottom,
                          cell = raised > length ? length : raised;
                const float distance = (float)(position - first);
                sums[index - outputs.first] += weight * (sheaf_hat(distance, inverse_width) * column[cell] +
                                                         sheaf_hat(distance - 1, inverse_width) * column[cell + 1]);
            }
}

SHEAF_VECTORISED static void project_run(const sheaf_cone_task *task, int number, sheaf_range rows, int bin)
{
    const sheaf_box *volume = &task->part.volume;
    const sheaf_cone_view *view = &task->views[number];
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    const bool transposed = sheet.ray.transposed;
    const sheaf_range slices = sheaf_box_range(volume, 0), lines = sheaf_box_range(volume, transposed ? 2 : 1),
                      along = sheaf_box_range(volume, transposed ? 1 : 2);
    float sums[RUN] = {0};
    for (int64_t line = lines.first; line < lines.first + lines.count; line++) {
        const sheaf_position position = sheaf_position_of(sheet.ray.origin + (double)line * sheet.ray.per_line);
        const sheaf_range voxels = sheaf_range_overlap((sheaf_range){position.cell, 2}, along);
        const double step = view->rise * (sheet.depth + (double)line * sheet.depth_per_line);
        for (int64_t voxel = voxels.first; voxel < voxels.first + voxels.count; voxel++) {
            const int64_t index =
                sheaf_box_index(volume, slices.first, transposed ? voxel : line, transposed ? line : voxel);
            add_column(sums, rows, column_at(task, slices, index), slices, view->source_slice - view->center_row * step,
                       step, 1, voxel == position.cell ? 1 - position.rest : position.rest);
        }
    }
    for (int index = 0; index < rows.count; index++) {
        float *target = task->output + sheaf_box_index(&task->part.projections, number, rows.first + index, bin);
        *target =
            (task->part.adding ? *target : 0) + sums[index] * sheaf_sheet_gain(view, &sheet, (int)rows.first + index);
    }
}

static sheaf_status forward(sheaf_device *device, const sheaf_cone_task *task)
{
    const sheaf_box *from = &task->part.volume, *to = &task->part.projections;
    const int64_t columns = from->count[1] * from->count[2];
#pragma omp parallel num_threads(device->threads)
    {
#pragma omp for
        for (int64_t index = 0; index < columns; index++) {
            float *column = column_at(task, sheaf_box_range(from, 0), index);
            clear_margins(column, from->count[0]);
            for (int64_t slice = 0; slice < from->count[0]; slice++)
                column[slice] = task->input[slice * columns + index];
        }
#pragma omp for collapse(3) schedule(dynamic, 16)
        for (int view = 0; view < to->count[0]; view++)
            for (int row = 0; row < to->count[1]; row += RUN)
                for (int bin = 0; bin < to->count[2]; bin++)
                    project_run(task, (int)to->first[0] + view, (sheaf_range){row, sheaf_min(RUN, to->count[1] - row)},
                                bin);
    }
    return SHEAF_OK;
}

/* Adds what one view gives to some slices of a column of voxels. */
static inline void gather_view(const sheaf_cone_task *task, int64_t number, sheaf_range slices, int y, int x,
                               float *sums)
{
    const sheaf_box *box = &task->part.projections;
    const sheaf_cone_view *view = &task->views[number];
    const bool joseph = task->footprint == SHEAF_JOSEPH;
    const double depth = sheaf_linear_at(view->flat.depth, y, x),
                 position = sheaf_linear_at(view->flat.landing, y, x) / depth;
    const double reach = joseph ? view->flat.width / depth : 1;
    const sheaf_range rows = sheaf_box_range(box, 1),
                      bins = sheaf_indices_within(sheaf_box_range(box, 2), -position, 1, -reach, reach);
    for (int bin = (int)bins.first; bin < bins.first + bins.count; bin++) {
        double distance = bin - position, crossing_depth = depth;
        if (joseph) {
            const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
            const int line = sheet.ray.transposed ? x : y;
            distance = sheet.ray.origin + line * sheet.ray.per_line - (sheet.ray.transposed ? y : x);
            crossing_depth = sheet.depth + line * sheet.depth_per_line;
        }
        const float weight = sheaf_hat((float)distance, 1) * (joseph ? 1 : (float)(1 / (depth * depth)));
        const double step = 1 / (view->rise * crossing_depth);
        if (weight > 0)
            add_column(sums, slices, column_at(task, rows, (number - box->first[0]) * box->count[2] + bin), rows,
                       view->center_row - view->source_slice * step, step, joseph ? (float)step : 1, weight);
    }
}

SHEAF_VECTORISED static void back_run(const sheaf_cone_task *task, sheaf_range slices, int y, int x)
{
    const sheaf_range views = sheaf_box_range(&task->part.projections, 0);
    float sums[RUN] = {0};
    for (int64_t view = views.first; view < views.first + views.count; view++)
        gather_view(task, view, slices, y, x, sums);
    for (int index = (int)sheaf_max(task->part.volume.first[0] - slices.first, 0); index < slices.count; index++) {
        float *target = task->output + sheaf_box_index(&task->part.volume, slices.first + index, y, x);
        *target = (task->part.adding ? *target : 0) + sums[index];
    }
}

static void pack_pixels(const sheaf_cone_task *task, int64_t number, int bin)
{
    const sheaf_box *box = &task->part.projections;
    const sheaf_cone_view *view = &task->views[number];
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    float *column = column_at(task, sheaf_box_range(box, 1), (number - box->first[0]) * box->count[2] + bin);
    clear_margins(column, box->count[1]);
    for (int row = (int)box->first[1]; row < box->first[1] + box->count[1]; row++)
        *column++ = task->input[sheaf_box_index(box, number, row, bin)] *
                    (task->footprint == SHEAF_JOSEPH ? sheaf_sheet_gain(view, &sheet, row) : sheet.gain);
}

static sheaf_status back(sheaf_device *device, const sheaf_cone_task *task)
{
    const sheaf_box *from = &task->part.projections, *to = &task->part.volume;
    const int64_t end = to->first[0] + to->count[0];
#pragma omp parallel num_threads(device->threads)
    {
#pragma omp for collapse(2)
        for (int view = 0; view < from->count[0]; view++)
            for (int bin = 0; bin < from->count[2]; bin++)
                pack_pixels(task, from->first[0] + view, bin);
#pragma omp for collapse(3) schedule(dynamic, 16)
        for (int64_t slice = to->first[0] - to->first[0] % VECTOR; slice < end; slice += RUN)
            for (int y = 0; y < to->count[1]; y++)
                for (int x = 0; x < to->count[2]; x++)
                    back_run(task, (sheaf_range){slice, sheaf_min(RUN, end - slice)}, y, x);
    }
    return SHEAF_OK;
}

static sheaf_status add_steep(sheaf_device *device, const sheaf_cone_task *task, bool is_forward)
{
    const int64_t count = sheaf_box_elements(is_forward ? task->part.projections : task->part.volume);
#pragma omp parallel for schedule(dynamic, RUN) num_threads(device->threads)
    for (int64_t index = 0; index < count; index++)
        sheaf_steep_add(task, is_forward, index);
    return SHEAF_OK;
}

static int64_t work_bytes(const sheaf_cone_projection *projection)
{
    sheaf_shape padded = projection->largest_input;
    padded.size[projection->flat.forward ? 0 : 1] += 2 * (int64_t)MARGIN;
    return sheaf_shape_elements(padded) * (int64_t)sizeof(float);
}

const sheaf_cone_kernel sheaf_cpu_cone = {"CPU vectors", 1, work_bytes, forward, back, add_steep};

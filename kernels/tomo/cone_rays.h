/* The entries of a cone's matrix, for C and CUDA. Seen from above, all the rays of a detector column are one ray of a
 * fan. They form a sheet, in which height grows with the row and with depth. Most cross the same lines as that ray, and
 * interpolate along z as well. A steep one crosses slices faster than lines, so Joseph's method takes it slice by
 * slice. */
#pragma once

#include "kernels/tomo/cone.h"
#include "kernels/tomo/spot.h"

typedef struct {
    sheaf_view flat;
    double source_slice; /* the source's height, as a position among the slices */
    double center_row;
    double rise; /* slices from one row to the next, at a depth of 1 */
    float voxel_z;
} sheaf_cone_view;

/* One call, for one volume or for those that share their weights. */
typedef struct {
    sheaf_cone_part part;
    sheaf_footprint footprint;
    const sheaf_cone_view *views; /* all of the scan's; this and the rest are on the device */
    const float *input;
    float *output;
    void *work;
} sheaf_cone_task;

typedef struct {
    sheaf_ray ray;
    double depth, depth_per_line; /* at line 0 */
    float gain;                   /* of a level ray */
} sheaf_sheet;

SHEAF_SHARED sheaf_sheet sheaf_sheet_of(const sheaf_cone_view *view, int bin)
{
    const sheaf_ray ray = sheaf_view_ray(&view->flat, bin);
    const sheaf_linear depth = view->flat.depth;
    const double along = ray.transposed ? depth.per_row : depth.per_column;
    const double across = ray.transposed ? depth.per_column : depth.per_row;
    const sheaf_sheet sheet = {ray, depth.origin + ray.origin * along, across + ray.per_line * along,
                               sheaf_view_gain(&view->flat, bin)};
    return sheet;
}

/* The slices that a row's ray climbs in a depth of 1. */
SHEAF_SHARED double sheaf_row_climb(const sheaf_cone_view *view, int row)
{
    return (row - view->center_row) * view->rise;
}

/* A ray's length from line to line; 0 if it is steep. A tie goes to the lines. */
SHEAF_SHARED float sheaf_sheet_gain(const sheaf_cone_view *view, const sheaf_sheet *sheet, int row)
{
    const double slope = sheaf_row_climb(view, row) * sheet->depth_per_line;
    const float lift = view->voxel_z * (float)slope / sheet->gain;
    return fabs(slope) > 1 + 1e-9 ? 0 : sheet->gain * sqrtf(1 + lift * lift);
}

/* The bins and rows that may have entries for a box of voxels, were the detector endless. */
typedef struct {
    int first_bin, bins, first_row, rows;
} sheaf_shadow;

SHEAF_SHARED sheaf_shadow sheaf_cone_shadow(const sheaf_cone_view *view, sheaf_footprint footprint, sheaf_range slices,
                                            sheaf_range rows, sheaf_range columns)
{
    const double grown = footprint == SHEAF_JOSEPH, slack = 1.0 / 64; /* for rounding in float32 */
    const double bottom = ((double)slices.first - grown - view->source_slice) / view->rise;
    const double top = bottom + ((double)slices.count - 1 + 2 * grown) / view->rise;
    double left = INFINITY, right = -INFINITY, low = INFINITY, high = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        const double row = (double)rows.first + (corner & 1 ? (double)rows.count - 1 + grown : -grown);
        const double column = (double)columns.first + (corner & 2 ? (double)columns.count - 1 + grown : -grown);
        const double nearness = 1 / sheaf_linear_at(view->flat.depth, row, column);
        const double bin = sheaf_linear_at(view->flat.landing, row, column) * nearness;
        left = fmin(left, bin), right = fmax(right, bin);
        low = fmin(low, bottom * nearness), high = fmax(high, top * nearness);
    }
    const int first_bin = sheaf_position_of(left - slack).cell,
              first_row = sheaf_position_of(view->center_row + low - slack).cell;
    const sheaf_shadow shadow = {first_bin, sheaf_position_of(right + slack).cell + 2 - first_bin, first_row,
                                 sheaf_position_of(view->center_row + high + slack).cell + 2 - first_row};
    return shadow;
}

SHEAF_SHARED int64_t sheaf_box_index(const sheaf_box *box, int64_t plane, int64_t row, int64_t column)
{
    return ((plane - box->first[0]) * box->count[1] + row - box->first[1]) * box->count[2] + column - box->first[2];
}

/* Where a steep ray crosses a slice, and its length from one slice to the next. */
typedef struct {
    double row, column;
    float gain;
} sheaf_crossing;

SHEAF_SHARED sheaf_crossing sheaf_steep_crossing(const sheaf_cone_view *view, const sheaf_sheet *sheet, int row,
                                                 int64_t slice)
{
    const double climb = sheaf_row_climb(view, row), lines_per_slice = 1 / (climb * sheet->depth_per_line);
    const double line = ((double)slice - view->source_slice - climb * sheet->depth) * lines_per_slice;
    const double position = sheet->ray.origin + line * sheet->ray.per_line;
    const sheaf_crossing crossing = {sheet->ray.transposed ? position : line, sheet->ray.transposed ? line : position,
                                     hypotf(view->voxel_z, sheet->gain * (float)lines_per_slice)};
    return crossing;
}

SHEAF_SHARED float sheaf_crossing_entry(sheaf_crossing crossing, int64_t row, int64_t column)
{
    return crossing.gain * sheaf_hat((float)(crossing.row - (double)row), 1) *
           sheaf_hat((float)(crossing.column - (double)column), 1);
}

/* What steep rays add to an element of one volume's output, going forward. */
SHEAF_SHARED float sheaf_steep_forward(const sheaf_cone_task *task, int number, int row, int bin)
{
    const sheaf_cone_view *view = &task->views[number];
    const sheaf_box *box = &task->part.volume;
    const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
    float sum = 0;
    if (sheaf_sheet_gain(view, &sheet, row) > 0)
        return 0;
    for (int64_t slice = box->first[0]; slice < box->first[0] + box->count[0]; slice++) {
        const sheaf_crossing crossing = sheaf_steep_crossing(view, &sheet, row, slice);
        const sheaf_range ys =
            sheaf_range_overlap(sheaf_range_of(sheaf_position_of(crossing.row).cell, 2), sheaf_box_range(box, 1));
        const sheaf_range xs =
            sheaf_range_overlap(sheaf_range_of(sheaf_position_of(crossing.column).cell, 2), sheaf_box_range(box, 2));
        for (int64_t y = ys.first; y < ys.first + ys.count; y++)
            for (int64_t x = xs.first; x < xs.first + xs.count; x++)
                sum += sheaf_crossing_entry(crossing, y, x) * task->input[sheaf_box_index(box, slice, y, x)];
    }
    return sum;
}

/* The same, going back. */
SHEAF_SHARED float sheaf_steep_back(const sheaf_cone_task *task, int slice, int y, int x)
{
    const sheaf_box *box = &task->part.projections;
    float sum = 0;
    for (int64_t number = box->first[0]; number < box->first[0] + box->count[0]; number++) {
        const sheaf_cone_view *view = &task->views[number];
        const sheaf_shadow shadow =
            sheaf_cone_shadow(view, SHEAF_JOSEPH, sheaf_range_of(slice, 1), sheaf_range_of(y, 1), sheaf_range_of(x, 1));
        const sheaf_range rows =
            sheaf_range_overlap(sheaf_range_of(shadow.first_row, shadow.rows), sheaf_box_range(box, 1));
        const sheaf_range bins =
            sheaf_range_overlap(sheaf_range_of(shadow.first_bin, shadow.bins), sheaf_box_range(box, 2));
        for (int bin = (int)bins.first; rows.count > 0 && bin < bins.first + bins.count; bin++) {
            const sheaf_sheet sheet = sheaf_sheet_of(view, bin);
            for (int row = (int)rows.first; row < rows.first + rows.count; row++)
                if (sheaf_sheet_gain(view, &sheet, row) == 0)
                    sum += sheaf_crossing_entry(sheaf_steep_crossing(view, &sheet, row, slice), y, x) *
                           task->input[sheaf_box_index(box, number, row, bin)];
        }
    }
    return sum;
}

/* Adds their part to the element at `index` of the output. */
SHEAF_SHARED void sheaf_steep_add(const sheaf_cone_task *task, bool forward, int64_t index)
{
    const sheaf_box *box = forward ? &task->part.projections : &task->part.volume;
    const int plane = (int)(box->first[0] + index / box->count[2] / box->count[1]);
    const int row = (int)(index / box->count[2] % box->count[1]), column = (int)(index % box->count[2]);
    task->output[index] +=
        forward ? sheaf_steep_forward(task, plane, row, column) : sheaf_steep_back(task, plane, row, column);
}

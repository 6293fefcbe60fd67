/* Some slices of a volume or of a stack of projections. Both are, to a kernel, a line of columns per slice: an image
 * row, or a view. */
#pragma once

#include "kernels/device/step.h"

typedef struct {
    int slices, lines, columns;
    int64_t slice_stride, line_stride;
} sheaf_slab;

/* [slice][row][column] */
SHEAF_SHARED sheaf_slab sheaf_image_slab(int slices, int rows, int columns)
{
    const sheaf_slab slab = {slices, rows, columns, (int64_t)rows * columns, columns};
    return slab;
}

/* [view][slice][bin] */
SHEAF_SHARED sheaf_slab sheaf_sinogram_slab(int slices, int views, int bins)
{
    const sheaf_slab slab = {slices, views, bins, bins, (int64_t)slices * bins};
    return slab;
}

SHEAF_SHARED int64_t sheaf_slab_elements(sheaf_slab slab)
{
    return (int64_t)slab.slices * slab.lines * slab.columns;
}

SHEAF_SHARED int64_t sheaf_slab_line(sheaf_slab slab, int slice, int line)
{
    return slice * slab.slice_stride + line * slab.line_stride;
}

/* For a step, slices are planes. */
SHEAF_SHARED sheaf_extent sheaf_slab_extent(sheaf_slab slab)
{
    const sheaf_extent extent = {slab.slices, slab.lines, slab.columns};
    return extent;
}

SHEAF_SHARED int64_t sheaf_slab_at(sheaf_slab slab, sheaf_index at)
{
    return sheaf_slab_line(slab, at.plane, at.line) + at.column;
}

/* The rows that the ramp filter transforms. The filter is real and even, so a complex row carries two neighbouring
 * views of one slice. Rows are numbered pair by pair, and within a pair slice by slice. */
#pragma once

#include "kernels/tomo/slab.h"

/* The tangent of a ray's angle to the central one, along an axis of the detector. All 0 in a parallel beam. */
typedef struct {
    float center, per_index;
} sheaf_tangent;

typedef struct {
    const float *input; /* a sinogram slab */
    float *output;      /* the same, but for its `wide_bins`, of which the input's start at `shift` */
    sheaf_slab slab;
    int wide_bins, shift;
    int first_view, first_slice; /* of the slab, in the scan */
    sheaf_tangent across, up;

    float *rows;   /* [count][length][2] */
    int64_t first; /* the number of rows[0] */
    int count, length;
    bool zero_padding;        /* or else edge values */
    const float *response;    /* [length] */
    const float *weights;     /* [view] */
    const float *ray_weights; /* [view][bin], or NULL */
} sheaf_ramp_rows;

/* The view in the real (0) or imaginary (1) part of a row. All 0 past the last view. */
typedef struct {
    const float *input, *ray_weights;
    float *output;
    float weight, secant_squared; /* of its middle ray */
} sheaf_ramp_line;

SHEAF_SHARED sheaf_ramp_line sheaf_ramp_line_of(const sheaf_ramp_rows *rows, int row, int part)
{
    const sheaf_slab slab = rows->slab;
    const int view = (int)((rows->first + row) / slab.slices) * 2 + part,
              slice = (int)((rows->first + row) % slab.slices);
    const float tangent = ((float)(rows->first_slice + slice) - rows->up.center) * rows->up.per_index;
    sheaf_ramp_line line = {0};
    if (view >= slab.lines)
        return line;
    line.input = rows->input + sheaf_slab_line(slab, slice, view);
    line.ray_weights = rows->ray_weights ? rows->ray_weights + (int64_t)(rows->first_view + view) * slab.columns : 0;
    line.output =
        rows->output + sheaf_slab_line(sheaf_sinogram_slab(slab.slices, slab.lines, rows->wide_bins), slice, view);
    line.weight = rows->weights[rows->first_view + view];
    line.secant_squared = 1 + tangent * tangent;
    return line;
}

/* A row is periodic: the first half of its padding continues the right edge, and the second half the left. */
SHEAF_SHARED float sheaf_ramp_padded(const sheaf_ramp_rows *rows, const sheaf_ramp_line *line, int index)
{
    const int wanted = (index < (rows->wide_bins + rows->length) / 2 ? index : index - rows->length) - rows->shift;
    const int bin = wanted < 0 ? 0 : wanted < rows->slab.columns ? wanted : rows->slab.columns - 1;
    if (!line->input || (bin != wanted && rows->zero_padding))
        return 0;
    const float value = line->input[bin] * (line->ray_weights ? line->ray_weights[bin] : 1);
    const float tangent = ((float)bin - rows->across.center) * rows->across.per_index;
    return rows->across.per_index > 0 ? value / sqrtf(line->secant_squared + tangent * tangent) : value;
}

/* The steps before, between and after the transforms. Their lines are the rows. */
SHEAF_SHARED float *sheaf_ramp_pair(const sheaf_ramp_rows *rows, sheaf_index at)
{
    return rows->rows + 2 * ((int64_t)at.line * rows->length + at.column);
}

SHEAF_MAP(sheaf_ramp_pad, sheaf_ramp_rows)
{
    const sheaf_ramp_line even = sheaf_ramp_line_of(work, at.line, 0), odd = sheaf_ramp_line_of(work, at.line, 1);
    const float pair[2] = {sheaf_ramp_padded(work, &even, at.column), sheaf_ramp_padded(work, &odd, at.column)};
    sheaf_ramp_pair(work, at)[0] = pair[0];
    sheaf_ramp_pair(work, at)[1] = pair[1];
}

SHEAF_MAP(sheaf_ramp_shape, sheaf_ramp_rows)
{
    const float response = work->response[at.column];
    sheaf_ramp_pair(work, at)[0] *= response;
    sheaf_ramp_pair(work, at)[1] *= response;
}

SHEAF_MAP(sheaf_ramp_crop, sheaf_ramp_rows)
{
    for (int part = 0; part < 2; part++) {
        const sheaf_ramp_line line = sheaf_ramp_line_of(work, at.line, part);
        if (line.output)
            line.output[at.column] = line.weight * sheaf_ramp_pair(work, at)[part];
    }
}

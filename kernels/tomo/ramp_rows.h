/* The rows that the ramp filter transforms. The filter is real and even, so a complex row carries two neighbouring
 * views of one slice. Rows are numbered pair by pair, and within a pair slice by slice. */
#pragma once

#include "kernels/tomo/slab.h"

typedef struct {
    float *sinograms;
    sheaf_slab slab;
    float *rows;   /* [count][length][2] */
    int64_t first; /* the number of rows[0] */
    int count, length;
    bool zero_padding;     /* or else edge values */
    const float *response; /* [length] */
    const float *weights;  /* [view] */
} sheaf_ramp_rows;

/* The view in the real (0) or imaginary (1) part of a row; past the last if there is none. */
SHEAF_SHARED int sheaf_ramp_view(const sheaf_ramp_rows *rows, int row, int part)
{
    return (int)((rows->first + row) / rows->slab.slices) * 2 + part;
}

/* That view's line, or NULL. */
SHEAF_SHARED float *sheaf_ramp_line(const sheaf_ramp_rows *rows, int row, int part)
{
    const int view = sheaf_ramp_view(rows, row, part), slice = (int)((rows->first + row) % rows->slab.slices);
    return view < rows->slab.lines ? rows->sinograms + sheaf_slab_line(rows->slab, slice, view) : 0;
}

/* A row is periodic: the first half of its padding continues the right edge, and the second half the left. */
SHEAF_SHARED float sheaf_ramp_padded(const sheaf_ramp_rows *rows, const float *line, int index)
{
    const int bins = rows->slab.columns;
    if (!line || (index >= bins && rows->zero_padding))
        return 0;
    return line[index < bins ? index : index < (bins + rows->length) / 2 ? bins - 1 : 0];
}

/* Projection on the CPU. Both directions are one gather: a run of neighbouring outputs (voxels of a row, or bins of a
 * view) takes two neighbouring cells from each of many lines. The weights of a run are made in vectors across the
 * run, and used in vectors across the slices. */
#include "kernels/device/cpu.h"
#include "kernels/tomo/projector_kernel.h"

#include <string.h>

enum {
    LANES = SHEAF_CPU_LANES,
    MARGIN = 2,
    RUN = 16,  /* outputs in a run */
    RUNS = 8,  /* runs in a tile, which read much the same cells */
    STEPS = 8, /* lines gathered while a sum stays in registers */
};

typedef float cell[LANES];

/* What each output of a run takes from one line. */
typedef struct {
    const cell *line;
    int first[RUN];
    float weights[2][RUN];
} step;

/* A run's sums, and the steps that are still to be added to them. */
typedef struct {
    _Alignas(64) cell sums[RUN];
    step steps[STEPS];
    int pending;
} run;

static inline void add_pending(run *outputs)
{
    for (int output = 0; output < RUN; output++) {
        cell near = {0}, far = {0};
        for (int index = 0; index < outputs->pending; index++) {
            const step *taps = &outputs->steps[index];
            const cell *cells = taps->line + taps->first[output];
#pragma GCC unroll 32
            for (int lane = 0; lane < LANES; lane++) {
                near[lane] += taps->weights[0][output] * cells[0][lane];
                far[lane] += taps->weights[1][output] * cells[1][lane];
            }
        }
#pragma GCC unroll 32
        for (int lane = 0; lane < LANES; lane++)
            outputs->sums[output][lane] += near[lane] + far[lane];
    }
    outputs->pending = 0;
}

/* Output i lies at `start + i * stride` in the line, and takes the cells within `width` of that. */
static inline void gather_line(run *outputs, const cell *cells, sheaf_cell_grid grid, int line, double start,
                               float stride, float width)
{
    const double span = (RUN - 1) * (double)stride;
    const double lowest = start + (span < 0 ? span : 0), highest = start + (span > 0 ? span : 0);
    if (highest <= -width || lowest >= grid.length - 1 + (double)width)
        return;
    /* Counting from below the run keeps positions positive, where truncation is the floor. */
    const int base = sheaf_position_of(lowest - width).cell;
    const float rest = (float)(start - base), inverse_width = 1 / width;
    for (int skipped = 0; (float)skipped < 2 * width; skipped += 2) {
        step *taps = &outputs->steps[outputs->pending++];
        taps->line = cells + sheaf_cell_line(grid, line);
#pragma omp simd
        for (int output = 0; output < RUN; output++) {
            const float position = rest + (float)output * stride;
            const int first = (int)(position - width) + 1 + skipped;
            taps->first[output] = sheaf_cell_clamp(grid, base + first);
            taps->weights[0][output] = sheaf_hat(position - (float)first, inverse_width);
            taps->weights[1][output] = sheaf_hat(position - (float)(first + 1), inverse_width);
        }
        if (outputs->pending == STEPS)
            add_pending(outputs);
    }
}

static inline void store_run(run *outputs, float gain, float *output, sheaf_slab slab, int line, int column)
{
    add_pending(outputs);
    for (int slice = 0; slice < slab.slices; slice++)
        for (int index = 0; index < sheaf_min(RUN, slab.columns - column); index++)
            output[sheaf_slab_line(slab, slice, line) + column + index] = gain * outputs->sums[index][slice];
}

SHEAF_VECTORISED static void back_tile(const sheaf_projector *projector, float *output, sheaf_slab images, int row,
                                       int column)
{
    const sheaf_cell_grid grid = sheaf_projection_grid(&projector->projection, MARGIN, false);
    const int rows = (int)sheaf_min(RUNS, images.lines - row);
    run tile[RUNS];
    memset(tile, 0, sizeof tile);
    for (int line = 0; line < grid.lines; line++) {
        const sheaf_view view = projector->views[line];
        for (int index = 0; index < rows; index++)
            gather_line(&tile[index], projector->work, grid, line,
                        view.origin + (row + index) * view.per_row + column * view.per_column, (float)view.per_column,
                        view.width);
    }
    for (int index = 0; index < rows; index++)
        store_run(&tile[index], 1, output, images, row + index, column);
}

SHEAF_VECTORISED static void forward_tile(const sheaf_projector *projector, float *output, sheaf_slab sinograms,
                                          int view, int bin)
{
    const sheaf_cell_grid grids[2] = {sheaf_projection_grid(&projector->projection, MARGIN, false),
                                      sheaf_projection_grid(&projector->projection, MARGIN, true)};
    const cell *const cells[2] = {projector->work, (const cell *)projector->work + sheaf_cell_count(grids[0])};
    const int views = (int)sheaf_min(RUNS, sinograms.lines - view);
    sheaf_rays rays[RUNS];
    run tile[RUNS];
    memset(tile, 0, sizeof tile);
    for (int index = 0; index < views; index++)
        rays[index] = sheaf_view_rays(projector->views[view + index]);
    for (int line = 0; line < sheaf_max(grids[0].lines, grids[1].lines); line++)
        for (int index = 0; index < views; index++) {
            const sheaf_rays *these = &rays[index];
            if (line < grids[these->transposed].lines)
                gather_line(&tile[index], cells[these->transposed], grids[these->transposed], line,
                            these->origin + bin * these->per_bin + line * these->per_line, (float)these->per_bin, 1);
        }
    for (int index = 0; index < views; index++)
        store_run(&tile[index], rays[index].gain, output, sinograms, view + index, bin);
}

/* Lanes beyond the slab's slices keep what they held, which no result reads. */
static void pack_line(const sheaf_projector *projector, const float *input, sheaf_slab slab, int line)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_cell_grid grid = sheaf_projection_grid(projection, MARGIN, false);
    const sheaf_cell_grid transpose = sheaf_projection_grid(projection, MARGIN, true);
    const float gain = projection->forward ? 1 : projector->views[line].gain;
    cell *cells = projector->work, *packed = cells + sheaf_cell_line(grid, line);
    for (int first = 0; first < slab.columns; first += RUN) {
        const int end = (int)sheaf_min(first + RUN, slab.columns);
        for (int slice = 0; slice < slab.slices; slice++)
            for (int column = first; column < end; column++)
                packed[column][slice] = gain * input[sheaf_slab_line(slab, slice, line) + column];
        for (int column = first; projection->forward && column < end; column++)
            memcpy(cells[sheaf_cell_count(grid) + sheaf_cell_line(transpose, column) + line], packed[column],
                   sizeof(cell));
    }
}

static sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const bool forward = projector->projection.forward;
    const sheaf_slab images = sheaf_projection_images(&projector->projection, slices);
    const sheaf_slab sinograms = sheaf_projection_sinograms(&projector->projection, slices);
    sheaf_slab from = forward ? images : sinograms, to = forward ? sinograms : images;
    for (int first = 0; first < slices; first += LANES) {
        from.slices = to.slices = (int)sheaf_min(LANES, slices - first);
#pragma omp parallel num_threads(projector->device->threads)
        {
#pragma omp for
            for (int line = 0; line < from.lines; line++)
                pack_line(projector, input + first * from.slice_stride, from, line);
#pragma omp for collapse(2) schedule(dynamic)
            for (int column = 0; column < to.columns; column += RUN)
                for (int line = 0; line < to.lines; line += RUNS)
                    (forward ? forward_tile : back_tile)(projector, output + first * to.slice_stride, to, line, column);
        }
    }
    return SHEAF_OK;
}

static sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                         sheaf_projector_plan *result)
{
    (void)device, (void)views;
    result->fits = true;
    result->work_bytes = sheaf_projection_cells(projection, MARGIN) * (int64_t)sizeof(cell);
    return SHEAF_OK;
}

const sheaf_projector_kernel sheaf_cpu_projector = {"CPU vectors", plan, apply};

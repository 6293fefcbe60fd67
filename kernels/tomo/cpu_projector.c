/* Projection on the CPU. Both directions are one gather: a run of neighbouring outputs (voxels of a row, or bins of a
 * view) takes two neighbouring cells from each of many lines. The weights of a run are made in vectors across the
 * run, and used in vectors across the slices. */
#include "kernels/device/cpu.h"
#include "kernels/tomo/projector_kernel.h"

#include <string.h>

enum {
    MANY = SHEAF_CPU_LANES, /* slices in a cell */
    FEW = 4,                /* the same, in a job that has few */
    MARGIN = 2,
    RUN = 16,  /* outputs in a run */
    RUNS = 8,  /* runs in a tile, which read much the same cells */
    STEPS = 8, /* lines gathered while a sum stays in registers */
};

/* What each output of a run takes from one line. */
typedef struct {
    const float *line;
    int first[RUN];
    float weights[2][RUN];
} step;

/* A run's sums, and the steps that are still to be added to them. */
typedef struct {
    _Alignas(64) float sums[RUN][MANY];
    step steps[STEPS];
    int pending;
} run;

static int lanes_of(const sheaf_projection *projection)
{
    return projection->batch <= 2 * FEW ? FEW : MANY;
}

/* Vector types give every slice the very same arithmetic, which a vectorised loop does not promise. */
#define ADD_STEPS(outputs, lanes, width)                                                                               \
    for (int output = 0; output < RUN; output++) {                                                                     \
        typedef float vector __attribute__((vector_size(sizeof(float) * (width)), aligned(4), may_alias));             \
        enum { PARTS = (lanes) / (width) };                                                                            \
        vector near[PARTS] = {0}, far[PARTS] = {0};                                                                    \
        for (const step *taps = (outputs)->steps; taps < (outputs)->steps + (outputs)->pending; taps++) {              \
            const vector *cells = (const vector *)taps->line + (ptrdiff_t)taps->first[output] * PARTS;                 \
            for (int part = 0; part < PARTS; part++) {                                                                 \
                near[part] += taps->weights[0][output] * cells[part];                                                  \
                far[part] += taps->weights[1][output] * cells[PARTS + part];                                           \
            }                                                                                                          \
        }                                                                                                              \
        for (int part = 0; part < PARTS; part++)                                                                       \
            ((vector *)(outputs)->sums[output])[part] += near[part] + far[part];                                       \
    }

SHEAF_VECTORISED static void add_pending(run *outputs, int lanes)
{
    if (lanes == FEW) {
        ADD_STEPS(outputs, FEW, FEW)
    } else if (sheaf_has_wide_vectors()) {
        ADD_STEPS(outputs, MANY, 16)
    } else {
        ADD_STEPS(outputs, MANY, 8)
    }
    outputs->pending = 0;
}

/* For the caller to fill in. */
static inline step *next_step(run *outputs, const float *line, int lanes)
{
    if (outputs->pending == STEPS)
        add_pending(outputs, lanes);
    outputs->steps[outputs->pending].line = line;
    return &outputs->steps[outputs->pending++];
}

static void store_run(run *outputs, int lanes, const float *gains, float *output, sheaf_slab slab, int line, int column)
{
    add_pending(outputs, lanes);
    for (int slice = 0; slice < slab.slices; slice++)
        for (int index = 0; index < sheaf_min(RUN, slab.columns - column); index++)
            output[sheaf_slab_line(slab, slice, line) + column + index] =
                (gains ? gains[index] : 1) * outputs->sums[index][slice];
}

/* The first `columns` voxels of a row of the tile take their bins from one view. */
static inline void gather_view(sheaf_spot_kind kind, run *outputs, const float *line, int lanes, sheaf_cell_grid grid,
                               const sheaf_local_view *view, float row, int columns)
{
    const sheaf_spot a = sheaf_spot_of(kind, view, row, 0), b = sheaf_spot_of(kind, view, row, (float)(columns - 1));
    const float reach = a.reach > b.reach ? a.reach : b.reach;
    const float lowest = (a.position < b.position ? a.position : b.position) - reach;
    const float highest = (a.position < b.position ? b.position : a.position) + reach;
    if (highest <= (float)-view->first_bin || lowest >= (float)(grid.length - 1 - view->first_bin))
        return;
    const int base = (int)lowest - 1; /* counting from here keeps positions positive, where truncation is the floor */
    for (int skipped = 0; (float)skipped < 2 * reach; skipped += 2) {
        step *taps = next_step(outputs, line, lanes);
#pragma omp simd
        for (int output = 0; output < RUN; output++) {
            const sheaf_spot spot = sheaf_spot_of(kind, view, row, (float)(output < columns ? output : 0));
            const int first = base + (int)(spot.position - reach - (float)base) + 1 + skipped;
            taps->first[output] = sheaf_cell_clamp(grid, view->first_bin + first);
            taps->weights[0][output] = sheaf_spot_weight(kind, view, spot, (float)first);
            taps->weights[1][output] = sheaf_spot_weight(kind, view, spot, (float)(first + 1));
        }
    }
}

static inline void gather_views(sheaf_spot_kind kind, const sheaf_projector *projector, run *tile, int row, int column,
                                int rows, int columns)
{
    const sheaf_cell_grid grid = sheaf_projection_grid(&projector->projection, MARGIN, false);
    const int lanes = lanes_of(&projector->projection);
    for (int line = 0; line < grid.lines; line++) {
        const sheaf_local_view view = sheaf_view_near(kind, &projector->views[line], row, column);
        const float *cells = (const float *)projector->work + sheaf_cell_line(grid, line) * lanes;
        for (int index = 0; index < rows; index++)
            gather_view(kind, &tile[index], cells, lanes, grid, &view, (float)index, columns);
    }
}

SHEAF_VECTORISED static void back_tile(const sheaf_projector *projector, float *output, sheaf_slab images, int row,
                                       int column)
{
    const int rows = (int)sheaf_min(RUNS, images.lines - row), columns = (int)sheaf_min(RUN, images.columns - column);
    run tile[RUNS];
    memset(tile, 0, sizeof tile);
#pragma GCC unroll 4 /* which makes the kind a constant in each copy */
    for (sheaf_spot_kind kind = SHEAF_PARALLEL_SPOT; kind <= SHEAF_FILTERED_SPOT; kind++)
        if (kind == sheaf_projection_spot(&projector->projection))
            gather_views(kind, projector, tile, row, column, rows, columns);
    for (int index = 0; index < rows; index++)
        store_run(&tile[index], lanes_of(&projector->projection), NULL, output, images, row + index, column);
}

/* Those rays of a run that cross one kind of line. The others are kept in the margin. */
typedef struct {
    double origins[RUN], slopes[RUN];
    sheaf_range lines;
} rays;

static rays trace_rays(const sheaf_view *view, int first_bin, bool transposed, sheaf_cell_grid grid)
{
    rays traced = {0};
    for (int output = 0; output < RUN; output++) {
        const sheaf_ray ray = sheaf_view_ray(view, first_bin + output);
        const bool belongs = ray.transposed == transposed;
        traced.origins[output] = belongs ? ray.origin : -MARGIN;
        traced.slopes[output] = belongs ? ray.per_line : 0;
        if (belongs)
            traced.lines = sheaf_range_hull(traced.lines, sheaf_ray_lines(ray, grid.lines, grid.length));
    }
    return traced;
}

static inline void cross_line(step *taps, const rays *traced, int line, int length)
{
#pragma omp simd
    for (int output = 0; output < RUN; output++) {
        const double free = traced->origins[output] + line * traced->slopes[output] + MARGIN;
        const double raised = free > 0 ? free : 0, position = raised < length + MARGIN ? raised : length + MARGIN;
        const int first = (int)position;
        taps->first[output] = first - MARGIN;
        taps->weights[1][output] = (float)(position - first);
        taps->weights[0][output] = 1 - taps->weights[1][output];
    }
}

SHEAF_VECTORISED static void forward_tile(const sheaf_projector *projector, float *output, sheaf_slab sinograms,
                                          int view, int bin)
{
    const int views = (int)sheaf_min(RUNS, sinograms.lines - view), lanes = lanes_of(&projector->projection);
    const float *cells = projector->work;
    run tile[RUNS];
    memset(tile, 0, sizeof tile);
    for (int transposed = 0; transposed < 2; transposed++) {
        const sheaf_cell_grid grid = sheaf_projection_grid(&projector->projection, MARGIN, transposed);
        rays traced[RUNS];
        sheaf_range lines = {0};
        for (int index = 0; index < views; index++) {
            traced[index] = trace_rays(&projector->views[view + index], bin, transposed, grid);
            lines = sheaf_range_hull(lines, traced[index].lines);
        }
        for (int line = (int)lines.first; line < lines.first + lines.count; line++)
            for (int index = 0; index < views; index++)
                if ((uint64_t)(line - traced[index].lines.first) < (uint64_t)traced[index].lines.count)
                    cross_line(next_step(&tile[index], cells + sheaf_cell_line(grid, line) * lanes, lanes),
                               &traced[index], line, grid.length);
        cells += sheaf_cell_count(grid) * lanes;
    }
    for (int index = 0; index < views; index++) {
        float gains[RUN];
        for (int ray = 0; ray < RUN; ray++)
            gains[ray] = sheaf_view_gain(&projector->views[view + index], bin + ray);
        store_run(&tile[index], lanes, gains, output, sinograms, view + index, bin);
    }
}

/* Lanes beyond the slab's slices keep what they held, which no result reads. */
static void pack_line(const sheaf_projector *projector, const float *input, sheaf_slab slab, int line)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_cell_grid grid = sheaf_projection_grid(projection, MARGIN, false);
    const sheaf_cell_grid transpose = sheaf_projection_grid(projection, MARGIN, true);
    const int64_t lanes = lanes_of(projection);
    float *cells = projector->work, *packed = cells + sheaf_cell_line(grid, line) * lanes;
    for (int first = 0; first < slab.columns; first += RUN) {
        const int end = (int)sheaf_min(first + RUN, slab.columns);
        float gains[RUN];
        for (int column = first; column < end; column++)
            gains[column - first] = projection->forward ? 1 : sheaf_view_gain(&projector->views[line], column);
        for (int slice = 0; slice < slab.slices; slice++)
            for (int column = first; column < end; column++)
                packed[column * lanes + slice] =
                    gains[column - first] * input[sheaf_slab_line(slab, slice, line) + column];
        for (int column = first; projection->forward && column < end; column++)
            memcpy(cells + (sheaf_cell_count(grid) + sheaf_cell_line(transpose, column) + line) * lanes,
                   packed + column * lanes, (size_t)lanes * sizeof *cells);
    }
}

static sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    const bool forward = projector->projection.forward;
    const int lanes = lanes_of(&projector->projection);
    const sheaf_slab images = sheaf_projection_images(&projector->projection, slices);
    const sheaf_slab sinograms = sheaf_projection_sinograms(&projector->projection, slices);
    sheaf_slab from = forward ? images : sinograms, to = forward ? sinograms : images;
    for (int first = 0; first < slices; first += lanes) {
        from.slices = to.slices = (int)sheaf_min(lanes, slices - first);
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
    result->work_bytes = sheaf_projection_cells(projection, MARGIN) * lanes_of(projection) * (int64_t)sizeof(float);
    return SHEAF_OK;
}

const sheaf_projector_kernel sheaf_cpu_projector = {"CPU vectors", plan, apply};

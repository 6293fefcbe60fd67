/* What a projection kernel gives to projector.c, and gets from it. */
#pragma once

#include "kernels/tomo/projector.h"
#include "kernels/tomo/slab.h"
#include "kernels/tomo/spot.h"

/* A kernel's plan, made on the host before anything is allocated. */
typedef struct {
    bool fits;
    void *table; /* from malloc; `table_bytes` of it go to the device */
    int64_t table_bytes;
    int64_t work_bytes; /* device memory for the repacked input: zero at first, and kept between calls */
    int variant, blocks, window, stages;
    float gain;
} sheaf_projector_plan;

typedef struct {
    const char *name;
    /* `views` is host memory, one per view. */
    sheaf_status (*plan)(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                         sheaf_projector_plan *plan);
    sheaf_status (*apply)(const sheaf_projector *projector, const float *input, float *output, int slices);
    int least_batch;
} sheaf_projector_kernel;

struct sheaf_projector {
    sheaf_device *device;
    sheaf_projection projection; /* without its angles */
    const sheaf_projector_kernel *kernel;
    sheaf_projector_plan plan;
    sheaf_view *views; /* these three are on the device */
    void *table, *work;
};

/* Up to the first many slices in a job, a card takes them one at a time. From the second on, tensor cores are faster.
 */
enum { SHEAF_LONE_SLICES = 2, SHEAF_TENSOR_BATCH = 17 };

extern const sheaf_projector_kernel sheaf_cpu_projector, sheaf_slice_back_projector, sheaf_gather_projector;
/* Those for Ampere run on later cards too, and fit more geometries than those for Hopper. */
extern const sheaf_projector_kernel sheaf_ampere_forward_projector, sheaf_ampere_back_projector;
extern const sheaf_projector_kernel sheaf_hopper_forward_projector, sheaf_hopper_back_projector;

static inline sheaf_spot_kind sheaf_projection_spot(const sheaf_projection *projection)
{
    return sheaf_spot_kind_of(&projection->geometry, projection->footprint);
}

static inline sheaf_slab sheaf_projection_images(const sheaf_projection *projection, int slices)
{
    return sheaf_image_slab(slices, projection->geometry.rows, projection->geometry.columns);
}

static inline sheaf_slab sheaf_projection_sinograms(const sheaf_projection *projection, int slices)
{
    return sheaf_sinogram_slab(slices, projection->geometry.views, projection->geometry.bins);
}

/* Kernels repack their input so that a cell holds one voxel or bin of many slices, and each weight is made once for
 * them all. Lines of cells lie between margins of zeros, so that reads need no test of bounds. */
typedef struct {
    int lines, length, margin;
} sheaf_cell_grid;

SHEAF_SHARED int64_t sheaf_cell_count(sheaf_cell_grid grid)
{
    return grid.margin + (int64_t)grid.lines * (grid.length + grid.margin);
}

SHEAF_SHARED int64_t sheaf_cell_line(sheaf_cell_grid grid, int line)
{
    return grid.margin + (int64_t)line * (grid.length + grid.margin);
}

/* Where to read up to `margin` cells from `first` on: any run that misses the line is moved into a margin. */
SHEAF_SHARED int sheaf_cell_clamp(sheaf_cell_grid grid, int first)
{
    const int raised = first < -grid.margin ? -grid.margin : first;
    return raised > grid.length ? grid.length : raised;
}

/* The grid of a projection's input or, going forward, of its transpose. */
static inline sheaf_cell_grid sheaf_projection_grid(const sheaf_projection *projection, int margin, bool transposed)
{
    const sheaf_slab input =
        projection->forward ? sheaf_projection_images(projection, 1) : sheaf_projection_sinograms(projection, 1);
    const sheaf_cell_grid grid = {transposed ? input.columns : input.lines, transposed ? input.lines : input.columns,
                                  margin};
    return grid;
}

/* The cells of both grids together. The transpose follows the other. */
static inline int64_t sheaf_projection_cells(const sheaf_projection *projection, int margin)
{
    return sheaf_cell_count(sheaf_projection_grid(projection, margin, false)) +
           (projection->forward ? sheaf_cell_count(sheaf_projection_grid(projection, margin, true)) : 0);
}

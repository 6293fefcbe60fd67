/* The input of Ampere's tensor-core kernels: cells of 64 slices in float16, high parts and then any low parts. */
#pragma once

#include "kernels/tomo/peaks.cuh"

extern "C" {
#include "kernels/tomo/projector_kernel.h"
}

constexpr int PART_BYTES = 2 * SHEAF_TENSOR_LANES;

/* The spare 16 bytes spread eight neighbouring cells over all the banks of shared memory. */
__host__ __device__ constexpr int cell_bytes(sheaf_precision precision)
{
    return (precision == SHEAF_HALF ? 1 : 2) * PART_BYTES + 16;
}

struct tensor_cells {
    slice_peaks peaks;
    char *cells;
    int64_t slab_cells;       /* from one 64 slices to the next */
    sheaf_cell_grid grids[2]; /* as given, and transposed */

    __device__ sheaf_cell_grid grid(bool transposed) const
    {
        return transposed ? grids[1] : grids[0];
    }

    /* The index of a line's first cell, in this block's 64 slices. */
    __device__ int64_t line(bool transposed, int index) const
    {
        return blockIdx.z * slab_cells + (transposed ? sheaf_cell_count(grids[0]) : 0) +
               sheaf_cell_line(grid(transposed), index);
    }
};

/* The work memory that tensor_cells_pack needs. */
int64_t tensor_cells_bytes(const sheaf_projection *projection);

/* Repacks `input` into the projector's work memory. */
sheaf_status tensor_cells_pack(const sheaf_projector *projector, const float *input, int slices, tensor_cells *packed);

/* Turns slices into cells of 64 slices in float16. The work memory holds their peaks, and then the cells in whatever
 * layout a kernel wants. */
#pragma once

#include "kernels/tomo/tensor_cells.cuh"
#include "kernels/tomo/tensor_sums.cuh"

constexpr int PIECES = PART_BYTES / 16; /* of a part: a thread writes one, of 8 slices */

inline int64_t peak_bytes(const sheaf_projection *projection)
{
    return sheaf_round_up(projection->capacity, SHEAF_TENSOR_LANES) * static_cast<int64_t>(sizeof(unsigned));
}

/* The work memory, if the cells of 64 slices take `slab_bytes`. */
inline int64_t packed_bytes(const sheaf_projection *projection, int64_t slab_bytes)
{
    return peak_bytes(projection) + sheaf_ceil_div(projection->capacity, SHEAF_TENSOR_LANES) * slab_bytes;
}

inline slice_peaks packed_peaks(const sheaf_projector *projector)
{
    return {static_cast<unsigned *>(projector->work)};
}

inline char *packed_cells(const sheaf_projector *projector)
{
    return static_cast<char *>(projector->work) + peak_bytes(&projector->projection);
}

/* A block turns 32 columns of one line. `views` is given going back. */
template <typename Writer>
__global__ void pack_kernel(const float *input, sheaf_slab slab, const sheaf_view *views, float plan_gain,
                            slice_peaks peaks, Writer write)
{
    constexpr int WARPS = SHEAF_BLOCK / SHEAF_WARP;
    __shared__ float tile[SHEAF_TENSOR_LANES][SHEAF_WARP + 1];
    const int tiles = sheaf_ceil_div(slab.columns, SHEAF_WARP);
    const int line = blockIdx.x / tiles, first_column = blockIdx.x % tiles * SHEAF_WARP;
    const float gain = views ? sheaf_view_gain(views + line, first_column + sheaf_lane()) / plan_gain : 1;
#pragma unroll
    for (int round = 0; round < SHEAF_TENSOR_LANES / WARPS; round++) {
        const int index = round * WARPS + sheaf_warp();
        const int slice = blockIdx.z * SHEAF_TENSOR_LANES + index, column = first_column + sheaf_lane();
        const bool inside = slice < slab.slices && column < slab.columns;
        const float value = inside ? input[sheaf_slab_line(slab, slice, line) + column] : 0;
        tile[index][sheaf_lane()] = value * peaks.scale(slice) * gain;
    }
    __syncthreads();

    const int piece = threadIdx.x % PIECES, across = threadIdx.x / PIECES, column = first_column + across;
    if (column >= slab.columns)
        return;
    half_pair pairs[4];
#pragma unroll
    for (int index = 0; index < 4; index++)
        pairs[index] = split_pair(tile[8 * piece + 2 * index][across], tile[8 * piece + 2 * index + 1][across]);
    write(line, column, piece, make_uint4(pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high),
          make_uint4(pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low));
}

/* Has the card call write(line, column, piece, high, low) for all of `input`, with blockIdx.z counting 64 slices. Going
 * back, each ray is multiplied by its gain over the plan's, so that both directions round the very same weights. */
template <typename Writer>
sheaf_status pack_slices(const sheaf_projector *projector, const float *input, int slices, Writer write)
{
    const sheaf_projection *projection = &projector->projection;
    const sheaf_slab slab = projection->forward ? sheaf_projection_images(projection, slices)
                                                : sheaf_projection_sinograms(projection, slices);
    const slice_peaks peaks = packed_peaks(projector);
    SHEAF_CHECK(peaks.measure(projector->device, input, slab, sheaf_round_up(slices, SHEAF_TENSOR_LANES)));
    const dim3 blocks(sheaf_blocks(slab.columns, SHEAF_WARP) * slab.lines, 1, sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    pack_kernel<<<blocks, SHEAF_BLOCK, 0, sheaf_stream(projector->device)>>>(
        input, slab, projection->forward ? nullptr : projector->views, projector->plan.gain, peaks, write);
    return sheaf_launched("repack slices");
}

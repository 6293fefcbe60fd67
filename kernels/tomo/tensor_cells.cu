#include "kernels/tomo/tensor_cells.cuh"
#include "kernels/tomo/tensor_tile.cuh"

namespace
{
constexpr int WARPS = SHEAF_BLOCK / SHEAF_WARP;

constexpr int PIECES = PART_BYTES / 16; /* of a part: a thread writes one, of 8 slices */

/* A block turns 32 columns of one line. `views` is given going back. */
__global__ void pack_kernel(const float *input, sheaf_slab slab, const sheaf_view *views, float plan_gain,
                            sheaf_precision precision, tensor_cells packed)
{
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
        tile[index][sheaf_lane()] = value * packed.peaks.scale(slice) * gain;
    }
    __syncthreads();

    const int piece = threadIdx.x % PIECES, across = threadIdx.x / PIECES, column = first_column + across;
    if (column >= slab.columns)
        return;
    half_pair pairs[4];
#pragma unroll
    for (int index = 0; index < 4; index++)
        pairs[index] = split_pair(tile[8 * piece + 2 * index][across], tile[8 * piece + 2 * index + 1][across]);
    const auto write = [&](int64_t index) {
        auto *cell = reinterpret_cast<uint4 *>(packed.cells + index * cell_bytes(precision));
        cell[piece] = make_uint4(pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high);
        if (precision != SHEAF_HALF)
            cell[PIECES + piece] = make_uint4(pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low);
        if (piece == 0) /* a sector written in part would first be read */
            cell[cell_bytes(precision) / 16 - 1] = make_uint4(0, 0, 0, 0);
    };
    write(packed.line(false, line) + column);
    if (!views)
        write(packed.line(true, column) + line);
}

/* Going forward, the cells of a product. Going back, the widest window of narrow_shadows. */
int margin_of(const sheaf_projection *projection)
{
    return projection->forward ? 16 : 72;
}

int64_t peak_bytes(int slices)
{
    return sheaf_round_up(slices, SHEAF_TENSOR_LANES) * static_cast<int64_t>(sizeof(unsigned));
}
} // namespace

int64_t tensor_cells_bytes(const sheaf_projection *projection)
{
    return peak_bytes(projection->capacity) + sheaf_ceil_div(projection->capacity, SHEAF_TENSOR_LANES) *
                                                  sheaf_projection_cells(projection, margin_of(projection)) *
                                                  cell_bytes(projection->precision);
}

sheaf_status tensor_cells_pack(const sheaf_projector *projector, const float *input, int slices, tensor_cells *packed)
{
    const sheaf_projection *projection = &projector->projection;
    const cudaStream_t stream = sheaf_stream(projector->device);

    const sheaf_slab slab = projection->forward ? sheaf_projection_images(projection, slices)
                                                : sheaf_projection_sinograms(projection, slices);
    *packed = {{static_cast<unsigned *>(projector->work)},
               static_cast<char *>(projector->work) + peak_bytes(projection->capacity),
               sheaf_projection_cells(projection, margin_of(projection)),
               {sheaf_projection_grid(projection, margin_of(projection), false),
                sheaf_projection_grid(projection, margin_of(projection), true)}};

    SHEAF_CHECK(packed->peaks.measure(projector->device, input, slab, sheaf_round_up(slices, SHEAF_TENSOR_LANES)));
    const dim3 blocks(sheaf_blocks(slab.columns, SHEAF_WARP) * slab.lines, 1, sheaf_blocks(slices, SHEAF_TENSOR_LANES));
    pack_kernel<<<blocks, SHEAF_BLOCK, 0, stream>>>(input, slab, projection->forward ? nullptr : projector->views,
                                                    projector->plan.gain, projection->precision, *packed);
    return sheaf_launched("repack slices");
}

#include "kernels/tomo/tensor_pack.cuh"

namespace
{
struct cell_writer {
    tensor_cells packed;
    sheaf_precision precision;
    bool forward;

    __device__ void operator()(int line, int column, int piece, uint4 high, uint4 low) const
    {
        const auto write = [&](int64_t index) {
            auto *cell = reinterpret_cast<uint4 *>(packed.cells + index * cell_bytes(precision));
            cell[piece] = high;
            if (precision != SHEAF_HALF)
                cell[PIECES + piece] = low;
            if (piece == 0) /* a sector written in part would first be read */
                cell[cell_bytes(precision) / 16 - 1] = make_uint4(0, 0, 0, 0);
        };
        write(packed.line(false, line) + column);
        if (forward)
            write(packed.line(true, column) + line);
    }
};

/* Going forward, the cells of a product. Going back, the widest window of narrow_shadows. */
int margin_of(const sheaf_projection *projection)
{
    return projection->forward ? 16 : 72;
}
} // namespace

int64_t tensor_cells_bytes(const sheaf_projection *projection)
{
    return packed_bytes(projection,
                        sheaf_projection_cells(projection, margin_of(projection)) * cell_bytes(projection->precision));
}

sheaf_status tensor_cells_pack(const sheaf_projector *projector, const float *input, int slices, tensor_cells *packed)
{
    const sheaf_projection *projection = &projector->projection;
    *packed = {packed_peaks(projector),
               packed_cells(projector),
               sheaf_projection_cells(projection, margin_of(projection)),
               {sheaf_projection_grid(projection, margin_of(projection), false),
                sheaf_projection_grid(projection, margin_of(projection), true)}};
    return pack_slices(projector, input, slices, cell_writer{*packed, projection->precision, projection->forward});
}

#include "kernels/tomo/cone_cells.cuh"

namespace
{
__global__ void steep_kernel(const __grid_constant__ sheaf_cone_task task, bool forward, int64_t count)
{
    if (sheaf_thread_index() < count)
        sheaf_steep_add(&task, forward, sheaf_thread_index());
}

sheaf_status add_steep(sheaf_device *device, const sheaf_cone_task *task, bool forward)
{
    const int64_t count = sheaf_box_elements(forward ? task->part.projections : task->part.volume);
    steep_kernel<<<sheaf_blocks(count), SHEAF_BLOCK, 0, sheaf_stream(device)>>>(*task, forward, count);
    return sheaf_launched("project steep rays");
}

template <typename Cell>
int64_t work_bytes(const sheaf_cone_projection *projection)
{
    const sheaf_shape input = projection->largest_input;
    return PEAK_BYTES + (projection->flat.forward ? cone_forward_bytes<Cell>(input)
                                                  : cone_back_bytes<Cell>(projection->flat.footprint, input));
}

template <typename Cell>
constexpr sheaf_cone_kernel kernel_of(const char *name)
{
    return {name, Cell::MEMBERS, work_bytes<Cell>, cone_forward<Cell>, cone_back<Cell>, add_steep};
}
} // namespace

const sheaf_cone_kernel sheaf_cuda_cone = kernel_of<single_cell>("CUDA cores");
const sheaf_cone_kernel sheaf_cuda_half_cone = kernel_of<quad_cell>("CUDA cores, in float16");

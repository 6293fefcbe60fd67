/* Picks the tensor-core kernel for a card and a geometry. */
#include "kernels/device/cuda.cuh"

extern "C" {
#include "kernels/tomo/tensor_kernels.h"
}

#include <cstdlib>

namespace
{
/* For fewer slices the float32 kernel is faster. */
constexpr int LEAST_BATCH = 17;

/* The variant of a plan for Hopper. Ampere's kernels count theirs from 0. */
constexpr int HOPPER = -1;

const sheaf_projector_kernel &kernel_for(const sheaf_projection *projection, bool hopper)
{
    if (projection->forward)
        return hopper ? sheaf_hopper_forward_projector : sheaf_ampere_forward_projector;
    return hopper ? sheaf_hopper_back_projector : sheaf_ampere_back_projector;
}

sheaf_status plan(sheaf_device *device, const sheaf_projection *projection, const sheaf_view *views,
                  sheaf_projector_plan *result)
{
    if (projection->batch < LEAST_BATCH)
        return SHEAF_OK;
    result->variant = HOPPER;
    SHEAF_CHECK(kernel_for(projection, true).plan(device, projection, views, result));
    if (result->fits)
        return SHEAF_OK;
    free(result->table);
    *result = {};
    return kernel_for(projection, false).plan(device, projection, views, result);
}

sheaf_status apply(const sheaf_projector *projector, const float *input, float *output, int slices)
{
    return kernel_for(&projector->projection, projector->plan.variant == HOPPER)
        .apply(projector, input, output, slices);
}
} // namespace

const sheaf_projector_kernel sheaf_tensor_forward_projector = {"tensor cores", plan, apply};
const sheaf_projector_kernel sheaf_tensor_back_projector = sheaf_tensor_forward_projector;

/* Picks the fastest kernel that fits a projection, and holds its memory. */
#include "kernels/device/backends.h"
#include "kernels/tomo/projector_kernel.h"

#include <stdlib.h>

/* Fills in the kernel and the plan. The caller frees the plan's table and `*views`. */
static sheaf_status choose_kernel(sheaf_projector *projector, sheaf_view **views)
{
    const sheaf_projection *projection = &projector->projection;
    /* Fastest first; the last of each list fits everything. */
    const sheaf_projector_kernel *const kernels[][4] = {
        [SHEAF_CPU] = {&sheaf_cpu_projector},
        [SHEAF_CUDA] = {SHEAF_IF_CUDA(projection->forward ? &sheaf_hopper_forward_projector
                                                          : &sheaf_hopper_back_projector),
                        SHEAF_IF_CUDA(projection->forward ? &sheaf_ampere_forward_projector
                                                          : &sheaf_ampere_back_projector),
                        SHEAF_IF_CUDA(&sheaf_slice_back_projector), SHEAF_IF_CUDA(&sheaf_gather_projector)},
    };
    SHEAF_CHECK(SHEAF_NEW(views, projection->geometry.views));
    for (int view = 0; view < projection->geometry.views; view++)
        (*views)[view] = sheaf_geometry_view(&projection->geometry, projection->footprint, view);
    for (int choice = 0; !projector->plan.fits; choice++) {
        free(projector->plan.table);
        projector->plan = (sheaf_projector_plan){0};
        projector->kernel = kernels[projector->device->kind][choice];
        if (projection->batch >= projector->kernel->least_batch)
            SHEAF_CHECK(projector->kernel->plan(projector->device, projection, *views, &projector->plan));
    }
    return SHEAF_OK;
}

static int64_t view_bytes(const sheaf_projection *projection)
{
    return projection->geometry.views * (int64_t)sizeof(sheaf_view);
}

sheaf_status sheaf_projector_estimate(sheaf_device *device, const sheaf_projection *projection, int64_t *bytes,
                                      const char **kernel)
{
    sheaf_projector projector = {.device = device, .projection = *projection};
    sheaf_view *views = NULL;
    const sheaf_status status = choose_kernel(&projector, &views);
    *bytes = view_bytes(projection) + projector.plan.table_bytes + projector.plan.work_bytes;
    *kernel = projector.kernel ? projector.kernel->name : NULL;
    free(projector.plan.table);
    free(views);
    return status;
}

sheaf_status sheaf_projector_create(sheaf_device *device, const sheaf_projection *projection, sheaf_projector **result)
{
    sheaf_status status = SHEAF_OK;
    sheaf_view *views = NULL;
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_projector *projector = *result;
    const sheaf_projector_plan *plan = &projector->plan;
    *projector = (sheaf_projector){.device = device, .projection = *projection};
    SHEAF_TRY(choose_kernel(projector, &views));
    projector->projection.geometry.angles = NULL;
    SHEAF_TRY(sheaf_device_clone(device, views, view_bytes(projection), (void **)&projector->views));
    if (plan->table)
        SHEAF_TRY(sheaf_device_clone(device, plan->table, plan->table_bytes, &projector->table));
    SHEAF_TRY(device->ops->allocate(plan->work_bytes, &projector->work));
    SHEAF_TRY(device->ops->clear(device, projector->work, plan->work_bytes));
done:
    free(views);
    return status;
}

void sheaf_projector_destroy(sheaf_projector *projector)
{
    if (!projector)
        return;
    projector->device->ops->release(projector->views);
    projector->device->ops->release(projector->table);
    projector->device->ops->release(projector->work);
    free(projector->plan.table);
    free(projector);
}

const char *sheaf_projector_name(const sheaf_projector *projector)
{
    return projector->kernel->name;
}

sheaf_status sheaf_projector_apply(sheaf_projector *projector, const float *input, float *output, int slices)
{
    const sheaf_projection *projection = &projector->projection;
    if (slices > projection->capacity)
        return sheaf_fail(SHEAF_FAILED, "a projector for %d slices was given %d", projection->capacity, slices);
    if (slices > 0 && projection->geometry.views > 0)
        return projector->kernel->apply(projector, input, output, slices);
    /* A rank's share of the views can be empty. */
    const int64_t count = projection->forward ? 0 : sheaf_slab_elements(sheaf_projection_images(projection, slices));
    return projector->device->ops->clear(projector->device, output, count * (int64_t)sizeof *output);
}

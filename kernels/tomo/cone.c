/* Picks a cone's kernel, holds its memory, and says which parts of a scan meet. */
#include "kernels/device/backends.h"
#include "kernels/tomo/cone_kernel.h"

#include <assert.h>
#include <stdlib.h>

struct sheaf_cone {
    sheaf_device *device;
    const sheaf_cone_kernel *kernel;
    bool forward, may_be_steep;
    sheaf_footprint footprint;
    sheaf_cone_view *views; /* these two are on the device */
    void *work;
};

static sheaf_cone_view view_of(const sheaf_cone_projection *projection, int number)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const sheaf_heights *heights = &projection->heights;
    const double source = heights->source_height + heights->pitch * geometry->angles[number] / 360;
    const double row_spacing = heights->row_size * sheaf_geometry_spacing(geometry) / geometry->bin_size;
    sheaf_cone_view view = {.flat = sheaf_geometry_view(geometry, projection->flat.footprint, number),
                            .source_slice =
                                (source - heights->offset_z) / heights->voxel_z + (heights->slices - 1) / 2.0,
                            .center_row = heights->center_row,
                            .rise = row_spacing / heights->voxel_z,
                            .voxel_z = (float)heights->voxel_z};
    if (projection->flat.footprint == SHEAF_INTERPOLATING)
        view.flat.gain = (float)(view.flat.gain / view.rise);
    return view;
}

static bool may_be_steep(const sheaf_cone_projection *projection)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    if (geometry->views == 0) /* a rank's share can be empty */
        return false;
    const sheaf_cone_view view = view_of(projection, 0);
    const double climb = fmax(-sheaf_row_climb(&view, 0), sheaf_row_climb(&view, projection->heights.rows - 1));
    return projection->flat.footprint == SHEAF_JOSEPH &&
           climb * hypot(geometry->voxel_y, geometry->voxel_x) > geometry->source_distance;
}

static bool suits_float16(const sheaf_projection *flat)
{
    /* The adjoint's many small terms would lose too much. */
    if (flat->precision != SHEAF_HALF || flat->batch == 1 || (!flat->forward && flat->footprint == SHEAF_JOSEPH))
        return false;
    for (int number = 0; !flat->forward && number < flat->geometry.views; number++) {
        const sheaf_view view = sheaf_geometry_view(&flat->geometry, flat->footprint, number);
        if (pow(sheaf_view_nearest(&flat->geometry, &view, 0), -2) > SHEAF_CONE_HEADROOM)
            return false;
    }
    return true;
}

static const sheaf_cone_kernel *choose_kernel(const sheaf_device *device, const sheaf_projection *flat)
{
    const bool half = suits_float16(flat);
    const sheaf_cone_kernel *const kernels[][2] = {
        [SHEAF_CPU] = {&sheaf_cpu_cone, &sheaf_cpu_cone},
        [SHEAF_CUDA] = {SHEAF_IF_CUDA(&sheaf_cuda_cone), SHEAF_IF_CUDA(&sheaf_cuda_half_cone)},
    };
    assert(kernels[device->kind][half]);
    return kernels[device->kind][half];
}

static int64_t view_bytes(const sheaf_cone_projection *projection)
{
    return projection->flat.geometry.views * (int64_t)sizeof(sheaf_cone_view);
}

int64_t sheaf_cone_estimate(const sheaf_device *device, const sheaf_cone_projection *projection, const char **name)
{
    const sheaf_cone_kernel *kernel = choose_kernel(device, &projection->flat);
    *name = kernel->name;
    return view_bytes(projection) + kernel->work_bytes(projection);
}

sheaf_status sheaf_cone_create(sheaf_device *device, const sheaf_cone_projection *projection, sheaf_cone **result)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_projection *flat = &projection->flat;
    sheaf_cone_view *views = NULL;
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_cone *cone = *result;
    *cone = (sheaf_cone){device, choose_kernel(device, flat), flat->forward, may_be_steep(projection), flat->footprint};
    SHEAF_TRY(SHEAF_NEW(&views, flat->geometry.views));
    for (int view = 0; view < flat->geometry.views; view++)
        views[view] = view_of(projection, view);
    SHEAF_TRY(sheaf_device_clone(device, views, view_bytes(projection), (void **)&cone->views));
    SHEAF_TRY(device->ops->allocate(cone->kernel->work_bytes(projection), &cone->work));
done:
    free(views);
    return status;
}

void sheaf_cone_destroy(sheaf_cone *cone)
{
    if (!cone)
        return;
    cone->device->ops->release(cone->views);
    cone->device->ops->release(cone->work);
    free(cone);
}

sheaf_status sheaf_cone_apply(sheaf_cone *cone, const sheaf_cone_part *part, const float *input, float *output)
{
    const sheaf_cone_kernel *kernel = cone->kernel;
    const int64_t inputs = sheaf_box_elements(cone->forward ? part->volume : part->projections);
    const int64_t outputs = sheaf_box_elements(cone->forward ? part->projections : part->volume);
    for (int member = 0; member < part->members && outputs > 0; member++) {
        sheaf_cone_task task = {
            *part,     cone->footprint, cone->views, input + member * inputs, output + member * part->output_stride,
            cone->work};
        task.part.members = (int)sheaf_min(kernel->together, part->members - member);
        if (inputs == 0 && !part->adding)
            SHEAF_CHECK(cone->device->ops->clear(cone->device, task.output, outputs * (int64_t)sizeof *output));
        if (inputs > 0 && member % kernel->together == 0)
            SHEAF_CHECK((cone->forward ? kernel->forward : kernel->back)(cone->device, &task));
        if (inputs > 0 && cone->may_be_steep)
            SHEAF_CHECK(kernel->add_steep(cone->device, &task, cone->forward));
    }
    return SHEAF_OK;
}

sheaf_range sheaf_cone_rows_met(const sheaf_cone_projection *projection, int number, sheaf_range slices)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const sheaf_cone_view view = view_of(projection, number);
    const sheaf_shadow shadow =
        sheaf_cone_shadow(&view, projection->flat.footprint, slices, (sheaf_range){0, geometry->rows},
                          (sheaf_range){0, geometry->columns});
    return sheaf_range_overlap((sheaf_range){shadow.first_row, shadow.rows},
                               (sheaf_range){0, projection->heights.rows});
}

sheaf_range sheaf_cone_slices_met(const sheaf_cone_projection *projection, int number)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    const sheaf_cone_view view = view_of(projection, number);
    const double near = sheaf_view_nearest(geometry, &view.flat, 1);
    const double far =
        2 * sheaf_linear_at(view.flat.depth, (geometry->rows - 1) / 2.0, (geometry->columns - 1) / 2.0) - near;
    const double down = sheaf_row_climb(&view, 0), up = sheaf_row_climb(&view, projection->heights.rows - 1);
    return sheaf_indices_within((sheaf_range){0, projection->heights.slices}, -view.source_slice, 1,
                                fmin(down * near, down * far) - 1, fmax(up * near, up * far) + 1);
}

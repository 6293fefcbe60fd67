#include "tests/projection_trial.h"

#include <stdlib.h>

/* The input repeats after a prime number of values, so that the device can make the rest. */
enum { PERIOD = 1000003 };

static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

float projection_noise(int64_t index)
{
    return (float)(scramble((uint64_t)(index % PERIOD)) >> 40) * 0x1p-23f - 1;
}

static float missing(int64_t index)
{
    (void)index;
    return NAN;
}

static sheaf_status fill(sheaf_device *device, float (*value)(int64_t), float **values, int64_t count)
{
    sheaf_status status = SHEAF_OK;
    const int64_t first = sheaf_min(count, PERIOD);
    float *period = NULL;
    SHEAF_TRY(SHEAF_NEW(&period, first));
    for (int64_t index = 0; index < first; index++)
        period[index] = value(index);
    SHEAF_TRY(SHEAF_DEVICE_NEW(device, values, count));
    SHEAF_TRY(device->ops->copy(device, *values, period, 4 * first));
    for (int64_t filled = first; filled < count; filled *= 2)
        SHEAF_TRY(device->ops->copy(device, *values + filled, *values, 4 * sheaf_min(filled, count - filled)));
    status = device->ops->wait(device);
done:
    free(period);
    return status;
}

static sheaf_cone_part whole_part(const sheaf_cone_projection *projection)
{
    const sheaf_geometry *geometry = &projection->flat.geometry;
    sheaf_cone_part part = {{3, {0}, {sheaf_max(projection->heights.slices, 1), geometry->rows, geometry->columns}},
                            {3, {0}, {geometry->views, sheaf_max(projection->heights.rows, 1), geometry->bins}},
                            projection->flat.capacity};
    part.output_stride = sheaf_box_elements(projection->flat.forward ? part.projections : part.volume);
    return part;
}

static sheaf_status create_projector(projection_trial *trial)
{
    sheaf_cone_projection *projection = &trial->projection;
    const sheaf_cone_part part = whole_part(projection);
    const int64_t *input = projection->flat.forward ? part.volume.count : part.projections.count;
    if (projection->heights.slices == 0) {
        SHEAF_CHECK(sheaf_projector_create(trial->device, &projection->flat, &trial->projector));
        trial->kernel = sheaf_projector_name(trial->projector);
        return SHEAF_OK;
    }
    projection->largest_input = (sheaf_shape){3, {input[0], input[1], input[2]}};
    sheaf_cone_estimate(trial->device, projection, &trial->kernel);
    return sheaf_cone_create(trial->device, projection, &trial->cone);
}

sheaf_status projection_trial_begin(projection_trial *trial, sheaf_device *device,
                                    const sheaf_cone_projection *projection)
{
    const sheaf_cone_part part = whole_part(projection);
    const int64_t voxels = part.members * sheaf_box_elements(part.volume),
                  rays = part.members * sheaf_box_elements(part.projections);
    *trial = (projection_trial){.device = device,
                                .projection = *projection,
                                .input_count = projection->flat.forward ? voxels : rays,
                                .output_count = projection->flat.forward ? rays : voxels};
    SHEAF_CHECK(fill(device, missing, &trial->output, trial->output_count));
    SHEAF_CHECK(fill(device, projection_noise, &trial->input, trial->input_count));
    return create_projector(trial);
}

sheaf_status projection_trial_run(projection_trial *trial)
{
    const sheaf_cone_part part = whole_part(&trial->projection);
    return trial->cone ? sheaf_cone_apply(trial->cone, &part, trial->input, trial->output)
                       : sheaf_projector_apply(trial->projector, trial->input, trial->output, part.members);
}

sheaf_status projection_trial_error(projection_trial *trial, int64_t samples, double *error)
{
    enum { STRETCH = 4096 };
    const int64_t count = trial->output_count, taken = sheaf_min(samples, count);
    double missed = 0, total = 0;
    for (int64_t sample = 0; sample < taken; sample++) {
        const sheaf_range share = sheaf_share(count, 1, (int)sample, (int)taken);
        const int64_t place = (int64_t)(scramble(~(uint64_t)sample) % (uint64_t)share.count),
                      start = place / STRETCH * STRETCH;
        const int64_t length = sheaf_min(STRETCH, share.count - start);
        float values[STRETCH];
        SHEAF_CHECK(trial->device->ops->copy(trial->device, values, trial->output + share.first + start, 4 * length));
        const double exact = projection_definition(&trial->projection, share.first + place);
        SHEAF_CHECK(trial->device->ops->wait(trial->device));
        for (int64_t index = 0; index < length; index++)
            missed += isfinite(values[index]) ? 0 : NAN;
        missed += pow(values[place - start] - exact, 2);
        total += exact * exact;
    }
    *error = missed == 0 ? 0 : sqrt(missed / total);
    return SHEAF_OK;
}

void projection_trial_end(projection_trial *trial)
{
    sheaf_projector_destroy(trial->projector);
    sheaf_cone_destroy(trial->cone);
    trial->device->ops->release(trial->input);
    trial->device->ops->release(trial->output);
}

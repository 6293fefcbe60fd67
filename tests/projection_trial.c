#include "tests/projection_trial.h"

#include "src/element.h"

#include <stdlib.h>

static uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15u;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9u;
    value = (value ^ value >> 27) * 0x94d049bb133111ebu;
    return value ^ value >> 31;
}

sheaf_status projection_trial_begin(projection_trial *trial, sheaf_device *device, const sheaf_projection *projection)
{
    const sheaf_geometry *geometry = &projection->geometry;
    const int64_t voxels = (int64_t)projection->capacity * geometry->rows * geometry->columns;
    const int64_t rays = (int64_t)projection->capacity * geometry->views * geometry->bins;
    *trial = (projection_trial){.device = device,
                                .projection = *projection,
                                .input_count = projection->forward ? voxels : rays,
                                .output_count = projection->forward ? rays : voxels};
    SHEAF_CHECK(SHEAF_NEW(&trial->host_input, sheaf_max(voxels, rays)));
    sheaf_fill_missing(trial->host_input, SHEAF_FLOAT32, trial->output_count);
    SHEAF_CHECK(sheaf_device_clone(device, trial->host_input, 4 * trial->output_count, (void **)&trial->output));
#pragma omp parallel for
    for (int64_t index = 0; index < trial->input_count; index++)
        trial->host_input[index] = (float)(scramble((uint64_t)index) >> 40) * 0x1p-23f - 1;
    SHEAF_CHECK(sheaf_device_clone(device, trial->host_input, 4 * trial->input_count, (void **)&trial->input));
    return sheaf_projector_create(device, projection, &trial->projector);
}

sheaf_status projection_trial_run(projection_trial *trial)
{
    return sheaf_projector_apply(trial->projector, trial->input, trial->output, trial->projection.capacity);
}

typedef struct {
    double cosine, sine;
    double reach; /* how far from a voxel's centre, on the detector, its footprint ends */
} direction;

static direction direction_of(const sheaf_projection *projection, int64_t view)
{
    const sheaf_geometry *geometry = &projection->geometry;
    const double angle = geometry->angles[view] * SHEAF_RADIANS_PER_DEGREE, cosine = cos(angle), sine = sin(angle);
    const double shadow = fmax(geometry->voxel_x * fabs(cosine), geometry->voxel_y * fabs(sine));
    return (direction){cosine, sine, projection->footprint == SHEAF_JOSEPH ? shadow : geometry->bin_size};
}

static double landing(const sheaf_geometry *geometry, direction view, int64_t row, int64_t column)
{
    const double x = geometry->offset_x + ((double)column - (geometry->columns - 1) / 2.0) * geometry->voxel_x;
    const double y =
        geometry->offset_y + (geometry->y_up ? 1 : -1) * ((double)row - (geometry->rows - 1) / 2.0) * geometry->voxel_y;
    return x * view.cosine + y * view.sine;
}

static double entry(const sheaf_geometry *geometry, direction view, int64_t bin, double landed)
{
    const double distance = fabs(((double)bin - geometry->center) * geometry->bin_size - landed);
    return distance < view.reach ? geometry->voxel_x * geometry->voxel_y / view.reach * (1 - distance / view.reach) : 0;
}

static double exact_ray(const projection_trial *trial, int64_t index)
{
    const sheaf_geometry *geometry = &trial->projection.geometry;
    const int64_t bin = index % geometry->bins, slice = index / geometry->bins % trial->projection.capacity;
    const direction view = direction_of(&trial->projection, index / geometry->bins / trial->projection.capacity);
    const float *image = trial->host_input + slice * geometry->rows * geometry->columns;
    double sum = 0;
    for (int64_t row = 0; row < geometry->rows; row++)
        for (int64_t column = 0; column < geometry->columns; column++)
            sum += entry(geometry, view, bin, landing(geometry, view, row, column)) *
                   image[row * geometry->columns + column];
    return sum;
}

static double exact_voxel(const projection_trial *trial, int64_t index)
{
    const sheaf_geometry *geometry = &trial->projection.geometry;
    const int64_t column = index % geometry->columns, row = index / geometry->columns % geometry->rows;
    const int64_t slice = index / geometry->columns / geometry->rows;
    double sum = 0;
    for (int64_t number = 0; number < geometry->views; number++) {
        const direction view = direction_of(&trial->projection, number);
        const double landed = landing(geometry, view, row, column);
        const float *line = trial->host_input + (number * trial->projection.capacity + slice) * geometry->bins;
        for (int64_t bin = 0; bin < geometry->bins; bin++)
            sum += entry(geometry, view, bin, landed) * line[bin];
    }
    return sum;
}

sheaf_status projection_trial_error(projection_trial *trial, int64_t samples, double *error)
{
    sheaf_status status = SHEAF_OK;
    const int64_t count = trial->output_count;
    float *output = NULL;
    SHEAF_TRY(SHEAF_NEW(&output, count));
    SHEAF_TRY(trial->device->ops->copy(trial->device, output, trial->output, 4 * count));
    SHEAF_TRY(trial->device->ops->wait(trial->device));
    double missed = 0, total = 0;
#pragma omp parallel for reduction(+ : missed)
    for (int64_t index = 0; index < count; index++)
        missed += isfinite(output[index]) ? 0 : NAN;
#pragma omp parallel for reduction(+ : missed, total)
    for (int64_t sample = 0; sample < sheaf_min(samples, count); sample++) {
        const int64_t index = samples < count ? (int64_t)(scramble(~(uint64_t)sample) % (uint64_t)count) : sample;
        const double exact = trial->projection.forward ? exact_ray(trial, index) : exact_voxel(trial, index);
        missed += (output[index] - exact) * (output[index] - exact);
        total += exact * exact;
    }
    *error = missed == 0 ? 0 : sqrt(missed / total);
done:
    free(output);
    return status;
}

void projection_trial_end(projection_trial *trial)
{
    sheaf_projector_destroy(trial->projector);
    trial->device->ops->release(trial->input);
    trial->device->ops->release(trial->output);
    free(trial->host_input);
}

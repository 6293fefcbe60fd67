#include "kernels/destripe/model.h"

#include "kernels/device/device.h"

#include <stdlib.h>
#include <string.h>

/* In sigmas: the margin that keeps a stripe's ends apart. One of fewer pixels is not worth a slower transform. */
static const double MARGIN = 3, LEAST_MARGIN = 4;

sheaf_filter sheaf_flat_gabor(double level, double sigma_x, double sigma_y, double angle)
{
    return (sheaf_filter){SHEAF_GABOR, level, {sigma_x, sigma_y, 0.1}, {0, 0, -angle}};
}

/* Rx Ry Rz: [the filter's x, y or z][the image's z, y or x]. */
typedef struct {
    double rows[3][3];
} rotation;

static rotation rotation_of(const sheaf_filter *filter)
{
    double c[3], s[3];
    for (int axis = 0; axis < 3; axis++)
        sincos(filter->angles[axis] * SHEAF_RADIANS_PER_DEGREE, &s[axis], &c[axis]);
    return (rotation){{{s[1], -s[2] * c[1], c[1] * c[2]},
                       {-s[0] * c[1], c[0] * c[2] - s[2] * s[1] * s[0], s[1] * s[0] * c[2] + s[2] * c[0]},
                       {c[1] * c[0], s[0] * c[2] + s[1] * s[2] * c[0], s[2] * s[0] - s[1] * c[0] * c[2]}}};
}

static void place_of(int64_t index, const int shape[3], int place[3])
{
    for (int axis = 2; axis >= 0; index /= shape[axis--])
        place[axis] = (int)(index % shape[axis]);
}

/* A kernel as long as the image may wrap round its edge, so its places count from its peak. */
static void kernel_offset(const sheaf_stripe_model *model, const sheaf_filter *filter, const int peak[3], int64_t index,
                          int offset[3])
{
    place_of(index, filter->kernel_shape, offset);
    for (int axis = 0; axis < 3; axis++) {
        const int length = filter->kernel_shape[axis];
        offset[axis] -= peak[axis];
        if (length == model->shape[axis])
            offset[axis] = (offset[axis] + length + length / 2) % length - length / 2;
    }
}

static void find_peak(const sheaf_filter *filter, int peak[3])
{
    int64_t best = 0;
    for (int64_t index = 0; index < sheaf_voxels(filter->kernel_shape); index++)
        best = fabsf(filter->kernel[index]) > fabsf(filter->kernel[best]) ? index : best;
    place_of(best, filter->kernel_shape, peak);
}

/* Its standard deviation along each axis of the image. */
static void find_reach(const sheaf_stripe_model *model, const sheaf_filter *filter, double reach[3])
{
    double variances[3] = {0}, total = 0;
    const rotation turn = rotation_of(filter);
    int peak[3] = {0}, offset[3];
    if (filter->kind == SHEAF_KERNEL)
        find_peak(filter, peak);
    for (int64_t index = 0; index < sheaf_voxels(filter->kernel_shape); index++) {
        const double weight = (double)filter->kernel[index] * filter->kernel[index];
        kernel_offset(model, filter, peak, index, offset);
        total += weight;
        for (int axis = 0; axis < 3; axis++)
            variances[axis] += 2 * weight * offset[axis] * offset[axis]; /* squaring halves a Gaussian's variance */
    }
    for (int axis = 0; axis < 3; axis++) {
        reach[axis] = total > 0 ? sqrt(variances[axis] / total) : 0;
        for (int own = 0; own < 3; own++)
            reach[axis] = hypot(reach[axis], turn.rows[own][axis] * filter->sigmas[own]);
    }
}

static int image_axis(const sheaf_stripe_grid *grid, int axis)
{
    return grid->turned && axis > 0 ? 3 - axis : axis;
}

sheaf_stripe_grid sheaf_stripe_grid_of(const sheaf_stripe_model *model)
{
    const bool flat = model->shape[0] == 1;
    double shortest[3] = {INFINITY, INFINITY, INFINITY}, margins[3] = {0}, reach[3];
    for (int index = 0; index < model->filter_count; index++) {
        find_reach(model, &model->filters[index], reach);
        for (int axis = 0; axis < 3; axis++) {
            shortest[axis] = fmin(shortest[axis], reach[axis]);
            if (reach[axis] <= model->shape[axis] && MARGIN * reach[axis] >= LEAST_MARGIN)
                margins[axis] = fmax(margins[axis], fmin(MARGIN * reach[axis], model->shape[axis]));
        }
    }
    sheaf_stripe_grid grid = {flat && shortest[2] > shortest[1], model->free_boundary};
    const double finest = fmin(model->spacing[0], fmin(model->spacing[1], model->spacing[2]));
    for (int axis = 0; axis < 3; axis++) {
        const int own = image_axis(&grid, axis), length = model->shape[own];
        grid.image[axis] = length;
        grid.size[axis] = model->free_boundary && length > 1 ? sheaf_fft_length(length + (int)margins[own]) : length;
        grid.weights[axis] = flat ? 1 : (float)(finest / model->spacing[own]);
    }
    return grid;
}

double sheaf_difference_response(const sheaf_stripe_grid *grid, int axis, int index)
{
    return pow(2 * grid->weights[axis] * sin(M_PI * index / grid->size[axis]), 2);
}

static int64_t half_of(const sheaf_stripe_grid *grid)
{
    return grid->size[2] / 2 + 1;
}

static double gabor_at(const sheaf_filter *filter, const rotation *turn, const double offset[3])
{
    double scaled[3], square = 0;
    for (int own = 0; own < 3; own++) {
        const double *row = turn->rows[own];
        scaled[own] = (row[0] * offset[0] + row[1] * offset[1] + row[2] * offset[2]) / filter->sigmas[own];
        square += scaled[own] * scaled[own];
    }
    return square > 600
               ? 0
               : exp(-square / 2) * cos(filter->frequency * scaled[0] + filter->phase * SHEAF_RADIANS_PER_DEGREE);
}

static void draw_gabor(const sheaf_stripe_model *model, const sheaf_stripe_grid *grid, const sheaf_filter *filter,
                       double *values, int threads)
{
    const rotation turn = rotation_of(filter);
    const int *size = grid->size;
    double centre[3];
    for (int axis = 0; axis < 3; axis++)
        centre[axis] = size[axis] == 1 ? 0 : 1 + (model->unfloored ? size[axis] / 2.0 : floor(size[axis] / 2.0));
#pragma omp parallel for collapse(2) num_threads(threads)
    for (int64_t z = 0; z < size[0]; z++)
        for (int y = 0; y < size[1]; y++)
            for (int x = 0; x < size[2]; x++) {
                double offset[3] = {centre[0] - (double)z};
                offset[image_axis(grid, 1)] = centre[1] - y;
                offset[image_axis(grid, 2)] = centre[2] - x;
                values[(z * size[1] + y) * 2 * half_of(grid) + x] = gabor_at(filter, &turn, offset);
            }
}

static void draw_kernel(const sheaf_stripe_model *model, const sheaf_stripe_grid *grid, const sheaf_filter *filter,
                        double *values)
{
    int peak[3], offset[3];
    memset(values, 0, (size_t)(2 * half_of(grid) * grid->size[0] * grid->size[1]) * sizeof *values);
    find_peak(filter, peak);
    for (int64_t index = 0; index < sheaf_voxels(filter->kernel_shape); index++) {
        int64_t at = 0;
        kernel_offset(model, filter, peak, index, offset);
        for (int axis = 0; axis < 3; axis++)
            at = at * (axis == 2 ? 2 * half_of(grid) : grid->size[axis]) +
                 (offset[image_axis(grid, axis)] + grid->size[axis]) % grid->size[axis];
        values[at] = filter->kernel[index];
    }
}

/* Leaves the filter's squared spectrum in the real parts of `values`. */
static sheaf_status square_spectrum(const sheaf_stripe_model *model, const sheaf_stripe_grid *grid,
                                    const sheaf_filter *filter, double *values, int threads)
{
    const int64_t count = (int64_t)grid->size[0] * grid->size[1] * half_of(grid);
    if (filter->kind == SHEAF_GABOR)
        draw_gabor(model, grid, filter, values, threads);
    if (filter->kind == SHEAF_KERNEL)
        draw_kernel(model, grid, filter, values);
    SHEAF_CHECK(filter->kind == SHEAF_DIRAC ? SHEAF_OK : sheaf_real_transform(grid->size, values));
#pragma omp parallel for num_threads(threads)
    for (int64_t at = 0; at < count; at++)
        values[2 * at] = filter->kind == SHEAF_DIRAC ? 1 : pow(values[2 * at], 2) + pow(values[2 * at + 1], 2);
    return SHEAF_OK;
}

/* The largest response of the filter and one difference together, which is the unit of its level. */
static sheaf_status find_unit(const sheaf_stripe_grid *grid, const double *squares, double *unit)
{
    double *along = NULL;
    SHEAF_CHECK(SHEAF_NEW(&along, half_of(grid)));
    for (int x = 0; x < half_of(grid); x++)
        along[x] = sqrt(sheaf_difference_response(grid, 2, x));
    for (int z = 0; z < grid->size[0]; z++)
        for (int y = 0; y < grid->size[1]; y++) {
            const double across =
                sqrt(fmax(sheaf_difference_response(grid, 0, z), sheaf_difference_response(grid, 1, y)));
            for (int x = 0; x < half_of(grid); x++, squares += 2) {
                const double response = *squares * (along[x] > across ? along[x] : across);
                *unit = response > *unit ? response : *unit;
            }
        }
    free(along);
    return SHEAF_OK;
}

sheaf_status sheaf_stripe_powers(const sheaf_stripe_model *model, const sheaf_stripe_grid *grid, int threads,
                                 float *powers[SHEAF_POWERS])
{
    sheaf_status status = SHEAF_OK;
    const int64_t count = (int64_t)grid->size[0] * grid->size[1] * half_of(grid);
    double *values = NULL;
    SHEAF_TRY(SHEAF_NEW(&values, 2 * count));
    SHEAF_TRY(SHEAF_NEW(&powers[SHEAF_RELATIVE_POWER], count));
    for (const sheaf_filter *filter = model->filters; filter < model->filters + model->filter_count; filter++) {
        const bool fixed = filter->kind == SHEAF_KERNEL;
        float **power = &powers[fixed ? SHEAF_FIXED_POWER : SHEAF_RELATIVE_POWER];
        double unit = fixed;
        SHEAF_TRY(*power ? SHEAF_OK : SHEAF_NEW(power, count));
        SHEAF_TRY(square_spectrum(model, grid, filter, values, threads));
        SHEAF_TRY(fixed ? SHEAF_OK : find_unit(grid, values, &unit));
#pragma omp parallel for num_threads(threads)
        for (int64_t at = 0; at < count; at++) {
            const double term = unit > 0 ? filter->level * values[2 * at] / unit : 0;
            (*power)[at] += term > 1e-25 ? (float)fmin(term, 1e25) : 0; /* subnormal numbers are slow */
        }
    }
done:
    free(values);
    return status;
}

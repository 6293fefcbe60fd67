#include "kernels/device/backends.h"
#include "kernels/tomo/noise.h"

static sheaf_status calibrate(sheaf_device *device, const sheaf_calibration *calibration, sheaf_response *responses)
{
#pragma omp parallel for num_threads(device->threads)
    for (int64_t pixel = 0; pixel < (int64_t)calibration->slices * calibration->columns; pixel++)
        responses[pixel] = sheaf_calibrate(calibration, pixel);
    return SHEAF_OK;
}

static void count(sheaf_tallies tallies, int slice, int tally)
{
    int64_t *counter = sheaf_tally_at(tallies, slice, tally);
    if (counter) {
#pragma omp atomic
        ++*counter;
    }
}

static sheaf_status correct(sheaf_device *device, const sheaf_frames *frames, float *corrected, sheaf_tallies tallies)
{
#pragma omp parallel for collapse(2) num_threads(device->threads)
    for (int line = 0; line < frames->slab.lines; line++)
        for (int slice = 0; slice < frames->slab.slices; slice++) {
            const sheaf_frames local = *frames; /* so that the compiler knows the stores leave it alone */
            float *target = corrected + sheaf_slab_line(local.slab, slice, line);
            for (int column = 0; column < local.slab.columns; column++) {
                int tally = SHEAF_UNTOUCHED;
                target[column] = sheaf_frames_correct(&local, slice, line, column, &tally);
                count(tallies, slice, tally);
            }
        }
    return SHEAF_OK;
}

static sheaf_status add_noise(sheaf_device *device, const sheaf_noise *noise, float *values, sheaf_slab slab,
                              sheaf_tallies tallies)
{
#pragma omp parallel for collapse(2) num_threads(device->threads)
    for (int line = 0; line < slab.lines; line++)
        for (int slice = 0; slice < slab.slices; slice++)
            for (int column = 0; column < slab.columns; column++) {
                float *value = values + sheaf_slab_line(slab, slice, line) + column;
                int tally = SHEAF_UNTOUCHED;
                *value = sheaf_noisy(noise, *value, slice, line, column, &tally);
                count(tallies, slice, tally);
            }
    return SHEAF_OK;
}

static sheaf_status narrow(sheaf_device *device, const float *values, sheaf_slab slab, uint16_t *halves,
                           sheaf_tallies tallies)
{
#pragma omp parallel for collapse(2) num_threads(device->threads)
    for (int line = 0; line < slab.lines; line++)
        for (int slice = 0; slice < slab.slices; slice++) {
            const int64_t first = sheaf_slab_line(slab, slice, line);
            for (int64_t index = first; index < first + slab.columns; index++) {
                int tally = SHEAF_UNTOUCHED;
                halves[index] = sheaf_saturate_float16(values[index], &tally);
                count(tallies, slice, tally);
            }
        }
    return SHEAF_OK;
}

static float *row_of(const sheaf_ramp_rows *rows, int row)
{
    return rows->rows + 2 * (int64_t)row * rows->length;
}

static sheaf_status pad_rows(sheaf_device *device, const sheaf_ramp_rows *rows)
{
#pragma omp parallel for num_threads(device->threads)
    for (int row = 0; row < rows->count; row++)
        for (int part = 0; part < 2; part++) {
            const sheaf_ramp_line line = sheaf_ramp_line_of(rows, row, part);
            float *values = row_of(rows, row);
            for (int index = 0; index < rows->length; index++)
                values[2 * index + part] = sheaf_ramp_padded(rows, &line, index);
        }
    return SHEAF_OK;
}

static sheaf_status shape_rows(sheaf_device *device, const sheaf_ramp_rows *rows)
{
#pragma omp parallel for num_threads(device->threads)
    for (int row = 0; row < rows->count; row++) {
        float *values = row_of(rows, row);
        for (int64_t index = 0; index < rows->length; index++) {
            values[2 * index] *= rows->response[index];
            values[2 * index + 1] *= rows->response[index];
        }
    }
    return SHEAF_OK;
}

static sheaf_status crop_rows(sheaf_device *device, const sheaf_ramp_rows *rows)
{
#pragma omp parallel for num_threads(device->threads)
    for (int row = 0; row < rows->count; row++)
        for (int part = 0; part < 2; part++) {
            const sheaf_ramp_line line = sheaf_ramp_line_of(rows, row, part);
            const float *values = row_of(rows, row);
            for (int index = 0; line.output && index < rows->wide_bins; index++)
                line.output[index] = line.weight * values[2 * index + part];
        }
    return SHEAF_OK;
}

const sheaf_tomo_ops sheaf_tomo_cpu = {calibrate, correct, add_noise, narrow, pad_rows, shape_rows, crop_rows};

const sheaf_tomo_ops *sheaf_tomo_ops_for(const sheaf_device *device)
{
    static const sheaf_tomo_ops *const tables[] = {&sheaf_tomo_cpu, SHEAF_IF_CUDA(&sheaf_tomo_cuda)};
    return tables[device->kind];
}

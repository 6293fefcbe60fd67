#include "kernels/register/blur.h"

#include "kernels/device/cpu.h"

#include <omp.h>

enum { MARGIN = SHEAF_WIDEST_BLUR };

void sheaf_blur_gaussian(sheaf_blur *blur, int axis, double sigma)
{
    const int radius = sigma > 0 ? (int)sheaf_clamp((int64_t)ceil(3 * sigma - 0.6), 1, SHEAF_WIDEST_BLUR) : 0;
    double weights[SHEAF_WIDEST_BLUR + 1] = {1}, total = 1;
    for (int distance = 1; distance <= radius; distance++)
        total += 2 * (weights[distance] = exp(-distance * distance / (2 * sigma * sigma)));
    for (int distance = 0; distance <= SHEAF_WIDEST_BLUR; distance++)
        blur->weights[axis][distance] = weights[distance] > 1e-9 ? (float)(weights[distance] / total) : 0;
    blur->radius = (int)sheaf_max(blur->radius, radius);
}

void sheaf_blur_box(sheaf_blur *blur, int axis, int radius)
{
    for (int distance = 0; distance <= SHEAF_WIDEST_BLUR; distance++)
        blur->weights[axis][distance] = distance <= radius ? 1 / (float)(2 * radius + 1) : 0;
    blur->radius = (int)sheaf_max(blur->radius, radius);
}

static int64_t own_floats(const int size[3])
{
    return SHEAF_MOST_CHANNELS * (size[0] + 2 * (int64_t)MARGIN) * (size[1] + 1);
}

int64_t sheaf_blur_floats(const sheaf_device *device, const int size[3])
{
    const int64_t volume = SHEAF_MOST_CHANNELS * (int64_t)size[0] * size[1] * size[2];
    return device->kind == SHEAF_CPU ? volume + device->threads * own_floats(size) : 0;
}

/* Across `length` lines that are `pitch` apart, of which it makes the one at `place`. */
SHEAF_VECTORISED static void filter(const sheaf_blur *blur, int axis, const float *restrict lines, int64_t pitch,
                                    int place, int length, int count, float *restrict result)
{
    const float *weights = blur->weights[axis];
    for (int x = 0; x < count; x++)
        result[x] = weights[0] * lines[place * pitch + x];
    for (int distance = 1; distance <= blur->radius && weights[distance] > 0; distance++) {
        const int before = place - distance, after = place + distance;
        const float *first = lines + sheaf_max(before, 0) * pitch,
                    *second = lines + sheaf_min(after, length - 1) * pitch;
        const float first_weight = before >= 0 || blur->repeats_border ? weights[distance] : 0,
                    second_weight = after < length || blur->repeats_border ? weights[distance] : 0;
        for (int x = 0; x < count; x++)
            result[x] += first_weight * first[x] + second_weight * second[x];
    }
}

/* `plane` and `own` become [y][channel][x]. */
static void filter_plane(const sheaf_blur *blur, const sheaf_blur_lines *lines, int z, float *own, float *plane)
{
    const int width = blur->size[0], height = blur->size[1], span = lines->channels * width;
    const int64_t pitch = width + 2 * MARGIN;
    float *drawn = own + (int64_t)height * span;
    for (int64_t y = 0; y < height; y++) {
        lines->source(lines->work, blur->size, sheaf_site_of(blur->size, 0, (int)y, z), drawn + MARGIN, pitch);
        for (int64_t channel = 0; channel < lines->channels; channel++) {
            float *line = drawn + channel * pitch;
            for (int x = 0; x < MARGIN; x++) {
                line[x] = blur->repeats_border ? line[MARGIN] : 0;
                line[MARGIN + width + x] = blur->repeats_border ? line[MARGIN + width - 1] : 0;
            }
            filter(blur, 0, line, 1, MARGIN, 2 * MARGIN + 1, width, own + y * span + channel * width);
        }
    }
    for (int64_t y = 0; y < height; y++)
        filter(blur, 1, own, span, (int)y, height, span, plane + y * span);
}

void sheaf_blur_cpu(const sheaf_device *device, const sheaf_blur *blur, const sheaf_blur_lines *lines)
{
    const int *size = blur->size, span = lines->channels * size[0];
    const int64_t plane = (int64_t)span * size[1];
#pragma omp parallel num_threads(sheaf_step_threads(device, sheaf_extent_of(size)))
    {
        float *own = blur->scratch + plane * size[2] + omp_get_thread_num() * own_floats(size);
        sheaf_score score = {0};
#pragma omp for
        for (int z = 0; z < size[2]; z++)
            filter_plane(blur, lines, z, own, blur->scratch + z * plane);
#pragma omp for
        for (int line = 0; line < size[1] * size[2]; line++) {
            const int y = line / size[2], z = line % size[2]; /* so that the lines across z stay in the cache */
            filter(blur, 2, blur->scratch + (int64_t)y * span, plane, z, size[2], span, own);
            lines->sink(lines->work, sheaf_site_of(size, 0, y, z), size[0], own, size[0], &score);
        }
        sheaf_score_add(blur->score, score);
    }
}

/* Separable filters, fused with the work before and after them, and written once for both devices.
 *
 *     SHEAF_BLUR(name, Work, CHANNELS, source, (around), (at_source), sink, (at_sink))
 *
 * defines name(device, &work, &blur). It filters the values that source(work, around, here, values) gives, and hands
 * the results to sink(work, site, here, values, score).
 *
 * The brackets list arrays of `work`, which the blur reads for them, so that a card can send for them early. `here` has
 * the site's own values of `at_source` or `at_sink`, and `around` reaches a voxel further in the first list. A source
 * may be asked several times, so a sink must not write what that reads.
 *
 * SHEAF_GATHERING_BLUR is for a sink whose reads depend on the results. Its last argument makes those reads:
 * gather(work, site, values, here). That may also be asked about sites beyond the lattice. */
#pragma once

#include "kernels/register/score.h"
#include "kernels/register/site.h"

/* With more than three channels, the radius is at most 4. */
enum { SHEAF_WIDEST_BLUR = 8, SHEAF_MOST_CHANNELS = 5, SHEAF_MOST_LISTED = 4, SHEAF_MOST_GATHERED = 12 };

typedef struct {
    int size[3], radius;
    float weights[3][SHEAF_WIDEST_BLUR + 1]; /* by distance */
    bool repeats_border;                     /* or else there are zeros beyond it */
    sheaf_score *score;                      /* on the device */
    float *scratch;                          /* of sheaf_blur_floats */
} sheaf_blur;

/* Each sets one axis. A Gaussian is cut off at about three sigmas, or at the widest blur. */
void sheaf_blur_gaussian(sheaf_blur *blur, int axis, double sigma);
void sheaf_blur_box(sheaf_blur *blur, int axis, int radius);

/* For each of the device's threads there is a plane with its margins, and for all of them a volume. */
int64_t sheaf_blur_floats(const sheaf_device *device, const int size[3]);

/* A site and its neighbours, in some arrays or in a card's copies of their tiles. Border values go on beyond it. */
typedef struct {
    const float *arrays[SHEAF_MOST_LISTED];
    int index, before[3], after[3]; /* the last two are steps along each axis */
} sheaf_surroundings;

SHEAF_INLINED void sheaf_surround(sheaf_surroundings *around, const int size[3], sheaf_site site)
{
    around->index = site.index;
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        around->before[axis] = sheaf_neighbour(size, site, axis, false) - site.index;
        around->after[axis] = sheaf_neighbour(size, site, axis, true) - site.index;
    }
}

SHEAF_INLINED float sheaf_value_at_step(const sheaf_surroundings *around, int array, int step)
{
    return around->arrays[array][around->index + step];
}

/* For an offset of at most a voxel. It starts at the site, so that neighbouring threads load neighbouring values. */
SHEAF_INLINED float sheaf_value_beside(const sheaf_surroundings *around, int array, const float offset[3])
{
    int steps[3];
    float weights[3], corners[8];
    SHEAF_UNROLLED
    for (int axis = 0; axis < 3; axis++) {
        steps[axis] = offset[axis] >= 0 ? around->after[axis] : around->before[axis];
        weights[axis] = fabsf(offset[axis]);
    }
    SHEAF_UNROLLED
    for (int corner = 0; corner < 8; corner++)
        corners[corner] = sheaf_value_at_step(
            around, array, (corner & 4 ? steps[2] : 0) + (corner & 2 ? steps[1] : 0) + (corner & 1 ? steps[0] : 0));
    return sheaf_trilinear(corners, weights);
}

SHEAF_INLINED void sheaf_gather_nothing(const void *work, sheaf_site site, const float *values, const float *here)
{
    (void)work, (void)site, (void)values, (void)here;
}

#define SHEAF_BLUR(...) SHEAF_GATHERING_BLUR(__VA_ARGS__, sheaf_gather_nothing)

#ifdef __CUDACC__
#include "kernels/register/blur.cuh"
#else

/* For a line of voxels, whose channels are `pitch` apart. */
typedef struct {
    const void *work;
    int channels;
    void (*source)(const void *work, const int size[3], sheaf_site first, float *values, int64_t pitch);
    void (*sink)(const void *work, sheaf_site first, int count, const float *values, int64_t pitch, sheaf_score *score);
} sheaf_blur_lines;

void sheaf_blur_cpu(const sheaf_device *device, const sheaf_blur *blur, const sheaf_blur_lines *lines);

/* With a NULL in front, since C has no empty arrays. */
#define SHEAF_LISTED(...)                                                                                              \
    {                                                                                                                  \
        NULL, __VA_ARGS__                                                                                              \
    }

SHEAF_INLINED void sheaf_read_listed(const float *const *listed, int length, int index, float *here)
{
    SHEAF_UNROLLED
    for (int array = 1; array < length; array++)
        here[array - 1] = listed[array][index];
}

#define SHEAF_GATHERING_BLUR(name, Work, CHANNELS, source, AROUND, AT_SOURCE, sink, AT_SINK, gather)                   \
    sheaf_status name##_cuda(sheaf_device *device, const Work *work, const sheaf_blur *blur);                          \
    SHEAF_VECTORISED_UNFUSED static inline void name##_source(const void *shared, const int size[3], sheaf_site site,  \
                                                              float *values, int64_t pitch)                            \
    {                                                                                                                  \
        const Work own = *(const Work *)shared, *work = &own;                                                          \
        const int own_size[] = {size[0], size[1], size[2]};                                                            \
        const float *const arrays[1 + SHEAF_MOST_LISTED] = SHEAF_LISTED AROUND, *const listed[] =                      \
                                                                                    SHEAF_LISTED AT_SOURCE;            \
        sheaf_surroundings around = {{arrays[1], arrays[2], arrays[3], arrays[4]}};                                    \
        SHEAF_INDEPENDENT                                                                                              \
        for (float here[SHEAF_MOST_LISTED], found[CHANNELS]; site.along[0] < own_size[0];                              \
             site.along[0]++, site.index++) {                                                                          \
            sheaf_surround(&around, own_size, site);                                                                   \
            sheaf_read_listed(listed, SHEAF_COUNT(listed), site.index, here);                                          \
            source(work, &around, here, found);                                                                        \
            SHEAF_UNROLLED                                                                                             \
            for (int channel = 0; channel < (CHANNELS); channel++)                                                     \
                values[channel * pitch + site.along[0]] = found[channel];                                              \
        }                                                                                                              \
    }                                                                                                                  \
    SHEAF_VECTORISED_UNFUSED static inline void name##_sink(const void *shared, sheaf_site site, int count,            \
                                                            const float *values, int64_t pitch, sheaf_score *score)    \
    {                                                                                                                  \
        const Work own = *(const Work *)shared, *work = &own;                                                          \
        const float *const listed[] = SHEAF_LISTED AT_SINK;                                                            \
        sheaf_score so_far = *score;                                                                                   \
        SHEAF_INDEPENDENT                                                                                              \
        for (float here[SHEAF_MOST_GATHERED], found[CHANNELS]; site.along[0] < count; site.along[0]++, site.index++) { \
            sheaf_read_listed(listed, SHEAF_COUNT(listed), site.index, here);                                          \
            SHEAF_UNROLLED                                                                                             \
            for (int channel = 0; channel < (CHANNELS); channel++)                                                     \
                found[channel] = values[channel * pitch + site.along[0]];                                              \
            gather(work, site, found, here);                                                                           \
            sink(work, site, here, found, &so_far);                                                                    \
        }                                                                                                              \
        *score = so_far;                                                                                               \
    }                                                                                                                  \
    static inline sheaf_status name(sheaf_device *device, const Work *work, const sheaf_blur *blur)                    \
    {                                                                                                                  \
        __typeof__(&name##_cuda) on_card = SHEAF_IF_CUDA(name##_cuda);                                                 \
        if (on_card && device->kind == SHEAF_CUDA)                                                                     \
            return on_card(device, work, blur);                                                                        \
        sheaf_blur_cpu(device, blur, &(sheaf_blur_lines){work, CHANNELS, name##_source, name##_sink});                 \
        return SHEAF_OK;                                                                                               \
    }

#endif

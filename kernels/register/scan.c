#include "kernels/register/scan.h"

#include "src/order.h"

#include <stdlib.h>

typedef struct {
    double mass, first[3], second[3];
} moments;

static void add_line(moments *sums, const double line[3], int y, int z)
{
    const double first[] = {line[1], line[0] * y, line[0] * z}, second[] = {line[2], first[1] * y, first[2] * z};
    sums->mass += line[0];
    for (int axis = 0; axis < 3; axis++)
        sums->first[axis] += first[axis], sums->second[axis] += second[axis];
}

static void add_moments(moments *sums, const moments *part)
{
    sums->mass += part->mass;
    for (int axis = 0; axis < 3; axis++)
        sums->first[axis] += part->first[axis], sums->second[axis] += part->second[axis];
}

typedef struct {
    moments whole, counted;
    float least, most; /* of the masses that count */
} weighing;

static weighing weigh_plane(const sheaf_scan *scan, int z)
{
    const int *size = scan->lattice.size;
    const float low = scan->facts.low, scale = 1 / (scan->facts.high - low);
    weighing plane = {.least = 1};
    int64_t index = (int64_t)z * size[1] * size[0];
    for (int y = 0; y < size[1]; y++) {
        double sums[2][3] = {0};
        for (int x = 0; x < size[0]; x++, index++) {
            if (!isfinite(scan->values[index]))
                continue;
            const float mass = sheaf_lesser(sheaf_greater((scan->values[index] - low) * scale, 0), 1);
            const bool counts = !scan->mask || scan->mask[index];
            for (int which = 0; which <= counts; which++)
                sums[which][0] += mass, sums[which][1] += (double)mass * x, sums[which][2] += (double)mass * x * x;
            plane.least = counts ? sheaf_lesser(plane.least, mass) : plane.least;
            plane.most = counts ? sheaf_greater(plane.most, mass) : plane.most;
        }
        add_line(&plane.whole, sums[0], y, z);
        add_line(&plane.counted, sums[1], y, z);
    }
    return plane;
}

/* The planes are added in order, so that the count of threads does not show. */
static sheaf_status weigh(const sheaf_scan *scan, int threads, weighing *all)
{
    const int count = scan->lattice.size[2];
    weighing *planes = NULL;
    SHEAF_CHECK(SHEAF_NEW(&planes, count));
#pragma omp parallel for num_threads(threads)
    for (int z = 0; z < count; z++)
        planes[z] = weigh_plane(scan, z);
    for (const weighing *plane = planes; plane < planes + count; plane++) {
        add_moments(&all->whole, &plane->whole);
        add_moments(&all->counted, &plane->counted);
        all->least = sheaf_lesser(all->least, plane->least);
        all->most = sheaf_greater(all->most, plane->most);
    }
    free(planes);
    return SHEAF_OK;
}

static sheaf_scan_facts count_voxels(const sheaf_scan *scan, int threads)
{
    const int64_t voxels = sheaf_lattice_voxels(&scan->lattice);
    float low = INFINITY;
    int64_t missing = 0, counted = 0;
#pragma omp parallel for simd num_threads(threads) reduction(min : low) reduction(+ : missing, counted)
    for (int64_t index = 0; index < voxels; index++) {
        const bool finite = isfinite(scan->values[index]);
        low = sheaf_lesser(low, finite ? scan->values[index] + 0.0f : INFINITY); /* which makes one of the two zeros */
        missing += !finite;
        counted += finite && (!scan->mask || scan->mask[index]);
    }
    return (sheaf_scan_facts){.low = low, .missing = missing, .counted = counted};
}

sheaf_status sheaf_scan_survey(sheaf_scan *scan, const double *window, int threads)
{
    const int64_t voxels = sheaf_lattice_voxels(&scan->lattice);
    sheaf_scan_facts *facts = &scan->facts;
    weighing all = {.least = 1};
    *facts = count_voxels(scan, threads);
    if (facts->counted == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, facts->missing == voxels ? "holds only NaN" : "has an empty mask");
    if (window)
        facts->low = (float)window[0], facts->high = (float)window[1];
    else
        SHEAF_CHECK(sheaf_quantile_above(scan->values, voxels, facts->low, 0.995, &facts->high));
    SHEAF_CHECK(facts->high > facts->low ? weigh(scan, threads, &all) : SHEAF_OK);
    if (!(all.least < all.most))
        return sheaf_fail(SHEAF_BAD_INPUT, "is constant%s%s", scan->mask ? " in its mask" : "",
                          window ? " within its window" : "");
    for (int axis = 0; axis < 3; axis++) {
        facts->centre[axis] = all.whole.first[axis] / all.whole.mass;
        facts->pivot[axis] = all.counted.first[axis] / all.counted.mass;
        facts->spread[axis] = sqrt(fmax(all.counted.second[axis] / all.counted.mass - pow(facts->pivot[axis], 2), 0));
    }
    return SHEAF_OK;
}

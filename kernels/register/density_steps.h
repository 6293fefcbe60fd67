/* Mutual information and the Bhattacharyya distance, from the joint histogram blurred by a Gaussian into a table with
 * margins. Bins of the fixed image are a, and those of the warped one b. */
#pragma once

#include "kernels/register/pairing.h"
#include "kernels/register/score.h"

enum { SHEAF_MOST_BINS = 256, SHEAF_MOST_REACH = 3 * SHEAF_MOST_BINS / 64 };

typedef struct {
    sheaf_pairing pairing;
    bool bhattacharyya;
    int bins, reach, padded; /* the last with both margins */
    float weights[2 * SHEAF_MOST_REACH + 1], slopes[2 * SHEAF_MOST_REACH + 1];
    uint32_t *counts; /* [a][b]; zero between uses */
    float *across;    /* [a][padded b, and their sum] */
    float *joint;     /* [padded b, and their sum][padded a] */
    float *marginal;  /* the sums of those lines, so the last is the count of voxels */
    float *gains;     /* [padded b][padded a]: with its line's, the metric's derivative by each density */
    float *line_gains;
    float *sloped; /* [b][padded a] */
    float *pulls;  /* [a][b] */
    sheaf_score *score;
} sheaf_density;

sheaf_status sheaf_density_count_cuda(sheaf_device *device, const sheaf_density *density);
sheaf_status sheaf_density_tables_cuda(sheaf_device *device, const sheaf_density *density);

/* Where a voxel is counted, or -1. */
SHEAF_INLINED int sheaf_bin_of(int bins, float fixed, float warped)
{
    const float last = (float)(bins - 1);
    return sheaf_both_count(fixed, warped) ? (int)(last * fixed + 0.5f) * bins + (int)(last * warped + 0.5f) : -1;
}

SHEAF_INLINED void sheaf_keep_line_count(const sheaf_density *work, sheaf_index at, double total)
{
    work->across[at.line * (work->padded + 1) + work->padded] = (float)total;
}

SHEAF_LINE_SUM(sheaf_density_blur_warped, sheaf_density, sheaf_keep_line_count)
{
    float sum = 0;
    SHEAF_UNROLLED_BY_8
    for (int tap = 0; tap <= 2 * work->reach; tap++) {
        const int bin = at.column - tap;
        sum += bin >= 0 && bin < work->bins ? work->weights[tap] * (float)work->counts[at.line * work->bins + bin] : 0;
    }
    return work->across[at.line * (work->padded + 1) + at.column] = sum;
}

SHEAF_INLINED void sheaf_keep_marginal(const sheaf_density *work, sheaf_index at, double total)
{
    work->marginal[at.line] = (float)total;
}

SHEAF_LINE_SUM(sheaf_density_blur_fixed, sheaf_density, sheaf_keep_marginal)
{
    float sum = 0;
    SHEAF_UNROLLED_BY_8
    for (int tap = 0; tap <= 2 * work->reach; tap++) {
        const int bin = at.column - tap;
        sum += bin >= 0 && bin < work->bins ? work->weights[tap] * work->across[bin * (work->padded + 1) + at.line] : 0;
    }
    return work->joint[at.line * work->padded + at.column] = sum;
}

/* Without it, rare cells would dictate the Bhattacharyya distance's steps. It is for 256 bins. */
#define SHEAF_LEAST_DENSITY 1e-6f

SHEAF_INLINED void sheaf_score_line(const sheaf_density *work, sheaf_index at, double total)
{
    const double count = work->marginal[work->padded], share = work->marginal[at.line] / count;
    const sheaf_score part = {(int64_t)rint(total * count * SHEAF_SCORE_UNIT), at.line == 0 ? (int64_t)rint(count) : 0};
    work->line_gains[at.line] =
        work->bhattacharyya && total < 0 ? (float)(total / sqrt(share * (share + SHEAF_LEAST_DENSITY)) / 2) : 0;
    sheaf_score_add(work->score, part);
}

SHEAF_LINE_SUM(sheaf_density_score, sheaf_density, sheaf_score_line)
{
    const int index = at.line * work->padded + at.column;
    if (work->joint[index] == 0)
        return 0;
    const float count = work->marginal[work->padded], density = work->joint[index] / count,
                apart =
                    work->joint[work->padded * work->padded + at.column] / count * (work->marginal[at.line] / count),
                coarseness = (float)SHEAF_MOST_BINS / (float)work->bins;
    work->gains[index] = work->bhattacharyya
                             ? -0.5f * sqrtf(apart / (density + SHEAF_LEAST_DENSITY * coarseness * coarseness))
                             : sheaf_logf(density / apart);
    return work->bhattacharyya ? -sqrtf(density) * sqrtf(apart) : density * work->gains[index];
}

SHEAF_MAP(sheaf_density_slope, sheaf_density)
{
    float sum = 0;
    SHEAF_UNROLLED_BY_8
    for (int tap = 0; tap <= 2 * work->reach; tap++) {
        const int line = at.line + tap, index = line * work->padded + at.column;
        const float gain = work->gains[index] + work->line_gains[line];
        sum += work->joint[index] > 0 ? work->slopes[tap] * gain : 0;
    }
    work->sloped[at.line * work->padded + at.column] = sum;
}

SHEAF_MAP(sheaf_density_tabulate, sheaf_density)
{
    float sum = 0;
    SHEAF_UNROLLED_BY_8
    for (int tap = 0; tap <= 2 * work->reach; tap++)
        sum += work->weights[tap] * work->sloped[at.line * work->padded + at.column + tap];
    work->pulls[at.column * work->bins + at.line] = (float)(work->bins - 1) * sum;
    work->counts[at.line * work->bins + at.column] = 0;
}

SHEAF_INLINED float sheaf_tabled_pull(const sheaf_density *work, float fixed, float warped)
{
    const int bins = work->bins;
    const float last = (float)(bins - 1), a = last * fabsf(fixed), b = last * fabsf(warped);
    const int row = (int)sheaf_lesser(a, last - 1), column = (int)sheaf_lesser(b, last - 1);
    const float *pulls = work->pulls + (row * bins + column), along = b - (float)column;
    const float pull =
        sheaf_between(sheaf_between(sheaf_fetch(pulls, 0), sheaf_fetch(pulls, 1), along),
                      sheaf_between(sheaf_fetch(pulls, bins), sheaf_fetch(pulls, bins + 1), along), a - (float)row);
    return sheaf_both_count(fixed, warped) ? pull : 0;
}

enum { SHEAF_PULLED_PLANES = 4 };

/* A line is so many planes of the image, to keep more loads in flight. */
SHEAF_MAP_BY_LINE(sheaf_density_pull, sheaf_density)
{
    const sheaf_pairing *pairing = &work->pairing;
    const int first = at.line * SHEAF_PULLED_PLANES, area = pairing->size[0] * pairing->size[1];
    float pulls[SHEAF_PULLED_PLANES];
    SHEAF_UNROLLED
    for (int plane = 0; plane < SHEAF_PULLED_PLANES; plane++) {
        const int index = (first + plane < pairing->size[2] ? first + plane : first) * area + at.column;
        pulls[plane] = sheaf_tabled_pull(work, sheaf_fetch(pairing->fixed, index), sheaf_fetch(pairing->warped, index));
    }
    SHEAF_UNROLLED
    for (int plane = 0; plane < SHEAF_PULLED_PLANES; plane++)
        if (first + plane < pairing->size[2])
            pairing->pull[(first + plane) * area + at.column] = pulls[plane];
}

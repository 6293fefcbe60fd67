/* Local correlation. With <.> the mean over a box, C = <wf> - <w><f>, and V the variances:
 *
 *     S = mean of C^2 / (Vw Vf),   a = 2C / (Vw Vf),   b = aC / Vw,   pull = f<a> - w<b> + <b<w> - a<f>> */
#pragma once

#include "kernels/register/blur.h"
#include "kernels/register/pairing.h"

#define SHEAF_LEAST_VARIANCE 1e-5f

SHEAF_INLINED void sheaf_products_at(const sheaf_pairing *work, const sheaf_surroundings *around, const float *images,
                                     float *values)
{
    (void)work, (void)around;
    const float f = fabsf(images[0]), w = fabsf(images[1]);
    values[0] = f, values[1] = w, values[2] = f * f, values[3] = w * w, values[4] = f * w;
}

SHEAF_INLINED void sheaf_correlate(const sheaf_pairing *work, sheaf_site site, const float *images, const float *means,
                                   sheaf_score *score)
{
    const bool counts = sheaf_both_count(images[0], images[1]);
    const float f = means[0], w = means[1], covariance = counts ? means[4] - f * w : 0;
    const float over_f = sheaf_inverse(sheaf_greater(means[2] - f * f, 0) + SHEAF_LEAST_VARIANCE),
                over_w = sheaf_inverse(sheaf_greater(means[3] - w * w, 0) + SHEAF_LEAST_VARIANCE);
    const float a = 2 * covariance * over_f * over_w, b = a * covariance * over_w;
    work->spare[0][site.index] = a;
    work->spare[1][site.index] = b;
    work->spare[2][site.index] = b * w - a * f;
    /* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround would keep the loop scalar. */
    score->sum += (int)(a * covariance * (SHEAF_SCORE_UNIT / 2) + 0.5f);
    score->count += counts;
}

SHEAF_BLUR(sheaf_correlation_measure, sheaf_pairing, 5, sheaf_products_at, (), (work->fixed, work->warped),
           sheaf_correlate, (work->fixed, work->warped))

SHEAF_INLINED void sheaf_factors_at(const sheaf_pairing *work, const sheaf_surroundings *around, const float *factors,
                                    float *values)
{
    (void)work, (void)around;
    values[0] = factors[0], values[1] = factors[1], values[2] = factors[2];
}

SHEAF_INLINED void sheaf_pull_by_means(const sheaf_pairing *work, sheaf_site site, const float *images,
                                       const float *means, sheaf_score *score)
{
    (void)score;
    const float f = images[0], w = images[1];
    work->pull[site.index] = sheaf_both_count(f, w) ? f * means[0] - w * means[1] + means[2] : 0;
}

SHEAF_BLUR(sheaf_correlation_pull, sheaf_pairing, 3, sheaf_factors_at, (),
           (work->spare[0], work->spare[1], work->spare[2]), sheaf_pull_by_means, (work->fixed, work->warped))

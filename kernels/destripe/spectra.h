/* The half of an iteration that is diagonal in frequency. With Q the transform of the divergence, P the stripes' power
 * and L the response of D'D:
 *
 *     noise = (2 Q - memory) / (1 + P L),   stripes = P noise,   memory += relaxation (noise - Q)
 *
 * `memory` is the transform of D'(z - Df). Keeping it here means that the duality gap needs no transform of its own,
 * and that no pass visits the margins. */
#pragma once

#include "kernels/destripe/model.h"
#include "kernels/destripe/pass.h"
#include "kernels/device/pool.h"

typedef struct {
    int lines, columns;
    bool paired; /* lines 2k and 2k + 1 are a band's cosine and sine in `values`, and elsewhere frequencies k and -k */
    int last_doubled; /* columns from 1 to this one stand for their mirror images too */
    bool transposed;  /* then it is the lines that do */
    bool keeps_noise;
    float relaxation, scale;
    const sheaf_image_state *states;
    const float *powers[2], *line_responses, *column_responses;
    sheaf_pair *values, *memory, *noise;
} sheaf_stripe_spectra;

/* Makes the powers and the responses. For each line and then each column, `order` has its frequency: along x, or else
 * its line of the whole spectrum. */
sheaf_status sheaf_spectra_fill(sheaf_stripe_spectra *spectra, const sheaf_stripe_grid *grid, const int *order,
                                float *const powers[SHEAF_POWERS], sheaf_pool *pool);

SHEAF_INLINED int64_t sheaf_spectra_at(const sheaf_stripe_spectra *work, sheaf_index at)
{
    return ((int64_t)at.plane * work->lines + at.line) * work->columns + at.column;
}

SHEAF_INLINED float sheaf_power_at(const sheaf_stripe_spectra *work, sheaf_index at)
{
    const float *strengths = work->states[at.plane].strengths;
    const int64_t index = (int64_t)at.line * work->columns + at.column;
    return strengths[0] * work->powers[0][index] + (work->powers[1] ? strengths[1] * work->powers[1][index] : 0);
}

SHEAF_INLINED sheaf_pair sheaf_band_value(const sheaf_stripe_spectra *work, sheaf_index at)
{
    const float sign = at.line % 2 ? -1 : 1;
    at.line -= at.line % 2;
    const sheaf_pair cosine = work->values[sheaf_spectra_at(work, at)],
                     sine = work->values[sheaf_spectra_at(work, at) + work->columns];
    const sheaf_pair value = {cosine.x + sign * sine.y, cosine.y - sign * sine.x};
    return value;
}

/* What a step reads, so that a thread can ask for several before it writes any. */
typedef struct {
    sheaf_pair memory;
    float power, response;
} sheaf_spectral_terms;

SHEAF_INLINED sheaf_spectral_terms sheaf_spectral_terms_at(const sheaf_stripe_spectra *work, sheaf_index at)
{
    const sheaf_spectral_terms terms = {work->memory[sheaf_spectra_at(work, at)], sheaf_power_at(work, at),
                                        work->line_responses[at.line] + work->column_responses[at.column]};
    return terms;
}

SHEAF_INLINED float sheaf_damping(sheaf_spectral_terms terms)
{
#ifdef __CUDA_ARCH__
    return __fdividef(1, 1 + terms.power * terms.response); /* as good for a divisor from 1 up, and with no branch */
#else
    return 1 / (1 + terms.power * terms.response);
#endif
}

/* Returns the stripes, ready for the way back. */
SHEAF_INLINED sheaf_pair sheaf_spectral_step(const sheaf_stripe_spectra *work, sheaf_index at,
                                             sheaf_spectral_terms terms, sheaf_pair divergence)
{
    const int64_t index = sheaf_spectra_at(work, at);
    const float relaxation = work->relaxation, damping = sheaf_damping(terms),
                gain = terms.response > 0 ? terms.power * work->scale : 0;
    const sheaf_pair memory = terms.memory;
    const sheaf_pair noise = {(2 * divergence.x - memory.x) * damping, (2 * divergence.y - memory.y) * damping};
    const sheaf_pair next = {memory.x + relaxation * (noise.x - divergence.x),
                             memory.y + relaxation * (noise.y - divergence.y)};
    const sheaf_pair stripes = {gain * noise.x, gain * noise.y};
    work->memory[index] = next;
    if (work->keeps_noise)
        work->noise[index] = noise;
    return stripes;
}

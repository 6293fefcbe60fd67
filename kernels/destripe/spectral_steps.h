/* The half of an iteration that is diagonal in frequency. With Q the transform of the divergence, P the stripes' power
 * and L the response of D'D:
 *
 *     noise = (2 Q - memory) / (1 + P L),   stripes = P noise,   memory += relaxation (noise - Q)
 *
 * `memory` is the transform of D'(z - Df). Keeping it here means that the duality gap needs no transform of its own,
 * and that no pass visits the margins. */
#pragma once

#include "kernels/destripe/pass.h"

typedef struct {
    int lines, columns;
    bool paired; /* lines 2k and 2k + 1 are a band's cosine and sine in `values`, and elsewhere frequencies k and -k */
    int last_doubled; /* columns from 1 to this one stand for their mirror images too */
    bool keeps_noise;
    float relaxation, scale;
    const sheaf_image_state *states;
    const float *powers[2], *line_responses, *column_responses;
    sheaf_pair *values, *memory, *noise;
} sheaf_stripe_spectra;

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

/* Returns the stripes, ready for the way back. */
SHEAF_INLINED sheaf_pair sheaf_spectral_step(const sheaf_stripe_spectra *work, sheaf_index at, sheaf_pair divergence)
{
    const int64_t index = sheaf_spectra_at(work, at);
    const float power = sheaf_power_at(work, at), relaxation = work->relaxation,
                response = work->line_responses[at.line] + work->column_responses[at.column];
    const float damping = 1 / (1 + power * response), gain = response > 0 ? power * work->scale : 0;
    const sheaf_pair memory = work->memory[index];
    const sheaf_pair noise = {(2 * divergence.x - memory.x) * damping, (2 * divergence.y - memory.y) * damping};
    const sheaf_pair next = {memory.x + relaxation * (noise.x - divergence.x),
                             memory.y + relaxation * (noise.y - divergence.y)};
    const sheaf_pair stripes = {gain * noise.x, gain * noise.y};
    work->memory[index] = next;
    if (work->keeps_noise)
        work->noise[index] = noise;
    return stripes;
}

SHEAF_MAP(sheaf_spectra_filter, sheaf_stripe_spectra)
{
    sheaf_pair *value = &work->values[sheaf_spectra_at(work, at)];
    if (work->states[at.plane].stage == SHEAF_SOLVING)
        *value = sheaf_spectral_step(work, at, *value);
}

/* A line is a pair. */
SHEAF_MAP(sheaf_band_filter, sheaf_stripe_spectra)
{
    if (work->states[at.plane].stage != SHEAF_SOLVING)
        return;
    const sheaf_index up = {at.plane, 2 * at.line, at.column}, down = {at.plane, 2 * at.line + 1, at.column};
    const sheaf_pair a = sheaf_spectral_step(work, up, sheaf_band_value(work, up)),
                     b = sheaf_spectral_step(work, down, sheaf_band_value(work, down));
    const float share = at.line == 0 ? 0.5f : 1;
    const sheaf_pair cosine = {share * (a.x + b.x), share * (a.y + b.y)}, sine = {b.y - a.y, a.x - b.x};
    work->values[sheaf_spectra_at(work, up)] = cosine;
    work->values[sheaf_spectra_at(work, down)] = sine;
}

SHEAF_INLINED double sheaf_half_energy(const sheaf_stripe_spectra *work, sheaf_index at, float real, float imaginary)
{
    const float copies =
        (at.column > 0 && at.column <= work->last_doubled ? 2.f : 1.f) * (work->paired && at.line < 2 ? 0.5f : 1);
    if (work->line_responses[at.line] + work->column_responses[at.column] == 0)
        return 0;
    return 0.5f * copies * work->scale * sheaf_power_at(work, at) * (real * real + imaginary * imaginary);
}

/* With the pixels' slack, this is the duality gap. */
SHEAF_SUM(sheaf_spectra_slack, sheaf_stripe_spectra)
{
    const int64_t index = sheaf_spectra_at(work, at);
    const sheaf_pair noise = work->noise[index],
                     divergence = work->paired ? sheaf_band_value(work, at) : work->values[index];
    return sheaf_half_energy(work, at, noise.x - divergence.x, noise.y - divergence.y);
}

SHEAF_SUM(sheaf_spectra_energy, sheaf_stripe_spectra)
{
    const sheaf_pair noise = work->noise[sheaf_spectra_at(work, at)];
    return sheaf_half_energy(work, at, noise.x, noise.y);
}

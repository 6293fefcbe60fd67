/* The steps over the spectra of spectra.h. */
#pragma once

#include "kernels/destripe/spectra.h"

SHEAF_MAP(sheaf_spectra_filter, sheaf_stripe_spectra)
{
    sheaf_pair *value = &work->values[sheaf_spectra_at(work, at)];
    if (work->states[at.plane].stage == SHEAF_SOLVING)
        *value = sheaf_spectral_step(work, at, sheaf_spectral_terms_at(work, at), *value);
}

/* A line is a pair. */
SHEAF_MAP(sheaf_band_filter, sheaf_stripe_spectra)
{
    if (work->states[at.plane].stage != SHEAF_SOLVING)
        return;
    const sheaf_index up = {at.plane, 2 * at.line, at.column}, down = {at.plane, 2 * at.line + 1, at.column};
    const sheaf_pair a = sheaf_spectral_step(work, up, sheaf_spectral_terms_at(work, up), sheaf_band_value(work, up)),
                     b = sheaf_spectral_step(work, down, sheaf_spectral_terms_at(work, down),
                                             sheaf_band_value(work, down));
    const float share = at.line == 0 ? 0.5f : 1;
    const sheaf_pair cosine = {share * (a.x + b.x), share * (a.y + b.y)}, sine = {b.y - a.y, a.x - b.x};
    work->values[sheaf_spectra_at(work, up)] = cosine;
    work->values[sheaf_spectra_at(work, down)] = sine;
}

SHEAF_INLINED double sheaf_half_energy(const sheaf_stripe_spectra *work, sheaf_index at, float real, float imaginary)
{
    const int across = work->transposed ? at.line : at.column;
    const float copies =
        (across > 0 && across <= work->last_doubled ? 2.f : 1.f) * (work->paired && at.line < 2 ? 0.5f : 1);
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

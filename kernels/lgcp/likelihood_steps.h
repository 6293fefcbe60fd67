/* From the fields in space to the residuals, whose transform is the likelihood's gradient. In order of use. Steps on
 * cells run over {planes, cell lines, SHEAF_LGCP_LINE}. */
#pragma once

#include "kernels/lgcp/state.h"

SHEAF_INLINED float *sheaf_real_at(const sheaf_lgcp *work, int field, int cell)
{
    return (float *)work->spectra + work->places[cell] + (int64_t)field * 2 * work->plane_modes;
}

SHEAF_MAP(sheaf_lgcp_gather, sheaf_lgcp)
{
    const int cell = sheaf_lgcp_cell(at);
    if (cell >= work->cells)
        return;
    float offset = work->log_volumes[cell];
    for (int64_t raster = 0; raster < work->rasters; raster++)
        offset += (float)M_LOG2E * (float)work->scalars[work->columns + raster].position *
                  work->raster_values[raster * work->cells + cell];
    for (int quad = 0; quad < work->quads; quad++) {
        sheaf_quad exponents = {{offset}};
        float g[4];
        SHEAF_UNROLLED
        for (int slot = 0; slot < 4; slot++) {
            const int field = 4 * quad + slot - 1;
            g[slot] = field >= 0 && field < work->fields ? *sheaf_real_at(work, field, cell) : 0;
            if (field >= 0)
                exponents.values[slot] =
                    field < work->fields ? (float)M_LOG2E * work->blends[field].sigma * g[slot] : 0;
        }
        work->exponents[(int64_t)cell * work->quads + quad] = exponents;
        SHEAF_UNROLLED
        for (int slot = 0; slot < 4; slot++)
            if (4 * quad + slot > 0 && 4 * quad + slot <= work->fields)
                work->g[(int64_t)(4 * quad + slot - 1) * work->cells + cell] = g[slot];
    }
}

/* E of a group in a cell. `quads` is a constant wherever this is used, so that the arrays stay in registers. */
SHEAF_INLINED float sheaf_cell_mass(const sheaf_quad *row, const sheaf_quad *cell, int quads)
{
    float exponent = cell[0].values[0];
    SHEAF_UNROLLED
    for (int slot = 1; slot < 4 * quads; slot++)
        exponent += row[slot / 4].values[slot % 4] * cell[slot / 4].values[slot % 4];
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent)); /* exp2f adds three instructions for subnormal results */
    return exponent;
#else
    return exp2f(exponent);
#endif
}

SHEAF_INLINED void sheaf_load_quads(sheaf_quad *target, const sheaf_quad *array, int64_t index, int quads)
{
    SHEAF_UNROLLED
    for (int quad = 0; quad < quads; quad++)
        target[quad] = array[index * quads + quad];
}

SHEAF_INLINED float sheaf_integrate_chunk(const sheaf_lgcp *work, sheaf_index at, int quads)
{
    const int first = at.line * SHEAF_LGCP_CHUNK, end = (int)sheaf_min(first + SHEAF_LGCP_CHUNK, work->cells);
    sheaf_quad row[4], cell[4];
    float sum = 0;
    sheaf_load_quads(row, work->rows, at.column, quads);
    SHEAF_UNROLLED_BY_8
    for (int index = first; index < end; index++) {
        sheaf_load_quads(cell, work->exponents, index, quads);
        sum += sheaf_cell_mass(row, cell, quads);
    }
    return sum;
}

/* Over {1, chunks, groups}. */
SHEAF_MAP(sheaf_lgcp_integrate, sheaf_lgcp)
{
    work->chunk_sums[(int64_t)at.line * work->groups + at.column] =
        work->quads == 1   ? sheaf_integrate_chunk(work, at, 1)
        : work->quads == 2 ? sheaf_integrate_chunk(work, at, 2)
                           : sheaf_integrate_chunk(work, at, 4);
}

SHEAF_INLINED void sheaf_keep_integral(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->integrals[at.line] = total;
}

/* Over {1, groups, chunks}. */
SHEAF_LINE_SUM(sheaf_lgcp_add_chunks, sheaf_lgcp, sheaf_keep_integral)
{
    return work->chunk_sums[(int64_t)at.column * work->groups + at.line];
}

/* Over {1, 1, studies}. */
SHEAF_MAP(sheaf_lgcp_expect, sheaf_lgcp)
{
    double level = work->log_volume, integral = 0;
    for (int column = 0; column < work->columns; column++)
        level += work->design[(int64_t)at.column * work->columns + column] * work->scalars[column].position;
    for (int index = work->by_study.starts[at.column]; index < work->by_study.starts[at.column + 1]; index++)
        integral += work->by_study.links[index].weight * work->integrals[work->by_study.links[index].other];
    const double rate = exp(level);
    work->rates[at.column] = rate;
    work->expected[at.column] = rate * integral;
}

/* The full conditional of a publication's effect is a gamma of this shape and rate. */
typedef struct {
    double shape, rate;
} sheaf_effect;

SHEAF_INLINED sheaf_effect sheaf_effect_of(const sheaf_lgcp *work, int publication)
{
    sheaf_effect effect = {work->kappa, work->kappa};
    for (int study = work->first_studies[publication]; study < work->first_studies[publication + 1]; study++)
        effect.shape += work->points[study], effect.rate += work->expected[study];
    return effect;
}

/* Over {1, 1, publications}, if they have effects. Those are integrated out, which leaves their means in the gradient.
 */
SHEAF_MAP(sheaf_lgcp_weigh, sheaf_lgcp)
{
    const sheaf_effect effect = sheaf_effect_of(work, at.column);
    for (int study = work->first_studies[at.column]; study < work->first_studies[at.column + 1]; study++)
        work->effects[study] = effect.shape / effect.rate;
}

SHEAF_INLINED void sheaf_keep_pull(const sheaf_lgcp *work, sheaf_index at, double total)
{
    if (at.line < work->columns)
        work->residuals[(int64_t)(1 + work->fields) * work->cells + at.line] = (float)total;
    else
        work->rows[(int64_t)(at.line - work->columns) * work->quads].values[0] = (float)total;
}

/* Over {1, columns and then groups, studies}: the gradient by beta, and W. */
SHEAF_LINE_SUM(sheaf_lgcp_pull, sheaf_lgcp, sheaf_keep_pull)
{
    if (at.line < work->columns) {
        const double effect = work->effects ? work->effects[at.column] : 1;
        return work->design[(int64_t)at.column * work->columns + at.line] *
               (work->points[at.column] - effect * work->expected[at.column]);
    }
    const int *starts = work->by_group.starts + at.line - work->columns;
    if (at.column >= starts[1] - starts[0])
        return 0;
    const sheaf_link link = work->by_group.links[starts[0] + at.column];
    return link.weight * work->rates[link.other] * (work->effects ? work->effects[link.other] : 1);
}

SHEAF_INLINED void sheaf_subtract_expected(const sheaf_lgcp *work, int index, int quads)
{
    sheaf_quad row[4], cell[4];
    float left[16];
    sheaf_load_quads(cell, work->exponents, index, quads);
    SHEAF_UNROLLED
    for (int slot = 0; slot < 4 * quads; slot++)
        left[slot] = slot <= work->fields ? work->counts[(int64_t)slot * work->cells + index] : 0;
    SHEAF_UNROLLED_BY_8
    for (int group = 0; group < work->groups; group++) {
        sheaf_load_quads(row, work->rows, group, quads);
        const float mass = row[0].values[0] * sheaf_cell_mass(row, cell, quads);
        left[0] -= mass;
        SHEAF_UNROLLED
        for (int slot = 1; slot < 4 * quads; slot++)
            left[slot] -= mass * row[slot / 4].values[slot % 4];
    }
    SHEAF_UNROLLED
    for (int slot = 0; slot < 4 * quads; slot++)
        if (slot <= work->fields) {
            work->residuals[(int64_t)slot * work->cells + index] = left[slot];
            if (slot > 0)
                *sheaf_real_at(work, slot - 1, index) = left[slot];
        }
}

/* Also lays them into the cleared spectra. */
SHEAF_MAP(sheaf_lgcp_find_residuals, sheaf_lgcp)
{
    const int cell = sheaf_lgcp_cell(at);
    if (cell >= work->cells)
        return;
    if (work->quads == 1)
        sheaf_subtract_expected(work, cell, 1);
    else if (work->quads == 2)
        sheaf_subtract_expected(work, cell, 2);
    else
        sheaf_subtract_expected(work, cell, 4);
}

/* Over the fields, once a team has summed them. */
SHEAF_MAP(sheaf_lgcp_lay_residuals, sheaf_lgcp)
{
    const int cell = sheaf_lgcp_cell(at);
    if (cell < work->cells)
        *sheaf_real_at(work, at.plane, cell) = work->residuals[(int64_t)(1 + at.plane) * work->cells + cell];
}

SHEAF_INLINED void sheaf_keep_cell_term(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->cell_terms[at.plane * work->cell_lines + at.line] = total;
}

/* Over the rasters and then the fields: the gradients by their coefficients. */
SHEAF_LINE_SUM(sheaf_lgcp_correlate, sheaf_lgcp, sheaf_keep_cell_term)
{
    const int64_t cell = sheaf_lgcp_cell(at), cells = work->cells, field = at.plane - work->rasters;
    if (cell >= cells)
        return 0;
    return field < 0 ? work->raster_values[at.plane * cells + cell] * work->residuals[cell]
                     : work->g[field * cells + cell] * work->residuals[(1 + field) * cells + cell];
}

/* The rest are wanted only at a trajectory's end. Over the fields: the sum of T g. */
SHEAF_SUM(sheaf_lgcp_point_terms, sheaf_lgcp)
{
    const int64_t index = (int64_t)at.plane * work->cells + sheaf_lgcp_cell(at);
    return sheaf_lgcp_cell(at) < work->cells ? (double)work->counts[work->cells + index] * work->g[index] : 0;
}

SHEAF_INLINED void sheaf_keep_study_term(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->study_terms[at.line] = total;
}

/* Over {1, columns + 1, studies}: the sum of z Lambda for each column, and then what the integrals take from the log
 * likelihood. */
SHEAF_LINE_SUM(sheaf_lgcp_add_studies, sheaf_lgcp, sheaf_keep_study_term)
{
    if (at.line < work->columns)
        return work->design[(int64_t)at.column * work->columns + at.line] * work->expected[at.column];
    if (!work->effects)
        return work->expected[at.column];
    if (at.column >= work->publications)
        return 0;
    const sheaf_effect effect = sheaf_effect_of(work, at.column);
    return effect.shape * log(effect.rate);
}

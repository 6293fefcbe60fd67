/* From the fields in space to the residuals, whose transform is the likelihood's gradient. In order of use. Steps on
 * cells run over {planes, cell lines, SHEAF_LGCP_LINE}. */
#pragma once

#include "kernels/lgcp/state.h"

SHEAF_INLINED float *sheaf_real_at(const sheaf_lgcp *work, int field, int cell)
{
    return work->fields ? (float *)work->spectra + work->places[cell] + (int64_t)field * 2 * work->plane_modes : NULL;
}

SHEAF_INLINED float sheaf_with_rasters(const sheaf_lgcp *work, int cell, float exponent)
{
    for (int64_t raster = 0; raster < work->rasters; raster++)
        exponent += (float)M_LOG2E * (float)work->scalars[work->columns + raster].position *
                    work->raster_values[raster * work->cells + cell];
    return exponent;
}

SHEAF_MAP(sheaf_lgcp_gather, sheaf_lgcp)
{
    const int cell = sheaf_lgcp_cell(at);
    if (cell >= work->cells)
        return;
    const float offset = sheaf_with_rasters(work, cell, work->log_volumes[cell]);
    for (int quad = 0; quad < work->quads; quad++) {
        sheaf_quad exponents = {{offset}};
        float g[4];
        SHEAF_UNROLLED
        for (int slot = 0; slot < 4; slot++) {
            const int field = 4 * quad + slot - 1;
            g[slot] = field >= 0 && field < work->fields ? *sheaf_real_at(work, field, cell) : 0;
            if (field >= 0)
                exponents.lanes[slot] = field < work->fields ? (float)M_LOG2E * work->blends[field].sigma * g[slot] : 0;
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
    float exponent = cell[0].lanes[0];
    SHEAF_UNROLLED
    for (int slot = 1; slot < 4 * quads; slot++)
        exponent += row[slot / 4].lanes[slot % 4] * cell[slot / 4].lanes[slot % 4];
    return sheaf_exp2f(exponent);
}

SHEAF_INLINED void sheaf_load_quads(sheaf_quad *target, const sheaf_quad *array, int64_t index, int quads)
{
    SHEAF_UNROLLED
    for (int quad = 0; quad < quads; quad++)
        target[quad] = array[index * quads + quad];
}

/* Short lines make small blocks, which spread evenly over a card. */
enum { SHEAF_LGCP_RUN = 64 };

/* Loads cost more than the arithmetic, so each serves several groups here, and two cells below. */
SHEAF_INLINED void sheaf_integrate_chunk(const sheaf_lgcp *work, int chunk, int bundle, int quads)
{
    const int first = chunk * SHEAF_LGCP_CHUNK, end = (int)sheaf_min(first + SHEAF_LGCP_CHUNK, work->cells),
              together = SHEAF_LGCP_BUNDLE / quads;
    for (int group = bundle * SHEAF_LGCP_BUNDLE; group < (bundle + 1) * SHEAF_LGCP_BUNDLE; group += together) {
        sheaf_quad rows[SHEAF_LGCP_BUNDLE], cell[4];
        float sums[SHEAF_LGCP_BUNDLE] = {0};
        sheaf_load_quads(rows, work->rows, group / together, SHEAF_LGCP_BUNDLE);
        SHEAF_UNROLLED_BY_8
        for (int index = first; index < end; index++) {
            sheaf_load_quads(cell, work->exponents, index, quads);
            SHEAF_UNROLLED
            for (int64_t each = 0; each < together; each++)
                sums[each] += sheaf_cell_mass(rows + each * quads, cell, quads);
        }
        SHEAF_UNROLLED
        for (int each = 0; each < together; each++)
            work->chunk_sums[(int64_t)(group + each) * work->chunks + chunk] = sums[each];
    }
}

/* Over {1, runs of tasks, SHEAF_LGCP_RUN}. A task is a chunk and a bundle. */
SHEAF_MAP_BY_LINE(sheaf_lgcp_integrate, sheaf_lgcp)
{
    const int task = at.line * SHEAF_LGCP_RUN + at.column, chunk = task / work->bundles, bundle = task % work->bundles;
    if (chunk >= work->chunks)
        return;
    if (work->quads == 1)
        sheaf_integrate_chunk(work, chunk, bundle, 1);
    else if (work->quads == 2)
        sheaf_integrate_chunk(work, chunk, bundle, 2);
    else
        sheaf_integrate_chunk(work, chunk, bundle, 4);
}

SHEAF_INLINED void sheaf_keep_integral(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->integrals[at.line] = total;
}

/* Over {1, groups, chunks}. */
SHEAF_LINE_SUM(sheaf_lgcp_add_chunks, sheaf_lgcp, sheaf_keep_integral)
{
    return work->chunk_sums[(int64_t)at.line * work->chunks + at.column];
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
        work->rows[(int64_t)(at.line - work->columns) * work->quads].lanes[0] = (float)total;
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

SHEAF_INLINED void sheaf_subtract_expected(const sheaf_lgcp *work, const int indices[2], int quads)
{
    sheaf_quad row[4], cells[2][4];
    float left[2][16];
    SHEAF_UNROLLED
    for (int side = 0; side < 2; side++) {
        sheaf_load_quads(cells[side], work->exponents, indices[side], quads);
        SHEAF_UNROLLED
        for (int slot = 0; slot < 4 * quads; slot++)
            left[side][slot] = slot <= work->fields ? work->counts[(int64_t)slot * work->cells + indices[side]] : 0;
    }
    SHEAF_UNROLLED_BY_8
    for (int group = 0; group < work->groups; group++) {
        sheaf_load_quads(row, work->rows, group, quads);
        SHEAF_UNROLLED
        for (int side = 0; side < 2; side++) {
            const float mass = row[0].lanes[0] * sheaf_cell_mass(row, cells[side], quads);
            SHEAF_UNROLLED
            for (int slot = 0; slot < 4 * quads; slot++)
                left[side][slot] -= slot ? mass * row[slot / 4].lanes[slot % 4] : mass;
        }
    }
    SHEAF_UNROLLED
    for (int side = 0; side < 2; side++) {
        float *real = sheaf_real_at(work, 0, indices[side]);
        SHEAF_UNROLLED
        for (int64_t slot = 0; slot < 4 * (int64_t)quads; slot++) {
            if (slot <= work->fields)
                work->residuals[slot * work->cells + indices[side]] = left[side][slot];
            if (slot > 0 && slot <= work->fields)
                real[(slot - 1) * 2 * work->plane_modes] = left[side][slot];
        }
    }
}

/* Over {1, runs of twice that many cells, SHEAF_LGCP_RUN}. It also lays them into the cleared spectra. A kernel takes
 * the registers of its widest branch, so few fields have one of their own. */
SHEAF_INLINED void sheaf_find_residuals(const sheaf_lgcp *work, sheaf_index at, int quads)
{
    const int first = 2 * SHEAF_LGCP_RUN * at.line + at.column;
    const int indices[] = {first, first + SHEAF_LGCP_RUN < work->cells ? first + SHEAF_LGCP_RUN : first};
    if (first < work->cells)
        sheaf_subtract_expected(work, indices, quads);
}

SHEAF_MAP_BY_LINE(sheaf_lgcp_residuals_of_few, sheaf_lgcp)
{
    sheaf_find_residuals(work, at, 1);
}

SHEAF_MAP_BY_LINE(sheaf_lgcp_residuals_of_many, sheaf_lgcp)
{
    if (work->quads == 2)
        sheaf_find_residuals(work, at, 2);
    else
        sheaf_find_residuals(work, at, 4);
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
    const int64_t cells = work->cells, cell = sheaf_min(sheaf_lgcp_cell(at), cells - 1),
                  field = at.plane - work->rasters;
    const float *values = field < 0 ? work->raster_values + at.plane * cells : work->g + field * cells;
    const float product = values[cell] * work->residuals[sheaf_max(1 + field, 0) * cells + cell];
    return sheaf_lgcp_cell(at) < cells ? product : 0; /* with no branch around them, a thread's loads overlap */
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

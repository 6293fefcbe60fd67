/* The fields' part of a step, over {fields, z times pieces, piece}; and the scalars'. */
#pragma once

#include "kernels/device/random.h"
#include "kernels/lgcp/state.h"

typedef struct {
    int z, in_plane, index;
    int octant, weight; /* which is 0 beyond the plane */
} sheaf_mode;

SHEAF_INLINED sheaf_mode sheaf_mode_at(const sheaf_lgcp *work, sheaf_index at)
{
    sheaf_mode mode = {at.line / work->pieces, at.line % work->pieces * work->piece + at.column};
    if (mode.in_plane >= work->plane_modes)
        return mode;
    const int fold = work->folds[mode.in_plane];
    mode.index = (mode.z * work->fields + at.plane) * work->plane_modes + mode.in_plane;
    mode.octant = (2 * mode.z > work->torus[2] ? work->torus[2] - mode.z : mode.z) * work->octant_plane + (fold >> 1);
    mode.weight = 1 + (fold & 1);
    return mode;
}

/* The root of a mode's eigenvalue, and its derivative by log rho. */
SHEAF_INLINED sheaf_pair sheaf_mode_root(const sheaf_lgcp *work, const sheaf_blend *blend, sheaf_mode mode)
{
    const sheaf_pair *entry = work->table + (int64_t)blend->node * work->octant + mode.octant;
    const sheaf_pair lower = entry[0], upper = entry[work->octant];
    const sheaf_pair root = {
        blend->value[0] * lower.x + blend->value[1] * lower.y + blend->value[2] * upper.x + blend->value[3] * upper.y,
        blend->slope[0] * (upper.x - lower.x) + blend->slope[1] * lower.y + blend->slope[2] * upper.y};
    return root;
}

SHEAF_MAP(sheaf_lgcp_colour, sheaf_lgcp)
{
    const sheaf_mode mode = sheaf_mode_at(work, at);
    if (mode.weight == 0)
        return;
    const sheaf_blend blend = work->blends[at.plane];
    const float root = sheaf_mode_root(work, &blend, mode).x;
    const sheaf_pair q = work->q[mode.index], coloured = {root * q.x, root * q.y};
    work->spectra[mode.index] = coloured;
}

SHEAF_INLINED void sheaf_keep_range_term(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->range_terms[at.plane * work->torus[2] * work->pieces + at.line] = total;
}

/* Kicks by the transformed residuals, and then follows the prior exactly. The sum is by Parseval's theorem. */
SHEAF_LINE_SUM(sheaf_lgcp_move_fields, sheaf_lgcp, sheaf_keep_range_term)
{
    const sheaf_mode mode = sheaf_mode_at(work, at);
    if (mode.weight == 0)
        return 0;
    const sheaf_blend blend = work->blends[at.plane];
    const sheaf_motion motion = *work->motion;
    const sheaf_pair root = sheaf_mode_root(work, &blend, mode), residual = work->spectra[mode.index];
    sheaf_pair q = work->q[mode.index], p = work->p[mode.index];
    const float term = (float)mode.weight * blend.sigma * root.y * (residual.x * q.x + residual.y * q.y);
    const float force = motion.kick * blend.sigma * root.x;
    p.x += force * residual.x, p.y += force * residual.y;
    q.x += motion.tangent * p.x, q.y += motion.tangent * p.y;
    p.x -= motion.sine * q.x, p.y -= motion.sine * q.y;
    q.x += motion.tangent * p.x, q.y += motion.tangent * p.y;
    work->q[mode.index] = q;
    work->p[mode.index] = p;
    return term;
}

typedef struct {
    sheaf_lgcp lgcp;
    sheaf_pair *values;
    sheaf_random first; /* the stream of mode 0 */
} sheaf_lgcp_noise;

/* The spectrum of real white noise, with no transform. In the planes that hold a mode and its mirror image, both draw
 * from the stream of the earlier one. */
SHEAF_MAP(sheaf_lgcp_draw_noise, sheaf_lgcp_noise)
{
    const int *torus = work->lgcp.torus, width = torus[0] / 2 + 1;
    const sheaf_mode mode = sheaf_mode_at(&work->lgcp, at);
    if (mode.weight == 0)
        return;
    int source = mode.index;
    float real = (float)M_SQRT1_2, imaginary = real;
    if (mode.weight == 1) {
        const int z = (torus[2] - mode.z) % torus[2], y = (torus[1] - mode.in_plane / width) % torus[1];
        const int mirror =
            (z * work->lgcp.fields + at.plane) * work->lgcp.plane_modes + y * width + mode.in_plane % width;
        if (mirror == source)
            real = 1, imaginary = 0;
        else if (mirror < source)
            source = mirror, imaginary = -imaginary;
    }
    sheaf_random stream = work->first;
    sheaf_pair value;
    stream.element += (uint64_t)source;
    sheaf_random_normals(&stream, &value.x, &value.y);
    value.x *= real, value.y *= imaginary;
    work->values[mode.index] = value;
}

SHEAF_SUM(sheaf_lgcp_noise_energy, sheaf_lgcp_noise)
{
    const sheaf_mode mode = sheaf_mode_at(&work->lgcp, at);
    const sheaf_pair value = work->values[mode.index];
    return mode.weight * ((double)value.x * value.x + (double)value.y * value.y) / 2;
}

/* What the fields' steps need of a scalar. */
SHEAF_INLINED void sheaf_publish_scalar(const sheaf_lgcp *work, int index)
{
    const int field = index - work->columns - work->rasters;
    const double position = work->scalars[index].position;
    if (field >= 0 && field < work->fields)
        work->blends[field].sigma = (float)position;
    if (field < work->fields)
        return;
    sheaf_blend *blend = work->blends + field - work->fields;
    const double place = (position - work->nodes.first) / work->nodes.step,
                 node = fmin(fmax(floor(place), 0.0), work->nodes.count - 2.0);
    const float t = (float)(place - node), u = 1 - t, per_step = (float)(1 / work->nodes.step);
    blend->node = (int)node;
    blend->value[0] = u * u * (1 + 2 * t), blend->value[1] = t * u * u;
    blend->value[2] = t * t * (1 + 2 * u), blend->value[3] = -t * t * u;
    blend->slope[0] = 6 * t * u * per_step, blend->slope[1] = u * (1 - 3 * t) * per_step,
    blend->slope[2] = t * (1 - 3 * u) * per_step;
}

/* Over {1, 1, scalars}. */
SHEAF_MAP(sheaf_lgcp_publish, sheaf_lgcp)
{
    sheaf_publish_scalar(work, at.column);
}

/* A kick and a drift, which bounces between the bounds as often as it takes. */
SHEAF_INLINED void sheaf_move_scalar(const sheaf_lgcp *work, sheaf_index at, double gradient)
{
    sheaf_scalar scalar = work->scalars[at.line];
    if (scalar.variance == 0)
        return;
    scalar.momentum += work->motion->kick * (gradient + scalar.slope - scalar.precision * scalar.position);
    scalar.position += work->motion->drift * scalar.variance * scalar.momentum;
    if (scalar.position < scalar.lower || scalar.position > scalar.upper) {
        const double width = scalar.upper - scalar.lower, folded = remainder(scalar.position - scalar.lower, 2 * width);
        scalar.position = scalar.lower + fabs(folded);
        scalar.momentum *= folded < 0 ? -1 : 1;
    }
    work->scalars[at.line] = scalar;
    sheaf_publish_scalar(work, at.line);
}

/* Over {1, scalars, the most terms of any}. */
SHEAF_LINE_SUM(sheaf_lgcp_move_scalars, sheaf_lgcp, sheaf_move_scalar)
{
    const int coefficient = at.line - work->columns, field = coefficient - work->rasters - work->fields,
              lines = work->torus[2] * work->pieces;
    if (field >= 0)
        return at.column < lines ? work->range_terms[field * lines + at.column] : 0;
    if (coefficient >= 0)
        return at.column < work->cell_lines ? work->cell_terms[coefficient * work->cell_lines + at.column] : 0;
    return at.column == 0 ? work->residuals[(int64_t)(1 + work->fields) * work->cells + at.line] : 0;
}

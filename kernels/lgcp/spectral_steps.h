/* The fields' part of a step, over {fields, mode lines, piece} of the octant; and the scalars'. */
#pragma once

#include "kernels/device/random.h"
#include "kernels/lgcp/modes.h"

enum { SHEAF_ORBIT = 4 };

/* The modes with one eigenvalue: a mode of the octant, and its mirror images in y, in z and in both. A thread takes
 * them together, so that it has many loads in flight and reads the table once. */
typedef struct {
    int modes[SHEAF_ORBIT];
    bool has[SHEAF_ORBIT]; /* false for an image that is the mode itself, and for all beyond the plane */
    int octant;
    float weight; /* 2 if the half spectrum lacks their conjugates, and otherwise 1 */
} sheaf_orbit;

SHEAF_INLINED sheaf_orbit sheaf_orbit_at(const sheaf_lgcp *work, sheaf_index at)
{
    const int *torus = work->torus, width = torus[0] / 2 + 1;
    const int z = at.line / work->pieces, place = at.line % work->pieces * work->piece + at.column;
    const bool inside = place < work->octant_plane;
    const int y = inside ? place / width : 0, x = inside ? place % width : 0;
    const int ys[2] = {y, y ? torus[1] - y : 0}, zs[2] = {z, z ? torus[2] - z : 0};
    sheaf_orbit orbit = {{0}, {0}, z * work->octant_plane + y * width + x, x > 0 && x < width - 1 ? 2.0f : 1.0f};
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++) {
        orbit.modes[image] = (zs[image / 2] * work->fields + at.plane) * work->plane_modes + ys[image % 2] * width + x;
        orbit.has[image] = inside && (image % 2 == 0 || ys[1] != y) && (image / 2 == 0 || zs[1] != z);
    }
    return orbit;
}

SHEAF_INLINED void sheaf_orbit_load(const sheaf_orbit *orbit, const sheaf_pair *spectra, sheaf_pair values[SHEAF_ORBIT])
{
    const sheaf_pair none = {0, 0};
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++)
        values[image] = orbit->has[image] ? spectra[orbit->modes[image]] : none;
}

SHEAF_INLINED void sheaf_orbit_store(const sheaf_orbit *orbit, const sheaf_pair values[SHEAF_ORBIT],
                                     sheaf_pair *spectra)
{
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++)
        if (orbit->has[image])
            spectra[orbit->modes[image]] = values[image];
}

/* The root of its eigenvalue, and the derivative of that by log rho. */
SHEAF_INLINED sheaf_pair sheaf_orbit_root(const sheaf_lgcp *work, const sheaf_blend *blend, const sheaf_orbit *orbit)
{
    const sheaf_pair *entry = work->table + (int64_t)blend->node * work->octant + orbit->octant;
    return sheaf_blended_root(blend, entry[0], entry[work->octant]);
}

SHEAF_MAP(sheaf_lgcp_colour, sheaf_lgcp)
{
    const sheaf_orbit orbit = sheaf_orbit_at(work, at);
    const sheaf_blend blend = work->blends[at.plane];
    sheaf_pair q[SHEAF_ORBIT];
    sheaf_orbit_load(&orbit, work->q, q);
    const float root = sheaf_orbit_root(work, &blend, &orbit).x;
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++)
        q[image].x *= root, q[image].y *= root;
    sheaf_orbit_store(&orbit, q, work->spectra);
}

SHEAF_INLINED void sheaf_keep_range_term(const sheaf_lgcp *work, sheaf_index at, double total)
{
    work->range_terms[at.plane * work->range_parts + at.line] = total;
}

/* The sum is by Parseval's theorem. */
SHEAF_LINE_SUM(sheaf_lgcp_move_fields, sheaf_lgcp, sheaf_keep_range_term)
{
    const sheaf_orbit orbit = sheaf_orbit_at(work, at);
    const sheaf_blend blend = work->blends[at.plane];
    const sheaf_motion motion = *work->motion;
    sheaf_pair residuals[SHEAF_ORBIT], q[SHEAF_ORBIT], p[SHEAF_ORBIT];
    sheaf_orbit_load(&orbit, work->spectra, residuals);
    sheaf_orbit_load(&orbit, work->q, q);
    sheaf_orbit_load(&orbit, work->p, p);
    const sheaf_pair root = sheaf_orbit_root(work, &blend, &orbit);
    float product = 0;
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++) {
        product += residuals[image].x * q[image].x + residuals[image].y * q[image].y;
        sheaf_move_mode(&motion, motion.kick * blend.sigma * root.x, residuals[image], q + image, p + image);
    }
    sheaf_orbit_store(&orbit, q, work->q);
    sheaf_orbit_store(&orbit, p, work->p);
    return orbit.weight * blend.sigma * root.y * product;
}

typedef struct {
    sheaf_lgcp lgcp;
    sheaf_pair *values;
    sheaf_random first; /* the stream of mode 0 */
} sheaf_lgcp_noise;

/* The spectrum of real white noise, with no transform. Where the half spectrum has a mode's conjugate, that is its
 * image in both y and z. */
SHEAF_MAP(sheaf_lgcp_draw_noise, sheaf_lgcp_noise)
{
    const sheaf_orbit orbit = sheaf_orbit_at(&work->lgcp, at);
    sheaf_pair values[SHEAF_ORBIT];
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++) {
        const int own = orbit.modes[image],
                  conjugate = orbit.weight == 1 ? orbit.modes[SHEAF_ORBIT - 1 - image] : INT32_MAX;
        sheaf_random stream = work->first;
        stream.element += (uint64_t)sheaf_min(own, conjugate);
        values[image].x = values[image].y = 0;
        if (orbit.has[image])
            sheaf_random_normals(&stream, &values[image].x, &values[image].y);
        values[image].x *= own == conjugate ? 1 : (float)M_SQRT1_2;
        values[image].y *= own == conjugate ? 0 : own < conjugate ? (float)M_SQRT1_2 : -(float)M_SQRT1_2;
    }
    sheaf_orbit_store(&orbit, values, work->values);
}

SHEAF_SUM(sheaf_lgcp_noise_energy, sheaf_lgcp_noise)
{
    const sheaf_orbit orbit = sheaf_orbit_at(&work->lgcp, at);
    sheaf_pair values[SHEAF_ORBIT];
    float squares = 0;
    sheaf_orbit_load(&orbit, work->values, values);
    SHEAF_UNROLLED
    for (int image = 0; image < SHEAF_ORBIT; image++)
        squares += values[image].x * values[image].x + values[image].y * values[image].y;
    return orbit.weight * squares / 2;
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
    const int raster = at.line - work->columns, sigma = raster - work->rasters, rho = sigma - work->fields;
    if (rho >= 0)
        return at.column < work->range_parts ? work->range_terms[rho * work->range_parts + at.column] : 0;
    if (sigma >= 0)
        return at.column < work->sigma_parts
                   ? work->cell_terms[work->rasters * work->cell_lines + sigma * work->sigma_parts + at.column]
                   : 0;
    if (raster >= 0)
        return at.column < work->cell_lines ? work->cell_terms[raster * work->cell_lines + at.column] : 0;
    return at.column == 0 ? work->residuals[(int64_t)(1 + work->fields) * work->cells + at.line] : 0;
}

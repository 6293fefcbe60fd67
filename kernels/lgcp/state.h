/* What the steps of a log-Gaussian Cox process work on, in the notation of docs/lgcp.md. Pointers are to the device.
 *
 * Each field's white noise and its momentum are held as half spectra, [z][field][y][x / 2 + 1]. With z outermost, the
 * planes that hold the mask are one run, and the others need no transform within the plane. */
#pragma once

#include "kernels/device/packs.h"
#include "kernels/device/step.h"

enum { SHEAF_MOST_FIELDS = 15 };

/* The cells of a step's line; and the cells and the groups that one thread integrates over. */
enum { SHEAF_LGCP_LINE = 1024, SHEAF_LGCP_CHUNK = 64, SHEAF_LGCP_BUNDLE = 4 };

/* Values of log rho, evenly spaced. */
typedef struct {
    int count;
    double first, step;
} sheaf_nodes;

/* The scalars are beta, the rasters' coefficients, sigma and log rho, in that order. */
typedef struct {
    double position, momentum;
    double variance;         /* the inverse of its mass; 0 if it is fixed */
    double precision, slope; /* its log prior is slope x - precision x^2 / 2 */
    double lower, upper;
} sheaf_scalar;

/* Of a step. The fields turn by three shears, which unlike a rotation in float32 keep their volume. */
typedef struct __attribute__((aligned(16))) {
    float kick, drift;
    float tangent, sine; /* of half the drift, and of all of it */
} sheaf_motion;

/* A field's sigma, and the Hermite weights of the table at its rho. */
typedef struct __attribute__((aligned(16))) {
    float value[4]; /* of the lower node's root and rise, and the upper's */
    float slope[3]; /* of the roots' difference, and the two rises */
    int node;
    float sigma;
} sheaf_blend;

/* A study takes its integral from a few groups: from one exactly, or from the nodes around its row. */
typedef struct {
    int other; /* a group of this study, or a study of this group */
    float weight;
} sheaf_link;

typedef struct {
    const int *starts; /* [one more than there are] */
    const sheaf_link *links;
} sheaf_links;

/* A side of the torus as the product of two radices. */
typedef struct {
    int outer, inner;
    int per_outer; /* 2^16 / outer, rounded up */
} sheaf_radices;

/* For the transforms of fused.h. */
typedef struct {
    sheaf_radices axes[3];
    int planes, pairs; /* of the mask's box; and half its rows, rounded up */
    int pair_pitch;
    const int *first_cells; /* [planes + 1] */
} sheaf_lgcp_volume;

typedef struct {
    int fields, columns, rasters;
    sheaf_scalar *scalars;
    sheaf_motion *motion;
    sheaf_blend *blends;

    int torus[3], plane_modes;
    int octant, octant_plane;
    int pieces, piece; /* a plane of the octant is cut into pieces, which are a step's lines */
    int mode_lines;
    sheaf_lgcp_volume volume;
    sheaf_nodes nodes;
    const sheaf_pair *table;
    sheaf_pair *q, *p, *spectra; /* the last is transformed in place */
    double *range_terms;         /* [field][range_parts] of the gradient by log rho */
    int range_parts;

    int cells, cell_lines, quads;
    const int *places;                        /* of field 0 among the spectra's floats, or see sheaf_volume_place */
    const float *log_volumes, *raster_values; /* base 2, over the largest; [raster][cell] */
    double log_volume;                        /* of the largest */
    float *g;                                 /* [field][cell] */
    sheaf_quad *exponents;                    /* [cell][quads], base 2: of volume and rasters, and then each sigma g */
    const float *counts;                      /* [1 + field][cell]: of points, and then T */
    float *residuals;                         /* the same, less what is expected; and then the gradient by beta */
    double *cell_terms;                       /* of the gradients: [raster][cell line], and [field][sigma_parts] */
    int sigma_parts;

    int groups, bundles, chunks; /* the last bundle is filled up with rows of zeros */
    sheaf_quad *rows;            /* [group][quads]: W, and then the spatial covariates */
    float *chunk_sums;           /* [group][chunk] */
    double *integrals;           /* S */
    sheaf_links by_study, by_group;
    int links;

    int studies, publications;          /* this rank's, with each publication's studies together */
    double kappa;                       /* 0 for no publication effects */
    const int *first_studies;           /* [publication + 1] */
    const double *design, *points;      /* [study][column] and [study] */
    double *rates, *expected, *effects; /* of each study: exp(z beta), Lambda, and the mean of alpha if there is one */
    double *study_terms;
} sheaf_lgcp;

SHEAF_SHARED const sheaf_scalar *sheaf_lgcp_sigma(const sheaf_lgcp *work, int field)
{
    return work->scalars + work->columns + work->rasters + field;
}

/* Of the gradient by any scalar. */
SHEAF_SHARED int sheaf_most_terms(const sheaf_lgcp *work)
{
    return (int)sheaf_max(work->range_parts, sheaf_max(work->sigma_parts, work->cell_lines));
}

SHEAF_SHARED int sheaf_lgcp_cell(sheaf_index at)
{
    return at.line * SHEAF_LGCP_LINE + at.column;
}

/* Each use of random numbers has its own streams: an element of it, in a chain. The iteration is the round. */
enum {
    SHEAF_FIELD_START,
    SHEAF_FIELD_MOMENTA,
    SHEAF_SCALAR_START,
    SHEAF_SCALAR_DRAWS,
    SHEAF_EFFECT_DRAWS,
    SHEAF_SIMULATED_POINTS
};

SHEAF_SHARED uint64_t sheaf_lgcp_element(int use, int64_t chain, int64_t element)
{
    return (uint64_t)use << 56 | (uint64_t)chain << 36 | (uint64_t)element;
}

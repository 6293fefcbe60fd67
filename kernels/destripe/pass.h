/* An iteration's one pass over the pixels of a batch of images f, given the stripes b:
 *
 *     z = dual + gain D(f - b),   q = z / max(1, |z|),   dual = z + relaxation (q - z),   divergence = D'q
 *
 * A missing pixel is NaN, and a difference that touches one, or a free boundary, counts as 0. */
#pragma once

#include "kernels/device/packs.h"
#include "kernels/device/step.h"

enum { SHEAF_STRIP_TERMS = 8, SHEAF_MOST_STRIP_ROWS = 128, SHEAF_ROWS_AT_ONCE = 8 };

typedef enum { SHEAF_AT_REST, SHEAF_SOLVING, SHEAF_SETTLING } sheaf_image_stage;

typedef struct {
    sheaf_image_stage stage; /* a pass gives zeros unless it is solving */
    float strengths[2];      /* of the two powers */
} sheaf_image_state;

typedef struct {
    int count, rows, columns;
    /* Unless it is fused, a strip has a multiple of SHEAF_ROWS_AT_ONCE, less the row above if there is no basis. */
    int strip_rows, strips, tiles;
    bool free_boundary, measures;
    float gain, relaxation;
    const sheaf_image_state *states;
    float *images;
    sheaf_pair *dual, *next_dual; /* two, since neighbours read the old one */
    /* With a basis these are [strip][term][column], as in band.h, and otherwise [row][column]. */
    const float *basis;
    float *stripes, *divergence;
    int pitch;
    int64_t stride;
    sheaf_pair *sums; /* [image][strip][tile] of sheaf_slack_and_length, if it measures */
} sheaf_stripe_pass;

/* The columns of a tile, and the rows of a strip that has no basis. */
int sheaf_stripe_pass_tile(const sheaf_device *device, int columns);
int sheaf_stripe_pass_rows(const sheaf_device *device);

sheaf_status sheaf_stripe_pass_run(sheaf_device *device, const sheaf_stripe_pass *pass);
sheaf_status sheaf_stripe_pass_cuda(sheaf_device *device, const sheaf_stripe_pass *pass);

/* A warp, less a lane on either side for the neighbours. */
enum { SHEAF_CUDA_TILE = 30 };

/* A lane takes two columns if every row starts at an even address. */
static inline int sheaf_lane_columns(int columns)
{
    return columns % 2 ? 1 : 2;
}

SHEAF_SHARED float sheaf_or_zero(float difference)
{
    return isnan(difference) ? 0 : difference;
}

/* What takes a vector of this squared length into the unit ball. */
SHEAF_SHARED float sheaf_shrinkage(float square)
{
#ifdef __CUDA_ARCH__
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(square) : "f"(fmaxf(square, 1))); /* rsqrtf would check for subnormals */
    return square;
#else
    return 1 / sqrtf(sheaf_greater(square, 1));
#endif
}

/* Returns q. */
SHEAF_SHARED sheaf_pair sheaf_dual_step(sheaf_pair *dual, sheaf_pair gradient, float gain, float relaxation)
{
    const sheaf_pair z = {dual->x + gain * gradient.x, dual->y + gain * gradient.y};
    const float shrinkage = sheaf_shrinkage(z.x * z.x + z.y * z.y), kept = 1 + relaxation * (shrinkage - 1);
    const sheaf_pair q = {z.x * shrinkage, z.y * shrinkage};
    dual->x = z.x * kept;
    dual->y = z.y * kept;
    return q;
}

/* A pixel's part of the duality gap, and of the total variation. */
SHEAF_SHARED sheaf_pair sheaf_slack_and_length(sheaf_pair gradient, sheaf_pair q)
{
    const float length = sqrtf(gradient.x * gradient.x + gradient.y * gradient.y);
    const sheaf_pair terms = {length - q.x * gradient.x - q.y * gradient.y, length};
    return terms;
}

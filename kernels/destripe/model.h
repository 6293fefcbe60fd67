/* What stripes look like, and the grid on which they are solved for (Fehrenbach, Weiss and Lorenzo 2012,
 * doi:10.1109/TIP.2012.2206037). Shapes are [z][y][x], with a depth of 1 for an image. */
#pragma once

#include "src/numeric.h"
#include "src/status.h"

enum { SHEAF_MOST_FILTERS = 16 };

typedef enum { SHEAF_GABOR, SHEAF_DIRAC, SHEAF_KERNEL } sheaf_filter_kind;

typedef struct {
    sheaf_filter_kind kind;
    double level;
    double sigmas[3], angles[3]; /* x, y, z, as users give them; degrees about each */
    double frequency, phase;
    const float *kernel;
    int kernel_shape[3];
} sheaf_filter;

/* In a volume it is one slice thick. */
sheaf_filter sheaf_flat_gabor(double level, double sigma_x, double sigma_y, double angle);

typedef struct {
    int shape[3];
    double spacing[3];
    bool free_boundary;
    bool unfloored; /* at an odd size a Gabor's centre then lies between two pixels, as pyvsnr has it */
    int filter_count;
    sheaf_filter filters[SHEAF_MOST_FILTERS];
} sheaf_stripe_model;

typedef struct {
    bool turned; /* rows and columns change places, so that the stripes run down */
    bool free_boundary;
    int image[3], size[3]; /* the image lies in a corner; the rest keeps the stripes' two ends apart */
    float weights[3];      /* of the differences */
} sheaf_stripe_grid;

sheaf_stripe_grid sheaf_stripe_grid_of(const sheaf_stripe_model *model);

SHEAF_SHARED int64_t sheaf_voxels(const int shape[3])
{
    return (int64_t)shape[0] * shape[1] * shape[2];
}

/* The squared response of a difference along `axis` to frequency `index`. */
double sheaf_difference_response(const sheaf_stripe_grid *grid, int axis, int index);

/* The stripes' spectrum has a part that grows with an image's strength, and that of the kernels, which does not. */
enum { SHEAF_RELATIVE_POWER, SHEAF_FIXED_POWER, SHEAF_POWERS };

/* Each is [z][y][x / 2 + 1] from malloc, and the fixed one is NULL if there is no kernel. */
sheaf_status sheaf_stripe_powers(const sheaf_stripe_model *model, const sheaf_stripe_grid *grid, int threads,
                                 float *powers[SHEAF_POWERS]);

/* The modified Shepp-Logan head: ten ellipsoids in a cube from -1 to 1, which the volume spans along each axis. */
#pragma once

#include "kernels/tomo/cone.h"

/* Draws some slices of a volume of `shape` into host memory, with edge voxels partly filled. */
void sheaf_phantom_draw(sheaf_shape shape, sheaf_range slices, float *values, int threads);

/* Its exact line integrals through the middle of each pixel of some views, [view][row][bin]. Unless it is a `cone`,
 * each row is the middle of a slice. */
void sheaf_phantom_project(const sheaf_cone_projection *projection, bool cone, sheaf_range views, float *values,
                           int threads);

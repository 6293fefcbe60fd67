/* The modified Shepp-Logan head: ten ellipsoids in a cube from -1 to 1, which the volume spans along each axis. */
#pragma once

#include "src/box.h"

/* Draws some slices of a volume of `shape` into host memory, with edge voxels partly filled. */
void sheaf_phantom_draw(sheaf_shape shape, sheaf_range slices, float *values, int threads);

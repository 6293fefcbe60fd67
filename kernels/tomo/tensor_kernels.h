/* The tensor-core kernels. Those for Ampere run on later cards too, and fit more geometries than those for Hopper. */
#pragma once

#include "kernels/tomo/projector_kernel.h"

extern const sheaf_projector_kernel sheaf_ampere_forward_projector, sheaf_ampere_back_projector;
extern const sheaf_projector_kernel sheaf_hopper_forward_projector, sheaf_hopper_back_projector;

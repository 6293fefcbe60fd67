/* Makes the CUDA half of the point process's steps. */
#include "kernels/lgcp/fused.cuh"

extern "C" {
#include "kernels/lgcp/draw_steps.h"
#include "kernels/lgcp/spectral_steps.h"
}

/* Makes the CUDA half of the point process's steps. */
extern "C" {
#include "kernels/lgcp/draw_steps.h"
#include "kernels/lgcp/spectral_steps.h"
}

/* Makes the CUDA half of destriping's steps. */
extern "C" {
#include "kernels/destripe/image_steps.h"
#include "kernels/destripe/spectral_steps.h"
}

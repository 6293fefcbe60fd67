/* Makes the CUDA half of tomography's steps. */
extern "C" {
#include "kernels/tomo/cleaning_steps.h"
#include "kernels/tomo/finishing.h"
#include "kernels/tomo/noise.h"
#include "kernels/tomo/ramp_rows.h"
#include "kernels/tomo/ring_steps.h"
#include "kernels/tomo/solver_steps.h"
}

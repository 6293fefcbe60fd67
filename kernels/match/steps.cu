/* Makes the CUDA half of matching's steps. */
extern "C" {
#include "kernels/match/arc_steps.h"
#include "kernels/match/beam_steps.h"
#include "kernels/match/hive_steps.h"
#include "kernels/match/index_steps.h"
#include "kernels/match/vertex_steps.h"
}

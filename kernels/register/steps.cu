/* Makes the CUDA half of registration's steps. */
extern "C" {
#include "kernels/register/chain.h"
#include "kernels/register/correlation_steps.h"
#include "kernels/register/density_steps.h"
#include "kernels/register/field_steps.h"
#include "kernels/register/flow_steps.h"
#include "kernels/register/overlap_steps.h"
#include "kernels/register/pyramid.h"
}

#include "kernels/register/density_tables.cuh"
#include "kernels/register/histogram.cuh"

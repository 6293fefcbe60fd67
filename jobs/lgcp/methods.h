#pragma once

#include "mpi/job.h"

extern const sheaf_method sheaf_lgcp_method, sheaf_simulate_points_method;

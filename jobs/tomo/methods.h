#pragma once

#include "mpi/job.h"

extern const sheaf_method sheaf_phantom_method, sheaf_project_method, sheaf_backproject_method, sheaf_recon_method;

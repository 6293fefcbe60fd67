#pragma once

#include "mpi/job.h"

extern const sheaf_method sheaf_destripe_method;

/* Facts about this host. */
#pragma once

#include <stdint.h>

int sheaf_host_cores(void);

/* The memory that is available, within any limit of this process's control group: Slurm and containers set one. */
int64_t sheaf_host_memory(void);

/* NCCL under a team, on the team's device. Every wait has the team's deadline. */
#pragma once

#include "mpi/team.h"

typedef struct sheaf_nccl sheaf_nccl;

/* 22809 for 2.28.9; 0 in a build without NCCL. */
int sheaf_nccl_version(void);

sheaf_status sheaf_nccl_open(sheaf_team *team, sheaf_nccl **nccl);
void sheaf_nccl_close(sheaf_nccl *nccl, bool healthy);

/* A failure here leaves the other ranks inside the collective, so it is SHEAF_LOST. */
sheaf_status sheaf_nccl_sum(sheaf_team *team, void *values, sheaf_type type, int64_t count);
sheaf_status sheaf_nccl_broadcast(sheaf_team *team, void *bytes, int64_t count, int root);
/* `target` or `source` is -1 for none. */
sheaf_status sheaf_nccl_shift(sheaf_team *team, int target, int source, const char *sent, char *received,
                              int64_t bytes);
sheaf_status sheaf_nccl_drain(sheaf_team *team); /* waits for what is queued */
sheaf_status sheaf_nccl_abandon(sheaf_team *team);

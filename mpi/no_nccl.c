/* Stands where nccl.c would in a build without NCCL. */
#include "mpi/nccl_link.h"

static sheaf_status absent(void)
{
    return sheaf_fail(SHEAF_BAD_INPUT, "this build has no NCCL");
}

int sheaf_nccl_version(void)
{
    return 0;
}

sheaf_status sheaf_nccl_open(sheaf_team *team, sheaf_nccl **nccl)
{
    (void)team, (void)nccl;
    return absent();
}

void sheaf_nccl_close(sheaf_nccl *nccl, bool healthy)
{
    (void)nccl, (void)healthy;
}

sheaf_status sheaf_nccl_sum(sheaf_team *team, void *values, sheaf_type type, int64_t count)
{
    (void)team, (void)values, (void)type, (void)count;
    return absent();
}

sheaf_status sheaf_nccl_broadcast(sheaf_team *team, void *bytes, int64_t count, int root)
{
    (void)team, (void)bytes, (void)count, (void)root;
    return absent();
}

sheaf_status sheaf_nccl_shift(sheaf_team *team, int target, int source, const char *sent, char *received, int64_t bytes)
{
    (void)team, (void)target, (void)source, (void)sent, (void)received, (void)bytes;
    return absent();
}

sheaf_status sheaf_nccl_drain(sheaf_team *team)
{
    (void)team;
    return absent();
}

sheaf_status sheaf_nccl_abandon(sheaf_team *team)
{
    (void)team;
    return absent();
}

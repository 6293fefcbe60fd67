#include "mpi/nccl_link.h"
#include "mpi/team_mpi.h"
#include "src/clock.h"

#include <assert.h>
#include <nccl.h>
#include <stdlib.h>

/* A full queue would block a launch, and that has no deadline. So after this many calls a queue is drained. */
enum { LONGEST_QUEUE = 32 };

struct sheaf_nccl {
    ncclComm_t comm;
};

int sheaf_nccl_version(void)
{
    int version = 0;
    ncclGetVersion(&version);
    return version;
}

static sheaf_status check(ncclResult_t result)
{
    if (result == ncclSuccess || result == ncclInProgress)
        return SHEAF_OK;
    const char *detail = ncclGetLastError(NULL);
    return sheaf_fail(SHEAF_FAILED, "NCCL failed: %s", detail && *detail ? detail : ncclGetErrorString(result));
}

/* Network errors come late or never, so this polls: first until NCCL has queued the work, then, if `draining`, until it
 * is done. */
static sheaf_status complete(sheaf_team *team, ncclComm_t comm, ncclResult_t result, bool draining)
{
    SHEAF_CHECK(check(result));
    for (const double start = sheaf_now();;) {
        bool idle = false;
        SHEAF_CHECK(check(ncclCommGetAsyncError(comm, &result)));
        SHEAF_CHECK(check(result));
        if (result == ncclSuccess && !draining)
            return SHEAF_OK;
        if (result == ncclSuccess)
            SHEAF_CHECK(team->device->ops->is_idle(team->device, &idle));
        if (idle)
            return SHEAF_OK;
        SHEAF_CHECK(sheaf_team_pause(team, start));
    }
}

sheaf_status sheaf_nccl_open(sheaf_team *team, sheaf_nccl **nccl)
{
    ncclUniqueId id = {0};
    sheaf_status status = SHEAF_NEW(nccl, 1);
    if (status == SHEAF_OK && team->rank == 0)
        status = check(ncclGetUniqueId(&id));
    SHEAF_CHECK(sheaf_team_agree(team, status));
    assert(*nccl);
    SHEAF_CHECK(sheaf_team_tell(team, &id, sizeof id));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0; /* only then is it safe to abort */
    const ncclResult_t result = ncclCommInitRankConfig(&(*nccl)->comm, team->size, id, team->rank, &config);
    return complete(team, (*nccl)->comm, result, true);
}

void sheaf_nccl_close(sheaf_nccl *nccl, bool healthy)
{
    if (nccl && nccl->comm)
        (healthy ? ncclCommDestroy : ncclCommAbort)(nccl->comm);
    free(nccl);
}

sheaf_status sheaf_nccl_abandon(sheaf_team *team)
{
    team->root->lost = true;
    if (team->nccl->comm)
        ncclCommAbort(team->nccl->comm); /* ends its kernel, which would keep the card from freeing memory */
    team->nccl->comm = NULL;
    return SHEAF_LOST;
}

static sheaf_status finish_collective(sheaf_team *team, ncclResult_t result)
{
    team->queued = team->queueing ? (team->queued + 1) % LONGEST_QUEUE : 0;
    return complete(team, team->nccl->comm, result, team->queued == 0) == SHEAF_OK ? SHEAF_OK
                                                                                   : sheaf_nccl_abandon(team);
}

sheaf_status sheaf_nccl_drain(sheaf_team *team)
{
    return finish_collective(team, ncclSuccess);
}

sheaf_status sheaf_nccl_sum(sheaf_team *team, void *values, sheaf_type type, int64_t count)
{
    const ncclDataType_t element = type == SHEAF_INT64 ? ncclInt64 : type == SHEAF_FLOAT64 ? ncclFloat64 : ncclFloat32;
    return finish_collective(
        team, ncclAllReduce(values, values, (size_t)count, element, ncclSum, team->nccl->comm, team->device->stream));
}

/* The end of a group reports the errors of the calls in it. */
sheaf_status sheaf_nccl_shift(sheaf_team *team, int target, int source, const char *sent, char *received, int64_t bytes)
{
    ncclGroupStart();
    if (target >= 0)
        ncclSend(sent, (size_t)bytes, ncclUint8, target, team->nccl->comm, team->device->stream);
    if (source >= 0)
        ncclRecv(received, (size_t)bytes, ncclUint8, source, team->nccl->comm, team->device->stream);
    return finish_collective(team, ncclGroupEnd());
}

sheaf_status sheaf_nccl_broadcast(sheaf_team *team, void *bytes, int64_t count, int root)
{
    return finish_collective(
        team, ncclBroadcast(bytes, bytes, (size_t)count, ncclUint8, root, team->nccl->comm, team->device->stream));
}

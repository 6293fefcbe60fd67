/* What a rank takes of its host: a card, cores and memory. */
#pragma once

#include "mpi/controls.h"
#include "mpi/team.h"
#include "src/log.h"

typedef struct {
    sheaf_device *device; /* where phases compute */
    sheaf_device *host;   /* the CPU, whatever that is */
    int64_t host_bytes, device_bytes;
    bool cards_shared; /* anywhere in the job */
} sheaf_binding;

/* Collective. Logs what it chose. */
sheaf_status sheaf_bind(sheaf_team *world, const sheaf_controls *controls, const sheaf_log *log,
                        sheaf_binding *binding);
void sheaf_unbind(sheaf_binding *binding);

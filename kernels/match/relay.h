/* minsum's round over the vertices as one kernel, for a card that has all of the pattern's edges. */
#pragma once

#include "kernels/match/messages.h"

/* Of shared memory, which any card gives a block unasked. */
enum { SHEAF_MOST_RELAY_BYTES = 48 << 10 };

/* Odd, so that a warp's vertices lie in different banks. */
SHEAF_SHARED int sheaf_relay_pitch(const sheaf_messages *work)
{
    return sheaf_tally_columns(work) | 1;
}

SHEAF_SHARED int sheaf_relay_bytes(const sheaf_messages *work)
{
    return SHEAF_RUN * sheaf_relay_pitch(work) * (int)sizeof(float);
}

/* As sheaf_believe and then sheaf_send, but the beliefs are not stored. */
sheaf_status sheaf_relay_cuda(sheaf_device *device, const sheaf_messages *work);

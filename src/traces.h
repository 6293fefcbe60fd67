/* Draws chains as an SVG file, a panel for each scalar. */
#pragma once

#include "src/status.h"

typedef struct {
    const char *name;
    const double *values; /* [chain][draw], with `stride` from one to the next */
    int stride;
} sheaf_trace;

sheaf_status sheaf_traces_write(const char *name, const sheaf_trace *traces, int count, int chains, int draws);

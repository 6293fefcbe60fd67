/* A model on a rank's device. */
#pragma once

#include "jobs/lgcp/model.h"
#include "kernels/device/pool.h"
#include "kernels/lgcp/fused.h"
#include "mpi/phase.h"

typedef struct {
    sheaf_pool pool;
    sheaf_lgcp work;
    sheaf_range publications;          /* this rank's */
    int64_t modes;                     /* of all fields */
    sheaf_pair *resting;               /* q before the path in hand */
    const sheaf_lgcp_fused_ops *fused; /* or NULL, and then there are these plans */
    sheaf_fft *plane_fft, *depth_fft;
    double *totals, *line_totals; /* room for LGCP_TOTALS, and for the lines of any SHEAF_SUM */
} lgcp_workspace;

enum { LGCP_TOTALS = 4 * SHEAF_MOST_FIELDS + LGCP_MOST_COLUMNS + 1 };

sheaf_status lgcp_workspace_measure(const lgcp_model *model, const sheaf_worker *worker, sheaf_needs *needs);
sheaf_status lgcp_workspace_begin(const lgcp_model *model, const sheaf_worker *worker, lgcp_workspace *space);
void lgcp_workspace_end(lgcp_workspace *space);

/* The floats of all fields' spectra. */
int64_t lgcp_spectrum_floats(const lgcp_model *model);

static inline sheaf_extent lgcp_over_cells(const sheaf_lgcp *work, int planes)
{
    return (sheaf_extent){planes, work->cell_lines, (int)sheaf_min(work->cells, SHEAF_LGCP_LINE)};
}

static inline sheaf_extent lgcp_over_modes(const sheaf_lgcp *work)
{
    return (sheaf_extent){work->fields, work->mode_lines, work->piece};
}

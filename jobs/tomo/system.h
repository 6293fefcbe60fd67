/* A rank's part of the equations A x = p, and products with the whole of A. A team divides the views, or the slices.
 * Lengths are in voxels, so that no solver depends on their unit. */
#pragma once

#include "kernels/tomo/cone.h"
#include "kernels/tomo/slab.h"
#include "mpi/phase.h"

enum { TOMO_VIEW_STEP = 2 /* views are repaired and filtered in pairs */ };

/* Narrows a box of projections to a rank's views. */
sheaf_box tomo_own_views(const sheaf_worker *worker, sheaf_box projections);

typedef struct {
    sheaf_range slices; /* where they are not all found together, the most in a piece */
    sheaf_box rays;
    sheaf_range all_rows; /* that any rank has */
    sheaf_range counted;  /* those of its rows that no rank before it has */
} tomo_share;

tomo_share tomo_share_of(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker);

/* The length that counts as 1. */
double tomo_voxel_length(const sheaf_cone_projection *scan);

typedef struct tomo_system tomo_system;

/* Adds to the work memory, and names the kernel. */
sheaf_status tomo_system_measure(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker,
                                 sheaf_needs *needs);
sheaf_status tomo_system_create(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker,
                                tomo_system **system);
void tomo_system_destroy(tomo_system *system);

/* Collective. Between the rank's voxels and its rays; outside a cone, of the first `slices`. */
sheaf_status tomo_system_forward(tomo_system *system, const float *voxels, float *rays, int slices);
sheaf_status tomo_system_back(tomo_system *system, const float *rays, float *voxels, int slices);

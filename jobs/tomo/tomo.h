/* The state of a tomography job, and the steps that its commands are made of. */
#pragma once

#include "jobs/tomo/options.h"
#include "jobs/tomo/stack.h"
#include "kernels/tomo/ops.h"
#include "kernels/tomo/projector.h"
#include "kernels/tomo/ramp.h"

enum { TOMO_SLAB_SLICES = 64, TOMO_VIEW_STEP = 2 /* views are repaired and filtered in pairs */ };

typedef struct {
    tomo_options options; /* first, since the option tables count from the start of the state */

    tomo_stack data, flats, darks;
    sheaf_range slices; /* of the input */
    bool take_log;
    double *angles;
    float *weights; /* of the views, if they are filtered */
    sheaf_projection projection;
    sheaf_array *reordered, *center, *contrast, *result, *repairs;

    /* What a rank holds during the main phase. */
    sheaf_projector *projector;
    sheaf_ramp *ramp;
    sheaf_response *responses;
    float *corrected, *unrounded;
} tomo;

void tomo_release(void *state);

/* input.c: the volume, or the frames with their flats and darks. Slices are counted from the first selected. */
sheaf_status tomo_open_volume(tomo *state, sheaf_job *job);
sheaf_status tomo_open_projections(tomo *state, sheaf_job *job);
sheaf_status tomo_open_flats(tomo *state, sheaf_job *job);

/* piece.c: some slices of the input as the file holds them, followed by their flats and darks. A volume has no views
 * to choose from. */
int64_t tomo_piece_bytes(const tomo *state, int64_t slices, sheaf_range views);
int64_t tomo_piece_load_bytes(const tomo *state, int threads);
sheaf_status tomo_piece_load(const tomo *state, sheaf_range slices, sheaf_range views, void *piece, int threads);
/* `responses` is room for [slices][columns]. Sets `tallies`. */
sheaf_status tomo_piece_correct(const tomo *state, sheaf_device *device, int slices, sheaf_range views,
                                const void *piece, sheaf_response *responses, float *corrected, int64_t *tallies);

/* angles.c and geometry.c: from the options, what the input stores and the defaults, in that order. */
sheaf_status tomo_resolve_angles(tomo *state, sheaf_job *job);
sheaf_status tomo_resolve_geometry(tomo *state, const sheaf_option *own_options);
void tomo_record_geometry(const tomo *state, sheaf_job *job);
sheaf_path tomo_length_unit(const tomo *state);

/* The phases. Each declares its arrays. */
sheaf_status tomo_add_reordering(tomo *state, sheaf_job *job); /* if the input needs it */
sheaf_status tomo_add_center_search(tomo *state, sheaf_job *job);
sheaf_status tomo_add_slabs(tomo *state, sheaf_job *job, const char *units);

/* result.c */
void tomo_declare_result(tomo *state, sheaf_job *job, sheaf_array description, const char *units);
sheaf_status tomo_finish(void *state, sheaf_job *job);

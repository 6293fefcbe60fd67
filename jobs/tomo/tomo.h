/* The state of a tomography job, and the steps that its commands are made of. */
#pragma once

#include "jobs/tomo/nexus.h"
#include "jobs/tomo/options.h"
#include "kernels/tomo/ops.h"
#include "kernels/tomo/ramp.h"
#include "kernels/tomo/redundancy.h"

enum { TOMO_SLAB_SLICES = 64, TOMO_VIEW_STEP = 2 /* views are repaired and filtered in pairs */ };

/* How the output is cut into units, and the input into passes. */
typedef struct {
    int axis; /* of the output's three, along which its items lie */
    int64_t items, grain, member_grain;
    int64_t pass_lines; /* of a cone: rows of the volume going forward, or else views */
    sheaf_box *reaches; /* of a cone: the part of the input that each unit needs */
} tomo_division;

typedef struct {
    tomo_options options; /* first, since the option tables count from the start of the state */

    tomo_nexus nexus;
    tomo_stack data, flats, darks;
    sheaf_box selection; /* of the data; everything else counts from its corner */
    bool take_log, filters;
    double *angles;
    sheaf_coverage coverage;    /* if it filters */
    sheaf_cone_projection scan; /* outside a cone, each slice is a row */
    uint64_t seed;
    tomo_division division;
    sheaf_array *reordered, *center, *contrast, *result, *repairs;

    /* What a rank holds during the main phase. */
    sheaf_projector *projector;
    sheaf_cone *cone;
    sheaf_ramp *ramp;
    sheaf_response *responses;
    float *corrected, *widened, *unrounded;
} tomo;

static inline bool tomo_is_cone(const tomo *state)
{
    return state->options.geometry == TOMO_CONE;
}

void tomo_release(void *state);

/* input.c: the volume, or the frames with their flats and darks. */
sheaf_status tomo_open_volume(tomo *state, sheaf_job *job);
sheaf_status tomo_open_projections(tomo *state, sheaf_job *job);
sheaf_status tomo_open_flats(tomo *state, sheaf_job *job);

/* geometry.c, angles.c and field.c: from the options, what the input stores and the defaults, in that order.
 * `own_options` is the table that has the command's --center. */
sheaf_status tomo_resolve_geometry(tomo *state, sheaf_job *job, const sheaf_option *own_options);
void tomo_record_geometry(const tomo *state, sheaf_job *job);
sheaf_path tomo_length_unit(const tomo *state);
sheaf_status tomo_resolve_angles(tomo *state, sheaf_job *job);
sheaf_status tomo_fit_detector(tomo *state);
sheaf_status tomo_fit_volume(tomo *state, const tomo_options *given, const tomo_options *stored);

/* simulation.c: what project and phantom share. */
sheaf_status tomo_plan_scan(tomo *state, sheaf_job *job);
/* If the options ask for any. `values` is a box of one member's projections. */
sheaf_status tomo_add_noise(const tomo *state, sheaf_device *device, int64_t member, sheaf_box box, float *values,
                            sheaf_tallies tallies);

/* recon.c */
sheaf_ramp_settings tomo_ramp_settings(const tomo *state);

/* division.c */
sheaf_status tomo_divide(tomo *state);
int tomo_count_passes(const void *state, sheaf_range items);
sheaf_box tomo_own_views(const sheaf_worker *worker, sheaf_box projections); /* a team divides them */

/* What a rank reads for a pass: a box of each member as the file holds it, followed by any flats and darks. */
typedef struct {
    sheaf_range members;
    sheaf_box box;
    bool calibrates; /* or else the flats and darks are those of the pass before */
} tomo_reading;

tomo_reading tomo_reading_for(const tomo *state, const sheaf_worker *worker, const sheaf_part *part);
tomo_reading tomo_largest_reading(const tomo *state, const sheaf_worker *worker);
/* Where a reading's repairs are counted, in one member's part of /repairs, so that each is counted once. */
sheaf_tallies tomo_reading_tallies(const tomo *state, const sheaf_part *part, const tomo_reading *reading,
                                   int64_t *counts);
/* The box of one member's output that some items are, and the same as a slab whose slices are the items. */
sheaf_box tomo_output_box(const tomo *state, sheaf_range items);
sheaf_slab tomo_output_slab(const tomo *state, sheaf_box box);

/* reading.c */
int64_t tomo_reading_bytes(const tomo *state, const tomo_reading *reading);
int64_t tomo_reading_load_bytes(const tomo *state, int threads);
sheaf_status tomo_reading_load(const tomo *state, const tomo_reading *reading, void *memory, int threads);
/* One of its members, counted from 0. `responses` is room for a frame of the box. */
sheaf_status tomo_reading_correct(const tomo *state, sheaf_device *device, const tomo_reading *reading, int member,
                                  const void *memory, sheaf_response *responses, float *corrected,
                                  sheaf_tallies tallies);

/* The phases. Each declares its arrays. */
sheaf_status tomo_add_reordering(tomo *state, sheaf_job *job); /* if the input needs it */
sheaf_status tomo_add_center_search(tomo *state, sheaf_job *job);
sheaf_status tomo_add_slabs(tomo *state, sheaf_job *job, const char *units);

/* result.c */
void tomo_declare_result(tomo *state, sheaf_job *job, const char *units);
void tomo_declare_repairs(tomo *state, sheaf_job *job);
sheaf_status tomo_finish(void *state, sheaf_job *job);

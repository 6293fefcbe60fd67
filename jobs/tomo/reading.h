/* A part of the input on its way from the file to a projector. */
#pragma once

#include "jobs/tomo/stack.h"
#include "kernels/device/pool.h"
#include "kernels/tomo/cleaning.h"
#include "kernels/tomo/rings.h"
#include "mpi/reordering.h"

typedef struct {
    tomo_stack data, flats, darks;
    bool is_volume, is_transmission;
    sheaf_cleaning cleaning;
    sheaf_ring_settings rings;
    sheaf_box crop;      /* of the data */
    sheaf_box selection; /* the same once binned, and counted from 0. Other boxes are parts of this. */

    sheaf_reordering reordering;
    int64_t first_staged_row;
} tomo_source;

/* Sets the crop and the selection, leaving out pixels that fill no bin. */
void tomo_source_select(tomo_source *source, sheaf_box crop);

/* Between a position in the file and the same in the selection, along the rows (1) or the columns (2). */
double tomo_source_selected(const tomo_source *source, int axis, double position);
double tomo_source_in_file(const tomo_source *source, int axis, double position);

sheaf_status tomo_source_check_center(const tomo_source *source, const char *option, double center);

/* What must be read of the file for a box. */
sheaf_box tomo_source_box(const tomo_source *source, sheaf_box box);

/* What a rank reads for a pass: a box of each member as the file holds it, followed by any flats and darks. */
typedef struct {
    const tomo_source *source;
    sheaf_range members;
    sheaf_box box;
    bool calibrates;           /* or else the flats and darks are those of the pass before */
    const sheaf_array *staged; /* line integrals to take in place of the file's, or NULL */
    bool removes_rings;        /* which takes every view, whatever the box */
    bool anywhere;             /* it stands for every box of its size, so has margins on both sides */
} tomo_reading;

int64_t tomo_reading_bytes(const tomo_reading *reading);
int64_t tomo_reading_load_bytes(const tomo_reading *reading, int threads);
sheaf_status tomo_reading_load(const tomo_reading *reading, void *memory, int threads, int64_t *bytes);

/* What turns readings into line integrals, on a device. */
typedef struct {
    sheaf_pool pool;
    sheaf_response *responses;
    float *all_views;
    sheaf_cleaner *cleaner;
    sheaf_rings *rings;
} tomo_preparer;

/* Adds what loading and preparing it take. */
void tomo_reading_measure(const tomo_reading *largest, const sheaf_device *device, sheaf_needs *needs);

sheaf_status tomo_preparer_begin(tomo_preparer *preparer, sheaf_device *device, const tomo_reading *largest);
void tomo_preparer_end(tomo_preparer *preparer);

/* Makes the dense box of one of a reading's members, counted from 0. */
sheaf_status tomo_prepare(tomo_preparer *preparer, const tomo_reading *reading, int member, const void *memory,
                          float *output, sheaf_tallies tallies);

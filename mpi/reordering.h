/* Detectors compress each frame whole, and a slab of sinograms needs a few rows of every frame. This phase decompresses
 * a scan once, into a scratch file, rather than once for each slab. */
#pragma once

#include "mpi/job.h"

typedef struct {
    const sheaf_dataset *dataset;
    sheaf_status (*read)(const void *source, sheaf_box box, void *values, int threads);
    const void *source;
    sheaf_box box;        /* of three axes: what is copied */
    sheaf_array *scratch; /* NULL unless the phase was added */
} sheaf_reordering;

/* Adds the phase if slabs of `slab_rows` would decompress the same data several times. */
sheaf_status sheaf_reordering_add(sheaf_reordering *reordering, sheaf_job *job, const char *items_name,
                                  int64_t slab_rows);

/* From the copy, if there is one. */
sheaf_status sheaf_reordering_read(const sheaf_reordering *reordering, sheaf_box box, void *values, int threads);

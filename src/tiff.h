/* Uncompressed TIFF files whose directories are written first, so that any rank can later put pixels in place. */
#pragma once

#include "src/dataset.h"

typedef struct {
    sheaf_shape shape; /* pages first */
    sheaf_type type;
    const char *label_name; /* with `labels`, pages are named such as "center 295.5" */
    const double *labels;
    const sheaf_dataset *model; /* images whose colours, calibration and description it takes over; or NULL */
    int64_t first_page;         /* of those */
    const char *final_name;
    const double *microns; /* [z][y][x] of a voxel; 0 where unknown */
} sheaf_tiff_plan;

/* Makes a file with a hole for each page's pixels. BigTIFF from 4 GiB on. */
sheaf_status sheaf_tiff_lay_out(const char *name, const sheaf_tiff_plan *plan);

/* Where each page's pixels start in such a file. */
sheaf_status sheaf_tiff_locate(const char *name, int64_t pages, int64_t *offsets);

/* Uncompressed TIFF files whose directories are written first, so that any rank can later put pixels in place. */
#pragma once

#include "src/box.h"
#include "src/element.h"
#include "src/status.h"

/* Makes a file of `shape` (pages, rows, columns) with a hole for each page's pixels. BigTIFF from 4 GiB on. With
 * `labels`, pages are named such as "center 295.5". */
sheaf_status sheaf_tiff_lay_out(const char *name, sheaf_shape shape, sheaf_type type, const char *label_name,
                                const double *labels);

/* Where each page's pixels start in such a file. */
sheaf_status sheaf_tiff_locate(const char *name, int64_t pages, int64_t *offsets);

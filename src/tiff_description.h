/* What ImageJ, OME and tifffile say of a file's pages in the description of the first. */
#pragma once

#include "src/dataset.h"

typedef struct {
    double pages;     /* that the file should have; 1 if it does not say */
    bool nested;      /* several of depth, channels, times and series share the pages */
    bool may_be_bare; /* pages may follow the first one's pixels with no directory of their own */
    sheaf_page_order order;
    double spacing[3]; /* [z][y][x], in any one unit; 0 where it does not say */
} sheaf_tiff_description;

sheaf_tiff_description sheaf_tiff_description_parse(const char *text, int samples, bool alone);

/* How a new file differs from the one that was described. */
typedef struct {
    const char *old_name, *name;
    int64_t pages;
    bool same_pages, now_float32;
} sheaf_tiff_changes;

/* The description for the new file, from malloc; empty if none of it would be true. */
sheaf_status sheaf_tiff_description_adapt(const char *text, const sheaf_tiff_changes *changes, char **adapted);

/* What ImageJ, OME and tifffile say of a file's pages in the description of the first. */
#pragma once

#include "src/dataset.h"
#include "src/words.h"

typedef struct {
    double pages;     /* that the file should have; 1 if it does not say */
    bool nested;      /* several of depth, channels, times and series share the pages */
    bool may_be_bare; /* pages may follow the first one's pixels with no directory of their own */
    sheaf_page_order order;
    double spacing[3]; /* [z][y][x], in any one unit; 0 where it does not say */
    double microns;    /* in that unit; 0 if it is unknown */
} sheaf_tiff_description;

sheaf_tiff_description sheaf_tiff_description_parse(const char *text, int samples);

/* How a new file differs from the one that was described. */
typedef struct {
    const char *old_name, *name;
    int64_t pages;
    sheaf_page_order order; /* of the old pages */
    bool same_pages, now_float32;
} sheaf_tiff_changes;

/* For a file that has no description to take over: ImageJ's, with the spacing of its pages in microns. */
sheaf_words sheaf_tiff_description_new(int64_t pages, double spacing);

/* The description for the new file, from malloc; empty if none of it would be true. */
sheaf_status sheaf_tiff_description_adapt(const char *text, const sheaf_tiff_changes *changes, char **adapted);

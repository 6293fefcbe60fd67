/* The image files that a name stands for: one file, those of a folder, or those that match a pattern. */
#pragma once

#include "src/dataset.h"

/* Fills in the sources. Those of a folder, a pattern or one series are in the order of the numbers in their names. */
sheaf_status sheaf_series_list(sheaf_dataset *dataset, char *const *names, int count);

/* Fills in `first_gap`, and refuses files that are not one series: flats, darks and previews often lie among the
 * projections, and would pass for them. */
sheaf_status sheaf_series_check(sheaf_dataset *dataset);

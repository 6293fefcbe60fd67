/* An image to register, and what is known of it beforehand. */
#pragma once

#include "src/lattice.h"
#include "src/status.h"

/* Places are indices. */
typedef struct {
    float low, high;            /* the intensities that become 0 and 1 */
    int64_t counted, missing;   /* voxels that are finite and in the mask, and those that are not finite */
    double centre[3];           /* of its mass */
    double pivot[3], spread[3]; /* the centre and the rms radius of the mass that counts */
} sheaf_scan_facts;

typedef struct {
    sheaf_lattice lattice;
    const float *values;
    const uint8_t *mask; /* or NULL */
    sheaf_scan_facts facts;
} sheaf_scan;

/* Finds the facts of a scan that is on the host. With no `window` it goes from the least value to the 99.5th percentile
 * of the others. The message of a scan that cannot be registered goes on from its name. */
sheaf_status sheaf_scan_survey(sheaf_scan *scan, const double *window, int threads);

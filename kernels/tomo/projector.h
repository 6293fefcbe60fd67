/* Multiplies slices by a projection matrix, or by its transpose. A slice's result depends on no other slice, nor on
 * how many a call has, and repeats bit for bit. */
#pragma once

#include "kernels/device/device.h"
#include "kernels/tomo/geometry.h"

/* How tensor cores hold their operands. Other kernels compute in float32 whatever is asked. */
typedef enum {
    SHEAF_HALF,  /* data and weights in float16 */
    SHEAF_SPLIT, /* data as a high and a low float16 */
    SHEAF_FULL   /* weights so too */
} sheaf_precision;

typedef struct {
    sheaf_geometry geometry;
    bool forward;
    sheaf_footprint footprint; /* forward is always SHEAF_JOSEPH */
    sheaf_precision precision;
    int batch;    /* the slices that the whole job has; few take another kernel than many */
    int capacity; /* the most slices in one call */
} sheaf_projection;

typedef struct sheaf_projector sheaf_projector;

/* The most slices that a kernel handles at once. */
enum { SHEAF_CPU_LANES = 32, SHEAF_TENSOR_LANES = 64 };

/* What creating it would allocate on the device, and which kernel it would take.  */
sheaf_status sheaf_projector_estimate(sheaf_device *device, const sheaf_projection *projection, int64_t *bytes,
                                      const char **kernel);

sheaf_status sheaf_projector_create(sheaf_device *device, const sheaf_projection *projection,
                                    sheaf_projector **projector);
void sheaf_projector_destroy(sheaf_projector *projector);

/* Which kernel it chose, for the log. */
const char *sheaf_projector_name(const sheaf_projector *projector);

/* Images are [slice][row][column] and sinograms [view][slice][bin], on the device. `input` must be finite. */
sheaf_status sheaf_projector_apply(sheaf_projector *projector, const float *input, float *output, int slices);

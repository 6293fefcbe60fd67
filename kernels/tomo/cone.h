/* Multiplies volumes by the matrix of a cone-beam or helical scan, or by its transpose, a part at a time. Results
 * repeat bit for bit, and an output's bits do not depend on which other outputs a call makes. */
#pragma once

#include "kernels/tomo/projector.h"
#include "src/box.h"

/* What a cone adds to the geometry of a slice. */
typedef struct {
    int slices;
    double voxel_z, offset_z;
    int rows; /* of the detector */
    double row_size, center_row;
    double source_height, pitch; /* at angle 0, and its rise in a turn */
} sheaf_heights;

/* At half precision this many volumes share each weight. Otherwise cones are in float32. */
enum { SHEAF_CONE_TOGETHER = 4 };

typedef struct {
    sheaf_projection flat; /* its `batch` and `capacity` count volumes */
    sheaf_heights heights;
    sheaf_shape largest_input; /* along each axis, of one volume's part */
} sheaf_cone_projection;

/* Going forward, the volume's box is whole in x and the projections' in rows and bins. Going back, the volume's is
 * whole in y and x and the projections' in bins. What lies outside the input's box counts as zero. */
typedef struct {
    sheaf_box volume, projections;
    int members;           /* volumes; their inputs follow one another */
    int64_t output_stride; /* from one's output to the next */
    bool adding;           /* to what the output holds */
} sheaf_cone_part;

typedef struct sheaf_cone sheaf_cone;

/* What creating it would allocate on the device, and which kernel it would take. */
int64_t sheaf_cone_estimate(const sheaf_device *device, const sheaf_cone_projection *projection, const char **kernel);

sheaf_status sheaf_cone_create(sheaf_device *device, const sheaf_cone_projection *projection, sheaf_cone **cone);
void sheaf_cone_destroy(sheaf_cone *cone);

/* Input and output are dense arrays of their boxes, on the device. `input` must be finite. */
sheaf_status sheaf_cone_apply(sheaf_cone *cone, const sheaf_cone_part *part, const float *input, float *output);

/* The detector rows that some slices can meet in a view, and the slices that any of its rows can. */
sheaf_range sheaf_cone_rows_met(const sheaf_cone_projection *projection, int view, sheaf_range slices);
sheaf_range sheaf_cone_slices_met(const sheaf_cone_projection *projection, int view);

/* The options of the tomography commands. Each command's tables name the fields that it has. */
#pragma once

#include "src/options.h"

enum { TOMO_MOST_VIEWS = 100000, TOMO_LONGEST_SIDE = 65536, TOMO_MOST_SLICES = 1 << 24 };

enum { TOMO_DEGREES, TOMO_RADIANS };
enum { TOMO_COUNTS, TOMO_TRANSMISSION, TOMO_INTEGRALS };

typedef struct {
    int geometry;
    const char *angles;
    int angle_unit;
    int64_t views;
    double arc;
    int64_t columns;
    double pixel_size, center;
    sheaf_numbers shape, voxel_size, offset, rows;
    int y_up, length_unit;
    int precision, output_type, split, footprint;

    int method, window, zero_padding, values;
    const char *flats, *darks;
} tomo_options;

extern const sheaf_option tomo_geometry_options[], tomo_work_options[], tomo_projection_input_options[];
extern const sheaf_option tomo_phantom_options[], tomo_project_options[], tomo_backproject_options[];
extern const sheaf_option tomo_recon_options[];

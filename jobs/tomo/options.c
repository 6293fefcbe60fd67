#include "jobs/tomo/options.h"

#define FIELD(name) offsetof(tomo_options, name)
#define LENGTH .min = 1e-12, .max = 1e12
#define BIN_INDEX .min = -1e6, .max = 1e6

const sheaf_option tomo_phantom_options[] = {
    {"shape", SHEAF_INTEGERS, FIELD(shape), "Z,Y,X", "The volume's size in voxels; Y,X for one slice", .min = 1,
     .max = TOMO_LONGEST_SIDE, .fewest = 2, .most = 3},
    {0},
};

const sheaf_option tomo_project_options[] = {
    {"views", SHEAF_INTEGER, FIELD(views), "N", "This many views, evenly spread over --arc", .min = 1,
     .max = TOMO_MOST_VIEWS},
    {"columns", SHEAF_INTEGER, FIELD(columns), "N", "Detector columns. Default: enough to see the whole volume",
     .min = 1, .max = TOMO_LONGEST_SIDE},
    {"center", SHEAF_REAL, FIELD(center), "C", "The column on the rotation axis, counted from 0. Default: the middle",
     BIN_INDEX},
    {"precision", SHEAF_CHOICE, FIELD(precision), "half|split|full", "How tensor cores hold their operands", "split"},
    {0},
};

const sheaf_option tomo_backproject_options[] = {
    {"center", SHEAF_REAL, FIELD(center), "C",
     "The column on the rotation axis, counted from 0. Default: as stored, or the middle", BIN_INDEX},
    {"kernel", SHEAF_CHOICE, FIELD(footprint), "adjoint|interpolating",
     "The exact transpose of project, or linear interpolation between columns", "adjoint"},
    {"precision", SHEAF_CHOICE, FIELD(precision), "half|split|full", "How tensor cores hold their operands", "split"},
    {0},
};

const sheaf_option tomo_recon_options[] = {
    {"method", SHEAF_CHOICE, FIELD(method), "fbp", "Filtered back-projection", "fbp"},
    {"center", SHEAF_REAL, FIELD(center), "auto|C",
     "The column on the rotation axis, counted from 0. Default: as stored, or auto", BIN_INDEX, .allows_auto = true},
    {"window", SHEAF_CHOICE, FIELD(window), "ramp|shepp-logan|cosine|hamming|hann",
     "The filter, from sharpest to smoothest", "ramp"},
    {"padding", SHEAF_CHOICE, FIELD(zero_padding), "edge|zero", "What the filter takes to lie beyond the detector",
     "edge"},
    {"values", SHEAF_CHOICE, FIELD(values), "counts|transmission|integrals",
     "What the scan holds. Default: counts if it has flats, or else line integrals"},
    {"flats", SHEAF_PATH, FIELD(flats), "FILE.h5:/path", "Frames of the open beam. Default: the scan's data_white"},
    {"darks", SHEAF_PATH, FIELD(darks), "FILE.h5:/path", "Frames with no beam. Default: the scan's data_dark, or zero"},
    {"precision", SHEAF_CHOICE, FIELD(precision), "half|split|full", "How tensor cores hold their operands", "half"},
    {0},
};

const sheaf_option tomo_projection_input_options[] = {
    {"shape", SHEAF_INTEGERS, FIELD(shape), "[Z,]Y,X",
     "The volume's size in voxels; Z must be the number of rows. Default: as stored, or the detector's width", .min = 1,
     .max = TOMO_MOST_SLICES, .fewest = 2, .most = 3},
    {"rows", SHEAF_SPAN, FIELD(rows), "FIRST:END", "Only these detector rows, counted from 0; END is left out",
     .max = TOMO_MOST_SLICES},
    {0},
};

const sheaf_option tomo_geometry_options[] = {
    {"geometry", SHEAF_CHOICE, FIELD(geometry), "parallel", "The beam", "parallel"},
    {"angles", SHEAF_PATH, FIELD(angles), "FILE", "The views' angles, as text or as FILE.h5:/path"},
    {"angle-unit", SHEAF_CHOICE, FIELD(angle_unit), "degrees|radians",
     "Of angles in a file. Default: what the file says, or degrees"},
    {"arc", SHEAF_REAL, FIELD(arc), "DEGREES",
     "Spread the views evenly from 0 to just short of this. Default, where no file gives angles: 180", .min = -1e6,
     .max = 1e6},
    {"pixel-size", SHEAF_REAL, FIELD(pixel_size), "SIZE", "The detector's pitch. Default: as stored, or the voxel's",
     LENGTH},
    {"voxel-size", SHEAF_REALS, FIELD(voxel_size), "[[Z,]Y,]X",
     "One size, or one for each axis. Default: as stored, or the detector's pitch, or 1", LENGTH, .fewest = 1,
     .most = 3},
    {"offset", SHEAF_REALS, FIELD(offset), "[Z,]Y,X",
     "Where the volume's middle lies, from the rotation axis. Default: as stored, or 0", .min = -1e12, .max = 1e12,
     .fewest = 2, .most = 3},
    {"y-axis", SHEAF_CHOICE, FIELD(y_up), "down|up",
     "Which way a slice's rows run: down puts the largest y in row 0. Default: as stored, or down"},
    {"length-unit", SHEAF_CHOICE, FIELD(length_unit), "pixel|m|cm|mm|um|nm|length",
     "Labels the sizes and the result; it converts nothing. Default: as stored, or pixel, or length if sizes are "
     "given"},
    {0},
};

const sheaf_option tomo_work_options[] = {
    {"output-type", SHEAF_CHOICE, FIELD(output_type), "float32|float16", "The result's type", "float32"},
    {"split", SHEAF_CHOICE, FIELD(split), "none|angles",
     "Have a team of ranks share each slab, which helps with few slices", "none", .scope = SHEAF_TUNES},
    {0},
};

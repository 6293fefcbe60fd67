/* Settles a job's geometry, and stores it in /geometry, from where the next command takes it up. */
#include "jobs/tomo/tomo.h"

#include <stdlib.h>

enum { Z, Y, X };
enum { UNIT_PIXEL = 0, UNIT_UNNAMED = 6 };

/* A voxel and a pixel may differ in size by this factor. */
static const double LARGEST_RATIO = 1000;

/* The options that are stored, with the names of their attributes. */
static const struct {
    const char *key, *attribute;
} stored[] = {{"geometry", "beam"}, {"pixel-size", "pixel_size"}, {"voxel-size", "voxel_size"},   {"offset", "offset"},
              {"y-axis", "y_axis"}, {"center", "center"},         {"length-unit", "length_unit"}, {"shape", "shape"}};

static const sheaf_option *find_option(const sheaf_option *own_options, const char *key)
{
    const sheaf_option *option = sheaf_option_find(tomo_geometry_options, key);
    option = option ? option : sheaf_option_find(tomo_projection_input_options, key);
    return option ? option : sheaf_option_find(own_options, key);
}

/* Parses what the input stores into `kept`, and into the options where the user gave nothing. */
static sheaf_status take_stored(tomo *state, const sheaf_option *own_options, tomo_options *kept)
{
    const sheaf_h5_file *file = state->data.file;
    for (int index = 0; index < SHEAF_COUNT(stored); index++) {
        const sheaf_option *option = find_option(own_options, stored[index].key);
        /* A volume says nothing of the detector that it will be projected onto. */
        if (state->projection.forward && !sheaf_option_find(tomo_geometry_options, option->key))
            continue;
        char given[256], *text = sheaf_h5_file_attribute(file, "/geometry", stored[index].attribute);
        sheaf_option_reset(option, kept);
        const sheaf_status status = text ? sheaf_option_parse(option, kept, text) : SHEAF_OK;
        if (text && status == SHEAF_OK && !sheaf_option_print(option, &state->options, given, sizeof given))
            sheaf_option_parse(option, &state->options, text);
        free(text);
        if (status != SHEAF_OK)
            return sheaf_fail(status, "%s: in /geometry, %s", file->name.text, sheaf_message());
    }
    return SHEAF_OK;
}

/* Fills a list up to Z,Y,X: a single value serves for all. */
static void widen(sheaf_numbers *list, double z)
{
    if (list->count == 1)
        *list = (sheaf_numbers){3, {list->values[0], list->values[0], list->values[0]}};
    else if (list->count == 2)
        *list = (sheaf_numbers){3, {z, list->values[0], list->values[1]}};
}

static sheaf_status resolve_sizes(tomo_options *options)
{
    sheaf_numbers *voxel = &options->voxel_size;
    if (options->length_unit < 0)
        options->length_unit = voxel->count || !isnan(options->pixel_size) ? UNIT_UNNAMED : UNIT_PIXEL;
    if (voxel->count == 0)
        *voxel = (sheaf_numbers){1, {isnan(options->pixel_size) ? 1 : options->pixel_size}};
    if (isnan(options->pixel_size))
        options->pixel_size = fmin(voxel->values[voxel->count - 1], voxel->values[sheaf_max(voxel->count - 2, 0)]);
    widen(voxel, options->pixel_size);
    if (options->offset.count == 0)
        options->offset = (sheaf_numbers){1, {0}};
    widen(&options->offset, 0);
    options->y_up = options->y_up > 0;
    for (int axis = Y; axis <= X; axis++) {
        if (fabs(log(voxel->values[axis] / options->pixel_size)) > log(LARGEST_RATIO))
            return sheaf_fail(SHEAF_BAD_INPUT, "voxels of %g and pixels of %g differ more than %g times; use one unit",
                              voxel->values[axis], options->pixel_size, LARGEST_RATIO);
        if (fabs(options->offset.values[axis]) > 1e6 * fmin(voxel->values[axis], options->pixel_size))
            return sheaf_fail(SHEAF_BAD_INPUT, "--offset %g is more than a million voxels or pixels",
                              options->offset.values[axis]);
    }
    return SHEAF_OK;
}

/* Wide enough for the farthest corner, and as odd or even as the volume, so that columns and voxels line up at 0. */
static sheaf_status resolve_detector(tomo *state)
{
    tomo_options *options = &state->options;
    const int64_t *size = state->data.shape.size;
    const double *voxel = options->voxel_size.values, *offset = options->offset.values;
    const double reach =
        hypot((double)size[Y] * voxel[Y] + 2 * fabs(offset[Y]), (double)size[X] * voxel[X] + 2 * fabs(offset[X]));
    if (options->columns == 0) {
        options->columns = (int64_t)ceil(reach / options->pixel_size);
        options->columns += (options->columns + size[X]) % 2;
    }
    if (options->columns > TOMO_LONGEST_SIDE)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "seeing the whole volume takes %lld columns, and the limit is %d; give --columns",
                          (long long)options->columns, TOMO_LONGEST_SIDE);
    options->shape = (sheaf_numbers){3, {(double)size[Z], (double)size[Y], (double)size[X]}};
    return SHEAF_OK;
}

/* Without --shape the volume spans what it did when it was projected, or else the detector. */
static sheaf_status resolve_shape(tomo *state, bool given, tomo_options *kept)
{
    tomo_options *options = &state->options;
    sheaf_numbers *shape = &options->shape;
    const double slices = (double)state->slices.count;
    options->columns = state->data.shape.size[2];
    widen(shape, slices);
    widen(&kept->shape, slices);
    widen(&kept->voxel_size, 1);
    if (given && shape->values[Z] != slices)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "--shape has %.0f slices, and a parallel beam makes one from each of the %.0f rows",
                          shape->values[Z], slices);
    for (int axis = Y; axis <= X; axis++) {
        const double extent = kept->shape.count && kept->voxel_size.count
                                  ? kept->shape.values[axis] * kept->voxel_size.values[axis]
                                  : (double)options->columns * options->pixel_size;
        if (!given)
            shape->values[axis] = fmax(1, round(extent / options->voxel_size.values[axis]));
        if (shape->values[axis] > TOMO_LONGEST_SIDE)
            return sheaf_fail(SHEAF_BAD_INPUT, "the volume would be %.0f voxels wide, and the limit is %d",
                              shape->values[axis], TOMO_LONGEST_SIDE);
    }
    shape->count = 3;
    shape->values[Z] = slices;
    return SHEAF_OK;
}

/* A pitch or a voxel size that corrects a stored one takes the other along, unless both are given. */
static void rescale_stored(tomo_options *options, const tomo_options *given, tomo_options *kept, bool forward)
{
    if (forward && given->voxel_size.count && isnan(given->pixel_size))
        options->pixel_size = NAN;
    if (!forward && !isnan(given->pixel_size) && !isnan(kept->pixel_size)) {
        const double factor = given->pixel_size / kept->pixel_size;
        for (int axis = 0; axis < 3; axis++) {
            kept->voxel_size.values[axis] *= factor;
            kept->offset.values[axis] *= factor;
        }
        options->voxel_size = given->voxel_size.count ? given->voxel_size : kept->voxel_size;
        options->offset = given->offset.count ? given->offset : kept->offset;
    }
    const bool resized = forward ? given->voxel_size.count : !isnan(given->pixel_size) && given->pixel_size != 1;
    if (resized && given->length_unit < 0 && options->length_unit == UNIT_PIXEL)
        options->length_unit = UNIT_UNNAMED;
}

sheaf_status tomo_resolve_geometry(tomo *state, const sheaf_option *own_options)
{
    tomo_options *options = &state->options, kept = {0};
    const tomo_options given = *options;
    sheaf_projection *projection = &state->projection;
    SHEAF_CHECK(take_stored(state, own_options, &kept));
    rescale_stored(options, &given, &kept, projection->forward);
    SHEAF_CHECK(resolve_sizes(options));
    SHEAF_CHECK(projection->forward ? resolve_detector(state) : resolve_shape(state, given.shape.count > 0, &kept));
    if (isnan(options->center))
        options->center = sheaf_option_find(own_options, "center")->allows_auto ? SHEAF_AUTOMATIC
                                                                                : (double)(options->columns - 1) / 2;

    sheaf_geometry *geometry = &projection->geometry;
    geometry->rows = (int)options->shape.values[Y];
    geometry->columns = (int)options->shape.values[X];
    geometry->voxel_y = options->voxel_size.values[Y];
    geometry->voxel_x = options->voxel_size.values[X];
    geometry->offset_y = options->offset.values[Y];
    geometry->offset_x = options->offset.values[X];
    geometry->y_up = options->y_up;
    geometry->bins = (int)options->columns;
    geometry->bin_size = options->pixel_size;
    geometry->center = options->center == SHEAF_AUTOMATIC ? 0 : options->center;
    projection->precision = (sheaf_precision)options->precision;
    return SHEAF_OK;
}

static sheaf_path word_of(const tomo *state, const char *key)
{
    sheaf_path word;
    sheaf_option_print(sheaf_option_find(tomo_geometry_options, key), &state->options, word.text, sizeof word);
    return word;
}

sheaf_path tomo_length_unit(const tomo *state)
{
    return word_of(state, "length-unit");
}

void tomo_record_geometry(const tomo *state, sheaf_job *job)
{
    const tomo_options *options = &state->options;
    sheaf_layout *layout = sheaf_job_layout(job);
    sheaf_layout_text(layout, "/geometry", "beam", word_of(state, "geometry").text);
    sheaf_layout_text(layout, "/geometry", "y_axis", word_of(state, "y-axis").text);
    sheaf_layout_text(layout, "/geometry", "length_unit", tomo_length_unit(state).text);
    sheaf_layout_numbers(layout, "/geometry", "shape", SHEAF_INT64, options->shape.values, 3);
    sheaf_layout_numbers(layout, "/geometry", "voxel_size", SHEAF_FLOAT64, options->voxel_size.values, 3);
    sheaf_layout_numbers(layout, "/geometry", "offset", SHEAF_FLOAT64, options->offset.values, 3);
    sheaf_layout_numbers(layout, "/geometry", "pixel_size", SHEAF_FLOAT64, &options->pixel_size, 0);
    if (state->projection.forward)
        sheaf_layout_numbers(layout, "/geometry", "center", SHEAF_FLOAT64, &options->center, 0);
    else
        sheaf_layout_numbers(layout, "/geometry", "first_row", SHEAF_INT64, &(double){(double)state->slices.first}, 0);
}

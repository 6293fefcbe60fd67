/* Fits a detector to a volume, or a volume to a detector, where the options leave it open. */
#include "jobs/tomo/tomo.h"

enum { Z, Y, X };

static sheaf_status check_side(double count, const char *what, int most, const char *remedy)
{
    if (count > most)
        return sheaf_fail(SHEAF_BAD_INPUT, "that takes %.0f %s, and the limit is %d%s", count, what, most, remedy);
    return SHEAF_OK;
}

/* From the axis to the volume's farthest corner. */
static double radius_of(const sheaf_geometry *geometry, int margin)
{
    return hypot((geometry->rows + margin) * geometry->voxel_y / 2 + fabs(geometry->offset_y),
                 (geometry->columns + margin) * geometry->voxel_x / 2 + fabs(geometry->offset_x));
}

/* Takes the volume's size from the options. `*nearest` is its least depth in any view. */
static sheaf_status place_volume(tomo *state, double *nearest)
{
    const double *shape = state->options.shape.values;
    const int most = tomo_is_cone(state) ? TOMO_LONGEST_CONE_SIDE : TOMO_LONGEST_SIDE;
    sheaf_geometry *geometry = &state->scan.flat.geometry;
    SHEAF_CHECK(check_side(fmax(fmax(shape[Y], shape[X]), tomo_is_cone(state) ? shape[Z] : 0), "voxels along a side",
                           most, ""));
    state->scan.heights.slices = (int)shape[Z];
    geometry->rows = (int)shape[Y];
    geometry->columns = (int)shape[X];
    *nearest = 1;
    for (int number = 0; number < geometry->views && sheaf_geometry_diverges(geometry); number++) {
        const sheaf_view view = sheaf_geometry_view(geometry, SHEAF_FILTERED, number);
        if (sheaf_view_nearest(geometry, &view, SHEAF_SOURCE_CLEARANCE) <= 0)
            return sheaf_fail(
                SHEAF_BAD_INPUT,
                "at %g degrees the source is inside the volume, or level with a corner of it: "
                "--source-distance is %g, and %d x %d voxels with their margin reach %.4g from the axis%s",
                geometry->angles[number], geometry->source_distance, geometry->rows, geometry->columns,
                radius_of(geometry, 2 * SHEAF_SOURCE_CLEARANCE - 1), state->scan.flat.forward ? "" : " (--shape)");
        *nearest = fmin(*nearest, sheaf_view_nearest(geometry, &view, 0.5));
    }
    return SHEAF_OK;
}

/* How far the source is above the volume's middle, at its lowest and its highest. */
static void source_travel(const tomo *state, double travel[2])
{
    const sheaf_heights *heights = &state->scan.heights;
    travel[0] = INFINITY, travel[1] = -INFINITY;
    for (int view = 0; view < state->scan.flat.geometry.views; view++) {
        const double height = heights->source_height + heights->pitch * state->angles[view] / 360 - heights->offset_z;
        travel[0] = fmin(travel[0], height), travel[1] = fmax(travel[1], height);
    }
}

static sheaf_status check_travel(const tomo *state)
{
    double travel[2];
    source_travel(state, travel);
    if (tomo_is_cone(state) && fmax(-travel[0], travel[1]) > 1e6 * state->scan.heights.voxel_z)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "the source is more than a million slices from the volume; check --source-height and --pitch");
    return SHEAF_OK;
}

static double row_spacing(const sheaf_cone_projection *scan)
{
    return scan->heights.row_size * sheaf_geometry_spacing(&scan->flat.geometry) / scan->flat.geometry.bin_size;
}

/* Covers `reach` each way, and is as odd or even as the volume, so that pixels and voxels line up at the axis. */
static sheaf_status cover(double reach, int voxels, const char *what, int most, const char *remedy, int64_t *pixels)
{
    if (*pixels > 0)
        return check_side((double)*pixels, what, most, "");
    SHEAF_CHECK(check_side(ceil(2 * reach) + 1, what, most, remedy));
    *pixels = (int64_t)ceil(2 * reach);
    *pixels += (*pixels + voxels) % 2;
    return SHEAF_OK;
}

sheaf_status tomo_fit_detector(tomo *state)
{
    tomo_options *options = &state->options;
    sheaf_geometry *geometry = &state->scan.flat.geometry;
    sheaf_heights *heights = &state->scan.heights;
    double nearest = 1;
    SHEAF_CHECK(place_volume(state, &nearest));
    SHEAF_CHECK(check_travel(state));
    const double radius = radius_of(geometry, 0),
                 sine = sheaf_geometry_diverges(geometry) ? radius / geometry->source_distance : 0;
    const double shadow = radius / (sine < 1 ? sqrt(1 - sine * sine) : nearest);
    SHEAF_CHECK(cover(shadow / sheaf_geometry_spacing(geometry), geometry->columns, "detector columns",
                      tomo_is_cone(state) ? TOMO_LONGEST_CONE_SIDE : TOMO_LONGEST_SIDE, "; give --columns",
                      &options->columns));
    options->center = isnan(options->center) ? (double)(options->columns - 1) / 2 : options->center;
    geometry->bins = (int)options->columns;
    geometry->center = options->center;
    heights->rows = heights->slices;
    if (!tomo_is_cone(state))
        return SHEAF_OK;
    const double reach = heights->slices * heights->voxel_z / 2 +
                         (heights->pitch == 0 ? fabs(heights->offset_z - heights->source_height) : 0);
    SHEAF_CHECK(cover(reach / nearest / row_spacing(&state->scan), heights->slices, "detector rows",
                      TOMO_LONGEST_CONE_SIDE, "; give --detector-rows", &options->detector_rows));
    options->center_row = isnan(options->center_row) ? (double)(options->detector_rows - 1) / 2 : options->center_row;
    heights->rows = (int)options->detector_rows;
    heights->center_row = options->center_row;
    return SHEAF_OK;
}

/* The columns whose width the volume spans. */
static double field_columns(const tomo *state)
{
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    if (!state->reconstructs)
        return geometry->bins;
    const sheaf_ramp_settings ramp = tomo_ramp_settings(state);
    const bool known = state->options.center != SHEAF_AUTOMATIC || state->options.offset_axis == TOMO_YES;
    return known ? sheaf_ramp_output(&ramp).bins : geometry->bins;
}

/* Spans the heights at which the rays of some of the file's rows cross the axis, as far as the options leave its size
 * and place open.
 */
static void fit_height(tomo *state, sheaf_range rows, bool sized, bool placed)
{
    sheaf_heights *heights = &state->scan.heights;
    double travel[2];
    source_travel(state, travel);
    const double spacing = row_spacing(&state->scan) / state->source.cleaning.bin[0];
    const double bottom = travel[0] + ((double)rows.first - 0.5 - state->options.center_row) * spacing;
    const double top = bottom + travel[1] - travel[0] + (double)rows.count * spacing;
    if (!sized)
        state->options.shape.values[Z] =
            fmax(1, round((placed && !state->options.rows.count ? 2 * fmax(top, -bottom) : top - bottom) /
                          heights->voxel_z));
    if (!placed)
        state->options.offset.values[Z] = heights->offset_z += (top + bottom) / 2;
}

static sheaf_status place_detector(tomo *state)
{
    tomo_options *options = &state->options;
    sheaf_geometry *geometry = &state->scan.flat.geometry;
    tomo_source *source = &state->source;
    const sheaf_shape detector = source->data.shape;
    if (tomo_is_cone(state)) /* a slab needs more rows than those level with it */
        tomo_source_select(source, sheaf_box_narrow(source->crop, 1, (sheaf_range){0, detector.size[1]}));
    geometry->bins = (int)source->selection.count[2];
    state->scan.heights.rows = (int)source->selection.count[1];
    if (isnan(options->center))
        options->center = state->reconstructs ? SHEAF_AUTOMATIC : (double)(detector.size[2] - 1) / 2;
    /* Until it is found, the axis is planned for where it takes most memory. */
    geometry->center = options->center == SHEAF_AUTOMATIC ? -0.5 : tomo_source_selected(source, 2, options->center);
    if (state->reconstructs && options->center != SHEAF_AUTOMATIC)
        SHEAF_CHECK(tomo_source_check_center(source, "--center", options->center));
    if (state->reconstructs)
        SHEAF_CHECK(sheaf_coverage_of(geometry, &state->coverage));
    if (!tomo_is_cone(state))
        return SHEAF_OK;
    options->center_row = isnan(options->center_row) ? (double)(detector.size[1] - 1) / 2 : options->center_row;
    state->scan.heights.center_row = tomo_source_selected(source, 1, options->center_row);
    return check_side((double)sheaf_max(state->scan.heights.rows, geometry->bins),
                      "pixels along a side of a cone's detector", TOMO_LONGEST_CONE_SIDE, "");
}

/* Without --shape the volume spans what it did when it was projected, or else what the detector sees. */
sheaf_status tomo_fit_volume(tomo *state, const tomo_options *given, const tomo_options *stored)
{
    tomo_options *options = &state->options;
    const sheaf_range chosen = sheaf_box_range(&state->source.crop, 1);
    SHEAF_CHECK(place_detector(state));
    const int rows = state->scan.heights.rows, named = given->shape.count;
    const bool was_stored = stored->shape.count && stored->voxel_size.count;
    const double field = field_columns(state) * sheaf_geometry_spacing(&state->scan.flat.geometry);
    if (named == 3 && !tomo_is_cone(state) && given->shape.values[Z] != rows)
        return sheaf_fail(SHEAF_BAD_INPUT, "--shape has %.0f slices, and this beam makes one from each of the %d rows",
                          given->shape.values[Z], rows);
    options->shape.count = 3;
    for (int axis = Z; axis <= X; axis++) {
        const double extent = was_stored && (axis == Z || !options->crop.count)
                                  ? stored->shape.values[axis] * stored->voxel_size.values[axis]
                                  : field;
        options->shape.values[axis] = axis >= 3 - named ? given->shape.values[axis - (3 - named)]
                                                        : fmax(1, round(extent / options->voxel_size.values[axis]));
    }
    if (!tomo_is_cone(state))
        options->shape.values[Z] = rows;
    else if (options->rows.count || options->sweep.count || (named < 3 && !was_stored))
        fit_height(state, chosen, named == 3, given->offset.count == 3);
    if (options->sweep.count)
        options->shape.values[Z] = 1;
    SHEAF_CHECK(place_volume(state, &(double){0}));
    return check_travel(state);
}

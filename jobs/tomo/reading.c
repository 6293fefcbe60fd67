#include "jobs/tomo/reading.h"

enum { ALIGNMENT = 256 };

void tomo_source_select(tomo_source *source, sheaf_box crop)
{
    source->selection = (sheaf_box){3, {0}, {crop.count[0]}};
    for (int axis = 1; axis < 3; axis++) {
        source->selection.count[axis] = crop.count[axis] / source->cleaning.bin[axis - 1];
        crop.count[axis] = source->selection.count[axis] * source->cleaning.bin[axis - 1];
    }
    source->crop = crop;
}

double tomo_source_selected(const tomo_source *source, int axis, double position)
{
    return (position - tomo_source_in_file(source, axis, 0)) / source->cleaning.bin[axis - 1];
}

double tomo_source_in_file(const tomo_source *source, int axis, double position)
{
    const int bin = source->cleaning.bin[axis - 1];
    return (double)source->crop.first[axis] + (bin - 1) / 2.0 + bin * position;
}

sheaf_status tomo_source_check_center(const tomo_source *source, const char *option, double center)
{
    const double first = (double)source->crop.first[2], last = first + (double)source->crop.count[2] - 1;
    if (center < first - 0.5 || center > last + 0.5)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s %g is off the detector, whose columns are %.0f to %.0f", option, center,
                          first, last);
    return SHEAF_OK;
}

static sheaf_range unbinned_rows(const tomo_source *source, sheaf_box box)
{
    const int64_t bin = source->cleaning.bin[0];
    return (sheaf_range){source->crop.first[1] + box.first[1] * bin, box.count[1] * bin};
}

sheaf_box tomo_source_box(const tomo_source *source, sheaf_box box)
{
    const sheaf_range own = unbinned_rows(source, box);
    const int64_t margin = own.count ? sheaf_cleaning_margin(&source->cleaning) : 0;
    const sheaf_range rows = sheaf_range_overlap((sheaf_range){own.first - margin, own.count + 2 * margin},
                                                 (sheaf_range){0, source->data.shape.size[1]});
    return sheaf_box_narrow(sheaf_box_narrow(box, 1, rows), 2, sheaf_box_range(&source->crop, 2));
}

/* With all the views that it takes. */
static sheaf_box wanted_box(const tomo_reading *reading)
{
    return reading->removes_rings && reading->box.count[0] > 0
               ? sheaf_box_narrow(reading->box, 0, sheaf_box_range(&reading->source->selection, 0))
               : reading->box;
}

static sheaf_box data_box(const tomo_reading *reading)
{
    const tomo_source *source = reading->source;
    sheaf_box box = tomo_source_box(source, wanted_box(reading));
    if (reading->anywhere)
        box.count[1] =
            sheaf_min(unbinned_rows(source, reading->box).count + 2 * (int64_t)sheaf_cleaning_margin(&source->cleaning),
                      source->data.shape.size[1]);
    return box;
}

static sheaf_box exposures_box(const tomo_reading *reading, const tomo_stack *frames)
{
    return sheaf_box_narrow(data_box(reading), 0,
                            (sheaf_range){0, reading->calibrates && !reading->staged ? frames->shape.size[0] : 0});
}

static sheaf_slab slab_of(const tomo_source *source, sheaf_box box)
{
    return source->is_volume ? sheaf_image_slab((int)box.count[0], (int)box.count[1], (int)box.count[2])
                             : sheaf_sinogram_slab((int)box.count[1], (int)box.count[0], (int)box.count[2]);
}

static int64_t float_bytes(sheaf_box box)
{
    return sheaf_box_elements(box) * (int64_t)sizeof(float);
}

/* Where things lie in a reading's memory. */
typedef struct {
    int64_t member_bytes, flats, darks, end;
} places;

static places places_of(const tomo_reading *reading)
{
    const tomo_source *source = reading->source;
    places at = {sheaf_round_up(reading->staged ? float_bytes(wanted_box(reading))
                                                : tomo_stack_bytes(&source->data, data_box(reading)),
                                ALIGNMENT)};
    at.flats = reading->members.count * at.member_bytes;
    at.darks =
        at.flats + sheaf_round_up(tomo_stack_bytes(&source->flats, exposures_box(reading, &source->flats)), ALIGNMENT);
    at.end = at.darks + tomo_stack_bytes(&source->darks, exposures_box(reading, &source->darks));
    return at;
}

int64_t tomo_reading_bytes(const tomo_reading *reading)
{
    return places_of(reading).end;
}

int64_t tomo_reading_load_bytes(const tomo_reading *reading, int threads)
{
    const tomo_source *source = reading->source;
    return reading->staged ? 0
                           : sheaf_max(source->reordering.scratch ? 0 : tomo_stack_read_bytes(&source->data, threads),
                                       sheaf_max(tomo_stack_read_bytes(&source->flats, threads),
                                                 tomo_stack_read_bytes(&source->darks, threads)));
}

static sheaf_status load_member(const tomo_reading *reading, int64_t member, void *memory, int threads)
{
    const tomo_source *source = reading->source;
    sheaf_box box = reading->staged ? wanted_box(reading) : data_box(reading);
    if (reading->staged) {
        box.first[1] -= source->first_staged_row;
        return sheaf_array_read(reading->staged,
                                source->data.members ? sheaf_box_stack((sheaf_range){member, 1}, box) : box, memory,
                                threads);
    }
    return source->reordering.scratch ? sheaf_reordering_read(&source->reordering, box, memory, threads)
                                      : tomo_stack_read(&source->data, member, box, memory, threads);
}

sheaf_status tomo_reading_load(const tomo_reading *reading, void *memory, int threads, int64_t *loaded)
{
    const tomo_source *source = reading->source;
    const places at = places_of(reading);
    char *bytes = memory;
    *loaded = at.end;
    for (int64_t member = 0; member < reading->members.count && at.member_bytes > 0; member++)
        SHEAF_CHECK(load_member(reading, reading->members.first + member, bytes + member * at.member_bytes, threads));
    SHEAF_CHECK(tomo_stack_read(&source->flats, 0, exposures_box(reading, &source->flats), bytes + at.flats, threads));
    return tomo_stack_read(&source->darks, 0, exposures_box(reading, &source->darks), bytes + at.darks, threads);
}

static sheaf_status take_memory(tomo_preparer *preparer, const tomo_reading *largest)
{
    const sheaf_box data = data_box(largest), wanted = wanted_box(largest);
    SHEAF_POOL_NEW(&preparer->pool, &preparer->responses,
                   largest->source->flats.input.dataset && !largest->staged ? data.count[1] * data.count[2] : 0);
    SHEAF_POOL_NEW(&preparer->pool, &preparer->all_views,
                   wanted.count[0] > largest->box.count[0] ? sheaf_box_elements(wanted) : 0);
    return preparer->pool.status;
}

void tomo_reading_measure(const tomo_reading *largest, const sheaf_device *device, sheaf_needs *needs)
{
    const tomo_source *source = largest->source;
    tomo_preparer preparer = {0};
    take_memory(&preparer, largest);
    needs->input_bytes += tomo_reading_bytes(largest);
    needs->load_bytes += tomo_reading_load_bytes(largest, device->threads);
    needs->work_bytes += preparer.pool.bytes;
    if (!largest->staged)
        needs->work_bytes += sheaf_cleaner_bytes(device, &source->cleaning, slab_of(source, data_box(largest)));
    if (largest->removes_rings)
        needs->work_bytes += sheaf_rings_bytes(device, &source->rings, slab_of(source, wanted_box(largest)));
}

sheaf_status tomo_preparer_begin(tomo_preparer *preparer, sheaf_device *device, const tomo_reading *largest)
{
    const tomo_source *source = largest->source;
    *preparer = (tomo_preparer){{device}};
    if (!largest->staged)
        SHEAF_CHECK(
            sheaf_cleaner_create(device, &source->cleaning, slab_of(source, data_box(largest)), &preparer->cleaner));
    if (largest->removes_rings)
        SHEAF_CHECK(sheaf_rings_create(device, &source->rings, slab_of(source, wanted_box(largest)), &preparer->rings));
    return take_memory(preparer, largest);
}

void tomo_preparer_end(tomo_preparer *preparer)
{
    sheaf_cleaner_destroy(preparer->cleaner);
    sheaf_rings_destroy(preparer->rings);
    sheaf_pool_release(&preparer->pool);
}

static sheaf_exposures exposures_of(const tomo_stack *frames, const char *values)
{
    return frames->input.dataset ? (sheaf_exposures){values, frames->input.dataset->type, (int)frames->shape.size[0]}
                                 : (sheaf_exposures){0};
}

static sheaf_status clean(tomo_preparer *preparer, const tomo_reading *reading, int member, const char *bytes,
                          float *output, sheaf_tallies tallies)
{
    const tomo_source *source = reading->source;
    const places at = places_of(reading);
    const sheaf_box data = data_box(reading);
    const sheaf_frames frames = {bytes + member * at.member_bytes, source->data.input.dataset->type,
                                 slab_of(source, data), preparer->responses, source->is_transmission};
    const sheaf_calibration calibration = {exposures_of(&source->flats, bytes + at.flats),
                                           exposures_of(&source->darks, bytes + at.darks),
                                           frames.slab.slices,
                                           frames.slab.columns,
                                           (float)source->cleaning.zinger_threshold,
                                           preparer->responses};
    if (frames.responses && reading->calibrates && member == 0)
        SHEAF_CHECK(sheaf_calibrate(preparer->pool.device, &calibration,
                                    (sheaf_extent){1, calibration.slices, calibration.columns}));
    return sheaf_cleaner_apply(preparer->cleaner, &frames,
                               (int)(unbinned_rows(source, reading->box).first - data.first[1]),
                               (int)reading->box.count[1], output, tallies);
}

sheaf_status tomo_prepare(tomo_preparer *preparer, const tomo_reading *reading, int member, const void *memory,
                          float *output, sheaf_tallies tallies)
{
    sheaf_device *device = preparer->pool.device;
    const sheaf_box wanted = wanted_box(reading);
    float *values = preparer->all_views ? preparer->all_views : output;
    if (wanted.first[0] != reading->box.first[0]) /* the rank with the first views counts them all */
        tallies.counts = NULL;
    SHEAF_CHECK(reading->staged
                    ? device->ops->copy(device, values, (const char *)memory + member * places_of(reading).member_bytes,
                                        float_bytes(wanted))
                    : clean(preparer, reading, member, memory, values, tallies));
    if (reading->removes_rings && wanted.count[0] > 0)
        SHEAF_CHECK(sheaf_rings_apply(preparer->rings, values, slab_of(reading->source, wanted)));
    return values == output ? SHEAF_OK
                            : device->ops->copy(device, output, values + sheaf_box_offset(reading->box, wanted),
                                                float_bytes(reading->box));
}

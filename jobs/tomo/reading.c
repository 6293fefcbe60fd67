/* A part of the input on its way from the file to a projector. */
#include "jobs/tomo/tomo.h"

enum { ALIGNMENT = 256 };

/* Where things lie in a reading's memory. */
typedef struct {
    int64_t member_bytes, flats, darks, end;
} places;

static sheaf_box in_file(const tomo *state, sheaf_box box)
{
    box.first[1] += state->selection.first[1];
    return box;
}

static sheaf_box frames_box(const tomo *state, const tomo_stack *frames, const tomo_reading *reading)
{
    return sheaf_box_narrow(in_file(state, reading->box), 0,
                            (sheaf_range){0, reading->calibrates ? frames->shape.size[0] : 0});
}

static places places_of(const tomo *state, const tomo_reading *reading)
{
    places at = {sheaf_round_up(tomo_stack_bytes(&state->data, reading->box), ALIGNMENT)};
    at.flats = reading->members.count * at.member_bytes;
    at.darks = at.flats +
               sheaf_round_up(tomo_stack_bytes(&state->flats, frames_box(state, &state->flats, reading)), ALIGNMENT);
    at.end = at.darks + tomo_stack_bytes(&state->darks, frames_box(state, &state->darks, reading));
    return at;
}

int64_t tomo_reading_bytes(const tomo *state, const tomo_reading *reading)
{
    return places_of(state, reading).end;
}

int64_t tomo_reading_load_bytes(const tomo *state, int threads)
{
    return sheaf_max(
        state->reordered ? 0 : tomo_stack_read_bytes(&state->data, threads),
        sheaf_max(tomo_stack_read_bytes(&state->flats, threads), tomo_stack_read_bytes(&state->darks, threads)));
}

sheaf_status tomo_reading_load(const tomo *state, const tomo_reading *reading, void *memory, int threads)
{
    const places at = places_of(state, reading);
    char *bytes = memory;
    for (int64_t member = 0; member < reading->members.count && at.member_bytes > 0; member++)
        SHEAF_CHECK(state->reordered
                        ? sheaf_array_read(state->reordered, reading->box, bytes, threads)
                        : tomo_stack_read(&state->data, reading->members.first + member, in_file(state, reading->box),
                                          bytes + member * at.member_bytes, threads));
    SHEAF_CHECK(
        tomo_stack_read(&state->flats, 0, frames_box(state, &state->flats, reading), bytes + at.flats, threads));
    return tomo_stack_read(&state->darks, 0, frames_box(state, &state->darks, reading), bytes + at.darks, threads);
}

static sheaf_exposures exposures_of(const tomo_stack *frames, const char *values)
{
    return frames->dataset ? (sheaf_exposures){values, frames->dataset->type, (int)frames->shape.size[0]}
                           : (sheaf_exposures){0};
}

sheaf_status tomo_reading_correct(const tomo *state, sheaf_device *device, const tomo_reading *reading, int member,
                                  const void *memory, sheaf_response *responses, float *corrected,
                                  sheaf_tallies tallies)
{
    const sheaf_tomo_ops *ops = sheaf_tomo_ops_for(device);
    const places at = places_of(state, reading);
    const char *bytes = memory;
    const int planes = (int)reading->box.count[0], rows = (int)reading->box.count[1],
              columns = (int)reading->box.count[2];
    const sheaf_calibration calibration = {exposures_of(&state->flats, bytes + at.flats),
                                           exposures_of(&state->darks, bytes + at.darks), rows, columns};
    const sheaf_frames frames = {
        .values = bytes + member * at.member_bytes,
        .type = state->data.dataset->type,
        .slab = state->scan.flat.forward ? sheaf_image_slab(planes, rows, columns)
                                         : sheaf_sinogram_slab(rows, planes, columns),
        .responses = state->flats.dataset ? responses : NULL,
        .take_log = state->take_log,
    };
    if (frames.responses && reading->calibrates && member == 0)
        SHEAF_CHECK(ops->calibrate(device, &calibration, responses));
    return at.member_bytes > 0 ? ops->correct(device, &frames, corrected, tallies) : SHEAF_OK;
}

/* Some slices of the input on their way from the file to a projector. */
#include "jobs/tomo/tomo.h"

enum { DATA, FLATS, DARKS, PARTS, ALIGNMENT = 256 };

typedef struct {
    const tomo_stack *stacks[PARTS];
    sheaf_box boxes[PARTS];
    int64_t offsets[PARTS + 1];
} parts;

static parts parts_of(const tomo *state, sheaf_range slices, sheaf_range views)
{
    parts piece = {.stacks = {&state->data, &state->flats, &state->darks}};
    slices.first += state->slices.first;
    for (int part = 0; part < PARTS; part++) {
        sheaf_box box =
            sheaf_box_narrow(sheaf_box_whole(piece.stacks[part]->shape), !state->projection.forward, slices);
        if (part == DATA && !state->projection.forward)
            box = sheaf_box_narrow(box, 0, views);
        piece.boxes[part] = box;
        piece.offsets[part + 1] =
            piece.offsets[part] + sheaf_round_up(tomo_stack_bytes(piece.stacks[part], box), ALIGNMENT);
    }
    return piece;
}

int64_t tomo_piece_bytes(const tomo *state, int64_t slices, sheaf_range views)
{
    return parts_of(state, (sheaf_range){0, slices}, views).offsets[PARTS];
}

int64_t tomo_piece_load_bytes(const tomo *state, int threads)
{
    return sheaf_max(
        state->reordered ? 0 : tomo_stack_read_bytes(&state->data, threads),
        sheaf_max(tomo_stack_read_bytes(&state->flats, threads), tomo_stack_read_bytes(&state->darks, threads)));
}

sheaf_status tomo_piece_load(const tomo *state, sheaf_range slices, sheaf_range views, void *memory, int threads)
{
    const parts piece = parts_of(state, slices, views);
    if (state->reordered)
        SHEAF_CHECK(
            sheaf_array_read(state->reordered, sheaf_box_narrow(piece.boxes[DATA], 1, slices), memory, threads));
    for (int part = state->reordered ? FLATS : DATA; part < PARTS; part++)
        SHEAF_CHECK(
            tomo_stack_read(piece.stacks[part], piece.boxes[part], (char *)memory + piece.offsets[part], threads));
    return SHEAF_OK;
}

sheaf_status tomo_piece_correct(const tomo *state, sheaf_device *device, int slices, sheaf_range views,
                                const void *memory, sheaf_response *responses, float *corrected, int64_t *tallies)
{
    const sheaf_tomo_ops *ops = sheaf_tomo_ops_for(device);
    const parts piece = parts_of(state, (sheaf_range){0, slices}, views);
    const int rows = (int)state->data.shape.size[1], columns = (int)state->data.shape.size[2];
    sheaf_calibration calibration = {.slices = slices, .columns = columns};
    for (int part = FLATS; part < PARTS; part++) {
        const tomo_stack *stack = piece.stacks[part];
        if (stack->dataset)
            *(part == FLATS ? &calibration.flats : &calibration.darks) = (sheaf_exposures){
                (const char *)memory + piece.offsets[part], stack->dataset->type, (int)stack->shape.size[0]};
    }
    if (state->flats.dataset)
        SHEAF_CHECK(ops->calibrate(device, &calibration, responses));
    const sheaf_frames frames = {
        .values = memory,
        .type = state->data.dataset->type,
        .slab = state->projection.forward ? sheaf_image_slab(slices, rows, columns)
                                          : sheaf_sinogram_slab(slices, (int)views.count, columns),
        .responses = state->flats.dataset ? responses : NULL,
        .take_log = state->take_log,
    };
    SHEAF_CHECK(device->ops->clear(device, tallies, (int64_t)sizeof *tallies * SHEAF_TALLIES * slices));
    return ops->correct(device, &frames, corrected, tallies);
}

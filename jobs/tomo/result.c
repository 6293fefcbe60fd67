/* A tomography job's /data: its labels, the count of what was repaired on the way, and its previews. */
#include "jobs/tomo/tomo.h"
#include "src/picture.h"
#include "src/words.h"

#include <stdlib.h>

/* With the batch's axis in front, if there is one. */
static sheaf_shape batched(const tomo *state, sheaf_box box)
{
    if (state->data.members)
        box = sheaf_box_stack((sheaf_range){0, state->data.members}, box);
    sheaf_shape shape = {box.rank};
    memcpy(shape.size, box.count, sizeof shape.size);
    return shape;
}

void tomo_declare_repairs(tomo *state, sheaf_job *job)
{
    const sheaf_shape shape = batched(state, (sheaf_box){2, {0}, {state->division.items, SHEAF_TALLIES}});
    state->repairs = sheaf_layout_array(sheaf_job_layout(job),
                                        (sheaf_array){.path = "/repairs", .type = SHEAF_INT64, .shape = shape});
    sheaf_layout_text(sheaf_job_layout(job), "/repairs", "columns", "repaired, floored, saturated");
}

void tomo_declare_result(tomo *state, sheaf_job *job, const char *units)
{
    static const char *const axes[][2] = {{"z:y:x", "member:z:y:x"}, {"theta:y:x", "member:theta:y:x"}};
    const bool forward = state->scan.flat.forward, batch = state->data.members;
    sheaf_layout *layout = sheaf_job_layout(job);
    state->result = sheaf_layout_array(
        layout, (sheaf_array){.path = "/data",
                              .type = (sheaf_type)state->options.output_type,
                              .shape = batched(state, tomo_output_box(state, (sheaf_range){0, state->division.items})),
                              .place = forward || batch ? SHEAF_IN_STORE : SHEAF_AS_OUTPUT});
    sheaf_layout_text(layout, "/data", "holds", forward ? "projections" : "a volume");
    sheaf_layout_text(layout, "/data", "axes", axes[forward][batch]);
    sheaf_layout_text(layout, "/data", "units", units);
    sheaf_layout_text(layout, "/", "NX_class", "NXdata");
    sheaf_layout_text(layout, "/", "signal", "data");
}

static sheaf_status report_repairs(const tomo *state, const sheaf_log *log)
{
    const bool forward = state->scan.flat.forward;
    const char *const outcomes[SHEAF_TALLIES] = {
        [SHEAF_REPAIRED] = "dead, blank or not finite, and filled from neighbours",
        [SHEAF_FLOORED] = forward ? "less than one photon, and raised to one; lower --attenuation"
                                  : "no brighter than the dark, and raised to a transmission of 1e-6",
        [SHEAF_SATURATED] = "beyond float16, and written as 65504",
    };
    enum { SLICES_AT_ONCE = 256 };
    int64_t tallies[SLICES_AT_ONCE][SHEAF_TALLIES], totals[SHEAF_TALLIES] = {0};
    const sheaf_cut parts =
        sheaf_box_cut(sheaf_box_whole(state->repairs->shape), (int64_t)SLICES_AT_ONCE * SHEAF_TALLIES);
    for (int64_t index = 0; index < parts.count; index++) {
        const sheaf_box part = sheaf_cut_part(&parts, index);
        SHEAF_CHECK(sheaf_array_read(state->repairs, part, tallies, 1));
        for (int64_t slice = 0; slice < sheaf_box_elements(part) / SHEAF_TALLIES; slice++)
            for (int kind = 0; kind < SHEAF_TALLIES; kind++)
                totals[kind] += tallies[slice][kind];
    }
    const int64_t inputs = sheaf_shape_elements(batched(state, state->selection));
    for (int kind = 0; kind < SHEAF_TALLIES; kind++)
        if (totals[kind] > 0)
            sheaf_say(log, SHEAF_WARNING, "%lld of %lld values %s %s (/repairs)", (long long)totals[kind],
                      (long long)(kind == SHEAF_SATURATED || (kind == SHEAF_FLOORED && forward)
                                      ? sheaf_shape_elements(state->result->shape)
                                      : inputs),
                      totals[kind] == 1 ? "was" : "were", outcomes[kind]);
    return SHEAF_OK;
}

/* Draws the middle plane across `axis`, of a batch's first member. */
static sheaf_status export_plane(const sheaf_array *array, int axis, const char *ending, sheaf_job *job)
{
    sheaf_status status = SHEAF_OK;
    const int front = array->shape.rank - 3;
    sheaf_box plane = sheaf_box_narrow(sheaf_box_whole(array->shape), front + axis,
                                       (sheaf_range){array->shape.size[front + axis] / 2, 1});
    plane.count[0] = front ? 1 : plane.count[0];
    const int64_t count = sheaf_box_elements(plane);
    float *values = NULL;
    sheaf_path name;
    SHEAF_TRY(sheaf_job_export_name(job, ending, &name));
    SHEAF_TRY(SHEAF_NEW(&values, count));
    SHEAF_TRY(sheaf_array_read(array, plane, values, 1));
    for (int64_t index = count - 1; array->type == SHEAF_FLOAT16 && index >= 0; index--) {
        uint16_t half = 0;
        memcpy(&half, (const char *)values + index * (int64_t)sizeof half, sizeof half);
        values[index] = sheaf_float16_widen(half);
    }
    SHEAF_TRY(sheaf_picture_write(name.text, values, count / plane.count[front + 2], plane.count[front + 2]));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "drew %s", name.text);
done:
    free(values);
    return status;
}

sheaf_status tomo_finish(void *job_state, sheaf_job *job)
{
    enum { LEAST_PICTURE_ROWS = 8 };
    const tomo *state = job_state;
    const bool forward = state->scan.flat.forward;
    if (state->repairs)
        SHEAF_CHECK(report_repairs(state, sheaf_job_log(job)));
    if (!sheaf_job_request(job)->controls.export)
        return SHEAF_OK;
    SHEAF_CHECK(export_plane(state->result, forward, forward ? "_sinogram.png" : "_slice.png", job));
    if (state->result->shape.size[state->result->shape.rank - 3 + forward] < LEAST_PICTURE_ROWS)
        return SHEAF_OK;
    return export_plane(state->result, !forward, forward ? "_view.png" : "_section.png", job);
}

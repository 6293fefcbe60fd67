/* A tomography job's /data: its labels, the count of what was repaired on the way, and its previews. */
#include "jobs/tomo/tomo.h"
#include "src/picture.h"
#include "src/words.h"

#include <stdlib.h>

void tomo_declare_result(tomo *state, sheaf_job *job, sheaf_array description, const char *units)
{
    sheaf_layout *layout = sheaf_job_layout(job);
    snprintf(description.path, sizeof description.path, "/data");
    state->result = sheaf_layout_array(layout, description);
    sheaf_layout_text(layout, "/data", "holds", state->projection.forward ? "projections" : "a volume");
    sheaf_layout_text(layout, "/data", "axes", state->projection.forward ? "theta:y:x" : "z:y:x");
    sheaf_layout_text(layout, "/data", "units", units);
    sheaf_layout_text(layout, "/", "NX_class", "NXdata");
    sheaf_layout_text(layout, "/", "signal", "data");
}

static sheaf_status report_repairs(const tomo *state, const sheaf_log *log)
{
    static const char *const outcomes[SHEAF_TALLIES] = {
        [SHEAF_REPAIRED] = "dead, blank or not finite, and filled from neighbours",
        [SHEAF_FLOORED] = "no brighter than the dark, and raised to a transmission of 1e-6",
        [SHEAF_SATURATED] = "beyond float16, and written as 65504",
    };
    enum { SLICES_AT_ONCE = 256 };
    int64_t tallies[SLICES_AT_ONCE][SHEAF_TALLIES], totals[SHEAF_TALLIES] = {0};
    const sheaf_cut parts =
        sheaf_box_cut(sheaf_box_whole(state->repairs->shape), (int64_t)SLICES_AT_ONCE * SHEAF_TALLIES);
    for (int64_t index = 0; index < parts.count; index++) {
        const sheaf_box part = sheaf_cut_part(&parts, index);
        SHEAF_CHECK(sheaf_array_read(state->repairs, part, tallies, 1));
        for (int64_t slice = 0; slice < part.count[0]; slice++)
            for (int kind = 0; kind < SHEAF_TALLIES; kind++)
                totals[kind] += tallies[slice][kind];
    }
    const sheaf_shape input = state->data.shape;
    const int64_t values = sheaf_shape_elements(input) / input.size[!state->projection.forward] * state->slices.count;
    for (int kind = 0; kind < SHEAF_TALLIES; kind++)
        if (totals[kind] > 0)
            sheaf_say(log, SHEAF_WARNING, "%lld of %lld values %s %s (/repairs)", (long long)totals[kind],
                      (long long)(kind == SHEAF_SATURATED ? sheaf_shape_elements(state->result->shape) : values),
                      totals[kind] == 1 ? "was" : "were", outcomes[kind]);
    return SHEAF_OK;
}

/* Draws the middle plane across `axis`. */
static sheaf_status export_plane(const sheaf_array *array, int axis, const char *ending, sheaf_job *job)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_box plane =
        sheaf_box_narrow(sheaf_box_whole(array->shape), axis, (sheaf_range){array->shape.size[axis] / 2, 1});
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
    SHEAF_TRY(sheaf_picture_write(name.text, values, count / plane.count[2], plane.count[2]));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "drew %s", name.text);
done:
    free(values);
    return status;
}

sheaf_status tomo_finish(void *job_state, sheaf_job *job)
{
    enum { LEAST_PICTURE_ROWS = 8 };
    const tomo *state = job_state;
    const bool forward = state->projection.forward;
    if (state->repairs)
        SHEAF_CHECK(report_repairs(state, sheaf_job_log(job)));
    if (!sheaf_job_request(job)->controls.export)
        return SHEAF_OK;
    SHEAF_CHECK(export_plane(state->result, forward, forward ? "_sinogram.png" : "_slice.png", job));
    if (state->result->shape.size[forward] < LEAST_PICTURE_ROWS)
        return SHEAF_OK;
    return export_plane(state->result, !forward, forward ? "_view.png" : "_section.png", job);
}

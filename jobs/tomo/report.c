/* What a finished tomography job tells its user: what was repaired on the way, how well it fits, and previews. */
#include "jobs/tomo/tomo.h"
#include "src/picture.h"
#include "src/words.h"

#include <stdlib.h>

enum { ROWS_AT_ONCE = 256 };

static sheaf_status report_repairs(const tomo *state, const sheaf_array *repairs, const sheaf_log *log)
{
    const bool forward = state->scan.flat.forward;
    const char *const outcomes[SHEAF_TALLIES] = {
        [SHEAF_REPAIRED] = "dead, blank or not finite, and filled from neighbours",
        [SHEAF_FLOORED] = forward ? "less than one photon, and raised to one; lower --attenuation"
                                  : "no brighter than the dark, and raised to a transmission of 1e-6",
        [SHEAF_SATURATED] = state->stored_range ? "beyond --output-range, and written as 0 or 65535"
                                                : "beyond float16, and written as 65504",
        [SHEAF_ZINGER] = "taken for zingers, and replaced by the median around them",
    };
    int64_t tallies[ROWS_AT_ONCE][SHEAF_TALLIES], totals[SHEAF_TALLIES] = {0};
    const sheaf_cut parts = sheaf_box_cut(sheaf_box_whole(repairs->shape), (int64_t)ROWS_AT_ONCE * SHEAF_TALLIES);
    for (int64_t index = 0; index < parts.count; index++) {
        const sheaf_box part = sheaf_cut_part(&parts, index);
        SHEAF_CHECK(sheaf_array_read(repairs, part, tallies, 1));
        for (int64_t slice = 0; slice < sheaf_box_elements(part) / SHEAF_TALLIES; slice++)
            for (int kind = 0; kind < SHEAF_TALLIES; kind++)
                totals[kind] += tallies[slice][kind];
    }
    const int64_t inputs = sheaf_shape_elements(tomo_batched(state, state->source.crop));
    for (int kind = 0; kind < SHEAF_TALLIES; kind++) {
        const bool of_output = kind == SHEAF_SATURATED || (kind == SHEAF_FLOORED && forward);
        const bool expected = kind == SHEAF_ZINGER && totals[kind] < inputs / 100;
        if (totals[kind] > 0)
            sheaf_say(log, expected ? SHEAF_NOTE : SHEAF_WARNING, "%lld of %lld values %s %s (%s)",
                      (long long)totals[kind],
                      (long long)(of_output ? sheaf_shape_elements(state->result->shape) : inputs),
                      totals[kind] == 1 ? "was" : "were", outcomes[kind], repairs->path);
    }
    return SHEAF_OK;
}

/* Over all problems but those that failed. */
static sheaf_status residual_after(const sheaf_array *residuals, int64_t iteration, double *norm)
{
    double values[ROWS_AT_ONCE];
    const sheaf_cut parts = sheaf_box_cut(
        sheaf_box_narrow(sheaf_box_whole(residuals->shape), residuals->shape.rank - 1, (sheaf_range){iteration, 1}),
        ROWS_AT_ONCE);
    for (int64_t index = 0; index < parts.count; index++) {
        const sheaf_box part = sheaf_cut_part(&parts, index);
        SHEAF_CHECK(sheaf_array_read(residuals, part, values, 1));
        for (int64_t problem = 0; problem < sheaf_box_elements(part); problem++)
            *norm = isnan(values[problem]) ? *norm : hypot(*norm, values[problem]);
    }
    return SHEAF_OK;
}

static sheaf_status report_fit(const tomo *state, const sheaf_log *log)
{
    const int64_t iterations = state->options.iterations;
    double first = 0, last = 0;
    SHEAF_CHECK(residual_after(state->arrays[TOMO_RESIDUALS], 0, &first));
    SHEAF_CHECK(residual_after(state->arrays[TOMO_RESIDUALS], iterations, &last));
    if (first > 0)
        sheaf_say(log, SHEAF_NOTE, "after %lld iteration%s the residual is %.3g%% of the scan (/residuals)",
                  (long long)iterations, sheaf_plural(iterations), 100 * last / first);
    return SHEAF_OK;
}

/* Of a batch's first member; a negative index is the middle. */
static sheaf_status export_plane(const sheaf_array *array, int axis, int64_t index, const char *ending, sheaf_job *job)
{
    sheaf_status status = SHEAF_OK;
    const int front = array->shape.rank - 3;
    sheaf_box plane = sheaf_box_narrow(sheaf_box_whole(array->shape), front + axis,
                                       (sheaf_range){index < 0 ? array->shape.size[front + axis] / 2 : index, 1});
    plane.count[0] = front ? 1 : plane.count[0];
    const int64_t count = sheaf_box_elements(plane);
    char *stored = NULL;
    float *values = NULL;
    sheaf_path name;
    SHEAF_TRY(sheaf_job_export_name(job, ending, &name));
    SHEAF_TRY(SHEAF_NEW(&stored, count * sheaf_type_size(array->type)));
    SHEAF_TRY(SHEAF_NEW(&values, count));
    SHEAF_TRY(sheaf_array_read(array, plane, stored, 1));
    for (int64_t value = 0; value < count; value++)
        values[value] = sheaf_element(stored, array->type, value);
    SHEAF_TRY(sheaf_picture_write(name.text, values, count / plane.count[front + 2], plane.count[front + 2]));
    if (index <= 0)
        sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "drew %s%s", name.text, index < 0 ? "" : " and on");
done:
    free(stored);
    free(values);
    return status;
}

static sheaf_status export_pictures(const tomo *state, sheaf_job *job)
{
    enum { LEAST_PICTURE_ROWS = 8 };
    const sheaf_array *result = state->result;
    const bool forward = state->scan.flat.forward;
    for (int index = 0; index < state->center_count; index++) {
        sheaf_path ending;
        SHEAF_CHECK(sheaf_path_format(&ending, "_%05d%s.png", index, sheaf_array_label(result, index).text));
        SHEAF_CHECK(export_plane(result, 0, index, ending.text, job));
    }
    if (state->centers)
        return SHEAF_OK;
    SHEAF_CHECK(export_plane(result, forward, -1, forward ? "_sinogram.png" : "_slice.png", job));
    if (result->shape.size[result->shape.rank - 3 + forward] < LEAST_PICTURE_ROWS)
        return SHEAF_OK;
    return export_plane(result, !forward, -1, forward ? "_view.png" : "_section.png", job);
}

sheaf_status tomo_finish(void *job_state, sheaf_job *job)
{
    const tomo *state = job_state;
    if (state->input_repairs)
        SHEAF_CHECK(report_repairs(state, state->input_repairs, sheaf_job_log(job)));
    if (state->arrays[TOMO_REPAIRS])
        SHEAF_CHECK(report_repairs(state, state->arrays[TOMO_REPAIRS], sheaf_job_log(job)));
    if (state->arrays[TOMO_RESIDUALS])
        SHEAF_CHECK(report_fit(state, sheaf_job_log(job)));
    return sheaf_job_request(job)->controls.export ? export_pictures(state, job) : SHEAF_OK;
}

/* The phase that finds the rotation axis. The mean of sinograms is a sinogram, so it searches the mean of rows from all
 * over the selection: that has less noise than any one, and is not lost if the sample misses some. In a cone only
 * the rows near the source's level are sinograms. A batch is searched in its first member. */
#include "jobs/tomo/tomo.h"

#include "kernels/tomo/center.h"

#include <stdlib.h>

enum { SURVEYED_ROWS = 8 };

static tomo_reading row_of(const tomo *state, int64_t row, bool anywhere)
{
    tomo_reading reading = tomo_reading_of(state, (sheaf_range){0, 1},
                                           sheaf_box_narrow(state->source.selection, 1, (sheaf_range){row, 1}), true);
    reading.removes_rings = false;
    reading.anywhere = anywhere;
    return reading;
}

sheaf_range tomo_surveyed_rows(const tomo *state)
{
    const int64_t total = state->source.selection.count[1], rows = sheaf_min(SURVEYED_ROWS, total);
    return (sheaf_range){sheaf_clamp(llround(state->scan.heights.center_row - (double)(rows - 1) / 2), 0, total - rows),
                         rows};
}

static int64_t surveyed_row(const tomo *state, int64_t index)
{
    const sheaf_range rows = tomo_surveyed_rows(state);
    return tomo_is_cone(state) ? rows.first + index
                               : (2 * index + 1) * state->source.selection.count[1] / (2 * rows.count);
}

static int64_t sinogram_values(const tomo *state)
{
    return (int64_t)state->scan.flat.geometry.views * state->scan.flat.geometry.bins;
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    const tomo_reading row = row_of(state, 0, true);
    sheaf_needs loading = {0};
    tomo_reading_measure(&row, worker->device, &loading);
    needs->input_bytes = sinogram_values(state) * (int64_t)sizeof(float);
    needs->work_bytes = sheaf_center_bytes(geometry->views, geometry->bins);
    needs->load_bytes = loading.load_bytes + loading.input_bytes + loading.work_bytes + needs->input_bytes;
    return SHEAF_OK;
}

/* Rows that are mostly unlit are left out. So is a damaged one, which fails its own slab later. */
static sheaf_status load(void *job_state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                         int64_t *bytes)
{
    (void)part, (void)bytes;
    sheaf_status status = SHEAF_OK;
    const tomo *state = job_state;
    const tomo_reading largest = row_of(state, 0, true);
    const int *bin = state->source.cleaning.bin;
    const int64_t count = sinogram_values(state);
    int64_t summed = 0;
    float *sum = input, *corrected = NULL;
    tomo_preparer preparer = {0};
    char *piece = NULL;
    memset(sum, 0, (size_t)count * sizeof *sum);
    SHEAF_TRY(SHEAF_NEW(&piece, tomo_reading_bytes(&largest)));
    SHEAF_TRY(SHEAF_NEW(&corrected, count));
    SHEAF_TRY(tomo_preparer_begin(&preparer, worker->device, &largest));
    for (int64_t index = 0; index < tomo_surveyed_rows(state).count; index++) {
        const tomo_reading row = row_of(state, surveyed_row(state, index), false);
        int64_t tallies[SHEAF_TALLIES] = {0};
        status = tomo_reading_load(&row, piece, worker->device->threads, &(int64_t){0});
        if (status == SHEAF_BAD_INPUT)
            continue;
        SHEAF_TRY(status);
        SHEAF_TRY(tomo_prepare(&preparer, &row, 0, piece, corrected, sheaf_tallies_in(tallies, 0)));
        if (2 * (tallies[SHEAF_REPAIRED] + tallies[SHEAF_FLOORED]) > count * bin[0] * bin[1]) {
            status = sheaf_fail(SHEAF_BAD_INPUT,
                                "%s: every row searched for the axis is mostly dead or dark; check the flats and "
                                "darks, or give --center",
                                state->source.data.input.dataset->name.text);
            continue;
        }
#pragma omp parallel for num_threads(worker->device->threads)
        for (int64_t value = 0; value < count; value++)
            sum[value] += corrected[value];
        summed++;
    }
    status = summed ? SHEAF_OK : status;
done:
    free(piece);
    free(corrected);
    tomo_preparer_end(&preparer);
    return status;
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    (void)part;
    const tomo *state = job_state;
    sheaf_axis axis;
    SHEAF_CHECK(sheaf_center_find(worker->device, input, &state->scan.flat.geometry, &axis));
    *(double *)results[0] = tomo_source_in_file(&state->source, 2, axis.center);
    *(double *)results[1] = axis.contrast;
    *(double *)results[2] = tomo_source_in_file(&state->source, 2, axis.opposite);
    return SHEAF_OK;
}

static sheaf_status report_doubts(const tomo *state, sheaf_job *job, double center)
{
    const int bin = state->source.cleaning.bin[1];
    double contrast = 0, opposite = 0;
    SHEAF_CHECK(sheaf_job_fetch(job, state->contrast, &contrast));
    SHEAF_CHECK(sheaf_job_fetch(job, state->opposite, &opposite));
    /* The pair may be a step short of opposite, in which the sample's rim has moved. */
    const double shortfall =
        fmax(180 - state->coverage.arc.extent + state->coverage.arc.step, 0) * SHEAF_RADIANS_PER_DEGREE;
    const double first = (double)state->source.crop.first[2], last = first + (double)state->source.crop.count[2] - 1;
    if (contrast < SHEAF_CENTER_SURE_CONTRAST)
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "that axis fits little better than others%s; look at the result, and if it is blurred choose a "
                  "--center with --center-sweep",
                  state->coverage.full_turn ? ""
                                            : ", and half a turn is only searched in the middle half of its columns");
    else if (fabs(opposite - center) > bin * (1.5 + state->scan.flat.geometry.bins * shortfall / 4))
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "a pair of opposite views puts the axis at %.8g instead; if the result is blurred, try "
                  "--center-sweep %.0f,%.0f and give --center",
                  opposite, fmax(fmin(center, opposite) - 8 * bin, first),
                  fmin(fmax(center, opposite) + 8 * bin, last));
    return SHEAF_OK;
}

static sheaf_status conclude(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    double center = 0;
    SHEAF_CHECK(sheaf_job_fetch(job, state->center, &center));
    state->scan.flat.geometry.center = tomo_source_selected(&state->source, 2, center);
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "found the rotation axis: --center %.8g", center);
    if (tomo_ramp_settings(state).offset_axis)
        sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "the axis is offset, so opposite views are %s%s",
                  state->filters ? "blended" : "joined",
                  state->options.offset_axis == TOMO_YES
                      ? " into a wider field"
                      : "; that --center, or --offset-axis yes, would also widen the volume");
    return report_doubts(state, job, center);
}

sheaf_status tomo_add_center_search(tomo *state, sheaf_job *job)
{
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    const sheaf_arc arc = state->coverage.arc;
    if (geometry->views < SHEAF_CENTER_LEAST_VIEWS || geometry->bins < SHEAF_CENTER_LEAST_BINS ||
        arc.extent < SHEAF_CENTER_LEAST_ARC)
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "%s has %d views of %d columns over %.4g degrees, and finding the rotation axis takes at least "
            "%d of %d over %d; give --center",
            state->source.data.input.dataset->name.text, geometry->views, geometry->bins, arc.extent,
            SHEAF_CENTER_LEAST_VIEWS, SHEAF_CENTER_LEAST_BINS, SHEAF_CENTER_LEAST_ARC);
    if (arc.extent < 179.5)
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "the views cover only %.4g degrees, which can move the axis that is found by several pixels",
                  arc.extent);
    state->contrast = sheaf_layout_array(
        sheaf_job_layout(job), (sheaf_array){.path = "/center_contrast", .type = SHEAF_FLOAT64, .shape = {1, {1}}});
    state->opposite = sheaf_layout_array(
        sheaf_job_layout(job), (sheaf_array){.path = "/center_opposite", .type = SHEAF_FLOAT64, .shape = {1, {1}}});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "center",
                                        .items_name = "sinograms",
                                        .items = 1,
                                        .grain = 1,
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{state->center, 0}, {state->contrast, 0}, {state->opposite, 0}},
                                        .measure = measure,
                                        .load = load,
                                        .compute = compute,
                                        .conclude = conclude,
                                    });
}

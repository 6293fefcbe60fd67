/* The phase that finds the rotation axis. The mean of sinograms is a sinogram, so it searches the mean of rows from all
 * over the selection: that has less noise than any one, and is not lost if the sample misses some. In a cone only
 * the rows near the source's level are sinograms. A batch is searched in its first member. */
#include "jobs/tomo/tomo.h"

#include "kernels/tomo/center.h"

#include <stdlib.h>

enum { SURVEYED_ROWS = 8 };

static tomo_reading row_of(const tomo *state, int64_t row)
{
    return (tomo_reading){{0, 1}, sheaf_box_narrow(state->selection, 1, (sheaf_range){row, 1}), true};
}

static int64_t row_bytes(const tomo *state)
{
    const tomo_reading row = row_of(state, 0);
    return tomo_reading_bytes(state, &row);
}

/* Of `rows` in all. */
static int64_t surveyed_row(const tomo *state, int64_t index, int64_t rows)
{
    const int64_t total = state->selection.count[1];
    return tomo_is_cone(state)
               ? sheaf_clamp(llround(state->scan.heights.center_row - (double)(rows - 1) / 2), 0, total - rows) + index
               : (2 * index + 1) * total / (2 * rows);
}

static int64_t sinogram_values(const tomo *state)
{
    return (int64_t)state->scan.flat.geometry.views * state->scan.flat.geometry.bins;
}

static sheaf_status measure(const void *job_state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const tomo *state = job_state;
    const sheaf_geometry *geometry = &state->scan.flat.geometry;
    needs->input_bytes = sinogram_values(state) * (int64_t)sizeof(float);
    needs->work_bytes = sheaf_center_bytes(geometry->views, geometry->bins);
    needs->load_bytes = tomo_reading_load_bytes(state, worker->device->threads) + row_bytes(state) + needs->input_bytes;
    return SHEAF_OK;
}

/* Rows that are mostly unlit are left out. So is a damaged one, which fails its own slab later. */
static sheaf_status load(void *job_state, const sheaf_worker *worker, const sheaf_part *part, void *input,
                         int64_t *bytes)
{
    (void)part, (void)bytes;
    sheaf_status status = SHEAF_OK;
    const tomo *state = job_state;
    const int64_t count = sinogram_values(state), rows = sheaf_min(SURVEYED_ROWS, state->selection.count[1]);
    int64_t summed = 0;
    float *sum = input, *corrected = NULL;
    sheaf_response *responses = NULL;
    char *piece = NULL;
    memset(sum, 0, (size_t)count * sizeof *sum);
    SHEAF_TRY(SHEAF_NEW(&piece, row_bytes(state)));
    SHEAF_TRY(SHEAF_NEW(&corrected, count));
    SHEAF_TRY(SHEAF_NEW(&responses, state->scan.flat.geometry.bins));
    for (int64_t index = 0; index < rows; index++) {
        const tomo_reading row = row_of(state, surveyed_row(state, index, rows));
        int64_t tallies[SHEAF_TALLIES] = {0};
        status = tomo_reading_load(state, &row, piece, worker->device->threads);
        if (status == SHEAF_BAD_INPUT)
            continue;
        SHEAF_TRY(status);
        SHEAF_TRY(tomo_reading_correct(state, worker->device, &row, 0, piece, responses, corrected,
                                       (sheaf_tallies){tallies}));
        if (2 * (tallies[SHEAF_REPAIRED] + tallies[SHEAF_FLOORED]) > count) {
            status = sheaf_fail(SHEAF_BAD_INPUT,
                                "%s: every row searched for the axis is mostly dead or dark; check the flats and "
                                "darks, or give --center",
                                state->data.dataset->name.text);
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
    free(responses);
    return status;
}

static sheaf_status compute(void *job_state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    (void)part;
    const sheaf_geometry *geometry = &((const tomo *)job_state)->scan.flat.geometry;
    return sheaf_center_find(worker->device, input, geometry, results[0], results[1]);
}

static sheaf_status conclude(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    SHEAF_CHECK(sheaf_job_fetch(job, state->center, &state->scan.flat.geometry.center));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "found the rotation axis: --center %.8g",
              state->scan.flat.geometry.center);
    if (tomo_ramp_settings(state).offset_axis)
        sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "the axis is offset, so opposite views are blended%s",
                  state->options.offset_axis == TOMO_YES
                      ? " into a wider field"
                      : "; that --center, or --offset-axis yes, would also widen the volume");
    double contrast = 0;
    SHEAF_CHECK(sheaf_job_fetch(job, state->contrast, &contrast));
    if (contrast < SHEAF_CENTER_SURE_CONTRAST)
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "that axis fits little better than others; look at the result, and give --center if it is blurred");
    return SHEAF_OK;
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
            state->data.dataset->name.text, geometry->views, geometry->bins, arc.extent, SHEAF_CENTER_LEAST_VIEWS,
            SHEAF_CENTER_LEAST_BINS, SHEAF_CENTER_LEAST_ARC);
    if (arc.extent < 179.5)
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING,
                  "the views cover only %.4g degrees, which can move the axis that is found by several pixels",
                  arc.extent);
    state->contrast = sheaf_layout_array(
        sheaf_job_layout(job), (sheaf_array){.path = "/center_contrast", .type = SHEAF_FLOAT64, .shape = {1, {1}}});
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "center",
                                        .items_name = "sinograms",
                                        .items = 1,
                                        .grain = 1,
                                        .on_host = true,
                                        .essential = true,
                                        .results = {{state->center, 0}, {state->contrast, 0}},
                                        .measure = measure,
                                        .load = load,
                                        .compute = compute,
                                        .conclude = conclude,
                                    });
}

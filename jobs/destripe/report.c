/* What is said and drawn when every image is stored. */
#include "jobs/destripe/destripe.h"
#include "src/picture.h"
#include "src/words.h"

#include <stdlib.h>

enum { MOST_NAMED = 20 };

/* `*shown` becomes the sound item nearest the middle, or -1. */
static sheaf_status name_faults(const destripe *state, const sheaf_log *log, int64_t *shown)
{
    const destripe_stack *stack = &state->stack;
    const sheaf_dataset *dataset = stack->input.dataset;
    const bool has_names =
        state->options.axis == 0 && dataset->source_count > 1 && sheaf_dataset_has_file_per_page(dataset);
    const int64_t count = stack->items * sheaf_max(stack->members, 1), middle = stack->items / 2;
    char(*faults)[SHEAF_REASON_SIZE] = NULL;
    int64_t failed = 0;
    const sheaf_status status = sheaf_array_read_whole(state->results[DESTRIPE_FAULTS], (void **)&faults);
    for (int64_t index = 0; status == SHEAF_OK && index < count; index++) {
        char member[48] = "";
        if (stack->members)
            snprintf(member, sizeof member, " of member %lld", (long long)(index / stack->items));
        if (!faults[index][0] && (*shown < 0 || llabs(index - middle) < llabs(*shown - middle)))
            *shown = index;
        if (faults[index][0] && failed++ < MOST_NAMED)
            sheaf_say(log, SHEAF_WARNING, "image %lld%s%s%s failed: %.*s", (long long)(index % stack->items), member,
                      has_names ? ", " : "", has_names ? sheaf_path_base(dataset->sources[index]) : "",
                      SHEAF_REASON_SIZE, faults[index]);
    }
    if (failed > MOST_NAMED)
        sheaf_say(log, SHEAF_WARNING, "so did %lld more, which /faults names", (long long)(failed - MOST_NAMED));
    free(faults);
    return status;
}

static sheaf_status sum_up(const destripe *state, const sheaf_log *log)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_stripe_rule *rule = &state->settings.rule;
    int32_t *iterations = NULL;
    double *gaps = NULL, widest = 0;
    int64_t fewest = INT32_MAX, most = 0, unfinished = 0;
    SHEAF_TRY(sheaf_array_read_whole(state->results[DESTRIPE_ITERATIONS], (void **)&iterations));
    SHEAF_TRY(sheaf_array_read_whole(state->results[DESTRIPE_GAP], (void **)&gaps));
    for (int64_t index = 0; index < sheaf_shape_elements(state->results[DESTRIPE_GAP]->shape); index++) {
        fewest = iterations[index] ? sheaf_min(fewest, iterations[index]) : fewest;
        most = sheaf_max(most, iterations[index]);
        widest = fmax(widest, gaps[index]);
        unfinished += rule->gap > 0 && gaps[index] > rule->gap;
    }
    char range[32] = "";
    if (fewest < most)
        snprintf(range, sizeof range, "%lld to ", (long long)fewest);
    if (most > 0)
        sheaf_say(log, SHEAF_NOTE, "%s%lld iterations left a gap of at most %.2g", range, (long long)most, widest);
    if (unfinished > 0)
        sheaf_say(log, SHEAF_WARNING, "%lld image%s did not reach --gap %g; more --iterations would bring them closer",
                  (long long)unfinished, sheaf_plural(unfinished), rule->gap);
done:
    free(iterations);
    free(gaps);
    return status;
}

static sheaf_status draw(const destripe *state, sheaf_job *job, const char *ending, const float *values,
                         const float *like)
{
    sheaf_path name;
    SHEAF_CHECK(sheaf_job_export_name(job, ending, &name));
    return sheaf_picture_write_like(name.text, values, like, state->settings.model.shape[1],
                                    state->settings.model.shape[2]);
}

/* Of the first colour. */
static sheaf_status export(const destripe *state, sheaf_job *job, int64_t index)
{
    sheaf_status status = SHEAF_OK;
    const destripe_stack *stack = &state->stack;
    const sheaf_array *result = state->results[DESTRIPE_DATA];
    const sheaf_box box = destripe_box(stack, index / stack->items, (sheaf_range){index % stack->items, 1});
    const int64_t pixels = sheaf_box_elements(box) / stack->samples;
    const sheaf_stripe_reading plainly = sheaf_destripe_defaults.reading;
    sheaf_device *host = NULL;
    double *item = NULL;
    float *before = NULL, *after = NULL;
    SHEAF_TRY(sheaf_device_open(SHEAF_CPU, 0, 1, &host));
    SHEAF_TRY(SHEAF_NEW(&item, sheaf_box_elements(box)));
    SHEAF_TRY(SHEAF_NEW(&before, pixels));
    SHEAF_TRY(SHEAF_NEW(&after, pixels));
    SHEAF_TRY(stack->reordering.read(stack->reordering.source, box, item, 1)); /* a finished run has no scratch */
    SHEAF_TRY(destripe_take_image(state, host, plainly, item, stack->input.dataset->type, 0, before));
    SHEAF_TRY(sheaf_array_read(result, result->shape.rank < box.rank ? sheaf_box_whole(result->shape) : box, item, 1));
    SHEAF_TRY(destripe_take_image(state, host, plainly, item, result->type, 0, after));
    SHEAF_TRY(draw(state, job, "_before.png", before, before));
    SHEAF_TRY(draw(state, job, "_after.png", after, before));
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        before[pixel] -= after[pixel];
    SHEAF_TRY(draw(state, job, "_removed.png", before, before));
done:
    free(item);
    free(before);
    free(after);
    sheaf_device_close(host);
    return status;
}

sheaf_status destripe_finish(void *state, sheaf_job *job)
{
    int64_t shown = -1;
    SHEAF_CHECK(name_faults(state, sheaf_job_log(job), &shown));
    SHEAF_CHECK(sum_up(state, sheaf_job_log(job)));
    const sheaf_status status =
        sheaf_job_request(job)->controls.export && shown >= 0 ? export(state, job, shown) : SHEAF_OK;
    if (status == SHEAF_BAD_INPUT) /* which must not cost the result */
        sheaf_say(sheaf_job_log(job), SHEAF_WARNING, "drew no pictures: %s", sheaf_message());
    return status == SHEAF_BAD_INPUT ? SHEAF_OK : status;
}

/* The phase that registers a pair, and resamples through the result. */
#include "jobs/register/parcel.h"
#include "jobs/register/preview.h"
#include "kernels/register/overlap_steps.h"
#include "kernels/register/site.h"
#include "src/clock.h"

#include <stdlib.h>

typedef int64_t label_counts[REGISTER_MOST_LABELS][SHEAF_LABEL_COUNTS];

struct register_tools {
    sheaf_registrar *registrar;
    const register_pair *last;
    int64_t *counts; /* on the device */
    label_counts host_counts;
    double history[];
};

static sheaf_registrar_room room_for(const register_cohort *cohort, const sheaf_device *device)
{
    sheaf_registrar_room room = {0};
    for (const register_pair *pair = cohort->pairs; pair < cohort->pairs + cohort->count; pair++)
        if (!pair->fault)
            sheaf_registrar_make_room(device, &cohort->settings, &pair->images[REGISTER_FIXED]->lattice,
                                      &pair->images[REGISTER_MOVING]->lattice, &room);
    return room;
}

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    const register_cohort *cohort = state;
    const sheaf_registrar_room room = room_for(cohort, worker->device);
    int64_t export_bytes = 0;
    for (const register_pair *pair = cohort->pairs; pair < cohort->pairs + cohort->count; pair++) {
        needs->input_bytes = sheaf_max(needs->input_bytes, pair->fault ? 0 : register_offsets_of(pair).end);
        export_bytes =
            sheaf_max(export_bytes, register_export_bytes(cohort, pair - cohort->pairs, worker->device->threads));
    }
    needs->work_bytes = sheaf_registrar_bytes(&cohort->settings, room) + (int64_t)sizeof(label_counts);
    needs->load_bytes = needs->input_bytes + export_bytes;
    return SHEAF_OK;
}

static sheaf_status begin(void *state, const sheaf_worker *worker)
{
    register_cohort *cohort = state;
    cohort->tools = sheaf_zeroed(1, sizeof *cohort->tools +
                                        sizeof(double) * (size_t)sheaf_registration_iterations(&cohort->settings));
    if (!cohort->tools)
        return SHEAF_FAILED;
    SHEAF_CHECK(worker->device->ops->allocate(sizeof(label_counts), (void **)&cohort->tools->counts));
    return sheaf_registrar_create(worker->device, &cohort->settings, room_for(cohort, worker->device),
                                  &cohort->tools->registrar);
}

static void end(void *state, const sheaf_worker *worker)
{
    struct register_tools *tools = ((register_cohort *)state)->tools;
    if (!tools)
        return;
    sheaf_registrar_destroy(tools->registrar);
    worker->device->ops->release(tools->counts);
    free(tools);
}

/* The mean over the labels that both images have. */
static sheaf_status find_dice(struct register_tools *tools, sheaf_device *device, sheaf_label_overlap work,
                              const int size[3], double *dice)
{
    const int64_t bytes = work.label_count * (int64_t)sizeof tools->host_counts[0];
    work.counts = tools->counts;
    SHEAF_CHECK(device->ops->clear(device, work.counts, bytes));
    SHEAF_CHECK(sheaf_labels_count(device, &work, (sheaf_extent){1, size[1] * size[2], size[0]}));
    SHEAF_CHECK(sheaf_device_copy_now(device, tools->host_counts, work.counts, bytes));
    *dice = 0;
    for (int label = 0; label < work.label_count; label++) {
        const int64_t *counts = tools->host_counts[label];
        *dice += 2 * (double)counts[SHEAF_IN_BOTH] / (double)(counts[SHEAF_IN_FIXED] + counts[SHEAF_IN_WARPED]) /
                 work.label_count;
    }
    return SHEAF_OK;
}

static sheaf_status warp_labels(struct register_tools *tools, sheaf_device *device, const register_pair *pair,
                                const char *input, int label_count, const sheaf_chain *chain, int32_t *warped,
                                double *dice)
{
    const register_offsets offsets = register_offsets_of(pair);
    sheaf_resampling work = register_resampling_of(&(sheaf_scan){pair->images[REGISTER_MOVING_LABELS]->lattice}, chain);
    work.lattice = pair->images[REGISTER_FIXED]->lattice;
    work.source = input + offsets.images[REGISTER_MOVING_LABELS];
    work.result = warped;
    work.type = work.source_type = SHEAF_INT32;
    work.interpolation = SHEAF_NEAREST;
    if (pair->images[REGISTER_MOVING]->planar || pair->images[REGISTER_MOVING_LABELS]->planar)
        register_ignore_depth(work.size, &work.to_index);
    SHEAF_CHECK(sheaf_resample(device, &work, sheaf_extent_of(work.lattice.size)));
    const sheaf_label_overlap overlap = {work.lattice.size[0],
                                         (const int32_t *)(input + offsets.images[REGISTER_FIXED_LABELS]), warped,
                                         (const int32_t *)(input + offsets.labels), label_count};
    return label_count > 0 ? find_dice(tools, device, overlap, work.lattice.size, dice) : SHEAF_OK;
}

static sheaf_status record(const register_cohort *cohort, sheaf_device *device, const sheaf_registration *found,
                           double row[REGISTER_HISTORY], void *const *results)
{
    double matrix[4][4] = {[3][3] = 1};
    memcpy(matrix, &found->affine, sizeof found->affine);
    row[REGISTER_BEFORE] = found->before;
    row[REGISTER_ALIGNED] = found->aligned;
    row[REGISTER_AFTER] = found->after;
    row[REGISTER_OVERLAP] = found->overlap;
    row[REGISTER_LEAST_JACOBIAN] = found->least_jacobian;
    row[REGISTER_FOLDED] = found->folded;
    row[REGISTER_RESIDUAL] = found->inverse_residual;
    row[REGISTER_DATE] = sheaf_date_now();
    for (int column = 0; column < REGISTER_HISTORY; column++)
        SHEAF_CHECK(device->ops->copy(device, results[column], &row[column], sizeof(double)));
    if (results[REGISTER_HISTORY])
        SHEAF_CHECK(device->ops->copy(device, results[REGISTER_HISTORY], found->history,
                                      sheaf_registration_iterations(&cohort->settings) * (int64_t)sizeof(double)));
    return sheaf_device_copy_now(device, results[REGISTER_AFFINE], matrix, sizeof matrix);
}

static sheaf_status compute(void *state, const sheaf_worker *worker, const sheaf_part *part, const void *input,
                            void *const *results)
{
    const register_cohort *cohort = state;
    const register_pair *pair = &cohort->pairs[part->items.first];
    struct register_tools *tools = cohort->tools;
    sheaf_device *device = worker->device;
    const double start = sheaf_now();
    register_parcel parcel;
    sheaf_registration found = {.history = tools->history};
    sheaf_registration_task task = {register_scan_of(pair, input, REGISTER_FIXED),
                                    register_scan_of(pair, input, REGISTER_MOVING),
                                    register_share_fixed(pair, tools->last),
                                    pair->files[REGISTER_INITIAL] ? &pair->initial : NULL,
                                    results[REGISTER_FIELD],
                                    results[REGISTER_INVERSE],
                                    results[REGISTER_JACOBIAN]};
    SHEAF_CHECK(sheaf_device_copy_now(device, &parcel, input, sizeof parcel));
    task.fixed.facts = parcel.facts[REGISTER_FIXED];
    task.moving.facts = parcel.facts[REGISTER_MOVING];
    tools->last = pair;
    const sheaf_status status = sheaf_register(tools->registrar, &task, &found);
    if (status == SHEAF_BAD_INPUT)
        return sheaf_fail(
            status, "%s and %s have no overlap%s", pair->files[REGISTER_FIXED], pair->files[REGISTER_MOVING],
            task.initial                                   ? " under the initial affine"
            : cohort->settings.start == SHEAF_FROM_HEADERS ? " as their headers place them; try --start centres"
                                                           : "");
    SHEAF_CHECK(status);

    const sheaf_chain chain =
        task.field ? (sheaf_chain){2, {sheaf_field_transform(&task.fixed.lattice, task.field), {found.affine}}}
                   : (sheaf_chain){1, {{found.affine}}};
    double row[REGISTER_HISTORY] = {
        [REGISTER_DICE] = NAN, [REGISTER_MISSING] = (double)(task.fixed.facts.missing + task.moving.facts.missing)};
    sheaf_resampling work = register_resampling_of(&task.moving, &chain);
    work.lattice = task.fixed.lattice;
    work.result = results[REGISTER_WARPED];
    work.fill = cohort->options.fill;
    SHEAF_CHECK(sheaf_resample(device, &work, sheaf_extent_of(work.lattice.size)));
    if (pair->images[REGISTER_MOVING_LABELS])
        SHEAF_CHECK(warp_labels(tools, device, pair, input, parcel.label_count, &chain, results[REGISTER_LABELS],
                                &row[REGISTER_DICE]));
    SHEAF_CHECK(register_preview_sample(device, &task, found.start, &chain, results[REGISTER_PREVIEW]));
    SHEAF_CHECK(device->ops->wait(device));
    row[REGISTER_SECONDS] = sheaf_now() - start;
    return record(cohort, device, &found, row, results);
}

static sheaf_status export(void *state, const sheaf_worker *worker, const sheaf_part *part)
{
    return register_export_pair(state, part->items.first, worker->device->threads);
}

sheaf_status register_add_phase(register_cohort *cohort)
{
    const bool exports = sheaf_job_request(cohort->job)->controls.export;
    sheaf_phase phase = {.name = "pairs",
                         .items_name = "pairs",
                         .unit_names = cohort->names,
                         .items = cohort->count,
                         .grain = 1,
                         .stamps = cohort->stamps,
                         .measure = measure,
                         .begin = begin,
                         .load = register_load,
                         .compute = compute,
                         .end = end,
                         .stored = exports ? export : NULL,
                         .conclude = exports ? register_export_rest : NULL};
    for (int result = 0; result < REGISTER_RESULTS; result++)
        phase.results[result] = result < REGISTER_WARPED ? (sheaf_result){cohort->summary[result]}
                                                         : sheaf_result_each(cohort->arrays[result], cohort->count);
    return sheaf_job_add_phase(cohort->job, &phase);
}

#include "mpi/pipeline.h"

#include "kernels/device/ferry.h"
#include "mpi/channel.h"
#include "mpi/sink.h"
#include "mpi/team_mpi.h"
#include "src/clock.h"

#include <stdlib.h>

enum { MAX_DEPTH = 2, STAGES = 3 };

typedef struct {
    int64_t unit;
    sheaf_part part;
    bool opens_unit, closes_unit;
    int slot; /* of its input and then of its results; -1 if it has none */
    sheaf_outcome outcome;
} piece;

struct sheaf_pipeline {
    const sheaf_phase *phase;
    sheaf_worker worker;
    const sheaf_budget *budget;
    sheaf_keeper keeper;

    void *inputs[MAX_DEPTH], *results[MAX_DEPTH][SHEAF_MAX_RESULTS]; /* on the device */
    void *staging; /* where pieces are loaded, unless the device is the host */

    sheaf_channel units, free_inputs, loaded, free_results, computed, reports;
    pthread_t threads[STAGES];
    int started;
    bool idle;

    atomic_bool stopping; /* start no unit */
    atomic_bool dropping; /* do no more work at all */
    pthread_mutex_t mutex;
    sheaf_outcome failure;
    sheaf_times times;
};

static void fail(sheaf_pipeline *pipeline, sheaf_status status)
{
    if (status == SHEAF_OK)
        return;
    pthread_mutex_lock(&pipeline->mutex);
    sheaf_outcome_keep(&pipeline->failure, status == SHEAF_LOST ? SHEAF_LOST : SHEAF_FAILED);
    pthread_mutex_unlock(&pipeline->mutex);
    pipeline->dropping = true;
}

static void report(sheaf_pipeline *pipeline, sheaf_report news)
{
    if (pipeline->worker.rank == 0 || news.kind != SHEAF_REPORT_HUNGRY)
        sheaf_channel_put(&pipeline->reports, &news);
}

static void report_rounds(void *user, int64_t rounds, bool restored)
{
    sheaf_pipeline *pipeline = user;
    if (pipeline->worker.rank == 0)
        report(pipeline, (sheaf_report){SHEAF_REPORT_PIECE, .items = rounds, .restored = restored});
}

static void report_warning(void *user)
{
    sheaf_report news = {SHEAF_REPORT_WARNING};
    memcpy(news.reason, sheaf_message(), sizeof news.reason);
    report(user, news);
}

static sheaf_status load(sheaf_pipeline *pipeline, sheaf_ferry *ferry, const piece *next)
{
    void *input = pipeline->inputs[next->slot];
    if (pipeline->dropping)
        return SHEAF_STOPPED;
    if (!pipeline->phase->load)
        return SHEAF_OK;
    int64_t bytes = pipeline->budget->needs.input_bytes;
    SHEAF_CHECK(pipeline->phase->load(pipeline->phase->state, &pipeline->worker, &next->part,
                                      pipeline->staging ? pipeline->staging : input, &bytes));
    return pipeline->staging ? sheaf_ferry_upload(ferry, input, pipeline->staging, bytes) : SHEAF_OK;
}

/* `*slot` is free on entry, and again on return. */
static void load_unit(sheaf_pipeline *pipeline, sheaf_ferry *ferry, int64_t unit, int *slot)
{
    const sheaf_phase *phase = pipeline->phase;
    sheaf_part part = sheaf_worker_unit(&pipeline->worker, phase, unit);
    const int64_t first = part.items.first, end = first + part.items.count;
    for (; part.items.first < end; part.items.first += part.items.count) {
        part.items.count = sheaf_min(pipeline->worker.capacity, end - part.items.first);
        part.passes = phase->count_passes ? phase->count_passes(phase->state, part.items) : 1;
        for (part.pass = 0; part.pass < part.passes; part.pass++) {
            piece next = {unit, part, part.items.first == first, part.items.first + part.items.count == end, *slot};
            const double start = sheaf_now();
            sheaf_outcome_keep(&next.outcome, load(pipeline, ferry, &next));
            pipeline->times.reading += sheaf_now() - start;
            sheaf_channel_put(&pipeline->loaded, &next);
            sheaf_channel_take(&pipeline->free_inputs, slot);
        }
    }
}

static void *load_pieces(void *argument)
{
    sheaf_pipeline *pipeline = argument;
    sheaf_ferry ferry;
    int64_t unit = 0;
    int slot = 0;
    fail(pipeline, sheaf_ferry_open(&ferry, pipeline->worker.device, pipeline->budget->needs.input_bytes));
    sheaf_channel_take(&pipeline->free_inputs, &slot);
    while (sheaf_channel_take(&pipeline->units, &unit)) {
        load_unit(pipeline, &ferry, unit, &slot);
        report(pipeline, (sheaf_report){.kind = SHEAF_REPORT_HUNGRY});
    }
    sheaf_channel_close(&pipeline->loaded);
    sheaf_ferry_close(&ferry);
    return NULL;
}

/* The team computes the piece only if all of its ranks can. They all return the same. */
static sheaf_status compute(sheaf_pipeline *pipeline, const piece *next, int *results_slot)
{
    const sheaf_worker *worker = &pipeline->worker;
    if (next->part.pass == 0)
        sheaf_channel_take(&pipeline->free_results, results_slot);
    sheaf_status status = sheaf_outcome_raise(&next->outcome);
    if (status < SHEAF_STOPPED &&
        (pipeline->dropping || (next->opens_unit && next->part.pass == 0 && pipeline->stopping)))
        status = SHEAF_STOPPED;
    SHEAF_CHECK(sheaf_team_agree(worker->team, status));
    const double start = sheaf_now();
    pipeline->keeper.unit = next->unit;
    pipeline->keeper.reported = 0;
    pipeline->keeper.last_saved = start;
    status = pipeline->phase->compute(pipeline->phase->state, worker, &next->part, pipeline->inputs[next->slot],
                                      pipeline->results[*results_slot]);
    if (status <= SHEAF_INCOMPLETE && worker->device->ops->wait(worker->device) != SHEAF_OK)
        status = SHEAF_FAILED;
    pipeline->times.computing += sheaf_now() - start;
    if (status == SHEAF_OK && pipeline->phase->rounds && next->part.pass + 1 == next->part.passes)
        report_rounds(pipeline, pipeline->phase->rounds - pipeline->keeper.reported, false);
    return sheaf_team_settle(worker->team, status);
}

static void *compute_pieces(void *argument)
{
    sheaf_pipeline *pipeline = argument;
    const sheaf_phase *phase = pipeline->phase;
    const sheaf_worker *worker = &pipeline->worker;
    fail(pipeline, worker->device->ops->attach(worker->device));
    if (phase->begin)
        fail(pipeline, phase->begin(phase->state, worker));
    bool ended = false;
    int results_slot = -1;
    sheaf_outcome passes = {SHEAF_OK}; /* of the piece in hand */
    for (piece next; sheaf_channel_take(&pipeline->loaded, &next);) {
        if (next.part.pass == 0)
            passes.status = SHEAF_OK;
        else if (passes.status > next.outcome.status)
            next.outcome = passes;
        const sheaf_status status = ended ? SHEAF_STOPPED : compute(pipeline, &next, &results_slot);
        if (status > SHEAF_STOPPED || (status == SHEAF_BAD_INPUT && phase->essential))
            fail(pipeline, status);
        ended = status >= SHEAF_STOPPED || (status == SHEAF_BAD_INPUT && phase->essential);
        if (ended)
            pipeline->dropping = true;
        sheaf_channel_put(&pipeline->free_inputs, &next.slot);
        next.slot = results_slot;
        sheaf_outcome_keep(&passes, status);
        next.outcome = passes;
        if (!ended && next.part.pass + 1 == next.part.passes)
            sheaf_channel_put(&pipeline->computed, &next);
    }
    sheaf_channel_close(&pipeline->computed);
    if (phase->end)
        phase->end(phase->state, worker);
    return NULL;
}

static sheaf_status fill_missing(const sheaf_array *array, sheaf_box box)
{
    sheaf_status status = SHEAF_OK;

    const sheaf_cut parts = sheaf_box_cut(box, SHEAF_MIB / sheaf_type_size(array->type));
    char *missing = NULL;
    SHEAF_TRY(SHEAF_NEW(&missing, SHEAF_MIB));
    sheaf_fill_missing(missing, array->type, SHEAF_MIB / sheaf_type_size(array->type));
    for (int64_t index = 0; index < parts.count; index++)
        SHEAF_TRY(array->sink->ops->write(array->sink, sheaf_cut_part(&parts, index), missing));
done:
    free(missing);
    return status;
}

static bool stores(const sheaf_worker *worker, const sheaf_result *result)
{
    return worker->rank == 0 || (worker->split == SHEAF_SPLIT_ITEMS && result->axis != SHEAF_NO_AXIS);
}

/* Where this rank puts a part of a result, or NULL. */
static sheaf_sink *sink_for(const sheaf_worker *worker, const sheaf_result *result, const sheaf_part *part)
{
    const sheaf_array *array = sheaf_result_array(result, part);
    return array && stores(worker, result) ? array->sink : NULL;
}

/* A unit fails as a whole, so that the result does not depend on its pieces. */
static sheaf_status close_unit(sheaf_pipeline *pipeline, int64_t unit, const sheaf_outcome *outcome)
{
    const sheaf_phase *phase = pipeline->phase;
    const sheaf_part part = sheaf_worker_unit(&pipeline->worker, phase, unit);
    const bool failed = outcome->status != SHEAF_OK;
    SHEAF_EACH_RESULT (result, phase) {
        sheaf_sink *sink = sink_for(&pipeline->worker, result, &part);
        if (sink && outcome->status > SHEAF_INCOMPLETE)
            SHEAF_CHECK(fill_missing(sink->array, sheaf_result_box(phase, result, &part)));
    }
    SHEAF_EACH_RESULT (result, phase) {
        sheaf_sink *sink = sink_for(&pipeline->worker, result, &part);
        SHEAF_CHECK(sink ? sink->ops->sync(sink, sheaf_result_box(phase, result, &part)) : SHEAF_OK);
    }
    SHEAF_CHECK(phase->stored && !failed ? phase->stored(phase->state, &pipeline->worker, &part) : SHEAF_OK);
    sheaf_report news = {SHEAF_REPORT_UNIT, unit, .state = failed ? SHEAF_UNIT_FAILED : SHEAF_UNIT_DONE,
                         .in_part = outcome->status == SHEAF_INCOMPLETE};
    memcpy(news.reason, outcome->message, sizeof news.reason);
    report(pipeline, news);
    return SHEAF_OK;
}

static sheaf_status write_part(void *sink, sheaf_box part, const void *values)
{
    return ((sheaf_sink *)sink)->ops->write(sink, part, values);
}

static sheaf_status store(sheaf_pipeline *pipeline, sheaf_ferry *ferry, const piece *next, sheaf_outcome *unit_outcome)
{
    if (next->opens_unit || next->outcome.status > unit_outcome->status)
        *unit_outcome = next->outcome;
    void *const *values = pipeline->results[next->slot];
    SHEAF_EACH_RESULT (result, pipeline->phase) {
        sheaf_sink *sink = sink_for(&pipeline->worker, result, &next->part);
        if (sink && unit_outcome->status <= SHEAF_INCOMPLETE)
            SHEAF_CHECK(sheaf_ferry_download(ferry, values[result - pipeline->phase->results],
                                             sheaf_result_box(pipeline->phase, result, &next->part),
                                             sheaf_type_size(sink->array->type), write_part, sink));
    }
    if (!pipeline->phase->rounds)
        report(pipeline,
               (sheaf_report){SHEAF_REPORT_PIECE, .items = next->part.members.count * next->part.items.count});
    return next->closes_unit ? close_unit(pipeline, next->unit, unit_outcome) : SHEAF_OK;
}

static void *store_pieces(void *argument)
{
    sheaf_pipeline *pipeline = argument;
    sheaf_ferry ferry;
    sheaf_outcome unit_outcome = {SHEAF_OK};
    int64_t largest = 0;
    SHEAF_EACH_RESULT (result, pipeline->phase)
        largest += sheaf_result_bytes(pipeline->phase, result, pipeline->worker.capacity);
    /* What was computed before a failure elsewhere is still worth storing; after a failure here, nothing is. */
    sheaf_status status = sheaf_ferry_open(&ferry, pipeline->worker.device, largest);
    fail(pipeline, status);
    for (piece next; sheaf_channel_take(&pipeline->computed, &next);) {
        const double start = sheaf_now();
        if (status == SHEAF_OK && stores(&pipeline->worker, pipeline->phase->results)) {
            status = store(pipeline, &ferry, &next, &unit_outcome);
            fail(pipeline, status);
        }
        pipeline->times.writing += sheaf_now() - start;
        sheaf_channel_put(&pipeline->free_results, &next.slot);
    }
    sheaf_ferry_close(&ferry);
    report(pipeline, (sheaf_report){.kind = SHEAF_REPORT_IDLE});
    return NULL;
}

sheaf_status sheaf_pipeline_create(const sheaf_phase *phase, const sheaf_worker *worker, const sheaf_budget *budget,
                                   sheaf_keeper keeper, sheaf_pipeline **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_pipeline *pipeline = *result;
    const sheaf_device_ops *ops = worker->device->ops;
    *pipeline = (sheaf_pipeline){phase, *worker, budget, keeper, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pipeline->worker.keeper = &pipeline->keeper;
    pipeline->keeper.stopping = &pipeline->stopping;
    pipeline->keeper.dropping = &pipeline->dropping;
    pipeline->keeper.report = report_rounds;
    pipeline->keeper.warn = report_warning;
    pipeline->keeper.user = pipeline;
    SHEAF_CHECK(sheaf_channel_init(&pipeline->units, sizeof(int64_t)));
    SHEAF_CHECK(sheaf_channel_init(&pipeline->free_inputs, sizeof(int)));
    SHEAF_CHECK(sheaf_channel_init(&pipeline->loaded, sizeof(piece)));
    SHEAF_CHECK(sheaf_channel_init(&pipeline->free_results, sizeof(int)));
    SHEAF_CHECK(sheaf_channel_init(&pipeline->computed, sizeof(piece)));
    SHEAF_CHECK(sheaf_channel_init(&pipeline->reports, sizeof(sheaf_report)));
    if (worker->device->kind != SHEAF_CPU)
        SHEAF_CHECK(SHEAF_NEW((char **)&pipeline->staging, budget->needs.input_bytes));
    for (int slot = 0; slot < budget->depth; slot++) {
        void **values = pipeline->results[slot];
        SHEAF_CHECK(ops->allocate(budget->needs.input_bytes, &pipeline->inputs[slot]));
        SHEAF_EACH_RESULT (each, phase)
            SHEAF_CHECK(
                ops->allocate(sheaf_result_bytes(phase, each, worker->capacity), values + (each - phase->results)));
        if (slot == 0 || phase->load ||
            !phase->rounds) /* a long unit that was taken early could keep another rank idle */
            sheaf_channel_put(&pipeline->free_inputs, &slot);
        sheaf_channel_put(&pipeline->free_results, &slot);
    }
    return SHEAF_OK;
}

void sheaf_pipeline_destroy(sheaf_pipeline *pipeline)
{
    if (!pipeline)
        return;
    for (int slot = 0; slot < MAX_DEPTH; slot++) {
        pipeline->worker.device->ops->release(pipeline->inputs[slot]);
        for (int index = 0; index < SHEAF_MAX_RESULTS; index++)
            pipeline->worker.device->ops->release(pipeline->results[slot][index]);
    }
    sheaf_channel *const channels[] = {&pipeline->units,        &pipeline->free_inputs, &pipeline->loaded,
                                       &pipeline->free_results, &pipeline->computed,    &pipeline->reports};
    for (int index = 0; index < SHEAF_COUNT(channels); index++)
        sheaf_channel_release(channels[index]);
    free(pipeline->staging);
    free(pipeline);
}

sheaf_status sheaf_pipeline_start(sheaf_pipeline *pipeline)
{
    void *(*const stages[STAGES])(void *) = {load_pieces, compute_pieces, store_pieces};
    for (; pipeline->started < STAGES; pipeline->started++) {
        const int error =
            pthread_create(&pipeline->threads[pipeline->started], NULL, stages[pipeline->started], pipeline);
        if (error)
            return sheaf_fail(SHEAF_FAILED, "cannot start a thread: %s", strerror(error));
    }
    return SHEAF_OK;
}

void sheaf_pipeline_give(sheaf_pipeline *pipeline, int64_t unit)
{
    sheaf_channel_put(&pipeline->units, &unit);
}

void sheaf_pipeline_no_more(sheaf_pipeline *pipeline)
{
    sheaf_channel_close(&pipeline->units);
}

void sheaf_pipeline_stop(sheaf_pipeline *pipeline)
{
    pipeline->stopping = true;
}

sheaf_report sheaf_pipeline_poll(sheaf_pipeline *pipeline, double seconds)
{
    sheaf_report news = {.kind = SHEAF_REPORT_ALIVE};
    sheaf_channel_poll(&pipeline->reports, &news, seconds);
    pipeline->idle |= news.kind == SHEAF_REPORT_IDLE;
    news.halting = pipeline->stopping || pipeline->dropping;
    return news;
}

sheaf_status sheaf_pipeline_finish(sheaf_pipeline *pipeline, sheaf_times *times)
{
    pipeline->dropping = true;
    sheaf_pipeline_no_more(pipeline);
    while (pipeline->started == STAGES && !pipeline->idle)
        sheaf_pipeline_poll(pipeline, 1);
    for (int index = 0; index < pipeline->started; index++)
        pthread_join(pipeline->threads[index], NULL);
    const sheaf_traffic traffic = pipeline->worker.team->traffic;
    times->reading += pipeline->times.reading;
    times->computing += pipeline->times.computing - traffic.seconds;
    times->traffic.seconds += traffic.seconds;
    times->traffic.calls += traffic.calls;
    times->traffic.bytes += traffic.bytes;
    times->writing += pipeline->times.writing;
    return sheaf_outcome_raise(&pipeline->failure);
}

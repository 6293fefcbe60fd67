/* A job from its start to its end. */
#include "mpi/job_state.h"
#include "mpi/nccl_link.h"
#include "src/clock.h"
#include "src/words.h"

#include <stdlib.h>
#include <xxhash.h>

static bool wants_nccl(const sheaf_job *job)
{
    const int asked = job->request->controls.collectives;
    return asked == SHEAF_COLLECTIVES_NCCL ||
           (asked == SHEAF_COLLECTIVES_AUTO && job->binding.device->kind == SHEAF_CUDA &&
            !job->binding.seat.cards_shared && sheaf_nccl_version() > 0);
}

static void describe_phase(const sheaf_job *job, int index, sheaf_level level)
{
    const sheaf_phase *phase = &job->ledgers[index].phase;
    const sheaf_budget *budget = &job->budgets[index];
    const int64_t units = sheaf_phase_units(phase), done = sheaf_ledger_count(&job->ledgers[index], SHEAF_UNIT_DONE);
    char before[64] = "", pieces[64] = "", teams[96] = "", card[160] = "";
    if (done > 0)
        snprintf(before, sizeof before, " (%lld done before)", (long long)done);
    if (budget->capacity < sheaf_min(phase->grain, phase->items) && !phase->indivisible)
        snprintf(pieces, sizeof pieces, ", %lld at a time", (long long)budget->capacity);
    if (budget->team_size > 1)
        snprintf(teams, sizeof teams, ", %s split among %d ranks%s", phase->splits[budget->split], budget->team_size,
                 phase->split_asked ? "" : " to fit their memory");
    if (budget->device_bytes > 0)
        snprintf(card, sizeof card, " and %s on the card", sheaf_bytes_words(budget->device_bytes).text);
    sheaf_say(&job->log, level, "%s: %lld %.*s in %lld unit%s%s%s%s%s%s; a rank takes %s of host memory%s", phase->name,
              (long long)sheaf_phase_items(phase), (int)strlen(phase->items_name) - (sheaf_phase_items(phase) == 1),
              phase->items_name, (long long)units, sheaf_plural(units), before, pieces, teams,
              budget->needs.kernel ? ", on " : "", budget->needs.kernel ? budget->needs.kernel : "",
              sheaf_bytes_words(budget->host_bytes).text, card);
    if (phase->indivisible && phase->splits[SHEAF_SPLIT_WORK] &&
        units * budget->team_size < sheaf_team_size(job->world))
        sheaf_say(&job->log, SHEAF_WARNING, "%lld of the %d ranks will have no work; --split shares a unit among them",
                  (long long)(sheaf_team_size(job->world) - units * budget->team_size), sheaf_team_size(job->world));
}

static sheaf_status plan(void *job)
{
    return sheaf_job_plan(job);
}

/* Everything that can be refused before any work. */
static sheaf_status prepare(sheaf_job *job)
{
    const sheaf_controls *controls = &job->request->controls;
    const sheaf_seat *given = job->request->seat;
    sheaf_seat *seat = &job->binding.seat;
    if (given)
        *seat = *given;
    SHEAF_CHECK(given ? SHEAF_OK : sheaf_seat_take_cores(job->world, seat));
    SHEAF_CHECK(
        sheaf_team_agree(job->world, given ? plan(job) : sheaf_seat_wake_card(seat, controls->device, plan, job)));
    SHEAF_CHECK(given ? SHEAF_OK : sheaf_seat_take_card(job->world, controls->device, &job->log, seat));
    SHEAF_CHECK(sheaf_team_agree(job->world, sheaf_bind(controls, &job->binding)));
    if (!given)
        sheaf_seat_describe(seat, sheaf_team_size(job->world), &job->log);
    if (wants_nccl(job) && (job->binding.device->kind != SHEAF_CUDA || sheaf_nccl_version() == 0))
        return sheaf_fail(SHEAF_BAD_INPUT, "--collectives nccl needs %s",
                          sheaf_nccl_version() ? "a GPU" : "a build with NCCL");
    for (int index = 0; index < job->phases; index++)
        SHEAF_CHECK(
            sheaf_budget_phase(job->world, &job->binding, controls, &job->ledgers[index].phase, &job->budgets[index]));
    job->output.threads = seat->threads;
    job->output.makes_folder = job->request->makes_folder;
    SHEAF_CHECK(sheaf_output_open(&job->output));
    job->request->account =
        (sheaf_account){job->output.start, job->output.replaces, sheaf_output_bytes(&job->output, false)};
    return SHEAF_OK;
}

static void describe_plan(const sheaf_job *job)
{
    static const char *const starts[] = {"would be written", "would be continued", "is complete"};
    const char *export = job->request->controls.export;
    for (int index = 0; index < job->phases; index++)
        describe_phase(job, index, SHEAF_ANSWER);
    if (sheaf_output_bytes(&job->output, true) > 0)
        sheaf_say(&job->log, SHEAF_ANSWER, "scratch: %s",
                  sheaf_bytes_words(sheaf_output_bytes(&job->output, true)).text);
    if (export && sheaf_folder_has_files(export))
        sheaf_say(&job->log, SHEAF_ANSWER, "export: %s has files; those with the names of exports would be replaced",
                  export);
    sheaf_say(&job->log, SHEAF_ANSWER, "output: %s, %s, %s", job->request->controls.output,
              sheaf_bytes_words(sheaf_output_bytes(&job->output, false)).text,
              job->output.replaces ? "would be replaced" : starts[job->output.start]);
}

/* NCCL takes most of a second to start, so only a phase that reduces does so. */
static sheaf_status form_team(sheaf_job *job, sheaf_worker *worker)
{
    bool nccl = wants_nccl(job) && worker->device->kind == SHEAF_CUDA;
    SHEAF_CHECK(sheaf_team_split(job->world, worker->size, &worker->team));
    sheaf_status status = sheaf_team_connect(worker->team, worker->device, nccl);
    if (status == SHEAF_FAILED && nccl && job->request->controls.collectives == SHEAF_COLLECTIVES_AUTO) {
        sheaf_say(&job->log, SHEAF_WARNING, "%s", sheaf_message());
        nccl = false;
        status = sheaf_team_connect(worker->team, worker->device, nccl);
    }
    SHEAF_CHECK(sheaf_team_agree(job->world, status));
    if (worker->size > 1)
        sheaf_say(&job->log, SHEAF_NOTE, "reducing through %s", nccl ? "NCCL" : "MPI and host memory");
    return SHEAF_OK;
}

static sheaf_status run_phase(sheaf_job *job, int index)
{
    sheaf_status status = SHEAF_OK;
    sheaf_ledger *ledger = &job->ledgers[index];
    const sheaf_budget *budget = &job->budgets[index];
    sheaf_worker worker = sheaf_budget_worker(budget, job->world, &job->binding, &ledger->phase);
    sheaf_pipeline *pipeline = NULL;
    const sheaf_keeper keeper = {job->output.store_name.text, ledger->phase.name,
                                 XXH3_64bits(job->identity, job->identity_size),
                                 job->request->controls.checkpoint_interval};
    sheaf_outcome outcome = {SHEAF_OK};
    if (ledger->phase.items > 1 || ledger->phase.rounds || !ledger->phase.essential) /* a survey speaks for itself */
        describe_phase(job, index, SHEAF_NOTE);
    SHEAF_TRY(form_team(job, &worker));
    SHEAF_TRY(sheaf_team_agree(job->world, sheaf_pipeline_create(&ledger->phase, &worker, budget, keeper, &pipeline)));
    status = sheaf_team_agree(job->world, sheaf_pipeline_start(pipeline));
    if (status == SHEAF_OK)
        status = sheaf_deal(job->world, budget, ledger, pipeline, &job->stop, &job->log);
    sheaf_outcome_keep(&outcome, sheaf_pipeline_finish(pipeline, &job->times));
    sheaf_outcome_keep(&outcome, status);
    status = sheaf_team_agree(job->world, sheaf_outcome_raise(&outcome));
done:
    sheaf_pipeline_destroy(pipeline);
    sheaf_team_destroy(worker.team);
    return status;
}

/* Units that were read before a change and after it make no result, however the phase ended. */
static sheaf_status check_inputs_after(sheaf_job *job, sheaf_status status)
{
    sheaf_outcome outcome = {SHEAF_OK};
    sheaf_outcome_keep(&outcome, status);
    if (status == SHEAF_LOST)
        return status;
    SHEAF_CHECK(
        sheaf_team_agree(job->world, sheaf_team_rank(job->world) == 0 ? sheaf_job_check_inputs(job) : SHEAF_OK));
    return sheaf_outcome_raise(&outcome);
}

static sheaf_status work(sheaf_job *job)
{
    for (int index = 0; index < job->phases; index++) {
        const sheaf_phase *phase = &job->ledgers[index].phase;
        bool done = job->output.start == SHEAF_FINISHED || sheaf_ledger_is_done(&job->ledgers[index]);
        SHEAF_CHECK(sheaf_team_tell(job->world, &done, sizeof done));
        SHEAF_CHECK(done ? SHEAF_OK : check_inputs_after(job, run_phase(job, index)));
        if (phase->conclude)
            SHEAF_CHECK(sheaf_team_agree(job->world, phase->conclude(phase->state, job)));
    }
    const bool first = sheaf_team_rank(job->world) == 0;
    return sheaf_team_agree(job->world, first ? job->request->method->finish(job->request->state, job) : SHEAF_OK);
}

static sheaf_status report_times(sheaf_job *job)
{
    const sheaf_times *own = &job->times;
    double slowest[] = {own->reading, own->computing,     own->traffic.seconds,
                        own->writing, own->traffic.calls, own->traffic.bytes};
    SHEAF_CHECK(sheaf_team_largest(job->world, slowest, SHEAF_COUNT(slowest)));
    if (slowest[4] > 0)
        sheaf_say(&job->log, SHEAF_NOTE, "a rank made %.0f collective calls on %.0f bytes", slowest[4], slowest[5]);
    sheaf_say(&job->log, SHEAF_NOTE,
              "%s in all; side by side, reading took %s, computing %s, reducing %s and writing %s",
              sheaf_seconds_words(sheaf_now() - job->start).text, sheaf_seconds_words(slowest[0]).text,
              sheaf_seconds_words(slowest[1]).text, sheaf_seconds_words(slowest[2]).text,
              sheaf_seconds_words(slowest[3]).text);
    return SHEAF_OK;
}

/* What rank 0's ledgers say of work that ended in `status`. */
static sheaf_status sum_up(const sheaf_job *job, sheaf_status status)
{
    const char *name = job->request->controls.output;
    long long failed = 0, done = 0, units = 0;
    for (const sheaf_ledger *ledger = job->ledgers; ledger < job->ledgers + job->phases; ledger++) {
        failed += sheaf_ledger_count(ledger, SHEAF_UNIT_FAILED);
        done += sheaf_ledger_count(ledger, SHEAF_UNIT_DONE);
        units += sheaf_phase_units(&ledger->phase);
    }
    if (status == SHEAF_STOPPED)
        return sheaf_fail(SHEAF_STOPPED, "stopped %s with %lld of %lld units done; --resume continues %s",
                          sheaf_now() > job->stop.deadline ? "at the time limit" : "on request", done, units, name);
    if (failed > 0)
        return sheaf_fail(SHEAF_INCOMPLETE,
                          "%s is written, but %lld unit%s failed; what is missing is NaN, or 0 for integers. "
                          "/status says why, and --resume tries again",
                          name, failed, sheaf_plural(failed));
    sheaf_say(&job->log, SHEAF_NOTE, job->output.start == SHEAF_FINISHED ? "%s is complete: nothing to do" : "wrote %s",
              name);
    return SHEAF_OK;
}

static sheaf_status run(sheaf_job *job)
{
    sheaf_outcome outcome = {SHEAF_OK};
    sheaf_status status = prepare(job);
    const bool working = status == SHEAF_OK && !job->request->controls.dry_run;
    if (working) {
        status = work(job);
        status = status == SHEAF_BAD_INPUT ? SHEAF_FAILED : status;
    } else if (status == SHEAF_OK) {
        describe_plan(job);
    }
    sheaf_outcome_keep(&outcome, status);
    sheaf_outcome_keep(&outcome, sheaf_output_close(&job->output, working && status == SHEAF_OK));
    status = sheaf_outcome_raise(&outcome);
    if (!working || status > SHEAF_STOPPED)
        return status;
    status = sheaf_team_agree(job->world, sheaf_team_rank(job->world) == 0 ? sum_up(job, status) : SHEAF_OK);
    if (status != SHEAF_LOST && job->output.start != SHEAF_FINISHED)
        SHEAF_CHECK(report_times(job));
    return status;
}

sheaf_status sheaf_job_run(sheaf_team *world, sheaf_request *request)
{
    sheaf_job *job = NULL;
    sheaf_team_set_patience(world, request->controls.patience);
    sheaf_status status = sheaf_team_agree(world, SHEAF_NEW(&job, 1));
    if (status == SHEAF_OK && job) {
        job->world = world;
        job->request = request;
        job->log = sheaf_team_rank(world) == 0 ? request->log : (sheaf_log){0};
        job->start = sheaf_now();
        job->stop = (sheaf_stop){request->stopping, job->start + request->controls.time_limit};
        job->output = (sheaf_output){world,        &request->controls, &job->log,       &job->layout,
                                     job->ledgers, .store = -1,        .descriptor = -1};
        status = run(job);
        sheaf_job_release_plan(job);
        sheaf_unbind(&job->binding);
    }
    free(job);
    return status;
}

#include "jobs/run/run.h"

#include "jobs/run/batch.h"
#include "mpi/lock.h"
#include "src/clock.h"
#include "src/raw.h"

#include <stdlib.h>

static const double SUMMARY_INTERVAL = 10;

const sheaf_option run_option_table[] = {
    {"ranks-per-job", SHEAF_INTEGER, offsetof(run_options, ranks_per_job), "N",
     "The size of the teams that take jobs. Default: the file's, or the largest that leaves no job waiting for a team",
     .min = 1, .max = 1e6},
    {"summary", SHEAF_PATH, offsetof(run_options, summary), "FILE",
     "How each job stands, as JSON. Default: JOB_summary.json beside the job file"},
    {0},
};

const sheaf_method sheaf_run_method = {"run", sizeof(run_options), {run_option_table}};

typedef struct {
    sheaf_team *world;
    const sheaf_request *request;
    sheaf_log log;
    sheaf_seat seat;
    sheaf_queue queue;

    /* Rank 0's. */
    run_batch batch;
    run_pass pass;
    sheaf_path summary;
    sheaf_lock lock;
    double start, last_summary;
    sheaf_progress progress;
    sheaf_outcome last; /* of a job */
} runner;

static sheaf_status split_words(const sheaf_task *task, char ***words, int *count)
{
    for (char *word = task->words; word < task->words + task->size; word += strlen(word) + 1) {
        SHEAF_CHECK(SHEAF_GROW(words, *count));
        (*words)[(*count)++] = word;
    }
    return SHEAF_OK;
}

static sheaf_status perform(void *user, sheaf_team *team, const sheaf_task *task, sheaf_request *request)
{
    const runner *own = user;
    char **words = NULL;
    int count = 0;
    request->seat = &own->seat;
    request->makes_folder = true;
    sheaf_status status = split_words(task, &words, &count);
    if (status == SHEAF_OK)
        status = sheaf_command_parse(count, words, request, NULL);
    status = sheaf_team_agree(team, status);
    if (status == SHEAF_OK)
        status = sheaf_job_run(team, request);
    free(words);
    return status;
}

static void next(void *user, sheaf_task *task)
{
    run_pass_next(&((runner *)user)->pass, task);
}

/* A lone job speaks as its command would. A check's words come again in the run. */
static void said(void *user, int task, sheaf_level level, const char *text)
{
    runner *own = user;
    run_job *job = &own->batch.jobs[task];
    if (level == SHEAF_WARNING && job->warning_count++ < RUN_KEPT_WARNINGS)
        job->warnings[job->warning_count - 1] = run_keep_text(&own->batch, text);
    if (own->pass.checking && !own->request->controls.dry_run)
        return;
    if (own->batch.count == 1)
        sheaf_say(&own->log, level, "%s", text);
    else if (level == SHEAF_WARNING || (level == SHEAF_ANSWER && !own->pass.checking))
        sheaf_say(&own->log, level, "%s: %s", job->output, text);
}

static void advanced(void *user, const sheaf_progress *progress)
{
    const runner *own = user;
    own->log.progress(own->log.user, progress);
}

/* A full disk must not end the jobs that still have room. */
static void write_summary(runner *own, bool ended)
{
    if (run_write_summary(&own->batch, ended, own->summary.text) != SHEAF_OK)
        sheaf_say(&own->log, SHEAF_WARNING, "%s", sheaf_message());
    own->last_summary = sheaf_now();
}

static void warn_of(const runner *own, const run_job *job)
{
    sheaf_say(&own->log, SHEAF_WARNING, "%s, line %d: %s is %s: %s", own->batch.file.name, job->step->line, job->output,
              run_state_names[job->state], job->message ? job->message : "");
}

static void ended(void *user, int task, const sheaf_verdict *verdict)
{
    runner *own = user;
    run_job *job = &own->batch.jobs[task];
    run_pass_end_job(&own->pass, job, verdict);
    own->last = verdict->outcome;
    if (own->pass.checking || own->batch.count == 1)
        return;
    if (job->state == RUN_DONE)
        sheaf_say(&own->log, SHEAF_NOTE, "wrote %s in %s", job->output, sheaf_seconds_words(job->seconds).text);
    else if (job->state != RUN_STOPPED)
        warn_of(own, job);
    own->progress.rate = (double)++own->progress.done / (sheaf_now() - own->start);
    if (own->log.progress)
        advanced(own, &own->progress);
    if (sheaf_now() > own->last_summary + SUMMARY_INTERVAL)
        write_summary(own, false);
}

/* The most jobs that are equally far down a chain of needs. */
static sheaf_status count_side_by_side(const run_batch *batch, int *most)
{
    const run_file *file = &batch->file;
    int *depths = NULL;
    SHEAF_CHECK(SHEAF_NEW(&depths, 2 * file->count));
    int *widths = depths + file->count;
    for (const run_job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        int *depth = &depths[job->step - file->steps];
        for (const sheaf_range *need = job->needs; need < job->needs + job->need_count; need++)
            if (batch->jobs[need->first].step != job->step)
                *depth = (int)sheaf_max(*depth, depths[batch->jobs[need->first].step - file->steps] + 1);
        *most = (int)sheaf_max(*most, ++widths[*depth]);
    }
    free(depths);
    return SHEAF_OK;
}

static sheaf_status choose_team_size(runner *own)
{
    const run_options *options = own->request->state;
    const int ranks = sheaf_team_size(own->world),
              asked = (int)(options->ranks_per_job ? options->ranks_per_job : own->batch.file.ranks_per_job);
    int jobs = 1, *size = &own->queue.team_size;
    if (asked && ranks % asked != 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "--ranks-per-job is %d, which does not divide %d rank%s", asked, ranks,
                          sheaf_plural(ranks));
    SHEAF_CHECK(count_side_by_side(&own->batch, &jobs));
    for (*size = asked ? asked : (int)sheaf_max(ranks / jobs, 1); ranks % *size != 0;)
        --*size;
    return SHEAF_OK;
}

static sheaf_status read_batch(runner *own)
{
    const run_options *options = own->request->state;
    const char *name = own->request->inputs[0];
    SHEAF_CHECK(run_file_read(own->request, &own->batch.file));
    SHEAF_CHECK(run_batch_expand(&own->batch));
    SHEAF_CHECK(choose_team_size(own));
    SHEAF_CHECK(options->summary
                    ? sheaf_path_format(&own->summary, "%s", options->summary)
                    : sheaf_path_format(&own->summary, "%.*s%s_summary.json", (int)(sheaf_path_base(name) - name), name,
                                        sheaf_path_stem(name).text));
    if (run_find_writer(&own->batch.outputs, own->summary.text) >= 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s is part of a job's output; --summary names another file",
                          own->summary.text);
    SHEAF_CHECK(run_check_summary(own->summary.text));
    if (sheaf_folder_check(sheaf_path_folder(own->summary.text).text, false) != SHEAF_OK)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s; --summary says where the summary goes", sheaf_message());
    return own->request->controls.dry_run ? SHEAF_OK : sheaf_lock_take(&own->lock, own->summary.text);
}

/* Each job has seen that it fits alone. Those that write to the first one's disk must also fit together. */
static void check_space(const runner *own)
{
    const run_job *first = NULL;
    int64_t bytes = 0;
    for (const run_job *job = own->batch.jobs; job < own->batch.jobs + own->batch.count; job++)
        if (job->state == RUN_PENDING && job->account.start == SHEAF_FRESH) {
            first = first ? first : job;
            bytes += sheaf_same_disk(first->output, job->output) ? job->account.bytes : 0;
        }
    if (first && sheaf_space_check(first->output, bytes) != SHEAF_OK)
        sheaf_say(&own->log, SHEAF_WARNING, "with the other jobs' outputs, %s", sheaf_message());
}

/* What the checks found. Jobs that can run do, whatever is wrong with the rest. */
static sheaf_status conclude_checks(runner *own)
{
    const run_batch *batch = &own->batch;
    const bool dry_run = own->request->controls.dry_run;
    int counts[RUN_STATES];
    run_count_states(batch, counts);
    const bool refused = counts[RUN_FAILED] > 0 && (dry_run || counts[RUN_PENDING] + counts[RUN_DONE] == 0);
    const run_job *named = NULL;
    for (const run_job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (job->state == RUN_FAILED && refused && !named)
            named = job;
        else if (job->state == RUN_FAILED)
            warn_of(own, job);
    if (dry_run)
        run_list_jobs(batch, own->request->controls.overwrite, &own->log);
    else if (named && sheaf_path_exists(own->summary.text))
        write_summary(own, true);
    check_space(own);
    own->progress = (sheaf_progress){"jobs", 0, counts[RUN_PENDING]};
    return named ? run_blame(&batch->file, named->step->line,
                             sheaf_fail(SHEAF_BAD_INPUT, "%s cannot be made: %s", named->output, named->message))
                 : SHEAF_OK;
}

static sheaf_status conclude_work(runner *own, sheaf_status status)
{
    const run_batch *batch = &own->batch;
    sheaf_outcome outcome = {SHEAF_OK};
    int counts[RUN_STATES];
    sheaf_outcome_keep(&outcome, status);
    write_summary(own, true);
    run_count_states(batch, counts);
    const int left = batch->count - counts[RUN_DONE];
    if (batch->count == 1 && own->last.status != SHEAF_OK)
        return sheaf_outcome_raise(&own->last);
    if (!own->request->controls.quiet || left > 0)
        run_print_summary(batch, &own->log);
    if (status == SHEAF_LOST || left == 0)
        return status == SHEAF_LOST ? sheaf_outcome_raise(&outcome) : SHEAF_OK;
    if (counts[RUN_STOPPED] + counts[RUN_PENDING] > 0)
        return sheaf_fail(SHEAF_STOPPED, "stopped with %d of %d jobs done; the same command does the rest",
                          counts[RUN_DONE], batch->count);
    return sheaf_fail(SHEAF_INCOMPLETE,
                      "%d of %d jobs %s not done; %s says why, and once that is mended the same command goes on", left,
                      batch->count, left == 1 ? "is" : "are", own->summary.text);
}

static sheaf_status make_pass(runner *own, bool checking)
{
    const bool first = sheaf_team_rank(own->world) == 0;
    own->start = sheaf_now();
    if (first)
        run_pass_begin(&own->pass, &own->batch, checking);
    if (first && !checking)
        write_summary(own, false);
    sheaf_status status = sheaf_queue_run(own->world, &own->queue);
    if (first && checking)
        run_recall_summary(&own->batch, own->summary.text);
    if (first && checking && status == SHEAF_OK)
        status = conclude_checks(own);
    else if (first && !own->request->controls.dry_run)
        status = conclude_work(own, status);
    else if (first && status == SHEAF_STOPPED)
        sheaf_set_message("stopped before all jobs were checked");
    return sheaf_team_agree(own->world, status);
}

static sheaf_status run(runner *own)
{
    sheaf_team *world = own->world;
    const sheaf_controls *controls = &own->request->controls;
    const int ranks = sheaf_team_size(world);
    SHEAF_CHECK(sheaf_team_agree(world, sheaf_team_rank(world) == 0 ? read_batch(own) : SHEAF_OK));
    SHEAF_CHECK(sheaf_team_tell(world, &own->queue.team_size, sizeof own->queue.team_size));
    SHEAF_CHECK(sheaf_seat_take_cores(world, &own->seat));
    SHEAF_CHECK(sheaf_seat_take_card(world, controls->device, &own->log, &own->seat));
    sheaf_seat_describe(&own->seat, ranks, &own->log);
    sheaf_say(&own->log, SHEAF_NOTE, "%d job%s, for %d team%s of %d", own->batch.count, sheaf_plural(own->batch.count),
              ranks / own->queue.team_size, sheaf_plural(ranks / own->queue.team_size), own->queue.team_size);
    own->queue.advanced = own->batch.count == 1 && own->log.progress ? advanced : NULL;
    SHEAF_CHECK(make_pass(own, true));
    return controls->dry_run ? SHEAF_OK : make_pass(own, false);
}

sheaf_status sheaf_run(sheaf_team *world, sheaf_request *request)
{
    runner *own = NULL;
    sheaf_team_set_patience(world, request->controls.patience);
    sheaf_status status = sheaf_team_agree(world, SHEAF_NEW(&own, 1));
    if (status == SHEAF_OK && own) {
        own->world = world;
        own->request = request;
        own->log = sheaf_team_rank(world) == 0 ? request->log : (sheaf_log){0};
        own->queue = (sheaf_queue){
            1, {request->stopping, sheaf_now() + request->controls.time_limit}, own, next, said, NULL, ended, perform};
        status = run(own);
        sheaf_lock_drop(&own->lock);
        run_batch_release(&own->batch);
    }
    if (status != SHEAF_LOST) /* a job's thread may still use it */
        free(own);
    return status;
}

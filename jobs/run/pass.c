/* Which job comes next, and what its end means. */
#include "jobs/run/batch.h"

#include <stdlib.h>

const char *run_keep_text(run_batch *batch, const char *text)
{
    const char *kept = NULL;
    (void)sheaf_names_keep(&batch->texts, text, &kept);
    return kept;
}

void run_pass_begin(run_pass *pass, run_batch *batch, bool checking)
{
    *pass = (run_pass){batch, checking};
    for (run_job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        job->settled = job->state != RUN_PENDING;
}

/* The first job that this one needs and that is not done, or NULL. Those that are done are struck off. */
static const run_job *find_obstacle(const run_batch *batch, run_job *job)
{
    for (; job->need_count > 0; job->need_count--)
        for (sheaf_range *need = &job->needs[job->need_count - 1]; need->count > 0; need->first++, need->count--)
            if (batch->jobs[need->first].state != RUN_DONE)
                return &batch->jobs[need->first];
    return NULL;
}

/* Patterns wait until now, since an earlier job may have exported what they match. Those of images are the command's.
 */
static sheaf_status write_input(const run_batch *batch, const run_job *job, const char *input, FILE *words)
{
    sheaf_names files = {0};
    const bool expands = job->step->command->most_inputs > 1 && run_is_pattern(input) && !sheaf_path_is_tiff(input) &&
                         !strstr(input, ":/");
    const sheaf_status status = expands ? run_glob(input, &(run_exclusion){&batch->outputs, batch, job->step}, &files)
                                        : sheaf_names_add(&files, input, NULL);
    for (int index = 0; index < files.count; index++)
        fprintf(words, "%s%c", files.items[index], '\0');
    sheaf_names_release(&files);
    return status;
}

static sheaf_status write_task(const run_pass *pass, const run_job *job, sheaf_task *task)
{
    sheaf_outcome outcome = {SHEAF_OK};
    FILE *words = open_memstream(&task->words, &task->size);
    if (!words)
        return sheaf_fail(SHEAF_FAILED, "out of host memory");
    fwrite(job->words, 1, job->flags_size, words);
    fprintf(words, "--resume%c--dry-run=%d%c--%c", '\0', pass->checking, '\0', '\0');
    for (const char *input = job->words + job->flags_size; input < job->words + job->size; input += strlen(input) + 1)
        sheaf_outcome_keep(&outcome, write_input(pass->batch, job, input, words));
    sheaf_outcome_keep(&outcome, fclose(words) == 0 ? SHEAF_OK : sheaf_fail(SHEAF_FAILED, "out of host memory"));
    if (outcome.status != SHEAF_OK) {
        free(task->words);
        task->words = NULL;
    }
    return sheaf_outcome_raise(&outcome);
}

static void settle(run_batch *batch, run_job *job, run_state state)
{
    job->settled = true;
    job->state = state;
    job->message = state == RUN_DONE || state == RUN_PENDING ? NULL : run_keep_text(batch, sheaf_message());
}

void run_pass_next(run_pass *pass, sheaf_task *task)
{
    run_batch *batch = pass->batch;
    for (int index = pass->first; index < batch->count && !task->words; index++) {
        run_job *job = &batch->jobs[index];
        const bool waiting = !job->settled && job->state == RUN_PENDING;
        const run_job *obstacle = waiting ? find_obstacle(batch, job) : NULL;
        if (obstacle && obstacle->settled) {
            sheaf_set_message("it needs %s, which is %s", obstacle->output, run_state_names[obstacle->state]);
            settle(batch, job, obstacle->state < RUN_STOPPED ? RUN_BLOCKED : RUN_PENDING);
        } else if (waiting && !obstacle) {
            task->number = index;
            job->state = RUN_RUNNING;
            job->warning_count = 0;
            if (write_task(pass, job, task) != SHEAF_OK)
                settle(batch, job, RUN_FAILED);
        }
        pass->first += index == pass->first && (job->settled || job->state == RUN_RUNNING);
    }
}

void run_pass_end_job(run_pass *pass, run_job *job, const sheaf_verdict *verdict)
{
    const sheaf_status status = sheaf_outcome_raise(&verdict->outcome);
    run_state state = status == SHEAF_OK           ? RUN_DONE
                      : status == SHEAF_INCOMPLETE ? RUN_INCOMPLETE
                      : status == SHEAF_STOPPED    ? RUN_STOPPED
                                                   : RUN_FAILED;
    job->checked = true;
    job->account = verdict->account;
    job->seconds = pass->checking ? 0 : verdict->seconds;
    /* To export again would change files that later jobs have read. */
    if (pass->checking && state == RUN_DONE &&
        (job->account.start != SHEAF_FINISHED || (job->export && !sheaf_folder_has_files(job->export))))
        state = RUN_PENDING;
    settle(pass->batch, job, state);
}

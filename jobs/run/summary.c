/* How a batch's jobs stand: as lines for people, and as JSON. */
#include "jobs/run/batch.h"
#include "src/text.h"

#include <jansson.h>
#include <stdlib.h>

enum { MOST_LINES = 50 };

static const char OPENING[] = "{\"sheaf_summary\": ";

const char *const run_state_names[RUN_STATES] = {"done",    "incomplete", "failed", "blocked",
                                                 "stopped", "running",    "pending"};

void run_count_states(const run_batch *batch, int counts[RUN_STATES])
{
    memset(counts, 0, RUN_STATES * sizeof *counts);
    for (int job = 0; job < batch->count; job++)
        counts[batch->jobs[job].state]++;
}

void run_list_jobs(const run_batch *batch, bool overwriting, const sheaf_log *log)
{
    static const char *const starts[] = {"new", "unfinished", "to export"};
    int64_t bytes = 0;
    int unchecked = 0;
    sheaf_say(log, SHEAF_ANSWER, "%5s  %-15s %-11s %9s  output", "line", "command", "state", "size");
    for (const run_job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        const bool pending = job->state == RUN_PENDING;
        const char *start = job->account.replaces ? "to replace" : starts[job->account.start];
        sheaf_say(log, SHEAF_ANSWER, "%5d  %-15s %-11s %9s  %s", job->step->line, job->step->command->name,
                  !pending                                        ? run_state_names[job->state]
                  : job->checked                                  ? start
                  : overwriting && sheaf_path_exists(job->output) ? "may replace"
                                                                  : "waiting",
                  job->account.bytes ? sheaf_bytes_words(job->account.bytes).text : "?", job->output);
        bytes += job->account.start == SHEAF_FRESH ? job->account.bytes : 0;
        unchecked += pending && !job->checked;
    }
    sheaf_say(log, SHEAF_ANSWER,
              unchecked ? "%d job%s, with %s of new output beside that of the %d waiting for earlier ones"
                        : "%d job%s, with %s of new output",
              batch->count, sheaf_plural(batch->count), sheaf_bytes_words(bytes).text, unchecked);
}

void run_print_summary(const run_batch *batch, const sheaf_log *log)
{
    int counts[RUN_STATES], shown = 0, before = 0;
    for (const run_job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        before += job->state == RUN_DONE && job->account.start == SHEAF_FINISHED;
        if (job->message && job->state != RUN_STOPPED && shown++ < MOST_LINES)
            sheaf_say(log, SHEAF_ANSWER, "%-10s %s (line %d): %s", run_state_names[job->state], job->output,
                      job->step->line, job->message);
    }
    if (shown > MOST_LINES)
        sheaf_say(log, SHEAF_ANSWER, "and %d more", shown - MOST_LINES);
    char line[256];
    snprintf(line, sizeof line, "%d job%s:", batch->count, sheaf_plural(batch->count));
    run_count_states(batch, counts);
    for (int state = 0; state < RUN_STATES; state++)
        if (counts[state] > 0 || state == RUN_DONE)
            sheaf_append(line, sizeof line, state == RUN_DONE && before ? "%s %d %s (%d before)" : "%s %d %s",
                         state == RUN_DONE ? "" : ",", counts[state], run_state_names[state], before);
    sheaf_say(log, SHEAF_ANSWER, "%s", line);
}

/* JSON is UTF-8, which a file's name need not be. */
static json_t *text_of(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    char *copy = string || !text ? NULL : strdup(text);
    for (char *letter = copy; letter && *letter; letter++)
        *letter = (char)(*letter & 0x80 ? '?' : *letter);
    string = copy ? json_string(copy) : string;
    free(copy);
    return string;
}

static void dump(json_t *value, FILE *file)
{
    json_dumpf(value, file, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    json_decref(value);
}

static json_t *describe(const run_job *job)
{
    json_t *warnings = json_array();
    for (int index = 0; index < sheaf_min(job->warning_count, RUN_KEPT_WARNINGS); index++)
        json_array_append_new(warnings, text_of(job->warnings[index]));
    return json_pack("{so ss so ss si sI sf so so si}", "output", text_of(job->output), "state",
                     run_state_names[job->state], "step", text_of(job->step->name), "command", job->step->command->name,
                     "line", job->step->line, "bytes", (json_int_t)job->account.bytes, "seconds", job->seconds,
                     "message", text_of(job->message), "warnings", warnings, "warning_count", job->warning_count);
}

sheaf_status run_check_summary(const char *name)
{
    sheaf_text_source source;
    char start[sizeof OPENING] = "";
    if (!sheaf_path_exists(name))
        return SHEAF_OK;
    SHEAF_CHECK(sheaf_text_open(name, &source));
    (void)sheaf_text_take(&source, sizeof start - 1, start, &(bool){false});
    sheaf_text_close(&source);
    return strcmp(start, OPENING) == 0
               ? SHEAF_OK
               : sheaf_fail(SHEAF_BAD_INPUT, "%s exists, and is no summary; --summary names another file", name);
}

static void recall_job(run_batch *batch, const json_t *earlier)
{
    const char *output = json_string_value(json_object_get(earlier, "output"));
    const json_t *warnings = json_object_get(earlier, "warnings");
    sheaf_path key;
    const int index =
        output && run_output_key(output, &key) == SHEAF_OK ? sheaf_names_find(&batch->outputs, key.text) : -1;
    const json_int_t count = json_integer_value(json_object_get(earlier, "warning_count"));
    if (index < 0 || batch->jobs[index].state != RUN_DONE)
        return;
    run_job *job = &batch->jobs[index];
    job->seconds = json_number_value(json_object_get(earlier, "seconds"));
    if (count < job->warning_count || count > INT_MAX)
        return;
    job->warning_count = (int)count;
    for (size_t kept = 0; kept < RUN_KEPT_WARNINGS; kept++) {
        const char *text = json_string_value(json_array_get(warnings, kept));
        job->warnings[kept] = text ? run_keep_text(batch, text) : NULL;
    }
}

void run_recall_summary(run_batch *batch, const char *name)
{
    FILE *file = fopen(name, "re");
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        json_t *earlier = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
        recall_job(batch, earlier);
        json_decref(earlier);
    }
    free(line);
    if (file)
        fclose(file);
}

/* A job at a time, so that a large batch is never held twice. */
sheaf_status run_write_summary(const run_batch *batch, bool ended, const char *name)
{
    FILE *file = NULL;
    int counts[RUN_STATES];
    SHEAF_CHECK(sheaf_file_create(name, &file));
    run_count_states(batch, counts);
    fprintf(file, "%s1, \"ended\": %s, \"counts\": ", OPENING, ended ? "true" : "false");
    for (int state = 0; state < RUN_STATES; state++)
        fprintf(file, "%s\"%s\": %d", state ? ", " : "{", run_state_names[state], counts[state]);
    fputs("}, \"jobs\": [", file);
    for (int job = 0; job < batch->count; job++) {
        fputs(job ? ",\n" : "\n", file);
        dump(describe(&batch->jobs[job]), file);
    }
    fputs("\n]}\n", file);
    return sheaf_file_commit(name, file, SHEAF_OK);
}

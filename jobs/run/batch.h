/* The jobs that a job file comes to, and how they fare. Only rank 0 has them. */
#pragma once

#include "jobs/run/job_file.h"
#include "mpi/queue.h"

enum { RUN_MOST_JOBS = 100000, RUN_LARGEST_BATCH = 256 << 20, RUN_KEPT_WARNINGS = 5 };

typedef enum {
    RUN_DONE,
    RUN_INCOMPLETE,
    RUN_FAILED,
    RUN_BLOCKED,
    RUN_STOPPED,
    RUN_RUNNING,
    RUN_PENDING,
    RUN_STATES
} run_state;

extern const char *const run_state_names[RUN_STATES];

typedef struct {
    const run_step *step;
    char *words; /* the command and its flags, and then the inputs, each with its NUL */
    size_t flags_size, size;
    const char *output, *export;
    sheaf_range *needs; /* the earlier jobs that must be done first */
    int need_count;

    run_state state;
    bool settled; /* in this pass */
    bool checked;
    sheaf_account account;
    double seconds;
    const char *message, *warnings[RUN_KEPT_WARNINGS];
    int warning_count;
} run_job;

typedef struct {
    run_file file;
    run_job *jobs;
    int count;
    sheaf_names outputs; /* of the jobs in turn, as keys */
    sheaf_names texts;
} run_batch;

/* Fills in the jobs of the batch's file, and refuses what can be without opening their inputs. */
sheaf_status run_batch_expand(run_batch *batch);
void run_batch_release(run_batch *batch);

/* The key of an output: its plain path, which for a folder ends with a slash. */
sheaf_status run_output_key(const char *output, sheaf_path *key);

/* The job that writes this file, or the folder that it is in; or -1. */
int run_find_writer(const sheaf_names *outputs, const char *file);

/* What the jobs write never matches a pattern, so that a second run finds what the first did; but for the outputs of
 * steps that `step`, unless it is NULL, comes after. */
typedef struct {
    const sheaf_names *outputs;
    const run_batch *batch;
    const run_step *step;
} run_exclusion;

/* Adds the files that match, in natural order. */
sheaf_status run_glob(const char *pattern, const run_exclusion *own, sheaf_names *files);
bool run_is_pattern(const char *name);

/* One pass over the jobs: to check those whose inputs are there, or to run them. */
typedef struct {
    run_batch *batch;
    bool checking;
    int first; /* that is not settled */
} run_pass;

void run_pass_begin(run_pass *pass, run_batch *batch, bool checking);
void run_pass_next(run_pass *pass, sheaf_task *task);
void run_pass_end_job(run_pass *pass, run_job *job, const sheaf_verdict *verdict);

/* Keeps a copy for the summary, or if there is no memory, nothing. */
const char *run_keep_text(run_batch *batch, const char *text);

void run_count_states(const run_batch *batch, int counts[RUN_STATES]);

/* What a dry run found. */
void run_list_jobs(const run_batch *batch, bool overwriting, const sheaf_log *log);

/* The counts, and the jobs that need attention. */
void run_print_summary(const run_batch *batch, const sheaf_log *log);

/* Refuses a file of that name that is not a summary. */
sheaf_status run_check_summary(const char *name);

/* Jobs that were done before keep the warnings and the times that an earlier summary has of them. */
void run_recall_summary(run_batch *batch, const char *name);
sheaf_status run_write_summary(const run_batch *batch, bool ended, const char *name);

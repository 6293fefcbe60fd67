/* The engine. A method says what its phases are; the engine binds the ranks, fits the phases into memory, deals their
 * units, overlaps reading, computing and writing, keeps the output safe, and agrees on how it all ended. */
#pragma once

#include "mpi/controls.h"
#include "mpi/held.h"
#include "mpi/phase.h"
#include "mpi/seat.h"
#include "src/dataset.h"
#include "src/log.h"
#include "src/names.h"

#include <stdatomic.h>

enum { SHEAF_MAX_TABLES = 6 };

typedef struct {
    const char *name;
    size_t state_size;
    const sheaf_option *tables[SHEAF_MAX_TABLES]; /* which fill in the state */

    /* On every rank, with no collective call: opens and checks the input, resolves the options, declares the output
     * and adds the phases. */
    sheaf_status (*plan)(void *state, sheaf_job *job);
    /* On rank 0, when every unit is stored: summaries and exports. It may run again in a resumed job. */
    sheaf_status (*finish)(void *state, sheaf_job *job);
    void (*release)(void *state);

    bool takes_arrays; /* its input and its /data can be in memory (mpi/resident.h) */
    /* Optional: whether what it planned is a matrix; and the product with that or its transpose, of whole arrays on the
     * device. That only queues work, once it has been called in each direction. */
    bool (*is_linear)(const void *state);
    sheaf_status (*multiply)(void *state, sheaf_device *device, bool transposed, const float *input, float *output);
} sheaf_method;

/* What a job found of its output, once the checks had passed. */
typedef struct {
    sheaf_start start;
    bool replaces;
    int64_t bytes;
} sheaf_account;

/* One run of a method. Every rank gives the same. */
typedef struct {
    const sheaf_method *method;
    void *state; /* zeroed, and then filled in by the method's options */
    sheaf_controls controls;
    sheaf_names given; /* the keys of the options that the user named */
    char *const *inputs;
    int input_count;
    sheaf_log log;               /* only rank 0's is called */
    const atomic_bool *stopping; /* set it, on any rank, to stop cleanly; may be NULL */
    const sheaf_seat *seat;      /* if the team is one of several; or else NULL */
    bool makes_folder;           /* for the output, if there is none */
    const sheaf_held *held;      /* arrays that stand in for files */
    int held_count;
    sheaf_account account; /* the job fills it in */
} sheaf_request;

/* Frees `state` and `given`. */
void sheaf_request_release(sheaf_request *request);

/* The method's tables, and then the controls. */
void sheaf_request_groups(sheaf_request *request, sheaf_option_group groups[SHEAF_MAX_TABLES + 2]);

/* Collective. Every rank returns the same status and message, unless that is SHEAF_LOST. SHEAF_BAD_INPUT means that
 * no work was begun. */
sheaf_status sheaf_job_run(sheaf_team *world, sheaf_request *request);

/* For a method. */
const sheaf_request *sheaf_job_request(const sheaf_job *job);
const sheaf_log *sheaf_job_log(const sheaf_job *job);
int sheaf_job_threads(const sheaf_job *job);
sheaf_layout *sheaf_job_layout(sheaf_job *job);
sheaf_status sheaf_job_add_phase(sheaf_job *job, const sheaf_phase *phase);

/* The array that stands in for a file of this name, or NULL. */
const sheaf_held *sheaf_job_held(const sheaf_job *job, const char *name);

/* Takes the inputs, if there are none, and the options that are not set from an earlier output of the same command. */
sheaf_status sheaf_job_inherit(sheaf_job *job, const sheaf_h5_file *output);

/* What the result depends on, besides the options: a run resumes only while these stay the same. The file of a
 * dataset, or the one that values came from (if not NULL), is never written over. */
sheaf_status sheaf_job_depend_on_dataset(sheaf_job *job, const char *role, const sheaf_dataset *dataset);
sheaf_status sheaf_job_depend_on_values(sheaf_job *job, const char *role, const void *values, int64_t bytes,
                                        const char *file);

/* A file that the result depends on only through values, and that is never written over. It may be NULL. */
sheaf_status sheaf_job_protect(sheaf_job *job, const char *file);

/* The same, and mixes its size and date into `*hash`. */
sheaf_status sheaf_job_stamp(sheaf_job *job, const char *file, uint64_t *hash);

/* Reads what an earlier phase stored, into host memory. Any thread may. */
sheaf_status sheaf_array_read(const sheaf_array *array, sheaf_box box, void *values, int threads);
sheaf_status sheaf_array_read_whole(const sheaf_array *array, void **values); /* for the caller to free */

/* Collective. Reads the whole of a small array, on every rank. */
sheaf_status sheaf_job_fetch(sheaf_job *job, const sheaf_array *array, void *values);

/* The name of a file for --export, which ends in `ending`. Makes the folder. */
sheaf_status sheaf_job_export_name(const sheaf_job *job, const char *ending, sheaf_path *name);

/* The same with another stem than the output's. It makes nothing, so a plan can try it. */
sheaf_status sheaf_job_export_path(const sheaf_job *job, const char *stem, const char *ending, sheaf_path *name);

/* For a phase's `conclude`: this rank's part of `count` things. */
sheaf_range sheaf_job_share(const sheaf_job *job, int64_t count);

/* The life of a job's files: checked, locked, made or taken up again as NAME.partial, and renamed when whole. */
#pragma once

#include "mpi/controls.h"
#include "mpi/ledger.h"
#include "mpi/lock.h"
#include "mpi/sink.h"
#include "src/log.h"

/* The version of what an output holds. It changes only with a migration for the one before. */
enum { SHEAF_FORMAT = 1 };

typedef struct {
    /* Set by the job. */
    sheaf_team *world;
    const sheaf_controls *controls;
    const sheaf_log *log;
    sheaf_layout *layout;
    sheaf_ledger *ledgers;
    int phases, threads;
    bool makes_folder;
    const char *identity; /* lines that name all that decides the result; only equal runs resume */

    sheaf_path store_name, store_partial; /* the output itself, or the record beside it */
    sheaf_sink *volume;                   /* NULL if that is in the store */
    sheaf_start start;
    bool replaces; /* a fresh start, over what was there; only rank 0 knows */
    sheaf_lock lock;
    int64_t store;
    int descriptor; /* of the store, for all its arrays: there may be thousands */
} sheaf_output;

/* Gives each array its sink. Touches no file. */
sheaf_status sheaf_output_plan(sheaf_output *output);

/* The size of the output, or of its scratch files. */
int64_t sheaf_output_bytes(const sheaf_output *output, bool scratch);

/* Whether a file of this name would be written. */
bool sheaf_output_covers(const sheaf_output *output, const char *name);

/* Collective. Decides how the run starts and reads the ledgers; unless this is a dry run, opens every sink. */
sheaf_status sheaf_output_open(sheaf_output *output);

/* Collective. Closes what was opened. If `whole`, gives the files their final names. */
sheaf_status sheaf_output_close(sheaf_output *output, bool whole);

/* Rank 0's part of opening, in output_start.c. */
sheaf_status sheaf_output_inspect(sheaf_output *output);

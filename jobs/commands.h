/* The command table, and the help that is made from it. */
#pragma once

#include "mpi/job.h"

typedef struct {
    const char *name, *operands, *summary;
    int fewest_inputs, most_inputs;
    const sheaf_method *method; /* NULL for `info`, which is no job */
    const char *remarks;        /* on its input */
} sheaf_command;

sheaf_status sheaf_command_find(const char *name, const sheaf_command **command);

/* Of one command, or with NULL the list of them all. */
void sheaf_command_help(const sheaf_command *command, FILE *stream);

/* docs/commands.md */
void sheaf_command_reference(FILE *stream);

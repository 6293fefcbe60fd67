/* The process's one use of MPI as a whole. Only `main` calls these. */
#pragma once

#include "mpi/team.h"

/* Starts MPI, with or without a launcher, and makes a team of all ranks. */
sheaf_status sheaf_launch_begin(sheaf_team **world);

/* Collective. Whatever is to be printed must have been: a rank that exits with a failure gets the others killed. */
void sheaf_launch_end(sheaf_team *world);

void sheaf_launch_abort(int exit_status);

/* Whether this is a launch's first rank, as far as can be told without starting MPI. */
bool sheaf_launch_is_first(void);

/* Names the MPI, NCCL and HDF5 libraries. */
void sheaf_launch_libraries(char *text, size_t size);

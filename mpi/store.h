/* The HDF5 file of an output. Rank 0 alone makes all of its structure; then every rank opens it through MPI-IO and
 * writes values independently, with no further change to its metadata. */
#pragma once

#include "mpi/layout.h"
#include "mpi/team.h"

/* Holds the arrays whose sink is sheaf_dataset_sink, contiguous and not yet written, and the notes. */
sheaf_status sheaf_store_create(const char *name, const sheaf_layout *layout);

/* Collective. Gives each of those sinks its dataset. */
sheaf_status sheaf_store_open(sheaf_team *world, const char *name, bool read_only, sheaf_layout *layout,
                              int64_t *store);

/* Collective; does nothing once a rank is lost. */
sheaf_status sheaf_store_close(sheaf_team *world, const char *name, sheaf_layout *layout, int64_t store);

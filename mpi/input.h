/* A job's input of numbers, by the name that a user gives it. */
#pragma once

#include "mpi/job.h"

typedef struct {
    sheaf_h5_file *file;    /* NULL for images */
    sheaf_dataset *dataset; /* NULL if there is none */
} sheaf_input;

/* Opens one series of grey images, or "FILE.h5:/path", or in a bare file the first of `paths` (ending with NULL) that
 * it has. The job then depends on it, as `role`. */
sheaf_status sheaf_input_open(sheaf_input *input, sheaf_job *job, const char *role, const char *source,
                              const char *const *paths);

/* The same for the job's own inputs, where images are as for sheaf_dataset_open_any_images. */
sheaf_status sheaf_input_open_any(sheaf_input *input, sheaf_job *job, const char *role, const char *const *paths);

void sheaf_input_close(sheaf_input *input);

/* The source of what stands in the same group under `name`; false if nothing does. */
bool sheaf_input_sibling(const sheaf_input *input, const char *name, sheaf_path *source);

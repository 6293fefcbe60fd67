/* A numeric HDF5 dataset to read from. Contiguous data, plain chunks and gzip chunks are read on many threads, outside
 * the HDF5 library; anything else goes through it. */
#pragma once

#include "src/box.h"
#include "src/element.h"
#include "src/h5_file.h"

typedef struct {
    sheaf_path name;  /* FILE:/path, for messages */
    const char *path; /* the end of that */
    sheaf_path file;  /* that holds it, after any links */
    sheaf_shape shape;
    sheaf_type type;
    sheaf_shape chunk; /* of rank 0 if it has none */
    bool compressed;
    int64_t file_bytes, file_changed_ns; /* at opening */
    char **sources;                      /* the files of a virtual dataset */
    int source_count;
    int64_t unwritten_chunks; /* which read as the fill value */
    struct sheaf_dataset_access *access;
} sheaf_dataset;

/* It may outlive `file`. What would read as zeros or fail midway (a missing source file or filter) is refused here. */
sheaf_status sheaf_dataset_open(const sheaf_h5_file *file, const char *path, sheaf_dataset **dataset);
void sheaf_dataset_close(sheaf_dataset *dataset);

/* Reads a box in the dataset's own type. Damaged data are SHEAF_BAD_INPUT; a file that has changed is SHEAF_FAILED. */
sheaf_status sheaf_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads);

/* Reads a box through the library, which converts it to `type`. */
sheaf_status sheaf_dataset_read_as(sheaf_dataset *dataset, sheaf_box box, sheaf_type type, void *values);

/* The host memory that sheaf_dataset_read takes for itself. */
int64_t sheaf_dataset_read_bytes(const sheaf_dataset *dataset, int threads);

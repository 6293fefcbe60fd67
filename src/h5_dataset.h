/* What opening a dataset finds out for reading it. */
#pragma once

#include "src/codec.h"
#include "src/dataset.h"
#include "src/h5.h"

typedef enum { SHEAF_THROUGH_HDF5, SHEAF_CONTIGUOUS, SHEAF_PLAIN_CHUNKS, SHEAF_CODED_CHUNKS } sheaf_storage;

struct sheaf_dataset_access {
    hid_t id;
    int descriptor;
    sheaf_storage storage;
    sheaf_codec codec;
    bool shuffled;      /* before that */
    int64_t *addresses; /* of the data, or of each plain chunk; 0 until it has been looked up */
};

int64_t sheaf_dataset_chunks(const sheaf_dataset *dataset);
sheaf_status sheaf_dataset_stamp(const sheaf_dataset *dataset, int64_t *bytes, int64_t *changed_ns);

sheaf_status sheaf_h5_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads);
int64_t sheaf_h5_dataset_read_bytes(const sheaf_dataset *dataset, int threads);

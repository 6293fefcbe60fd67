#include "src/dataset.h"

#include <stdlib.h>

void sheaf_dataset_close(sheaf_dataset *dataset)
{
    if (!dataset)
        return;
    dataset->format->release(dataset);
    for (int index = 0; index < dataset->source_count; index++)
        free(dataset->sources[index]);
    free(dataset->sources);
    sheaf_names_release(&dataset->faults);
    free(dataset);
}

sheaf_status sheaf_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads)
{
    return sheaf_box_elements(box) ? dataset->format->read(dataset, box, values, threads) : SHEAF_OK;
}

int64_t sheaf_dataset_read_bytes(const sheaf_dataset *dataset, int threads)
{
    return dataset->format->read_bytes(dataset, threads);
}

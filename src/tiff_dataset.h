/* What opening TIFF images finds out for reading them. */
#pragma once

#include "src/dataset.h"
#include "src/tiff_file.h"

#include <sys/stat.h>

typedef struct {
    uint32_t rows, columns, samples;
    int32_t planar; /* whether each sample has a plane of its own */
    sheaf_type type;
} sheaf_tiff_form;

struct sheaf_tiff_page {
    int source;
    int64_t file_bytes, file_changed_ns; /* at opening */
    int64_t directory;                   /* its place in the file */
    int64_t pixels;                      /* theirs, if they lie uncompressed in one run; or else 0 */
    bool swapped;                        /* whether those have the other byte order */
    sheaf_tiff_form form;
    const char *fault; /* or NULL */
};

static inline int64_t sheaf_changed_ns(const struct stat *facts)
{
    return facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec;
}

/* The rows and columns of the present page's strips or tiles. */
void sheaf_tiff_block_size(TIFF *tiff, int64_t size[2]);

sheaf_status sheaf_tiff_dataset_read(sheaf_dataset *dataset, sheaf_box box, void *values, int threads);
int64_t sheaf_tiff_dataset_read_bytes(const sheaf_dataset *dataset, int threads);
